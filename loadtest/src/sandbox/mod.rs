//! A whole cluster for a game's tests: the production cores and scripted clients, on one thread and
//! in virtual time. One seed gives one run.
//!
//! ```
//! use std::time::Duration;
//!
//! use myriad_loadtest::sandbox::{Options, Sandbox, Server};
//! use myriad_proto::EntityId;
//! use myriad_shooter::{Input, Shooter};
//!
//! let mut sandbox = Sandbox::new(Shooter, &Options::flat());
//! let (ann, bob) = (EntityId(1), EntityId(2));
//! sandbox.join(ann);
//! sandbox.join(bob);
//! sandbox.hold(ann, Input { fire: true, ..Input::default() });
//! sandbox.restart(Server::World(0));
//! sandbox.run_until(Duration::from_secs(2), |sandbox| sandbox.view(bob).get(ann).is_some());
//! ```
//!
//! # Panics
//!
//! It is meant for tests, so its methods panic with the cause: for a player or a server that is not
//! there, a wait that runs out, or a server that refuses another's message.

mod clients;
mod options;
mod seat;
mod servers;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use myriad_game::{Game, Setup};
use myriad_player_server::Output;
use myriad_proto::{EntityId, WorldTime};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use crate::impairment::Impairment;
use crate::sim::START;
use crate::sim::agenda::{Agenda, QUANTUM};
use crate::sim::cluster::Cluster;
#[doc(inline)]
pub use crate::sim::disk::StorageHealth;
use crate::sim::hosts::Outgoing;
use crate::sim::street::Upload;
use crate::{Load, World};
pub use options::Options;
use seat::{Post, Seat};
pub use servers::Server;

/// A cluster and its clients.
pub struct Sandbox<G: Game> {
    setup: Arc<Setup<G>>,
    cluster: Cluster<G>,
    seats: BTreeMap<EntityId, Seat<G>>,
    network: Impairment,
    uploads: Agenda<Upload>,
    downloads: Agenda<(EntityId, Post)>,
    now: WorldTime,
    rng: ChaCha8Rng,
    /// How many logins there have been, which gives each its address.
    logins: u32,
}

impl<G: Game> Sandbox<G> {
    /// The grain of virtual time, and the delay between two servers.
    pub const STEP: Duration = QUANTUM;

    /// Starts every server, with nothing in storage.
    #[track_caller]
    pub fn new(game: G, options: &Options) -> Self {
        let setup = Setup::new(game, options.level.clone()).expect("the game is not valid");
        let world = World {
            level: options.level.clone(),
            grid: options.grid,
            seed: None,
        };
        let load = Load {
            player_servers: Some(options.player_servers),
            world_servers: options.world_servers,
            relays: options.relays,
            tick_rate: Some(options.tick_rate),
            ..Load::default()
        };
        let mut rng = ChaCha8Rng::seed_from_u64(options.seed);
        let cluster = Cluster::new(START, &setup, &world, &load, options.view, &mut rng);
        let mut cluster = cluster.expect("the options are not valid");
        cluster.disk.latency = options.storage_latency;
        let network = Impairment {
            round_trip: options.round_trip,
            jitter: options.jitter,
            loss: options.loss_percent / 100.0,
            ..Impairment::default()
        };
        Self {
            setup,
            cluster,
            seats: BTreeMap::new(),
            network,
            uploads: Agenda::default(),
            downloads: Agenda::default(),
            now: START,
            rng,
            logins: 0,
        }
    }

    /// World time.
    pub const fn now(&self) -> WorldTime {
        self.now
    }

    /// Moves time on.
    pub fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.step();
        }
    }

    /// Moves time on until `is_done`, which is asked at every [step](Self::STEP), and returns how
    /// long that took. It panics after `limit`.
    #[track_caller]
    pub fn run_until(
        &mut self,
        limit: Duration,
        mut is_done: impl FnMut(&mut Self) -> bool,
    ) -> Duration {
        let start = self.now;
        while !is_done(self) {
            assert!(self.now < start + limit, "not done after {limit:?}");
            self.step();
        }
        self.now.since(start)
    }

    fn step(&mut self) {
        self.now += QUANTUM;
        let now = self.now;
        for (player, post) in self.downloads.take(now) {
            if let Some(seat) = self.seats.get_mut(&player) {
                seat.take(now, post);
            }
        }
        self.finish_moves();
        for seat in self.seats.values_mut() {
            seat.play(now, (&self.network, &mut self.rng), &mut self.uploads);
            while let Some((server, connection, message)) = seat.poll_message(now) {
                self.cluster.tell(server as u16, connection, message);
            }
        }
        let send = |outgoing: Outgoing<'_>| {
            let post = match outgoing {
                Outgoing::Packet { from, to, packet } => Post::Packet(from, to, packet.into()),
                Outgoing::Reliable(Output::Message(to, message)) => Post::Message(to, message),
                Outgoing::Reliable(Output::Disconnected(to, reason)) => Post::End(to, reason),
                Outgoing::Reliable(_) => return,
            };
            if let Some((&player, seat)) =
                self.seats.iter_mut().find(|(_, seat)| seat.is_for(&post))
            {
                for arrival in seat.arrivals(now, &post, (&self.network, &mut self.rng)) {
                    self.downloads.add(now, arrival, (player, post.clone()));
                }
            }
        };
        let uploads = self.uploads.take(now).into_iter();
        let outcome = self.cluster.step(now, uploads, (1, Vec::new()), send);
        let refusal = (self.cluster.worlds.iter_mut()).find_map(|host| host.refusal.take());
        if let Some(cause) = outcome.err().or(refusal) {
            panic!("a server refused another's message: {cause}");
        }
    }
}
