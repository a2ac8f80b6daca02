//! The bytes in which a durable object is stored: a format number, then that format in postcard.
//!
//! They outlive every program that writes them, so a format borrows no type that could change.

use myriad_proto::glam::Quat;
use myriad_proto::{
    Aim, Audience, EntityId, GroupId, Layers, Pose, Position, Shape, Solid, WorldTime,
};
use myriad_world_db::{Object, Record, Version};
use serde::{Deserialize, Serialize};

const FORMAT: u8 = 1;

#[derive(Serialize, Deserialize)]
struct Format1 {
    version: u64,
    position_mm: [i32; 3],
    yaw: u16,
    pitch: i16,
    stance: u8,
    warp: u8,
    shape: Shape1,
    center: [f32; 3],
    rotation: [f32; 4],
    layers: u32,
    blocking: bool,
    expires_us: Option<u64>,
    payload: Vec<u8>,
    server_data: Vec<u8>,
    audience: Audience1,
}

#[derive(Serialize, Deserialize)]
enum Audience1 {
    Everyone,
    Group(u64),
    Owner(u64),
}

#[derive(Serialize, Deserialize)]
enum Shape1 {
    Sphere { radius: f32 },
    Capsule { radius: f32, half_height: f32 },
    Box { half_extents: [f32; 3] },
}

/// Why a stored object cannot be read.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unreadable {
    #[error("object {0} is stored in format {1}, and this program knows {FORMAT}; run a newer one")]
    Newer(EntityId, u8),
    #[error("stored object {0} is damaged; restore a backup, or delete its row")]
    Damaged(EntityId),
}

pub(crate) fn encode(
    Record {
        version, object, ..
    }: Record,
) -> Vec<u8> {
    let (Pose { position, aim, .. }, solid) = (object.pose, object.solid);
    let body = Format1 {
        version: version.0,
        position_mm: [position.x, position.y, position.z],
        yaw: aim.yaw,
        pitch: aim.pitch,
        stance: object.pose.stance,
        warp: object.pose.warp,
        shape: match solid.shape {
            Shape::Sphere { radius } => Shape1::Sphere { radius },
            Shape::Capsule {
                radius,
                half_height,
            } => Shape1::Capsule {
                radius,
                half_height,
            },
            Shape::Box { half_extents } => Shape1::Box {
                half_extents: half_extents.into(),
            },
        },
        center: solid.center.into(),
        rotation: solid.rotation.into(),
        layers: object.layers.0,
        blocking: object.blocking,
        expires_us: object.expires.map(|time| time.0),
        payload: object.payload,
        server_data: object.server_data,
        audience: match object.audience {
            Audience::Everyone => Audience1::Everyone,
            Audience::Group(id) => Audience1::Group(id.0),
            Audience::Owner(id) => Audience1::Owner(id.0),
        },
    };
    postcard::to_extend(&body, vec![FORMAT]).expect("memory takes any write")
}

pub(crate) fn decode(id: EntityId, bytes: &[u8]) -> Result<Record, Unreadable> {
    let body: Format1 = match bytes {
        [FORMAT, body @ ..] if let Ok((body, [])) = postcard::take_from_bytes(body) => body,
        [format, ..] if *format > FORMAT => return Err(Unreadable::Newer(id, *format)),
        _ => return Err(Unreadable::Damaged(id)),
    };
    let solid = Solid {
        shape: match body.shape {
            Shape1::Sphere { radius } => Shape::Sphere { radius },
            Shape1::Capsule {
                radius,
                half_height,
            } => Shape::Capsule {
                radius,
                half_height,
            },
            Shape1::Box { half_extents } => Shape::Box {
                half_extents: half_extents.into(),
            },
        },
        center: body.center.into(),
        rotation: Quat::from_array(body.rotation),
    };
    let ([x, y, z], yaw, pitch) = (body.position_mm, body.yaw, body.pitch);
    let mut object = Object::new(Position::new(x, y, z), solid)
        .on(Layers(body.layers))
        .with_payload(body.payload)
        .with_server_data(body.server_data)
        .seen_by(match body.audience {
            Audience1::Everyone => Audience::Everyone,
            Audience1::Group(id) => Audience::Group(GroupId(id)),
            Audience1::Owner(id) => Audience::Owner(EntityId(id)),
        })
        .durable();
    (object.pose.aim, object.expires) = (Aim { yaw, pitch }, body.expires_us.map(WorldTime));
    (object.pose.stance, object.pose.warp) = (body.stance, body.warp);
    object.blocking = body.blocking;
    object.validate().map_err(|_| Unreadable::Damaged(id))?;
    let version = Version(body.version);
    Ok(Record {
        id,
        version,
        object,
    })
}

#[cfg(test)]
mod tests {
    use myriad_proto::glam::Vec3;

    use super::*;

    const ID: EntityId = EntityId(9);
    const ZERO: [u8; 4] = [0; 4];
    const HALF: [u8; 4] = [0, 0, 0, 0x3f];
    const ONE: [u8; 4] = [0, 0, 0x80, 0x3f];
    const TWO: [u8; 4] = [0, 0, 0, 0x40];

    /// Worked out from postcard's specification: varints, zigzag, and little-endian floats.
    /// An object that blocks is for everyone, and any other for group 6.
    fn pinned(shape: &[&[u8]], blocks: bool) -> Vec<u8> {
        let head: &[&[u8]] = &[&[1], &[0xac, 0x02], &[2, 3, 0x80, 0x01], &[5, 11, 7, 8]];
        let center_and_rotation: &[&[u8]] = &[&ZERO, &TWO, &ZERO, &ZERO, &ONE, &ZERO, &ZERO];
        let tail: &[&[u8]] = &[&[4], &[blocks.into()], &[1, 0xe8, 0x07], &[2, b'h', b'i']];
        let secrets: &[&[u8]] = &[&[1, b'x'], if blocks { &[0] } else { &[1, 6] }];
        [head, shape, center_and_rotation, tail, secrets]
            .concat()
            .concat()
    }

    #[test]
    fn format_1_keeps_its_bytes() {
        let (radius, half_height, half_extents) = (0.5, 2.0, Vec3::new(1.0, 2.0, 0.5));
        for (shape, bytes) in [
            (Shape::Sphere { radius }, pinned(&[&[0], &HALF], false)),
            (
                Shape::Capsule {
                    radius,
                    half_height,
                },
                pinned(&[&[1], &HALF, &TWO], false),
            ),
            (
                Shape::Box { half_extents },
                pinned(&[&[2], &ONE, &TWO, &HALF], true),
            ),
        ] {
            let (center, rotation) = (Vec3::Y * 2.0, Quat::from_xyzw(0.0, 1.0, 0.0, 0.0));
            let solid = Solid {
                shape,
                center,
                rotation,
            };
            let mut object = Object::new(Position::new(1, -2, 64), solid)
                .on(Layers(4))
                .expiring(WorldTime(1000))
                .with_payload(*b"hi")
                .with_server_data(*b"x")
                .durable();
            object = match shape {
                Shape::Box { .. } => object.blocking(),
                _ => object.seen_by(Audience::Group(GroupId(6))),
            };
            object.pose.aim = Aim { yaw: 5, pitch: -6 };
            (object.pose.stance, object.pose.warp) = (7, 8);
            let (id, version) = (ID, Version(300));
            let record = Record {
                id,
                version,
                object,
            };
            assert_eq!(encode(record.clone()), bytes);
            assert_eq!(decode(ID, &bytes), Ok(record));
        }
    }

    #[test]
    fn a_newer_or_damaged_body_is_named() {
        let bytes = pinned(&[&[0], &HALF], false);
        let (longer, nan) = (
            [&bytes[..], &[0]].concat(),
            pinned(&[&[0], &[0xff; 4]], false),
        );
        let cut = (0..bytes.len()).map(|length| &bytes[..length]);
        for damaged in cut.chain([&longer[..], &nan]) {
            assert_eq!(decode(ID, damaged), Err(Unreadable::Damaged(ID)));
        }
        assert_eq!(decode(ID, &[2, 0]), Err(Unreadable::Newer(ID, 2)));
    }
}
