//! The players, objects and queries that every measurement uses.

use std::f32::consts::TAU;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::glam::Vec3;
use myriad_proto::{Aim, EntityId, Grid, Pose, Position, Ray, Solid, TickRate, WorldTime};
use myriad_world_db::{Condition, GameData, Object, Query, Request};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Trace;
use crate::puppets::spread;

/// Holds about 13 of 10,000 points in a square kilometre.
pub(super) const RADIUS_METRES: f32 = 20.55;
const SQUARE_METRES_PER_PLAYER: f64 = 100.0;

pub(super) struct Workload<'a> {
    pub(super) game: Arc<GameData>,
    pub(super) grid: Grid,
    pub(super) fields: Vec<u8>,
    trace: &'a Trace,
    players: u64,
    start: WorldTime,
    rng: ChaCha8Rng,
}

impl<'a> Workload<'a> {
    /// One cell, of the size that gives `players` the reference density.
    pub(super) fn new(
        trace: &'a Trace,
        game: Arc<GameData>,
        players: u64,
        start: WorldTime,
    ) -> Self {
        let side = (players as f64 * SQUARE_METRES_PER_PLAYER).sqrt();
        Self {
            grid: Grid::new([0.0; 2], side, 1, 1).expect("the cell is a few kilometres wide"),
            fields: vec![0; game.schema.bytes()],
            game,
            trace,
            players,
            start,
            rng: ChaCha8Rng::seed_from_u64(1),
        }
    }

    pub(super) fn pose(&self, player: u64, time: WorldTime) -> Pose {
        spread(self.trace, &self.grid, player, time.since(self.start))
    }

    /// Where a player starts, on the ground, since Redis knows no height.
    pub(super) fn point(&self, player: u64, _: WorldTime) -> Pose {
        let mut pose = self.pose(player, self.start).rounded();
        pose.position.y = 0;
        pose
    }

    pub(super) fn anywhere(&mut self) -> Position {
        let mut along = || self.rng.random_range(0..self.grid.cell_mm());
        Position::new(along(), 0, along())
    }

    pub(super) fn within(&mut self) -> Query {
        Query::within(self.anywhere(), RADIUS_METRES)
    }

    /// A 100 m shot at where some player was, from 50 to 900 ms ago, with enough error that many
    /// shots graze or miss.
    pub(super) fn shot(&mut self, now: WorldTime) -> Query {
        let time = now - Duration::from_micros(self.rng.random_range(50_000..900_000));
        let player = self.rng.random_range(0..self.players);
        let error = Vec3::from_array(self.rng.random()) - 0.5;
        let target = self.pose(player, time).position.offset(Vec3::Y + error);
        let (sin, cos) = self.rng.random_range(0.0..TAU).sin_cos();
        let away = Vec3::new(cos, 0.0, sin) * self.rng.random_range(5.0..95.0);
        let ray = Ray {
            max_distance: 100.0,
            ..Ray::between(target.offset(away + Vec3::Y * 0.6), target)
        };
        let shooter = EntityId((player + 1) % self.players);
        Query::raycast(ray)
            .at(TickRate::default().moment_at(time))
            .ignoring(shooter)
    }

    /// A crate, at a height where players are.
    pub(super) fn object(&mut self, id: u64) -> Object {
        let y = self.pose(id, self.start).position.y + 300;
        let position = Position {
            y,
            ..self.anywhere()
        };
        let mut object =
            Object::new(position, Solid::cuboid(Vec3::splat(0.3))).with_payload([0; 8]);
        object.pose.aim = Aim::from_degrees(self.rng.random_range(0.0..360.0), 0.0);
        object
    }

    pub(super) fn put(&mut self, id: u64) -> Request {
        Request::Put {
            id: EntityId(id),
            object: self.object(id),
            condition: Condition::Absent,
        }
    }
}
