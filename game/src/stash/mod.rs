//! A player's stash: durable bytes that only it sees, and transfers between them and objects.

mod custody;

use std::time::Duration;

use myriad_proto::EntityId;
use myriad_proto::session::ServerMessage;
use myriad_proto::stash::{Mark, Stash};
use myriad_world_db::{Answer, Condition, Error, Object, Request, StashRequest};

pub(crate) use self::custody::Custody;
use self::custody::Turn;
use crate::host::Command;
use crate::{ActionError, Game, World};

/// How often one change is tried, while others get to its object first.
const MAX_ATTEMPTS: usize = 32;
/// How long, and how often, storage is asked what became of a write that went unanswered.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(30);
const SETTLE_RETRY: Duration = Duration::from_millis(100);
/// How often a stash that could not be opened is tried again, for its client's sake.
const SHOW_RETRY: Duration = Duration::from_secs(1);

/// An object's id, what it becomes, and the condition for that.
type ObjectWrite = Box<(EntityId, Option<Object>, Condition)>;

/// A player's calls are served one at a time, in the order in which they were first polled.
impl<G: Game> World<G> {
    /// The player's stash, which is empty until it is first written. See [`Game::HAS_STASH`].
    pub async fn stash(&self) -> Result<Vec<u8>, ActionError> {
        let turn = Turn::take(self).await?;
        Ok(self.open_stash(&turn).await?.bytes)
    }

    /// Changes the player's stash alone, as [`World::transfer`] does.
    pub async fn change_stash<T, E>(
        &self,
        mut change: impl FnMut(&mut Vec<u8>) -> Result<T, E>,
    ) -> Result<Result<T, E>, ActionError> {
        self.transact(None, |bytes, _| change(bytes)).await
    }

    /// Changes the player's stash and the object `id` together, or neither, whichever server dies.
    ///
    /// `change` gets a copy of each, with `None` for no object. It may create, alter or remove the
    /// object, or decline by returning `Err`. It runs again if someone else writes the object first,
    /// so it should do nothing else.
    ///
    /// `Ok(Ok(_))` is committed. After [`Error::Unknown`], both changed or neither did: storage was
    /// out of reach for 30 s, or another server has the player. After any other result, neither did.
    pub async fn transfer<T, E>(
        &self,
        id: EntityId,
        change: impl FnMut(&mut Vec<u8>, &mut Option<Object>) -> Result<T, E>,
    ) -> Result<Result<T, E>, ActionError> {
        self.transact(Some(id), change).await
    }

    async fn transact<T, E>(
        &self,
        id: Option<EntityId>,
        mut change: impl FnMut(&mut Vec<u8>, &mut Option<Object>) -> Result<T, E>,
    ) -> Result<Result<T, E>, ActionError> {
        let turn = Turn::take(self).await?;
        let mut failure = None;
        for _ in 0..MAX_ATTEMPTS {
            let epoch = self.caller.epoch.get();
            match self.attempt(&turn, id, &mut change).await {
                Ok(Some(outcome)) => return Ok(outcome),
                Ok(None) => {}
                Err(error @ Error::Conflict { .. }) => failure = Some(error),
                // Its client has reconnected meanwhile.
                Err(Error::StaleEpoch(_)) if self.caller.epoch.get() != epoch => {}
                Err(error) => return Err(error.into()),
            }
        }
        let lost = Error::Storage("write after write went unanswered".into());
        Err(failure.unwrap_or(lost).into())
    }

    /// `None` if the write was lost, and has been voided.
    async fn attempt<T, E>(
        &self,
        turn: &Turn<'_, G>,
        id: Option<EntityId>,
        change: &mut impl FnMut(&mut Vec<u8>, &mut Option<Object>) -> Result<T, E>,
    ) -> Result<Option<Result<T, E>>, Error> {
        let stash = self.open_stash(turn).await?;
        let record = match id {
            Some(id) => self.read(Request::Get(id)).await?.into_object()?,
            None => None,
        };
        let condition = (record.as_ref()).map_or(Condition::Absent, |record| {
            Condition::Version(record.version)
        });
        let before = record.map(|record| record.object);
        let (mut bytes, mut object) = (stash.bytes.clone(), before.clone());
        let outcome = change(&mut bytes, &mut object);
        if outcome.is_err() || (bytes == stash.bytes && object == before) {
            return Ok(Some(outcome));
        }
        let object = id.map(|id| Box::new((id, object, condition)));
        let is_committed = self.write_stash(turn, stash, bytes, object).await?;
        Ok(is_committed.then_some(outcome))
    }

    async fn write_stash(
        &self,
        turn: &Turn<'_, G>,
        old: Stash,
        bytes: Vec<u8>,
        object: Option<ObjectWrite>,
    ) -> Result<bool, Error> {
        let (version, key) = (old.mark.version, old.mark.key ^ self.random().max(1));
        let mark = Mark {
            epoch: self.caller.epoch.get(),
            version: version + 1,
            key,
        };
        let write = StashRequest::Write {
            version,
            key,
            bytes: bytes.clone(),
            object,
        };
        // Set first, so that if this task is dropped, the next to use the stash settles the write.
        turn.doubt(mark.version);
        match self.ask(Request::Stash(Box::new(write))).await {
            Ok(_) => self.show(turn, Stash { mark, bytes }),
            Err(Error::Unknown) => {
                let settled = self.settle(turn).await?;
                return settled.shows(version, key).ok_or(Error::Unknown);
            }
            Err(error) => {
                turn.keep(old);
                return Err(error);
            }
        }
        Ok(true)
    }

    /// Voids the write that is in doubt, unless it was committed, and reads what is there.
    async fn settle(&self, turn: &Turn<'_, G>) -> Result<Mark, Error> {
        let deadline = self.now() + SETTLE_TIMEOUT;
        loop {
            match self.open_stash(turn).await {
                Ok(stash) => return Ok(stash.mark),
                Err(error) if is_final(&error) || self.now() >= deadline => {
                    return Err(Error::Unknown);
                }
                Err(_) => self.sleep(SETTLE_RETRY).await,
            }
        }
    }

    /// The stash as committed. Storage is asked once in each epoch, and after each doubt.
    async fn open_stash(&self, turn: &Turn<'_, G>) -> Result<Stash, Error> {
        loop {
            let epoch = self.caller.epoch.get();
            let least_version = match turn.copy(epoch) {
                Ok(stash) => return Ok(stash),
                Err(least_version) => least_version,
            };
            let open = Request::Stash(Box::new(StashRequest::Open { least_version }));
            match self.read(open).await {
                Ok(Answer::Stash(stash)) if stash.mark.epoch == epoch => self.show(turn, stash),
                Ok(_) => return Err(Error::Invalid("the answer is not this stash".into())),
                Err(Error::StaleEpoch(_)) if self.caller.epoch.get() != epoch => {}
                Err(error) => return Err(error),
            }
        }
    }

    fn show(&self, turn: &Turn<'_, G>, stash: Stash) {
        self.command(Command::Send(ServerMessage::Stash(stash.bytes.clone())));
        turn.keep(stash);
    }

    /// Gets the client its stash, with no help from game code, as soon as storage allows.
    pub(crate) async fn show_stash(&self) -> Result<(), ActionError> {
        let custody = self.caller.stash.get().ok_or(ActionError::NoStash)?;
        if custody.is_being_shown.replace(true) {
            return Ok(());
        }
        let outcome = loop {
            match self.stash().await {
                Err(ActionError::Database(error)) if !is_final(&error) => {
                    self.sleep(SHOW_RETRY).await;
                }
                outcome => break outcome,
            }
        };
        custody.is_being_shown.set(false);
        outcome.map(drop)
    }

    /// A call that changes nothing, and so is never in doubt. A repeated one of a void epoch is the
    /// only kind that the database answers with `Unknown`.
    async fn read(&self, request: Request) -> Result<Answer, Error> {
        self.ask(request).await.map_err(|error| match error {
            Error::Unknown => Error::StaleEpoch(self.player()),
            other => other,
        })
    }

    async fn ask(&self, request: Request) -> Result<Answer, Error> {
        self.call(request).await.map_err(|error| match error {
            ActionError::Database(error) => error,
            other => Error::Invalid(other.to_string().into()),
        })
    }
}

/// Whether asking again is of no use.
const fn is_final(error: &Error) -> bool {
    matches!(error, Error::StaleEpoch(_) | Error::Invalid(_))
}
