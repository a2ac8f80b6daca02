//! Random play over borders and corners: a cluster and an embedded store must equal the oracle.

use std::time::Duration;

use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::*;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{Cluster, START, STEP, game, millis};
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
    rate: TickRate,
    /// Whether an object is written at every tick.
    writing: bool,
    cluster: Cluster,
    store: Store,
    oracle: Oracle,
    walkers: Vec<Walker>,
    /// Object writes that the embedded store takes when its clock gets there.
    writes: Vec<(WorldTime, EntityId, Option<Object>)>,
}

impl Play {
    fn new(seed: u64, origin: f64, rate: TickRate) -> Self {
        let mut config = StoreConfig::default();
        (config.game, config.rate) = (game(), rate);
        let mut play = Self {
            rng: ChaCha8Rng::seed_from_u64(seed),
            cluster: Cluster::ticking(
                Grid::new([origin; 2], CELL_METRES.into(), 3, 3).unwrap(),
                4,
                rate,
            ),
            rate,
            writing: true,
            store: Store::new(config, START).unwrap(),
            oracle: Oracle {
                rate,
                ..Oracle::default()
            },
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
    fn write(&mut self) -> (usize, CallId) {
        let (id, condition) = (
            EntityId(1000 + self.rng.random_range(0..40)),
            Condition::Always,
        );
        let effective = self
            .rate
            .time_of(Tick(self.rate.tick_at(self.cluster.now).0 + 1));
        let mut object =
            Object::new(Position::default(), self.solid()).with_payload([self.rng.random()]);
        (object.pose, object.layers) = (self.pose(), Layers(self.rng.random_range(1..8)));
        object.expires = (self.writing && self.rng.random_bool(0.2))
            .then(|| effective + millis(self.rng.random_range(1..400)));
        let object = self.rng.random_bool(0.85).then_some(object);
        let request = match object.clone() {
            Some(object) => Request::Put {
                id,
                object,
                condition,
            },
            None => Request::Delete { id, condition },
        };
        self.oracle
            .writes
            .entry(id)
            .or_default()
            .push((effective, object.clone()));
        self.writes.push((effective, id, object));
        self.cluster.start(self.rng.random_range(0..2), request)
    }

    fn is_at_a_tick(&self) -> bool {
        self.rate.tick_at(self.cluster.now - STEP) < self.rate.tick_at(self.cluster.now)
    }

    fn run(&mut self, ms: u64) {
        (0..2 * ms).for_each(|_| self.step());
    }

    fn step(&mut self) {
        let now = self.cluster.now;
        for index in 0..self.walkers.len() {
            if self.walkers[index].next <= now {
                self.walk(index);
            }
        }
        if self.writing && self.is_at_a_tick() {
            self.write();
        }
        let clock = self.rate.time_of(self.rate.tick_at(now - millis(15)));
        if clock > self.store.clock() {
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
        let time = self.store.clock() - Duration::from_micros(self.rng.random_range(0..450_000));
        let to = self.rate.tick_at(time);
        // Nobody outruns the margin in 320 ms.
        let span = *[1, 1, 2, 7, 32].choose(&mut self.rng).unwrap();
        let span = span.min(u64::from(self.rate.hz()) * 32 / 100);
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

/// Asks about moments well inside the history.
fn check_rewinds(play: &mut Play, seed: u64) {
    let mut asked = Vec::new();
    for _ in 0..1500 {
        let query = play.query();
        let expected = Ok(play.oracle.answer(&query));
        assert_eq!(
            play.store.query(&query),
            expected,
            "seed {seed}, embedded: {query:?}"
        );
        asked.push((play.cluster.start(0, query.clone()), query, expected));
        play.step();
    }
    play.run(150);
    let hits = (asked.iter()).filter(|(.., answer)| matches!(answer, Ok(Answer::Hit(Some(_)))));
    assert!(
        hits.count() > 150,
        "the queries should often find something"
    );
    for (call, query, expected) in asked {
        assert_eq!(
            play.cluster.answers[&call], expected,
            "seed {seed}: {query:?}"
        );
    }
}

/// Asks about the oldest moments, and about those whose frames are still open.
fn check_edges(play: &mut Play, seed: u64) {
    let (second, micro, mut asked) = (millis(1000), Duration::from_micros(1), Vec::new());
    while asked.len() < 200 {
        let (query, clock) = (play.query(), play.store.clock());
        if matches!(query.question, Question::Track { .. }) {
            continue;
        }
        for (inside, outside) in [
            (clock - second, clock - second - micro),
            (clock, clock + micro),
        ] {
            let [inside, outside] = [inside, outside].map(|time| query.clone().at(time));
            assert_eq!(play.store.query(&inside), Ok(play.oracle.answer(&inside)));
            assert!(matches!(
                play.store.query(&outside),
                Err(Error::OutsideHistory { .. })
            ));
        }
        let age = [0, 980_000][asked.len() % 2] + play.rng.random_range(0..200_000);
        let age = Duration::from_micros(age);
        let query = query.at(play.cluster.now - age);
        asked.push((play.cluster.start(0, query.clone()), query, age));
        play.step();
    }
    play.run(200);
    let surely_gone = second + default_frame_delay(play.rate) + play.rate.period();
    for (call, query, age) in asked {
        match &play.cluster.answers[&call] {
            Err(Error::OutsideHistory { .. }) if age > second => {}
            answer => {
                assert!(age <= surely_gone);
                assert_eq!(
                    *answer,
                    Ok(play.oracle.answer(&query)),
                    "seed {seed}: {query:?}"
                );
            }
        }
    }
}

/// Asks about now as soon as a write is answered, before any frame shows it.
fn check_now(play: &mut Play, seed: u64) {
    play.writing = false;
    play.run(550);
    for _ in 0..4 {
        while !play.is_at_a_tick() {
            play.step();
        }
        let written = play.write();
        while !play.cluster.answers.contains_key(&written) {
            play.step();
        }
        let mut asked = Vec::new();
        for _ in 0..50 {
            let query = play.query().at(When::Now);
            let framed = query.clone().at(play.store.clock());
            assert_eq!(play.store.query(&query), Ok(play.oracle.answer(&framed)));
            play.oracle.present = play
                .rate
                .tick_at(play.cluster.now - default_frame_delay(play.rate));
            asked.push((
                play.cluster.start(0, query.clone()),
                play.oracle.answer(&query),
                query,
            ));
            play.step();
        }
        play.run(10);
        for (call, expected, query) in asked {
            assert_eq!(
                play.cluster.answers[&call],
                Ok(expected),
                "seed {seed}: {query:?}"
            );
        }
    }
}

fn check(seed: u64, origin: f64, hz: u32) {
    let mut play = Play::new(seed, origin, TickRate::new(hz).unwrap());
    play.run(1000);
    check_rewinds(&mut play, seed);
    check_edges(&mut play, seed);
    check_now(&mut play, seed);

    assert!(play.cluster.routers[0].counters().handovers > 50);
    for (tick, mut published) in play.cluster.published {
        published.sort_by_key(|(id, _)| *id);
        let bodies = play.oracle.bodies(When::Time(play.rate.time_of(tick)));
        let players = bodies.iter().filter(|body| body.id.0 < PLAYERS);
        let expected: Vec<_> = players.map(|body| (body.id, body.pose)).collect();
        assert_eq!(published, expected, "seed {seed}: frame {tick:?}");
    }
}

#[test]
fn every_answer_equals_the_oracles_around_the_origin() {
    for (seed, hz) in [(0, 100), (1, 128), (2, 30)] {
        check(seed, -180.0, hz);
    }
}

#[test]
fn every_answer_equals_the_oracles_in_the_far_corner_of_a_100_km_world() {
    for (seed, hz) in [(3, 100), (4, 64), (5, 10)] {
        check(seed, 99_640.0, hz);
    }
}
