//! Ten thousand people in one cell, moving as real ones did.

use super::*;

fn assert_seen_within(loss_percent: f64, bits_per_second: u64) {
    let trace = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../shared/data/traces/qw_4on4_dm2.csv"
    );
    let load = Load {
        players: 10_000,
        viewers: Some(20),
        seconds: Duration::from_secs(2),
        trace: Some(trace.into()),
        loss_percent,
        ..Load::default()
    };
    let world = WorldPlan::new("1x1".parse().unwrap()).build().unwrap();
    let setup = Setup::new(Shooter, world.level.clone()).unwrap();
    let options = SimOptions::default();
    let outcome = crate::sim::simulate::<_, ShooterBot>(&setup, &world, &load, &options, |_| {});
    let outcome = outcome.unwrap();
    println!("{outcome}");
    assert!(outcome.report.players_in_view_median >= 9900);
    assert!(outcome.report.down_bits_per_second_median <= bits_per_second);
}

#[test]
#[ignore = "needs ../shared/data, and a minute"]
fn a_full_cell_is_seen_in_two_and_a_half_megabits() {
    assert_seen_within(0.0, 2_500_000);
}

#[test]
#[ignore = "needs ../shared/data, and a minute"]
fn a_full_cell_is_seen_in_three_megabits_at_5_percent_loss() {
    assert_seen_within(5.0, 3_000_000);
}
