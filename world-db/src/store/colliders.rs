//! A cell's blocking objects, by region.

use myriad_proto::collider::{MAX_COLLIDER_REACH_METRES, Region};
use myriad_proto::{Collider, EntityId, WorldTime};

use super::Store;
use super::objects::Age;
use crate::Record;
use crate::sweep::Area;

/// How far outside a region a collider that touches it may have its position, with room for rounding.
const MARGIN_MM: i32 = (MAX_COLLIDER_REACH_METRES as i32 + 1) * 1000;

impl Store {
    /// The colliders that touch `region`, as last written and in order of id, and when the first of
    /// them expires.
    pub(crate) fn colliders_in(
        &self,
        region: Region,
        now: WorldTime,
    ) -> (Vec<Collider>, Option<WorldTime>) {
        let (first, last) = region.corners();
        let area = Area {
            min: [first.x, first.z],
            max: [last.x, last.z],
        };
        let (mut colliders, mut expiries) = (Vec::new(), Vec::new());
        for record in self.objects.latest_in(area.grown(MARGIN_MM), now) {
            let touches = |collider: &Collider| collider.regions().any(|it| it == region);
            if let Some(collider) = record.collider().filter(touches) {
                colliders.push(collider);
                expiries.extend(record.object.expires);
            }
        }
        colliders.sort_unstable_by_key(|collider| collider.id);
        (colliders, expiries.into_iter().min())
    }

    /// Notes the regions that change when the object `id` becomes `new`.
    pub(super) fn note_reshaping(&mut self, id: EntityId, new: Option<&Record>) {
        let old = self.objects.find(id, Age::Latest(WorldTime(0)));
        let [old, new] = [old.map(|(stay, _)| &*stay.record), new].map(|record| {
            record.and_then(|record| Some((record.collider()?, record.object.expires)))
        });
        if old != new {
            let both = old.into_iter().chain(new);
            (self.reshaped).extend(both.flat_map(|(collider, _)| collider.regions()));
        }
    }

    /// The regions in which a collider has been written since the last call.
    pub(crate) fn take_reshaped(&mut self) -> impl Iterator<Item = Region> {
        self.reshaped.drain(..)
    }
}
