//! Routers that share their streams, as a player server's workers do.

use std::sync::Arc;
use std::time::{Duration, Instant};

use myriad_net::tls::{Credentials, Role};
use myriad_net::world_time;
use myriad_proto::terms::Terms;
use myriad_proto::*;
use myriad_world_db::grpc::{Links, Trunks};
use myriad_world_db::*;
use myriad_world_server::{Handle, Layout, Options, start};

use crate::client::PATIENCE;

const SERVER: ServerId = ServerId(0);

/// Worker `n` keeps player `n`, `n` × 10 m along +X.
struct Worker {
    router: Router,
    links: Links,
    presence: Presence,
    place: Position,
}

fn serve(layout: &mut Layout) -> Handle {
    let credentials = Credentials::development(Role::WorldServer);
    let mut options = Options::new(SERVER, credentials, layout.clone());
    options.listen = *layout.addresses.get(&SERVER).unwrap_or(&options.listen);
    let server = start(options).unwrap();
    layout.addresses.insert(SERVER, server.address());
    server
}

/// Beside the one that it keeps to itself.
fn links(server: &Handle) -> usize {
    server.load().links - 1
}

fn worker(number: u64, trunks: &Trunks, layout: &Layout) -> Worker {
    let mut config = RouterConfig::new(SERVER, number, layout.grid, layout.rate);
    let head = Stance::new(Layers::DEFAULT, [Hitbox::new("head", Solid::sphere(0.5))]);
    config.game = Some(Arc::new(GameData {
        rig: Rig::new([head]).unwrap(),
        ..GameData::default()
    }));
    let mut router = Router::new(config).unwrap();
    layout.inform(&mut router);
    Worker {
        router,
        links: Links::new(trunks.clone(), layout.addresses.clone(), || {}),
        presence: Presence::new(EntityId(number), Epoch(1)),
        place: Position::new(10_000 * number as i32, 0, 0),
    }
}

/// Plays until each worker, asking again and again who is within 11 m of its own player, has been
/// told `expected`.
async fn until_told(workers: &mut [Worker], expected: &[&[u64]]) {
    let (began, mut told) = (Instant::now(), vec![Vec::<u64>::new(); workers.len()]);
    while told != expected {
        assert!(began.elapsed() < PATIENCE, "{told:?}");
        for (worker, told) in workers.iter_mut().zip(&mut told) {
            let (now, router, position) = (world_time(), &mut worker.router, worker.place);
            worker.links.receive(now, router);
            let pose = Pose {
                position,
                ..Pose::default()
            };
            (router.publish(now, &mut worker.presence, now, pose, &[])).unwrap();
            (router.call(now, Query::within(position, 11.0))).unwrap();
            worker.links.transmit(now, router);
            while let Some((_, answer)) = router.poll_answer() {
                let found = answer.and_then(Answer::into_entities).unwrap_or_default();
                *told = found.iter().map(|entity| entity.id.0).collect();
                told.sort_unstable();
            }
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

fn start_cluster() -> (Handle, Layout, Trunks) {
    let grid = Grid::new([-500.0; 2], 1000.0, 1, 1).unwrap();
    let mut layout = Layout::new(grid, TickRate::default(), SERVER);
    let server = serve(&mut layout);
    let credentials = Credentials::development(Role::PlayerServer);
    let runtime = tokio::runtime::Handle::current();
    (
        server,
        layout,
        Trunks::new(runtime, &credentials, &Terms::default()),
    )
}

#[tokio::test]
async fn each_lane_gets_its_own_answers_as_lanes_come_and_go_and_the_server_restarts() {
    let (server, mut layout, trunks) = start_cluster();
    let mut workers = Vec::from([1, 2].map(|number| worker(number, &trunks, &layout)));
    until_told(&mut workers, &[&[1, 2], &[1, 2]]).await;
    workers.push(worker(3, &trunks, &layout));
    until_told(&mut workers, &[&[1, 2], &[1, 2, 3], &[2, 3]]).await;
    assert_eq!(links(&server), 3);

    workers.remove(0);
    until_told(&mut workers, &[&[2, 3], &[2, 3]]).await;
    assert_eq!(links(&server), 2);

    drop(server);
    let server = serve(&mut layout);
    workers.push(worker(4, &trunks, &layout));
    until_told(&mut workers, &[&[2, 3], &[2, 3, 4], &[3, 4]]).await;
    assert_eq!(links(&server), 3);
}

#[tokio::test]
async fn a_worker_that_reads_nothing_loses_its_lane_holds_up_no_other_and_comes_back() {
    let (server, layout, trunks) = start_cluster();
    let mut workers = Vec::from([1, 2].map(|number| worker(number, &trunks, &layout)));
    until_told(&mut workers, &[&[1, 2], &[1, 2]]).await;
    let (began, deaf) = (Instant::now(), &mut workers[1]);
    while links(&server) == 2 {
        assert!(began.elapsed() < PATIENCE);
        let now = world_time();
        deaf.router
            .call(now, Query::within(deaf.place, 1.0))
            .unwrap();
        deaf.links.transmit(now, &mut deaf.router);
        tokio::time::sleep(Duration::ZERO).await;
    }
    until_told(&mut workers[..1], &[&[1]]).await;
    until_told(&mut workers, &[&[1, 2], &[1, 2]]).await;
}
