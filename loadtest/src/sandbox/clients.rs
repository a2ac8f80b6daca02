//! Players coming and going, what they do, and what they are shown.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use myriad_client::recording::RecordingOptions;
use myriad_client::view::View;
use myriad_client::{Client, Notice};
use myriad_fleet::join::JoinRequest;
use myriad_game::Game;
use myriad_proto::packet::Secret;
use myriad_proto::session::{ClientMessage, DisconnectReason};
use myriad_proto::{EntityId, token};
use rand::Rng;

use super::Sandbox;
use super::seat::{Seat, Session};

const FIRST_ADDRESS: u32 = Ipv4Addr::new(10, 0, 0, 0).to_bits();
const JOIN_LIMIT: Duration = Duration::from_secs(10);

impl<G: Game> Sandbox<G> {
    /// Logs a player in with a new client, in place of any that it has, and runs until it plays.
    #[track_caller]
    pub fn join(&mut self, player: EntityId) {
        self.admit(JoinRequest::new(player));
    }

    /// The same, with the studio's claims in its token.
    #[track_caller]
    pub fn join_with_claims(&mut self, player: EntityId, claims: &str) {
        let mut request = JoinRequest::new(player);
        request.claims = claims.to_owned();
        self.admit(request);
    }

    /// The same, for a spectator.
    #[track_caller]
    pub fn spectate(&mut self, spectator: EntityId) {
        let mut request = JoinRequest::new(spectator);
        request.seat = token::Seat::Spectator;
        self.admit(request);
    }

    /// Has a client say goodbye, so that its player leaves the world at once.
    #[track_caller]
    pub fn leave(&mut self, player: EntityId) {
        let (server, connection) = {
            let session = &self.seat(player).session;
            (session.server, session.connection)
        };
        let host = &mut self.cluster.players[server];
        if host.mailbox.paused_until <= self.now {
            (host.core).disconnect(self.now, connection, DisconnectReason::Left);
        }
        self.seats.remove(&player);
    }

    /// Has a client vanish without a word. Its avatar stays a while.
    #[track_caller]
    pub fn unplug(&mut self, player: EntityId) {
        self.seats.remove(&player).expect("it has not joined");
    }

    /// Has a player give this input from now on.
    #[track_caller]
    pub fn hold(&mut self, player: EntityId, input: G::Input) {
        self.script(player, move |_| input);
    }

    /// Has a player give this input once, after any that it has yet to give.
    #[track_caller]
    pub fn press(&mut self, player: EntityId, input: G::Input) {
        self.seat_mut(player).presses.push_back(input);
    }

    /// Has `script` give a player's input in each frame, 100 times a second.
    #[track_caller]
    pub fn script(
        &mut self,
        player: EntityId,
        script: impl FnMut(&Client<G>) -> G::Input + 'static,
    ) {
        self.seat_mut(player).script = Box::new(script);
    }

    /// Has a client send a reliable message, for [`Game::on_message`].
    #[track_caller]
    pub fn send(&mut self, player: EntityId, message: impl Into<Vec<u8>>) {
        let arrival = self.now + self.network.round_trip / 2;
        (self.seat_mut(player)).send(arrival, ClientMessage::Game(message.into()));
    }

    /// Holds up the reliable messages that a client is sent from now on, for `duration`.
    #[track_caller]
    pub fn hold_up_messages(&mut self, player: EntityId, duration: Duration) {
        let until = self.now + duration;
        let seat = self.seat_mut(player);
        seat.stream_until = seat.stream_until.max(until);
    }

    /// Has a client start a recording, which [`Client::stop_recording`] returns.
    #[track_caller]
    pub fn start_recording(&mut self, player: EntityId, options: RecordingOptions) {
        let now = self.now;
        let session = &mut self.seat_mut(player).session;
        (session.client).start_recording(now, &session.welcome, options);
    }

    /// A player's client.
    #[track_caller]
    pub fn client(&self, player: EntityId) -> &Client<G> {
        &self.seat(player).session.client
    }

    /// The same, for its settings and its effects.
    #[track_caller]
    pub fn client_mut(&mut self, player: EntityId) -> &mut Client<G> {
        &mut self.seat_mut(player).session.client
    }

    /// What a player's screen shows.
    #[track_caller]
    pub fn view(&self, player: EntityId) -> &View {
        self.client(player).view().expect("it has one")
    }

    /// The notices that a client has had since the last call.
    #[track_caller]
    pub fn take_notices(&mut self, player: EntityId) -> Vec<Notice> {
        std::mem::take(&mut self.seat_mut(player).notices)
    }

    /// Why the server ended a player's connection, if it has.
    #[track_caller]
    pub fn disconnect_reason(&self, player: EntityId) -> Option<DisconnectReason> {
        self.seat(player).session.ended
    }

    /// Every packet and reliable message that a client has received since the last call, decrypted.
    /// The first call starts keeping them.
    #[track_caller]
    pub fn take_plaintext(&mut self, player: EntityId) -> Vec<Vec<u8>> {
        (self.seat_mut(player).plaintext.replace(Vec::new())).unwrap_or_default()
    }

    #[track_caller]
    pub(super) fn seat(&self, player: EntityId) -> &Seat<G> {
        self.seats.get(&player).expect("it has not joined")
    }

    #[track_caller]
    fn seat_mut(&mut self, player: EntityId) -> &mut Seat<G> {
        self.seats.get_mut(&player).expect("it has not joined")
    }

    #[track_caller]
    fn admit(&mut self, request: JoinRequest) {
        let (player, mut session) = (request.player, None);
        let earlier = self.seats.remove(&player);
        self.run_until(JOIN_LIMIT, |sandbox| {
            session = sandbox.log_in(&request);
            session.is_some()
        });
        self.logins += 1;
        let address = SocketAddr::from((Ipv4Addr::from_bits(FIRST_ADDRESS + self.logins), 1024));
        let mut seat = Seat::new(self.now, session.expect("it was awaited"), address);
        seat.plaintext = earlier.and_then(|earlier| earlier.plaintext);
        self.seats.insert(player, seat);
        self.run_until(JOIN_LIMIT, |sandbox| sandbox.client(player).is_playing());
    }

    fn log_in(&mut self, request: &JoinRequest) -> Option<Session<G>> {
        let secret = Secret(self.rng.random());
        let login = self.cluster.log_in(self.now, request, secret)?;
        let client = Client::new(
            self.now,
            self.setup.clone(),
            Default::default(),
            &login.welcome,
            login.server,
            &login.secret,
        );
        Some(Session {
            client: client.expect("clients and servers share one level and checked settings"),
            server: login.server.port().into(),
            connection: login.welcome.connection,
            welcome: login.welcome,
            ended: None,
        })
    }

    /// Logs in again those whose draining server has let go of them.
    pub(super) fn finish_moves(&mut self) {
        let is_free = |(&player, seat): (&EntityId, &Seat<G>)| {
            let has_moved = seat.session.ended == Some(DisconnectReason::Moved);
            let old = &self.cluster.players[seat.session.server];
            (has_moved && (old.mailbox.is_dead() || !old.core.has_avatar(player))).then_some(player)
        };
        for player in Vec::from_iter(self.seats.iter().filter_map(is_free)) {
            if let Some(mut session) = self.log_in(&JoinRequest::new(player)) {
                let seat = self.seat_mut(player);
                session.client.take_over(&mut seat.session.client);
                seat.session = session;
            }
        }
    }
}
