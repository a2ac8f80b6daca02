//! A login and the connection that follows it, for any game, behind one trait.

use std::collections::VecDeque;
use std::sync::Arc;

use myriad_client::driver::{
    Connection, Link, LoggingIn, LoginError, Network, RecordingFile, SendError,
};
use myriad_client::recording::RecordingOptions;
use myriad_client::view::View;
use myriad_client::{Client, Notice, Options, Statistics};
use myriad_game::{Level, Setup};
use myriad_proto::token::Grant;
use myriad_proto::{EntityId, Pose};

use crate::Exported;
use crate::event::{MyriadEvent, MyriadEventKind};
use crate::memory::{Source, Target};
use crate::status::{Failure, MyriadStatus, Outcome, invalid};

/// What a session starts from.
pub(crate) struct Plan {
    pub(crate) grant: Grant,
    pub(crate) options: Options,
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

pub(crate) struct Typed<G: Exported> {
    game: G,
    options: Options,
    level: Option<Arc<Level>>,
    login: Option<LoggingIn>,
    /// Why the last login failed.
    failure: Option<Failure>,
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
            failure: None,
            connection: None,
            announced: false,
            actions: VecDeque::new(),
            data: Vec::new(),
            network,
        })
    }

    fn admit(&mut self, login: Result<Link, LoginError>) -> Outcome<()> {
        let link = login.map_err(|error| MyriadStatus::Login.because(error))?;
        let unfit = |error| MyriadStatus::Level.because(error);
        self.announced = false;
        if let Some(connection) = &mut self.connection {
            return connection.reconnect(link).map_err(unfit);
        }
        let level = (self.level.clone()).or_else(|| link.generated_level().map(Arc::new));
        let level = level.ok_or_else(|| {
            MyriadStatus::Level.because(
                "the server runs a level from a file; load it with myriad_level_load and give it in the options",
            )
        })?;
        let setup = Setup::new(self.game.clone(), level).map_err(invalid)?;
        self.connection = Some(Connection::new(link, setup, self.options).map_err(unfit)?);
        Ok(())
    }

    fn client(&self) -> Option<&Client<G>> {
        self.connection.as_ref().map(Connection::client)
    }

    fn carrying(&mut self, kind: MyriadEventKind, data: Vec<u8>) -> MyriadEvent {
        self.data = data;
        MyriadEvent {
            data: self.data.as_ptr(),
            data_size: self.data.len(),
            ..MyriadEvent::new(kind)
        }
    }

    fn next_notice(&mut self) -> Outcome<Option<MyriadEvent>> {
        while let Some(connection) = &mut self.connection {
            let notice = match connection.poll() {
                Ok(Some(notice)) => notice,
                Err(reason) if self.login.is_none() => {
                    return Err(MyriadStatus::Disconnected.because(reason));
                }
                Ok(None) | Err(_) => break,
            };
            return Ok(Some(match notice {
                Notice::Hit(target) => about(MyriadEventKind::Hit, target),
                Notice::Message(bytes) => self.carrying(MyriadEventKind::Message, bytes),
                Notice::RuleBook(_) => {
                    let book = connection.rule_book().map(|book| book.bytes().to_vec());
                    self.carrying(MyriadEventKind::RuleBook, book.unwrap_or_default())
                }
                Notice::Relinked(_) => MyriadEvent::new(MyriadEventKind::Relinked),
                _ => continue,
            }));
        }
        Ok(None)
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
        (self.login, self.failure) = (Some(self.network.log_in::<G>(grant)), None);
    }

    fn poll(&mut self) -> Outcome<Option<MyriadEvent>> {
        if let Some(login) = self.login.as_mut().and_then(LoggingIn::check) {
            self.login = None;
            self.failure = self.admit(login).err();
        }
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        Ok(self.next_notice()?.or_else(|| self.next_sighting()))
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
