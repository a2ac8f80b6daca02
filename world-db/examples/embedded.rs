//! Lag compensation in one process: record a running player, then shoot where it was.
//!
//! `cargo run -p myriad-world-db --example embedded`

use std::io::Write;
use std::sync::Arc;

use myriad_world_db::proto::glam::Vec3;
use myriad_world_db::proto::{
    EntityId, Hitbox, Layers, Pose, Position, Ray, Rig, Solid, Stance, WorldTime,
};
use myriad_world_db::{GameData, Query, Store, StoreConfig};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    run(&mut std::io::stdout())
}

pub(crate) fn run(out: &mut impl Write) -> Result<(), Box<dyn std::error::Error>> {
    let body = Hitbox::new("body", Solid::capsule(Vec3::Y * 0.3, Vec3::Y * 1.2, 0.3));
    let head = Hitbox::new("head", Solid::sphere(0.15).at(Vec3::Y * 1.65));
    let rig = Rig::new([Stance::new(Layers::DEFAULT, [body, head])])?;
    let mut config = StoreConfig::default();
    config.game = Arc::new(GameData {
        rig: rig.clone(),
        ..GameData::default()
    });
    let mut store = Store::new(config, WorldTime(0))?;

    // Seven metres a second along +Z, reported every 16 ms.
    for ms in (0..=800).step_by(16) {
        let now = WorldTime::from_millis(ms);
        let pose = Pose {
            position: Position::new(30_000, 0, 7 * ms as i32),
            ..Pose::default()
        };
        store.publish(EntityId(1), now, pose, &[])?;
        store.advance(now);
    }

    let shot = Query::raycast(Ray::new(Position::new(0, 1650, 4585), Vec3::X, 100.0)?);
    for ms in [800, 655] {
        let rewound = shot.clone().at(WorldTime::from_millis(ms));
        match store.query(&rewound)?.into_hit()? {
            Some(hit) => {
                let part = hit.hitbox_name(&rig).unwrap_or("side");
                writeln!(
                    out,
                    "at {ms} ms: the {part} of {}, {:.2} m away",
                    hit.id, hit.distance
                )?;
            }
            None => writeln!(out, "at {ms} ms: a miss")?,
        }
    }
    Ok(())
}
