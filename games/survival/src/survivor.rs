//! A player's data and its step. Client and server both run this, and agree to the bit.

use myriad_game::prelude::*;

use crate::weapons::RANGE_METRES;

pub(crate) const TUNING: Tuning = Tuning::DEFAULT;
pub(crate) const FULL_HEALTH: u8 = 100;
pub(crate) const ARM_METRES: f32 = 3.0;

const FIRST_ROUNDS: u16 = 60;
const FIRE_MICROS: u32 = 150_000;
const HANDLING_MICROS: u32 = 400_000;
/// Shots that were on their way when the player was killed still count, for this long.
const LAST_BREATH_MICROS: u32 = 200_000;
/// A player this far below the whole level has fallen off it.
const ABYSS_METRES: f64 = 20.0;

fields! {
    /// What a player does. The hands do one thing at a time.
    pub struct Input {
        /// Keys and mouse.
        1 => pub controls: Controls,
        /// Fires the rifle.
        2 => pub fire: bool,
        /// Throws a grenade from the backpack.
        3 => pub throw: bool,
        /// Swings a door, looks into a chest, or picks up a pile.
        4 => pub interact: bool,
    }

    /// What the owner predicts, and what is saved. The backpack is apart, in the stash.
    pub struct State {
        /// Where it is and how it moves.
        1 => pub body: Body,
        /// Where it looks.
        2 => pub aim: Aim,
        /// Zero is dead.
        3 => pub health: u8,
        /// What the rifle has left.
        4 => pub rounds: u16,
        /// Microseconds until its hands are free.
        5 => busy: u32,
        /// How many times it has been put somewhere else, wrapping.
        6 => warps: u8,
        /// Who last killed it.
        7 => pub killer: EntityId,
        /// Its squad, or zero.
        8 => pub(crate) squad: GroupId,
        /// Who last invited it, or zero.
        9 => pub inviter: EntityId,
        /// The squad that it was invited to.
        10 => pub(crate) invitation: GroupId,
        /// Microseconds of inputs since it died, until its last breath.
        11 => dying: u32,
    }

    /// What others see, beside the pose.
    pub struct Shallow {
        /// Whether it is hurt badly enough to show.
        1 => pub limping: bool,
        /// Only squad mates are told.
        2 for Group => pub health: u8,
        /// Likewise.
        3 for Group => pub rounds: u16,
    }
}

/// What a step starts, along the player's line of sight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Action {
    /// A round from the rifle.
    Fire(Ray),
    /// A grenade, if the backpack turns out to hold one.
    Throw(Ray),
    /// A hand, at whatever is within reach.
    Interact(Ray),
}

/// How server code changes its player.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Update {
    /// It comes back to life here.
    Respawn(Position),
    /// It has used a bandage.
    Heal,
    /// It has opened a box of this many rounds.
    Reload(u16),
    /// It starts this squad, unless it is in one.
    Found(GroupId),
    /// It joins the squad that this player has invited it to, if one has.
    Accept(EntityId),
    /// It leaves its squad.
    Desert,
}

/// What an entity looks like: the stance of its pose.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Figure {
    /// A player on its feet.
    Standing,
    /// A player who crouches.
    Crouching,
    /// The NPC.
    Raider,
    /// A dead player or raider.
    Fallen,
    /// A grenade in flight.
    Grenade,
}

impl Figure {
    /// Whether `pose` has this stance.
    pub const fn is(self, pose: Pose) -> bool {
        pose.stance == self as u8
    }

    pub(crate) fn at(self, position: Position, aim: Aim) -> Pose {
        Pose {
            position,
            aim,
            stance: self as u8,
            warp: 0,
        }
    }

    /// The hitboxes of each, in order.
    pub(crate) fn rig() -> Result<Rig, RigError> {
        let body = |height: f32| {
            let trunk = Solid::capsule(Vec3::Y * 0.3, Vec3::Y * (height - 0.3), 0.3);
            Stance::new(Layers::DEFAULT, [Hitbox::new("body", trunk)])
        };
        let nothing = || Stance::new(Layers::NONE, []);
        let (standing, crouching) = (TUNING.height, TUNING.crouch_height);
        Rig::new([
            body(standing),
            body(crouching),
            body(standing),
            nothing(),
            nothing(),
        ])
    }
}

impl State {
    /// Its squad, if it is in one.
    pub fn squad(&self) -> Option<GroupId> {
        (self.squad != GroupId::ZERO).then_some(self.squad)
    }

    pub(crate) fn moved_to(self, position: Position) -> Self {
        Self {
            body: Body::at(position),
            warps: self.warps.wrapping_add(1),
            ..self
        }
    }

    pub(crate) fn respawned(self, position: Position) -> Self {
        Self {
            health: FULL_HEALTH,
            rounds: FIRST_ROUNDS,
            dying: 0,
            ..self.moved_to(position)
        }
    }

    pub(crate) fn pose(&self) -> Pose {
        let figure = match (self.health, self.body.crouched) {
            (0, _) => Figure::Fallen,
            (_, true) => Figure::Crouching,
            (_, false) => Figure::Standing,
        };
        Pose {
            warp: self.warps,
            ..figure.at(self.body.position, self.aim)
        }
    }

    pub(crate) const fn shallow(&self) -> Shallow {
        Shallow {
            limping: self.health < FULL_HEALTH / 3,
            health: self.health,
            rounds: self.rounds,
        }
    }

    /// Its line of sight.
    pub(crate) fn gaze(&self, max_distance: f32) -> Ray {
        Ray {
            origin: self.body.eye(&TUNING),
            direction: self.aim.direction(),
            max_distance,
        }
    }

    pub(crate) fn step(&mut self, input: &Input, step: &mut Step<'_, Action>) {
        let (dt, surroundings, is_alive) = (step.dt(), step.surroundings(), self.health > 0);
        if !is_alive {
            self.dying = self
                .dying
                .saturating_add(dt.subsec_micros())
                .min(LAST_BREATH_MICROS);
            if self.dying == LAST_BREATH_MICROS {
                return;
            }
        }
        self.aim = input.controls.aim;
        movement::step(&mut self.body, &input.controls, dt, &TUNING, surroundings);
        if self.body.position.to_metres().y < surroundings.level().bounds().0.y - ABYSS_METRES {
            self.health = 0;
            return;
        }
        self.busy = self.busy.saturating_sub(dt.subsec_micros());
        let (action, busy) = match input {
            _ if self.busy > 0 => return,
            Input { throw: true, .. } if is_alive => {
                (Action::Throw(self.gaze(ARM_METRES)), HANDLING_MICROS)
            }
            Input { interact: true, .. } if is_alive => {
                (Action::Interact(self.gaze(ARM_METRES)), HANDLING_MICROS)
            }
            Input { fire: true, .. } if self.rounds > 0 => {
                self.rounds -= 1;
                (Action::Fire(self.gaze(RANGE_METRES)), FIRE_MICROS)
            }
            _ => return,
        };
        self.busy = busy;
        step.start(action);
    }

    pub(crate) fn update(&mut self, update: Update) {
        match update {
            Update::Respawn(position) => *self = self.respawned(position),
            Update::Heal if self.health > 0 => self.health = FULL_HEALTH,
            Update::Reload(rounds) => self.rounds = self.rounds.saturating_add(rounds),
            Update::Found(squad) => self.squad = self.squad().unwrap_or(squad),
            Update::Accept(inviter)
                if inviter == self.inviter && self.invitation != GroupId::ZERO =>
            {
                self.squad = std::mem::replace(&mut self.invitation, GroupId::ZERO);
                self.inviter = EntityId::ZERO;
            }
            Update::Desert => self.squad = GroupId::ZERO,
            Update::Heal | Update::Accept(_) => {}
        }
    }
}
