//! Bots, the simulator and benchmarks for Myriad.

mod flags;

pub use flags::parse_seconds;
