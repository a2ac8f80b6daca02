//! What a process has taken of its host, as Linux tells it.

use std::fs::{read_dir, read_to_string};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::process_cpu;

/// The unit of CPU time in `/proc`.
const TICK: Duration = Duration::from_millis(10);

/// CPU time so far, and what is held now.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Consumption {
    /// Over all threads.
    pub cpu: Duration,
    /// Memory.
    pub resident_bytes: u64,
    /// Files and sockets.
    pub open_descriptors: u64,
}

impl Consumption {
    /// This process's. What `/proc` does not tell is zero.
    pub fn own() -> Self {
        Self {
            cpu: process_cpu(),
            resident_bytes: bytes_in("/proc/self/status", "VmRSS:").unwrap_or(0),
            open_descriptors: descriptors_of("self"),
        }
    }

    /// That of another process on this host and all its descendants, unless it has ended. Memory
    /// that they share is counted once.
    pub fn of_family(process: u32) -> Option<Self> {
        let stat = read_to_string(format!("/proc/{process}/stat")).ok()?;
        // Its user and system time, and those of the children that it has reaped.
        let ticks = stat.rsplit(')').next()?.split_whitespace().skip(11).take(4);
        let mut total = Self {
            cpu: ticks
                .filter_map(|ticks| Some(TICK * ticks.parse().ok()?))
                .sum(),
            resident_bytes: bytes_in(&format!("/proc/{process}/smaps_rollup"), "Pss:")?,
            open_descriptors: descriptors_of(&process.to_string()),
        };
        let children = read_to_string(format!("/proc/{process}/task/{process}/children"));
        let children = children.unwrap_or_default();
        for child in children
            .split_whitespace()
            .filter_map(|id| Self::of_family(id.parse().ok()?))
        {
            total.cpu += child.cpu;
            total.resident_bytes += child.resident_bytes;
            total.open_descriptors += child.open_descriptors;
        }
        Some(total)
    }
}

fn bytes_in(file: &str, key: &str) -> Option<u64> {
    let text = read_to_string(file).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(key))?;
    Some(line.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

fn descriptors_of(process: &str) -> u64 {
    read_dir(format!("/proc/{process}/fd")).map_or(0, |entries| entries.count() as u64)
}
