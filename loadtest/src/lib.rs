//! Bots, the simulator and benchmarks for Myriad.
