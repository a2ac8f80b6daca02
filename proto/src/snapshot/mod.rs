//! The snapshot path's formats: how frames become chunks, and how chunks reach clients.
//!
//! A [`Tiling`] cuts the world into tiles, once for each [`Tier`]. A world server turns each tile
//! into chunks with a [`TileEncoder`], and a [`link::Publisher`] sends them to relays. A relay copies
//! chunks into [`datagram`]s without reading them, and a client reads them with a [`LaneDecoder`].
//! What is only for one group or one player goes the same way, in [`bulletin`]s.

mod bits;
pub mod bulletin;
mod chunk;
mod codes;
pub mod datagram;
mod decoder;
mod encoder;
mod entries;
pub mod link;
mod precision;
mod prediction;
mod publisher;
mod scene;
mod settings;
#[cfg(test)]
mod tests;
mod tiling;

pub use chunk::{Chunk, ChunkKind, MAX_CHUNK_BYTES, chunks};
pub use decoder::{DecodeError, LaneDecoder, Update};
pub use encoder::{Encoded, MAX_ENTITY_BYTES, Subject, TileEncoder, write_empty_lane};
pub use entries::FieldBytes;
pub use scene::{Appearance, Effect, write_effects};
pub use settings::{SettingsError, ViewSettings};
pub use tiling::{Locator, MAX_REACH_TILES, Origin, Tier, TileId, Tiling};
