//! Benchmarks: each measures one part beside its baseline, in one run.

pub mod codec;
pub mod relay;
