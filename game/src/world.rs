//! The handle through which server-side game code reaches the world.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use futures_channel::oneshot;
use myriad_proto::fields::Value;
use myriad_proto::session::{Finding, Impact, MAX_MESSAGE_BYTES, ServerMessage, Verdict};
use myriad_proto::{EntityId, EventKey, InputNumber, Layers, Ray, WorldTime};
use myriad_world_db::{
    Answer, Condition, Effect, EntityKind, Error, Event, Hit, Object, Query, Record, Request,
    Version, When,
};

use crate::host::{Caller, Command, Shared};
use crate::{DAMAGE_EVENT, Damage, Game, Injury, Level, Setup};

/// Why server-side game code could not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ActionError {
    /// The database refused, or did not answer.
    #[error(transparent)]
    Database(#[from] Error),
    /// The player has been dead for too long to do damage.
    #[error("the player is dead")]
    Dead,
    /// Actors and spectators have no stash, and nor does anyone unless [`Game::HAS_STASH`].
    #[error("only a player has a stash, and only if `Game::HAS_STASH` is true")]
    NoStash,
    /// The worker already runs as many actors as it may, which is this many.
    #[error("a worker runs at most {0} actors")]
    TooManyActors(usize),
}

/// The world, as one actor, or one action or hook of one player, sees it.
pub struct World<G: Game> {
    pub(crate) shared: Rc<Shared<G>>,
    pub(crate) caller: Rc<Caller>,
    pub(crate) input: InputNumber,
    pub(crate) seen: When,
    /// Whether the next ray is an audited shot's. Any other could show a client what it may not see.
    pub(crate) owes_verdict: Cell<bool>,
}

impl<G: Game> World<G> {
    /// Whose action or hook this is. In an actor's code it is the actor: see [`World::owner`].
    pub fn player(&self) -> EntityId {
        self.caller.player
    }

    /// What the studio's backend put in the player's token.
    pub fn claims(&self) -> &[u8] {
        &self.caller.claims
    }

    /// World time.
    pub fn now(&self) -> WorldTime {
        self.shared.now.get()
    }

    /// For an action, the moment on the player's screen, within the rewind cap. For a hook, now.
    pub const fn seen(&self) -> When {
        self.seen
    }

    /// The level.
    pub fn level(&self) -> &Level {
        self.shared.setup.level()
    }

    /// The game, its level and its hitboxes.
    pub fn setup(&self) -> &Setup<G> {
        &self.shared.setup
    }

    /// A random number. In the simulator it follows from the seed.
    pub fn random(&self) -> u64 {
        self.shared.random()
    }

    /// Waits for at least `duration`.
    pub async fn sleep(&self, duration: Duration) {
        // The sender is dropped only with the server, which then polls nothing.
        let _ = self.shared.alarm(self.now() + duration).await;
    }

    /// Any query, or any read or write of an object.
    pub async fn call(&self, request: impl Into<Request>) -> Result<Answer, ActionError> {
        let (reply, answer) = oneshot::channel();
        self.command(Command::Call(request.into(), reply));
        Ok(answer.await.unwrap_or(Err(Error::Unknown))?)
    }

    /// Reads an object.
    pub async fn get(&self, id: EntityId) -> Result<Option<Record>, ActionError> {
        Ok(self.call(Request::Get(id)).await?.into_object()?)
    }

    /// Creates, changes or moves an object. For a [durable](Object::durable) one, it returns once
    /// storage has committed the write.
    pub async fn put(
        &self,
        id: EntityId,
        object: Object,
        condition: Condition,
    ) -> Result<Version, ActionError> {
        let put = Request::Put {
            id,
            object,
            condition,
        };
        Ok(self.call(put).await?.into_version()?)
    }

    /// Removes an object and returns it. Of several callers, only one gets it.
    pub async fn delete(
        &self,
        id: EntityId,
        condition: Condition,
    ) -> Result<Option<Record>, ActionError> {
        Ok(self
            .call(Request::Delete { id, condition })
            .await?
            .into_object()?)
    }

    /// The first entity on `ray` at the moment [seen](World::seen), other than the player itself.
    /// The level blocks the ray.
    pub async fn raycast(&self, ray: Ray) -> Result<Option<Hit>, ActionError> {
        self.raycast_on(ray, Layers::ALL).await
    }

    /// The same, among the entities in `layers`.
    pub async fn raycast_on(&self, ray: Ray, layers: Layers) -> Result<Option<Hit>, ActionError> {
        ray.validate().map_err(Error::from)?;
        let (ray, owes_verdict) = (self.setup().clip(ray), self.owes_verdict.take());
        let query = Query::raycast(ray)
            .on(layers)
            .at(self.seen)
            .ignoring(self.player());
        let found = (self.call(query).await).and_then(|answer| Ok(answer.into_hit()?));
        if owes_verdict {
            self.send_verdict(ray, &found);
        }
        found
    }

    #[cold]
    fn send_verdict(&self, ray: Ray, found: &Result<Option<Hit>, ActionError>) {
        let (When::Moment(moment), true) = (self.seen, self.caller.is_audited.get()) else {
            return;
        };
        let impact = |hit: &Hit| Impact {
            id: hit.id,
            pose: hit.pose,
            hitbox: hit.hitbox,
            distance: hit.distance,
        };
        let finding = match found {
            Ok(Some(hit)) if hit.kind == EntityKind::Player => Finding::Player(impact(hit)),
            Ok(Some(hit)) => Finding::Object(hit.distance),
            Ok(None) => Finding::Miss,
            Err(_) => Finding::Failed,
        };
        self.command(Command::Send(ServerMessage::Verdict(Box::new(Verdict {
            input: self.input,
            moment,
            ray,
            finding,
        }))));
    }

    /// Damages a player or an actor, wherever it is served, exactly once. After [`Error::Unknown`] it may
    /// or may not have been applied.
    pub async fn damage(&self, target: EntityId, damage: Damage) -> Result<Injury, ActionError> {
        let event = self.damage_event(damage)?;
        Ok(injury(
            self.call(Request::Event { target, event })
                .await?
                .into_outcome()?,
        )?)
    }

    /// Sends one of the game's own events to a player, exactly once, and returns the reply. `kind`
    /// is any but [`DAMAGE_EVENT`].
    pub async fn event(
        &self,
        target: EntityId,
        kind: u16,
        payload: Vec<u8>,
    ) -> Result<Vec<u8>, ActionError> {
        if kind == DAMAGE_EVENT {
            return Err(
                Error::Invalid("an event's kind must not be 0, which is damage".into()).into(),
            );
        }
        let event = self.keyed(kind, payload);
        Ok(self
            .call(Request::Event { target, event })
            .await?
            .into_outcome()?)
    }

    /// The player's state as it is now, with this code's earlier updates. An actor has none, nor
    /// has a player who has left.
    pub async fn state(&self) -> Option<G::State> {
        let (reply, state) = oneshot::channel();
        self.command(Command::Read(reply));
        state.await.ok().flatten()
    }

    /// Changes the player's own state, through [`Game::update`].
    pub fn update(&self, update: G::Update) {
        self.command(Command::Update(update));
    }

    /// Shows something brief to viewers nearby, or to the effect's audience.
    pub fn effect(&self, effect: Effect) -> Result<(), ActionError> {
        effect.validate()?;
        self.command(Command::Effect(effect));
        Ok(())
    }

    /// Sends a reliable message of up to 16 KiB to the player's client, if one is connected.
    pub fn send(&self, message: Vec<u8>) -> Result<(), ActionError> {
        Error::check_limit("message bytes", message.len(), MAX_MESSAGE_BYTES)?;
        self.command(Command::Send(ServerMessage::Game(message)));
        Ok(())
    }

    /// Tells the player's client that this action's shot hit `target`, for its hit marker.
    pub fn confirm_hit(&self, target: EntityId) {
        self.command(Command::Send(ServerMessage::Hit {
            input: self.input,
            target,
        }));
    }

    /// Removes the player from the world and disconnects its client.
    pub fn kick(&self) {
        self.command(Command::Kick);
    }

    pub(crate) fn command(&self, command: Command<G>) {
        self.shared
            .commands
            .borrow_mut()
            .push_back((self.caller.clone(), command));
    }

    fn damage_event(&self, damage: Damage) -> Result<Event, ActionError> {
        if self
            .caller
            .harmless_from
            .get()
            .is_some_and(|time| self.now() >= time)
        {
            return Err(ActionError::Dead);
        }
        let mut payload = vec![0; Damage::BYTES];
        damage.pack(&mut payload);
        let owner = self.owner().filter(|owner| *owner != self.player());
        payload.extend(owner.iter().flat_map(|owner| owner.0.to_le_bytes()));
        Ok(self.keyed(DAMAGE_EVENT, payload))
    }

    fn keyed(&self, kind: u16, payload: Vec<u8>) -> Event {
        let call = self
            .caller
            .calls
            .replace(self.caller.calls.get().wrapping_add(1));
        let key = EventKey {
            caller: self.player(),
            epoch: self.caller.epoch.get(),
            input: self.input,
            call,
        };
        Event { key, kind, payload }
    }
}

fn injury(reply: Vec<u8>) -> Result<Injury, Error> {
    Injury::unpack(&reply).ok_or(Error::Unknown)
}
