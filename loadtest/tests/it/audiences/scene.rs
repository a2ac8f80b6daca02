//! Objects and effects that are for one group or one player.

use myriad_loadtest::sandbox::Server;
use myriad_world_db::Error;
use myriad_world_db::limits::MAX_OBJECT_BYTES;

use super::*;

const MARKER: EntityId = EntityId(500);

fn who_sees(sandbox: &Sandbox<Squads>) -> [usize; 3] {
    [ANN, BOB, EVE].map(|player| sandbox.view(player).objects().count())
}

#[test]
fn an_object_follows_its_audience_through_each_change() {
    let mut sandbox = gather(&wide(), &[BOB, ANN, EVE]);
    for (audience, seen) in [
        (Some(Audience::Group(RED)), [1, 1, 0]),
        (Some(Audience::Owner(BOB)), [0, 1, 0]),
        (Some(Audience::Everyone), [1, 0, 1]),
        (Some(Audience::Group(BLUE)), [0, 0, 1]),
        (None, [0, 0, 0]),
    ] {
        let marker = audience.map(|audience| thing(at(8), "here").seen_by(audience));
        write(&mut sandbox, ANN, MARKER, marker);
        sandbox.run(SECOND / 5);
        assert_eq!(who_sees(&sandbox), seen, "{audience:?}");
        let found = sandbox.call(Query::within(at(0), 20_000.0)).unwrap();
        let found = found.into_entities().unwrap().into_iter();
        assert_eq!(
            found.filter(|it| it.id == MARKER).count(),
            usize::from(audience.is_some())
        );
    }
}

#[test]
fn a_durable_marker_outlives_its_servers_and_reaches_a_late_member() {
    let mut sandbox = gather(&wide(), &[ANN, EVE]);
    let marker = (thing(at(11_000), "rally").on(Layers::NONE).durable())
        .with_server_data("by ann")
        .seen_by(Audience::Group(RED));
    write(&mut sandbox, ANN, MARKER, Some(marker.clone()));
    sandbox.run(SECOND / 5);
    (0..3).for_each(|number| sandbox.restart(Server::World(number)));
    sandbox.run(SECOND * 2);
    sandbox.join(BOB);
    sandbox.hold(BOB, orders(BOB));
    sandbox.run(SECOND * 3 / 2);
    assert_eq!(who_sees(&sandbox), [1, 1, 0]);
    let seen = sandbox.view(BOB).object(MARKER).unwrap();
    assert_eq!(
        (seen.pose.position, seen.audience),
        (at(11_000), Audience::Group(RED))
    );
    assert_eq!(seen.appearance.payload, Some(&b"rally"[..]));
    let stored = sandbox.call(Request::Get(MARKER)).unwrap().into_object();
    assert_eq!(stored.unwrap().unwrap().object, marker);
}

#[test]
fn a_transient_marker_stays_in_view_when_every_cell_is_handed_over() {
    let mut options = wide();
    options.world_servers = 2;
    let mut sandbox = gather(&options, &[BOB, ANN, EVE]);
    let marker = thing(at(8), "here").seen_by(Audience::Group(RED));
    write(&mut sandbox, ANN, MARKER, Some(marker));
    sandbox.run(SECOND / 2);
    sandbox.move_cells(Server::World(0), Server::World(1));
    sandbox.run(SECOND);
    sandbox.move_cells(Server::World(1), Server::World(0));
    // Longer than a view keeps what it is no longer told of.
    for _ in 0..65 {
        sandbox.run(SECOND / 10);
        assert_eq!(who_sees(&sandbox), [1, 1, 0]);
    }
}

#[test]
fn many_large_objects_all_come_and_all_go_through_loss() {
    let mut options = wide();
    options.loss_percent = 10.0;
    let mut sandbox = gather(&options, &[BOB, ANN]);
    let ids = || (0..40).map(|number| EntityId(1000 + 3 * number));
    let seen = |sandbox: &mut Sandbox<Squads>| {
        Vec::from_iter(sandbox.view(BOB).objects().map(|object| object.id))
    };
    for id in ids() {
        let object = thing(at(id.0 as i32), [7; 300]).seen_by(Audience::Group(RED));
        write(&mut sandbox, ANN, id, Some(object));
    }
    sandbox.run_until(SECOND * 6, |it| seen(it) == Vec::from_iter(ids()));
    (ids().step_by(2)).for_each(|id| write(&mut sandbox, ANN, id, None));
    let odd = Vec::from_iter(ids().skip(1).step_by(2));
    sandbox.run_until(SECOND * 2, |it| seen(it) == odd);
    for _ in 0..60 {
        sandbox.run(SECOND / 10);
        assert_eq!(seen(&mut sandbox), odd);
    }
}

#[test]
fn an_effect_is_shown_once_to_its_audience_at_any_distance() {
    let mut sandbox = gather(&wide(), &[BOB, ANN, EVE]);
    let audiences = [
        Audience::Everyone,
        Audience::Group(RED),
        Audience::Owner(BOB),
    ];
    for (kind, audience) in (0..).zip(audiences) {
        show(
            &mut sandbox,
            EVE,
            Effect::new(at(8), kind, []).seen_by(audience),
        );
    }
    sandbox.run(SECOND / 10);
    let kinds = [ANN, BOB, EVE].map(|player| {
        let view = sandbox.client_mut(player).view_mut().unwrap();
        let mut kinds = Vec::from_iter(std::iter::from_fn(|| Some(view.poll_effect()?.kind)));
        kinds.sort_unstable();
        kinds
    });
    assert_eq!(kinds, [vec![0, 1], vec![1, 2], vec![0]]);
}

#[test]
fn server_data_counts_toward_an_objects_size() {
    let chest = |bytes| thing(at(0), [0; 100]).with_server_data(vec![0; bytes]);
    assert_eq!(chest(MAX_OBJECT_BYTES - 100).validate(), Ok(()));
    let refusal = chest(MAX_OBJECT_BYTES - 99).validate();
    assert!(matches!(refusal, Err(Error::Limit { .. })));
}
