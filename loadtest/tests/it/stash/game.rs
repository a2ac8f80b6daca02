//! A game of carrying things about. An item is a byte, in a stash or in an object's payload.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{join_all, select};
use myriad_game::prelude::*;
use serde::{Deserialize, Serialize};

/// Stands in a stash for a change that moves no item.
pub(super) const SCRIBBLE: u8 = 0;
/// The claims of a player who leaves a bag behind.
pub(super) const SLEEPER: &str = "sleeper";

fields! {
    pub(super) struct Life {
        1 => is_dead: bool,
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Order {
    /// The last item of an object, which goes with its last.
    Take(EntityId),
    /// The stash's last item, into an object that is made if need be, and whether that is durable.
    Drop(EntityId, bool),
    Die,
    Append(Vec<u8>),
    /// This many one-byte appends, counting up, all at once.
    Flood(u16),
    /// A take that is dropped after this long.
    Grab(EntityId, Duration),
    /// A take whose closure panics half-way.
    Fumble(EntityId),
}

/// Whether the order was carried out, or declined.
pub(super) type Verdict = Result<bool, ActionError>;

/// It tells the test what game code was told, even if its server dies the next moment.
#[derive(Clone, Default)]
pub(super) struct Packrat(pub(super) Arc<Mutex<Vec<Verdict>>>);

pub(super) fn bag(items: &[u8], is_durable: bool) -> Object {
    let mut bag = Object::new(Position::new(5000, 0, 0), Solid::sphere(0.5));
    bag.durable = is_durable;
    bag.with_payload(items)
}

async fn take(world: &World<Packrat>, id: EntityId) -> Verdict {
    let taken = world.transfer(id, |stash, object| {
        stash.extend(object.as_mut().ok_or(())?.payload.pop());
        object.take_if(|object| object.payload.is_empty());
        Ok::<_, ()>(())
    });
    Ok(taken.await?.is_ok())
}

async fn drop_one(world: &World<Packrat>, id: EntityId, is_durable: bool) -> Verdict {
    let dropped = world.transfer(id, |stash, object| {
        let item = stash.pop().ok_or(())?;
        let object = object.get_or_insert_with(|| bag(&[], is_durable));
        object.payload.push(item);
        Ok::<_, ()>(())
    });
    Ok(dropped.await?.is_ok())
}

async fn drop_all(world: &World<Packrat>) -> Verdict {
    let id = EntityId(world.random() >> 2 | 1 << 32);
    let dropped = world.transfer(id, |stash, object| {
        *object = Some(bag(&std::mem::take(stash), true));
        Ok::<_, ()>(())
    });
    Ok(dropped.await?.is_ok())
}

async fn append(world: &World<Packrat>, bytes: &[u8]) -> Verdict {
    let changed = world.change_stash(|stash| {
        stash.extend(bytes);
        Ok::<_, ()>(())
    });
    Ok(changed.await?.is_ok())
}

impl Packrat {
    fn report(&self, verdict: Verdict) {
        self.0.lock().unwrap().push(verdict);
    }
}

impl Game for Packrat {
    type Input = Life;
    type State = Life;
    type Shallow = Life;
    type Action = ();
    type Update = Life;

    const NAME: &'static str = "packrat";
    const VERSION: u32 = 1;
    const HAS_STASH: bool = true;

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([Stance::new(Layers::DEFAULT, [])])
    }

    fn spawn(&self, _: &Level, _: u64) -> Life {
        Life::default()
    }

    fn step(&self, _: &mut Life, _: &Life, _: &mut Step<'_, ()>) {}

    fn idle(&self, last: &Life) -> Life {
        *last
    }

    fn pose(&self, _: &Life) -> Pose {
        Pose::default()
    }

    fn shallow(&self, state: &Life) -> Life {
        *state
    }

    fn is_alive(&self, state: &Life) -> bool {
        !state.is_dead
    }

    fn update(&self, state: &mut Life, update: Life) {
        *state = update;
    }

    async fn on_death(&self, world: World<Self>, _: Life) -> Result<(), ActionError> {
        self.report(drop_all(&world).await);
        world.update(Life { is_dead: false });
        Ok(())
    }

    async fn on_leave(&self, world: World<Self>, _: Life) -> Result<(), ActionError> {
        if world.claims() == SLEEPER.as_bytes() {
            self.report(drop_all(&world).await);
        }
        Ok(())
    }

    async fn on_message(&self, world: World<Self>, message: Vec<u8>) -> Result<(), ActionError> {
        match postcard::from_bytes(&message).unwrap() {
            Order::Take(id) => self.report(take(&world, id).await),
            Order::Drop(id, is_durable) => self.report(drop_one(&world, id, is_durable).await),
            Order::Die => world.update(Life { is_dead: true }),
            Order::Append(bytes) => self.report(append(&world, &bytes).await),
            Order::Flood(count) => {
                let appends = (0..count).map(async |number| {
                    self.report(append(&world, &[number as u8]).await);
                });
                join_all(appends).await;
            }
            Order::Fumble(id) => {
                let fumbled = world.transfer(id, |_, object| -> Result<(), ()> {
                    panic!("dropped {:?}", object.take());
                });
                self.report(fumbled.await.map(|outcome| outcome.is_ok()));
            }
            Order::Grab(id, patience) => {
                select(pin!(take(&world, id)), pin!(world.sleep(patience))).await;
            }
        }
        Ok(())
    }
}
