//! What the scene tier carries: objects' appearances, and effects.

use serde::{Deserialize, Serialize};

use super::chunk::{self, Chunk, ChunkKind, MAX_CHUNK_BYTES};
use super::{MAX_ENTITY_BYTES, TileId};
use crate::{Layers, Position, Solid};

/// What viewers see of an object beside its pose. It travels as the object's fields.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Appearance<'a> {
    /// Its shape.
    pub solid: Solid,
    /// Its layers.
    pub layers: Layers,
    /// The game's own data, unless that is over [`Appearance::MAX_PAYLOAD_BYTES`].
    pub payload: Option<&'a [u8]>,
}

impl<'a> Appearance<'a> {
    /// The largest payload that viewers are sent.
    pub const MAX_PAYLOAD_BYTES: usize = MAX_ENTITY_BYTES - 100;

    /// Packs an object's appearance.
    #[doc(hidden)]
    pub fn pack(solid: Solid, layers: Layers, payload: &[u8]) -> Vec<u8> {
        let appearance = Appearance {
            solid,
            layers,
            payload: (payload.len() <= Self::MAX_PAYLOAD_BYTES).then_some(payload),
        };
        postcard::to_stdvec(&appearance).expect("a vector takes any amount")
    }

    /// `None` if the bytes hold no appearance with a valid shape.
    #[doc(hidden)]
    pub fn unpack(bytes: &'a [u8]) -> Option<Self> {
        let appearance = postcard::from_bytes::<Self>(bytes).ok();
        appearance.filter(|appearance| appearance.solid.validate().is_ok())
    }
}

/// Something brief that viewers nearby are shown at most once, such as a shot or a death.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Effect {
    /// Where it happened.
    pub position: Position,
    /// What it means, to the game.
    pub kind: u16,
    /// The game's own data.
    pub payload: Vec<u8>,
}

impl<'a> Chunk<'a> {
    /// The effects in a chunk of [`ChunkKind::Effects`], up to the first that is malformed.
    pub fn effects(&self) -> impl Iterator<Item = Effect> + use<'a> {
        let mut rest = self.body.rest();
        std::iter::from_fn(move || {
            let effect;
            (effect, rest) = postcard::take_from_bytes(rest).ok()?;
            Some(effect)
        })
    }
}

/// Appends one tick's effects in a scene tile to `out`, in as many chunks as they need.
///
/// # Panics
/// If a payload is over [`MAX_EVENT_BYTES`](crate::limits::MAX_EVENT_BYTES).
pub fn write_effects(tile: TileId, effects: &[Effect], out: &mut Vec<u8>) {
    let mut scratch = [0; crate::limits::MAX_EVENT_BYTES + 32];
    let (mut start, mut opened) = (None, 0);
    for effect in effects {
        let bytes = postcard::to_slice(effect, &mut scratch).expect("the payload is within limits");
        let overflows = |start: &mut usize| out.len() - *start + bytes.len() >= MAX_CHUNK_BYTES;
        if let Some(full) = start.take_if(overflows) {
            chunk::close(out, full);
        }
        if start.is_none() {
            start = Some(out.len());
            chunk::open(out, tile, ChunkKind::Effects, opened, 0).finish();
            opened += 1;
        }
        out.extend_from_slice(bytes);
    }
    if let Some(start) = start {
        chunk::close(out, start);
    }
}
