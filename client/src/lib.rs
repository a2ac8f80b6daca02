//! Myriad's client SDK: prediction, reconciliation and interpolation.
//!
//! A [`Client`] is the core: it takes time and packets, and owns no socket, clock or thread. It
//! knows nothing of how servers are arranged, and its dependencies are portable.
//!
//! ```
//! use myriad_client::Client;
//! use myriad_game::Game;
//! use myriad_proto::WorldTime;
//!
//! fn frame<G: Game>(client: &mut Client<G>, now: WorldTime, controls: &G::Input) {
//!     client.advance(now);
//!     for action in client.input(now, controls).unwrap_or_default() {
//!         println!("play the effect of {action:?}");
//!     }
//!     println!("put the camera at {:?}", client.pose());
//!     for other in client.view().into_iter().flat_map(|view| view.entities()) {
//!         println!("draw {} at {:?}", other.id, other.pose);
//!     }
//! }
//! ```

mod bot;
mod client;
mod clock;
mod colliders;
#[cfg(feature = "driver")]
pub mod driver;
mod options;
mod pacing;
mod prediction;
pub mod recording;
mod sender;
mod shots;
mod smoothing;
mod statistics;
pub mod view;

pub use bot::{Bot, Motion, Orders};
pub use client::{Client, ClientError, Notice, Relink};
pub use myriad_proto::session::DisconnectReason;
pub use myriad_proto::token::Grant;
pub use options::Options;
pub use statistics::Statistics;
