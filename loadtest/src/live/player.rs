//! One bot's connection: the SDK's core and link, with the impairment between them.

use std::sync::Arc;
use std::time::Duration;

use myriad_client::driver::{Arrival, Link, local_time};
use myriad_client::{Bot, Client, ClientError, Options, Orders, Relink};
use myriad_game::{Game, Setup};
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::session::DisconnectReason;
use myriad_proto::{Position, WorldTime};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::BotRecording;
use super::line::Line;
use super::schedule::Schedule;
use super::score::Score;
use crate::impairment::Impairment;
use crate::runner::{Phase, Runner};

/// Shorter than a game's, so that a run does not wait long to learn that a server is gone.
pub(super) const TIMEOUT: Duration = Duration::from_secs(4);

pub(super) struct Player<G: Game, B> {
    client: Client<G>,
    link: Link,
    runner: Runner<B>,
    schedule: Schedule,
    /// The inputs made, bytes sent and bytes received that the timeline has been told of.
    counted: [u64; 3],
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
            schedule: Schedule::default(),
            counted: [0; 3],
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

    /// Whether a goodbye now would reach its server, and cut off none of the window's inputs.
    pub(super) fn may_leave(&self) -> bool {
        self.client.is_playing() && self.link.relinking().is_none() && self.runner.is_drained()
    }

    /// Over the ground.
    pub(super) fn metres_from(&self, place: Position) -> f32 {
        let way = place.relative_to(self.client.pose().position);
        way.with_y(0.0).length()
    }

    /// Takes in what has arrived, plays the frame that was `due`, and sends.
    pub(super) fn frame(
        &mut self,
        due: WorldTime,
        phase: Phase,
        orders: Orders,
        score: &mut Score,
    ) -> Result<Option<Resumed>, DisconnectReason> {
        self.recording.follow(&mut self.client, self.link.welcome());
        // First of all, since a stall may be the very thing that has ended the connection.
        self.count_frame(due, local_time(), phase, score);
        self.collect(score)?;
        let now = local_time();
        while let Some(mut packet) = self.down.pop(now) {
            self.now = self.now.max(packet.due);
            (self.client).handle_packet(self.now, packet.peer, &mut packet.bytes);
            let settled = self.client.statistics().inputs_settled;
            self.schedule.handle_state(self.now, settled, score);
        }
        self.now = now;
        let timed_out = self.client.timed_out(now);
        (timed_out.filter(|_| self.link.relinking().is_none())).map_or(Ok(()), Err)?;
        let resumed = self.notice_progress();
        // For a connection whose first state has just come.
        self.count_frame(due, now, phase, score);
        (self.runner).frame(now, &mut self.client, phase, orders, &mut score.tally);
        if let Some(message) = self.runner.bot.poll_message()
            && let Err(error) = self.link.send_message(&message)
        {
            tracing::debug!("a bot's message was not sent: {error}");
        }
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
        self.count_flow(score);
        Ok(resumed)
    }

    fn count_frame(&mut self, due: WorldTime, now: WorldTime, phase: Phase, score: &mut Score) {
        if self.client.is_playing() {
            let (made, is_measured) = (self.counted[0], phase == Phase::Measure);
            (self.schedule).begin_frame(due, now, made, is_measured, score);
        }
    }

    fn count_flow(&mut self, score: &mut Score) {
        let statistics = self.client.statistics();
        let totals = [
            statistics.inputs_made,
            statistics.bytes_up,
            statistics.bytes_down,
        ];
        let before = std::mem::replace(&mut self.counted, totals);
        score.flow.inputs += totals[0] - before[0];
        score.flow.bytes_up += totals[1] - before[1];
        score.flow.bytes_down += totals[2] - before[2];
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

    fn collect(&mut self, score: &mut Score) -> Result<(), DisconnectReason> {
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
                    self.runner
                        .start_over(self.now, &self.client, &mut score.tally);
                    self.schedule.abandon(local_time(), score);
                    self.counted = [0; 3];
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

    /// Ends the connection, and adds its share of the window to `score`.
    pub(super) fn finish(mut self, reason: DisconnectReason, score: &mut Score) {
        self.runner.finish(self.now, &self.client, &mut score.tally);
        self.schedule.abandon(local_time(), score);
        self.recording.stop(&mut self.client);
        self.link.close(reason);
    }
}
