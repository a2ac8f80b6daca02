//! Watches the colliders of regions, each at every cell that it overlaps.
//!
//! World servers push the changes. When a link or an owner changes, the router asks again, and keeps
//! what it was last told until the answer comes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use myriad_proto::collider::{ColliderChanges, MAX_REGION_COLLIDERS, Region};
use myriad_proto::{CellId, Collider, WorldTime};

use super::Router;
use super::links::{Links, Route};
use crate::wire::Up;

/// How soon a cell that could not be asked, or that refused, is asked again.
const ASK_AGAIN: Duration = Duration::from_millis(100);

/// One cell's share of a region.
struct Share {
    cell: CellId,
    /// The route by which it was asked for, and that link's connection.
    asked: Option<(Route, u32)>,
    /// Whether the answer to that has come. Changes before it belong to an earlier request.
    is_current: bool,
    /// When it was last heard of, if ever.
    heard: Option<WorldTime>,
    colliders: Vec<Collider>,
}

impl Share {
    /// Asks for it, unless it has been asked for by the present route. Says whether it has now.
    fn ask(&mut self, region: Region, links: &mut Links) -> bool {
        let Some(route) = links.clear_route(self.cell) else {
            return false;
        };
        let way = Some((route, links.all[route.link as usize].connection));
        if std::mem::replace(&mut self.asked, way) != way {
            self.is_current = false;
            links.send(route.link, &Up::Watch(self.cell, route.epoch, region));
        }
        true
    }
}

#[derive(Default)]
pub(super) struct Watches {
    regions: BTreeMap<Region, Vec<Share>>,
    changed: BTreeSet<Region>,
    /// The router's generation when every share was last looked at.
    reviewed: u64,
    pub(super) review_at: Option<WorldTime>,
}

impl Watches {
    fn share(&mut self, link: u32, cell: CellId, region: Region) -> Option<&mut Share> {
        let mut shares = self.regions.get_mut(&region)?.iter_mut();
        let share = shares.find(|share| share.cell == cell)?;
        (share.asked?.0.link == link).then_some(share)
    }

    pub(super) fn hear(
        &mut self,
        now: WorldTime,
        (link, cell, region): (u32, CellId, Region),
        is_whole: bool,
        changes: &ColliderChanges,
    ) {
        let share = self.share(link, cell, region);
        if let Some(share) = share.filter(|share| is_whole || share.is_current) {
            let old = if is_whole { &[][..] } else { &share.colliders };
            share.colliders = changes.apply(old, MAX_REGION_COLLIDERS + 1);
            (share.is_current, share.heard) = (true, Some(now));
            self.changed.insert(region);
        }
    }

    pub(super) fn hear_refusal(&mut self, now: WorldTime, link: u32, cell: CellId, region: Region) {
        if let Some(share) = self.share(link, cell, region) {
            share.asked = None;
            self.review_at.get_or_insert(now + ASK_AGAIN);
        }
    }
}

#[doc(hidden)]
impl Router {
    /// Starts to mirror the colliders of `region`, if it does not yet.
    pub fn watch_colliders(&mut self, now: WorldTime, region: Region) {
        let (first, last) = region.corners();
        let share = |cell| Share {
            cell,
            asked: None,
            is_current: false,
            heard: None,
            colliders: Vec::new(),
        };
        let shares = || Vec::from_iter(self.config.grid.cells_touching(first, last).map(share));
        for share in self.watches.regions.entry(region).or_insert_with(shares) {
            if !share.ask(region, &mut self.links) {
                self.watches.review_at.get_or_insert(now + ASK_AGAIN);
            }
        }
    }

    /// Stops that.
    pub fn unwatch_colliders(&mut self, region: Region) {
        self.watches.changed.remove(&region);
        for share in self.watches.regions.remove(&region).unwrap_or_default() {
            if let Some((route, connection)) = share.asked
                && self.links.all[route.link as usize].connection == connection
            {
                (self.links).send(route.link, &Up::Unwatch(share.cell, region));
            }
        }
    }

    /// The next watched region of which there is news, and whether all its cells have been heard.
    pub fn poll_colliders(&mut self) -> Option<(Region, bool)> {
        let region = self.watches.changed.pop_first()?;
        let shares = self.watches.regions.get(&region)?;
        Some((region, shares.iter().all(|share| share.heard.is_some())))
    }

    /// What it has heard of a watched region, in order of id. Of an object that two cells hold, it
    /// gives the later word. There may be more than [`MAX_REGION_COLLIDERS`], and then some are missing.
    pub fn colliders(&self, region: Region) -> Vec<Collider> {
        let mut shares = Vec::from_iter(self.watches.regions.get(&region).into_iter().flatten());
        shares.sort_by_key(|share| std::cmp::Reverse(share.heard));
        let mut all = Vec::from_iter(shares.iter().flat_map(|share| &share.colliders).copied());
        all.sort_by_key(|collider| collider.id);
        all.dedup_by_key(|collider| collider.id);
        all
    }

    /// Asks again for the shares whose route has changed, or that were refused.
    #[inline]
    pub(super) fn review_watches(&mut self, now: WorldTime) {
        let watches = &mut self.watches;
        let is_due = watches.review_at.take_if(|at| *at <= now).is_some();
        if std::mem::replace(&mut watches.reviewed, self.generation) == self.generation && !is_due {
            return;
        }
        for (&region, shares) in &mut watches.regions {
            for share in shares {
                if !share.ask(region, &mut self.links) {
                    watches.review_at.get_or_insert(now + ASK_AGAIN);
                }
            }
        }
    }
}
