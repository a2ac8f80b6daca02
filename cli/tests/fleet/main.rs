//! A fleet under faults: real processes in network namespaces, with a real etcd and PostgreSQL, keys
//! on every link, and bots that play throughout.
//!
//! The bots need a game in which lost progress and doubled damage show, so this binary is also that
//! game's servers: given a command instead of a test's name, it is `myriad`.

mod bots;
mod cluster;
mod console;
mod coordination;
mod game;
mod load;
mod outages;
mod player_servers;
#[path = "../../src/local/programs.rs"]
mod programs;
mod services;
mod stashes;
mod witness;
mod world_servers;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use libtest_mimic::{Arguments, Trial};

const AS_MYRIAD: &str = "FLEET_TEST_RUNS_MYRIAD";

/// Waits until `is_so`, and returns how long that took.
#[track_caller]
fn within(seconds: u64, what: &str, mut is_so: impl FnMut() -> bool) -> Duration {
    let start = Instant::now();
    while !is_so() {
        let is_in_time = start.elapsed() < Duration::from_secs(seconds);
        assert!(is_in_time, "not within {seconds} s: {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
    start.elapsed()
}

fn wait(seconds: f64) {
    std::thread::sleep(Duration::from_secs_f64(seconds));
}

macro_rules! trials {
    ($($module:ident::$test:ident,)*) => {
        vec![$(Trial::test(concat!(stringify!($module), "::", stringify!($test)), || {
            // On a thread of its own, which may enter a namespace and takes its processes with it.
            Ok(std::thread::spawn($module::$test).join().map_err(|_| "see its panic above")?)
        })),*]
    };
}

fn main() -> ExitCode {
    if std::env::var_os(AS_MYRIAD).is_some() {
        return myriad_cli::main::<game::Tally, game::Idler>(game::Tally);
    }
    let trials = trials![
        outages::play_goes_on_for_a_minute_without_etcd,
        outages::play_goes_on_for_a_minute_without_postgresql,
        outages::restarting_every_server_in_turn_loses_no_player_and_no_object,
        outages::a_backup_taken_in_play_restores_onto_an_empty_cluster,
        world_servers::a_killed_servers_cells_answer_elsewhere_within_5_s,
        world_servers::a_killed_server_of_a_static_list_comes_back_with_its_objects,
        world_servers::a_frozen_server_accepts_no_write_for_cells_that_it_has_lost,
        player_servers::a_killed_servers_players_are_back_within_10_s,
        player_servers::a_stopped_servers_players_move_whole_within_500_ms,
        player_servers::a_frozen_server_wakes_with_no_second_avatar,
        stashes::each_item_exists_once_however_servers_are_killed,
        console::follows_a_failover_from_another_host_and_outlasts_etcd,
        coordination::an_overloaded_server_loses_a_cell,
        coordination::a_second_server_of_one_id_or_of_another_world_is_refused,
        load::agents_are_found_in_etcd_and_one_that_dies_fails_the_run,
        load::a_search_runs_on_xdp_with_its_own_etcd_and_postgresql,
    ];
    // They need root, etcd and PostgreSQL.
    let trials = trials
        .into_iter()
        .map(|trial| trial.with_ignored_flag(true));
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}
