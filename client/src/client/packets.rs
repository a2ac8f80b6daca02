//! The client's UDP packets, in and out.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::Duration;

use myriad_game::Game;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, Header, Rejection, widen, wire_bytes};
use myriad_proto::session::{
    Downlink, InputChain, InputRange, Progress, Status, Uplink, apply_state_delta,
};
use myriad_proto::token::Seat;
use myriad_proto::{InputNumber, WorldTime};

use super::Client;

impl<G: Game> Client<G> {
    /// Takes a UDP packet, from the player server or a relay.
    pub fn handle_packet(&mut self, now: WorldTime, from: SocketAddr, packet: &mut [u8]) {
        self.handle_packet_timed(now, from, packet, |_| {});
    }

    /// The same, and calls `settled` for each input that the packet acknowledges, with the time
    /// since that input was made.
    #[doc(hidden)]
    pub fn handle_packet_timed(
        &mut self,
        now: WorldTime,
        from: SocketAddr,
        packet: &mut [u8],
        settled: impl FnMut(Duration),
    ) {
        self.statistics.bytes_down += wire_bytes(from, packet.len());
        let ours =
            Header::read(packet).is_ok_and(|header| header.connection == self.channel.connection());
        if let Some(view) = self.view.as_mut().filter(|_| !ours) {
            view.handle_packet(now, from, packet);
        } else if self.take_packet(now, packet, settled).is_err() {
            self.statistics.packets_rejected += 1;
        }
    }

    fn take_packet(
        &mut self,
        now: WorldTime,
        packet: &mut [u8],
        settled: impl FnMut(Duration),
    ) -> Result<(), Rejection> {
        let body = Downlink::read(self.channel.open(packet)?.body)?;
        self.heard = Some(now);
        let ticket = match body {
            Downlink::State { progress, mut rest } => {
                self.take_state(now, progress, &mut rest, settled)?;
                rest
            }
            Downlink::Challenge(nonce) => {
                self.challenge = Some(nonce);
                self.sender.hurry();
                &[]
            }
            Downlink::Ticket(ticket) => ticket,
        };
        if let Some(view) = self.view.as_mut().filter(|_| !ticket.is_empty()) {
            view.handle_ticket(now, ticket);
        }
        Ok(())
    }

    fn take_state(
        &mut self,
        now: WorldTime,
        progress: Progress,
        delta: &mut &[u8],
        mut settled: impl FnMut(Duration),
    ) -> Result<(), Rejection> {
        let newer = apply_state_delta(delta, &mut self.packed, self.version)?;
        if !self.is_playing() && newer.is_some() {
            self.provisional = None;
        }
        self.version = newer.unwrap_or(self.version);
        self.clock.handle_reply(now, progress.now, progress.echo);
        self.meter.count_reply(
            now,
            progress.echo,
            progress.received,
            self.version,
            &mut self.statistics,
        );
        if newer.is_none() || self.seat != Seat::Player {
            return Ok(());
        }
        let pending = self.prediction.numbers();
        let next = widen(progress.next_input.into(), 16, pending.start);
        let shared = &self.packed[..self.state_bytes];
        let state = self.prediction.complete(InputNumber(next), shared);
        let state = state.ok_or(Rejection::Malformed)?;

        self.input_clock.handle_lag(progress.lag_ms);
        self.statistics.inputs_settled += next - pending.start;
        self.statistics.inputs_applied =
            widen(progress.applied.into(), 16, self.statistics.inputs_applied);
        let explained =
            std::mem::replace(&mut self.revision, progress.revision) != progress.revision;
        let before = *self.prediction.predicted();
        let foreseen = self
            .prediction
            .acknowledge(InputNumber(next), state, |made| settled(now.since(made)));
        self.colliders.acknowledge(next);
        if !foreseen && self.options.predict && self.statistics.inputs_made > 0 {
            self.statistics.corrections += 1;
            self.statistics.mispredictions += u64::from(!explained);
            self.prediction.replay(&self.setup, &self.colliders);
            self.provisional = None;
            let game = self.setup.game();
            self.smoothing
                .correct(game.pose(&before), game.pose(self.prediction.predicted()));
        }
        Ok(())
    }

    /// Writes the next packet to send, and returns its destination and size. Call it until it
    /// returns `None`.
    pub fn poll_transmit(
        &mut self,
        now: WorldTime,
        packet: &mut [u8; MAX_PACKET_BYTES],
    ) -> Option<(SocketAddr, usize)> {
        let (to, bytes) = match self.write_body(now, Channel::body_of(packet)) {
            Some(body_bytes) => {
                self.heard.get_or_insert(now);
                self.meter.count_sent(now);
                (self.server, self.channel.seal(packet, body_bytes))
            }
            None => self.view.as_mut()?.poll_transmit(now, packet)?,
        };
        self.statistics.bytes_up += wire_bytes(to, bytes);
        Some((to, bytes))
    }

    /// When [`poll_transmit`](Self::poll_transmit) next has something, if no frame or packet
    /// comes first.
    pub fn next_deadline(&self) -> WorldTime {
        let view = self.view.as_ref().and_then(|view| view.next_deadline());
        view.map_or(self.sender.next_deadline(), |view| {
            view.min(self.sender.next_deadline())
        })
    }

    fn write_body(&mut self, now: WorldTime, body: &mut [u8]) -> Option<usize> {
        if let Some(nonce) = self.challenge.take() {
            return Some(Uplink::Response(nonce).write(body));
        }
        let pending = self.prediction.numbers();
        let oldest_made = if pending.is_empty() {
            now
        } else {
            self.prediction.pending(pending.start).made_at
        };
        let numbers = self
            .sender
            .poll(now, pending, oldest_made, self.clock.round_trip())?;
        let status = Status {
            state_version: self.version,
            sent_at: now.0 as u32,
            echo: self.clock.echo(now),
            wish: self
                .view
                .as_ref()
                .map(|view| view.wish().to_bytes())
                .unwrap_or_default(),
            audit: self.is_recording(),
        };
        Some(match self.seat {
            Seat::Player => self.write_inputs(status, numbers, body),
            Seat::Spectator => Uplink::Watch {
                status,
                position: self.camera.position,
            }
            .write(body),
        })
    }

    fn write_inputs(&self, status: Status, numbers: Range<u64>, body: &mut [u8]) -> usize {
        let range = InputRange {
            head: self.prediction.numbers().end as u16,
            end: numbers.end as u16,
            count: (numbers.end - numbers.start) as u8,
        };
        let mut length = Uplink::Inputs {
            status,
            range,
            chain: &[],
        }
        .write(body);
        let (mut chain, mut written) = (InputChain::default(), None);
        for number in numbers.rev() {
            if G::COLLIDES_WITH_OBJECTS
                && let Some(name) = self.colliders.name_for(number, written)
            {
                length += written.insert(name).write(&mut body[length..]);
            }
            length += chain.write(&self.prediction.pending(number).record, &mut body[length..]);
        }
        length
    }
}
