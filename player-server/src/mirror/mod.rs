//! A worker's copy of the colliders around its players and actors.
//!
//! Each of them has a window of nine regions. A region is watched once, however many windows hold
//! it, and a window is looked at only when it moves or one of its regions changes.

mod feed;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use feed::{Feed, Round};
use myriad_game::Colliders;
use myriad_game::host::RegionColliders;
use myriad_proto::collider::{MAX_REGION_COLLIDERS, Region};
use myriad_proto::session::VersionName;
use myriad_proto::{Collider, ConnectionId, Position, WorldTime};
use myriad_world_db::Router;
use rustc_hash::{FxHashMap, FxHashSet};
use slab::Slab;

use crate::{Counters, Output};

/// How far a body may stray outside the middle region before its window moves, so that pacing along
/// an edge costs nothing.
const LEEWAY_MM: i32 = 4000;

/// How far around it an actor needs the colliders to be known, to be stepped.
const CLOSE_MM: i32 = 8000;

/// How long bodies wait for a region whose world servers are silent. Then it counts as it is known.
const PATIENCE: Duration = Duration::from_secs(1);

/// Names a window. The default is none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct WindowId(u32);

impl WindowId {
    fn key(self) -> usize {
        (self.0 as usize).wrapping_sub(1)
    }
}

struct Window {
    /// Where its body is.
    position: Position,
    middle: Region,
    latest: Colliders,
    /// While its player has a client.
    feed: Option<Feed>,
    /// Whether `latest` is out of date.
    is_stale: bool,
    /// Whether that or its client is.
    is_stirred: bool,
}

#[derive(Default)]
struct Mirrored {
    colliders: Option<Arc<RegionColliders>>,
    windows: FxHashSet<WindowId>,
    /// Until when it waits to hear from all its cells. `None` until it has been asked for.
    patient_until: Option<WorldTime>,
}

#[derive(Default)]
pub(crate) struct Mirror {
    windows: Slab<Window>,
    regions: FxHashMap<Region, Mirrored>,
    /// Regions that have gained their first window, or lost their last.
    unsettled: Vec<Region>,
    awaited: VecDeque<(WorldTime, Region)>,
    /// Windows that are out of date, or whose clients are.
    stirred: Vec<WindowId>,
    /// When the first of them is due.
    next_round: WorldTime,
    rounds: u64,
}

impl Mirror {
    /// Keeps a window around `position`, and opens one if `id` is none.
    #[inline]
    pub(crate) fn follow(&mut self, id: &mut WindowId, position: Position) {
        if let Some(window) = self.windows.get_mut(id.key()) {
            window.position = position;
            let (first, last) = window.middle.corners();
            if (first.x - LEEWAY_MM..=last.x + LEEWAY_MM).contains(&position.x)
                && (first.z - LEEWAY_MM..=last.z + LEEWAY_MM).contains(&position.z)
            {
                return;
            }
        }
        self.centre(id, position);
    }

    #[cold]
    fn centre(&mut self, id: &mut WindowId, position: Position) {
        let middle = Region::of(position);
        if let Some(window) = self.windows.get_mut(id.key()) {
            let former = std::mem::replace(&mut window.middle, middle);
            self.release(*id, former);
        } else {
            let key = self.windows.insert(Window {
                position,
                middle,
                latest: Colliders::default(),
                feed: None,
                is_stale: false,
                is_stirred: false,
            });
            *id = WindowId(key as u32 + 1);
        }
        for region in middle.block() {
            let mirrored = self.regions.entry(region).or_default();
            mirrored.windows.insert(*id);
            (self.unsettled).extend(mirrored.patient_until.is_none().then_some(region));
        }
        self.stir(*id);
    }

    fn release(&mut self, id: WindowId, middle: Region) {
        for region in middle.block() {
            if let Some(mirrored) = self.regions.get_mut(&region) {
                mirrored.windows.remove(&id);
                (self.unsettled).extend(mirrored.windows.is_empty().then_some(region));
            }
        }
    }

    pub(crate) fn close(&mut self, id: WindowId) {
        if let Some(window) = self.windows.try_remove(id.key()) {
            self.release(id, window.middle);
        }
    }

    fn stir(&mut self, id: WindowId) {
        let window = &mut self.windows[id.key()];
        window.is_stale = true;
        self.next_round = WorldTime(0);
        if !std::mem::replace(&mut window.is_stirred, true) {
            self.stirred.push(id);
        }
    }

    /// The newest version of a window, for steps that no client has predicted.
    pub(crate) fn latest(&self, id: WindowId) -> &Colliders {
        (self.windows.get(id.key())).map_or(Colliders::UNKNOWN, |window| &window.latest)
    }

    /// Whether a window lacks the colliders close to its body.
    pub(crate) fn is_waiting(&self, id: WindowId) -> bool {
        (self.windows.get(id.key())).is_some_and(|it| !it.latest.knows(it.position, CLOSE_MM))
    }

    /// Sends a window's versions to `connection` from now on, unless it does already.
    #[inline]
    pub(crate) fn serve(&mut self, id: WindowId, connection: ConnectionId) {
        if let Some(window) = self.windows.get_mut(id.key())
            && window.feed.is_none()
        {
            window.feed = Some(Feed::new(connection));
            self.stir(id);
        }
    }

    /// Stops that.
    pub(crate) fn hang_up(&mut self, id: WindowId) {
        if let Some(window) = self.windows.get_mut(id.key()) {
            window.feed = None;
        }
    }

    /// Takes the version that a client says it has gone on to.
    pub(crate) fn name(&mut self, id: WindowId, version: VersionName) {
        let window = self.windows.get_mut(id.key());
        if let Some(feed) = window.and_then(|window| window.feed.as_mut())
            && feed.name(version)
        {
            self.stir(id);
        }
    }

    /// The version for a client's next input, and whether that is newer than the one it named.
    #[inline]
    pub(crate) fn named(&mut self, now: WorldTime, id: WindowId) -> (&Colliders, bool) {
        let window = self.windows.get_mut(id.key());
        let feed = window.and_then(|window| window.feed.as_mut());
        feed.map_or((Colliders::UNKNOWN, false), |feed| feed.named(now))
    }

    /// Watches the regions that windows need, takes their changes, and tells clients.
    pub(crate) fn tend(
        &mut self,
        now: WorldTime,
        router: &mut Router,
        counters: &mut Counters,
        outputs: &mut VecDeque<Output>,
    ) {
        self.settle(now, router);
        while let Some((region, is_whole)) = router.poll_colliders() {
            if is_whole || self.regions[&region].colliders.is_some() {
                self.update(region, router.colliders(region), counters);
            }
        }
        while let Some((due, region)) = self.awaited.pop_front_if(|(due, _)| *due <= now) {
            if let Some(mirrored) = self.regions.get(&region)
                && mirrored.colliders.is_none()
                && mirrored.patient_until == Some(due)
            {
                counters.collider_regions_unanswered += 1;
                self.update(region, router.colliders(region), counters);
            }
        }
        if self.next_round <= now {
            self.make_round(now, outputs);
        }
    }

    /// Brings stirred windows up to date, and those of their clients that are due.
    fn make_round(&mut self, now: WorldTime, outputs: &mut VecDeque<Output>) {
        (self.rounds, self.next_round) = (self.rounds + 1, WorldTime(u64::MAX));
        let mut round = Round::new(self.rounds, self.stirred.len());
        self.stirred.retain(|id| {
            let window = self.windows.get_mut(id.key());
            let Some(window) = window.filter(|window| window.is_stirred) else {
                return false;
            };
            let due = window.feed.as_ref().map_or(now, Feed::due);
            let is_due = due <= now;
            if !is_due {
                self.next_round = self.next_round.min(due);
            }
            if std::mem::take(&mut window.is_stale) || is_due {
                let find = |region| self.regions[&region].colliders.clone();
                window.latest = Colliders::of_regions(now, window.middle, find);
            }
            if let Some(feed) = window.feed.as_mut().filter(|_| is_due) {
                feed.offer((window.middle, &window.latest), &mut round, outputs);
            }
            window.is_stirred = !is_due;
            window.is_stirred
        });
    }

    fn settle(&mut self, now: WorldTime, router: &mut Router) {
        for region in self.unsettled.drain(..) {
            let Some(mirrored) = self.regions.get_mut(&region) else {
                continue;
            };
            if mirrored.windows.is_empty() {
                self.regions.remove(&region);
                router.unwatch_colliders(region);
            } else if mirrored.patient_until.is_none() {
                mirrored.patient_until = Some(now + PATIENCE);
                self.awaited.push_back((now + PATIENCE, region));
                router.watch_colliders(now, region);
            }
        }
    }

    fn update(&mut self, region: Region, mut colliders: Vec<Collider>, counters: &mut Counters) {
        counters.collider_regions_overfull += u64::from(colliders.len() > MAX_REGION_COLLIDERS);
        colliders.truncate(MAX_REGION_COLLIDERS);
        let mirrored = self.regions.get_mut(&region).expect("it is watched");
        if (mirrored.colliders.as_ref()).is_none_or(|held| held.colliders() != colliders) {
            mirrored.colliders = Some(RegionColliders::new(region, colliders));
            for id in Vec::from_iter(mirrored.windows.iter().copied()) {
                self.stir(id);
            }
        }
    }
}
