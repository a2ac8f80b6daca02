//! What outlives a Myriad process: saved players, their stashes and durable objects, in SQLite or
//! PostgreSQL.
//!
//! It is internal to Myriad: any release may change its API.
//!
//! Every write names the epoch of its writer, and the database refuses it once a higher epoch has
//! claimed that player or cell. Records and object bodies are opaque bytes: this crate knows no
//! game and no wire format.
//!
//! ```
//! use myriad_proto::{EntityId, Epoch};
//! use myriad_storage::{Options, PlayerClaim, PlayerSave, Storage};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let storage = Storage::open(Options::sqlite(folder.path().join("myriad.db")))?;
//! let player = EntityId(7);
//! for epoch in [Epoch(1), Epoch(2)] {
//!     storage.claim_players(&[PlayerClaim { player, epoch, if_released: false }]).await?;
//! }
//!
//! let stale = PlayerSave { player, epoch: Epoch(1), record: vec![42], release: false };
//! assert_eq!(storage.save_players(&[stale]).await?, [player]);
//! # Ok(())
//! # }
//! ```

#![doc(hidden)]
mod backup;
mod batch;
mod call;
mod error;
pub mod limits;
mod maintenance;
mod options;
mod postgres;
mod schema;
mod sqlite;
mod stashes;
mod storage;
#[cfg(all(test, unix))]
mod tests;

pub use batch::{CellFence, Claimed, ObjectWrite, PlayerClaim, PlayerSave, StoredObject};
pub use error::Error;
pub use maintenance::{Contents, Info};
pub use options::Options;
pub use storage::Storage;
