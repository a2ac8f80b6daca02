//! Measures a movement step, in the bare level and among colliders, a ray and a spawn.
//!
//! `cargo run --release -p myriad-game --example step_cost [LEVEL]`

use std::hint::black_box;
use std::time::{Duration, Instant};

use myriad_game::Colliders;
use myriad_game::level::{Level, LevelOptions, Mesh};
use myriad_game::movement::{self, Body, Controls, Surroundings, Tuning};
use myriad_proto::glam::Vec3;
use myriad_proto::{Aim, Collider, EntityId, Grid, Pose, Position, Solid};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

const PLAYERS: usize = 4096;
const ROUNDS: usize = 200;
const DT: Duration = Duration::from_millis(10);
/// In the cold run, the first two levels of cache are flushed before each batch of this many steps.
const BATCH: usize = 64;
const FLUSH_BYTES: usize = 2 << 20;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let start = Instant::now();
    let level = match std::env::args().nth(1) {
        Some(path) => Level::from_mesh(Mesh::load(path, &LevelOptions::default())?, Vec::new()),
        None => Level::generate(1, &Grid::new([0.0, 0.0], 1000.0, 10, 10)?),
    };
    println!(
        "{} triangles in {:.0?}",
        level.triangle_count(),
        start.elapsed()
    );
    let start = Instant::now();
    println!(
        "{} spawn spots in {:.0?}",
        level.spawn_count(),
        start.elapsed()
    );

    let start = Instant::now();
    let mut bodies: Vec<_> = (0..PLAYERS as u64)
        .map(|n| Body::at(level.spawn(n)))
        .collect();
    println!("spawn: {:?}", start.elapsed() / PLAYERS as u32);
    // Untimed, so that players have run into walls by the time that both runs start.
    let bare = |_| Surroundings::new(&level);
    time_steps(bare, &mut bodies, 0);
    for (cache, flush_bytes) in [("warm", 0), ("cold", FLUSH_BYTES)] {
        println!(
            "step, {cache}: {:?}",
            time_steps(bare, &mut bodies.clone(), flush_bytes)
        );
    }
    for (count, side, players) in [(0, 1.0, PLAYERS), (64, 32.0, PLAYERS), (1000, 64.0, 256)] {
        let mut bodies = bodies[..players].to_vec();
        let each = Vec::from_iter(bodies.iter().map(|body| crates(body.position, count, side)));
        let among = |player: usize| Surroundings::new(&level).among(&each[player]);
        let cost = time_steps(among, &mut bodies, 0);
        println!("step, warm, {players} players each among {count} crates of its own: {cost:?}");
    }

    let start = Instant::now();
    for (turn, body) in bodies.iter().enumerate() {
        let direction = Aim::from_degrees(turn as f32, 0.0).direction();
        black_box(level.raycast(body.eye(&Tuning::DEFAULT), direction, 1000.0));
    }
    println!(
        "level ray, up to 1 km: {:?}",
        start.elapsed() / PLAYERS as u32
    );
    Ok(())
}

/// Crates of 1 m, turned at random and strewn over a square of `side` metres around `feet`. Each that
/// would close on the body is lifted over its head.
fn crates(feet: Position, count: u64, side: f32) -> Colliders {
    let random = &mut ChaCha8Rng::seed_from_u64(feet.x as u64);
    let one = |id| {
        let [x, z] = [(); 2].map(|()| random.random_range(-0.5..0.5) * side);
        let pose = Pose {
            position: feet.offset(Vec3::new(x, if x.hypot(z) < 1.2 { 5.0 } else { 0.5 }, z)),
            aim: Aim::from_degrees(random.random_range(0.0..90.0), 0.0),
            ..Pose::default()
        };
        Collider::new(EntityId(id), pose, Solid::cuboid(Vec3::splat(0.5)))
    };
    Colliders::around(feet, (0..count).map(one))
}

/// The mean step of players who always run, turn about once a second and jump every four.
fn time_steps<'a>(
    around: impl Fn(usize) -> Surroundings<'a>,
    bodies: &mut [Body],
    flush_bytes: usize,
) -> Duration {
    let random = &mut ChaCha8Rng::seed_from_u64(1);
    let surroundings = Vec::from_iter((0..bodies.len()).map(around));
    let mut controls = vec![Controls::default(); bodies.len()];
    let mut ballast = vec![0u8; flush_bytes];
    let mut spent = Duration::ZERO;
    for round in 0..ROUNDS {
        for controls in &mut controls {
            controls.forward = Controls::FULL;
            controls.jump = random.random_ratio(1, 400);
            if round == 0 || random.random_ratio(1, 100) {
                controls.aim.yaw = random.random();
            }
        }
        let batches = controls.chunks(BATCH).zip(surroundings.chunks(BATCH));
        for (bodies, (controls, surroundings)) in bodies.chunks_mut(BATCH).zip(batches) {
            black_box(&mut ballast)
                .iter_mut()
                .step_by(64)
                .for_each(|byte| *byte ^= 1);
            let start = Instant::now();
            for ((body, controls), surroundings) in
                bodies.iter_mut().zip(controls).zip(surroundings)
            {
                movement::step(
                    body,
                    controls,
                    DT,
                    black_box(&Tuning::DEFAULT),
                    surroundings,
                );
            }
            spent += start.elapsed();
        }
    }
    spent / (ROUNDS * bodies.len()) as u32
}
