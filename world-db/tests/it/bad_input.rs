//! Bad requests and bytes get an error, change nothing and take bounded memory.

use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::limits::MAX_CALLS;
use myriad_world_db::*;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::cluster::{Cluster, START, game, metres, millis, standing};

#[test]
fn a_bad_request_names_its_limit_and_sends_nothing() {
    let mut cluster = Cluster::of_four();
    cluster.run(millis(5));
    let origin = Position::default();
    let good = Ray::between(origin, metres(1.0, 0.0, 0.0));
    let put = |object| Request::Put {
        id: EntityId(1),
        object,
        condition: Condition::Always,
    };
    let cases: [(Request, &str); 8] = [
        (
            Query::raycast(Ray {
                direction: Vec3::ZERO,
                ..good
            })
            .into(),
            "not zero",
        ),
        (
            Query::raycast(Ray {
                direction: Vec3::NAN,
                ..good
            })
            .into(),
            "finite",
        ),
        (Query::within(origin, f32::NAN).into(), "200000 m"),
        (Query::within(origin, 1e9).into(), "200000 m"),
        (
            Query::within(Position::new(i32::MIN, 0, 0), 1.0).into(),
            "1,000 km",
        ),
        (
            Question::Raycasts(vec![good; 1025]).into(),
            "rays: the limit is 1024",
        ),
        (
            put(Object::new(origin, Solid::sphere(f32::INFINITY))),
            "1000 m",
        ),
        (
            put(Object::new(origin, Solid::sphere(1.0)).with_payload(vec![0; 65_537])),
            "65536",
        ),
    ];
    for (request, named) in cases {
        let error = cluster.routers[0].call(cluster.now, request).unwrap_err();
        assert!(error.to_string().contains(named), "{error}");
    }
    assert_eq!(cluster.routers[0].next_deadline(), None);
}

#[test]
fn a_stalled_link_holds_bounded_memory_and_the_others_notice_nothing() {
    let mut cluster = Cluster::of_four();
    cluster.routers[1].set_paused(ServerId(0), true);
    let mut presence = Presence::new(EntityId(1), Epoch(1));
    for _ in 0..300_000 {
        cluster.publish(1, &mut presence, standing(metres(-70.0, 0.0, -70.0)));
    }
    assert!(cluster.routers[1].counters().states_dropped > 30_000);
    let query = Query::within(metres(-70.0, 0.0, -70.0), 1.0);
    let accepted = (0..20_000).filter(|_| cluster.routers[1].call(START, query.clone()).is_ok());
    assert_eq!(accepted.count(), MAX_CALLS);
    assert_eq!(cluster.ids(query), [0u64; 0]);

    cluster.routers[1].set_paused(ServerId(0), false);
    cluster.run(millis(100));
    assert_eq!(
        cluster
            .answers
            .values()
            .filter(|result| result.is_ok())
            .count(),
        MAX_CALLS
    );
}

#[test]
fn a_router_of_another_world_is_told_why_it_is_refused() {
    let mut cluster = Cluster::of_four();
    let mut config = cluster.routers[0].config().clone();
    let ball = Stance::new(Layers(1), [Hitbox::new("ball", Solid::sphere(1.0))]);
    config.game = Some(std::sync::Arc::new(GameData {
        rig: Rig::new([ball]).unwrap(),
        ..GameData::default()
    }));
    cluster.run(millis(5));
    cluster.routers[0] = Router::new(config).unwrap();
    cluster.assign(CellId(0), 0, Epoch(1));
    cluster.connect(0, 0);
    let refusal = cluster
        .call(Query::within(metres(-70.0, 0.0, -70.0), 1.0))
        .unwrap_err();
    assert!(
        refusal.to_string().contains("it serves a game"),
        "{refusal}"
    );
}

/// A batch with most kinds of record in it.
fn sample_batch(grid: Grid) -> Vec<u8> {
    let mut config = RouterConfig::new(ServerId(0), 0, grid, TickRate::default());
    config.game = Some(game());
    let mut router = Router::new(config).unwrap();
    grid.cells()
        .for_each(|cell| router.set_owner(cell, ServerId(0), Epoch(1)));
    router.link_up(ServerId(0));
    let (id, origin) = (EntityId(1), Position::default());
    let mut presence = Presence::new(id, Epoch(1));
    router
        .publish(START, &mut presence, START, standing(origin), &[1])
        .unwrap();
    let object = Object::new(origin, Solid::sphere(1.0)).expiring(START + millis(20));
    let moment = TickRate::default().moment_at(START - millis(15));
    let requests = [
        Request::Put {
            id,
            object,
            condition: Condition::Always,
        },
        Query::raycast(Ray::between(metres(5.0, 1.0, 0.0), origin))
            .at(moment)
            .into(),
        Question::Track {
            id,
            span: millis(50),
        }
        .into(),
        Question::Nearest {
            center: origin,
            count: 3,
            max_distance: 9.0,
        }
        .into(),
    ];
    requests
        .into_iter()
        .for_each(|request| _ = router.call(START, request).unwrap());
    router.withdraw(START, presence);
    router.poll_transmit(START).unwrap().1
}

#[test]
fn damaged_batches_never_panic_either_end() {
    let rng = &mut ChaCha8Rng::seed_from_u64(5);
    let grid = Grid::new([-100.0; 2], 100.0, 2, 1).unwrap();
    let mut damage = |mut batch: Vec<u8>| {
        for _ in 0..rng.random_range(1..4) {
            let at = rng.random_range(0..batch.len());
            batch[at] = [0, 0x7f, 0xff, rng.random()][rng.random_range(0..4)];
        }
        batch
    };
    let (sample, mut malformed) = (sample_batch(grid), 0);
    for _ in 0..10_000 {
        let mut cluster = Cluster::new(grid, 1);
        let (node, router) = (&mut cluster.nodes[0], &mut cluster.routers[0]);
        router
            .call(START, Query::within(Position::default(), 1.0))
            .unwrap();
        let link = node.open_link();
        malformed += usize::from(
            node.handle_message(START, link, &damage(sample.clone()))
                .is_err(),
        );
        node.advance(START + millis(60), |frame| _ = frame.players().count());
        if let Some((_, reply)) = node.poll_transmit() {
            let _ = router.handle_message(START, ServerId(0), &damage(reply));
        }
    }
    assert!((1000..9000).contains(&malformed), "{malformed}");
}

#[test]
fn a_query_that_is_too_much_work_or_too_wide_a_blend_is_refused() {
    let mut store = Store::new(StoreConfig::default(), WorldTime(0)).unwrap();
    for id in 0..20_000 {
        let object = Object::new(Position::new(id, 0, 0), Solid::sphere(0.1));
        (store.put(EntityId(id as u64), object, Condition::Always)).unwrap();
    }
    store.advance(WorldTime::from_millis(500));
    let ray = Ray::between(metres(0.0, 0.0, 0.5), metres(20.0, 0.0, 0.5));
    let volley = |count| store.query(&Question::Raycasts(vec![ray; count]).into());
    assert_eq!(volley(100), Ok(Answer::EachHit(vec![None; 100])));
    assert!(volley(1000).unwrap_err().to_string().contains("8388608"));

    let blend = |ticks| {
        let (from, to, fraction) = (Tick(0), Tick(ticks), Fraction(1));
        store.query(&Query::raycast(ray).at(Moment { from, to, fraction }))
    };
    assert!(blend(32).is_ok());
    assert!(matches!(blend(33), Err(Error::Limit { limit: 32, .. })));
}
