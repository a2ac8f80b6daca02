//! The numbers that give movement its feel.

/// A body's size and abilities, in metres and seconds. Client and server must use the same.
///
/// ```
/// # use myriad_game::movement::Tuning;
/// const ON_THE_MOON: Tuning = {
///     let mut tuning = Tuning::DEFAULT;
///     tuning.gravity = 1.6;
///     tuning
/// };
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tuning {
    /// The capsule's radius. Less than 0.05 counts as 0.05.
    pub radius: f32,
    /// From feet to crown, standing. Less than twice the radius makes a sphere.
    pub height: f32,
    /// From feet to crown, crouched.
    pub crouch_height: f32,
    /// How far the eye is below the crown.
    pub eye_depth: f32,
    /// The highest ledge that is walked up or down without leaving the ground.
    pub step_height: f32,
    /// The steepest ground that can be stood on, as rise over run: 1 is 45°.
    pub max_slope: f32,
    /// Level speed at full stick.
    pub run_speed: f32,
    /// The same, crouched.
    pub crouch_speed: f32,
    /// How quickly a body on the ground starts, turns and stops.
    pub ground_acceleration: f32,
    /// How quickly a body in the air is steered.
    pub air_acceleration: f32,
    /// Upward speed at the start of a jump.
    pub jump_speed: f32,
    /// Downward acceleration.
    pub gravity: f32,
    /// The speed at which a fall stops gaining.
    pub fall_speed: f32,
}

impl Tuning {
    /// A human-sized shooter: it runs at 6 m/s, jumps 1.06 m and stands on slopes up to 50°.
    pub const DEFAULT: Self = Self {
        radius: 0.35,
        height: 1.8,
        crouch_height: 1.2,
        eye_depth: 0.15,
        step_height: 0.5,
        max_slope: 1.2,
        run_speed: 6.0,
        crouch_speed: 2.5,
        ground_acceleration: 60.0,
        air_acceleration: 10.0,
        jump_speed: 6.5,
        gravity: 20.0,
        fall_speed: 55.0,
    };

    /// From feet to crown.
    pub const fn height_when(&self, crouched: bool) -> f32 {
        if crouched {
            self.crouch_height
        } else {
            self.height
        }
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self::DEFAULT
    }
}
