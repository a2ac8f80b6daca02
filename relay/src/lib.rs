//! The Myriad role that fans snapshots out to clients.
//!
//! It is internal to Myriad: any release may change its API.
//!
//! A [`Relay`] takes each tile once from its source, however many viewers want it. For each viewer
//! it only selects chunks, packs, seals and sends them. It never decodes an entity, knows no game,
//! and believes a viewer's position only from a ticket.
//!
//! ```
//! use myriad_proto::packet::Secret;
//! use myriad_proto::snapshot::{Tiling, ViewSettings, link::LinkId};
//! use myriad_proto::{Grid, ServerId, TickRate, WorldTime};
//! use myriad_relay::{Packets, Relay, RelayConfig};
//!
//! let grid = Grid::new([0.0, 0.0], 1000.0, 1, 1)?;
//! let tiling = Tiling::new(grid, TickRate::default(), ViewSettings::default())?;
//! let (ticket_key, boot) = (Secret([1; 32]), Secret([2; 32]));
//! let mut relay = Relay::new(RelayConfig::new(ServerId(0), ticket_key, boot, tiling));
//! relay.connect_source(LinkId(0), grid.cells());
//!
//! let mut packets = Packets::default();
//! relay.advance(WorldTime(0), &mut packets);
//! assert_eq!(packets.drain().count(), 0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![doc(hidden)]
mod admission;
mod allocation;
mod allowance;
mod audiences;
mod ceiling;
mod congestion;
mod counters;
#[cfg(test)]
mod damage;
mod driver;
mod interest;
mod keyframe;
mod outlet;
mod packer;
mod pages;
mod relay;
mod selection;
mod sources;
mod status;
mod streams;
mod upstream;
mod viewer;

pub use counters::{Counters, Refusal};
pub use driver::{Handle, Options, StartError, start};
pub use outlet::{Address, Outlet, Packets};
pub use relay::{Relay, RelayConfig};
pub use status::Status;
pub use upstream::Source;
