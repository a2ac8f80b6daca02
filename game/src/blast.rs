//! Blasts with cover: who and what can be reached from a point.

use futures_util::future::join_all;
use glam::Vec3;
use myriad_proto::{EntityId, Position, Ray, Rig, Shape, Solid};
use myriad_world_db::limits::MAX_AREA_TARGETS;
use myriad_world_db::{Answer, EntityKind, Error, Outline, Question};

use crate::{ActionError, Damage, Game, Injury, Level, World};

/// Cover must be this much nearer than its target, in metres, so that a wall does not hide the door
/// that is flush with it.
const FLUSH: f32 = 0.02;

/// A player, an actor or an object that a blast reaches.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Exposed {
    /// Which one.
    pub id: EntityId,
    /// What it is.
    pub kind: EntityKind,
    /// Where it is.
    pub position: Position,
    /// Metres from the centre to its nearest exposed part: from zero to the radius.
    pub distance: f32,
}

impl<G: Game> World<G> {
    /// All that is within `radius` metres of `center` now and not behind cover, nearest first. An
    /// actor that asks is left out.
    ///
    /// The level and solid objects give cover, but for an object that holds `center`. Each hitbox,
    /// and each object, is tried at its nearest point and at its middle, and one clear line is
    /// enough. Keep `center` a little off the ground, or the ground is in the way.
    pub async fn exposed(
        &self,
        center: Position,
        radius: f32,
    ) -> Result<Vec<Exposed>, ActionError> {
        let found = self.call(Question::Outlines { center, radius }).await?;
        let Answer::Outlines(mut found) = found else {
            return Err(Error::Invalid("a blast was not answered with outlines".into()).into());
        };
        Error::check_limit("entities in one blast", found.len(), MAX_AREA_TARGETS)?;
        found.retain(|one| !(one.id == self.player() && one.id.is_actor()));
        let blast = Blast::new(center, radius, self.level(), &found);
        Ok(blast.reach(self.setup().rig(), &found))
    }

    /// [Damages](World::damage) many at once, each exactly once, and tells what became of each, in
    /// the order given. One that fails does not hold up or spare the others.
    pub async fn damage_each(
        &self,
        targets: impl IntoIterator<Item = (EntityId, Damage)>,
    ) -> Vec<(EntityId, Result<Injury, ActionError>)> {
        let strike = async |(target, damage)| (target, self.damage(target, damage).await);
        join_all(targets.into_iter().map(strike)).await
    }
}

/// Solids in here are relative to the centre.
struct Blast<'a> {
    center: Position,
    radius: f32,
    level: &'a Level,
    /// With its distance, nearest first. Whatever hides something in the sphere touches the sphere.
    cover: Vec<(f32, EntityId, Solid)>,
}

impl<'a> Blast<'a> {
    fn new(center: Position, radius: f32, level: &'a Level, found: &[Outline]) -> Self {
        let cover = found.iter().filter(|one| one.blocking).filter_map(|one| {
            let solid = seen_from(center, one, one.solid?.turned(one.pose.aim.rotation()));
            let distance = nearest_point(&solid).length();
            (distance > 0.0).then_some((distance, one.id, solid))
        });
        let mut cover = Vec::from_iter(cover);
        cover.sort_by(|a, b| a.0.total_cmp(&b.0));
        Self {
            center,
            radius,
            level,
            cover,
        }
    }

    fn reach(&self, rig: &Rig, found: &[Outline]) -> Vec<Exposed> {
        let exposed = found.iter().filter_map(|one| {
            let (kind, distance) = match one.solid {
                None => (EntityKind::Player, self.distance(one, rig.solids(one.pose))),
                Some(solid) => {
                    let turned = solid.turned(one.pose.aim.rotation());
                    (EntityKind::Object, self.distance(one, [turned]))
                }
            };
            Some(Exposed {
                id: one.id,
                kind,
                position: one.pose.position,
                distance: distance?,
            })
        });
        let mut exposed = Vec::from_iter(exposed);
        exposed.sort_by(|a, b| a.distance.total_cmp(&b.distance).then(a.id.cmp(&b.id)));
        exposed
    }

    /// The shortest clear line to any of an entity's `parts`.
    fn distance(&self, one: &Outline, parts: impl IntoIterator<Item = Solid>) -> Option<f32> {
        let lines = parts.into_iter().flat_map(|part| {
            let part = seen_from(self.center, one, part);
            let (nearest, middle) = (nearest_point(&part), part.center.normalize_or(Vec3::Y));
            let to_middle = cast(&part, middle, self.radius).map(|length| (length, middle));
            [
                Some((nearest.length(), nearest.normalize_or(Vec3::Y))),
                to_middle,
            ]
        });
        let mut lines = Vec::from_iter(lines.flatten().filter(|line| line.0 <= self.radius));
        lines.sort_by(|a, b| a.0.total_cmp(&b.0));
        let is_clear = |&(length, way): &(f32, Vec3)| self.is_clear(way, length - FLUSH, one.id);
        lines.into_iter().find(is_clear).map(|(length, _)| length)
    }

    fn is_clear(&self, way: Vec3, length: f32, target: EntityId) -> bool {
        let mut nearer = self.cover.iter().take_while(|cover| cover.0 <= length);
        length <= 0.0
            || self.level.raycast(self.center, way, length).is_none()
                && !nearer.any(|(_, id, solid)| *id != target && cast(solid, way, length).is_some())
    }
}

fn seen_from(center: Position, one: &Outline, part: Solid) -> Solid {
    part.at(part.center + one.pose.position.relative_to(center))
}

/// How far from the origin, along `direction`, `solid` begins.
fn cast(solid: &Solid, direction: Vec3, max_distance: f32) -> Option<f32> {
    let origin = Position::default();
    let ray = Ray {
        origin,
        direction,
        max_distance,
    };
    ray.approach(origin, solid.reach())?.cast(solid, 0.0)
}

/// The point of `solid` that is nearest to the origin: the origin itself, if that is inside.
fn nearest_point(solid: &Solid) -> Vec3 {
    let origin = solid.rotation.conjugate() * -solid.center;
    let (core, radius) = match solid.shape {
        Shape::Sphere { radius } => (Vec3::ZERO, radius),
        Shape::Capsule {
            half_height,
            radius,
        } => (Vec3::Y * half_height, radius),
        Shape::Box { half_extents } => (half_extents, 0.0),
    };
    let way = origin.clamp(-core, core) - origin;
    solid.rotation * way.normalize_or_zero() * (way.length() - radius).max(0.0)
}
