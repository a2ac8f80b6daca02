//! Chooses each viewer's relay, and writes its tickets.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use glam::Vec3;
use serde::{Deserialize, Serialize};

use arrayvec::ArrayVec;

use super::{Checker, Claims, SiteId, Ticket, TicketBytes, Wish};
use crate::packet::Secret;
use crate::{CellId, EntityId, Epoch, Grid, GroupId, Position, ServerId, WorldTime};

/// The time between tickets.
const INTERVAL: Duration = Duration::from_millis(250);

/// The time between tickets at first, and after a change that the relay should hear of at once.
const HURRIED_INTERVAL: Duration = Duration::from_millis(50);

/// How many tickets in a row are hurried, in case some are lost.
const HURRIED_TICKETS: u8 = 3;

/// A viewer this far from its last ticket has teleported.
const TELEPORT_METRES: f32 = 12.0;

/// A viewer keeps its relay until it is this far outside the relay's cell.
const STICKY_MM: i32 = 50_000;

/// The most sites that one ticket offers for probing. Tickets take turns through the rest.
const PROBES: usize = 3;

/// One relay, as clients reach it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RelayEntry {
    /// Its id.
    pub id: ServerId,
    /// Its site.
    pub site: SiteId,
    /// Its public UDP address.
    pub address: SocketAddr,
}

/// Whom a ticket is for: a player, or a spectator.
#[derive(Clone, Copy, Debug)]
pub struct Viewer {
    /// Its id.
    pub player: EntityId,
    /// Its epoch.
    pub epoch: Epoch,
    /// Where it stands.
    pub position: Position,
    /// In metres a second.
    pub velocity: Vec3,
    /// What its client last asked for.
    pub wish: Wish,
    /// Its group, which the game decides.
    pub group: Option<GroupId>,
}

/// What the issuer remembers of one viewer. Start from the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Holder {
    issued: WorldTime,
    position: Position,
    wish: Wish,
    cell: Option<CellId>,
    hurried: u8,
    turn: u8,
}

/// Writes tickets.
#[derive(Debug)]
pub struct Issuer {
    keys: Checker,
    grid: Grid,
    /// Each site's relays, in order of site and of id.
    sites: Vec<Vec<RelayEntry>>,
}

impl Issuer {
    /// An issuer for these relays. With none, it issues nothing.
    pub fn new(key: &Secret, grid: Grid, relays: &[RelayEntry]) -> Self {
        let mut issuer = Self {
            keys: Checker::new(key),
            grid,
            sites: Vec::new(),
        };
        issuer.set_relays(relays);
        issuer
    }

    /// Seals with another ticket key from now on.
    pub fn set_key(&mut self, key: &Secret) {
        self.keys = Checker::new(key);
    }

    /// Replaces the relays. Viewers move as their next tickets reach them.
    pub fn set_relays(&mut self, relays: &[RelayEntry]) {
        let mut sites = BTreeMap::<SiteId, Vec<RelayEntry>>::new();
        for relay in relays {
            sites.entry(relay.site).or_default().push(*relay);
        }
        self.sites = sites.into_values().collect();
        for site in &mut self.sites {
            site.sort_by_key(|relay| relay.id);
        }
    }

    /// A ticket, if one is due: four a second, and sooner after a teleport or a change of wish.
    /// It is cheap otherwise, so call it whenever a packet is about to go to the client.
    #[inline]
    pub fn issue(
        &self,
        now: WorldTime,
        viewer: &Viewer,
        holder: &mut Holder,
    ) -> Option<TicketBytes> {
        if !viewer.wish.view || now < holder.issued + HURRIED_INTERVAL && holder.cell.is_some() {
            return None;
        }
        let moved = viewer.position.relative_to(holder.position);
        if viewer.wish != holder.wish || moved.length() > TELEPORT_METRES {
            holder.hurried = HURRIED_TICKETS;
        }
        if holder.hurried == 0 && now < holder.issued + INTERVAL {
            return None;
        }
        self.write(now, viewer, holder)
    }

    fn write(&self, now: WorldTime, viewer: &Viewer, holder: &mut Holder) -> Option<TicketBytes> {
        let cell = self.cell_for(viewer.position, holder.cell);
        let chosen = |site: &Vec<RelayEntry>| Some(site[0].site) == viewer.wish.site;
        let first = self.sites.iter().position(chosen).unwrap_or(0);
        let in_order = || {
            let sites = self.sites[first..].iter().chain(&self.sites[..first]);
            sites.flat_map(|site| self.in_order(site, cell, viewer.player))
        };
        let answers = |relay: &&RelayEntry| !viewer.wish.avoid.contains(&Some(relay.id));
        let relay = in_order().find(answers).or_else(|| in_order().next())?;
        let offered = if self.sites.len() > 1 { PROBES } else { 0 };
        let probes = self.sites.iter().cycle();
        let probes = probes
            .skip(usize::from(holder.turn) * PROBES % self.sites.len())
            .take(offered.min(self.sites.len()))
            .filter_map(|site| self.in_order(site, cell, viewer.player).find(answers));
        let sealed = self.keys.seal(&Claims {
            player: viewer.player,
            epoch: viewer.epoch,
            issued: now,
            relay: relay.id,
            position: viewer.position,
            velocity: [viewer.velocity.x, viewer.velocity.z].map(|speed| (speed * 10.0) as i16),
            group: viewer.group,
        });
        let probes: ArrayVec<_, PROBES> = probes.map(|relay| (relay.site, relay.address)).collect();
        let ticket = Ticket {
            epoch: viewer.epoch,
            issued: now,
            relay: relay.id,
            address: relay.address,
            secret: self.keys.secret_of(&sealed),
            probes: probes.as_slice(),
            sealed: sealed.as_slice(),
            group: viewer.group,
        };
        *holder = Holder {
            issued: now,
            position: viewer.position,
            wish: viewer.wish,
            cell: Some(cell),
            hurried: holder.hurried.saturating_sub(1),
            turn: holder.turn.wrapping_add(1),
        };
        Some(postcard::to_extend(&ticket, ArrayVec::new()).expect("a ticket has a bounded size"))
    }

    /// The cell whose relay serves a viewer. One that runs along a border keeps the one it has.
    fn cell_for(&self, position: Position, before: Option<CellId>) -> CellId {
        let shifted = |mm: i32| {
            let [x, z] = [position.x, position.z].map(|at| at.saturating_add(mm));
            Position::new(x, 0, z)
        };
        let mut around = self
            .grid
            .cells_touching(shifted(-STICKY_MM), shifted(STICKY_MM));
        around
            .find(|&cell| Some(cell) == before)
            .unwrap_or_else(|| self.grid.cell_of(position))
    }

    /// A site's relays, starting with the viewer's own. Neighbouring cells share a relay, so that
    /// each pulls only part of the world; with more relays than cells, a cell's viewers are spread.
    fn in_order<'a>(
        &self,
        site: &'a [RelayEntry],
        cell: CellId,
        player: EntityId,
    ) -> impl Iterator<Item = &'a RelayEntry> + use<'a> {
        let (cells, relays) = (self.grid.cells().len() as u64, site.len() as u64);
        let [first, end] = [cell.0, cell.0 + 1].map(|cell| u64::from(cell) * relays / cells);
        let scattered = player.0.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        let (before, after) = site.split_at((first + scattered % (end - first).max(1)) as usize);
        after.iter().chain(before)
    }
}

#[cfg(test)]
mod tests {
    use super::super::MAX_TICKET_BYTES;
    use super::*;
    use crate::packet::Rejection;

    const SECRET: Secret = Secret([4; 32]);

    /// Two cells side by side; two relays in each of four sites.
    fn issuer() -> Issuer {
        let relays = (0..8).map(|id| RelayEntry {
            id: ServerId(id),
            site: SiteId(id as u8 / 2),
            address: format!("[2001:db8::{id}]:60000").parse().unwrap(),
        });
        let grid = Grid::new([0.0; 2], 1000.0, 2, 1).unwrap();
        Issuer::new(&SECRET, grid, &relays.collect::<Vec<_>>())
    }

    fn viewer(x_metres: i32, site: Option<u8>, avoid: [Option<u16>; 3]) -> Viewer {
        Viewer {
            player: EntityId(u64::MAX),
            epoch: Epoch(u64::MAX),
            position: Position::new(x_metres * 1000, i32::MIN, i32::MAX),
            velocity: Vec3::new(-3000.0, 0.0, 3000.0),
            group: Some(GroupId(u64::MAX)),
            wish: Wish {
                view: true,
                site: site.map(SiteId),
                avoid: avoid.map(|id| id.map(ServerId)),
            },
        }
    }

    #[test]
    fn the_relay_follows_the_cell_the_site_and_the_relays_avoided() {
        let (issuer, mut holder, mut now) = (issuer(), Holder::default(), WorldTime(0));
        let mut relay = |viewer| {
            now += INTERVAL;
            let bytes = issuer.issue(now, &viewer, &mut holder).unwrap();
            Ticket::read(&bytes).unwrap().relay.0
        };
        let walk = [990, 1040, 1060, 960, 940].map(|x| relay(viewer(x, None, [None; 3])));
        assert_eq!(walk, [0, 0, 1, 1, 0]);
        assert_eq!(relay(viewer(0, Some(2), [None; 3])), 4);
        assert_eq!(relay(viewer(0, Some(2), [Some(4), None, None])), 5);
        assert_eq!(relay(viewer(0, Some(2), [Some(4), Some(5), None])), 6);
    }

    #[test]
    fn the_largest_ticket_fits_and_opens_only_unchanged_and_with_the_clusters_secret() {
        let (viewer, now) = (viewer(-1_000_000, None, [None; 3]), WorldTime(u64::MAX));
        let bytes = issuer().issue(now, &viewer, &mut Holder::default());
        assert!(bytes.as_ref().unwrap().len() <= MAX_TICKET_BYTES);
        let mut sealed = Ticket::read(&bytes.unwrap()).unwrap().sealed;
        let claims = Checker::new(&SECRET).open(&sealed).unwrap();
        assert_eq!((claims.position, claims.issued), (viewer.position, now));
        let stranger = Checker::new(&Secret([5; 32]));
        assert_eq!(stranger.open(&sealed), Err(Rejection::Forged));
        sealed[20] ^= 1;
        assert_eq!(Checker::new(&SECRET).open(&sealed), Err(Rejection::Forged));
    }

    #[test]
    fn tickets_hurry_at_first_and_after_a_teleport_and_stop_without_a_wish() {
        let (issuer, mut holder) = (issuer(), Holder::default());
        let issued: Vec<_> = (0..1000)
            .step_by(10)
            .filter(|&ms| {
                let mut viewer = viewer(if ms < 500 { 0 } else { 100 }, None, [None; 3]);
                viewer.wish.view = ms < 800;
                let ticket = issuer.issue(WorldTime::from_millis(ms), &viewer, &mut holder);
                ticket.is_some()
            })
            .collect();
        assert_eq!(issued, [0, 50, 100, 350, 500, 550, 600]);
    }
}
