//! The million-player run in small: many servers of each role, and few viewers.

use super::*;
use crate::sim::simulate;
use crate::sim::street::STREET;

#[test]
fn a_fleet_steps_stores_and_encodes_every_input_with_one_result_on_any_number_of_threads() {
    let players = STREET as u64 + 352;
    let load = Load {
        players: players as u32,
        viewers: Some(16),
        seconds: ms(800),
        player_servers: Some(12),
        world_servers: 9,
        relays: 3,
        ..Load::default()
    };
    let mut plan = WorldPlan::new("3x3".parse().unwrap());
    plan.cell_metres = Some(160.0);
    let world = plan.build().unwrap();
    let setup = Setup::new(Shooter, world.level.clone()).unwrap();
    let [found, on_three] = [1, 3].map(|threads| {
        let options = SimOptions {
            threads: Some(threads),
            ..SimOptions::default()
        };
        simulate::<_, ShooterBot>(&setup, &world, &load, &options, |_| {}).unwrap()
    });
    println!("{found}");
    assert_eq!(found, on_three);
    assert_eq!(found.check_failed, None);
    assert!(found.warm_up_seconds <= 0.5);

    let (report, inputs) = (&found.report, players * 80);
    assert_eq!(
        (report.inputs_sent, report.inputs_applied),
        (inputs, inputs)
    );
    assert!(found.traffic.states_stored >= inputs);
    // Every input in the near tier, and some of them again in the two slower ones.
    assert!((inputs..2 * inputs).contains(&found.traffic.updates_encoded));
    assert!(report.damage_events_between_servers > 0);
}
