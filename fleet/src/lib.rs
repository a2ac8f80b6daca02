//! Who is up and who owns which cell; the join service; health and metrics endpoints.
//!
//! It is internal to Myriad: any release may change its API.
//!
//! It knows no game and reads no configuration file. The cores need no feature; the drivers, in
//! `http` and `etcd`, need the features of those names.
//!
//! ```
//! use myriad_fleet::Ownership;
//! use myriad_proto::{CellId, Grid, ServerId};
//!
//! let grid = Grid::new([0.0, 0.0], 1000.0, 2, 2)?;
//! let ownership = Ownership::spread(&grid, &[ServerId(0), ServerId(1)])?;
//! assert_eq!(ownership.owner_of(CellId(3)).unwrap().server, ServerId(1));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![doc(hidden)]
pub mod assignment;
#[cfg(feature = "etcd")]
pub mod etcd;
#[cfg(feature = "http")]
pub mod http;
pub mod join;
mod membership;
mod ownership;

use std::time::Duration;

pub use membership::{Member, Membership, News, Service};
pub use ownership::{Owner, Ownership, OwnershipError};

/// How long a server may be silent before what it owns is given to others.
pub const LEASE: Duration = Duration::from_secs(3);
