//! One cell's wanted tiles of objects and effects. A tile is encoded when something in it changes,
//! and confirmed once a second, which is how a viewer learns of a change that it missed.

use std::collections::BTreeMap;

use myriad_proto::limits::MAX_COORDINATE_MM;
use myriad_proto::snapshot::{
    Appearance, Effect, Subject, Tier, TileEncoder, TileId, Tiling, write_effects,
};
use myriad_proto::{Audience, EntityId, Layers, Pose, Position, Tick};
use myriad_world_db::{ClosedFrame, Object, ObjectChange, Record};

use super::Output;

/// A keyframe is renewed at this age even if nothing changes, so that ages stay small.
const MAX_KEYFRAME_TICKS: u64 = 1 << 20;

/// The first confirmation of a change comes after a second divided by this.
const FIRST_CONFIRMATION: u64 = 16;

#[derive(Debug)]
struct SceneTile {
    encoder: TileEncoder,
    objects: BTreeMap<EntityId, (Pose, Vec<u8>)>,
    effects: Vec<Effect>,
    changed: bool,
    changed_since_keyframe: bool,
    confirm: Tick,
}

#[derive(Debug, Default)]
pub(super) struct SceneTiles {
    tiles: BTreeMap<TileId, SceneTile>,
}

impl SceneTiles {
    pub(super) fn open(&mut self, tiling: &Tiling, tile: TileId) {
        self.tiles.insert(tile, SceneTile::new(tiling, tile));
    }

    pub(super) fn close(&mut self, tile: TileId) {
        self.tiles.remove(&tile);
    }

    pub(super) fn restart(&mut self, tiling: &Tiling) {
        for (tile, state) in &mut self.tiles {
            *state = SceneTile::new(tiling, *tile);
        }
    }

    pub(super) fn encoder(&self, tile: TileId) -> Option<&TileEncoder> {
        Some(&self.tiles.get(&tile)?.encoder)
    }

    pub(super) fn publish(&mut self, tiling: &Tiling, closed: &ClosedFrame, output: &mut Output) {
        let locator = tiling.locator(Tier::Scene, closed.cell);
        let tile_of = |record: &Record| locator.tile_of(record.object.pose.position);
        for change in closed.object_changes().iter().filter(|it| is_visible(it)) {
            if let Some(before) = &change.before
                && let Some(state) = self.tiles.get_mut(&tile_of(before))
            {
                state.changed |= state.objects.remove(&change.id).is_some();
            }
            if let Some(after) = &change.after
                && let Some(state) = self.tiles.get_mut(&tile_of(after))
            {
                state.put(after);
            }
        }
        for effect in closed.effects {
            if effect.audience == Audience::Everyone
                && let Some(state) = self.tiles.get_mut(&locator.tile_of(effect.position))
            {
                state.effects.push(Effect {
                    position: effect.position,
                    kind: effect.kind,
                    payload: effect.payload.clone(),
                });
            }
        }
        for (&tile, state) in &mut self.tiles {
            if state.encoder.keyframe_tick().is_none() {
                let [min, max] = bounds_of(tiling, tile);
                closed
                    .objects_in(min, max)
                    .into_iter()
                    .for_each(|record| state.put(record));
            }
            state.publish(tiling, tile, output);
        }
    }
}

/// What an object's viewers are sent beside its pose.
pub(super) fn appearance_of(object: &Object) -> Vec<u8> {
    Appearance::pack(object.solid, object.layers, &object.payload)
}

/// A write to what only servers read must not even show as an update of the tile.
fn is_visible(change: &ObjectChange) -> bool {
    let (Some(before), Some(after)) = (&change.before, &change.after) else {
        return true;
    };
    let (before, after) = (&before.object, &after.object);
    (before.pose, before.audience) != (after.pose, after.audience)
        || appearance_of(before) != appearance_of(after)
}

/// The box that holds a tile, which for an outer one has no end.
fn bounds_of(tiling: &Tiling, tile: TileId) -> [Position; 2] {
    let ([x, z], [columns, rows]) = (tiling.span_of(tile), tiling.extent(tile.tier));
    let end = MAX_COORDINATE_MM;
    let low = |index, edge| if index == 0 { -end } else { edge };
    let high = |index, count, edge| if index + 1 == count { end } else { edge };
    [
        Position::new(low(tile.x, *x.start()), -end, low(tile.z, *z.start())),
        Position::new(
            high(tile.x, columns, *x.end()),
            end,
            high(tile.z, rows, *z.end()),
        ),
    ]
}

impl SceneTile {
    fn new(tiling: &Tiling, tile: TileId) -> Self {
        Self {
            encoder: TileEncoder::new(tiling, tile),
            objects: BTreeMap::new(),
            effects: Vec::new(),
            changed: true,
            changed_since_keyframe: false,
            confirm: Tick(0),
        }
    }

    /// Viewers, like queries, do not see an object that is in no layer.
    fn put(&mut self, Record { id, object, .. }: &Record) {
        if object.layers != Layers::NONE && object.audience == Audience::Everyone {
            self.objects
                .insert(*id, (object.pose, appearance_of(object)));
            self.changed = true;
        }
    }

    #[inline]
    fn publish(&mut self, tiling: &Tiling, tile: TileId, output: &mut Output) {
        let tick = output.frame.tick;
        self.changed_since_keyframe |= self.changed;
        let age = tick.0 - self.encoder.keyframe_tick().unwrap_or(tick).0;
        let keyframe = self.changed_since_keyframe && self.encoder.wants_keyframe(tick)
            || age >= MAX_KEYFRAME_TICKS;
        let changes = std::mem::take(&mut self.changed) || keyframe;
        let entities = if changes || tick >= self.confirm {
            let resting = !changes && !self.changed_since_keyframe;
            if !(resting && self.encoder.confirm(tick, output.encoded)) {
                let subjects = self.objects.iter().map(|(&id, (pose, fields))| Subject {
                    id,
                    pose: *pose,
                    fields,
                });
                let mut subjects: Vec<_> = subjects.collect();
                self.encoder
                    .encode(tick, keyframe, &mut subjects, output.encoded);
            }
            self.changed_since_keyframe &= !keyframe;
            let hz = u64::from(tiling.rate().hz());
            // Tiles take turns through the second.
            let turn = (tick.0 + u64::from(tile.x * 7 + tile.z * 31)) % hz;
            let wait = if changes {
                hz.div_ceil(FIRST_CONFIRMATION)
            } else {
                hz - turn
            };
            self.confirm = Tick(tick.0 + wait);
            self.objects.len()
        } else if self.effects.is_empty() {
            return;
        } else {
            output.encoded.age = age as u32;
            output.encoded.live.clear();
            0
        };
        write_effects(tile, &self.effects, &mut output.encoded.live);
        self.effects.clear();
        output.publish(tile, output.publisher.readers(tile), entities);
    }
}
