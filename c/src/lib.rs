//! The C interface to Myriad's client SDK. `include/myriad.h` is generated from this crate.
//!
//! It turns pointers into values and errors into statuses, and holds no netcode of its own. A game
//! is the sample shooter, a table of C functions, or a studio's own [`Game`](myriad_game::Game): a
//! `cdylib` that depends on this crate has all of its functions, and adds one for that game.
//!
//! ```
//! use myriad_c::MyriadGame;
//! # use myriad_shooter::Shooter as Skirmish;
//!
//! // `Skirmish` implements `myriad_c::Exported`.
//! #[unsafe(no_mangle)]
//! pub extern "C" fn skirmish_game() -> Box<MyriadGame> {
//!     MyriadGame::new(Skirmish)
//! }
//! ```

#![expect(unsafe_code, reason = "C passes pointers")]
#![expect(
    clippy::missing_safety_doc,
    reason = "one contract, at the top of the header, covers every function"
)]

#[cfg(panic = "abort")]
compile_error!("a panic would end the engine's process; build with `panic = \"unwind\"`");

pub mod client;
pub mod connection;
pub mod event;
mod float_mode;
mod game;
pub mod geometry;
mod grant_box;
pub mod level;
mod memory;
pub mod movement;
pub mod rules;
mod session;
#[cfg(feature = "shooter")]
pub mod shooter;
pub mod status;
#[cfg(all(test, feature = "shooter"))]
mod tests;
pub mod view;

pub use game::{Exported, MyriadGame, myriad_game_free};
pub use memory::Plain;

/// Rises when a function, or a struct that is passed without its size, changes.
pub const MYRIAD_ABI_VERSION: u32 = 1;

/// The `MYRIAD_ABI_VERSION` of the library, to compare with the header's.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_abi_version() -> u32 {
    MYRIAD_ABI_VERSION
}
