//! Rewrites the recent past of one object, for a put that comes out of order and for shards.

use std::sync::Arc;

use myriad_proto::{EntityId, Ray, WorldTime};

use super::{NEVER, Objects, Stay};
use crate::Record;
use crate::sweep::Sweep;

impl Stay {
    /// All the space that it takes up, on its way too.
    pub(in crate::store) fn sweep(&self) -> Sweep {
        let object = &self.record.object;
        let (start, end) = (object.pose, self.destination.unwrap_or(object.pose));
        // The metre covers the rounding of a long ray's direction.
        Sweep::ray(&Ray::between(start.position, end.position)).grown(object.solid.reach() + 1.0)
    }

    fn glide_to(&mut self, next: &Stay) {
        let (from, to) = (self.record.object.pose, next.record.object.pose);
        let lasts = (self.record.object.expires).is_none_or(|end| next.from < end);
        let glides = self.replaced == next.from && lasts && from.warp == to.warp;
        self.destination = glides.then_some(to);
    }
}

impl Objects {
    /// An object's versions that had not been replaced before `time`, oldest first.
    pub(in crate::store) fn tail(&self, id: EntityId, time: WorldTime) -> Vec<Stay> {
        let stay_at = |key: u32| &self.stays[key as usize];
        let newest = self.newest.get(&id).copied().map(stay_at);
        let back = std::iter::successors(newest, |stay| stay.older.map(stay_at));
        let mut tail: Vec<_> = (back.take_while(|stay| stay.replaced >= time).cloned()).collect();
        tail.reverse();
        tail
    }

    /// Puts `tail` in the place of [`Objects::tail`].
    pub(in crate::store) fn set_tail(
        &mut self,
        id: EntityId,
        time: WorldTime,
        tail: impl IntoIterator<Item = Stay>,
    ) {
        while let Some(&key) = self.newest.get(&id)
            && self.stays[key as usize].replaced >= time
        {
            self.endings.remove(&(self.stays[key as usize].end(), key));
            self.discard(key);
        }
        tail.into_iter().for_each(|stay| self.push(stay));
    }

    /// Makes `record` hold from `time` until the write that follows it.
    pub(in crate::store) fn interpose(&mut self, time: WorldTime, record: Arc<Record>) {
        let id = record.id;
        let (mut tail, later): (Vec<_>, Vec<_>) =
            (self.tail(id, time).into_iter()).partition(|stay| stay.from <= time);
        let covering = tail
            .last()
            .map(|stay| stay.replaced)
            .filter(|end| *end > time);
        let mut new = Stay::new(record, true, time);
        new.replaced = covering
            .or(later.first().map(|next| next.from))
            .unwrap_or(NEVER);
        tail.retain(|stay| stay.from < time);
        if let Some(before) = tail.last_mut() {
            before.replaced = time;
            before.glide_to(&new);
        }
        if let Some(next) = later.first() {
            new.glide_to(next);
        }
        self.set_tail(id, time, tail.into_iter().chain([new]).chain(later));
    }
}
