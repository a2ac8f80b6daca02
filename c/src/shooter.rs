//! The sample shooter, for C. A studio's own `Game` is exported in the same way.

use myriad_shooter::{Input, Shallow, Shooter, Shot, State, TUNING};

use crate::event::{MYRIAD_EFFECT_DEATH, MYRIAD_EFFECT_SHOT};
use crate::geometry::{MyriadAim, MyriadPosition};
use crate::movement::{MyriadBody, MyriadControls};
use crate::{Exported, MyriadGame, Plain};

const _: () = assert!(MYRIAD_EFFECT_SHOT == myriad_shooter::SHOT_EFFECT);
const _: () = assert!(MYRIAD_EFFECT_DEATH == myriad_shooter::DEATH_EFFECT);

/// The shooter's input.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadShooterInput {
    /// Keys and mouse.
    pub controls: MyriadControls,
    /// Fires while set.
    pub fire: u8,
    /// Reloads a magazine that is not full.
    pub reload: u8,
}

// SAFETY: it holds only numbers.
unsafe impl Plain for MyriadShooterInput {}

/// The shooter's predicted state.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadShooterState {
    /// Who last killed it; zero for a fall.
    pub killer: u64,
    /// Where it is and how it moves.
    pub body: MyriadBody,
    /// Where it looks and shoots from.
    pub eye: MyriadPosition,
    /// Until the rifle can fire.
    pub cooldown_us: u32,
    /// Its score.
    pub kills: u32,
    /// Zero is dead.
    pub health: u16,
    /// Rounds in the magazine.
    pub ammunition: u16,
}

/// What others see of a shooter. Its pose's stance is 0 standing, 1 crouching and 2 dead.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadShooterShallow {
    /// Zero is dead.
    pub health: u8,
}

/// The shooter's one action.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadShooterShot {
    /// From where.
    pub eye: MyriadPosition,
    /// Which way.
    pub aim: MyriadAim,
}

impl Exported for Shooter {
    type CInput = MyriadShooterInput;
    type CState = MyriadShooterState;
    type CShallow = MyriadShooterShallow;
    type CAction = MyriadShooterShot;

    fn import_input(input: &MyriadShooterInput) -> Input {
        Input {
            controls: input.controls.into(),
            fire: input.fire != 0,
            reload: input.reload != 0,
        }
    }

    fn export_state(state: &State) -> MyriadShooterState {
        MyriadShooterState {
            killer: state.killer.0,
            body: state.body.into(),
            eye: state.body.eye(&TUNING).into(),
            cooldown_us: state.cooldown,
            kills: state.kills.into(),
            health: state.health.into(),
            ammunition: state.ammunition.into(),
        }
    }

    fn export_shallow(&Shallow { health }: &Shallow) -> MyriadShooterShallow {
        MyriadShooterShallow { health }
    }

    fn export_action(shot: &Shot) -> MyriadShooterShot {
        MyriadShooterShot {
            eye: shot.eye.into(),
            aim: shot.aim.into(),
        }
    }
}

/// The sample shooter, which is what the `myriad` binary serves. Free it with `myriad_game_free`.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_game_shooter() -> Box<MyriadGame> {
    MyriadGame::new(Shooter)
}
