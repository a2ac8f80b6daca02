//! What a player server keeps of one stash: a copy, and the queue of tasks that want it.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;

use futures_channel::oneshot;
use myriad_proto::Epoch;
use myriad_proto::stash::Stash;
use myriad_world_db::Error;

use crate::host::{Command, MAX_TASKS_PER_PLAYER};
use crate::{ActionError, Game, World};

/// More than a flood of actions can queue, so that a hook still finds room.
const MAX_WAITING: usize = 2 * MAX_TASKS_PER_PLAYER;

#[derive(Debug)]
pub(crate) struct Custody {
    /// The stash as committed, or else the version at which it must be opened.
    copy: RefCell<Result<Stash, u64>>,
    /// Each turn's number, and how to start it. The first has started.
    queue: RefCell<VecDeque<(u64, Option<oneshot::Sender<()>>)>>,
    pub(super) is_being_shown: Cell<bool>,
}

impl Default for Custody {
    fn default() -> Self {
        Self {
            copy: RefCell::new(Err(0)),
            queue: RefCell::default(),
            is_being_shown: Cell::new(false),
        }
    }
}

/// A place in the queue. Dropping it, at any moment, lets the next task on.
pub(super) struct Turn<'a, G: Game> {
    world: &'a World<G>,
    custody: &'a Custody,
    number: u64,
}

impl<'a, G: Game> Turn<'a, G> {
    /// Waits until every earlier turn has been dropped.
    pub(super) async fn take(world: &'a World<G>) -> Result<Self, ActionError> {
        let custody = world.caller.stash.get().ok_or(ActionError::NoStash)?;
        let (number, started) = custody.enqueue()?;
        let turn = Self {
            world,
            custody,
            number,
        };
        // It ends when its sender is dropped.
        let _ = started.await;
        Ok(turn)
    }

    /// The stash, if it is open in `epoch`; or else the version at which to open it.
    pub(super) fn copy(&self, epoch: Epoch) -> Result<Stash, u64> {
        match &*self.custody.copy.borrow() {
            Ok(stash) if stash.mark.epoch == epoch => Ok(stash.clone()),
            Ok(_) => Err(0),
            Err(least_version) => Err(*least_version),
        }
    }

    pub(super) fn keep(&self, stash: Stash) {
        *self.custody.copy.borrow_mut() = Ok(stash);
    }

    /// Notes that a write which would make `version` may or may not be committed.
    pub(super) fn doubt(&self, version: u64) {
        *self.custody.copy.borrow_mut() = Err(version);
    }
}

impl Custody {
    fn enqueue(&self) -> Result<(u64, oneshot::Receiver<()>), Error> {
        let mut queue = self.queue.borrow_mut();
        if queue.len() >= MAX_WAITING {
            let cause = format!("{MAX_WAITING} calls are waiting for this stash");
            return Err(Error::Busy(cause.into()));
        }
        let (start, started) = oneshot::channel();
        let last = queue.back().map(|(number, _)| *number);
        let number = last.map_or(0, |last| last + 1);
        queue.push_back((number, last.map(|_| start)));
        Ok((number, started))
    }
}

impl<G: Game> Drop for Turn<'_, G> {
    fn drop(&mut self) {
        let custody = self.custody;
        let mut queue = custody.queue.borrow_mut();
        queue.retain(|(number, _)| *number != self.number);
        match queue.front_mut() {
            Some((_, start)) => *start = None,
            // Nobody is left to settle a doubt, and the client's copy may be out of date.
            None if custody.copy.borrow().is_err() && !custody.is_being_shown.get() => {
                self.world.command(Command::ShowStash);
            }
            None => {}
        }
    }
}
