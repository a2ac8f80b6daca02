//! Which certificates reach a stash.

use std::sync::Arc;
use std::time::{Duration, Instant};

use myriad_net::tls::Role;
use myriad_net::world_time;
use myriad_proto::terms::Terms;
use myriad_proto::*;
use myriad_storage::Storage;
use myriad_world_db::grpc::{Links, Trunks};
use myriad_world_db::*;
use myriad_world_server::{Layout, Options, start};

use crate::client::PATIENCE;
use crate::cluster::KEYS;

const SERVER: ServerId = ServerId(0);
const PLAYER: EntityId = EntityId(1);

/// Asks as a player server does, with the certificate of `role`.
async fn ask(layout: &Layout, role: Role, request: StashRequest) -> Result<Answer, Error> {
    let mut config = RouterConfig::new(SERVER, world_time().0, layout.grid, layout.rate);
    let head = Stance::new(Layers::DEFAULT, [Hitbox::new("head", Solid::sphere(0.5))]);
    config.game = Some(Arc::new(GameData {
        rig: Rig::new([head]).unwrap(),
        ..GameData::default()
    }));
    config.timeout = PATIENCE;
    let mut router = Router::new(config).unwrap();
    layout.inform(&mut router);
    let runtime = tokio::runtime::Handle::current();
    let trunks = Trunks::new(runtime, &KEYS.credentials(role), &Terms::default());
    let mut links = Links::new(trunks, layout.addresses.clone(), || {});
    let (began, request) = (Instant::now(), Request::Stash(Box::new(request)));
    (router.call_for(world_time(), PLAYER, Epoch(1), request)).unwrap();
    while began.elapsed() < PATIENCE {
        links.receive(world_time(), &mut router);
        links.transmit(world_time(), &mut router);
        if let Some((_, answer)) = router.poll_answer() {
            return answer;
        }
        tokio::time::sleep(Duration::from_millis(2)).await;
    }
    panic!("{role:?} had no answer");
}

#[tokio::test]
async fn only_a_player_servers_certificate_reads_or_writes_a_stash() {
    let folder = tempfile::tempdir().unwrap();
    let file = myriad_storage::Options::sqlite(folder.path().join("world.db"));
    let storage = Storage::open(file).unwrap();
    let grid = Grid::new([-500.0; 2], 1000.0, 1, 1).unwrap();
    let mut layout = Layout::new(grid, TickRate::default(), SERVER);
    let mut options = Options::new(SERVER, KEYS.credentials(Role::WorldServer), layout.clone());
    options.storage = Some(storage.clone());
    let server = start(options).unwrap();
    layout.addresses.insert(SERVER, server.address());

    let open = || StashRequest::Open { least_version: 0 };
    let write = |version, bytes: &[u8]| StashRequest::Write {
        version,
        key: version + 1,
        bytes: bytes.into(),
        object: None,
    };
    for request in [open(), write(0, b"gold")] {
        ask(&layout, Role::PlayerServer, request).await.unwrap();
    }
    for role in [Role::Tool, Role::Operator, Role::WorldServer] {
        for request in [open(), write(1, b"lead")] {
            let answer = ask(&layout, role, request).await;
            let rule = "only a player's own server may use its stash";
            assert_eq!(answer, Err(Error::Invalid(rule.into())), "{role:?}");
        }
    }
    assert_eq!(storage.read_stash(PLAYER).await.unwrap(), b"gold");
}
