//! Objects and their past versions. One that does not change costs nothing from tick to tick.

mod timeline;

use std::collections::BTreeSet;
use std::sync::Arc;

use myriad_proto::{EntityId, Fraction, Layers, Pose, Position, Ray, WorldTime};
use rustc_hash::FxHashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::ObjectChange;
use super::budget::Budget;
use super::object_index::{Bounds, Near, ObjectIndex};
use crate::limits::MAX_OBJECTS;
use crate::sweep::{Area, Sweep, millimetres};
use crate::{Error, Record};

const NEVER: WorldTime = WorldTime(u64::MAX);
/// Covers rounding, and a direction whose length is not quite one.
const ROUNDING: f32 = 1.002;

/// Which version of each object is meant.
#[derive(Clone, Copy, Debug)]
pub(super) enum Age {
    /// The last one written, unless it has expired by this time.
    Latest(WorldTime),
    At(WorldTime),
}

/// One version of an object, and the time for which it held.
#[derive(Clone)]
pub(super) struct Stay {
    pub(super) record: Arc<Record>,
    /// Whether this store publishes it. Others that it reaches into only answer queries.
    pub(super) home: bool,
    from: WorldTime,
    replaced: WorldTime,
    /// Where it had got to when it was replaced, if it moved steadily.
    destination: Option<Pose>,
    older: Option<u32>,
    newer: Option<u32>,
}

impl Stay {
    fn new(record: Arc<Record>, home: bool, from: WorldTime) -> Self {
        Self {
            record,
            home,
            from,
            replaced: NEVER,
            destination: None,
            older: None,
            newer: None,
        }
    }

    fn end(&self) -> WorldTime {
        self.replaced
            .min(self.record.object.expires.unwrap_or(NEVER))
    }

    #[inline]
    fn holds(&self, age: Age) -> bool {
        match age {
            Age::Latest(now) => self.replaced == NEVER && now < self.end(),
            Age::At(time) => self.from <= time && time < self.end(),
        }
    }

    /// A glide can span kilometres, so its position is blended more finely than a `Fraction` is.
    fn pose(&self, age: Age) -> Pose {
        let start = self.record.object.pose;
        let (Age::At(time), Some(end)) = (age, self.destination) else {
            return start;
        };

        let share = (time.0 - self.from.0) as f64 / (self.replaced.0 - self.from.0) as f64;
        let at = millimetres(start.position).lerp(millimetres(end.position), share);
        let at = at.round().as_ivec3();
        Pose {
            position: Position::new(at.x, at.y, at.z),
            ..start.blend(end, Fraction::between(self.from, self.replaced, time))
        }
    }

    fn bounds(&self, destination: Position) -> Bounds {
        let object = &self.record.object;
        let travel = millimetres(object.pose.position).distance(millimetres(destination));
        Bounds {
            center: object.pose.position.blend(destination, Fraction(2048)),
            reach_mm: (object.solid.reach() * 1000.0 + travel as f32 / 2.0) * 1.001,
            layers: object.layers,
        }
    }
}

#[derive(Default)]
pub(super) struct Objects {
    stays: Slab<Stay>,
    newest: FxHashMap<EntityId, u32>,
    index: ObjectIndex,
    /// Stays that have an end, by that end.
    endings: BTreeSet<(WorldTime, u32)>,
    /// When an object may look different from the frame before.
    news: BTreeSet<(WorldTime, EntityId)>,
}

impl Objects {
    pub(super) fn len(&self) -> usize {
        self.newest.len()
    }

    /// Each object as last written, expired or not.
    pub(super) fn latest(&self) -> impl Iterator<Item = &Arc<Record>> {
        let stays = self.stays.iter().filter(|(_, stay)| stay.replaced == NEVER);
        stays.map(|(_, stay)| &stay.record)
    }

    pub(super) fn check_room(&self) -> Result<(), Error> {
        Error::check_limit("objects", self.stays.len() + 1, MAX_OBJECTS)
    }

    /// When the object was last written or deleted.
    pub(super) fn written(&self, id: EntityId) -> Option<WorldTime> {
        let stay = &self.stays[*self.newest.get(&id)? as usize];
        let deleted = (stay.replaced != NEVER).then_some(stay.replaced);
        Some(deleted.unwrap_or(stay.from))
    }

    /// Makes `record` hold from `time`. With `glide`, the version before travels to meet it.
    pub(super) fn insert(&mut self, time: WorldTime, record: Arc<Record>, home: bool, glide: bool) {
        let (id, pose) = (record.id, record.object.pose);
        let time = time.max(self.written(id).unwrap_or(time));
        let continues = self.find(id, Age::Latest(time)).is_some();
        self.remove(time, id);
        let older = self.newest.get(&id).copied();
        self.push(Stay::new(record, home, time));
        if let Some(older) = older.map(|older| older as usize) {
            let stay = &mut self.stays[older];
            let adjoins = continues && stay.replaced == time;
            let glides = glide && stay.record.object.pose.warp == pose.warp;
            if adjoins {
                stay.destination = glides.then_some(pose);
            }
            if adjoins && glides {
                self.index.remove(older);
                self.index
                    .insert(older, id, stay.bounds(pose.position), false);
            }
        }
    }

    /// Adds a version after all of its object's others.
    fn push(&mut self, stay: Stay) {
        let (id, end) = (stay.record.id, stay.end());
        let destination = stay.destination.unwrap_or(stay.record.object.pose);
        let (bounds, key) = (stay.bounds(destination.position), self.stays.vacant_key());
        let (older, newer) = (self.newest.insert(id, key as u32), None);
        self.news.insert((stay.from, id));
        self.stays.insert(Stay {
            older,
            newer,
            ..stay
        });
        self.index.insert(key, id, bounds, end == NEVER);
        if end != NEVER {
            self.endings.insert((end, key as u32));
            self.news.insert((end, id));
        }
        if let Some(older) = older {
            self.stays[older as usize].newer = Some(key as u32);
        }
    }

    /// Ends the object's latest version at `time`.
    pub(super) fn remove(&mut self, time: WorldTime, id: EntityId) {
        let Some(&key) = self.newest.get(&id) else {
            return;
        };
        let stay = &mut self.stays[key as usize];
        if stay.replaced != NEVER {
            return;
        }
        self.endings.remove(&(stay.end(), key));
        if stay.end() > time {
            self.news.remove(&(stay.end(), id));
        }
        stay.replaced = time;
        if stay.from >= time {
            return self.discard(key);
        }
        self.index.end(key as usize);
        self.endings.insert((stay.end(), key));
        self.news.insert((time, id));
    }

    fn discard(&mut self, key: u32) {
        let stay = self.stays.remove(key as usize);
        self.index.remove(key as usize);
        if let Some(older) = stay.older {
            self.stays[older as usize].newer = stay.newer;
        }
        match (stay.newer, stay.older) {
            (Some(newer), older) => self.stays[newer as usize].older = older,
            (None, Some(older)) => _ = self.newest.insert(stay.record.id, older),
            (None, None) => _ = self.newest.remove(&stay.record.id),
        }
    }

    /// Forgets the versions that ended before `time`.
    pub(super) fn forget(&mut self, time: WorldTime) {
        while let Some(&(_, key)) = self.endings.first().filter(|(end, _)| *end < time) {
            self.endings.pop_first();
            self.discard(key);
        }
    }

    /// How the home objects differ at `time` from at `before`, by id.
    pub(super) fn take_changes(&mut self, before: WorldTime, time: WorldTime) -> Vec<ObjectChange> {
        let mut ids = Vec::new();
        while let Some(&(_, id)) = self.news.first().filter(|(at, _)| *at <= time) {
            self.news.pop_first();
            ids.push(id);
        }
        ids.sort_unstable();
        ids.dedup();
        let change = |id| {
            let [before, after] = [before, time].map(|time| {
                let stay = self.find(id, Age::At(time))?.0;
                stay.home.then(|| stay.record.clone())
            });
            (before != after).then_some(ObjectChange { id, before, after })
        };
        ids.into_iter().filter_map(change).collect()
    }

    pub(super) fn find(&self, id: EntityId, age: Age) -> Option<(&Stay, Pose)> {
        let stay_at = |key: u32| &self.stays[key as usize];
        let newest = self.newest.get(&id).copied().map(stay_at);
        let depth = if let Age::Latest(_) = age {
            1
        } else {
            usize::MAX
        };
        let stay = std::iter::successors(newest, |stay| stay.older.map(stay_at))
            .take(depth)
            .find(|stay| stay.holds(age))?;
        Some((stay, stay.pose(age)))
    }

    #[inline]
    pub(super) fn search<'a>(
        &'a self,
        sweep: Sweep,
        layers: Layers,
        age: Age,
        budget: &Budget,
        mut visit: impl FnMut(&'a Stay, Pose),
    ) {
        self.near(sweep, layers).search(budget, |entry| {
            let stay = &self.stays[entry.key()];
            if stay.holds(age) {
                visit(stay, stay.pose(age));
            }
        });
    }

    #[inline]
    pub(super) fn near(&self, sweep: Sweep, layers: Layers) -> Near<'_> {
        self.index.near(sweep, layers)
    }

    /// As [`Objects::search`], for positions alone, which the index mostly knows by itself.
    #[inline]
    pub(super) fn locate(
        &self,
        near: &Near,
        age: Age,
        budget: &Budget,
        mut visit: impl FnMut(EntityId, Position),
    ) {
        near.search(budget, |entry| {
            let position = match age {
                Age::Latest(_) if entry.lasts() => Some(entry.bounds.center),
                Age::At(time) if entry.lasts() => {
                    (self.stays[entry.key()].from <= time).then_some(entry.bounds.center)
                }
                _ => {
                    let stay = &self.stays[entry.key()];
                    stay.holds(age).then(|| stay.pose(age).position)
                }
            };
            if let Some(position) = position {
                visit(entry.id, position);
            }
        });
    }

    /// Visits the objects that a sphere may touch on its way along `ray`, nearest first. `visit`
    /// returns the metres beyond which no more are wanted.
    #[inline]
    pub(super) fn follow<'a>(
        &'a self,
        (ray, radius): (&Ray, f32),
        layers: Layers,
        age: Age,
        budget: &Budget,
        mut visit: impl FnMut(&'a Stay, Pose) -> f32,
    ) {
        let (origin, direction) = (millimetres(ray.origin), ray.direction.as_dvec3());
        let mut ahead = SmallVec::<[(f32, u32); 16]>::new();
        self.near(Sweep::ray(ray).grown(radius), layers)
            .search(budget, |entry| {
                let along = (millimetres(entry.bounds.center) - origin).dot(direction) as f32;
                let reach = (entry.bounds.reach_mm / 1000.0 + radius) * ROUNDING;
                ahead.push((
                    (along / 1000.0 - reach) / ROUNDING - 0.02,
                    entry.key() as u32,
                ));
            });
        ahead.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let mut wanted = f32::INFINITY;
        for (soonest, key) in ahead {
            if soonest > wanted {
                return;
            }
            let stay = &self.stays[key as usize];
            if stay.holds(age) {
                wanted = visit(stay, stay.pose(age));
            }
        }
    }

    /// The objects whose position lies in `area`, as last written, unless they have expired by `now`.
    pub(super) fn latest_in(&self, area: Area, now: WorldTime) -> Vec<&Arc<Record>> {
        let mut found = Vec::new();
        self.index.search_area(area, |key| {
            let stay = &self.stays[key];
            found.extend(stay.holds(Age::Latest(now)).then_some(&stay.record));
        });
        found
    }

    /// The home objects that stood in `area` at `time`. It is for cells, where nothing glides.
    pub(super) fn homes_in(&self, area: Area, time: WorldTime) -> Vec<&Arc<Record>> {
        let mut found = Vec::new();
        self.index.search_area(area, |key| {
            let stay = &self.stays[key];
            found.extend((stay.home && stay.holds(Age::At(time))).then_some(&stay.record));
        });
        found
    }
}
