//! Everything that can be read from a client's decrypted packets, without its view.

use std::collections::{BTreeMap, BTreeSet};

use myriad_loadtest::sandbox::Options;
use myriad_proto::packet::{HEADER_BYTES, Header, OVERHEAD_BYTES};
use myriad_proto::snapshot::bulletin::Item;
use myriad_proto::snapshot::datagram::{Downlink, KIND_HANDSHAKE, dated_chunks};
use myriad_proto::snapshot::{Chunk, ChunkKind, Effect, LaneDecoder, Tiling};
use myriad_proto::{EntityId, Position, Tick};

#[derive(Default)]
pub(super) struct Wiretap {
    /// Every player and object that is named.
    pub(super) ids: BTreeSet<EntityId>,
    /// Where any player, object or effect is said to be.
    pub(super) positions: Vec<Position>,
    /// Every packet and message as it is, and all fields, appearances and payloads unpacked.
    bytes: Vec<Vec<u8>>,
}

impl Wiretap {
    /// It panics at any chunk that it cannot read, so nothing is passed over.
    pub(super) fn of(options: &Options, plaintext: Vec<Vec<u8>>) -> Self {
        let tiling = Tiling::new(options.grid, options.tick_rate, options.view).unwrap();
        let (mut tap, mut relays, mut lanes) = (Self::default(), BTreeSet::new(), BTreeMap::new());
        for packet in &plaintext {
            match Header::read(packet) {
                Ok(header) if header.kind == KIND_HANDSHAKE => _ = relays.insert(header.connection),
                Ok(header) if relays.contains(&header.connection) => {
                    let body = &packet[HEADER_BYTES..][..packet.len() - OVERHEAD_BYTES];
                    let (Downlink::Snapshot { tick, origin, .. }, chunks) =
                        Downlink::read(body).unwrap()
                    else {
                        continue;
                    };
                    for (tick, whole) in dated_chunks(tick, chunks) {
                        let chunk = Chunk::read(whole).unwrap();
                        tap.read(tick, &chunk, || {
                            let tile = tiling.resolve(origin, chunk.tier, chunk.address).unwrap();
                            let lane = lanes.entry((tile, chunk.lane));
                            lane.or_insert_with(|| LaneDecoder::new(&tiling, tile))
                        });
                    }
                }
                _ => {}
            }
        }
        tap.bytes.extend(plaintext);
        tap
    }

    fn read<'a>(&mut self, tick: Tick, chunk: &Chunk, lane: impl FnOnce() -> &'a mut LaneDecoder) {
        match chunk.kind {
            ChunkKind::Dropped => {}
            ChunkKind::Effects => chunk.effects().for_each(|effect| self.effect(effect)),
            ChunkKind::Bulletin => (chunk.bulletin(tick).unwrap().2).for_each(|it| self.item(it)),
            _ => {
                for update in lane().decode(tick, chunk).unwrap() {
                    self.entity(update.id, update.pose.position, update.fields);
                }
            }
        }
    }

    fn item(&mut self, item: Item) {
        match item {
            Item::Member {
                id,
                pose,
                public_fields,
                group_fields,
                ..
            } => self.entity(id, pose.position, &[public_fields, group_fields].concat()),
            Item::Left(id) => _ = self.ids.insert(id),
            Item::Objects { last, object, .. } => {
                if let Some((pose, appearance)) = object {
                    self.entity(last, pose.position, appearance);
                }
            }
            Item::Effect(effect) => self.effect(effect),
        }
    }

    fn entity(&mut self, id: EntityId, position: Position, bytes: &[u8]) {
        self.ids.insert(id);
        self.positions.push(position);
        self.bytes.push(bytes.into());
    }

    fn effect(&mut self, effect: Effect) {
        self.positions.push(effect.position);
        self.bytes.push(effect.payload);
    }

    pub(super) fn holds(&self, secret: impl AsRef<[u8]>) -> bool {
        let secret = secret.as_ref();
        let mut windows = self.bytes.iter().flat_map(|it| it.windows(secret.len()));
        windows.any(|window| window == secret)
    }

    pub(super) fn places_anything_at(&self, place: Position) -> bool {
        (self.positions.iter()).any(|position| position.relative_to(place).length() < 1.0)
    }
}
