//! Keepers and other actors, on the real drivers of two player servers and a world server.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use myriad_game::prelude::*;
use myriad_game::proto::{Grid, ServerId, TickRate};
use myriad_net::tls::Role;
use myriad_world_db::grpc::Layout;

use crate::harness::{Count, KEYS, Server, until};

/// The player that an object was made for, if any, and its id.
type Made = (Option<EntityId>, EntityId);

/// Each keeper makes an object, and a player who leaves lights a fuse that makes another.
#[derive(Clone, Default)]
struct Makers {
    made: Arc<Mutex<Vec<Made>>>,
}

struct Maker {
    fuse: Duration,
}

impl Actor<Makers> for Maker {
    fn step(&mut self, dt: Duration, _: &Surroundings<'_>) {
        self.fuse = self.fuse.saturating_sub(dt);
    }

    async fn run(world: &World<Makers>, me: &Me<Self>) -> Result<(), ActionError> {
        me.until(|maker| maker.fuse.is_zero()).await;
        let (id, object) = (
            world.new_id().await,
            Object::new(Position::default(), Solid::sphere(1.0)),
        );
        world.put(id, object, Condition::Absent).await?;
        (world.setup().game().made.lock().unwrap()).push((world.owner(), id));
        Ok(())
    }
}

impl Game for Makers {
    type Input = Count;
    type State = Count;
    type Shallow = Count;
    type Action = ();
    type Update = ();

    const NAME: &'static str = "makers";
    const VERSION: u32 = 1;

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([])
    }

    fn spawn(&self, _: &Level, _: u64) -> Count {
        Count::default()
    }

    fn step(&self, _: &mut Count, _: &Count, _: &mut Step<'_, ()>) {}

    fn idle(&self, _: &Count) -> Count {
        Count::default()
    }

    fn pose(&self, _: &Count) -> Pose {
        Pose::default()
    }

    fn shallow(&self, state: &Count) -> Count {
        *state
    }

    fn keeper(&self, _: Territory) -> Option<impl Actor<Self>> {
        let fuse = Duration::ZERO;
        Some(Maker { fuse })
    }

    async fn on_leave(&self, world: World<Self>, _: Count) -> Result<(), ActionError> {
        let fuse = Duration::from_millis(800);
        world.spawn(Maker { fuse }).map(drop)
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keepers_are_shared_out_and_a_drain_hands_them_on_and_waits_for_a_fuse() {
    let grid = Grid::new([0.0, 0.0], 50.0, 2, 2).unwrap();
    let mut layout = Layout::new(grid, TickRate::default(), ServerId(0));
    let credentials = KEYS.credentials(Role::WorldServer);
    let options = myriad_world_server::Options::new(ServerId(0), credentials, layout.clone());
    let world = myriad_world_server::start(options).unwrap();
    layout.addresses.insert(ServerId(0), world.address());
    let game = Makers::default();
    let servers = [0, 1].map(|id| {
        Server::with_game(game.clone(), |options| {
            (options.settings.id, options.settings.grid) = (ServerId(id), grid);
            (options.layout, options.workers) = (layout.clone(), Some(2));
        })
    });
    let made = || game.made.lock().unwrap().clone();
    let kept = || {
        let statistics = servers.each_ref().map(|server| server.handle.statistics());
        statistics.map(|all| Vec::from_iter(all.workers.iter().map(|worker| worker.kept_cells)))
    };
    until(|| made().len() == 4 && kept() == [[1, 1], [1, 1]]).await;
    assert!(
        servers
            .iter()
            .all(|server| server.handle.players().is_empty())
    );

    let mut player = servers[0].log_in(servers[0].token(7)).await.unwrap();
    until(|| {
        player.frame(&Count::default());
        servers[0]
            .handle
            .statistics()
            .total(|worker| worker.players as u64)
            == 1
    })
    .await;
    servers[0].handle.drain(|_| async { None }).await;
    until(|| servers[0].handle.is_drained()).await;
    let fuses = made().into_iter().filter_map(|(owner, _)| owner);
    assert_eq!(Vec::from_iter(fuses), [EntityId(7)]);
    until(|| made().len() == 7 && kept() == [[0, 0], [2, 2]]).await;
    assert_eq!(BTreeSet::from_iter(made().iter().map(|one| one.1)).len(), 7);
}
