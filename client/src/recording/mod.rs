//! Recordings: a player's inputs, what its screen showed, and what its server made of them.
//!
//! [`Client::start_recording`](crate::Client::start_recording) makes one, a [`Reader`] gives its
//! records, and a [`Replay`] steps it again. A recording holds decoded facts and never packets, so
//! it has no key or token in it, and it outlives the protocol that carried them.
//!
//! ```
//! use myriad_client::recording::{Reader, Replay};
//! use myriad_game::{Game, Setup};
//!
//! fn check<G: Game>(setup: &Setup<G>, file: &[u8]) -> Result<(), Box<dyn std::error::Error>> {
//!     let replay = Replay::run(setup, Reader::new(file)?)?;
//!     if let Some(difference) = replay.difference {
//!         println!("input {} no longer gives the server's state", difference.number);
//!     }
//!     Ok(())
//! }
//! ```

mod colliders;
mod disputes;
mod frames;
mod recorder;
mod records;
mod replay;
mod stored;
#[cfg(test)]
mod tests;

pub use disputes::{Fate, ShotCase};
pub use frames::{Ending, FORMAT_VERSION, ReadError, Reader};
pub(crate) use recorder::Recorder;
pub use recorder::{MAX_SNAPSHOT_PLAYERS, RecordingOptions};
pub use records::{Drawn, Header, Input, Record, Shot, Snapshot};
pub use replay::{Difference, InputCounts, Mismatch, Replay};
