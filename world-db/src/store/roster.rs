//! Which player has which slot, who owns it, and when its role changes.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use myriad_proto::{EntityId, Epoch, Fraction, Pose, Position, Tick, WorldTime};
use rustc_hash::FxHashMap;

use super::row::Role;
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
struct Player {
    /// The serial of the last change of role.
    changed: u64,
    owner: Owner,
}

/// All that taking a state needs to know of a player, in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Motion {
    /// The serial of the current tenure, or zero when there is none.
    tenure: u64,
    /// The stamp of the newest state, if there has been one.
    stamp: Option<WorldTime>,
    pose: Pose,
    /// How long before that the state before was, and where. Zero if the player jumped from it.
    interval_us: u64,
    earlier: Position,
}

impl Motion {
    #[inline]
    pub(super) fn latest(&self) -> Option<(WorldTime, Pose)> {
        Some((self.stamp?, self.pose))
    }

    /// Takes a state that is no older than the newest.
    #[inline]
    pub(super) fn follow(&mut self, time: WorldTime, pose: Pose) {
        let before = self.stamp.filter(|_| self.pose.warp == pose.warp);
        self.interval_us = time.0 - before.unwrap_or(time).0;
        self.earlier = self.pose.position;
        (self.stamp, self.pose) = (Some(time), pose);
    }

    /// Its best pose for `time`, when no state that late has come, but one since `heard_since` has.
    pub(super) fn guess(&self, heard_since: WorldTime, time: WorldTime) -> Option<Pose> {
        let (at, mut pose) = (self.latest()).filter(|(at, _)| (heard_since..=time).contains(at))?;
        let interval = Duration::from_micros(self.interval_us);
        if USEFUL_INTERVAL.contains(&interval) && time.since(at) <= GUESS_LIFETIME {
            let until = time.min(at + EXTRAPOLATION.max(interval));
            let fraction = Fraction::between(at - interval, at, until);
            pose.position = self.earlier.blend(pose.position, fraction);
        }
        Some(pose)
    }
}

/// A slot keeps its id until no frame in the history uses it.
#[derive(Default)]
pub(super) struct Roster {
    players: Vec<Player>,
    pub(super) motions: Vec<Motion>,
    pub(super) roles: Vec<Role>,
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
        let serial = self.motions[slot as usize].tenure;
        (serial != 0).then_some((self.players[slot as usize].owner, Tenure { slot, serial }))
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
        let (motion, role) = (
            &mut self.motions[slot as usize],
            &mut self.roles[slot as usize],
        );
        if motion.tenure == 0 || player.owner != owner {
            self.serial += 1;
            (motion.tenure, motion.interval_us) = (self.serial, 0);
            player.owner = owner;
        }
        if *role == Role::Absent || motion.stamp.is_some_and(|at| at < lapsed) {
            (*role, motion.stamp) = (Role::Margin, None);
        }
        let serial = motion.tenure;
        Ok(Tenure { slot, serial })
    }

    fn allocate(&mut self, id: EntityId) -> Result<u32, Error> {
        Error::check_limit("players", self.slots.len() + 1, MAX_PLAYERS)?;
        let slot = self.free.pop().unwrap_or_else(|| {
            self.players.push(Player::default());
            self.motions.push(Motion::default());
            self.roles.push(Role::Absent);
            self.ids.push(id);
            self.ids.len() as u32 - 1
        });
        self.ids[slot as usize] = id;
        self.slots.insert(id, slot);
        Ok(slot)
    }

    #[inline]
    pub(super) fn holder(&mut self, tenure: Tenure) -> Option<&mut Motion> {
        let motion = self.motions.get_mut(tenure.slot as usize)?;
        (motion.tenure == tenure.serial).then_some(motion)
    }

    /// Sets the role from `tick` on, whatever was planned for then. `Absent` ends the tenure.
    pub(super) fn schedule(&mut self, tenure: Tenure, tick: Tick, role: Role) {
        let Some(motion) = self.holder(tenure) else {
            return;
        };
        if role == Role::Absent {
            motion.tenure = 0;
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
            let taken_on = role == Role::Absent && self.motions[slot as usize].tenure != 0;
            if serial > player.changed && !taken_on {
                (self.roles[slot as usize], player.changed) = (role, serial);
                if role == Role::Absent {
                    self.vacated.push_back((tick, slot, serial));
                }
            }
        }
        while let Some((_, slot, serial)) = self.vacated.pop_front_if(|v| v.0.0 + kept < tick.0) {
            let player = &mut self.players[slot as usize];
            if player.changed == serial && self.roles[slot as usize] == Role::Absent {
                self.motions[slot as usize] = Motion::default();
                *player = Player::default();
                player.changed = self.serial;
                self.slots.remove(&self.ids[slot as usize]);
                self.free.push(slot);
            }
        }
    }
}
