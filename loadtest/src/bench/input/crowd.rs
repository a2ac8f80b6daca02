//! The bots: the SDK's own core, logged in over QUIC, with a distant player's round trip.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use myriad_client::{Bot, Client, Orders, Statistics};
use myriad_game::{Game, Setup};
use myriad_net::quic::quinn::{Connection, Endpoint, SendStream};
use myriad_net::quic::{self, MessageReader};
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, Secret, Side};
use myriad_proto::session::{Hello, PROTOCOL, Refusal, Welcome};
use myriad_proto::token::{Claims, Seat, Signer, Token};
use myriad_proto::{EntityId, Epoch, ServerId, WorldTime};

use super::round::Load;
use super::server::Ready;
use super::stopwatch::{Exchange, Stopwatch};
use super::wire::{Senders, Wire};
use crate::Trace;

/// Replies are held back this long, so that packets repeat as many inputs, and deltas reach as far
/// back, as they would across a continent.
const ROUND_TRIP: Duration = Duration::from_millis(50);

const LOGINS_AT_ONCE: usize = 16;

/// One bot in this many times its replies, which takes opening them a second time.
const TIMED_SHARE: usize = 8;

struct Member<G: Game, B> {
    client: Client<G>,
    bot: B,
    held_replies: VecDeque<(WorldTime, Vec<u8>)>,
    stopwatch: Option<Box<Stopwatch>>,
    _login: Login,
}

pub(super) struct Crowd<G: Game, B> {
    members: Vec<Member<G, B>>,
    server: SocketAddr,
    frame: Duration,
    trace: Option<Arc<Trace>>,
    spare_buffers: Vec<Vec<u8>>,
    pub(super) exchanges: Vec<Exchange>,
}

type Login = (Connection, SendStream, MessageReader);

fn token(secret: &Secret, server: Ready, index: usize) -> Result<Token> {
    Ok(Signer::new(secret).sign(&Claims {
        player: EntityId(index as u64 + 1),
        epoch: Epoch(1),
        seat: Seat::Player,
        server: ServerId(0),
        boot: server.boot,
        expires: myriad_net::world_time() + Duration::from_secs(20),
        nonce: (index as u128).to_le_bytes(),
        is_moving: false,
        studio: Vec::new(),
    })?)
}

async fn log_in(endpoint: Endpoint, server: Ready, hello: Hello) -> Result<(Welcome, Login)> {
    let connection = quic::connect_login(&endpoint, server.login, server.certificate).await?;
    let (mut writer, stream) = connection.open_bi().await?;
    quic::write_message(&mut writer, &postcard::to_stdvec(&hello)?).await?;
    let mut reader = MessageReader::new(stream, 1 << 16);
    let answer = reader
        .next()
        .await?
        .context("the server did not answer a login")?;
    let welcome = postcard::from_bytes::<Result<Welcome, Refusal>>(&answer)??;
    Ok((welcome, (connection, writer, reader)))
}

impl<G: Game, B: Bot<G>> Crowd<G, B> {
    pub(super) async fn log_in(
        setup: &Arc<Setup<G>>,
        (server, secret): (Ready, &Secret),
        load: Load,
        trace: Option<Arc<Trace>>,
        wire: &mut Wire,
    ) -> Result<Self> {
        let endpoint = quic::login_client(server.login)?;
        let mut options = myriad_client::Options::default();
        (
            options.input_hz,
            options.send_hz,
            options.predict,
            options.view,
        ) = (load.hz, load.hz, false, false);
        let mut members = Vec::new();
        let (mut logins, mut unstarted) = (VecDeque::new(), 0..load.players as usize);
        for index in unstarted.clone() {
            for index in unstarted.by_ref().take(LOGINS_AT_ONCE - logins.len()) {
                let (token, game) = (token(secret, server, index)?, setup.identity().clone());
                let hello = Hello {
                    protocol: PROTOCOL,
                    token,
                    game,
                };
                logins.push_back(tokio::spawn(log_in(endpoint.clone(), server, hello)));
            }
            let (welcome, login) = logins.pop_front().expect("this bot's has begun").await??;
            let secret = quic::export_secret(&login.0);
            let channel = || Channel::new(welcome.connection, &secret, Side::Client);
            let stopwatch = || Box::new(Stopwatch::new(channel()));
            wire.add(welcome.connection)?;
            members.push(Member {
                client: Client::new(
                    wire.clock.now(),
                    setup.clone(),
                    options,
                    &welcome,
                    server.login,
                    &secret,
                )?,
                bot: B::new(index as u64),
                held_replies: VecDeque::new(),
                stopwatch: index.is_multiple_of(TIMED_SHARE).then(stopwatch),
                _login: login,
            });
        }
        Ok(Self {
            members,
            server: server.login,
            frame: Duration::from_secs(1) / load.hz,
            trace,
            spare_buffers: Vec::new(),
            exchanges: Vec::new(),
        })
    }

    pub(super) fn total(&self, figure: impl Fn(&Statistics) -> u64) -> u64 {
        self.members
            .iter()
            .map(|member| figure(&member.client.statistics()))
            .sum()
    }

    pub(super) fn is_everyone_playing(&self) -> bool {
        self.members
            .iter()
            .all(|member| member.client.statistics().inputs_applied > 0)
    }
}

impl<G: Game, B: Bot<G>> Senders for Crowd<G, B> {
    fn frame(&mut self, index: usize, now: WorldTime, is_playing: bool) {
        let Member {
            client,
            bot,
            held_replies,
            ..
        } = &mut self.members[index];
        while let Some((_, mut reply)) =
            held_replies.pop_front_if(|(arrived, _)| *arrived + ROUND_TRIP - self.frame <= now)
        {
            client.handle_packet(now, self.server, &mut reply);
            self.spare_buffers.push(reply);
        }
        client.advance(now);
        if is_playing && client.is_playing() {
            let mut orders = Orders::default();
            orders.dt = self.frame;
            orders.motion = self
                .trace
                .as_ref()
                .map(|trace| trace.motion(index as u64, now.since(WorldTime(0))));
            let input = bot.think(client, &orders);
            client.input(now, &input);
        }
    }

    fn poll_packet(
        &mut self,
        index: usize,
        now: WorldTime,
        packet: &mut [u8; MAX_PACKET_BYTES],
    ) -> Option<usize> {
        let member = &mut self.members[index];
        let (_, bytes) = member.client.poll_transmit(now, packet)?;
        if let Some(stopwatch) = &mut member.stopwatch {
            stopwatch.start(myriad_net::world_time(), now);
        }
        Some(bytes)
    }

    fn take_reply(&mut self, index: usize, now: WorldTime, packet: &[u8]) {
        let member = &mut self.members[index];
        if let Some(stopwatch) = &mut member.stopwatch {
            self.exchanges
                .extend(stopwatch.stop(myriad_net::world_time(), packet));
        }
        let mut reply = self.spare_buffers.pop().unwrap_or_default();
        packet.clone_into(&mut reply);
        member.held_replies.push_back((now, reply));
    }
}
