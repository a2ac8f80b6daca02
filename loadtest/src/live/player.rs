//! One bot's connection: the SDK's core and link, with the impairment between them.

use std::sync::Arc;
use std::time::Duration;

use myriad_client::driver::{Arrival, Link, local_time};
use myriad_client::{Bot, Client, ClientError, Motion, Options};
use myriad_game::{Game, Setup};
use myriad_proto::WorldTime;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::session::DisconnectReason;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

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
        })
    }

    pub(super) fn is_playing(&self) -> bool {
        self.client.is_playing()
    }

    pub(super) fn is_drained(&self) -> bool {
        !self.is_playing() || self.runner.is_drained()
    }

    /// Takes in what has arrived, plays one frame, and sends.
    pub(super) fn frame(
        &mut self,
        phase: Phase,
        motion: Option<Motion>,
        tally: &mut Tally,
    ) -> Result<(), DisconnectReason> {
        self.collect()?;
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
        self.client.timed_out(now).map_or(Ok(()), Err)?;
        self.runner
            .frame(now, &mut self.client, phase, motion, tally);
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
        Ok(())
    }

    fn collect(&mut self) -> Result<(), DisconnectReason> {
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
    pub(super) fn finish(self, reason: DisconnectReason, tally: &mut Tally) {
        self.runner.finish(self.now, &self.client, tally);
        self.link.close(reason);
    }
}
