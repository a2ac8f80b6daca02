//! Bots, the simulator and benchmarks for Myriad, and a [`sandbox`] for a game's own tests.
//!
//! It drives the public SDK and the production cores, and knows no one game. The sandbox, which has
//! an example, is its API. The rest is reached through the command line.

#[doc(hidden)]
pub mod bench;
mod every_tile;
mod flags;
mod impairment;
#[doc(hidden)]
pub mod live;
mod load;
mod puppets;
mod report;
mod runner;
pub mod sandbox;
mod script;
#[doc(hidden)]
pub mod sim;
mod spread;
#[doc(hidden)]
pub mod table;
mod tally;
mod trace;
#[cfg(test)]
mod viewing;
mod world;

#[doc(hidden)]
pub use flags::parse_seconds;
#[doc(hidden)]
pub use load::{Load, MAX_PLAYERS};
#[doc(hidden)]
pub use report::{Objectives, Report};
#[doc(hidden)]
pub use script::Conduct;
#[doc(hidden)]
pub use trace::{Trace, TraceError};
#[doc(hidden)]
pub use world::{Cells, World, WorldError, WorldPlan};
