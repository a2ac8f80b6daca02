//! The ways in which a player stops being this worker's, and the saves that let it go on elsewhere.

use std::time::Duration;

use myriad_game::Game;
use myriad_proto::session::DisconnectReason;
use myriad_proto::{EntityId, Epoch, WorldTime};

use super::{Output, Player, Worker};
use crate::{Occasion, Saves};

/// How long a moving player's shots in flight have to land.
const LAST_ACTIONS: Duration = Duration::from_millis(40);

/// How long a player who has moved stays in the world, so that nobody sees it blink.
const MOVE: Duration = Duration::from_millis(500);

/// How a player goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    /// Out of the world.
    Leave,
    /// To another server, which is waiting for its record.
    Move,
    /// Another server has it, or may have.
    Yield,
}

impl<G: Game, A: Copy + PartialEq> Worker<G, A> {
    /// The records that await storage. The driver must drain them.
    pub const fn saves(&mut self) -> &mut Saves {
        &mut self.saves
    }

    /// Lets clients move to other servers from now on, and keeps no avatar for one that is away.
    pub fn drain(&mut self, now: WorldTime) {
        self.is_draining = true;
        self.drain_actors(now);
        for (slot, player) in &mut self.players {
            (player.expires, self.due[slot]) = (player.expires.min(now), now);
        }
    }

    /// Ends every connection and removes every player, those awaiting a reconnect too. Their leave
    /// hooks then run in [`Worker::advance`].
    pub fn shut_down(&mut self, now: WorldTime) {
        self.expel_all(now, DisconnectReason::Shutdown, Exit::Leave);
        self.dismiss_actors(now);
    }

    /// Takes a player out of the world. Returns whether it was here.
    pub fn kick(&mut self, now: WorldTime, player: EntityId) -> bool {
        let slot = self.by_id.get(&player).copied();
        slot.map(|slot| self.expel(now, slot, DisconnectReason::Kicked, Exit::Leave))
            .is_some()
    }

    /// Gives up a player because its `epoch` has turned out not to be the latest.
    pub fn supersede(&mut self, now: WorldTime, player: EntityId, epoch: Epoch) {
        let slot = self.by_id.get(&player).copied();
        if let Some(slot) = slot.filter(|&slot| self.players[slot].caller.epoch.get() <= epoch) {
            self.expel(now, slot, DisconnectReason::Replaced, Exit::Yield);
        }
    }

    /// A worker that was held up for longer than its lease cannot know which players are still its
    /// own. It gives up all of them before it does anything else, and their clients join again.
    #[inline]
    pub(super) fn check_lease(&mut self, now: WorldTime) {
        if now > self.last_round + self.services.settings.lease {
            self.expel_all(now, DisconnectReason::TimedOut, Exit::Yield);
            self.reset_actors(now);
            self.last_round = now;
        }
    }

    /// Stops a player whose client has reached another server.
    pub(super) fn hand_over(&mut self, now: WorldTime, slot: usize) {
        self.close(slot, DisconnectReason::Moved);
        let player = &mut self.players[slot];
        if player.caller.has_tasks() {
            (player.exit, player.expires) = (Exit::Move, now + LAST_ACTIONS);
            self.due[slot] = now;
        } else {
            self.remove(now, slot, Exit::Move);
        }
    }

    pub(super) fn withdraw_movers(&mut self, now: WorldTime) {
        while let Some((_, presence)) = self.movers.pop_front_if(|(until, _)| *until <= now) {
            self.services.router.withdraw(now, presence);
        }
    }

    /// Whether it has no player, no actor, no running hook, and nobody on the way to another server.
    pub fn is_vacant(&self) -> bool {
        self.players.is_empty()
            && self.movers.is_empty()
            && self.services.tasks.running() == 0
            && !self.has_actors()
    }

    #[cold]
    fn expel_all(&mut self, now: WorldTime, reason: DisconnectReason, exit: Exit) {
        for slot in Vec::from_iter(self.players.iter().map(|(slot, _)| slot)) {
            let is_moving = self.players[slot].exit == Exit::Move;
            self.expel(now, slot, reason, if is_moving { Exit::Move } else { exit });
        }
    }

    pub(super) fn expel(
        &mut self,
        now: WorldTime,
        slot: usize,
        reason: DisconnectReason,
        exit: Exit,
    ) {
        self.close(slot, reason);
        self.remove(now, slot, exit);
    }

    /// Removes a player that has no connection. Storage refuses its last save if another has it.
    pub(super) fn remove(&mut self, now: WorldTime, slot: usize, exit: Exit) {
        self.players[slot].exit = exit;
        self.save(slot, Occasion::Last);
        let Player { caller, avatar, .. } = self.players.remove(slot);
        self.by_id.remove(&caller.player);
        self.due[slot] = WorldTime(u64::MAX);
        caller.cancel_tasks();
        self.services.stirred = true;
        match avatar.map(|avatar| avatar.leave(exit, &mut self.services)) {
            Some(presence) if exit == Exit::Move => self.movers.push_back((now + MOVE, presence)),
            Some(presence) => self.services.router.withdraw(now, presence),
            None => {}
        }
        self.outputs
            .push_back(Output::Gone(caller.player, caller.epoch.get()));
    }

    pub(super) fn save(&mut self, slot: usize, occasion: Occasion) {
        if let Some(player) = self.players.get(slot)
            && let Some(avatar) = &player.avatar
        {
            let who = (player.caller.player, player.caller.epoch.get());
            self.saves.push(who, occasion, |out| {
                let moved_at = (player.exit == Exit::Move).then_some(self.last_round);
                avatar.write_record(moved_at, &self.services.setup, out);
            });
        }
    }

    /// Saves those whose turn fell between two rounds. Turns are spread evenly over the interval, so
    /// that no round has more than a few.
    pub(super) fn save_some(&mut self, last_round: WorldTime, now: WorldTime) {
        let interval = self.services.settings.save_interval.as_micros().max(1) as u64;
        let slots = self.due.len() as u64;
        let turn_at = |time: WorldTime| time.0 % interval * slots / interval;
        let laps = (now.0 / interval).saturating_sub(last_round.0 / interval);
        let turns = turn_at(last_round)..turn_at(now) + laps.min(2) * slots;
        for turn in turns.take(slots as usize) {
            self.save((turn % slots) as usize, Occasion::Routine);
        }
    }
}
