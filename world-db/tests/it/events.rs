//! Events apply exactly once, whatever happens to their links.

use myriad_proto::*;
use myriad_world_db::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{Cluster, metres, millis, standing};

struct Victim {
    id: EntityId,
    presence: Presence,
    position: Position,
    ledger: EventLedger,
    applied: Vec<Delivery>,
}

fn victim(id: u64, position: Position) -> Victim {
    Victim {
        id: EntityId(id),
        presence: Presence::new(EntityId(id), Epoch(1)),
        position,
        ledger: EventLedger::default(),
        applied: Vec::new(),
    }
}

fn event(input: u64) -> Event {
    let key = EventKey {
        caller: EntityId(99),
        epoch: Epoch(1),
        input: InputNumber(input),
        call: 0,
    };
    Event {
        key,
        kind: 1,
        payload: Vec::new(),
    }
}

fn damage(target: u64, input: u64) -> Request {
    Request::Event {
        target: EntityId(target),
        event: event(input),
    }
}

/// Router 1 owns the victims. Each replies with how many events it has taken.
fn play(cluster: &mut Cluster, victims: &mut [Victim], ms: u64) {
    for _ in 0..ms / 2 {
        for victim in victims.iter_mut() {
            cluster.publish(1, &mut victim.presence, standing(victim.position));
        }
        while let Some(delivery) = cluster.routers[1].poll_delivery() {
            let victim = victims
                .iter_mut()
                .find(|victim| victim.id == delivery.target)
                .unwrap();
            let outcome = victim.ledger.apply(cluster.now, &delivery, || {
                victim.applied.push(delivery.clone());
                (victim.applied.len() as u16).to_le_bytes().to_vec()
            });
            cluster.routers[1].complete(delivery.receipt, outcome);
        }
        cluster.run(millis(2));
    }
}

#[test]
fn damage_on_the_tick_of_a_crossing_with_the_call_retried_applies_once() {
    let (mut cluster, mut victims) = (Cluster::of_four(), [victim(1, metres(-0.01, 0.0, -50.0))]);
    play(&mut cluster, &mut victims, 100);
    victims[0].position.x = 10;
    (0..4).for_each(|node| cluster.wire(0, node).deaf = true);
    let call = cluster.start(0, damage(1, 7));
    play(&mut cluster, &mut victims, 60);
    assert_eq!(victims[0].applied.len(), 1);
    (0..4).for_each(|node| cluster.connect(0, node));
    let again = cluster.start(0, damage(1, 7));
    play(&mut cluster, &mut victims, 60);
    for call in [call, again] {
        assert_eq!(cluster.answers[&call], Ok(Answer::Outcome(vec![1, 0])));
    }
    assert_eq!(victims[0].applied.len(), 1);
}

#[test]
fn under_random_cuts_every_outcome_is_true() {
    let rng = &mut ChaCha8Rng::seed_from_u64(3);
    let (mut cluster, mut victims) = (Cluster::of_four(), [victim(1, metres(0.0, 0.0, 0.0))]);
    let mut calls = Vec::new();
    for input in 0..600 {
        let (router, node) = (rng.random_range(0..2), rng.random_range(0..4));
        match rng.random_range(0..4) {
            0 => cluster.cut(router, node),
            1 => cluster.wire(router, node).deaf = true,
            _ => cluster.connect(router, node),
        }
        cluster.wire(router, node).latency = millis(rng.random_range(0..8));
        victims[0].position = metres(rng.random_range(-20.0..20.0), 0.0, 50.0);
        let timeout = millis(rng.random_range(5..400));
        let call = cluster.routers[0].call_within(cluster.now, damage(1, input), timeout);
        calls.push((input, call.unwrap()));
        play(&mut cluster, &mut victims, 10);
    }
    play(&mut cluster, &mut victims, 500);
    let mut seen = [0; 3];
    for (input, call) in calls {
        let applied = (1u16..).zip(&victims[0].applied);
        let places: Vec<u16> = applied
            .filter(|(_, d)| d.event.key.input.0 == input)
            .map(|(n, _)| n)
            .collect();
        let (class, sound) = match &cluster.answers[&(0, call)] {
            Ok(Answer::Outcome(reply)) => (0, places == [u16::from_le_bytes([reply[0], reply[1]])]),
            Err(Error::Unknown) => (1, places.len() <= 1),
            _ => (2, places.is_empty()),
        };
        assert!(
            sound,
            "event {input}: {:?}, applied as {places:?}",
            cluster.answers[&(0, call)]
        );
        seen[class] += 1;
    }
    assert!(seen[0] > 100 && seen[1] > 10, "{seen:?}");
}

#[test]
fn an_event_that_is_held_up_past_its_deadline_is_unknown_and_never_applies() {
    let (mut cluster, mut victims) = (Cluster::of_four(), [victim(1, metres(-70.0, 0.0, -70.0))]);
    play(&mut cluster, &mut victims, 50);
    cluster.wire(1, 0).deaf = true;
    let call = cluster.routers[0].call_within(cluster.now, damage(1, 0), millis(100));
    play(&mut cluster, &mut victims, 110);
    cluster.wire(1, 0).deaf = false;
    play(&mut cluster, &mut victims, 50);
    assert_eq!(cluster.answers[&(0, call.unwrap())], Err(Error::Unknown));
    assert_eq!(victims[0].applied, []);
}

#[test]
fn a_target_is_found_after_it_has_left_the_cell_where_it_was_hit() {
    let (mut cluster, mut victims) = (Cluster::of_four(), [victim(1, metres(-70.0, 0.0, -70.0))]);
    play(&mut cluster, &mut victims, 50);
    let ray = Ray::between(metres(-70.0, 9.0, -70.0), victims[0].position);
    assert!(
        cluster
            .call(Query::raycast(ray))
            .unwrap()
            .into_hit()
            .unwrap()
            .is_some()
    );
    victims[0].position = metres(70.0, 0.0, 70.0);
    play(&mut cluster, &mut victims, 600);
    let call = cluster.start(0, damage(1, 0));
    play(&mut cluster, &mut victims, 20);
    assert_eq!(cluster.answers[&call], Ok(Answer::Outcome(vec![1, 0])));
    assert_eq!(
        cluster.call(damage(2, 0)),
        Err(Error::NoSuchTarget(EntityId(2)))
    );
}

#[test]
fn a_blast_on_a_corner_reaches_each_player_in_it_once() {
    let places = [
        (-2.0, -2.0),
        (3.0, -4.0),
        (-1.0, 0.0),
        (5.2, 0.0),
        (5.4, 0.0),
    ];
    let place = |(id, (x, z))| victim(id, metres(x, 0.0, z));
    let (mut cluster, mut victims): (_, Vec<_>) =
        (Cluster::of_four(), (0..).zip(places).map(place).collect());
    play(&mut cluster, &mut victims, 50);
    let blast = Request::AreaEvent {
        center: metres(0.0, 0.5, 0.0),
        radius: 5.0,
        when: When::Now,
        filter: Filter::default().ignoring(EntityId(2)),
        event: event(0),
    };
    let call = cluster.start(0, blast);
    play(&mut cluster, &mut victims, 50);
    let expected = [0, 1, 3].map(|id| (EntityId(id), Ok(vec![1, 0])));
    assert_eq!(
        cluster.answers[&call],
        Ok(Answer::Outcomes(expected.to_vec()))
    );
    let distance = victims[1].applied[0].blast.unwrap().distance;
    assert!((distance - 25.25f32.sqrt()).abs() < 1e-3);
}
