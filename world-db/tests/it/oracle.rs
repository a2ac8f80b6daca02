//! Answers by brute force, from the raw states and writes: no cells, frames, slots or indexes.

use std::collections::BTreeMap;

use myriad_proto::*;
use myriad_world_db::*;

use crate::cluster::game;

/// An entity at one moment, with its solids relative to its position.
pub(crate) struct Body {
    pub(crate) id: EntityId,
    pub(crate) pose: Pose,
    kind: EntityKind,
    layers: Layers,
    solids: Vec<Solid>,
    reach: f32,
    data: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct Oracle {
    pub(crate) rate: TickRate,
    /// The frame that stands for now.
    pub(crate) present: Tick,
    pub(crate) states: BTreeMap<EntityId, Vec<(WorldTime, Pose)>>,
    /// Each write, with the time from which it holds.
    pub(crate) writes: BTreeMap<EntityId, Vec<(WorldTime, Option<Object>)>>,
}

impl Oracle {
    fn pose_at(&self, id: EntityId, tick: Tick) -> Option<Pose> {
        let (states, time) = (&self.states[&id], self.rate.time_of(tick));
        let next = states.partition_point(|(at, _)| *at < time);
        let (end, to) = *states.get(next)?;
        if end == time {
            return Some(to.rounded());
        }
        let (start, from) = states[next.checked_sub(1)?];
        Some(
            from.blend(to, Fraction::between(start, end, time))
                .rounded(),
        )
    }

    pub(crate) fn bodies(&self, when: When) -> Vec<Body> {
        let (rate, game) = (self.rate, game());
        let (moment, time) = match when {
            When::Time(time) => (rate.moment_at(time), time),
            When::Moment(m) if m.fraction < Fraction::ONE => (m, rate.time_of(m.from)),
            When::Moment(m) => (m, rate.time_of(m.to)),
            When::Now => (
                rate.moment_at(rate.time_of(self.present)),
                WorldTime(u64::MAX),
            ),
            _ => unreachable!("{when:?}"),
        };
        let players = self.states.keys().filter_map(|&id| {
            let pose = match (self.pose_at(id, moment.from), self.pose_at(id, moment.to)) {
                (Some(from), Some(to)) => from.blend(to, moment.fraction),
                (from, _) if moment.fraction < Fraction::ONE => from?,
                (_, to) => to?,
            };
            Some(Body {
                id,
                pose,
                kind: EntityKind::Player,
                layers: game.rig.layers(pose.stance),
                solids: game.rig.solids(pose).collect(),
                reach: game.rig.reach(),
                data: vec![100],
            })
        });
        let objects = self.writes.iter().filter_map(|(&id, writes)| {
            let object = writes.iter().rfind(|(from, _)| *from <= time)?.1.as_ref()?;
            object.expires.is_none_or(|end| time < end).then(|| Body {
                id,
                pose: object.pose,
                kind: EntityKind::Object,
                layers: object.layers,
                solids: vec![object.solid.turned(object.pose.aim.rotation())],
                reach: object.solid.reach(),
                data: object.payload.clone(),
            })
        });
        players.chain(objects).collect()
    }

    pub(crate) fn answer(&self, query: &Query) -> Answer {
        let (all, filter) = (self.bodies(query.when), &query.filter);
        let seen = |body: &&Body| {
            body.layers.0 & filter.layers.0 != 0 && !filter.ignore.contains(&body.id)
        };
        let bodies: Vec<&Body> = all.iter().filter(seen).collect();
        let first = |ray: &Ray, radius| hits(&bodies, ray, radius).first().copied();
        let within = |center, radius: f32| {
            let mm = (f64::from(radius) * 1000.0).round() as i64;
            nearby(&bodies, center, |body| {
                squared_mm(body.pose.position, center) <= mm * mm
            })
        };
        match query.question.clone() {
            Question::Raycast(ray) => Answer::Hit(first(&ray, 0.0)),
            Question::RaycastAll(ray) => Answer::Hits(hits(&bodies, &ray, 0.0)),
            Question::Raycasts(rays) => {
                Answer::EachHit(rays.iter().map(|ray| first(ray, 0.0)).collect())
            }
            Question::SphereCast { ray, radius } => Answer::Hit(first(&ray, radius)),
            Question::LineOfSight { from, to } => Answer::Hit(first(&Ray::between(from, to), 0.0)),
            Question::Within { center, radius } => Answer::Entities(within(center, radius)),
            Question::Nearest {
                center,
                count,
                max_distance,
            } => Answer::Entities(
                within(center, max_distance)
                    .into_iter()
                    .take(count)
                    .collect(),
            ),
            Question::WithinBox { min, max } => {
                Answer::Entities(nearby(&bodies, min.blend(max, Fraction(2048)), |body| {
                    let Position { x, y, z } = body.pose.position;
                    (min.x..=max.x).contains(&x)
                        && (min.y..=max.y).contains(&y)
                        && (min.z..=max.z).contains(&z)
                }))
            }
            Question::Overlap { position, solid } => {
                Answer::Entities(nearby(&bodies, position, |body| {
                    let probe = solid.at(solid.center + position.relative_to(body.pose.position));
                    body.solids.iter().any(|own| own.overlaps(&probe))
                }))
            }
            Question::Entity(id) => Answer::Entity(
                all.iter()
                    .find(|body| body.id == id)
                    .map(|body| made((body.kind, body.pose, body.layers, &body.data))),
            ),
            Question::Track { id, span } => Answer::Track(self.track(id, query.when, span)),
            _ => unreachable!("every question is covered"),
        }
    }

    fn track(&self, id: EntityId, when: When, span: std::time::Duration) -> Vec<(WorldTime, Pose)> {
        let end = match when {
            When::Time(end) => end,
            When::Now => self.rate.time_of(self.present),
            When::Moment(_) => unreachable!("tracks are asked for by time"),
            _ => unreachable!("{when:?}"),
        };
        let ticks = self.rate.tick_at(end - span).0..=self.rate.tick_at(end).0;
        let times = ticks.map(|tick| self.rate.time_of(Tick(tick)));
        let pose_at = |time| {
            Some(
                self.bodies(When::Time(time))
                    .iter()
                    .find(|body| body.id == id)?
                    .pose,
            )
        };
        (times
            .filter(|time| *time >= end - span)
            .filter_map(|time| Some((time, pose_at(time)?))))
        .collect()
    }
}

fn squared_mm(a: Position, b: Position) -> i64 {
    [a.x - b.x, a.y - b.y, a.z - b.z]
        .map(|mm| i64::from(mm).pow(2))
        .iter()
        .sum()
}

fn hits(bodies: &[&Body], ray: &Ray, radius: f32) -> Vec<Hit> {
    let hit = |body: &&Body| {
        let near = ray.approach(body.pose.position, body.reach + radius)?;
        let each = body.solids.iter().zip(0u8..);
        let each = each.filter_map(|(solid, hitbox)| Some((near.cast(solid, radius)?, hitbox)));
        let (distance, hitbox) = each.min_by(|a, b| a.partial_cmp(b).unwrap())?;
        Some(made::<Hit>((
            body.id, body.kind, distance, hitbox, body.pose,
        )))
    };
    let mut hits: Vec<Hit> = bodies.iter().filter_map(hit).collect();
    hits.sort_by(|a, b| (a.distance, a.id).partial_cmp(&(b.distance, b.id)).unwrap());
    hits
}

fn nearby(bodies: &[&Body], center: Position, wanted: impl Fn(&Body) -> bool) -> Vec<Nearby> {
    let found = bodies.iter().filter(|body| wanted(body)).map(|body| {
        let metres = (squared_mm(body.pose.position, center) as f64).sqrt() / 1000.0;
        made::<Nearby>((body.id, body.kind, body.pose.position, metres as f32))
    });
    let mut found: Vec<Nearby> = found.collect();
    found.sort_by(|a, b| (a.distance, a.id).partial_cmp(&(b.distance, b.id)).unwrap());
    found
}

/// An answer, which only the database can otherwise make, from its fields in order.
fn made<T: serde::de::DeserializeOwned>(fields: impl serde::Serialize) -> T {
    postcard::from_bytes(&postcard::to_stdvec(&fields).unwrap()).unwrap()
}
