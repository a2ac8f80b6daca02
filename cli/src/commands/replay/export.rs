//! A recording's snapshots as a trace.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use myriad_client::recording::{Ending, ReadError, Reader, Record};
use myriad_client::view::Tier;
use myriad_proto::{EntityId, Pose};

use crate::failure::Failure;

/// Someone who was out of sight for longer gets a new name, or a trace would walk them across the gap.
const LONGEST_ABSENCE: Duration = Duration::from_millis(1500);

/// Even one that this release cannot play.
fn holds_a_recording(path: &Path) -> bool {
    let opened = path
        .is_file()
        .then(|| std::fs::File::open(path).ok())
        .flatten();
    opened.map(Reader::new).is_some_and(|read| {
        matches!(
            read,
            Ok(_) | Err(ReadError::Newer(_) | ReadError::Damaged { .. })
        )
    })
}

/// Writes the trace of all that can be read.
pub(super) fn run(
    mut reader: Reader<impl Read>,
    path: &Path,
    with_others: bool,
) -> Result<Ending, Failure> {
    let unwritable = || format!("cannot write the trace to {}", path.display());
    if holds_a_recording(path) {
        return Err(Failure::input(anyhow!(
            "{}: it holds a recording",
            unwritable()
        )));
    }
    let mut rows = Rows::default();
    let player = reader.header().player;
    let ending = loop {
        match reader.next_record() {
            Ok(Some((time, Record::Snapshot(snapshot)))) => {
                let others = snapshot.others.iter();
                let others = others.filter(|other| with_others && other.tier == Tier::Near);
                let own = snapshot.own.map(|pose| (player, pose));
                for (id, pose) in own.into_iter().chain(others.map(|it| (it.id, it.pose))) {
                    rows.add(time, id, pose)?;
                }
            }
            Ok(Some(_)) => {}
            end => break reader.ending(end.err()),
        }
    };
    if rows.has_movement {
        let text = [b"t_ms,player,x,y,z,yaw,pitch\n", &rows.text[..]].concat();
        (std::fs::write(path, text).with_context(unwritable)).map_err(Failure::input)?;
        tracing::info!("wrote {} rows of {} players", rows.count, rows.seen.len());
    } else if !matches!(ending, Ending::Unreadable(_)) {
        return Err(Failure::input(anyhow!(
            "the recording has no two snapshots of one player to export; a spectator's needs --others"
        )));
    }
    Ok(ending)
}

#[derive(Default)]
struct Rows {
    text: Vec<u8>,
    count: u64,
    /// When each was last seen, and how many times it has come back.
    seen: BTreeMap<EntityId, (Duration, u32)>,
    has_movement: bool,
}

impl Rows {
    fn add(&mut self, time: Duration, id: EntityId, pose: Pose) -> std::io::Result<()> {
        let (last, returns) = self.seen.entry(id).or_insert((time, 0));
        let absence = time.saturating_sub(std::mem::replace(last, time));
        match absence > LONGEST_ABSENCE {
            true => *returns += 1,
            false => self.has_movement |= !absence.is_zero(),
        }
        let name = match *returns {
            0 => id.to_string(),
            returns => format!("{id}-{returns}"),
        };
        self.count += 1;
        let millis = time.as_secs_f64() * 1000.0;
        let ([x, y, z], (yaw, pitch)) = (pose.position.to_metres().into(), pose.aim.to_degrees());
        writeln!(
            self.text,
            "{millis:.3},{name},{x:.3},{y:.3},{z:.3},{yaw:.3},{pitch:.3}"
        )
    }
}
