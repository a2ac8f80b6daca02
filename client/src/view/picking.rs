//! Rays against exactly what is drawn.

use myriad_proto::{EntityId, Layers, Moment, Ray, Rig};

use super::{Entity, Tier, View};

/// Where a ray met a drawn player.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct ViewHit<'a> {
    /// Who was hit.
    pub entity: Entity<'a>,
    /// Metres along the ray.
    pub distance: f32,
    /// The hitbox's place in the entity's stance.
    pub hitbox: u8,
}

impl View {
    /// `ray`, ending at the first object in view that is in a layer.
    pub fn clip(&self, ray: Ray) -> Ray {
        let objects = self
            .objects()
            .filter(|it| it.appearance.layers != Layers::NONE);
        let distances = objects.filter_map(|object| {
            let (pose, solid) = (object.pose, object.appearance.solid);
            let approach = ray.approach(pose.position, solid.reach())?;
            approach.cast(&solid.turned(pose.aim.rotation()), 0.0)
        });
        Ray {
            max_distance: distances.fold(ray.max_distance, f32::min),
            ..ray
        }
    }

    /// The first drawn player that `ray` meets, other than `ignore`, unless an object in view is in
    /// the way, as it would be for the server's ray. The level is the caller's to test.
    pub fn raycast(&self, rig: &Rig, ray: &Ray, ignore: Option<EntityId>) -> Option<ViewHit<'_>> {
        let ray = &self.clip(*ray);
        let others = self.entities().filter(|entity| Some(entity.id) != ignore);
        let hits = others.filter_map(|entity| {
            let hit = rig.raycast(entity.pose, ray)?;
            Some(ViewHit {
                entity,
                distance: hit.distance,
                hitbox: hit.hitbox,
            })
        });
        hits.min_by(|a, b| a.distance.total_cmp(&b.distance))
    }

    /// The moment for a shot along `ray` to name: that of the player whom it hits or, failing
    /// that, of the near player whom it passes closest. After a lost packet players are drawn from
    /// different frames, and this is the one whose rewind must match the screen.
    pub fn moment_along(&self, rig: &Rig, ray: &Ray, ignore: Option<EntityId>) -> Moment {
        let ray = &self.clip(*ray);
        let rank = |entity: &Entity| {
            if let Some(hit) = rig.raycast(entity.pose, ray) {
                return Some((false, hit.distance));
            }
            if entity.tier != Tier::Near || rig.hitboxes(entity.pose.stance).is_empty() {
                return None;
            }
            let feet = entity.pose.position.relative_to(ray.origin);
            let middle = feet.with_y(feet.y + rig.reach() / 2.0);
            let along = middle.dot(ray.direction).max(0.0).min(ray.max_distance);
            let miss = middle.distance(ray.direction * along);
            (miss <= 2.0 * rig.reach()).then_some((true, miss))
        };
        let others = self.entities().filter(|entity| Some(entity.id) != ignore);
        let ranked = others.filter_map(|entity| Some((rank(&entity)?, entity.moment)));
        let best = ranked.min_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        best.map_or(self.moment(), |(_, moment)| moment)
    }
}
