//! A run of households with an agenda and a random source of their own, so that streets can be
//! played on any threads, in any order, with one result.

use std::net::SocketAddr;
use std::time::Duration;

use myriad_client::Bot;
use myriad_game::Game;
use myriad_player_server::Output;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::session::FIRST_INPUT;
use myriad_proto::{ConnectionId, InputNumber, WorldTime};
use rand_chacha::ChaCha8Rng;

use super::agenda::{Agenda, has_come};
use super::hosts::Packet;
use super::household::{Household, Session, address_of};
use super::view_delay;
use crate::impairment::Impairment;
use crate::runner::Phase;
use crate::script::Script;
use crate::tally::Tally;

/// How many households a street has.
pub(super) const STREET: usize = 2048;
/// How long a household that has no connection waits before it tries again.
pub(super) const RETRY: Duration = Duration::from_millis(250);

/// What a server has sent a household.
#[derive(Clone)]
pub(super) enum Post {
    Packet {
        from: SocketAddr,
        port: u16,
        packet: Packet,
    },
    Reliable(Output),
}

/// A packet on its way to a server.
pub(crate) struct Upload {
    pub(crate) from: SocketAddr,
    pub(crate) to: SocketAddr,
    pub(crate) packet: Packet,
}

/// What a household did, that concerns the whole simulation.
pub(super) enum News {
    /// A followed player made an input.
    Made(usize, InputNumber),
    /// A bot sent a reliable message.
    Said(ConnectionId, Vec<u8>),
    /// A viewer drew a frame of the window.
    Drew(usize),
    /// A connection is over, and its household logs in again after a while.
    Ended {
        index: usize,
        connection: ConnectionId,
        is_planned: bool,
        rejoin_after: Duration,
    },
}

/// What is the same for every street in one quantum.
#[derive(Clone, Copy)]
pub(super) struct Conditions<'a> {
    pub(super) now: WorldTime,
    pub(super) elapsed: Duration,
    pub(super) phase: Phase,
    pub(super) network: &'a Impairment,
    pub(super) script: &'a Script,
}

/// Households are named by their index in the whole simulation.
pub(super) struct Street {
    pub(super) frames: Agenda<usize>,
    pub(super) uploads: Agenda<Upload>,
    downloads: Agenda<(usize, Post)>,
    pub(super) news: Vec<News>,
    pub(super) tally: Tally,
    rng: ChaCha8Rng,
}

impl Street {
    pub(super) fn new(rng: ChaCha8Rng) -> Self {
        Self {
            frames: Agenda::default(),
            uploads: Agenda::default(),
            downloads: Agenda::default(),
            news: Vec::new(),
            tally: Tally::default(),
            rng,
        }
    }

    pub(super) fn is_due(&self, now: WorldTime) -> bool {
        self.frames.is_due(now) || self.downloads.is_due(now)
    }

    /// Plays one quantum. Servers sent `post` in the one before, at `sent`.
    pub(super) fn step<G: Game, B: Bot<G>>(
        &mut self,
        households: &mut [Household<G, B>],
        (sent, post): (WorldTime, Vec<(usize, Post)>),
        conditions: Conditions<'_>,
    ) {
        let Conditions { now, network, .. } = conditions;
        let arrive = |street: &mut Self, household: &mut Household<G, B>, time, (index, post)| {
            if has_come(time, now) {
                street.deliver(household, index, post, conditions);
            } else {
                street.downloads.add(now, time, (index, post));
            }
        };
        for (index, post) in self.downloads.take(now) {
            arrive(self, &mut households[index % STREET], now, (index, post));
        }
        for (index, post) in post {
            let household = &mut households[index % STREET];
            let arrivals = match post {
                Post::Packet { .. } => {
                    let mut copies = household.receive(sent, network, &mut self.rng);
                    [copies.next(), copies.next()]
                }
                Post::Reliable(_) => {
                    let arrival = household.receive_reliably(sent, network, &mut self.rng);
                    [Some(arrival), None]
                }
            };
            if let Some(time) = arrivals[1] {
                arrive(self, household, time, (index, post.clone()));
            }
            if let Some(time) = arrivals[0] {
                arrive(self, household, time, (index, post));
            }
        }
        for index in self.frames.take(now) {
            self.frame(&mut households[index % STREET], index, conditions);
        }
    }

    /// Closes a connection's score, as if its client had died.
    pub(super) fn end_session<G: Game, B>(
        &mut self,
        now: WorldTime,
        (household, index): (&mut Household<G, B>, usize),
        is_planned: bool,
        rejoin_after: Duration,
    ) {
        if let Some(session) = household.session.take() {
            (session.runner).finish(household.local(now), &session.client, &mut self.tally);
            self.news.push(News::Ended {
                index,
                connection: session.connection,
                is_planned,
                rejoin_after,
            });
        }
    }

    fn frame<G: Game, B: Bot<G>>(
        &mut self,
        household: &mut Household<G, B>,
        index: usize,
        conditions: Conditions<'_>,
    ) {
        let Conditions { now, phase, .. } = conditions;
        self.frames.add(now, household.next_frame(now), index);
        let local = household.local(now);
        let Some(Session {
            client,
            runner,
            connection,
        }) = &mut household.session
        else {
            return;
        };
        if client.timed_out(local).is_some() {
            return self.end_session(now, (household, index), false, Duration::ZERO);
        }
        let made_before = client.statistics().inputs_made;
        let orders = (conditions.script).orders(phase, index as u64, conditions.elapsed);
        runner.frame(local, client, phase, orders, &mut self.tally);
        if let Some(message) = runner.bot.poll_message() {
            self.news.push(News::Said(*connection, message));
        }
        household.has_played |= client.is_playing();
        if index < view_delay::FOLLOWED {
            let made = made_before..client.statistics().inputs_made;
            (self.news)
                .extend(made.map(|made| News::Made(index, InputNumber(FIRST_INPUT.0 + made))));
        }
        if client.view().is_some() && phase == Phase::Measure {
            self.news.push(News::Drew(index));
        }
        self.transmit(household, index, conditions);
    }

    fn deliver<G: Game, B: Bot<G>>(
        &mut self,
        household: &mut Household<G, B>,
        index: usize,
        post: Post,
        conditions: Conditions<'_>,
    ) {
        let local = household.local(conditions.now);
        let Some(session) = &mut household.session else {
            return;
        };
        match post {
            Post::Packet {
                from,
                port,
                mut packet,
            } if port == household.port => {
                (session.client).handle_packet_timed(local, from, &mut packet, |latency| {
                    if conditions.phase == Phase::Measure {
                        self.tally.count_latency(latency);
                    }
                });
                self.transmit(household, index, conditions);
            }
            Post::Reliable(Output::Message(connection, message))
                if connection == session.connection =>
            {
                if let Some(notice) = session.client.handle_message(message) {
                    session.runner.bot.notice(notice);
                }
            }
            Post::Reliable(Output::Disconnected(connection, _))
                if connection == session.connection =>
            {
                self.end_session(conditions.now, (household, index), false, RETRY);
            }
            _ => {}
        }
    }

    fn transmit<G: Game, B>(
        &mut self,
        household: &mut Household<G, B>,
        index: usize,
        Conditions { now, network, .. }: Conditions<'_>,
    ) {
        let (local, from) = (household.local(now), address_of(index, household.port));
        let mut buffer = [0; MAX_PACKET_BYTES];
        while let Some((to, bytes)) = (household.session.as_mut())
            .and_then(|session| session.client.poll_transmit(local, &mut buffer))
        {
            for arrival in household.send(now, network, &mut self.rng) {
                let packet = Packet::from_slice(&buffer[..bytes]);
                self.uploads.add(now, arrival, Upload { from, to, packet });
            }
        }
    }
}
