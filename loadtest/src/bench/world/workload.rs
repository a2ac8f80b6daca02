//! The players, objects and queries that every measurement uses.

use std::f32::consts::TAU;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::glam::Vec3;
use myriad_proto::{
    Aim, EntityId, Fraction, Grid, Pose, Position, Ray, Solid, TickRate, WorldTime,
};
use myriad_world_db::{Condition, GameData, Object, Query, Request};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Trace;
use crate::puppets::{Puppets, spread};

/// Holds about 13 of 10,000 points in a square kilometre.
pub(super) const RADIUS_METRES: f32 = 20.55;
const SQUARE_METRES_PER_PLAYER: f64 = 100.0;

/// Close to a recording's own rate.
const ROW_MICROS: u64 = 31_250;

/// Every player's poses, looked up ahead of time: searching the trace for each state would cost
/// more than the server spends on it. It plays forward and then backward, over and over.
pub(super) struct Movement {
    grid: Grid,
    rows: Vec<Vec<Pose>>,
}

impl Movement {
    /// In one cell, of the size that gives `players` the reference density.
    pub(super) fn new(trace: &Trace, players: u64, length: Duration) -> Self {
        let side = (players as f64 * SQUARE_METRES_PER_PLAYER).sqrt();
        let grid = Grid::new([0.0; 2], side, 1, 1).expect("the cell is a few kilometres wide");
        let mut rows = vec![Vec::new(); (length.as_micros() as u64 / ROW_MICROS) as usize + 1];
        for player in 0..players {
            for (number, row) in (0..).zip(&mut rows) {
                row.push(spread(
                    trace,
                    &grid,
                    player,
                    Duration::from_micros(number * ROW_MICROS),
                ));
            }
        }
        Self { grid, rows }
    }

    /// Everyone's pose at one time.
    #[inline]
    fn at(&self, elapsed: Duration) -> impl Fn(u64) -> Pose + use<'_> {
        let (micros, last) = (elapsed.as_micros() as u64, self.rows.len() as u64 - 1);
        let row = |step: u64| &self.rows[(step % (2 * last)).abs_diff(last) as usize][..];
        let fraction = Fraction::between(
            WorldTime(0),
            WorldTime(ROW_MICROS),
            WorldTime(micros % ROW_MICROS),
        );
        let step = micros / ROW_MICROS + last;
        let (from, to) = (row(step), row(step + 1));
        move |player| from[player as usize].blend(to[player as usize], fraction)
    }
}

pub(super) struct Workload<'a> {
    pub(super) game: Arc<GameData>,
    pub(super) grid: Grid,
    fields: Vec<u8>,
    movement: &'a Movement,
    pub(super) players: u64,
    start: WorldTime,
    rng: ChaCha8Rng,
}

impl<'a> Workload<'a> {
    pub(super) fn new(movement: &'a Movement, game: Arc<GameData>, start: WorldTime) -> Self {
        Self {
            grid: movement.grid,
            fields: vec![0; game.schema.bytes()],
            game,
            movement,
            players: movement.rows[0].len() as u64,
            start,
            rng: ChaCha8Rng::seed_from_u64(1),
        }
    }

    pub(super) fn pose(&self, player: u64, time: WorldTime) -> Pose {
        self.poses(time)(player)
    }

    #[inline]
    pub(super) fn poses(&self, time: WorldTime) -> impl Fn(u64) -> Pose + use<'a> {
        self.movement.at(time.since(self.start))
    }

    /// Each player's first byte changes every few seconds.
    pub(super) fn fields(&mut self, player: u64, time: WorldTime) -> &[u8] {
        if let Some(first) = self.fields.first_mut() {
            *first = Puppets::fields(player, time).health;
        }
        &self.fields
    }

    /// Where a player starts, on the ground, since Redis knows no height.
    pub(super) fn point(&self, player: u64) -> Pose {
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
        let y = self.pose(id % self.players, self.start).position.y + 300;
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
