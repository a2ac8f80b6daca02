//! Scenarios for the whole cluster, in virtual time.

use std::time::Duration;

use myriad_client::Bot;
use myriad_game::{Game, Setup};
use myriad_shooter::{Shooter, ShooterBot};

use super::simulation::Simulation;
use super::{SimOptions, SimReport};
use crate::{Load, WorldPlan};

mod broken_rules;
mod connections;
mod drill;
mod fair_play;
mod fleet;
mod full_cell;
mod matches;
mod shots;
mod spectators;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Two of each server on a 35 ms round trip.
fn load(players: u32, seconds: u64) -> Load {
    Load {
        players,
        seconds: Duration::from_secs(seconds),
        player_servers: Some(2),
        world_servers: 2,
        relays: 2,
        rtt_ms: 35.0,
        ..Load::default()
    }
}

/// Unless the load has a level, the world is four cells of 40 m, so that borders are crossed all
/// the time.
fn simulation<G: Game, B: Bot<G>>(game: G, load: &Load, options: &SimOptions) -> Simulation<G, B> {
    let mut plan = WorldPlan::new("2x2".parse().unwrap());
    plan.level = load.level.clone();
    plan.cell_metres = load.level.is_none().then_some(40.0);
    let world = plan.build().unwrap();
    Simulation::new(
        &Setup::new(game, world.level.clone()).unwrap(),
        &world,
        load,
        options,
    )
    .unwrap()
}

fn deathmatch(load: &Load, options: &SimOptions) -> SimReport {
    let mut simulation = simulation::<_, ShooterBot>(Shooter, load, options);
    let outcome = simulation.play(|_| {});
    let report = simulation.report(outcome.err());
    println!("{report}");
    assert_eq!(report.check_failed, None, "seed {}", options.seed);
    report
}
