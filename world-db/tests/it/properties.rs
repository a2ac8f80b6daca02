//! Random play over borders and corners: a cluster and an embedded store must equal the oracle.

use std::time::Duration;

use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::*;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{Cluster, START, game, millis};
use crate::oracle::Oracle;

const CELL_METRES: f32 = 120.0;
const PLAYERS: u64 = 150;

struct Walker {
    id: EntityId,
    presence: Option<Presence>,
    pose: Pose,
    velocity: Vec3,
    last: WorldTime,
    next: WorldTime,
}

struct Play {
    rng: ChaCha8Rng,
    cluster: Cluster,
    store: Store,
    oracle: Oracle,
    walkers: Vec<Walker>,
    /// Object writes that the embedded store takes when its clock gets there.
    writes: Vec<(WorldTime, EntityId, Option<Object>)>,
}

impl Play {
    fn new(seed: u64, origin: f64) -> Self {
        let mut config = StoreConfig::default();
        config.game = game();
        let mut play = Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            cluster: Cluster::new(Grid::new([origin; 2], CELL_METRES.into(), 3, 3).unwrap(), 4),
            store: Store::new(config, START).unwrap(),
            oracle: Oracle::default(),
            walkers: Vec::new(),
            writes: Vec::new(),
        };
        for wire in play.cluster.wires.values_mut() {
            wire.latency = Duration::from_micros(play.rng.random_range(0..2000));
        }
        for id in (0..PLAYERS).map(EntityId) {
            let walker = Walker {
                id,
                presence: Some(Presence::new(id, Epoch(1))),
                pose: play.pose(),
                velocity: play.vector(28.0),
                last: START,
                next: START + millis(play.rng.random_range(0..20) * (id.0 % 5).pow(3)),
            };
            play.walkers.push(walker);
        }
        play
    }

    fn vector(&mut self, size: f32) -> Vec3 {
        let mut axis = || self.rng.random_range(-size..size);
        Vec3::new(axis(), axis() / 10.0, axis())
    }

    /// Mostly at a corner or on a border.
    fn place(&mut self) -> Position {
        let mut axis = || {
            let spread = *[2.0, 6.0, 150.0].choose(&mut self.rng).unwrap();
            self.rng.random_range(1..=2) as f32 * CELL_METRES
                + self.rng.random_range(-spread..spread)
        };
        let offset = Vec3::new(axis(), 0.0, axis());
        self.cluster
            .grid
            .origin()
            .offset(offset + self.vector(5.0).y * Vec3::Y)
    }

    fn pose(&mut self) -> Pose {
        Pose {
            position: self.place(),
            aim: Aim::along(self.vector(1.0) * Vec3::new(1.0, 10.0, 1.0)),
            stance: self.rng.random_range(0..3),
            warp: 0,
        }
    }

    fn solid(&mut self) -> Solid {
        let size = *[1.0, 6.0, 50.0].choose(&mut self.rng).unwrap();
        let (a, b) = (self.vector(size), self.vector(size));
        match self.rng.random_range(0..3) {
            0 => Solid::sphere(a.x.abs() / 2.0),
            1 => Solid::capsule(a, b, 0.5),
            _ => Solid::cuboid(a.abs()).at(b / 2.0),
        }
    }

    fn walk(&mut self, index: usize) {
        let (now, elsewhere, turn) = (self.cluster.now, self.pose(), self.vector(28.0));
        let (walker, router) = (&mut self.walkers[index], index % 2);
        let Some(presence) = walker.presence.as_mut() else {
            return;
        };
        let travel = walker.velocity * now.since(walker.last).as_secs_f32().min(0.01);
        walker.pose.position = walker.pose.position.offset(travel);
        walker.pose.aim.yaw = walker.pose.aim.yaw.wrapping_add(200);
        let chance = self.rng.random_range(0..2000);
        match chance {
            0..8 => {
                walker.pose = Pose {
                    warp: walker.pose.warp + 1,
                    ..elsewhere
                }
            }
            8..40 => walker.velocity = turn,
            40..80 => walker.velocity = -walker.velocity,
            _ => {}
        }
        (walker.last, walker.next) = (now, now + millis(self.rng.random_range(3..=10)));
        self.cluster.publish(router, presence, walker.pose);
        self.store
            .publish(walker.id, now, walker.pose, &[100])
            .unwrap();
        self.oracle
            .states
            .entry(walker.id)
            .or_default()
            .push((now, walker.pose));
        if chance == 1999 {
            self.cluster.routers[router].withdraw(now, walker.presence.take().unwrap());
        }
    }

    /// Made as a tick begins, so that it reaches its cell within that tick and shows in the next.
    fn write(&mut self) {
        let (id, condition) = (
            EntityId(1000 + self.rng.random_range(0..40)),
            Condition::Always,
        );
        let effective = self.cluster.now + millis(10);
        let mut object =
            Object::new(Position::default(), self.solid()).with_payload([self.rng.random()]);
        (object.pose, object.layers) = (self.pose(), Layers(self.rng.random_range(1..8)));
        object.expires =
            (self.rng.random_bool(0.2)).then(|| effective + millis(self.rng.random_range(1..400)));
        let object = self.rng.random_bool(0.85).then_some(object);
        let request = match object.clone() {
            Some(object) => Request::Put {
                id,
                object,
                condition,
            },
            None => Request::Delete { id, condition },
        };
        self.cluster.start(self.rng.random_range(0..2), request);
        self.oracle
            .writes
            .entry(id)
            .or_default()
            .push((effective, object.clone()));
        self.writes.push((effective, id, object));
    }

    fn step(&mut self) {
        let now = self.cluster.now;
        for index in 0..self.walkers.len() {
            if self.walkers[index].next <= now {
                self.walk(index);
            }
        }
        if now.0.is_multiple_of(10_000) {
            self.write();
            let clock = now - millis(20);
            for walker in self
                .walkers
                .iter()
                .filter(|walker| walker.presence.is_none())
            {
                if walker.last < clock {
                    self.store.withdraw(walker.id);
                }
            }
            self.store.advance(clock);
            for (_, id, object) in self.writes.extract_if(.., |write| write.0 <= clock) {
                match object {
                    Some(object) => _ = self.store.put(id, object, Condition::Always).unwrap(),
                    None => _ = self.store.delete(id, Condition::Always).unwrap(),
                }
            }
        }
        self.cluster.step();
    }

    fn query(&mut self) -> Query {
        let time = self.cluster.now - Duration::from_micros(self.rng.random_range(45_000..500_000));
        let to = TickRate::default().tick_at(time);
        let span = *[1, 1, 2, 7, 32].choose(&mut self.rng).unwrap();
        let moment = Moment {
            from: Tick(to.0 - span),
            to,
            fraction: Fraction(self.rng.random_range(0..8000)),
        };
        let kind = self.rng.random_range(0..11);
        let when = if kind == 10 || self.rng.random_bool(0.3) {
            When::Time(time)
        } else {
            moment.into()
        };
        let target = self
            .oracle
            .bodies(when)
            .choose(&mut self.rng)
            .map(|body| (body.id, body.pose.position));
        let (id, center) = target.unwrap();
        let (center, from) = (
            center.offset(self.vector(0.5) + Vec3::Y * 0.5),
            self.place(),
        );
        let ray = Ray {
            max_distance: 300.0,
            ..Ray::between(from, center)
        };
        let radius = *[0.8, 9.0, 200.0].choose(&mut self.rng).unwrap();
        let question = match kind {
            0 => Question::Raycast(ray),
            1 => Question::RaycastAll(ray),
            2 => Question::Raycasts(vec![
                ray,
                Ray::between(center.offset(Vec3::Y * 9.0), center),
            ]),
            3 => Question::SphereCast { ray, radius: 0.7 },
            4 => Question::LineOfSight { from, to: center },
            5 => Question::Within { center, radius },
            6 => Question::WithinBox {
                min: center.offset(-self.vector(radius).abs() - 1.0),
                max: center.offset(self.vector(radius).abs()),
            },
            7 => Question::Overlap {
                position: center,
                solid: self.solid(),
            },
            8 => Question::Nearest {
                center: from,
                count: 5,
                max_distance: radius * 2.0,
            },
            9 => Question::Entity(id),
            _ => Question::Track {
                id,
                span: millis(80),
            },
        };
        let query = Query::from(question)
            .at(when)
            .on(Layers(self.rng.random_range(1..8)));
        query.ignoring(EntityId(self.rng.random_range(0..PLAYERS)))
    }
}

fn check(seed: u64, origin: f64) {
    let mut play = Play::new(seed, origin);
    (0..1700).for_each(|_| play.step());
    let mut asked = Vec::new();
    for _ in 0..2000 {
        let query = play.query();
        let expected = play.oracle.answer(&query);
        assert_eq!(
            play.store.query(&query).unwrap(),
            expected,
            "seed {seed}, embedded: {query:?}"
        );
        asked.push((play.cluster.start(0, query.clone()), query, expected));
        play.step();
    }
    (0..40).for_each(|_| play.step());
    let hits = asked
        .iter()
        .filter(|(.., answer)| matches!(answer, Answer::Hit(Some(_))));
    assert!(
        hits.count() > 200,
        "the queries should mostly find something"
    );
    for (call, query, expected) in asked {
        assert_eq!(
            play.cluster.answers[&call],
            Ok(expected),
            "seed {seed}: {query:?}"
        );
    }

    assert!(play.cluster.routers[0].counters().handovers > 50);
    for (tick, mut published) in play.cluster.published {
        published.sort_by_key(|(id, _)| *id);
        let bodies = play
            .oracle
            .bodies(When::Time(TickRate::default().time_of(tick)));
        let players = bodies.iter().filter(|body| body.id.0 < PLAYERS);
        let expected: Vec<_> = players.map(|body| (body.id, body.pose)).collect();
        assert_eq!(published, expected, "seed {seed}: frame {tick:?}");
    }
}

#[test]
fn every_answer_equals_the_oracles_around_the_origin() {
    (0..3).for_each(|seed| check(seed, -180.0));
}

#[test]
fn every_answer_equals_the_oracles_in_the_far_corner_of_a_100_km_world() {
    (3..6).for_each(|seed| check(seed, 99_640.0));
}
