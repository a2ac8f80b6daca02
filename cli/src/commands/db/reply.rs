//! Answer lines.

use anyhow::{Result, bail};
use myriad_proto::{CellId, EntityId, Grid, Pose, Rig, Shape, WorldTime};
use myriad_world_db::{Answer, Hit, Question, Record};
use serde::Serialize;
use serde_json::{Value, json};

/// Each is an object with one key, which is the variant's name.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Reply {
    Ok(bool),
    Error(String),
    Hit(Option<HitKeys>),
    Hits(Vec<Option<HitKeys>>),
    Ids(Vec<EntityId>),
    Entity(Option<Value>),
    Track(Vec<Value>),
    Object(Option<Value>),
    Info(Value),
}

#[derive(Serialize)]
pub(super) struct HitKeys {
    id: EntityId,
    distance: f64,
    #[serde(skip_serializing_if = "Option::is_none")]
    hitbox: Option<String>,
}

/// To four decimal places, which hides the noise of widening an `f32`.
fn tidy(number: f32) -> f64 {
    (f64::from(number) * 1e4).round() / 1e4
}

pub(super) fn milliseconds(time: WorldTime) -> f64 {
    time.0 as f64 / 1000.0
}

fn pose_keys(pose: Pose, grid: &Grid) -> Value {
    let ((yaw, pitch), CellId(cell)) = (pose.aim.to_degrees(), grid.cell_of(pose.position));
    json!({
        "position": pose.position.to_metres(),
        "yaw": tidy(yaw),
        "pitch": tidy(pitch),
        "cell": cell,
    })
}

impl Reply {
    pub(super) fn object(record: Option<Record>, grid: &Grid) -> Self {
        Self::Object(record.map(|Record { id, version, object }| {
            let mut keys = pose_keys(object.pose, grid);
            (keys["id"], keys["version"]) = (json!(id), json!(version));
            keys["shape"] = match object.solid.shape {
                Shape::Sphere { radius } => json!({"sphere": tidy(radius)}),
                Shape::Capsule { half_height, radius } => {
                    json!({"capsule": {"radius": tidy(radius), "half_height": tidy(half_height)}})
                }
                Shape::Box { half_extents } => json!({"box": half_extents.to_array().map(tidy)}),
            };
            keys["layers"] = json!(object.layers);
            keys["payload"] = json!(String::from_utf8_lossy(&object.payload));
            keys["server_data"] = json!(String::from_utf8_lossy(&object.server_data));
            keys["audience"] = json!(object.audience);
            keys["expires_ms"] = json!(object.expires.map(milliseconds));
            keys["durable"] = json!(object.durable);
            keys["blocking"] = json!(object.blocking);
            keys
        }))
    }

    /// Ids rise, except those of `nearest`, which stay in order of distance.
    pub(super) fn answer(
        question: &Question,
        answer: Answer,
        grid: &Grid,
        rig: &Rig,
    ) -> Result<Self> {
        let keys = |hit: Hit| HitKeys {
            id: hit.id,
            distance: tidy(hit.distance),
            hitbox: hit.hitbox_name(rig).map(str::to_owned),
        };
        Ok(match answer {
            Answer::Hit(hit) => Self::Hit(hit.map(keys)),
            Answer::Hits(hits) => Self::Hits(hits.into_iter().map(keys).map(Some).collect()),
            Answer::EachHit(hits) => {
                Self::Hits(hits.into_iter().map(|hit| hit.map(keys)).collect())
            }
            Answer::Entities(found) => {
                let mut ids: Vec<EntityId> = found.iter().map(|nearby| nearby.id).collect();
                if !matches!(question, Question::Nearest { .. }) {
                    ids.sort_unstable();
                }
                Self::Ids(ids)
            }
            Answer::Entity(entity) => Self::Entity(entity.map(|entity| {
                let mut keys = pose_keys(entity.pose, grid);
                (keys["stance"], keys["layers"]) =
                    (json!(entity.pose.stance), json!(entity.layers));
                keys
            })),
            Answer::Track(track) => {
                let timed = track.into_iter().map(|(time, pose)| {
                    let mut keys = pose_keys(pose, grid);
                    keys["time_ms"] = json!(milliseconds(time));
                    keys
                });
                Self::Track(timed.collect())
            }
            other => bail!("a query was answered with {other:?}"),
        })
    }
}
