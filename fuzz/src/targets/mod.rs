//! Every target.

mod chunks;
mod client;
mod database;
mod ethernet;
mod files;
mod login;
mod player_server;
mod relay;
mod replay;

pub use chunks::Chunks;
pub use client::Client;
pub use database::{Requests, Router, WorldServer};
pub use ethernet::Ethernet;
pub use files::{Gltf, Heightmap, Obj, Trace};
pub use login::Login;
pub use player_server::PlayerServer;
pub use relay::Relay;
pub use replay::Recording;
