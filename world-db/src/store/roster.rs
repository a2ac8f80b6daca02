//! Which player has which slot, who owns it, and when its role changes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use myriad_proto::{EntityId, Epoch, Fraction, Pose, Position, Tick, WorldTime};
use rustc_hash::FxHashMap;

use super::frame::Role;
use crate::Error;
use crate::limits::MAX_PLAYERS;

/// How far past its newest state a player is carried on, unless its states are farther apart.
const EXTRAPOLATION: Duration = Duration::from_millis(50);
/// States that are closer or farther apart than this say too little about speed.
const USEFUL_INTERVAL: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(2)..=Duration::from_millis(150);
/// After this long the guess is given up, and the player is where it last said.
const GUESS_LIFETIME: Duration = Duration::from_millis(500);

/// The right to write one player's states. A newer owner's voids it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tenure {
    pub(super) slot: u32,
    serial: u64,
}

/// Who writes a player's states.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Owner {
    pub(crate) epoch: Epoch,
    pub(crate) link: u64,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Player {
    pub(super) role: Role,
    /// The newest state, if there has been one.
    pub(super) latest: Option<(WorldTime, Pose)>,
    /// The state before, if the player moved on from it without a jump.
    pub(super) earlier: Option<(WorldTime, Position)>,
    /// The serial of the current tenure, or zero when there is none.
    tenure: u64,
    /// The serial of the last change of role.
    changed: u64,
    owner: Owner,
}

impl Player {
    /// Its best pose for `time`, when no state that late has come.
    pub(super) fn guess(&self, time: WorldTime) -> Option<Pose> {
        let (at, mut pose) = self.latest.filter(|(at, _)| *at <= time)?;
        if let Some((before, from)) = self.earlier
            && USEFUL_INTERVAL.contains(&at.since(before))
            && time.since(at) <= GUESS_LIFETIME
        {
            let until = time.min(at + EXTRAPOLATION.max(at.since(before)));
            pose.position = from.blend(pose.position, Fraction::between(before, at, until));
        }
        Some(pose)
    }
}

/// A slot keeps its id until no frame in the history uses it, so frames need not store ids.
#[derive(Default)]
pub(super) struct Roster {
    pub(super) players: Vec<Player>,
    pub(super) ids: Vec<EntityId>,
    slots: FxHashMap<EntityId, u32>,
    free: Vec<u32>,
    changes: BTreeMap<(Tick, u64), (u32, Role)>,
    vacated: VecDeque<(Tick, u32, u64)>,
    serial: u64,
}

impl Roster {
    pub(super) fn slot_of(&self, id: EntityId) -> Option<u32> {
        self.slots.get(&id).copied()
    }

    /// The player's owner, with its tenure, while it has one.
    pub(super) fn owner_of(&self, id: EntityId) -> Option<(Owner, Tenure)> {
        let slot = self.slot_of(id)?;
        let player = &self.players[slot as usize];
        let serial = player.tenure;
        (serial != 0).then_some((player.owner, Tenure { slot, serial }))
    }

    /// Gives a player to `owner`, unless one with a higher epoch has had it. If nothing has been
    /// heard of it since `lapsed`, it may have a home elsewhere by now, and has lost this one.
    pub(super) fn admit(
        &mut self,
        id: EntityId,
        owner: Owner,
        lapsed: WorldTime,
    ) -> Result<Tenure, Error> {
        let slot = match self.slot_of(id) {
            Some(slot) => slot,
            None => self.allocate(id)?,
        };
        let player = &mut self.players[slot as usize];
        if owner.epoch < player.owner.epoch {
            return Err(Error::StaleEpoch(id));
        }
        if player.tenure == 0 || player.owner != owner {
            self.serial += 1;
            player.tenure = self.serial;
            player.owner = owner;
            player.earlier = None;
        }
        if player.role == Role::Absent || player.latest.is_some_and(|(at, _)| at < lapsed) {
            (player.role, player.latest) = (Role::Margin, None);
        }
        let serial = player.tenure;
        Ok(Tenure { slot, serial })
    }

    fn allocate(&mut self, id: EntityId) -> Result<u32, Error> {
        Error::check_limit("players", self.slots.len() + 1, MAX_PLAYERS)?;
        let slot = self.free.pop().unwrap_or_else(|| {
            self.players.push(Player::default());
            self.ids.push(id);
            self.ids.len() as u32 - 1
        });
        self.ids[slot as usize] = id;
        self.slots.insert(id, slot);
        Ok(slot)
    }

    #[inline]
    pub(super) fn holder(&mut self, tenure: Tenure) -> Option<&mut Player> {
        let player = self.players.get_mut(tenure.slot as usize)?;
        (player.tenure == tenure.serial).then_some(player)
    }

    /// Sets the role from `tick` on, whatever was planned for then. `Absent` ends the tenure.
    pub(super) fn schedule(&mut self, tenure: Tenure, tick: Tick, role: Role) {
        let Some(player) = self.holder(tenure) else {
            return;
        };
        if role == Role::Absent {
            player.tenure = 0;
        }
        self.serial += 1;
        self.changes
            .insert((tick, self.serial), (tenure.slot, role));
    }

    /// Makes the changes that are due at `tick`, and frees slots that have been empty for `kept`.
    pub(super) fn begin_tick(&mut self, tick: Tick, kept: u64) {
        while let Some(due) = self.changes.first_entry().filter(|due| due.key().0 <= tick) {
            let ((_, serial), (slot, role)) = due.remove_entry();
            let player = &mut self.players[slot as usize];
            let taken_on = role == Role::Absent && player.tenure != 0;
            if serial > player.changed && !taken_on {
                (player.role, player.changed) = (role, serial);
                if role == Role::Absent {
                    self.vacated.push_back((tick, slot, serial));
                }
            }
        }
        while let Some((_, slot, serial)) = self.vacated.pop_front_if(|v| v.0.0 + kept < tick.0) {
            let player = &mut self.players[slot as usize];
            if player.changed == serial && player.role == Role::Absent {
                *player = Player::default();
                player.changed = self.serial;
                self.slots.remove(&self.ids[slot as usize]);
                self.free.push(slot);
            }
        }
    }
}
