//! Request lines.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use myriad_proto::glam::{DVec3, Vec3};
use myriad_proto::shape::MAX_DISTANCE_METRES;
use myriad_proto::{Aim, EntityId, Layers, Position, Ray, Shape, Solid, WorldTime};
use myriad_world_db::{Condition, Object, Query, Question, Version, When};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

/// Below 2^53 microseconds, a JSON number names every microsecond.
const MAX_MILLISECONDS: f64 = 9e12;

/// A request's keys. Each is taken out as it is read, so that a misspelt one is left over.
pub(super) struct Line(Map<String, Value>);

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum ShapeKey {
    Sphere(f32),
    Capsule { radius: f32, half_height: f32 },
    Box(Vec3),
}

/// Many languages write 7 as `7.0` or `7e0`. From 2^53 on, such a number may not be the one meant.
fn make_whole(value: &mut Value) {
    let exact = |number: &f64| number.fract() == 0.0 && (0.0..(1u64 << 53) as f64).contains(number);
    if let Value::Array(items) = value {
        items.iter_mut().for_each(make_whole);
    } else if let Some(number) = value.as_f64().filter(exact) {
        *value = (number as u64).into();
    }
}

impl Line {
    /// Reads a JSON object or, where `words` are allowed, an op followed by `key=value` pairs.
    pub(super) fn parse(text: &[u8], words: bool) -> Result<Self> {
        if !words || text.starts_with(b"{") {
            let keys = serde_json::from_slice(text);
            return Ok(Self(
                keys.context("a request is one JSON object on one line")?,
            ));
        }
        let text = str::from_utf8(text)?;
        let (op, mut rest) = text.split_once(' ').unwrap_or((text, ""));
        let mut keys = Map::from_iter([("op".to_owned(), op.into())]);
        while !rest.trim().is_empty() {
            let (key, tail) = rest
                .split_once('=')
                .context("expected `key=value`; try `help`")?;
            let mut values = serde_json::Deserializer::from_str(tail).into_iter();
            let value = values.next().and_then(Result::ok);
            let value = value.with_context(|| format!("`{}` needs a JSON value", key.trim()))?;
            keys.insert(key.trim().to_owned(), value);
            rest = &tail[values.byte_offset()..];
        }
        Ok(Self(keys))
    }

    pub(super) fn optional<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let mut value = self.0.remove(key).unwrap_or_default();
        make_whole(&mut value);
        serde_json::from_value(value).with_context(|| format!("`{key}`"))
    }

    pub(super) fn required<T: DeserializeOwned>(&mut self, key: &str) -> Result<T> {
        self.optional(key)?
            .with_context(|| format!("`{key}` is missing"))
    }

    /// Refuses keys that nothing has read.
    pub(super) fn finish(self) -> Result<()> {
        match self.0.keys().next() {
            Some(key) => bail!("this op takes no `{key}`"),
            None => Ok(()),
        }
    }

    pub(super) fn duration(&mut self, key: &str) -> Result<Option<Duration>> {
        let Some(ms) = self.optional::<f64>(key)? else {
            return Ok(None);
        };
        let in_range = (0.0..=MAX_MILLISECONDS).contains(&ms);
        ensure!(in_range, "`{key}` must be from 0 to {MAX_MILLISECONDS}");
        Ok(Some(Duration::from_micros((ms * 1000.0).round() as u64)))
    }

    pub(super) fn time(&mut self) -> Result<Option<WorldTime>> {
        Ok(self.duration("time_ms")?.map(|since| WorldTime(0) + since))
    }

    pub(super) fn condition(&mut self) -> Result<Condition> {
        Ok(match self.optional("if_version")? {
            None => Condition::Always,
            Some(0) => Condition::Absent,
            Some(version) => Condition::Version(Version(version)),
        })
    }

    fn position(&mut self, key: &str) -> Result<Position> {
        Position::from_metres(self.required::<[f64; 3]>(key)?)
            .with_context(|| format!("`{key}` must be within 1,000 km of zero on each axis"))
    }

    fn ray(&mut self) -> Result<Ray> {
        let origin = self.position("origin")?;
        let direction = DVec3::from(self.required::<[f64; 3]>("direction")?).normalize_or_zero();
        Ok(Ray::new(
            origin,
            direction.as_vec3(),
            self.required("max_distance")?,
        )?)
    }

    fn aim(&mut self) -> Result<Aim> {
        let yaw: f64 = self.optional("yaw")?.unwrap_or_default();
        let pitch: f32 = self.optional("pitch")?.unwrap_or_default();
        ensure!(
            pitch.abs() <= 90.0,
            "`pitch` must be from -90 to 90 degrees"
        );
        Ok(Aim::from_degrees(yaw.rem_euclid(360.0) as f32, pitch))
    }

    fn solid(&mut self) -> Result<Solid> {
        Ok(Solid::from(match self.required("shape")? {
            ShapeKey::Sphere(radius) => Shape::Sphere { radius },
            ShapeKey::Capsule {
                radius,
                half_height,
            } => Shape::Capsule {
                half_height,
                radius,
            },
            ShapeKey::Box(half_extents) => Shape::Box { half_extents },
        }))
    }

    /// The object of a put that is made at `time`.
    pub(super) fn object(&mut self, time: WorldTime) -> Result<Object> {
        let mut object = Object::new(self.position("position")?, self.solid()?);
        object.pose.aim = self.aim()?;
        object.layers = self.optional("layers")?.unwrap_or(Layers::DEFAULT);
        object.payload = self
            .optional::<String>("payload")?
            .unwrap_or_default()
            .into();
        object.server_data = (self.optional::<String>("server_data")?.unwrap_or_default()).into();
        object.audience = self.optional("audience")?.unwrap_or_default();
        object.expires = self.duration("ttl_ms")?.map(|ttl| time + ttl);
        object.durable = self.optional("durable")?.unwrap_or_default();
        object.blocking = self.optional("blocking")?.unwrap_or_default();
        Ok(object)
    }

    pub(super) fn query(&mut self, op: &str, now: WorldTime) -> Result<Query> {
        let question = self.question(op)?;
        let when = match (self.time()?, self.duration("ago_ms")?) {
            (None, None) => When::Now,
            (Some(time), None) => When::Time(time),
            (None, Some(ago)) => When::Time(now - ago),
            (Some(_), Some(_)) => bail!("give `time_ms` or `ago_ms`, not both"),
        };
        let layers = self.optional("layers")?.unwrap_or(Layers::ALL);
        let mut query = Query::from(question).at(when).on(layers);
        query.filter.ignore = self.optional("ignore")?.unwrap_or_default();
        query.filter.players_only = self.optional("players_only")?.unwrap_or_default();
        Ok(query)
    }

    fn question(&mut self, op: &str) -> Result<Question> {
        Ok(match op {
            "raycast" => Question::Raycast(self.ray()?),
            "raycast_all" => Question::RaycastAll(self.ray()?),
            "raycasts" => {
                let rays = self.required::<Vec<_>>("rays")?.into_iter().map(|keys| {
                    let mut keys = Self(keys);
                    keys.ray().and_then(|ray| keys.finish().map(|()| ray))
                });
                Question::Raycasts(rays.collect::<Result<_>>()?)
            }
            "sphere_cast" => Question::SphereCast {
                ray: self.ray()?,
                radius: self.required("radius")?,
            },
            "line_of_sight" => Question::LineOfSight {
                from: self.position("from")?,
                to: self.position("to")?,
            },
            "within" => Question::Within {
                center: self.position("center")?,
                radius: self.required("radius")?,
            },
            "within_box" => Question::WithinBox {
                min: self.position("min")?,
                max: self.position("max")?,
            },
            "overlap" => Question::Overlap {
                position: self.position("position")?,
                solid: self.solid()?.turned(self.aim()?.rotation()),
            },
            "nearest" => Question::Nearest {
                center: self.position("center")?,
                count: self.required("count")?,
                max_distance: self
                    .optional("max_distance")?
                    .unwrap_or(MAX_DISTANCE_METRES),
            },
            "entity" => Question::Entity(self.required::<EntityId>("id")?),
            "track" => Question::Track {
                id: self.required("id")?,
                span: self.duration("span_ms")?.context("`span_ms` is missing")?,
            },
            _ => bail!("there is no op `{op}`; `myriad db --help` lists them"),
        })
    }
}
