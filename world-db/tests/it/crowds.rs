//! An embedded store must equal the oracle however its frames come to be arranged: with an index
//! that lasts for seconds or for a tick, and with players that are packed or kilometres apart.

use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::*;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{START, game, millis};
use crate::oracle::Oracle;

const PLAYERS: usize = 500;
const TICKS: u64 = 450;

struct Crowd {
    rng: ChaCha8Rng,
    half_width: f32,
    store: Store,
    oracle: Oracle,
    players: Vec<(EntityId, Pose, Vec3)>,
}

impl Crowd {
    fn level(&mut self, size: f32) -> Vec3 {
        (Vec3::from_array(self.rng.random()) * 2.0 - 1.0).with_y(0.0) * size
    }

    fn anywhere(&mut self) -> Position {
        let offset = self.level(self.half_width);
        Position::default().offset(offset)
    }

    /// Player zero teleports in every tick, so that its warp comes round.
    fn step(&mut self, time: WorldTime, unrest: f64) {
        for index in 0..PLAYERS {
            let (mut id, mut pose, mut velocity) = self.players[index];
            pose.position = pose.position.offset(velocity * 0.01);
            if index == 0 {
                (pose.position, pose.warp) = (self.anywhere(), pose.warp.wrapping_add(1));
            } else if self.rng.random_bool(unrest) {
                match self.rng.random_range(0..5) {
                    0 => velocity = self.level(20.0),
                    1 => velocity = self.level(300.0),
                    2 => (pose.position, pose.warp) = (self.anywhere(), pose.warp ^ 1),
                    3 => (velocity, pose.aim.pitch) = (Vec3::ZERO, -12_000),
                    _ => {
                        self.store.withdraw(id);
                        id = EntityId(self.oracle.states.len() as u64);
                    }
                }
            }
            self.store.publish(id, time, pose, &[100]).unwrap();
            self.oracle.states.entry(id).or_default().push((time, pose));
            self.players[index] = (id, pose, velocity);
        }
        self.store.advance(time);
    }

    fn query(&mut self) -> Query {
        let span = *[0, 1, 1, 1, 9, 20, 32].choose(&mut self.rng).unwrap();
        let first = TickRate::default().tick_at(self.store.oldest()).0;
        let last = TickRate::default().tick_at(self.store.clock()).0;
        let from = self.rng.random_range(first..=last - span);
        let moment = Moment {
            from: Tick(from),
            to: Tick(from + span),
            fraction: Fraction(self.rng.random_range(0..6000)),
        };
        let bodies = self.oracle.bodies(moment.into());
        let among = *[1, 20, bodies.len(), bodies.len()]
            .choose(&mut self.rng)
            .unwrap();
        let body = bodies[..among].choose(&mut self.rng).unwrap();
        let center = body.pose.position.offset(self.level(0.4) + Vec3::Y * 1.4);
        let ray = Ray::between(self.anywhere(), center);
        let radius = *[2.0, 30.0].choose(&mut self.rng).unwrap();
        let question = match self.rng.random_range(0..4) {
            0 => Question::RaycastAll(ray),
            1 => Question::SphereCast { ray, radius: 0.2 },
            2 => Question::Within { center, radius },
            _ => Question::Entity(body.id),
        };
        Query::from(question).at(moment)
    }
}

fn check(seed: u64, half_width: f32, unrest: f64) {
    let mut config = StoreConfig::default();
    (config.game, config.history) = (game(), millis(2800));
    let mut crowd = Crowd {
        rng: ChaCha8Rng::seed_from_u64(seed),
        half_width,
        store: Store::new(config, START).unwrap(),
        oracle: Oracle::default(),
        players: Vec::new(),
    };
    for id in (0..PLAYERS as u64).map(EntityId) {
        let pose = Object::new(crowd.anywhere(), Solid::sphere(1.0)).pose;
        crowd.oracle.states.insert(id, Vec::new());
        crowd.players.push((id, pose, Vec3::ZERO));
    }
    (0..TICKS).for_each(|tick| crowd.step(START + millis(10 * tick), unrest));
    for _ in 0..500 {
        let query = crowd.query();
        let expected = Ok(crowd.oracle.answer(&query));
        assert_eq!(
            crowd.store.query(&query),
            expected,
            "seed {seed}: {query:?}"
        );
    }
}

#[test]
fn a_calm_crowd_equals_the_oracle_packed_or_scattered() {
    check(1, 20.0, 0.0002);
    check(2, 1200.0, 0.0002);
}

#[test]
fn a_restless_crowd_equals_the_oracle_packed_or_scattered() {
    check(3, 100.0, 0.01);
    check(4, 600.0, 0.003);
}

#[test]
fn a_newcomer_in_the_slot_and_on_the_spot_of_one_who_left_has_its_own_id() {
    let mut store = Store::new(StoreConfig::default(), START).unwrap();
    let standing = |metres: u64| Pose {
        position: Position::new(metres as i32 * 1000, 0, 0),
        ..Pose::default()
    };
    for tick in 0..200 {
        let time = START + millis(10 * tick);
        for id in 1..100 {
            store
                .publish(EntityId(id), time, standing(id), &[])
                .unwrap();
        }
        match tick {
            0 => store.publish(EntityId(0), time, standing(0), &[]).unwrap(),
            1 => store.withdraw(EntityId(0)),
            199 => store
                .publish(EntityId(777), time, standing(0), &[])
                .unwrap(),
            _ => {}
        }
        store.advance(time);
    }
    let found = store.query(&Query::within(Position::default(), 0.5));
    let found = found.unwrap().into_entities().unwrap();
    assert_eq!(found.iter().map(|n| n.id.0).collect::<Vec<_>>(), [777]);
}
