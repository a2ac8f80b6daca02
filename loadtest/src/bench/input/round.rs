//! One round: a fresh network and server, a warm-up, and a measured window.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use myriad_client::Bot;
use myriad_game::Game;
use myriad_net::testbed::Testbed;
use myriad_net::thread::{cpu_time, pin_to};
use myriad_net::tls::{self, Keyring};
use myriad_proto::{ConnectionId, ServerId};

use super::Scene;
use super::crowd::Crowd;
use super::server::{Order, Players, Process, Ready, Role};
use super::stopwatch::Exchange;
use super::wire::{Pings, Senders, Traffic, Wire};
use crate::Trace;

const PORT: u16 = 7711;

/// How often the server's end is polled under load, as a card's interrupt moderation would have it.
const SERVER_POLL: Duration = Duration::from_micros(500);
/// Shorter, since it only adds to the measured time to a reply.
const LOAD_POLL: Duration = Duration::from_micros(200);

/// Long enough for every bot to have its first state and be up to speed.
const WARM_UP: Duration = Duration::from_millis(700);
const MAX_WARM_UPS: u32 = 8;
/// Several round trips, but less than the time after which the server steps silent players.
const DRAIN: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Path {
    Xdp,
    Sockets,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    pub(super) players: u32,
    pub(super) hz: u32,
    pub(super) junk_per_input: u32,
}

/// What one round saw.
#[derive(Debug, Default)]
pub(super) struct Sample {
    pub(super) window: Duration,
    /// The server's, in the window.
    pub(super) cpu: Duration,
    /// In the window.
    pub(super) traffic: Traffic,
    /// Requests without a reply, and all requests, from the start of the window to the end of the drain.
    pub(super) unanswered: (u64, u64),
    /// Junk sent and junk dropped are counted over the whole round.
    pub(super) junk_sent: u64,
    pub(super) dropped_by_xdp: u64,
    pub(super) inputs_lost: u64,
    pub(super) exchanges: Vec<Exchange>,
    pub(super) memory_growth_bytes: u64,
}

impl Sample {
    pub(super) fn us_per_input(&self) -> f64 {
        self.cpu.as_secs_f64() * 1e6 / self.traffic.inputs as f64
    }

    pub(super) fn bytes_up(&self) -> usize {
        (self.traffic.request_bytes / self.traffic.requests) as usize
    }

    pub(super) fn bytes_down(&self) -> usize {
        (self.traffic.reply_bytes / self.traffic.replies) as usize
    }
}

/// What all rounds share.
pub(super) struct Rig<'a> {
    pub(super) server: &'a (dyn Fn() -> Command + Sync),
    pub(super) server_cpu: usize,
    pub(super) load_cpu: usize,
    pub(super) window: Duration,
    pub(super) trace: Option<Arc<Trace>>,
}

/// A started server, and the load's way to it.
struct Stage {
    process: Process,
    /// The server, and the kernel threads that receive for it.
    charged: Vec<u32>,
    wire: Wire,
}

impl Stage {
    fn cpu(&self) -> Result<Duration> {
        Ok(self
            .charged
            .iter()
            .map(|&task| cpu_time(task))
            .sum::<Result<_, _>>()?)
    }

    /// `inputs` tells how many the server has done its work for so far.
    fn measure<S: Senders>(
        &mut self,
        senders: &mut S,
        window: Duration,
        inputs: impl Fn(&S, &Traffic) -> u64,
    ) -> Result<Sample> {
        let before = self.wire.traffic;
        let (inputs_before, cpu_before, start) =
            (inputs(senders, &before), self.cpu()?, Instant::now());
        self.wire.run(senders, window, true);
        let (cpu, window, after) = (self.cpu()? - cpu_before, start.elapsed(), self.wire.traffic);
        let traffic = Traffic {
            requests: after.requests - before.requests,
            request_bytes: after.request_bytes - before.request_bytes,
            replies: after.replies - before.replies,
            reply_bytes: after.reply_bytes - before.reply_bytes,
            junk: after.junk - before.junk,
            inputs: inputs(senders, &after) - inputs_before,
        };
        ensure!(
            traffic.inputs > 0 && traffic.replies > 0 && traffic.requests > 0,
            "the server answered nothing; measure for longer"
        );
        Ok(Sample {
            window,
            cpu,
            traffic,
            ..Sample::default()
        })
    }
}

impl Rig<'_> {
    /// Runs `round` on the load's CPU, in the clients' namespace of a new testbed.
    fn on_testbed(
        &self,
        name: &str,
        round: impl FnOnce(&Testbed) -> Result<Sample> + Send,
    ) -> Result<Sample> {
        let testbed = Testbed::new(1, 1)?;
        let sample = testbed.clients.run(|| {
            pin_to(self.load_cpu)?;
            round(&testbed)
        })??;
        let rate = sample.traffic.inputs as f64 / sample.window.as_secs_f64();
        tracing::info!(
            "{name}: {:.2} µs each, at {rate:.0} a second",
            sample.us_per_input()
        );
        Ok(sample)
    }

    fn stage<T: serde::de::DeserializeOwned>(
        &self,
        testbed: &Testbed,
        role: Role,
        load: Load,
    ) -> Result<(Stage, T)> {
        let link = &testbed.links[0];
        let order = Order {
            cpu: self.server_cpu,
            listen: (link.server.v4, PORT).into(),
            role,
        };
        let (process, ready) =
            Process::start(testbed.servers.command(&mut (self.server)()), &order)?;
        let wire = Wire::open(testbed, PORT, load)?;
        testbed
            .clients
            .poll_on(&link.client, self.load_cpu, LOAD_POLL)?;
        let mut charged = testbed
            .servers
            .poll_on(&link.server, self.server_cpu, SERVER_POLL)?;
        charged.push(process.id());
        Ok((
            Stage {
                process,
                charged,
                wire,
            },
            ready,
        ))
    }

    pub(super) fn echo(
        &self,
        load: Load,
        request_bytes: usize,
        reply_bytes: usize,
    ) -> Result<Sample> {
        self.on_testbed("echo", |testbed| {
            let (mut stage, ()) = self.stage(testbed, Role::Echo { reply_bytes }, load)?;
            (0..load.players).try_for_each(|index| stage.wire.add(ConnectionId(index.into())))?;
            let mut pings = Pings {
                bytes: request_bytes,
                is_due: false,
            };
            stage.wire.run(&mut pings, WARM_UP / 4, true);
            stage.measure(&mut pings, self.window, |_, traffic| traffic.replies)
        })
    }

    pub(super) fn play<G: Game, B: Bot<G>>(
        &self,
        scene: &Scene<G>,
        path: Path,
        load: Load,
    ) -> Result<Sample> {
        let name = format!("{}, {} players, {path:?}", G::NAME, load.players);
        self.on_testbed(&name, |testbed| {
            let (link, keys) = (&testbed.links[0], Keyring::generate());
            let joiner = keys.credentials(tls::Role::JoinServer).keys();
            let runtime = tokio::runtime::Builder::new_multi_thread()
                .worker_threads(1)
                .enable_all()
                .build()?;
            let mut world = myriad_world_server::Options::new(
                ServerId(0),
                keys.credentials(tls::Role::WorldServer),
                scene.layout(),
            );
            world.listen = (link.client.v4, 0).into();
            let world = myriad_world_server::start(world)?;
            let saves = tempfile::tempdir()?;
            let role = Role::Players(Players {
                game: G::NAME.to_owned(),
                level: scene.level.clone(),
                xdp_interface: (path == Path::Xdp).then(|| link.server.interface.clone()),
                capacity: load.players as usize,
                keys: keys.issue(tls::Role::PlayerServer, &[], 1)?,
                world_server: world.address(),
                storage: saves.path().join("myriad.db"),
            });
            let (mut stage, ready): (_, Ready) = self.stage(testbed, role, load)?;
            let empty_bytes = stage.process.resident_bytes()?;
            let logins = Crowd::<G, B>::log_in(
                &scene.setup,
                (ready, joiner.token_secret().expect("a join server has one")),
                load,
                self.trace.clone(),
                &mut stage.wire,
            );
            let mut crowd = runtime.block_on(logins)?;
            let mut sample = self.play_through(&mut stage, &mut crowd)?;
            sample.memory_growth_bytes =
                stage.process.resident_bytes()?.saturating_sub(empty_bytes);
            ensure!(
                world.counters().states >= sample.traffic.inputs,
                "the world server did not get every state"
            );
            let totals = stage.process.finish()?;
            sample.dropped_by_xdp = totals.dropped_by_xdp;
            Ok(sample)
        })
    }

    fn play_through<G: Game, B: Bot<G>>(
        &self,
        stage: &mut Stage,
        crowd: &mut Crowd<G, B>,
    ) -> Result<Sample> {
        for warm_ups in 0.. {
            ensure!(
                warm_ups < MAX_WARM_UPS,
                "some bots never got to play; try fewer"
            );
            stage.wire.run(crowd, WARM_UP, true);
            if crowd.is_everyone_playing() {
                break;
            }
        }
        let lost_before = crowd.total(|bot| bot.inputs_settled - bot.inputs_applied);
        crowd.exchanges.clear();
        let before = stage.wire.traffic;
        let mut sample = stage.measure(crowd, self.window, |crowd, _| {
            crowd.total(|bot| bot.inputs_applied)
        })?;
        sample.exchanges = std::mem::take(&mut crowd.exchanges);
        stage.wire.run(crowd, DRAIN, false);
        sample.inputs_lost = crowd.total(|bot| bot.inputs_made - bot.inputs_applied) - lost_before;
        let after = stage.wire.traffic;
        let (requests, replies) = (
            after.requests - before.requests,
            after.replies - before.replies,
        );
        (sample.unanswered, sample.junk_sent) =
            ((requests.saturating_sub(replies), requests), after.junk);
        Ok(sample)
    }
}
