//! The codec as a whole: byte vectors for the specification, and seeded round trips.

use std::collections::BTreeMap;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::datagram::{Downlink, Handshake, Report, dated_chunks};
use super::link::{FrameHeader, LinkError, LinkId, Publisher, Record, Subscriptions};
use super::*;
use crate::{Aim, CellId, ConnectionId, EntityId, Epoch, Grid, Pose, Position, Tick, TickRate};

const TILE: TileId = TileId {
    tier: Tier::Near,
    x: 1,
    z: 2,
};

fn tiling() -> Tiling {
    let settings = ViewSettings {
        near_tile_metres: 10.0,
        ..ViewSettings::default()
    };
    let grid = Grid::new([0.0; 2], 1000.0, 1, 1).unwrap();
    Tiling::new(grid, TickRate::default(), settings).unwrap()
}

/// A chunk of [`TILE`], from its bits in the order that they are written.
fn chunk_of(bits: &str) -> Vec<u8> {
    let bits: Vec<_> = bits.bytes().filter(u8::is_ascii_digit).collect();
    let byte = |bits: &[u8]| bits.iter().rfold(0, |byte, bit| byte << 1 | (bit - b'0'));
    let length = 2 + bits.len().div_ceil(8) as u8;
    [length, 1, 2]
        .into_iter()
        .chain(bits.chunks(8).map(byte))
        .collect()
}

#[test]
fn a_keyframe_and_a_delta_are_the_bits_in_the_specification() {
    let (mut encoder, mut out) = (TileEncoder::new(&tiling(), TILE), Encoded::default());
    let mut subject = Subject {
        id: EntityId(5),
        pose: Pose {
            position: Position::new(15_000, 10, 24_980),
            aim: Aim { yaw: 16, pitch: 0 },
            ..Pose::default()
        },
        fields: &[0, 9],
    };
    encoder.encode(Tick(100), true, &mut [subject], &mut out);
    let keyframe = chunk_of(
        "00 1 1 100   1 010000 101   1 0100000000  1 1000000000  1 01000000   010000000000 \
         1 00000000   1000 1 1000 100   1 1 00110  1 01 10010000   0",
    );
    assert_eq!((&out.live, &out.full), (&keyframe, &keyframe));
    subject.pose.position.x += 30;
    encoder.encode(Tick(101), false, &mut [subject], &mut out);
    let mut delta = chunk_of("100   1   110 0 1   0   0   10   0");
    delta[0] += 128;
    assert_eq!(out.live, delta);
    assert_eq!(out.live, [0x84, 0x01, 0x02, 0x39, 0x09]);
}

#[test]
fn datagrams_are_the_bytes_in_the_specification() {
    let mut packet = [0; 100];
    let bytes = Handshake::Cookie([7; 16])
        .write(ConnectionId(0x0102), &mut packet)
        .unwrap();
    let header = [1, 1, 2, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    assert_eq!(packet[..bytes], [&header[..], &[1], &[7; 16]].concat());
    let hello = Handshake::Hello {
        random: [3; 16],
        answer: Some(([7; 16], [8; 16])),
        ticket: &[9, 9],
    };
    let bytes = hello.write(ConnectionId(0x0102), &mut packet).unwrap();
    assert_eq!(
        packet[14..bytes],
        [&[0][..], &[3; 16], &[1], &[7; 16], &[8; 16], &[2, 9, 9]].concat()
    );

    let report = Report {
        echo_ms: Some(300),
        loss: 13,
        budget_kilobits: 100,
        aim: Some(Aim { yaw: 5, pitch: -1 }),
        repairs: vec![(TILE, 4)],
        ..Report::default()
    };
    let bytes = report.write(&mut packet).unwrap();
    assert_eq!(
        packet[..bytes],
        [1, 0xac, 2, 13, 100, 1, 5, 1, 0, 0, 0, 0, 1, 0, 1, 2, 4]
    );

    let body = [0, 0xac, 2, 101, 7, 12, 3, 1, 2, 9, 1, 16, 3, 1, 2, 8, 0, 0];
    let (downlink, rest) = Downlink::read(&body).unwrap();
    let (tick, origin) = (Tick(101), Origin(7, 12));
    assert_eq!(
        downlink,
        Downlink::Snapshot {
            clock_ms: 300,
            tick,
            origin
        }
    );
    let dated: Vec<_> = dated_chunks(tick, rest).collect();
    assert_eq!(
        dated,
        [(tick, &[3, 1, 2, 9][..]), (Tick(85), &[3, 1, 2, 8])]
    );
}

#[test]
fn link_messages_are_the_bytes_in_the_specification_and_another_tiling_is_refused() {
    let changes = vec![(TILE, true)];
    let mut wanted = Subscriptions::of_tiles(6, changes);
    assert_eq!(wanted.to_bytes(), [6, 1, 0, 1, 2, 1, 0]);
    let mut publisher = Publisher::new(tiling());
    assert_eq!(
        publisher.handle_message(LinkId(3), &wanted.to_bytes()),
        Err(LinkError::Tiling)
    );
    wanted.tiling = tiling().fingerprint();
    publisher
        .handle_message(LinkId(3), &wanted.to_bytes())
        .unwrap();
    let frame = FrameHeader {
        continued: false,
        cell: CellId(0),
        epoch: Epoch(4),
        tick: Tick(101),
    };
    publisher.begin(frame, |_, full| {
        full.extend([3, 1, 2, 8]);
        Some(Tick(100))
    });
    let delta = Record {
        tile: TILE,
        age: 1,
        live: &[3, 1, 2, 9],
        full_ticks_ago: 0,
        full: &[],
    };
    publisher.publish(frame, &delta);
    publisher.finish(frame);
    let (link, message) = publisher.poll_message().unwrap();
    let expected = [
        &[0, 0, 4, 101][..],
        &[0, 1, 2, 0, 0, 1, 4, 3, 1, 2, 8],
        &[0, 1, 2, 1, 4, 3, 1, 2, 9],
    ];
    assert_eq!((link, &message[..]), (LinkId(3), &expected.concat()[..]));
}

type World = BTreeMap<EntityId, (Pose, Vec<u8>)>;

/// Entities come, go, walk, teleport to the ends of the world, and change their fields' sizes.
fn churn(world: &mut World, rng: &mut ChaCha8Rng, wildness: f64, most_bytes: usize) {
    world.retain(|_, _| !rng.random_bool(wildness / 4.0));
    for _ in 0..rng.random_range(0..=(wildness * 30.0) as u32 + 1) {
        world
            .entry(EntityId(rng.random::<u64>() >> rng.random_range(0..64)))
            .or_default();
    }
    for (pose, fields) in world.values_mut() {
        pose.position =
            pose.position
                .offset(glam::Vec3::new(0.08, 0.0, rng.random_range(-0.05..0.05)));
        if rng.random_bool(wildness) {
            let [x, y, z] = [(); 3].map(|()| rng.random_range(-1_000_000_000..=1_000_000_000));
            let aim = Aim {
                yaw: rng.random(),
                pitch: rng.random_range(-16_384..=16_384),
            };
            let warp = [pose.warp, rng.random()][rng.random_range(0..2)];
            *pose = Pose {
                position: Position::new(x, y, z),
                aim,
                stance: rng.random(),
                warp,
            };
            *fields = (0..rng.random_range(0..=most_bytes))
                .map(|_| rng.random())
                .collect();
        }
        *pose = pose.rounded();
    }
}

fn encode(encoder: &mut TileEncoder, tick: Tick, world: &World) -> Encoded {
    let subjects = world.iter().map(|(&id, (pose, fields))| Subject {
        id,
        pose: *pose,
        fields,
    });
    let mut out = Encoded::default();
    encoder.encode(
        tick,
        encoder.wants_keyframe(tick),
        &mut subjects.collect::<Vec<_>>(),
        &mut out,
    );
    out
}

fn decode(lanes: &mut BTreeMap<u32, LaneDecoder>, tick: Tick, bytes: &[u8]) -> World {
    let mut world = World::new();
    assert_eq!(
        chunks(bytes).map(<[u8]>::len).sum::<usize>(),
        bytes.len(),
        "each fits a packet"
    );
    for chunk in chunks(bytes).map(|whole| Chunk::read(whole).unwrap()) {
        let lane = lanes
            .entry(chunk.lane)
            .or_insert_with(|| LaneDecoder::new(&tiling(), TILE));
        for Update { id, pose, fields } in lane.decode(tick, &chunk).unwrap() {
            assert!(
                world.insert(id, (pose, fields.to_vec())).is_none(),
                "{id} came twice"
            );
        }
    }
    world
}

#[test]
fn any_frames_come_back_exactly_to_a_viewer_who_joins_late_and_loses_deltas() {
    for (seed, wildness, most_bytes) in [
        (1, 0.01, 4),
        (2, 0.3, 100),
        (3, 1.0, 0),
        (4, 0.2, MAX_ENTITY_BYTES),
    ] {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let (mut encoder, mut world) = (TileEncoder::new(&tiling(), TILE), World::new());
        let mut lanes = BTreeMap::new();
        for tick in (0..400).map(|n| Tick((1 << 32) - 200 + n)) {
            churn(&mut world, &mut rng, wildness, most_bytes);
            let out = encode(&mut encoder, tick, &world);
            if out.age == 0 {
                assert_eq!(decode(&mut BTreeMap::new(), tick, &out.full), world);
            }
            if out.age == 0 || rng.random_bool(0.7) {
                assert_eq!(decode(&mut lanes, tick, &out.live), world);
            }
            if rng.random_bool(0.05) {
                let mut full = Vec::new();
                encoder.write_keyframe(&mut full);
                lanes.clear();
                decode(&mut lanes, encoder.keyframe_tick().unwrap(), &full);
            }
        }
    }
}

#[test]
fn fields_cost_nothing_until_they_change_and_then_only_the_bytes_that_do() {
    let bytes_sent = |fields: Vec<u8>, changes: bool| {
        let mut encoder = TileEncoder::new(&tiling(), TILE);
        let mut world = World::from([(EntityId(u64::MAX), (Pose::default(), fields))]);
        encode(&mut encoder, Tick(0), &world);
        if changes {
            world.values_mut().for_each(|(_, fields)| fields[60] ^= 1);
        }
        (1..=1000)
            .map(|tick| encode(&mut encoder, Tick(tick), &world).live.len())
            .sum::<usize>()
    };
    let bare = bytes_sent(Vec::new(), false);
    assert_eq!(bytes_sent(vec![200; 100], false), bare);
    // It is repeated until the next keyframe, at most 16 updates on.
    assert!((bare + 1..=bare + 16 * 6).contains(&bytes_sent(vec![200; 100], true)));
}

#[test]
fn no_damaged_chunk_panics_a_decoder_or_spoils_its_keyframe() {
    let mut rng = ChaCha8Rng::seed_from_u64(6);
    let (mut encoder, mut world) = (TileEncoder::new(&tiling(), TILE), World::new());
    let mut lanes = BTreeMap::new();
    for tick in (1000..1300).map(Tick) {
        churn(&mut world, &mut rng, 0.1, 12);
        let out = encode(&mut encoder, tick, &world);
        for whole in (0..30).flat_map(|_| chunks(&out.live)) {
            let mut damaged = whole[..rng.random_range(whole.len() / 2..=whole.len())].to_vec();
            let place = rng.random_range(0..damaged.len());
            damaged[place] ^= 1 << rng.random_range(0..8);
            // A keyframe that still decodes is believed: sealing, not the codec, keeps those out.
            let chunk = Chunk::read(&damaged).filter(|chunk| chunk.kind != ChunkKind::Keyframe);
            if let Some((lane, chunk)) =
                chunk.and_then(|chunk| Some((lanes.get_mut(&chunk.lane)?, chunk)))
            {
                let _ = LaneDecoder::decode(lane, tick, &chunk).map(Iterator::count);
            }
        }
        assert_eq!(decode(&mut lanes, tick, &out.live), world);
    }
}
