//! Bots, the simulator and benchmarks for Myriad.
//!
//! It drives the public SDK and the production cores, and knows no one game.
//!
//! ```
//! use myriad_loadtest::Load;
//!
//! let mut load = Load::default();
//! load.cells = Some("2x2".parse()?);
//! let world = load.world_plan(Default::default()).build()?;
//! assert_eq!(world.grid.cell_mm(), 1_000_000);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod bench;
mod every_tile;
mod flags;
mod impairment;
pub mod live;
mod load;
mod puppets;
mod report;
mod runner;
pub mod sandbox;
mod script;
pub mod sim;
mod spread;
#[doc(hidden)]
pub mod table;
mod tally;
mod trace;
#[cfg(test)]
mod viewing;
mod world;

pub use flags::parse_seconds;
pub use load::{Load, MAX_PLAYERS};
pub use report::{Objectives, Report};
pub use script::Conduct;
pub use trace::{Trace, TraceError};
pub use world::{Cells, World, WorldError, WorldPlan};
