//! The capsule, for a step that is written in C. It gives the same bits on every platform.

use std::time::Duration;

use myriad_game::Level;
use myriad_game::movement::{self, Body, Controls, MAX_DT, Surroundings, Tuning};
use myriad_proto::fields::Value;

use crate::geometry::{MyriadAim, MyriadPosition};
use crate::memory::{Plain, Source, Target};
use crate::status::{MyriadStatus, Outcome, guard, invalid, required};

/// No size or speed of a body is larger. It bounds the work of one move.
const MAX_TUNING: f32 = 1000.0;

/// An upright capsule, to keep in a player's state. To place one, zero it and set its position.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MyriadBody {
    /// Its lowest point.
    pub position: MyriadPosition,
    /// Along X, Y and Z, in millimetres a second. An upward one leaves the ground.
    pub velocity: [i32; 3],
    /// One if it stands on something, or zero.
    pub grounded: u8,
    /// One if it is crouched, or zero.
    pub crouched: u8,
    /// The library's own.
    pub internal: [u8; 6],
}

/// What a player asks of its body.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadControls {
    /// Where it looks.
    pub aim: MyriadAim,
    /// Along the yaw, from -127 to 127.
    pub forward: i8,
    /// To the right, likewise.
    pub strafe: i8,
    /// Jumps whenever it can.
    pub jump: u8,
    /// Crouches while set.
    pub crouch: u8,
}

/// A body's size and abilities, in metres and seconds. Start from `myriad_tuning_default`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct MyriadTuning {
    /// The capsule's radius.
    pub radius: f32,
    /// From feet to crown, standing.
    pub height: f32,
    /// From feet to crown, crouched.
    pub crouch_height: f32,
    /// The highest ledge that is walked up.
    pub step_height: f32,
    /// The steepest ground to stand on, as rise over run.
    pub max_slope: f32,
    /// Level speed at full stick.
    pub run_speed: f32,
    /// The same, crouched.
    pub crouch_speed: f32,
    /// How quickly it starts, turns and stops on the ground.
    pub ground_acceleration: f32,
    /// How quickly it is steered in the air.
    pub air_acceleration: f32,
    /// Upward speed at the start of a jump.
    pub jump_speed: f32,
    /// Downward acceleration.
    pub gravity: f32,
    /// The speed at which a fall stops gaining.
    pub fall_speed: f32,
}

// SAFETY: it holds only numbers.
unsafe impl Plain for MyriadTuning {}

macro_rules! tuning_conversions {
    ($($field:ident),*) => {
        impl MyriadTuning {
            const DEFAULT: Self = Self { $($field: Tuning::DEFAULT.$field),* };

            fn checked(self) -> Outcome<Tuning> {
                let mut tuning = Tuning::DEFAULT;
                $(tuning.$field = within_range(self.$field, stringify!($field))?;)*
                Ok(tuning)
            }
        }
    };
}

tuning_conversions! {
    radius, height, crouch_height, step_height, max_slope, run_speed, crouch_speed,
    ground_acceleration, air_acceleration, jump_speed, gravity, fall_speed
}

fn within_range(value: f32, name: &str) -> Outcome<f32> {
    match value {
        0.0..=MAX_TUNING => Ok(value),
        _ => Err(invalid(format_args!(
            "the tuning's `{name}` must be from 0 to {MAX_TUNING}, not {value}"
        ))),
    }
}

impl From<MyriadControls> for Controls {
    fn from(controls: MyriadControls) -> Self {
        Self {
            forward: controls.forward,
            strafe: controls.strafe,
            jump: controls.jump != 0,
            crouch: controls.crouch != 0,
            aim: controls.aim.into(),
        }
    }
}

/// A [`MyriadBody`] has the fields of a packed [`Body`], some of which are private, in their order.
const FLAGS_AT: usize = 24;
const INTERNAL_AT: usize = 26;
const _: () = assert!(Body::BYTES == size_of::<MyriadBody>());

impl MyriadBody {
    fn checked(self) -> Outcome<Body> {
        let position = self.position.checked("body")?;
        let grounded = self.grounded != 0 && self.velocity[1] <= 0;
        let mut bytes = [0; Body::BYTES];
        [[position.x, position.y, position.z], self.velocity].pack(&mut bytes);
        [grounded, self.crouched != 0].pack(&mut bytes[FLAGS_AT..]);
        self.internal.pack(&mut bytes[INTERNAL_AT..]);
        Body::unpack(&bytes).ok_or_else(|| invalid("the body's `internal` bytes were changed"))
    }
}

impl From<Body> for MyriadBody {
    fn from(body: Body) -> Self {
        let mut bytes = [0; Body::BYTES];
        body.pack(&mut bytes);
        let [_, velocity] = <[[i32; 3]; 2]>::unpack(&bytes).unwrap_or_default();
        Self {
            position: body.position.into(),
            velocity,
            grounded: body.grounded.into(),
            crouched: body.crouched.into(),
            internal: Value::unpack(&bytes[INTERNAL_AT..]).unwrap_or_default(),
        }
    }
}

/// A human-sized body that runs at 6 m/s.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_tuning_default(
    tuning: *mut MyriadTuning,
    tuning_size: usize,
) -> MyriadStatus {
    // SAFETY: the header's contract.
    guard(
        || Ok(unsafe { Target::new(tuning, tuning_size, "tuning") }?.write(MyriadTuning::DEFAULT)),
    )
}

/// Moves a body as `controls` ask, with Myriad's own running, jumping, crouching and gravity.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_body_walk(
    body: Option<&mut MyriadBody>,
    level: Option<&Level>,
    controls: Option<&MyriadControls>,
    tuning: *const MyriadTuning,
    tuning_size: usize,
    dt_us: u32,
) -> MyriadStatus {
    guard(|| {
        // SAFETY: the header's contract.
        let tuning: MyriadTuning = unsafe { Source::new(tuning, tuning_size, "tuning") }?.read()?;
        let controls = (*required(controls, "controls")?).into();
        travel(required(body, "body")?, level, &controls, tuning, dt_us)
    })
}

/// Moves a body at its own velocity, with no steering and no gravity: collision alone. It slides along
/// walls, lands, and climbs steps, and its velocity loses what they take.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_body_slide(
    body: Option<&mut MyriadBody>,
    level: Option<&Level>,
    tuning: *const MyriadTuning,
    tuning_size: usize,
    dt_us: u32,
) -> MyriadStatus {
    guard(|| {
        let body = required(body, "body")?;
        let inert = MyriadTuning {
            gravity: 0.0,
            ground_acceleration: 0.0,
            air_acceleration: 0.0,
            // SAFETY: the header's contract.
            ..unsafe { Source::new(tuning, tuning_size, "tuning") }?.read()?
        };
        let controls = Controls {
            crouch: body.crouched != 0,
            ..Controls::default()
        };
        travel(body, level, &controls, inert, dt_us)
    })
}

fn travel(
    body: &mut MyriadBody,
    level: Option<&Level>,
    controls: &Controls,
    tuning: MyriadTuning,
    dt_us: u32,
) -> Outcome {
    let surroundings = Surroundings::new(required(level, "level")?);
    let dt = Duration::from_micros(dt_us.into());
    if dt > MAX_DT {
        return Err(invalid(format_args!(
            "a move covers at most {MAX_DT:?}, not {dt:?}"
        )));
    }
    let mut moved = body.checked()?;
    movement::step(&mut moved, controls, dt, &tuning.checked()?, &surroundings);
    *body = moved.into();
    Ok(MyriadStatus::Ok)
}
