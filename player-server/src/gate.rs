//! Decides logins.

use myriad_game::{Game, Setup};
use myriad_proto::fields::{Field, Fields};
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, Secret, Side};
use myriad_proto::session::{GameIdentity, Hello, LevelIdentity, PROTOCOL, Refusal, Welcome};
use myriad_proto::token::{BootId, Claims, Redeemer, Verifier};
use myriad_proto::{ConnectionId, EntityId, WorldTime};

use crate::record::Record;
use crate::{RecordError, Settings};

/// Where an admitted player's state comes from.
#[derive(Debug)]
pub(crate) enum Past {
    /// It has none.
    New,
    Saved(Vec<u8>),
    /// Its avatar is on this server.
    Here,
}

type RecordCheck = fn(&[u8]) -> Result<(), RecordError>;

/// A client that has logged in, on its way to a [`Worker`](crate::Worker).
#[derive(Debug)]
pub struct Admission {
    pub(crate) connection: ConnectionId,
    pub(crate) secret: Secret,
    pub(crate) claims: Claims,
    pub(crate) past: Past,
    /// The size of the deep state's fields that the client has too.
    pub(crate) state_bytes: u16,
    /// Another server may still think that the player is its own.
    pub(crate) is_contested: bool,
    check_record: RecordCheck,
}

impl Admission {
    /// The id in the client's packets.
    pub const fn connection(&self) -> ConnectionId {
        self.connection
    }

    /// What its token said.
    pub const fn claims(&self) -> &Claims {
        &self.claims
    }

    /// Gives it what storage had for its player: a [`Save`](crate::Save)'s record, if any, and
    /// whether another server had yet to let go.
    pub fn resume(&mut self, record: Option<Vec<u8>>, was_held: bool) -> Result<(), RecordError> {
        record.as_deref().map(self.check_record).transpose()?;
        (self.past, self.is_contested) = (record.map_or(Past::New, Past::Saved), was_held);
        Ok(())
    }

    /// Notes that storage was not asked, because the player's avatar is on this server. If that is
    /// gone by the time of the join, the client must log in again.
    pub fn expect_avatar(&mut self) {
        self.past = Past::Here;
    }

    /// Whether `packet` was sealed by this client.
    pub fn authenticates(&self, packet: &[u8]) -> bool {
        let mut copy = [0; MAX_PACKET_BYTES];
        copy.get_mut(..packet.len()).is_some_and(|copy| {
            copy.copy_from_slice(packet);
            self.channel().open(copy).is_ok()
        })
    }

    pub(crate) fn channel(&self) -> Channel {
        Channel::new(self.connection, &self.secret, Side::Server)
    }
}

/// The login core of one player server.
#[derive(Debug)]
pub struct Gate {
    redeemer: Redeemer,
    game: GameIdentity,
    state_fields: &'static [Field],
    check_record: RecordCheck,
    /// All of a welcome that is the same for everyone.
    welcome: Welcome,
}

impl Gate {
    /// A gate for the server's run `boot`, whose workers listen on UDP `port`.
    pub fn new<G: Game>(
        settings: &Settings,
        setup: &Setup<G>,
        tokens: Verifier,
        boot: BootId,
        port: u16,
    ) -> Self {
        let level = LevelIdentity {
            digest: setup.level().digest(),
            seed: settings.level_seed,
        };
        let mut welcome = Welcome::new(settings.grid, settings.tick_rate, level);
        (welcome.port, welcome.grace, welcome.view) = (port, settings.input_grace, settings.view);
        Self {
            redeemer: Redeemer::new(tokens, settings.id, boot),
            game: setup.identity().clone(),
            state_fields: G::State::FIELDS,
            check_record: |bytes| Record::<G>::read(bytes, G::State::default()).map(drop),
            welcome,
        }
    }

    /// Changes which token keys are accepted.
    pub fn set_verifier(&mut self, tokens: Verifier) {
        self.redeemer.set_verifier(tokens);
    }

    /// Judges a login. `secret` is fresh from the client's QUIC connection, and `has_room` says
    /// whether the server can take, or already holds, that player.
    pub fn admit(
        &mut self,
        now: WorldTime,
        hello: &Hello,
        secret: Secret,
        has_room: impl FnOnce(EntityId) -> bool,
    ) -> Result<(Welcome, Admission), Refusal> {
        let (client, server) = (hello.protocol, PROTOCOL);
        let protocol = (server.agree(client)).ok_or(Refusal::Protocol { client, server })?;
        let shared = self.game.admit(&hello.game).map_err(Refusal::Game)?;
        let shared = self.state_fields[..shared].iter();
        let state_bytes = shared.map(|field| field.bytes as u16).sum();
        let claims = self.redeemer.redeem(now, &hello.token)?;
        if !has_room(claims.player) {
            return Err(Refusal::Full);
        }
        // The token's nonce comes from the join service, so a client cannot choose its id.
        let id = secret.derive(&[b"connection id", &claims.nonce]).0;
        let connection = ConnectionId(u64::from_le_bytes(std::array::from_fn(|index| id[index])));
        let mut welcome = self.welcome.clone();
        (welcome.protocol, welcome.state_bytes) = (protocol, state_bytes);
        (welcome.player, welcome.seat) = (claims.player, claims.seat);
        (welcome.connection, welcome.now) = (connection, now);
        Ok((
            welcome,
            Admission {
                connection,
                secret,
                claims,
                past: Past::New,
                state_bytes,
                is_contested: false,
                check_record: self.check_record,
            },
        ))
    }
}
