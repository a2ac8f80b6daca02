//! The regions of a cell whose colliders routers mirror, and the changes that they are sent.
//!
//! A region is looked at again only when a blocking object in it is written or expires.

use std::collections::{BTreeMap, BTreeSet};

use myriad_proto::collider::{ColliderChanges, MAX_REGION_COLLIDERS, Region};
use myriad_proto::{CellId, Collider, Epoch, WorldTime};

use super::cell::Cell;
use super::links::Links;
use super::{LinkId, Node};
use crate::wire::Down;

/// The most regions of one cell that are watched at once: a square 65 km across.
const MAX_WATCHED_REGIONS: usize = 1 << 22;

#[derive(Default)]
struct Watched {
    /// As last sent. One more than count are kept, so that watchers can tell that there are too many.
    colliders: Vec<Collider>,
    /// When the first of them expires.
    expires: Option<WorldTime>,
    /// Each watcher, and whether it has all that has been sent.
    links: BTreeMap<LinkId, bool>,
}

#[derive(Default)]
pub(super) struct Watches {
    regions: BTreeMap<Region, Watched>,
    /// Regions that may have changed, or whose watchers lack them.
    due: BTreeSet<Region>,
    expiries: BTreeSet<(WorldTime, Region)>,
}

impl Watches {
    fn remove(&mut self, link: LinkId, region: Region) {
        if let Some(watched) = self.regions.get_mut(&region) {
            watched.links.remove(&link);
            if watched.links.is_empty() {
                watched
                    .expires
                    .map(|at| self.expiries.remove(&(at, region)));
                self.regions.remove(&region);
                self.due.remove(&region);
            }
        }
    }

    pub(super) fn forget_link(&mut self, link: LinkId) {
        for region in Vec::from_iter(self.regions.keys().copied()) {
            self.remove(link, region);
        }
    }

    /// Tells every watcher that `cell` is no longer here.
    pub(super) fn dismiss(&self, cell: CellId, links: &mut Links) {
        for (&region, watched) in &self.regions {
            for &link in watched.links.keys() {
                links.send(link, &Down::Unwatched(cell, region));
            }
        }
    }
}

impl Cell {
    /// Sends what has changed. A cell that lacks some of its objects says nothing, so that mirrors
    /// keep what its last owner told them.
    pub(super) fn tell_watchers(&mut self, now: WorldTime, links: &mut Links) {
        let watches = &mut self.watches;
        let reshaped = self.store.take_reshaped();
        (watches.due).extend(reshaped.filter(|region| watches.regions.contains_key(region)));
        while let Some(&(_, region)) = watches.expiries.first().filter(|(at, _)| *at <= now) {
            watches.expiries.pop_first();
            watches.due.insert(region);
        }
        if self.stocked && !watches.due.is_empty() {
            for region in std::mem::take(&mut watches.due) {
                self.tell_of(now, region, links);
            }
        }
    }

    fn tell_of(&mut self, now: WorldTime, region: Region, links: &mut Links) {
        let Some(watched) = self.watches.regions.get_mut(&region) else {
            return;
        };
        let (mut colliders, expires) = self.store.colliders_in(region, now);
        colliders.truncate(MAX_REGION_COLLIDERS + 1);
        if let Some(at) = std::mem::replace(&mut watched.expires, expires) {
            self.watches.expiries.remove(&(at, region));
        }
        self.watches.expiries.extend(expires.map(|at| (at, region)));

        let news = |old: &[Collider], is_whole| Down::Colliders {
            cell: self.id,
            region,
            is_whole,
            changes: ColliderChanges::between(old, &colliders),
        };
        let changes = (colliders != watched.colliders).then(|| news(&watched.colliders, false));
        for (&link, is_current) in &mut watched.links {
            if !links.has_room(link) {
                *is_current = false;
                self.watches.due.insert(region);
            } else if !std::mem::replace(is_current, true) {
                links.send(link, &news(&[], true));
            } else if let Some(changes) = &changes {
                links.send(link, changes);
            }
        }
        watched.colliders = colliders;
    }
}

impl Node {
    pub(super) fn watch(
        &mut self,
        now: WorldTime,
        link: LinkId,
        (id, epoch): (CellId, Epoch),
        region: Region,
    ) {
        let index = self.owned(id, epoch).filter(|_| !self.is_suspended());
        let cell = index.map(|index| &mut self.cells[index]);
        let Some(cell) = cell.filter(|cell| cell.watches.regions.len() < MAX_WATCHED_REGIONS)
        else {
            return self.links.send(link, &Down::Unwatched(id, region));
        };
        let watched = cell.watches.regions.entry(region).or_default();
        watched.links.insert(link, false);
        if cell.stocked {
            cell.tell_of(now, region, &mut self.links);
        } else {
            cell.watches.due.insert(region);
        }
    }

    pub(super) fn unwatch(&mut self, link: LinkId, cell: CellId, region: Region) {
        if let Some(cell) = self.cell_mut(cell) {
            cell.watches.remove(link, region);
        }
    }
}
