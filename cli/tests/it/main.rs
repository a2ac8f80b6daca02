//! The `myriad` binary, run as a user runs it.

mod db;
mod dev;
mod input_path;
mod keys;
mod level;
mod limits;
mod loadtest;
mod new;
mod patch_day;
mod plan;
mod process;
mod replay;
mod roles;
mod scenarios;
mod secured;
mod sim;
mod storage;
mod web;
