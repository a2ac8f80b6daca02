//! Benchmarks: each measures one part beside its baseline, in one run.

pub mod codec;
pub mod input;
pub mod relay;
#[cfg(target_os = "linux")]
pub mod world;
