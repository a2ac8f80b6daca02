//! Finds the site with the shortest round trip.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use myriad_proto::ticket::SiteId;
use myriad_proto::{ConnectionId, WorldTime};

/// A site's round trip is the least of this many.
const SAMPLES: usize = 3;

/// The time between a site's pings, until it has been sent [`SAMPLES`], and after.
const FIRST_INTERVAL: Duration = Duration::from_millis(200);
const INTERVAL: Duration = Duration::from_secs(10);

/// Another site must be this much closer to be worth a move.
const MARGIN: Duration = Duration::from_millis(8);

#[derive(Debug, Default)]
struct Site {
    pings: usize,
    next_ping: WorldTime,
    round_trips: [Option<Duration>; SAMPLES],
    /// The id and time of the ping in each place that awaits its pong.
    awaited: [Option<(ConnectionId, WorldTime)>; SAMPLES],
}

impl Site {
    fn round_trip(&self) -> Option<Duration> {
        self.round_trips.into_iter().flatten().min()
    }
}

#[derive(Debug, Default)]
pub(super) struct Sites {
    sites: BTreeMap<SiteId, Site>,
    /// The newest ticket's probes that are due.
    due: Vec<(SiteId, SocketAddr)>,
    chosen: Option<SiteId>,
}

impl Sites {
    pub(super) const fn chosen(&self) -> Option<SiteId> {
        self.chosen
    }

    pub(super) const fn has_ping(&self) -> bool {
        !self.due.is_empty()
    }

    pub(super) fn offer(&mut self, now: WorldTime, mut probes: Vec<(SiteId, SocketAddr)>) {
        probes.retain(|(site, _)| {
            self.sites
                .get(site)
                .is_none_or(|site| now >= site.next_ping)
        });
        self.due = probes;
    }

    /// Where to send a ping with this id, if one is due.
    pub(super) fn ping(&mut self, now: WorldTime, id: ConnectionId) -> Option<SocketAddr> {
        let (site, address) = self.due.pop()?;
        let site = self.sites.entry(site).or_default();
        let place = site.pings % SAMPLES;
        (site.round_trips[place], site.awaited[place]) = (None, Some((id, now)));
        site.pings += 1;
        site.next_ping = now
            + if site.pings < SAMPLES {
                FIRST_INTERVAL
            } else {
                INTERVAL
            };
        Some(address)
    }

    pub(super) fn handle_pong(&mut self, now: WorldTime, id: ConnectionId) {
        for site in self.sites.values_mut() {
            for (awaited, round_trip) in site.awaited.iter_mut().zip(&mut site.round_trips) {
                if let Some((_, sent)) = awaited.take_if(|awaited| awaited.0 == id) {
                    *round_trip = Some(now.since(sent));
                }
            }
        }
        let cost = |(id, site): (&SiteId, &Site)| {
            let moving = u32::from(self.chosen != Some(*id));
            Some((site.round_trip()? + MARGIN * moving, *id))
        };
        self.chosen = self.sites.iter().filter_map(cost).min().map(|(_, id)| id);
    }
}
