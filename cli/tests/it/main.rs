//! The `myriad` binary, run as a user runs it.

mod input_path;
mod level;
mod limits;
mod loadtest;
mod process;
mod roles;
mod sim;
