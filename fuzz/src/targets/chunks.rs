//! Chunks straight into the lane decoders, which is many times faster than through a client.

use std::collections::BTreeMap;

use myriad_proto::snapshot::link::{FrameHeader, Record};
use myriad_proto::snapshot::{
    Appearance, Chunk, ChunkKind, LaneDecoder, MAX_CHUNK_BYTES, Tier, TileId, chunks,
};

use crate::Target;
use crate::cluster;
use crate::recording::Recording;
use crate::script::{Kind, Script, steps};

pub struct Chunks;

/// The records of a frame that one of the cores wrote.
pub(super) fn records(frame: &[u8]) -> Vec<Record<'_>> {
    let (_, mut rest) = FrameHeader::read(frame).unwrap();
    std::iter::from_fn(|| (!rest.is_empty()).then(|| Record::read(&mut rest).unwrap())).collect()
}

impl Target for Chunks {
    /// One seed for each tier that the match used.
    fn seeds() -> Vec<Vec<u8>> {
        let traffic = Recording::new().relay.seeds().pop().unwrap();
        let seeds = Tier::ALL.map(|tier| {
            let mut script = Script::default();
            for step in steps(&traffic).filter(|step| step.kind == Kind::Frame && step.peer == 0) {
                let of_tier = records(step.payload)
                    .into_iter()
                    .filter(|record| record.tile.tier == tier);
                let bytes = of_tier.flat_map(|record| [record.full, record.live].concat());
                script.push(step.now, Kind::Frame, 0, &Vec::from_iter(bytes));
            }
            script.seeds().swap_remove(1)
        });
        let used = Vec::from_iter(seeds.into_iter().filter(|seed| Self::run(seed)));
        assert!(used.len() >= 2, "the match must show players and objects");
        used
    }

    fn run(input: &[u8]) -> bool {
        let tiling = cluster::tiling();
        let mut lanes = BTreeMap::new();
        let mut updates = 0;
        for step in steps(input) {
            for whole in chunks(step.payload) {
                assert!(whole.len() <= MAX_CHUNK_BYTES);
                let Some(chunk) = Chunk::read(whole) else {
                    continue;
                };
                let (tier, [x, z]) = (chunk.tier, chunk.address.map(u32::from));
                let tile = TileId { tier, x, z };
                if chunk.kind == ChunkKind::Effects {
                    let effects = chunk.effects().count();
                    assert!(effects <= 8 * whole.len(), "more effects than bits");
                } else if chunk.kind == ChunkKind::Bulletin {
                    let bulletin = chunk.bulletin(tiling.rate().tick_at(step.now));
                    let items = bulletin.map_or(0, |(.., items)| items.count());
                    assert!(items <= whole.len(), "more items than bytes");
                } else if tiling.contains(tile) {
                    let lane = lanes.entry((tier as u8, x, z, chunk.lane));
                    let lane = lane.or_insert_with(|| LaneDecoder::new(&tiling, tile));
                    let (tick, keyframe) =
                        (tiling.rate().tick_at(step.now), lane.newest_keyframe());
                    let decoded = lane.decode(tick, &chunk).map(|updates| {
                        updates
                            .inspect(|update| _ = Appearance::unpack(update.fields))
                            .count()
                    });
                    match decoded {
                        Ok(count) => updates += count,
                        Err(_) => {
                            assert_eq!(lane.newest_keyframe(), keyframe, "a bad chunk was kept")
                        }
                    }
                }
            }
        }
        updates > 0
    }
}
