//! The database's answers and errors, as protobuf.

use myriad_proto::glam::DVec3;
use myriad_proto::{Audience, EntityId, Pose, Position, Rig, Shape, Solid};
use tonic::{Code, Status};

use super::v1;
use crate::{Answer, Changes, EntityKind, Error, Hit, Nearby, Record};

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let code = match error {
            Error::Shape(_) | Error::Invalid(_) | Error::Limit { .. } => Code::InvalidArgument,
            Error::OutsideHistory { .. } => Code::OutOfRange,
            Error::Conflict { .. } => Code::Aborted,
            Error::NoSuchTarget(_) => Code::NotFound,
            Error::StaleEpoch(_) | Error::Refused(_) => Code::FailedPrecondition,
            Error::Busy(_) => Code::ResourceExhausted,
            Error::Unavailable(_) | Error::Unowned(_) | Error::Storage(_) => Code::Unavailable,
            Error::Unknown => Code::Unknown,
        };
        Self::new(code, error.to_string())
    }
}

fn vector(DVec3 { x, y, z }: DVec3) -> v1::Vector {
    v1::Vector { x, y, z }
}

impl From<Position> for v1::Vector {
    fn from(position: Position) -> Self {
        vector(position.to_metres())
    }
}

fn pose(pose: Pose) -> Option<v1::Pose> {
    let (yaw_degrees, pitch_degrees) = pose.aim.to_degrees();
    Some(v1::Pose {
        position: Some(pose.position.into()),
        yaw_degrees,
        pitch_degrees,
        stance: pose.stance.into(),
        warp: pose.warp.into(),
    })
}

fn solid(solid: Solid) -> v1::Solid {
    let shape = match solid.shape {
        Shape::Sphere { radius } => v1::solid::Shape::SphereRadius(radius),
        Shape::Capsule {
            half_height,
            radius,
        } => v1::solid::Shape::Capsule(v1::solid::Capsule {
            radius,
            half_height,
        }),
        Shape::Box { half_extents } => {
            v1::solid::Shape::BoxHalfExtents(vector(half_extents.into()))
        }
    };
    let [x, y, z, w] = solid.rotation.to_array();
    v1::Solid {
        shape: Some(shape),
        center: Some(vector(solid.center.into())),
        rotation: Some(v1::Quaternion { x, y, z, w }),
    }
}

fn kind(kind: EntityKind) -> i32 {
    i32::from(match kind {
        EntityKind::Player => v1::EntityKind::Player,
        EntityKind::Object => v1::EntityKind::Object,
    })
}

fn nearby(nearby: Nearby) -> v1::Nearby {
    v1::Nearby {
        id: nearby.id.0,
        kind: kind(nearby.kind),
        position: Some(nearby.position.into()),
        distance: nearby.distance,
    }
}

pub(super) fn record(record: Record) -> v1::Record {
    v1::Record {
        id: record.id.0,
        version: record.version.0,
        object: Some(v1::Object {
            pose: pose(record.object.pose),
            solid: Some(solid(record.object.solid)),
            layers: Some(record.object.layers.0),
            payload: record.object.payload,
            expires_us: record.object.expires.map(|time| time.0),
            durable: record.object.durable,
            audience: match record.object.audience {
                Audience::Everyone => None,
                Audience::Group(id) => Some(v1::object::Audience::Group(id.0)),
                Audience::Owner(id) => Some(v1::object::Audience::Owner(id.0)),
            },
            server_data: record.object.server_data,
            blocking: record.object.blocking,
        }),
    }
}

pub(super) fn query(answer: Answer, rig: &Rig) -> v1::QueryResponse {
    let hit = |ray: u32, hit: Hit| v1::Hit {
        id: hit.id.0,
        kind: kind(hit.kind),
        distance: hit.distance,
        hitbox: hit.hitbox_name(rig).unwrap_or_default().to_owned(),
        pose: pose(hit.pose),
        ray,
    };
    let mut reply = v1::QueryResponse::default();
    match answer {
        Answer::Hit(first) => reply.hits.extend(first.map(|first| hit(0, first))),
        Answer::Hits(all) => reply.hits.extend(all.into_iter().map(|one| hit(0, one))),
        Answer::EachHit(each) => {
            let numbered = (0..).zip(each);
            (reply.hits).extend(numbered.filter_map(|(ray, first)| Some(hit(ray, first?))));
        }
        Answer::Entities(found) => reply.entities.extend(found.into_iter().map(nearby)),
        Answer::Entity(entity) => {
            reply.entity = entity.map(|entity| v1::query_response::Entity {
                kind: kind(entity.kind),
                pose: pose(entity.pose),
                layers: entity.layers.0,
                data: entity.data,
            });
        }
        Answer::Track(track) => {
            let timed = track
                .into_iter()
                .map(|(time, at)| v1::query_response::TimedPose {
                    time_us: time.0,
                    pose: pose(at),
                });
            reply.track.extend(timed);
        }
        Answer::Stash(_) => {}
        Answer::Object(_) | Answer::Written(_) | Answer::Outcome(_) | Answer::Outcomes(_) => {}
        Answer::Outlines(_) => {}
    }
    reply
}

pub(super) fn outcomes(outcomes: Vec<(EntityId, Result<Vec<u8>, Error>)>) -> v1::SendEventResponse {
    let outcomes = outcomes.into_iter().map(|(target, result)| {
        let (reply, status) = match result {
            Ok(reply) => (reply, Status::ok("")),
            Err(error) => (Vec::new(), error.into()),
        };
        v1::send_event_response::Outcome {
            target: target.0,
            reply,
            error_code: status.code().into(),
            error: status.message().to_owned(),
        }
    });
    v1::SendEventResponse {
        outcomes: outcomes.collect(),
    }
}

pub(super) fn changes(changes: Changes) -> v1::SubscribeResponse {
    v1::SubscribeResponse {
        entered: changes.entered.into_iter().map(nearby).collect(),
        left: changes.left.iter().map(|id| id.0).collect(),
    }
}

#[cfg(test)]
mod tests {
    use myriad_proto::GroupId;

    use super::*;
    use crate::{Object, Version};

    #[test]
    fn an_objects_audience_and_server_data_survive_protobuf() {
        use v1::object::Audience::{Group, Owner};
        for (audience, expected) in [
            (Audience::Everyone, None),
            (Audience::Group(GroupId(0)), Some(Group(0))),
            (Audience::Owner(EntityId(7)), Some(Owner(7))),
        ] {
            let chest = Object::new(Position::default(), Solid::sphere(1.0));
            let record = Record {
                id: EntityId(1),
                version: Version(1),
                object: chest.with_server_data("gold").seen_by(audience),
            };
            let sent = super::record(record.clone()).object.unwrap();
            assert_eq!(
                (sent.audience, &sent.server_data[..]),
                (expected, &b"gold"[..])
            );
            assert_eq!(
                super::super::requests::object(Some(sent)),
                Ok(record.object)
            );
        }
    }

    #[test]
    fn whether_an_object_is_blocking_survives_protobuf() {
        let loose = Object::new(Position::default(), Solid::sphere(1.0));
        for (door, expected) in [(loose.clone().blocking(), true), (loose, false)] {
            let record = Record {
                id: EntityId(1),
                version: Version(1),
                object: door.clone(),
            };
            let sent = super::record(record).object.unwrap();
            assert_eq!(sent.blocking, expected);
            assert_eq!(super::super::requests::object(Some(sent)), Ok(door));
        }
    }
}
