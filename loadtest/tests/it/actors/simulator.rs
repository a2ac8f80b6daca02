//! The simulator's checks and report, with actors about.

use myriad_client::{Bot, Client, Orders};
use myriad_game::Setup;
use myriad_loadtest::sim::{SimOptions, simulate};
use myriad_loadtest::{Load, WorldPlan};

use super::*;

/// Drops a grenade at its feet five times a second.
struct Bomber(u32);

impl Bot<Range> for Bomber {
    fn new(_: u64) -> Self {
        Self(0)
    }

    fn think(&mut self, _: &Client<Range>, _: &Orders) -> Input {
        self.0 += 1;
        let (order, at) = (
            THROW * u8::from(self.0.is_multiple_of(20)),
            metres(0.0, 0.0, 0.0),
        );
        Input { order, at }
    }
}

#[test]
fn the_simulators_checks_hold_and_its_report_counts_only_players() {
    let mut world = WorldPlan::new("2x1".parse().unwrap()).build().unwrap();
    (world.level, world.grid) = (Options::flat().level, Options::flat().grid);
    world.seed = None;
    let mut load = Load::default();
    (load.players, load.seconds) = (3, SECOND * 3);
    (load.player_servers, load.world_servers) = (Some(2), 2);
    let game = Range {
        has_keepers: true,
        ..Range::default()
    };
    let (notes, setup) = (
        game.notes.clone(),
        Setup::new(game, world.level.clone()).unwrap(),
    );
    let found = simulate::<_, Bomber>(&setup, &world, &load, &SimOptions::default(), |_| {});
    let found = found.unwrap();
    assert_eq!(found.check_failed, None);
    let has = |wanted: fn(&Note) -> bool| notes.find(Some).iter().any(wanted);
    assert!(has(|note| matches!(note, Note::Kept(..))));
    assert!(has(
        |note| matches!(note, Note::Exploded(_, caught) if caught.len() == 3)
    ));
    let report = found.report;
    assert_eq!(
        (report.players_joined, report.damage_events_applied),
        (3, 0)
    );
    assert!((2..=3).contains(&report.players_in_view_median), "{report}");
}
