//! The Myriad role that owns cells: it keeps their history, answers queries, routes events and
//! encodes snapshots. It runs no game code, and knows a game only by its schema and rig.
//!
//! It is internal to Myriad: any release may change its API.
//!
//! ```
//! use myriad_proto::{CellId, Epoch, Grid, ServerId, TickRate, WorldTime};
//! use myriad_world_server::{WorldConfig, WorldServer};
//!
//! let grid = Grid::new([0.0, 0.0], 1000.0, 1, 1)?;
//! let now = WorldTime::from_millis(5000);
//! let mut server = WorldServer::new(WorldConfig::new(ServerId(0), grid, TickRate::default()), now)?;
//! server.assign(now, CellId(0), Epoch(1))?;
//! server.advance(server.next_deadline());
//! assert_eq!(server.counters().frames, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![doc(hidden)]
mod driver;
pub mod feed;
mod server;
mod stored;

pub use driver::{Handle, Options, StartError, start};
pub use myriad_world_db::grpc::Layout;
pub use myriad_world_db::{LinkId, NodeConfig as WorldConfig};
pub use server::WorldServer;
