//! A running relay's figures, and their names as metrics.

use metrics::{counter, gauge};
use myriad_proto::WorldTime;
use myriad_proto::packet::Rejection;

use crate::{Counters, Refusal};

/// How a running relay is doing, as of the last tenth of a second.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Status {
    /// When this was so.
    pub time: WorldTime,
    /// Its totals.
    pub counters: Counters,
    /// Packets that the kernel would not take.
    pub packets_dropped: u64,
    /// Clients connected.
    pub viewers: usize,
    /// Tiles taken from sources.
    pub tiles: usize,
    /// Sources connected.
    pub sources: usize,
}

impl Status {
    pub(crate) fn export(&self) {
        let totals = &self.counters;
        for (name, total) in [
            ("myriad_relay_admitted_total", totals.admitted),
            (
                "myriad_relay_packets_received_total",
                totals.packets_received,
            ),
            ("myriad_relay_packets_sent_total", totals.packets_sent),
            ("myriad_relay_packets_dropped_total", self.packets_dropped),
            ("myriad_relay_sent_bytes_total", totals.bytes_sent),
            ("myriad_relay_source_bytes_total", totals.source_bytes),
            ("myriad_relay_stale_frames_total", totals.stale_frames),
            ("myriad_relay_repairs_total", totals.repairs),
            (
                "myriad_relay_bulletins_skipped_total",
                totals.bulletins_skipped,
            ),
            ("myriad_relay_back_offs_total", totals.back_offs),
            ("myriad_relay_address_changes_total", totals.address_changes),
        ] {
            counter!(name).absolute(total);
        }
        for (why, total) in Rejection::ALL.into_iter().zip(totals.rejected) {
            counter!("myriad_relay_packets_rejected_total", "reason" => why.label())
                .absolute(total);
        }
        for (why, total) in Refusal::ALL.into_iter().zip(totals.refused) {
            counter!("myriad_relay_tickets_refused_total", "reason" => why.label()).absolute(total);
        }
        gauge!("myriad_relay_viewers").set(self.viewers as f64);
        gauge!("myriad_relay_tiles").set(self.tiles as f64);
        gauge!("myriad_relay_sources").set(self.sources as f64);
    }
}
