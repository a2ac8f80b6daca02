//! Protobuf requests, checked and turned into the database's own types.

use std::time::Duration;

use myriad_proto::glam::{DVec3, Quat, Vec3};
use myriad_proto::{
    Aim, Audience, EntityId, Epoch, EventKey, Fraction, GroupId, InputNumber, Layers, Moment, Pose,
    Position, Ray, Shape, Solid, Tick, WorldTime,
};

use super::v1;
use crate::{Condition, Error, Event, Filter, Object, Query, Question, Request, Version, When};

fn required<T>(field: Option<T>, name: &str) -> Result<T, Error> {
    field.ok_or_else(|| Error::Invalid(format!("`{name}` is missing").into()))
}

fn narrow<T: TryFrom<u32>>(number: u32, name: &str) -> Result<T, Error> {
    let bits = 8 * size_of::<T>();
    T::try_from(number).map_err(|_| Error::Invalid(format!("`{name}` must fit {bits} bits").into()))
}

fn vector(vector: v1::Vector) -> DVec3 {
    DVec3::new(vector.x, vector.y, vector.z)
}

fn position(field: Option<v1::Vector>, name: &str) -> Result<Position, Error> {
    Position::from_metres(vector(required(field, name)?)).ok_or_else(|| {
        Error::Invalid(format!("`{name}` must be finite and within 1,000 km of zero").into())
    })
}

fn ray(ray: v1::Ray) -> Result<Ray, Error> {
    let direction = vector(required(ray.direction, "direction")?).as_vec3();
    Ok(Ray::new(
        position(ray.origin, "origin")?,
        direction,
        ray.max_distance,
    )?)
}

fn pose(pose: v1::Pose) -> Result<Pose, Error> {
    let aimed = pose.yaw_degrees.is_finite() && pose.pitch_degrees.abs() <= 90.0;
    Error::require(
        aimed,
        "yaw must be finite, and pitch from -90 to 90 degrees",
    )?;
    Ok(Pose {
        position: position(pose.position, "position")?,
        aim: Aim::from_degrees(pose.yaw_degrees, pose.pitch_degrees),
        stance: narrow(pose.stance, "stance")?,
        warp: narrow(pose.warp, "warp")?,
    })
}

fn solid(field: Option<v1::Solid>) -> Result<Solid, Error> {
    let solid = required(field, "solid")?;
    let shape = match required(solid.shape, "shape")? {
        v1::solid::Shape::SphereRadius(radius) => Shape::Sphere { radius },
        v1::solid::Shape::Capsule(capsule) => Shape::Capsule {
            half_height: capsule.half_height,
            radius: capsule.radius,
        },
        v1::solid::Shape::BoxHalfExtents(half) => Shape::Box {
            half_extents: vector(half).as_vec3(),
        },
    };
    Ok(Solid {
        shape,
        center: solid
            .center
            .map_or(Vec3::ZERO, |center| vector(center).as_vec3()),
        rotation: (solid.rotation).map_or(Quat::IDENTITY, |q| Quat::from_xyzw(q.x, q.y, q.z, q.w)),
    })
}

fn when(field: Option<v1::When>) -> Result<When, Error> {
    Ok(match field.and_then(|when| when.kind) {
        None => When::Now,
        Some(v1::when::Kind::TimeUs(time)) => When::Time(WorldTime(time)),
        Some(v1::when::Kind::Moment(moment)) => When::Moment(Moment {
            from: Tick(moment.from_tick),
            to: Tick(moment.to_tick),
            fraction: Fraction(narrow(moment.fraction, "fraction")?),
        }),
    })
}

fn filter(field: Option<v1::Filter>) -> Filter {
    let filter = field.unwrap_or_default();
    Filter {
        layers: filter.layers.map_or(Layers::ALL, Layers),
        ignore: filter.ignore.into_iter().map(EntityId).collect(),
        players_only: filter.players_only,
    }
}

pub(super) fn condition(field: Option<v1::Condition>) -> Condition {
    match field.and_then(|condition| condition.kind) {
        Some(v1::condition::Kind::Version(version)) => Condition::Version(Version(version)),
        Some(v1::condition::Kind::Absent(true)) => Condition::Absent,
        Some(v1::condition::Kind::Absent(false)) | None => Condition::Always,
    }
}

pub(super) fn object(field: Option<v1::Object>) -> Result<Object, Error> {
    let object = required(field, "object")?;
    Ok(Object {
        pose: pose(required(object.pose, "pose")?)?,
        solid: solid(object.solid)?,
        layers: object.layers.map_or(Layers::DEFAULT, Layers),
        payload: object.payload,
        expires: object.expires_us.map(WorldTime),
        durable: object.durable,
        audience: match object.audience {
            None => Audience::Everyone,
            Some(v1::object::Audience::Group(id)) => Audience::Group(GroupId(id)),
            Some(v1::object::Audience::Owner(id)) => Audience::Owner(EntityId(id)),
        },
        server_data: object.server_data,
        blocking: object.blocking,
    })
}

pub(super) fn query(field: Option<v1::QueryRequest>) -> Result<Query, Error> {
    let request = required(field, "query")?;
    Ok(Query {
        question: question(required(request.question, "question")?)?,
        when: when(request.when)?,
        filter: filter(request.filter),
    })
}

fn question(question: v1::query_request::Question) -> Result<Question, Error> {
    use v1::query_request::Question as Asked;
    Ok(match question {
        Asked::Raycast(one) => Question::Raycast(ray(one)?),
        Asked::RaycastAll(one) => Question::RaycastAll(ray(one)?),
        Asked::Raycasts(many) => {
            Question::Raycasts(many.rays.into_iter().map(ray).collect::<Result<_, _>>()?)
        }
        Asked::SphereCast(cast) => Question::SphereCast {
            ray: ray(required(cast.ray, "ray")?)?,
            radius: cast.radius,
        },
        Asked::LineOfSight(line) => Question::LineOfSight {
            from: position(line.start, "start")?,
            to: position(line.end, "end")?,
        },
        Asked::Within(sphere) => Question::Within {
            center: position(sphere.center, "center")?,
            radius: sphere.radius,
        },
        Asked::WithinBox(bounds) => Question::WithinBox {
            min: position(bounds.min, "min")?,
            max: position(bounds.max, "max")?,
        },
        Asked::Overlap(overlap) => Question::Overlap {
            position: position(overlap.position, "position")?,
            solid: solid(overlap.solid)?,
        },
        Asked::Nearest(nearest) => Question::Nearest {
            center: position(nearest.center, "center")?,
            count: nearest.count as usize,
            max_distance: nearest.max_distance,
        },
        Asked::Entity(id) => Question::Entity(EntityId(id)),
        Asked::Track(track) => Question::Track {
            id: EntityId(track.id),
            span: Duration::from_micros(track.span_us),
        },
    })
}

pub(super) fn event(request: v1::SendEventRequest) -> Result<Request, Error> {
    let key = required(request.key, "key")?;
    let event = Event {
        key: EventKey {
            caller: EntityId(key.caller),
            epoch: Epoch(key.epoch),
            input: InputNumber(key.input),
            call: key.call,
        },
        kind: narrow(request.kind, "kind")?,
        payload: request.payload,
    };
    Ok(match required(request.to, "to")? {
        v1::send_event_request::To::Target(id) => Request::Event {
            target: EntityId(id),
            event,
        },
        v1::send_event_request::To::Area(area) => {
            let sphere = required(area.sphere, "sphere")?;
            Request::AreaEvent {
                center: position(sphere.center, "center")?,
                radius: sphere.radius,
                when: when(area.when)?,
                filter: filter(area.filter),
                event,
            }
        }
    })
}

/// Reads a query, an object to put or an event, by `kind`, as the gateway would.
#[cfg(feature = "fuzzing")]
pub fn decode_request(kind: usize, bytes: &[u8]) -> Option<Request> {
    use prost::Message;
    let request = match kind % 3 {
        0 => query(Message::decode(bytes).ok()).map(Request::Query),
        1 => object(Message::decode(bytes).ok()).map(|object| Request::Put {
            id: EntityId(u64::MAX),
            object,
            condition: Condition::Always,
        }),
        _ => event(Message::decode(bytes).ok()?),
    };
    request.ok()
}
