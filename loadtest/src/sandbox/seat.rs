//! One client of a sandbox, with its script and its end of the network.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::time::Duration;

use myriad_client::{Client, Notice};
use myriad_game::Game;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::session::{ClientMessage, DisconnectReason, ServerMessage, Welcome};
use myriad_proto::{ConnectionId, WorldTime};
use rand_chacha::ChaCha8Rng;

use crate::impairment::{Direction, Impairment};
use crate::sim::agenda::Agenda;
use crate::sim::hosts::Packet;
use crate::sim::street::Upload;

const FRAME: Duration = Duration::from_millis(10);
/// How long QUIC lets a receiver hold an acknowledgement back.
const ACK_DELAY: Duration = Duration::from_millis(25);
const MAX_RESENDS: u32 = 6;

pub(super) type Script<G> = Box<dyn FnMut(&Client<G>) -> <G as Game>::Input>;
type Network<'a> = (&'a Impairment, &'a mut ChaCha8Rng);

/// What a server has sent a client.
#[derive(Clone)]
pub(super) enum Post {
    /// From and to.
    Packet(SocketAddr, SocketAddr, Packet),
    Message(ConnectionId, ServerMessage),
    End(ConnectionId, DisconnectReason),
}

/// A client, and where it is connected.
pub(super) struct Session<G: Game> {
    pub(super) client: Client<G>,
    pub(super) server: usize,
    pub(super) connection: ConnectionId,
    pub(super) welcome: Welcome,
    pub(super) ended: Option<DisconnectReason>,
}

pub(super) struct Seat<G: Game> {
    pub(super) session: Session<G>,
    pub(super) script: Script<G>,
    /// Inputs that each take the script's place for one input.
    pub(super) presses: VecDeque<G::Input>,
    pub(super) notices: Vec<Notice>,
    /// What it has received, if that is being kept.
    pub(super) plaintext: Option<Vec<Vec<u8>>>,
    address: SocketAddr,
    outbox: VecDeque<(WorldTime, ClientMessage)>,
    /// When the last reliable message arrives, which the next cannot pass.
    pub(super) stream_until: WorldTime,
    next_frame: WorldTime,
    up: Direction,
    down: Direction,
}

impl<G: Game> Seat<G> {
    pub(super) fn new(now: WorldTime, session: Session<G>, address: SocketAddr) -> Self {
        Self {
            session,
            script: Box::new(|_| G::Input::default()),
            presses: VecDeque::new(),
            notices: Vec::new(),
            plaintext: None,
            address,
            outbox: VecDeque::new(),
            stream_until: now,
            next_frame: now,
            up: Direction::default(),
            down: Direction::default(),
        }
    }

    pub(super) fn is_for(&self, post: &Post) -> bool {
        match post {
            Post::Packet(_, to, _) => *to == self.address,
            Post::Message(to, _) | Post::End(to, _) => *to == self.session.connection,
        }
    }

    /// When each copy of `post` arrives.
    pub(super) fn arrivals(
        &mut self,
        now: WorldTime,
        post: &Post,
        (network, rng): Network<'_>,
    ) -> Vec<WorldTime> {
        if let Post::Packet(..) = post {
            let delays = network.fate(&mut self.down, rng);
            return delays.map(|delay| now + delay).collect();
        }
        // A lost message is sent again once its acknowledgement is overdue, each time twice as late.
        let (mut sent, mut wait) = (now, network.round_trip + ACK_DELAY);
        for _ in 0..MAX_RESENDS {
            if network.fate(&mut self.down, rng).next().is_some() {
                break;
            }
            (sent, wait) = (sent + wait, wait * 2);
        }
        self.stream_until = self.stream_until.max(sent + network.delay(rng));
        vec![self.stream_until]
    }

    pub(super) fn take(&mut self, now: WorldTime, post: Post) {
        if !self.is_for(&post) {
            return;
        }
        match post {
            Post::Packet(from, _, mut packet) => {
                // A client opens a packet where it lies.
                self.session.client.handle_packet(now, from, &mut packet);
                (self.plaintext.iter_mut()).for_each(|kept| kept.push(packet.to_vec()));
            }
            Post::Message(_, message) => {
                if let Some(kept) = &mut self.plaintext {
                    kept.push(postcard::to_stdvec(&message).expect("a Vec has room"));
                }
                (self.notices).extend(self.session.client.handle_message(message));
            }
            Post::End(_, reason) => self.session.ended = Some(reason),
        }
    }

    /// Plays a frame if one is due, and sends what the client has.
    pub(super) fn play(
        &mut self,
        now: WorldTime,
        (network, rng): Network<'_>,
        uploads: &mut Agenda<Upload>,
    ) {
        let Session { client, ended, .. } = &mut self.session;
        if ended.is_some() {
            return;
        }
        if now >= self.next_frame {
            self.next_frame = now + FRAME;
            client.advance(now);
            let pressed = self.presses.front().copied();
            let input = pressed.unwrap_or_else(|| (self.script)(client));
            if client.input(now, &input).is_some() {
                self.presses.pop_front();
            }
        }
        let mut buffer = [0; MAX_PACKET_BYTES];
        while let Some((to, bytes)) = client.poll_transmit(now, &mut buffer) {
            for delay in network.fate(&mut self.up, rng) {
                let (from, packet) = (self.address, Packet::from_slice(&buffer[..bytes]));
                uploads.add(now, now + delay, Upload { from, to, packet });
            }
        }
    }

    pub(super) fn send(&mut self, arrival: WorldTime, message: ClientMessage) {
        self.outbox.push_back((arrival, message));
    }

    /// The next reliable message that has reached its server.
    pub(super) fn poll_message(
        &mut self,
        now: WorldTime,
    ) -> Option<(usize, ConnectionId, ClientMessage)> {
        let (_, message) = self.outbox.pop_front_if(|(due, _)| *due <= now)?;
        Some((self.session.server, self.session.connection, message))
    }
}
