//! Myriad's shared vocabulary and wire formats: ids, time, positions, field schemas and packets.
//!
//! Nothing here owns a socket, a clock or a thread, and nothing knows any one game.
//!
//! ```
//! use myriad_proto::{Grid, Position};
//!
//! let grid = Grid::new([0.0, 0.0], 1000.0, 10, 10)?;
//! let position = Position::from_metres([1500.0, 2.0, 20.0]).unwrap();
//! assert_eq!(grid.cell_of(position).0, 1);
//! # Ok::<(), myriad_proto::GridError>(())
//! ```

mod audience;
#[doc(hidden)]
pub mod collider;
pub mod fields;
mod grid;
mod id_ranges;
mod ids;
pub mod limits;
pub mod packet;
mod pose;
mod position;
pub mod rig;
pub mod session;
pub mod shape;
pub mod snapshot;
#[doc(hidden)]
pub mod stash;
#[doc(hidden)]
pub mod terms;
#[doc(hidden)]
pub mod ticket;
mod time;
pub mod token;
mod visibility;

pub use audience::Audience;
#[doc(inline)]
pub use collider::Collider;
pub use glam;
pub use grid::{Grid, GridError};
pub use ids::{CellId, ConnectionId, EntityId, Epoch, EventKey, GroupId, InputNumber, ServerId};
pub use pose::{Aim, Pose};
pub use position::Position;
pub use rig::{Hitbox, Rig, RigError, RigHit, Stance};
pub use shape::{Layers, Ray, Shape, ShapeError, Solid};
pub use time::{Fraction, Moment, Tick, TickRate, TickRateError, WorldTime};
#[doc(hidden)]
pub use visibility::{Sight, Visibility};
