//! A game that is written in C, or in anything that can give C functions.

mod block;
mod bot;
mod check;
mod game;

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

pub use block::Block;
pub use bot::CBot;
pub use game::CGame;
use myriad_game::{Actions, Level, MAX_ACTIONS_PER_STEP};
use myriad_proto::Ray;

use crate::geometry::{MyriadAim, MyriadPose, MyriadPosition, MyriadVector};
use crate::status::{MyriadStatus, guard, invalid, required};
use crate::{MyriadGame, Plain};

/// A capsule that shots can hit, in metres from the feet of a player who faces +X.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadHitbox {
    /// One end of its axis.
    pub from: MyriadVector,
    /// The other. If they are the same, it is a sphere.
    pub to: MyriadVector,
    /// From the axis to the surface.
    pub radius: f32,
    /// The stance that it is part of. A stance with no hitboxes cannot be hit.
    pub stance: u8,
    /// How much of a shot's damage a hit here does: 100 is all of it.
    pub damage_percent: u16,
}

/// A shot: the one action of a game that is written in C.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadShot {
    /// From where.
    pub origin: MyriadPosition,
    /// Which way.
    pub aim: MyriadAim,
    /// How far, in metres.
    pub range: f32,
    /// What it does to a player whom it hits.
    pub damage: u16,
    /// What sort, such as the weapon, in the game's own numbering.
    pub kind: u16,
}

/// One step in progress, which collects its shots.
pub struct MyriadStep(Actions<MyriadShot>);

/// A game as C functions. Clients and servers must have the same.
///
/// States and inputs are the game's own structs, aligned to 8 bytes. They travel and are saved as they
/// lie in memory, so they hold no pointers. An input comes from a client, and may hold any bytes.
///
/// The functions are called from many threads at once. They must return, and must not throw. All but
/// `bot` and `answer` must be pure and give the same bits everywhere: no clock, no randomness, no `libm`,
/// and no fused multiply-add.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MyriadRules {
    /// Clients and servers of different names refuse each other. It is copied.
    pub name: *const c_char,
    /// Raise it whenever the step or a struct changes. Different versions refuse each other too, as do
    /// different sizes.
    pub version: u32,
    /// The size of an input.
    pub input_size: u32,
    /// The size of a state: all that a player's own client predicts.
    pub state_size: u32,
    /// The size of what `shallow` writes.
    pub shallow_size: u32,
    /// The hitboxes of all stances. They are copied.
    pub hitboxes: *const MyriadHitbox,
    /// How many.
    pub hitbox_count: u32,
    /// How long a player stays dead.
    pub respawn_ms: u32,
    /// Passed to each function. It must outlast the game and its clients.
    pub user: *const c_void,
    /// Required. Brings a player to life at `position`. The state is zeroes for a new player, and is
    /// otherwise as it was. The pose's `warp` must change.
    pub spawn: Option<
        unsafe extern "C" fn(user: *const c_void, state: *mut c_void, position: MyriadPosition),
    >,
    /// Required. Advances a player by one input, which covers from 1,000 to 50,000 microseconds.
    pub step: Option<
        unsafe extern "C" fn(
            user: *const c_void,
            state: *mut c_void,
            input: *const c_void,
            dt_us: u32,
            level: *const Level,
            step: *mut MyriadStep,
        ),
    >,
    /// Required. Says where a player is. `pose` starts as zeroes.
    pub pose: Option<
        unsafe extern "C" fn(user: *const c_void, state: *const c_void, pose: *mut MyriadPose),
    >,
    /// Says what others see, beside the pose. `shallow` starts as zeroes.
    pub shallow: Option<
        unsafe extern "C" fn(user: *const c_void, state: *const c_void, shallow: *mut c_void),
    >,
    /// Turns a player's last input into the one for while it sends none. Without it, that is zeroes.
    pub idle: Option<unsafe extern "C" fn(user: *const c_void, input: *mut c_void)>,
    /// Returns zero for a dead player. Without it, nobody dies.
    pub is_alive: Option<unsafe extern "C" fn(user: *const c_void, state: *const c_void) -> u8>,
    /// On the server, applies a hit from the player `source`, exactly once.
    pub take_damage: Option<
        unsafe extern "C" fn(
            user: *const c_void,
            state: *mut c_void,
            damage: u16,
            kind: u16,
            source: u64,
        ),
    >,
    /// On the server, tells a player that its shot has killed `victim`.
    pub score: Option<unsafe extern "C" fn(user: *const c_void, state: *mut c_void, victim: u64)>,
    /// Plays a bot, by changing its last `input` each frame. Without it, bots send zeroes.
    pub bot: Option<
        unsafe extern "C" fn(
            user: *const c_void,
            input: *mut c_void,
            state: *const c_void,
            random: u64,
            may_fire: u8,
        ),
    >,
    /// On the server, takes a message that `player` sent with `myriad_client_send`, which may hold any
    /// bytes. Returns the size of the reply that it wrote, or zero for none. Without it, messages are dropped.
    pub answer: Option<
        unsafe extern "C" fn(
            user: *const c_void,
            player: u64,
            message: *const u8,
            message_size: usize,
            reply: *mut u8,
            reply_capacity: usize,
        ) -> usize,
    >,
}

// SAFETY: it holds only numbers, raw pointers and optional functions.
unsafe impl Plain for MyriadRules {}

impl MyriadShot {
    fn ray(&self) -> Ray {
        Ray {
            origin: self.origin.into(),
            direction: myriad_proto::Aim::from(self.aim).direction(),
            max_distance: self.range,
        }
    }
}

/// Makes a game of C functions, for `myriad_client_connect`. All such games in one process must have
/// the same name, version and sizes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_game_from_rules(
    rules: *const MyriadRules,
    rules_size: usize,
    game: Option<&mut MaybeUninit<Option<Box<MyriadGame>>>>,
) -> MyriadStatus {
    guard(|| {
        let game = required(game, "game")?.write(None);
        // SAFETY: the header's contract.
        *game = Some(MyriadGame::new(unsafe { CGame::new(rules, rules_size) }?));
        Ok(MyriadStatus::Ok)
    })
}

/// Fires a shot, from within a step, at most eight times. The server rewinds the world to what the
/// shooter saw, and damages the first player on the ray unless the level is in the way.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_step_shoot(
    step: Option<&mut MyriadStep>,
    shot: Option<&MyriadShot>,
) -> MyriadStatus {
    guard(|| {
        let (step, shot) = (required(step, "step")?, required(shot, "shot")?);
        shot.origin.checked("origin")?;
        shot.ray().validate().map_err(invalid)?;
        step.0.try_push(*shot).map_err(|_| {
            invalid(format_args!(
                "a step fires at most {MAX_ACTIONS_PER_STEP} shots"
            ))
        })?;
        Ok(MyriadStatus::Ok)
    })
}
