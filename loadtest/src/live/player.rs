//! One bot's connection: the SDK's core and link, with the impairment between them.

use std::sync::Arc;
use std::time::Duration;

use myriad_client::driver::{Arrival, Link, local_time};
use myriad_client::{Bot, Client, ClientError, Options, Orders, Relink};
use myriad_game::{Game, Setup};
use myriad_proto::WorldTime;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::session::DisconnectReason;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::BotRecording;
use super::line::Line;
use crate::impairment::Impairment;
use crate::runner::{Phase, Runner};
use crate::tally::Tally;

/// Shorter than a game's, so that a run does not wait long to learn that a server is gone.
pub(super) const TIMEOUT: Duration = Duration::from_secs(4);

pub(super) struct Player<G: Game, B> {
    client: Client<G>,
    link: Link,
    runner: Runner<B>,
    network: Impairment,
    rng: ChaCha8Rng,
    up: Line,
    down: Line,
    /// The latest time given to the core.
    now: WorldTime,
    /// When the server last settled an input, and how many it had settled then.
    progress: (WorldTime, u64),
    /// Why it is at a new server, until that has sent its state.
    relink: Option<Relink>,
    pub(super) recording: BotRecording,
}

/// A bot is playing again, at another server.
pub(super) struct Resumed {
    pub(super) cause: Relink,
    /// From the old server's last state to the new one's first.
    pub(super) pause: Duration,
}

impl<G: Game, B: Bot<G>> Player<G, B> {
    pub(super) fn new(
        mut link: Link,
        setup: Arc<Setup<G>>,
        is_viewer: bool,
        network: Impairment,
    ) -> Result<Self, ClientError> {
        let mut options = Options::default();
        options.view = is_viewer;
        options.timeout = TIMEOUT + network.round_trip;
        let seed = link.welcome().player.0;
        Ok(Self {
            client: link.client(setup, options)?,
            link,
            runner: Runner::new(B::new(seed)),
            network,
            rng: ChaCha8Rng::seed_from_u64(seed),
            up: Line::default(),
            down: Line::default(),
            now: local_time(),
            progress: (local_time(), 0),
            relink: None,
            recording: BotRecording::default(),
        })
    }

    pub(super) fn is_playing(&self) -> bool {
        self.client.is_playing() || self.relink.is_some()
    }

    /// Why it has lost its server, if it is still looking for another.
    pub(super) fn adrift(&self) -> Option<DisconnectReason> {
        match self.relink.or(self.link.relinking()) {
            Some(Relink::Rejoined(reason)) => Some(reason),
            _ => None,
        }
    }

    pub(super) fn is_drained(&self) -> bool {
        !self.is_playing() || self.runner.is_drained()
    }

    /// Takes in what has arrived, plays one frame, and sends.
    pub(super) fn frame(
        &mut self,
        phase: Phase,
        orders: Orders,
        tally: &mut Tally,
    ) -> Result<Option<Resumed>, DisconnectReason> {
        self.recording.follow(&mut self.client, self.link.welcome());
        self.collect(tally)?;
        let now = local_time();
        while let Some(mut packet) = self.down.pop(now) {
            self.now = self.now.max(packet.due);
            self.client
                .handle_packet_timed(self.now, packet.peer, &mut packet.bytes, |latency| {
                    if phase == Phase::Measure {
                        tally.count_latency(latency);
                    }
                });
        }
        self.now = now;
        let timed_out = self.client.timed_out(now);
        (timed_out.filter(|_| self.link.relinking().is_none())).map_or(Ok(()), Err)?;
        let resumed = self.notice_progress();
        self.runner
            .frame(now, &mut self.client, phase, orders, tally);
        let mut packet = [0; MAX_PACKET_BYTES];
        while let Some((to, length)) = self.client.poll_transmit(now, &mut packet) {
            self.up.push(
                now,
                to,
                packet[..length].to_vec(),
                &self.network,
                &mut self.rng,
            );
        }
        self.send_due(now);
        Ok(resumed)
    }

    fn notice_progress(&mut self) -> Option<Resumed> {
        let pause = self.now.since(self.progress.0);
        let settled = self.client.statistics().inputs_settled;
        if settled > self.progress.1 {
            self.progress = (self.now, settled);
        }
        let cause = self.relink.take_if(|_| self.client.is_playing())?;
        Some(Resumed { cause, pause })
    }

    fn collect(&mut self, tally: &mut Tally) -> Result<(), DisconnectReason> {
        while let Some(arrival) = self.link.try_receive() {
            match arrival {
                Arrival::Packet { at, from, bytes } => {
                    self.down
                        .push(at, from, bytes, &self.network, &mut self.rng)
                }
                Arrival::Message(message) => {
                    if let Some(notice) = self.client.handle_message(message) {
                        self.runner.bot.notice(notice);
                    }
                }
                Arrival::Relinked(cause) => {
                    self.runner.start_over(self.now, &self.client, tally);
                    let succeeded = self.link.succeed(&mut self.client);
                    succeeded.map_err(|_| DisconnectReason::Protocol)?;
                    (self.relink, self.progress.1) = (Some(cause), 0);
                }
                Arrival::Ended(reason) => return Err(reason),
                _ => {}
            }
        }
        Ok(())
    }

    /// Sends the packets whose delay is over.
    pub(super) fn send_due(&mut self, now: WorldTime) {
        while let Some(packet) = self.up.pop(now) {
            // The core repeats what is lost, and times out if everything is.
            let _ = self.link.send(packet.peer, &packet.bytes);
        }
    }

    /// Ends the connection, and adds its share of the window to `tally`.
    pub(super) fn finish(mut self, reason: DisconnectReason, tally: &mut Tally) {
        self.runner.finish(self.now, &self.client, tally);
        self.recording.stop(&mut self.client);
        self.link.close(reason);
    }
}
