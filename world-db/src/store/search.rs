//! Answers questions about one moment.

use myriad_proto::{EntityId, Pose, Position, Ray, Rig, Solid};

use super::history::History;
use super::objects::{Age, Objects};
use super::rewind::Rewind;
use crate::merge::{hit_order, tidy};
use crate::sweep::{Sweep, millimetres};
use crate::{Answer, EntityKind, EntityState, Error, Filter, Hit, Nearby, Question};

/// Where the search for the nearest entities starts. It doubles until it has enough.
const FIRST_RADIUS_METRES: f32 = 16.0;

/// The world at one moment, through one filter.
pub(super) struct Scene<'a> {
    pub(super) history: &'a History,
    pub(super) players: Option<Rewind<'a>>,
    pub(super) objects: &'a Objects,
    pub(super) age: Age,
    pub(super) filter: &'a Filter,
}

/// An entity that the index could not rule out.
struct Candidate<'a> {
    id: EntityId,
    pose: Pose,
    body: Body<'a>,
}

enum Body<'a> {
    Player(&'a Rig),
    Object(&'a Solid),
}

impl Candidate<'_> {
    fn kind(&self) -> EntityKind {
        match self.body {
            Body::Player(_) => EntityKind::Player,
            Body::Object(_) => EntityKind::Object,
        }
    }

    fn cast(&self, ray: &Ray, radius: f32) -> Option<Hit> {
        let (distance, hitbox) = match self.body {
            Body::Player(rig) => {
                let hit = rig.sphere_cast(self.pose, ray, radius)?;
                (hit.distance, hit.hitbox)
            }
            Body::Object(solid) => {
                let near = ray.approach(self.pose.position, solid.reach() + radius)?;
                (
                    near.cast(&solid.turned(self.pose.aim.rotation()), radius)?,
                    0,
                )
            }
        };
        Some(Hit {
            id: self.id,
            kind: self.kind(),
            distance,
            hitbox,
            pose: self.pose,
        })
    }

    fn overlaps(&self, position: Position, solid: &Solid) -> bool {
        let probe = solid.at(solid.center + position.relative_to(self.pose.position));
        match self.body {
            Body::Player(rig) => rig.solids(self.pose).any(|own| own.overlaps(&probe)),
            Body::Object(own) => own.turned(self.pose.aim.rotation()).overlaps(&probe),
        }
    }
}

impl Scene<'_> {
    /// Answers every question but `Track`, which is about many moments.
    pub(super) fn answer(&self, question: &Question) -> Result<Answer, Error> {
        let answer = match question {
            Question::Raycast(ray) => Answer::Hit(self.first_hit(ray, 0.0)),
            Question::SphereCast { ray, radius } => Answer::Hit(self.first_hit(ray, *radius)),
            Question::LineOfSight { from, to } => {
                Answer::Hit(self.first_hit(&Ray::between(*from, *to), 0.0))
            }
            Question::Raycasts(rays) => {
                Answer::EachHit(rays.iter().map(|ray| self.first_hit(ray, 0.0)).collect())
            }
            Question::RaycastAll(ray) => {
                let mut hits = Vec::new();
                self.visit(Sweep::ray(ray), true, |c| hits.extend(c.cast(ray, 0.0)));
                Answer::Hits(hits)
            }
            Question::Within { center, radius } => Answer::Entities(self.within(*center, *radius)),
            Question::WithinBox { min, max } => Answer::Entities(self.within_box(*min, *max)),
            Question::Overlap { position, solid } => {
                let sweep = Sweep::sphere(*position, solid.reach());
                let touching = |candidate: &Candidate| candidate.overlaps(*position, solid);
                Answer::Entities(self.collect(sweep, true, *position, touching))
            }
            Question::Nearest {
                center,
                count,
                max_distance,
            } => Answer::Entities(self.nearest(*center, *count, *max_distance)),
            Question::Entity(id) | Question::Track { id, .. } => Answer::Entity(self.entity(*id)),
        };
        tidy(question, answer)
    }

    /// Visits the entities whose position, or with `by_shape` whose shape, `sweep` may touch.
    #[inline]
    fn visit(&self, sweep: Sweep, by_shape: bool, mut visit: impl FnMut(Candidate)) {
        let rig = &self.history.game.rig;
        if let Some(players) = &self.players {
            let reach = if by_shape { rig.reach() } else { 0.0 };
            players.search(sweep.grown(reach), |id, pose| {
                if self.filter.admits(id, rig.layers(pose.stance)) {
                    let body = Body::Player(rig);
                    visit(Candidate { id, pose, body });
                }
            });
        }
        self.objects
            .search(sweep, self.filter.layers, self.age, |stay, pose| {
                let (id, object) = (stay.record.id, &stay.record.object);
                if self.filter.admits(id, object.layers) {
                    let body = Body::Object(&object.solid);
                    visit(Candidate { id, pose, body });
                }
            });
    }

    fn first_hit(&self, ray: &Ray, radius: f32) -> Option<Hit> {
        let mut first: Option<Hit> = None;
        self.visit(Sweep::ray(ray).grown(radius), true, |candidate| {
            if let Some(hit) = candidate.cast(ray, radius)
                && first.is_none_or(|first| hit_order(&hit, &first).is_lt())
            {
                first = Some(hit);
            }
        });
        first
    }

    #[inline]
    fn collect(
        &self,
        sweep: Sweep,
        by_shape: bool,
        center: Position,
        wanted: impl Fn(&Candidate) -> bool,
    ) -> Vec<Nearby> {
        let mut found = Vec::with_capacity(24);
        self.visit(sweep, by_shape, |candidate| {
            if wanted(&candidate) {
                let position = candidate.pose.position;
                found.push(Nearby {
                    id: candidate.id,
                    kind: candidate.kind(),
                    position,
                    distance: (millimetres(position).distance(millimetres(center)) / 1000.0) as f32,
                });
            }
        });
        found
    }

    fn within(&self, center: Position, radius: f32) -> Vec<Nearby> {
        let limit = (f64::from(radius) * 1000.0).round();
        self.collect(Sweep::sphere(center, radius), false, center, |candidate| {
            let position = millimetres(candidate.pose.position);
            position.distance_squared(millimetres(center)) <= limit * limit
        })
    }

    fn within_box(&self, min: Position, max: Position) -> Vec<Nearby> {
        let center = min.blend(max, myriad_proto::Fraction(2048));
        self.collect(Sweep::around_box(min, max), false, center, |candidate| {
            let position = millimetres(candidate.pose.position);
            position.clamp(millimetres(min), millimetres(max)) == position
        })
    }

    fn nearest(&self, center: Position, count: usize, max_distance: f32) -> Vec<Nearby> {
        let mut radius = FIRST_RADIUS_METRES;
        loop {
            let found = self.within(center, radius.min(max_distance));
            if found.len() >= count || radius >= max_distance {
                return found;
            }
            radius *= 2.0;
        }
    }

    pub(super) fn entity(&self, id: EntityId) -> Option<EntityState> {
        let player = || {
            let (players, slot) = (self.players.as_ref()?, self.history.roster.slot_of(id)?);
            let pose = players.pose(slot)?;
            Some(EntityState {
                kind: EntityKind::Player,
                pose,
                layers: self.history.game.rig.layers(pose.stance),
                data: players.fields(slot),
            })
        };
        player().or_else(|| {
            let (stay, pose) = self.objects.find(id, self.age)?;
            Some(EntityState {
                kind: EntityKind::Object,
                pose,
                layers: stay.record.object.layers,
                data: stay.record.object.payload.clone(),
            })
        })
    }
}
