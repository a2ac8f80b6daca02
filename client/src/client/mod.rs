//! The client's core: one session with a player server, and a view of the world.

mod frames;
mod packets;
mod recording;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_game::movement::Surroundings;
use myriad_game::{Colliders, Game, Setup};
use myriad_proto::fields::Value;
use myriad_proto::packet::{Channel, Secret, Side};
use myriad_proto::session::{DisconnectReason, RuleBookVersion, ServerMessage, Welcome};
use myriad_proto::snapshot::{SettingsError, Tiling};
use myriad_proto::token::Seat;
use myriad_proto::{EntityId, Pose, WorldTime};

use crate::clock::Clock;
use crate::colliders::Versions;
use crate::pacing::{Cadence, InputClock};
use crate::prediction::Prediction;
use crate::recording::Recorder;
use crate::sender::Sender;
use crate::shots::Shots;
use crate::smoothing::Smoothing;
use crate::statistics::Meter;
use crate::view::View;
use crate::{Options, Statistics};

/// Why a client cannot start.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ClientError {
    /// The two ends hold different levels.
    #[error("the server runs level {server:016x}, but this client has loaded {client:016x}")]
    Level {
        /// The digest of the server's.
        server: u64,
        /// The digest of the client's.
        client: u64,
    },
    /// A rate in the [`Options`] is out of range.
    #[error("the input rate and the send rate must be from 20 to 250 Hz, not {0}")]
    Rate(u32),
    /// The server sent view settings that are out of range.
    #[error(transparent)]
    View(#[from] SettingsError),
}

/// What a reliable message from the server means.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// A message from the game's server code.
    Message(Vec<u8>),
    /// The server judged one of this player's shots to have hit this target.
    Hit(EntityId),
    /// The server's rule book is now this one.
    RuleBook(RuleBookVersion),
    /// The player is now on another server. Its state comes shortly, and its statistics start over.
    Relinked(Relink),
    /// The player's stash has come, or has changed: see [`Client::stash`].
    Stash,
}

/// Why a client is now on another server, or on another run of the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Relink {
    /// Its server drained. The player goes on with its whole state.
    Moved,
    /// Its connection was lost. The player goes on from its last save, unless its avatar had waited.
    Rejoined(DisconnectReason),
}

/// One player's or spectator's end of the game. It owns no socket, clock or thread.
///
/// Every `now` is the client's own monotonic clock, which may start anywhere. Each frame, call
/// [`advance`](Self::advance), then [`input`](Self::input), send what
/// [`poll_transmit`](Self::poll_transmit) gives, and draw [`pose`](Self::pose) and the
/// [`view`](Self::view).
pub struct Client<G: Game> {
    setup: Arc<Setup<G>>,
    options: Options,
    player: EntityId,
    seat: Seat,
    grace: Duration,

    server: SocketAddr,
    channel: Channel,
    /// When the server was last heard from. Silence counts only from the first packet sent, so a
    /// game may take its time to load a level after the login.
    heard: Option<WorldTime>,
    /// A challenge that awaits its response.
    challenge: Option<u64>,
    sender: Sender,
    clock: Clock,

    /// The server's newest deep state, packed and padded, and its version; zero before the first.
    packed: Box<[u8]>,
    version: u32,
    /// The size of the fields that the server has too. Any others are only predicted.
    state_bytes: usize,
    revision: u8,
    prediction: Prediction<G>,
    colliders: Versions,
    cadence: Cadence,
    input_clock: InputClock,
    /// The prediction carried on to this frame, by an input that has not been made yet.
    provisional: Option<G::State>,
    smoothing: Smoothing,
    frame_time: WorldTime,
    /// Where a spectator looks from.
    camera: Pose,

    view: Option<Box<View>>,
    stash: Option<Box<[u8]>>,
    shots: Shots,
    meter: Meter,
    statistics: Statistics,
    recorder: Option<Box<Recorder>>,
}

impl<G: Game> Client<G> {
    /// Starts a session after a login. `server` is the login's IP address with the welcome's
    /// port, and `secret` comes from the login's QUIC connection.
    pub fn new(
        now: WorldTime,
        setup: Arc<Setup<G>>,
        options: Options,
        welcome: &Welcome,
        server: SocketAddr,
        secret: &Secret,
    ) -> Result<Self, ClientError> {
        let (server_level, client_level) = (welcome.level.digest, setup.level().digest());
        if server_level != client_level {
            return Err(ClientError::Level {
                server: server_level,
                client: client_level,
            });
        }
        options.validate()?;
        let seed = secret.derive(&[b"view"]);
        let tiling = Tiling::new(welcome.grid, welcome.tick_rate, welcome.view)?;
        let view = || View::new(tiling, setup.shallow().clone(), seed);
        let state_bytes = G::State::BYTES.min(welcome.state_bytes.into());
        Ok(Self {
            options,
            player: welcome.player,
            seat: welcome.seat,
            grace: welcome.grace,
            server,
            channel: Channel::new(welcome.connection, secret, Side::Client),
            heard: None,
            challenge: None,
            sender: Sender::new(now, options.send_hz),
            clock: Clock::new(now, welcome.now),
            packed: vec![0; state_bytes.next_multiple_of(4)].into(),
            state_bytes,
            version: 0,
            revision: 0,
            prediction: Prediction::new(),
            colliders: Versions::default(),
            cadence: Cadence::new(options.input_hz),
            input_clock: InputClock::new(),
            provisional: None,
            smoothing: Smoothing::default(),
            frame_time: now,
            camera: Pose::default(),
            view: options.view.then(view).map(Box::new),
            stash: None,
            shots: Shots::default(),
            meter: Meter::new(now),
            statistics: Statistics::default(),
            recorder: None,
            setup,
        })
    }

    /// Carries on the view and any recording of `earlier`, the same player's client at another
    /// server, and shows its state until this one's server sends one. Both must use one clock.
    pub fn take_over(&mut self, earlier: &mut Self) {
        (self.provisional, self.camera) = (Some(*earlier.state()), earlier.camera);
        if !self.is_playing() {
            self.prediction.start_from(*earlier.state());
        }
        self.stash = earlier.stash.take();
        if let (Some(view), Some(earlier)) = (&mut self.view, &mut earlier.view) {
            view.take_over(earlier);
        }
        if let Some(recorder) = earlier.recorder.take() {
            self.recorder.insert(recorder).relink();
        }
    }

    /// What it was made with.
    #[cfg(feature = "driver")]
    pub(crate) fn parts(&self) -> (Arc<Setup<G>>, Options) {
        (self.setup.clone(), self.options)
    }

    /// Who this is.
    pub const fn player(&self) -> EntityId {
        self.player
    }

    /// The game and its level.
    pub fn setup(&self) -> &Setup<G> {
        &self.setup
    }

    /// The blocking objects around the player, as last heard of. They come with or without a view.
    pub fn colliders(&self) -> &Colliders {
        self.colliders.newest()
    }

    /// The level and those colliders: what the next input will be stepped in.
    pub fn surroundings(&self) -> Surroundings<'_> {
        self.setup.surroundings(self.colliders())
    }

    /// Whether the server's first state has come. Until then, inputs are ignored.
    pub const fn is_playing(&self) -> bool {
        self.version != 0
    }

    /// [`DisconnectReason::TimedOut`], once the server has been silent for too long.
    pub fn timed_out(&self, now: WorldTime) -> Option<DisconnectReason> {
        (now.since(self.heard?) >= self.options.timeout).then_some(DisconnectReason::TimedOut)
    }

    /// The player's predicted deep state.
    pub fn state(&self) -> &G::State {
        self.provisional.as_ref().unwrap_or_else(|| {
            if self.options.predict {
                self.prediction.predicted()
            } else {
                self.prediction.confirmed()
            }
        })
    }

    /// The player's stash as last committed, once it has come. It is never predicted.
    pub fn stash(&self) -> Option<&[u8]> {
        self.stash.as_deref()
    }

    /// Where to draw the player: its predicted pose, with small corrections faded in.
    pub fn pose(&self) -> Pose {
        match self.seat {
            Seat::Player => self.smoothing.apply(self.setup.game().pose(self.state())),
            Seat::Spectator => self.camera,
        }
    }

    /// Moves a spectator's camera. A player's follows the player.
    pub fn set_camera(&mut self, camera: Pose) {
        self.camera = camera;
    }

    /// Everyone and everything else, unless [`Options::view`] is off.
    pub fn view(&self) -> Option<&View> {
        self.view.as_deref()
    }

    /// The view, for its settings and its effects.
    pub fn view_mut(&mut self) -> Option<&mut View> {
        self.view.as_deref_mut()
    }

    /// The estimate of world time at the last [`advance`](Self::advance). It never steps back.
    pub const fn world_time(&self) -> WorldTime {
        self.clock.world_time()
    }

    /// Round trip, loss, bandwidth, corrections and hits.
    pub fn statistics(&self) -> Statistics {
        let round_trip = self.clock.round_trip();
        Statistics {
            round_trip: round_trip.mean(),
            jitter: round_trip.jitter(),
            ..self.statistics
        }
    }

    /// Takes a reliable message from the server.
    pub fn handle_message(&mut self, message: ServerMessage) -> Option<Notice> {
        if let Some(recorder) = &mut self.recorder {
            recorder.message(&message);
        }
        match message {
            ServerMessage::Game(bytes) => Some(Notice::Message(bytes)),
            ServerMessage::Stash(bytes) => {
                let is_news = self.stash() != Some(&bytes);
                self.stash = Some(bytes.into());
                is_news.then_some(Notice::Stash)
            }
            ServerMessage::RuleBook(version) => Some(Notice::RuleBook(version)),
            ServerMessage::Colliders(news) if G::COLLIDES_WITH_OBJECTS => {
                self.colliders.take(&news, self.prediction.numbers().end);
                if let Some(recorder) = &mut self.recorder {
                    recorder.colliders(self.colliders.newest());
                }
                None
            }
            ServerMessage::Hit { input, target } => {
                self.shots.judge(input, target, &mut self.statistics);
                Some(Notice::Hit(target))
            }
            _ => None,
        }
    }
}
