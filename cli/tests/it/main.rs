//! The `myriad` binary, run as a user runs it.

mod level;
