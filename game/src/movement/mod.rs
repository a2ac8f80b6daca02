//! An upright capsule that walks, jumps, crouches, climbs stairs and slides along walls.
//!
//! [`step`] is pure, allocates nothing, and gives bit-equal results on every platform and at every
//! place in the world, so a client predicts exactly what its server computes.
//!
//! ```
//! use std::time::Duration;
//!
//! use myriad_game::level::Level;
//! use myriad_game::movement::{self, Body, Controls, Surroundings, Tuning};
//! use myriad_proto::Grid;
//!
//! let level = Level::generate(7, &Grid::new([0.0, 0.0], 1000.0, 1, 1)?);
//! let mut body = Body::at(level.spawn(1));
//! let controls = Controls { forward: Controls::FULL, ..Controls::default() };
//! let dt = Duration::from_millis(10);
//! movement::step(&mut body, &controls, dt, &Tuning::DEFAULT, &Surroundings::new(&level));
//! assert!(body.velocity().x > 0.0);
//! # Ok::<(), myriad_proto::GridError>(())
//! ```

mod body;
mod escape;
mod fly;
mod mover;
mod push;
mod surroundings;
mod tuning;
mod walk;

use std::time::Duration;

pub use body::{Body, Controls};
use mover::Mover;
pub use surroundings::Surroundings;
pub use tuning::Tuning;

/// The longest time that one step covers. A longer `dt` counts as this.
pub const MAX_DT: Duration = Duration::from_millis(50);

/// Moves `body` on by `dt`, as `controls` ask.
///
/// A body that a collider has closed on is first moved out of it. One that is near a region whose
/// colliders are not [known](Surroundings::knows) stays as it is.
pub fn step(
    body: &mut Body,
    controls: &Controls,
    dt: Duration,
    tuning: &Tuning,
    surroundings: &Surroundings<'_>,
) {
    let seconds = f64::from(dt.min(MAX_DT).subsec_micros()) * 1e-6;
    if let Some(colliders) = surroundings.colliders {
        return escape::step_among(body, controls, seconds, tuning, (surroundings, colliders));
    }
    let mut mover = Mover::new(body, tuning, surroundings);
    mover.crouch(controls.crouch);
    mover.steer(controls, seconds);
    mover.travel(seconds);
    *body = mover.finish();
}
