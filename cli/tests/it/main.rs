//! The `myriad` binary, run as a user runs it.

mod level;
mod loadtest;
mod process;
mod roles;
