//! A login and the connection that follows it, for any game, behind one trait.

use std::collections::VecDeque;
use std::fmt::Display;
use std::sync::Arc;

use myriad_client::driver::{
    Connection, Link, LoggingIn, LoginError, Network, RecordingFile, SendError,
};
use myriad_client::recording::RecordingOptions;
use myriad_client::view::View;
use myriad_client::{Client, Notice, Options, Relink, Statistics};
use myriad_game::{Level, Setup};
use myriad_proto::session::DisconnectReason;
use myriad_proto::token::Grant;
use myriad_proto::{EntityId, Pose};

use crate::Exported;
use crate::connection::{MyriadConnection, MyriadPhase, MyriadReason};
use crate::event::{MyriadEvent, MyriadEventKind};
use crate::grant_box::GrantBox;
use crate::memory::{Source, Target};
use crate::status::{Failure, MyriadStatus, Outcome, invalid};

/// What a session starts from.
pub(crate) struct Plan {
    pub(crate) grant: Grant,
    pub(crate) options: Options,
    pub(crate) rejoin: bool,
    /// `None` for the server's generated world.
    pub(crate) level: Option<Arc<Level>>,
}

/// The parts of a connected client that are the same in every game.
pub(crate) struct Sight<'a> {
    pub(crate) player: EntityId,
    pub(crate) pose: Pose,
    pub(crate) level: &'a Level,
    pub(crate) view: Option<&'a View>,
    pub(crate) statistics: Statistics,
}

pub(crate) trait Session: Send {
    fn log_in(&mut self, grant: Grant);
    fn offer_grant(&mut self, grant: Grant) -> MyriadStatus;
    fn connection(&self) -> MyriadConnection;
    fn poll(&mut self) -> Outcome<Option<MyriadEvent>>;
    fn frame(&mut self, input: Source<'_>) -> Outcome;
    fn next_action(&mut self, action: Target<'_>) -> MyriadStatus;
    fn state(&self, state: Target<'_>) -> MyriadStatus;
    fn shallow(&self, entity: EntityId, shallow: Target<'_>) -> MyriadStatus;
    fn sight(&self) -> Option<Sight<'_>>;
    fn set_camera(&mut self, camera: Pose) -> MyriadStatus;
    fn send(&self, message: &[u8]) -> Outcome;
    fn record(&mut self, path: &str) -> Outcome;
    fn stop_recording(&mut self) -> Outcome;
    fn leave(&mut self);
}

/// Why a login failed or a connection ended, for a program and for a person.
struct Ending(MyriadReason, Failure);

impl From<LoginError> for Ending {
    fn from(error: LoginError) -> Self {
        let reason = MyriadReason::from(&error);
        let remedy = match reason {
            MyriadReason::Game => "; the name, the version and the structs' sizes must all match",
            _ => "",
        };
        let failure = MyriadStatus::Login.because(format_args!("{error}{remedy}"));
        Self(reason, failure)
    }
}

impl From<DisconnectReason> for Ending {
    fn from(reason: DisconnectReason) -> Self {
        Self(reason.into(), MyriadStatus::Disconnected.because(reason))
    }
}

fn wrong_level(cause: impl Display) -> Ending {
    Ending(MyriadReason::Level, MyriadStatus::Level.because(cause))
}

pub(crate) struct Typed<G: Exported> {
    game: G,
    options: Options,
    level: Option<Arc<Level>>,
    login: Option<LoggingIn>,
    /// What became of the last login, if it is over.
    ending: Option<Ending>,
    /// `None` unless the client is to rejoin.
    grants: Option<GrantBox>,
    connection: Option<Connection<G>>,
    /// Whether `Playing` has been given since the last login.
    announced: bool,
    /// Those of the last frame.
    actions: VecDeque<G::CAction>,
    /// The bytes of the last event.
    data: Vec<u8>,
    network: Network,
}

impl<G: Exported> Typed<G> {
    pub(crate) fn start(game: G, plan: Plan) -> Outcome<Self> {
        game.rig().map_err(invalid)?;
        let network = Network::new().map_err(|error| MyriadStatus::System.because(error))?;
        Ok(Self {
            game,
            options: plan.options,
            level: plan.level,
            login: Some(network.log_in::<G>(plan.grant)),
            ending: None,
            grants: plan.rejoin.then(GrantBox::default),
            connection: None,
            announced: false,
            actions: VecDeque::new(),
            data: Vec::new(),
            network,
        })
    }

    fn admit(&mut self, login: Result<Link, LoginError>) -> Result<(), Ending> {
        let mut link = login?;
        if let Some(grants) = self.grants.clone() {
            link.rejoin_with(move || grants.clone().ask());
        }
        self.announced = false;
        if let Some(connection) = &mut self.connection {
            return connection.reconnect(link).map_err(wrong_level);
        }
        let level = (self.level.clone()).or_else(|| link.generated_level().map(Arc::new));
        let level = level.ok_or_else(|| {
            wrong_level(
                "the server runs a level from a file; load it with myriad_level_load and give it in the options",
            )
        })?;
        let setup = Setup::new(self.game.clone(), level)
            .map_err(|error| Ending(MyriadReason::Other, invalid(error)))?;
        self.connection = Some(Connection::new(link, setup, self.options).map_err(wrong_level)?);
        Ok(())
    }

    fn client(&self) -> Option<&Client<G>> {
        self.connection.as_ref().map(Connection::client)
    }

    fn relinking(&self) -> Option<Relink> {
        self.connection.as_ref()?.relinking()
    }

    /// The box for grants, while one is of use.
    fn open_grants(&self) -> Option<&GrantBox> {
        let is_seeking = matches!(self.relinking(), Some(Relink::Rejoined(_)));
        self.grants
            .as_ref()
            .filter(|_| is_seeking && self.login.is_none() && self.ending.is_none())
    }

    fn next_request(&self) -> Option<MyriadEvent> {
        let Some(grants) = self.open_grants() else {
            // A grant that was left over would be stale by the next mishap.
            self.grants.as_ref()?.clear();
            return None;
        };
        (grants.take_request()).then(|| MyriadEvent::new(MyriadEventKind::GrantWanted))
    }

    fn carrying(&mut self, kind: MyriadEventKind, data: Vec<u8>) -> MyriadEvent {
        self.data = data;
        MyriadEvent {
            data: self.data.as_ptr(),
            data_size: self.data.len(),
            ..MyriadEvent::new(kind)
        }
    }

    fn next_notice(&mut self) -> Option<MyriadEvent> {
        while let Some(connection) = &mut self.connection {
            let notice = match connection.poll() {
                Ok(Some(notice)) => notice,
                Err(reason) if self.login.is_none() => {
                    self.ending = Some(reason.into());
                    break;
                }
                Ok(None) | Err(_) => break,
            };
            return Some(match notice {
                Notice::Hit(target) => about(MyriadEventKind::Hit, target),
                Notice::Message(bytes) => self.carrying(MyriadEventKind::Message, bytes),
                Notice::RuleBook(_) => {
                    let book = connection.rule_book().map(|book| book.bytes().to_vec());
                    self.carrying(MyriadEventKind::RuleBook, book.unwrap_or_default())
                }
                Notice::Stash => {
                    let stash = connection.client().stash().map(<[u8]>::to_vec);
                    self.carrying(MyriadEventKind::Stash, stash.unwrap_or_default())
                }
                Notice::Relinked(_) => MyriadEvent::new(MyriadEventKind::Relinked),
                _ => continue,
            });
        }
        None
    }

    fn next_sighting(&mut self) -> Option<MyriadEvent> {
        let client = self.connection.as_mut()?.client_mut();
        if client.is_playing() && !std::mem::replace(&mut self.announced, true) {
            return Some(about(MyriadEventKind::Playing, client.player()));
        }
        let effect = client.view_mut()?.poll_effect()?;
        Some(MyriadEvent {
            effect: effect.kind.into(),
            position: effect.position.into(),
            ..self.carrying(MyriadEventKind::Effect, effect.payload)
        })
    }
}

fn about(kind: MyriadEventKind, entity: EntityId) -> MyriadEvent {
    MyriadEvent {
        entity: entity.0,
        ..MyriadEvent::new(kind)
    }
}

impl<G: Exported> Session for Typed<G> {
    fn log_in(&mut self, grant: Grant) {
        (self.login, self.ending) = (Some(self.network.log_in::<G>(grant)), None);
    }

    fn offer_grant(&mut self, grant: Grant) -> MyriadStatus {
        self.open_grants().map_or(MyriadStatus::Empty, |grants| {
            grants.put(grant);
            MyriadStatus::Ok
        })
    }

    fn connection(&self) -> MyriadConnection {
        let (phase, reason) = match (&self.ending, self.relinking()) {
            (Some(Ending(reason, _)), _) => (MyriadPhase::Ended, *reason),
            _ if self.login.is_some() => (MyriadPhase::Joining, MyriadReason::None),
            (None, Some(cause)) => (MyriadPhase::Relinking, cause.into()),
            _ if self.announced => (MyriadPhase::Playing, MyriadReason::None),
            _ => (MyriadPhase::Joining, MyriadReason::None),
        };
        MyriadConnection::new(phase, reason)
    }

    fn poll(&mut self) -> Outcome<Option<MyriadEvent>> {
        if let Some(login) = self.login.as_mut().and_then(LoggingIn::check) {
            self.login = None;
            self.ending = self.admit(login).err();
        }
        if self.ending.is_none()
            && let Some(event) = self.next_notice()
        {
            return Ok(Some(event));
        }
        let request = self.next_request();
        match &self.ending {
            Some(Ending(_, failure)) => Err(failure.clone()),
            None => Ok(request.or_else(|| self.next_sighting())),
        }
    }

    fn frame(&mut self, input: Source<'_>) -> Outcome {
        let input = G::import_input(&input.read()?);
        self.actions.clear();
        let connection = self.connection.as_mut();
        let Some(actions) = connection.and_then(|connection| connection.frame(|_| input)) else {
            return Ok(MyriadStatus::Empty);
        };
        self.actions.extend(actions.iter().map(G::export_action));
        Ok(MyriadStatus::Ok)
    }

    fn next_action(&mut self, action: Target<'_>) -> MyriadStatus {
        action.offer(self.actions.pop_front())
    }

    fn state(&self, state: Target<'_>) -> MyriadStatus {
        state.offer(self.client().map(|client| G::export_state(client.state())))
    }

    fn shallow(&self, entity: EntityId, shallow: Target<'_>) -> MyriadStatus {
        let seen = self.client().and_then(|client| client.view()?.get(entity));
        shallow.offer(seen.and_then(|seen| Some(G::export_shallow(&seen.fields()?))))
    }

    fn sight(&self) -> Option<Sight<'_>> {
        self.client().map(|client| Sight {
            player: client.player(),
            pose: client.pose(),
            level: client.setup().level(),
            view: client.view(),
            statistics: client.statistics(),
        })
    }

    fn set_camera(&mut self, camera: Pose) -> MyriadStatus {
        let Some(connection) = &mut self.connection else {
            return MyriadStatus::Empty;
        };
        connection.client_mut().set_camera(camera);
        MyriadStatus::Ok
    }

    fn send(&self, message: &[u8]) -> Outcome {
        let Some(connection) = &self.connection else {
            return Err(MyriadStatus::Disconnected.because("the client has not logged in"));
        };
        match connection.send_message(message) {
            Ok(()) => Ok(MyriadStatus::Ok),
            Err(error @ SendError::Backlog) => Err(MyriadStatus::Busy.because(error)),
            Err(error @ SendError::Ended) => Err(MyriadStatus::Disconnected.because(error)),
            Err(error) => Err(invalid(error)),
        }
    }

    fn record(&mut self, path: &str) -> Outcome {
        self.stop_recording()?;
        let Some(connection) = &mut self.connection else {
            return Err(MyriadStatus::Disconnected.because("the client has not logged in"));
        };
        let file = RecordingFile::create(path).map_err(|e| MyriadStatus::System.because(e))?;
        connection.record(file, RecordingOptions::default());
        Ok(MyriadStatus::Ok)
    }

    fn stop_recording(&mut self) -> Outcome {
        let Some(closing) = self
            .connection
            .as_mut()
            .and_then(Connection::stop_recording)
        else {
            return Ok(MyriadStatus::Empty);
        };
        closing
            .wait()
            .map_err(|e| MyriadStatus::System.because(e))?;
        Ok(MyriadStatus::Ok)
    }

    fn leave(&mut self) {
        if let Some(connection) = self.connection.take() {
            connection.leave();
        }
    }
}
