//! The snapshot path's formats: how frames become chunks, and how chunks reach clients.
//!
//! A [`Tiling`] cuts the world into tiles, once for each [`Tier`]. A world server turns each tile
//! into chunks with a [`TileEncoder`], and a [`link::Publisher`] sends them to relays. A relay copies
//! chunks into [`datagram`]s without reading them, and a client reads them with a [`LaneDecoder`].
//! What is only for one group or one player goes the same way, in [`bulletin`]s.

mod bits;
#[doc(hidden)]
pub mod bulletin;
mod chunk;
mod codes;
#[doc(hidden)]
pub mod datagram;
mod decoder;
mod encoder;
mod entries;
#[doc(hidden)]
pub mod link;
mod precision;
mod prediction;
mod publisher;
mod scene;
mod settings;
#[cfg(test)]
mod tests;
mod tiling;

#[doc(hidden)]
pub use chunk::{Chunk, ChunkKind, MAX_CHUNK_BYTES, chunks};
#[doc(hidden)]
pub use decoder::{DecodeError, LaneDecoder, Update};
#[doc(hidden)]
pub use encoder::{Encoded, MAX_ENTITY_BYTES, Subject, TileEncoder, write_empty_lane};
pub use entries::FieldBytes;
#[doc(hidden)]
pub use scene::write_effects;
pub use scene::{Appearance, Effect};
pub use settings::{SettingsError, ViewSettings};
pub use tiling::Tier;
#[doc(hidden)]
pub use tiling::{Locator, MAX_REACH_TILES, Origin, TileId, Tiling};
