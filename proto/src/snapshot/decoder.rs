//! Reads one lane's chunks, in whatever order they arrive.

use super::entries::{Basis, Entry, FieldBytes};
use super::precision::Precision;
use super::{Chunk, ChunkKind, TileId, Tiling};
use crate::{EntityId, Pose, Tick};

/// Keyframes kept, so that a chunk overtaken by the next keyframe can still be read.
const KEYFRAMES_KEPT: usize = 2;

/// Why a chunk was not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DecodeError {
    /// It is written against a keyframe that is not here.
    #[error("the chunk needs the keyframe of tick {}", .0.0)]
    MissingKeyframe(Tick),
    /// It is not in the format.
    #[error("malformed chunk")]
    Malformed,
}

/// One entity, as a chunk told it.
#[derive(Clone, Copy, Debug)]
pub struct Update<'a> {
    /// Its id.
    pub id: EntityId,
    /// Its pose, at the tier's precision.
    pub pose: Pose,
    /// Its packed fields.
    pub fields: &'a FieldBytes,
}

/// The keyframes of one lane of one tile.
#[derive(Debug)]
pub struct LaneDecoder {
    precision: Precision,
    interval_ticks: u64,
    /// Oldest first.
    keyframes: [(Option<Tick>, Vec<Entry>); KEYFRAMES_KEPT],
    decoded: Vec<Entry>,
}

impl LaneDecoder {
    /// A decoder that holds no keyframe.
    pub fn new(tiling: &Tiling, tile: TileId) -> Self {
        Self {
            precision: Precision::of(tiling, tile),
            interval_ticks: tiling.interval_ticks(tile.tier).into(),
            keyframes: Default::default(),
            decoded: Vec::new(),
        }
    }

    /// Whether the keyframe of `tick` is held.
    pub fn holds(&self, tick: Tick) -> bool {
        self.keyframes.iter().any(|(held, _)| *held == Some(tick))
    }

    /// The tick of the newest keyframe held.
    pub fn newest_keyframe(&self) -> Option<Tick> {
        self.keyframes[KEYFRAMES_KEPT - 1].0
    }

    /// Yields everyone in the lane at `tick`, the chunk's own. An error changes nothing.
    pub fn decode(
        &mut self,
        tick: Tick,
        chunk: &Chunk,
    ) -> Result<impl Iterator<Item = Update<'_>> + use<'_>, DecodeError> {
        let mut keyframe = &[][..];
        if chunk.age > 0 {
            let needed = tick
                .0
                .checked_sub(u64::from(chunk.age) * self.interval_ticks);
            let needed = Tick(needed.ok_or(DecodeError::Malformed)?);
            let held = self.keyframes.iter().find(|held| held.0 == Some(needed));
            keyframe = &held.ok_or(DecodeError::MissingKeyframe(needed))?.1;
        }
        let precision = self.precision;
        let is_keyframe = chunk.kind == ChunkKind::Keyframe;
        let basis = Basis {
            precision,
            keyframe,
            age: chunk.age,
            with_velocity: is_keyframe && precision.predicts(),
        };
        self.decoded.clear();
        basis
            .read(&mut { chunk.body }, &mut self.decoded)
            .ok_or(DecodeError::Malformed)?;
        if is_keyframe && !self.holds(tick) && self.keyframes[0].0 < Some(tick) {
            self.keyframes[0].0 = Some(tick);
            self.keyframes[0].1.clone_from(&self.decoded);
            self.keyframes.sort_unstable_by_key(|held| held.0);
        }
        Ok(self.decoded.iter().map(move |Entry { state, fields }| {
            let (position, aim) = precision.restore(state.at);
            let pose = Pose {
                position,
                aim,
                stance: state.stance,
                warp: state.warp,
            };
            let id = state.id;
            Update { id, pose, fields }
        }))
    }
}
