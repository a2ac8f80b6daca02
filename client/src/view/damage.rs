//! Tests that hand a view damaged bytes, behind the encryption.

use std::time::Duration;

use myriad_proto::fields::Schema;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::Secret;
use myriad_proto::snapshot::bulletin::{Item, Writer};
use myriad_proto::snapshot::datagram::Downlink;
use myriad_proto::snapshot::{
    Encoded, Origin, Subject, Tier, TileEncoder, TileId, Tiling, ViewSettings,
};
use myriad_proto::{Audience, EntityId, Grid, GroupId, Pose, Position, Tick, TickRate, WorldTime};
use rand::{Rng, SeedableRng};

use super::View;
use super::route::Snapshot;

fn tiling() -> Tiling {
    let grid = Grid::new([0.0; 2], 100.0, 2, 2).expect("a small grid");
    Tiling::new(grid, TickRate::default(), ViewSettings::default()).expect("the defaults")
}

/// Reads `input` as pieces, each after a byte of length, and gives a view each as a ticket, as a
/// packet and as the body of a sealed packet. Returns how many players and objects it drew.
fn feed(mut input: &[u8]) -> usize {
    let mut view = View::new(tiling(), Schema::default(), Secret([0; 32]));
    (view.restricted).set_group(Some(GroupId(1)), &mut view.players);
    let (mut now, mut drawn) = (WorldTime(0), 0);
    while let Some(&length) = input.split_off_first()
        && let Some(piece) = input.split_off(..usize::from(length))
    {
        now += Duration::from_millis(length.into());
        view.handle_ticket(now, piece);
        view.handle_packet(now, ([127, 0, 0, 1], 1).into(), &mut piece.to_vec());
        if let Ok((Downlink::Snapshot { tick, origin, .. }, chunks)) = Downlink::read(piece) {
            view.take_in(
                now,
                Snapshot {
                    tick,
                    origin,
                    chunks,
                },
            );
        }
        view.advance(now);
        view.lanes.repairs(now);
        while view
            .poll_transmit(now, &mut [0; MAX_PACKET_BYTES])
            .is_some()
        {}
        while view.poll_effect().is_some() {}
        let fields: Vec<_> = view.entities().map(|entity| entity.field_bytes()).collect();
        drawn += fields.len() + view.objects().count();
    }
    drawn
}

/// A mate who comes and goes, and an object.
fn bulletin(tick: Tick, pose: Pose) -> Vec<u8> {
    let (id, mut out) = (EntityId(tick.0 / 40), Vec::new());
    let mut writer = Writer::new(Audience::Group(GroupId(1)), tick, &mut out);
    writer.put(&Item::Member {
        id,
        ticks_ago: 0,
        pose,
        public_fields: &[1],
        group_fields: &[2],
    });
    writer.put(&Item::Left(EntityId(id.0 - 1)));
    writer.put(&Item::Objects {
        first: EntityId(0),
        last: id,
        object: Some((pose, &[3])),
    });
    writer.finish().into()
}

/// Two seconds of three runners, in every tier and in bulletins.
fn session() -> Vec<Vec<u8>> {
    let tiling = tiling();
    let mut encoders =
        Tier::ALL.map(|tier| (tier, TileEncoder::new(&tiling, TileId { tier, x: 0, z: 0 })));
    let body = |tick: u64| {
        let (tick, origin, mut body) = (Tick(tick), Origin(0, 0), vec![0; Downlink::MAX_BYTES]);
        let bytes = Downlink::Snapshot {
            clock_ms: 0,
            tick,
            origin,
        }
        .write(&mut body);
        body.truncate(bytes);
        let position = Position::new(tick.0 as i32 * 10, 0, 5000);
        let pose = Pose {
            position,
            ..Pose::default()
        };
        let mut subjects = [0, 1, tick.0 / 40].map(|id| Subject {
            id: EntityId(id),
            pose,
            fields: &[1],
        });
        for (tier, encoder) in &mut encoders {
            if tick.0 % u64::from(tiling.interval_ticks(*tier)) == encoder.turn() as u64 {
                let mut out = Encoded::default();
                encoder.encode(tick, encoder.wants_keyframe(tick), &mut subjects, &mut out);
                body.extend(out.live);
            }
        }
        if tick.0.is_multiple_of(10) {
            body.extend(bulletin(tick, pose));
        }
        body
    };
    (1000..1200).map(body).collect()
}

#[test]
fn damaged_lost_and_shuffled_snapshots_never_panic_a_view() {
    let input = |pieces: &[Vec<u8>]| -> Vec<u8> {
        pieces
            .iter()
            .flat_map(|piece| [&[piece.len() as u8], &piece[..]].concat())
            .collect()
    };
    let (session, mut rng) = (session(), rand_chacha::ChaCha8Rng::seed_from_u64(1));
    assert!(feed(&input(&session)) >= 3 * 200);
    for _ in 0..1500 {
        let mut pieces = session.clone();
        for _ in 0..rng.random_range(1..60) {
            pieces.swap(rng.random_range(0..200), rng.random_range(0..200));
            let piece = &mut pieces[rng.random_range(0..200)];
            let place = rng.random_range(0..piece.len());
            piece[place] = rng.random();
        }
        feed(&input(&pieces));
    }
}
