//! Whole matches of the sample game.

use super::*;
use crate::Report;

fn share(part: u64, whole: u64) -> f64 {
    assert!(whole > 100, "{whole} is too few to judge");
    part as f64 / whole as f64
}

#[test]
fn every_core_plays_a_match_together() {
    let mut simulation = simulation::<_, ShooterBot>(Shooter, &load(24, 6), &SimOptions::default());
    simulation.play(|_| {}).unwrap();
    let report = simulation.report(None);
    println!("{report}");
    let report = report.report;
    assert_eq!(
        (
            report.players_joined,
            report.disconnects,
            report.players_fallen
        ),
        (24, 0, 0)
    );
    assert!(report.inputs_sent.abs_diff(24 * 600) <= 24);
    assert_eq!(
        (report.inputs_applied, report.mispredictions),
        (report.inputs_sent, 0)
    );
    assert!(share(report.shots_confirmed, report.shots_hit_on_screen) > 0.99);
    assert_eq!(
        report.damage_events_applied,
        report.damage_events_acknowledged
    );
    assert!(report.damage_events_between_servers > 20);
    assert_eq!(report.players_in_view_median, 24);
    let servers = simulation.cluster.players.iter().map(|server| &server.core);
    assert!(servers.clone().all(|server| server.player_count() == 12));
    let respawned = servers
        .flat_map(|server| server.states())
        .filter(|(_, state)| state.lives > 1);
    assert!(respawned.count() > 5);
}

#[test]
fn one_seed_gives_one_run_and_another_seed_another() {
    let run = |seed| {
        deathmatch(
            &load(8, 2),
            &SimOptions {
                seed,
                faults: true,
                ..SimOptions::default()
            },
        )
    };
    let first = run(7);
    assert_eq!(first, run(7));
    assert_ne!(first.state_digest, run(8).state_digest);
}

#[test]
fn every_rule_holds_through_random_faults() {
    for seed in 1..=6 {
        let options = SimOptions {
            seed,
            faults: true,
            ..SimOptions::default()
        };
        assert!(
            deathmatch(&load(12, 12), &options)
                .report
                .damage_events_applied
                > 0
        );
    }
}

/// Round trip, jitter and loss; then the least share applied, the most mispredicted and the least
/// confirmed.
const NETWORKS: [([f64; 3], [f64; 3]); 3] = [
    ([35.0, 0.0, 0.0], [1.0, 0.0, 0.999]),
    ([100.0, 20.0, 5.0], [0.9999, 0.001, 0.995]),
    ([100.0, 0.0, 25.0], [0.999, 0.01, 0.97]),
];

/// Each network is played with that many `seeds`, since a few hundred hits cannot show a tenth of a percent.
/// No network need confirm more than `at_best`.
fn meets_the_targets_on_every_network(load: Load, seeds: [u64; 3], at_best: f64) {
    for (network, seeds) in NETWORKS.into_iter().zip(seeds) {
        let ([rtt_ms, jitter_ms, loss_percent], [applied, mispredicted, confirmed]) = network;
        let load = Load {
            rtt_ms,
            jitter_ms,
            loss_percent,
            ..load.clone()
        };
        let play = |seed| {
            let options = SimOptions {
                seed,
                ..SimOptions::default()
            };
            deathmatch(&load, &options).report
        };
        let reports: Vec<Report> = (1..=seeds).map(play).collect();
        let total = |figure: fn(&Report) -> u64| reports.iter().map(figure).sum::<u64>();
        let inputs = total(|r| r.inputs_sent);
        assert!(share(total(|r| r.inputs_applied), inputs) >= applied);
        assert!(share(total(|r| r.mispredictions), inputs) <= mispredicted);
        let hits = total(|r| r.shots_hit_on_screen);
        assert!(share(total(|r| r.shots_confirmed), hits) >= confirmed.min(at_best));
        assert!(share(total(|r| r.false_hits), total(|r| r.shots_fired)) < 0.005);
        let mishaps = total(|r| r.disconnects + r.players_fallen + r.players_below_level);
        assert_eq!(mishaps, 0);
    }
}

#[test]
fn play_is_fair_on_good_and_bad_networks() {
    // In the open, about one hit in 1,000 is on a player who is drawn from the mid tier or is still
    // gliding out of it, and only the near tier's rewind is exact.
    meets_the_targets_on_every_network(load(30, 15), [6, 3, 6], 0.998);
}

#[test]
#[ignore = "needs the shared levels"]
fn play_is_fair_on_good_and_bad_networks_in_a_real_arena() {
    let level = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../shared/data/levels/zdm2.glb"
    );
    meets_the_targets_on_every_network(
        Load {
            level: Some(level.into()),
            viewers: Some(40),
            ..load(200, 12)
        },
        [1; 3],
        1.0,
    );
}

#[test]
fn at_128_hz_an_input_is_seen_within_35_ms_beyond_the_round_trip() {
    let load = Load {
        tick_rate: Some(128.try_into().unwrap()),
        ..load(16, 4)
    };
    let delay = deathmatch(&load, &SimOptions::default())
        .input_to_view_ms_median
        .unwrap();
    assert!((35.0..=70.0).contains(&delay), "{delay} ms");
}

#[test]
fn the_frame_rate_the_send_rate_and_the_tick_are_independent() {
    for (frame_hz, send_hz, tick_hz) in
        [(30, 100, 128), (360, 20, 100), (144, 60, 10), (60, 30, 64)]
    {
        let load = Load {
            tick_rate: Some(tick_hz.try_into().unwrap()),
            ..load(20, 8)
        };
        let report = deathmatch(
            &load,
            &SimOptions {
                frame_hz,
                send_hz,
                ..SimOptions::default()
            },
        )
        .report;
        assert_eq!(
            (report.inputs_applied, report.mispredictions),
            (report.inputs_sent, 0)
        );
        assert!(share(report.shots_confirmed, report.shots_hit_on_screen) >= 0.97);
    }
}
