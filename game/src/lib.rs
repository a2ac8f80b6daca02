//! What a studio implements, the [`Game`] trait, and what it gets: a [`Level`], [`movement`], and
//! a [`World`] to act on.
//!
//! Nothing here knows how packets travel or where other players are served.
//!
//! ```
//! use myriad_game::prelude::*;
//!
//! fields! { pub struct Nothing {} }
//!
//! /// A game in which people only walk about.
//! struct Stroll;
//!
//! impl Game for Stroll {
//!     type Input = Controls;
//!     type State = Body;
//!     type Shallow = Nothing;
//!     type Action = ();
//!     type Update = ();
//!     const NAME: &str = "stroll";
//!     const VERSION: u32 = 1;
//!
//!     fn rig(&self) -> Result<Rig, RigError> {
//!         Rig::new([])
//!     }
//!     fn spawn(&self, level: &Level, random: u64) -> Body {
//!         Body::at(level.spawn(random))
//!     }
//!     fn step(&self, body: &mut Body, controls: &Controls, step: &mut Step<'_, ()>) {
//!         movement::step(body, controls, step.dt(), &Tuning::DEFAULT, step.surroundings());
//!     }
//!     fn idle(&self, _last: &Controls) -> Controls {
//!         Controls::default()
//!     }
//!     fn pose(&self, body: &Body) -> Pose {
//!         Pose { position: body.position, ..Pose::default() }
//!     }
//!     fn shallow(&self, _body: &Body) -> Nothing {
//!         Nothing {}
//!     }
//! }
//! ```

mod actor;
mod blast;
mod colliders;
mod damage;
mod game;
#[doc(hidden)]
pub mod host;
pub mod level;
mod modify;
pub mod movement;
pub mod prelude;
mod setup;
mod stash;
mod world;

pub use actor::{Actor, Me, Territory};
pub use blast::Exposed;
pub use colliders::Colliders;
pub use damage::{Cause, DAMAGE_EVENT, Damage, Injury};
pub use game::{Actions, Game, MAX_ACTIONS_PER_STEP, Step};
pub use level::Level;
pub use myriad_proto as proto;
pub use myriad_world_db as world_db;
pub use setup::{Setup, SetupError};
pub use world::{ActionError, World};
