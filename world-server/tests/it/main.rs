//! Real world servers on loopback, through the Rust client, plain gRPC and Python.

mod client;
mod cluster;
mod durable;
mod examples;
mod lanes;
mod stashes;
mod terms;
mod unary;
