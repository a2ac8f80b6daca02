//! Watches a running worker's thread from inside the game's step, which runs on it.

use std::net::UdpSocket;
use std::sync::atomic::{AtomicU64, Ordering};

use myriad_game::movement::Controls;
use myriad_game::{Game, Level, Step};
use myriad_net::testbed::CountingAllocator;
use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::{Pose, Rig, RigError, ServerId};
use myriad_shooter::{Input, Shallow, Shooter, Shot, State};
use myriad_world_db::grpc::Layout;

use crate::harness::{KEYS, Server, grid, until};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

static STEPS: AtomicU64 = AtomicU64::new(0);
static ALLOCATIONS: AtomicU64 = AtomicU64::new(0);

struct WatchedShooter;

impl Game for WatchedShooter {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = Shot;
    type Update = ();

    const NAME: &'static str = "watched";
    const VERSION: u32 = 1;

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, Shot>) {
        Shooter.step(state, input, step);
        STEPS.fetch_add(1, Ordering::SeqCst);
        ALLOCATIONS.store(CountingAllocator::on_this_thread(), Ordering::SeqCst);
    }

    fn rig(&self) -> Result<Rig, RigError> {
        Shooter.rig()
    }

    fn spawn(&self, level: &Level, random: u64) -> State {
        Shooter.spawn(level, random)
    }

    fn idle(&self, last: &Input) -> Input {
        Shooter.idle(last)
    }

    fn pose(&self, state: &State) -> Pose {
        Shooter.pose(state)
    }

    fn shallow(&self, state: &State) -> Shallow {
        Shooter.shallow(state)
    }
}

#[tokio::test]
async fn a_worker_allocates_nothing_for_inputs_that_start_no_action() {
    const STEPS_IN_A_STRETCH: u64 = 3000;
    let world = myriad_world_server::start(myriad_world_server::Options::new(
        ServerId(0),
        KEYS.credentials(myriad_net::tls::Role::WorldServer),
        Layout::new(grid(), Default::default(), ServerId(0)),
    ))
    .unwrap();
    let relay = UdpSocket::bind("127.0.0.1:0").unwrap();
    let folder = tempfile::tempdir().unwrap();
    let server = Server::with_game(WatchedShooter, |options| {
        let saves = myriad_storage::Options::sqlite(folder.path().join("saves.db"));
        options.storage = Some(myriad_storage::Storage::open(saves).unwrap());
        options.settings.save_interval = std::time::Duration::from_millis(200);
        options
            .layout
            .addresses
            .insert(ServerId(0), world.address());
        let address = relay.local_addr().unwrap();
        options.settings.relays.push(RelayEntry {
            id: ServerId(0),
            site: SiteId(0),
            address,
        });
    });
    let mut players = Vec::new();
    for id in 1..=20 {
        players.push(server.log_in(server.token(id)).await.unwrap());
    }

    // Buffers grow to their working size at first, and again if this machine stalls. Any allocation
    // that is part of the routine, even once a second, would show in every stretch.
    let mut input = Input::default();
    input.controls.forward = Controls::FULL;
    let mut counts = Vec::new();
    while counts.len() < 8 && counts.last() != Some(&0) {
        let (steps, allocations) = (
            STEPS.load(Ordering::SeqCst),
            ALLOCATIONS.load(Ordering::SeqCst),
        );
        until(|| {
            input.controls.aim.yaw = input.controls.aim.yaw.wrapping_add(50);
            players.iter_mut().for_each(|player| player.frame(&input));
            STEPS.load(Ordering::SeqCst) >= steps + STEPS_IN_A_STRETCH
        })
        .await;
        counts.push(ALLOCATIONS.load(Ordering::SeqCst) - allocations);
    }
    assert!(counts[0] > 0 && counts.last() == Some(&0), "{counts:?}");
    assert!(world.counters().states >= STEPS_IN_A_STRETCH);
    assert!(players[0].sent_elsewhere > 0, "no relay ticket was issued");
}
