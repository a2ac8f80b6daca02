//! Answers questions about one moment.

use myriad_proto::glam::DVec3;
use myriad_proto::{EntityId, Pose, Position, Ray, Rig, Solid};

use super::budget::{Budget, TEST_STEPS};
use super::history::History;
use super::objects::{Age, Objects, Stay};
use super::rewind::Rewind;
use crate::merge::{hit_order, tidy};
use crate::sweep::{Sweep, millimetres};
use crate::{Answer, EntityKind, EntityState, Error, Filter, Hit, Nearby, Outline, Question};

/// Where the search for the nearest entities starts. It doubles until it has enough.
const FIRST_RADIUS_METRES: f32 = 16.0;

/// The world at one moment, through one filter.
pub(super) struct Scene<'a> {
    pub(super) history: &'a History,
    pub(super) players: Option<Rewind<'a>>,
    pub(super) objects: &'a Objects,
    pub(super) age: Age,
    pub(super) filter: &'a Filter,
    pub(super) budget: Budget,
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

impl<'a> Candidate<'a> {
    fn object(stay: &'a Stay, pose: Pose) -> Self {
        let (id, body) = (stay.record.id, Body::Object(&stay.record.object.solid));
        Self { id, pose, body }
    }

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
                let rays = rays.iter().take_while(|_| self.budget.spend(0));
                Answer::EachHit(rays.map(|ray| self.first_hit(ray, 0.0)).collect())
            }
            Question::RaycastAll(ray) => {
                let mut hits = Vec::new();
                self.visit(Sweep::ray(ray), |c| hits.extend(c.cast(ray, 0.0)));
                Answer::Hits(hits)
            }
            Question::Within { center, radius } => Answer::Entities(self.within(*center, *radius)),
            Question::WithinBox { min, max } => Answer::Entities(self.within_box(*min, *max)),
            Question::Overlap { position, solid } => {
                Answer::Entities(self.overlap(*position, solid))
            }
            Question::Outlines { center, radius } => {
                Answer::Outlines(self.outlines(*center, *radius))
            }
            Question::Nearest {
                center,
                count,
                max_distance,
            } => Answer::Entities(self.nearest(*center, *count, *max_distance)),
            Question::Entity(id) | Question::Track { id, .. } => Answer::Entity(self.entity(*id)),
        };
        self.budget.check()?;
        tidy(question, answer)
    }

    /// Visits at least the players that stand under or over `sweep`.
    #[inline]
    fn visit_players(&self, sweep: Sweep, mut visit: impl FnMut(Candidate)) {
        let rig = &self.history.game.rig;
        if let Some(players) = &self.players {
            players.search(sweep, |id, pose| {
                if self.budget.spend(TEST_STEPS) && self.filter.admits(id, rig.layers(pose.stance))
                {
                    let body = Body::Player(rig);
                    visit(Candidate { id, pose, body });
                }
            });
        }
    }

    /// Visits the entities whose shape `sweep` may touch.
    #[inline]
    fn visit(&self, sweep: Sweep, mut visit: impl FnMut(Candidate)) {
        self.visit_players(sweep.grown(self.history.game.rig.girth()), &mut visit);
        let (layers, ignored) = (self.filter.object_layers(), &self.filter.ignore);
        self.objects
            .search(sweep, layers, self.age, &self.budget, |stay, pose| {
                if self.budget.spend(TEST_STEPS) && !ignored.contains(&stay.record.id) {
                    visit(Candidate::object(stay, pose));
                }
            });
    }

    /// Players go first, so that objects are sought only up to the first of them.
    fn first_hit(&self, ray: &Ray, radius: f32) -> Option<Hit> {
        let mut first: Option<Hit> = None;
        let mut offer = |candidate: Option<Candidate>| {
            let hit = candidate.and_then(|candidate| candidate.cast(ray, radius));
            if hit.is_some_and(|hit| first.is_none_or(|first| hit_order(&hit, &first).is_lt())) {
                first = hit;
            }
            first.map_or(ray.max_distance, |first| first.distance)
        };
        let sweep = Sweep::ray(ray).grown(radius + self.history.game.rig.girth());
        let mut open = *ray;
        self.visit_players(sweep, |player| open.max_distance = offer(Some(player)));
        let (layers, ignored) = (self.filter.object_layers(), &self.filter.ignore);
        self.objects.follow(
            (&open, radius),
            layers,
            self.age,
            &self.budget,
            |stay, pose| {
                let seen = self.budget.spend(TEST_STEPS) && !ignored.contains(&stay.record.id);
                offer(seen.then(|| Candidate::object(stay, pose)))
            },
        );
        first
    }

    fn overlap(&self, position: Position, solid: &Solid) -> Vec<Nearby> {
        let mut found = Vec::new();
        self.visit(Sweep::sphere(position, solid.reach()), |candidate| {
            if candidate.overlaps(position, solid) {
                let at = candidate.pose.position;
                found.push(nearby(candidate.id, candidate.kind(), at, position));
            }
        });
        found
    }

    fn outlines(&self, center: Position, radius: f32) -> Vec<Outline> {
        let (sphere, mut found) = (Solid::sphere(radius), Vec::new());
        self.visit(Sweep::sphere(center, radius), |candidate| {
            if candidate.overlaps(center, &sphere) {
                let object = match candidate.body {
                    Body::Player(_) => None,
                    Body::Object(_) => self.objects.find(candidate.id, self.age),
                };
                let object = object.map(|(stay, _)| &stay.record.object);
                found.push(Outline {
                    id: candidate.id,
                    pose: candidate.pose,
                    solid: object.map(|object| object.solid),
                    blocking: object.is_some_and(|object| object.blocking),
                });
            }
        });
        found
    }

    /// The entities whose position is `wanted`, which `sweep` must then touch.
    #[inline]
    fn locate(
        &self,
        sweep: Sweep,
        center: Position,
        wanted: impl Fn(DVec3) -> bool,
    ) -> Vec<Nearby> {
        let near = self.objects.near(sweep, self.filter.object_layers());
        let mut found = Vec::with_capacity(32);
        self.visit_players(sweep, |Candidate { id, pose, .. }| {
            if wanted(millimetres(pose.position)) {
                found.push(nearby(id, EntityKind::Player, pose.position, center));
            }
        });
        let ignored = &self.filter.ignore;
        self.objects
            .locate(&near, self.age, &self.budget, |id, position| {
                if wanted(millimetres(position)) && !ignored.contains(&id) {
                    found.push(nearby(id, EntityKind::Object, position, center));
                }
            });
        found
    }

    fn within(&self, center: Position, radius: f32) -> Vec<Nearby> {
        let limit = (f64::from(radius) * 1000.0).round();
        self.locate(Sweep::sphere(center, radius), center, |position| {
            position.distance_squared(millimetres(center)) <= limit * limit
        })
    }

    fn within_box(&self, min: Position, max: Position) -> Vec<Nearby> {
        let center = min.blend(max, myriad_proto::Fraction(2048));
        self.locate(Sweep::around_box(min, max), center, |position| {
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

#[inline]
fn nearby(id: EntityId, kind: EntityKind, position: Position, center: Position) -> Nearby {
    let squared = millimetres(position).distance_squared(millimetres(center));
    Nearby {
        id,
        kind,
        position,
        distance: (squared.sqrt() / 1000.0) as f32,
    }
}
