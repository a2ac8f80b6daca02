//! The drivers, all of which speak HTTP. They run on the caller's tokio runtime.

pub mod admin;
mod agreement;
mod client;
pub mod heartbeats;
pub mod join_server;
mod listener;
mod problem;
mod relocation;

pub use client::{HttpClient, HttpError};
pub use join_server::JoinClient;
pub use listener::ListenError;
pub use relocation::Relocator;
