//! One version of the colliders around a body: nine regions, each shared with all who are near it.

mod form;
mod news;
mod ray;
mod region;

use std::sync::Arc;

pub(crate) use form::Form;
use glam::IVec3;
use myriad_proto::collider::{MAX_REGION_COLLIDERS, Region};
use myriad_proto::{Collider, Position, WorldTime};
pub use news::Assembly;
pub(crate) use ray::Local;
pub use region::RegionColliders;

/// The blocking objects around a player or an actor, as they stood from one world time on.
///
/// Servers and clients keep these by themselves. A game makes one only to test its step.
#[derive(Clone, Debug, Default)]
pub struct Colliders {
    version: WorldTime,
    middle: Region,
    /// In the order of [`Region::block`]. `None` is a region that is not known.
    regions: [Option<Arc<RegionColliders>>; 9],
}

#[inline]
fn millimetres(Position { x, y, z }: Position) -> IVec3 {
    IVec3::new(x, y, z)
}

#[inline]
fn position(IVec3 { x, y, z }: IVec3) -> Position {
    Position::new(x, y, z)
}

impl Colliders {
    /// No region is known.
    pub const UNKNOWN: &'static Self = &Self {
        version: WorldTime(0),
        middle: Region { column: 0, row: 0 },
        regions: [const { None }; 9],
    };

    /// What a player at `position` would be sent of a world with `colliders`.
    pub fn around(position: Position, colliders: impl IntoIterator<Item = Collider>) -> Self {
        let mut all = Vec::from_iter(colliders.into_iter().filter(Collider::is_valid));
        all.sort_by_key(|collider| collider.id);
        Self::of_regions(WorldTime(0), Region::of(position), |region| {
            let within = |collider: &&Collider| collider.regions().any(|it| it == region);
            let within = all.iter().filter(within).take(MAX_REGION_COLLIDERS);
            Some(RegionColliders::new(region, within.copied().collect()))
        })
    }

    #[doc(hidden)]
    pub fn of_regions(
        version: WorldTime,
        middle: Region,
        find: impl FnMut(Region) -> Option<Arc<RegionColliders>>,
    ) -> Self {
        Self {
            version,
            middle,
            regions: middle.block().map(find),
        }
    }

    /// The world time from which they hold. It rises with each change.
    pub const fn version(&self) -> WorldTime {
        self.version
    }

    /// Each collider once, in no set order.
    pub fn iter(&self) -> impl Iterator<Item = &Collider> {
        let known = self.regions.iter().flatten();
        known.clone().enumerate().flat_map(move |(index, region)| {
            let earlier = known.clone().take(index);
            let colliders = region.colliders().iter();
            colliders.filter(move |it| !earlier.clone().any(|region| region.has(it.id)))
        })
    }

    #[inline]
    fn region(&self, region: Region) -> Option<&Arc<RegionColliders>> {
        self.regions[self.middle.place_of(region)?].as_ref()
    }

    /// Whether every region within `reach_mm` of `at` is known.
    #[doc(hidden)]
    #[inline]
    pub fn knows(&self, at: Position, reach_mm: i32) -> bool {
        let (at, reach) = (millimetres(at), IVec3::splat(reach_mm));
        let (low, high) = (at.saturating_sub(reach), at.saturating_add(reach));
        Region::between(position(low), position(high)).all(|region| self.region(region).is_some())
    }

    /// Visits the colliders whose boxes touch the box from `low` to `high`, which are millimetres
    /// from `origin`. They come by region and then by id, once for each region that has them.
    #[inline]
    pub(crate) fn within<'a>(
        &'a self,
        origin: Position,
        (low, high): (glam::DVec3, glam::DVec3),
        mut visit: impl FnMut(&'a Collider, &'a Form),
    ) {
        let origin = millimetres(origin);
        let low = origin.saturating_add((low - 1.0).as_ivec3());
        let high = origin.saturating_add((high + 1.0).as_ivec3());
        let (first, last) = (Region::of(position(low)), Region::of(position(high)));
        for (region, colliders) in self.middle.block().iter().zip(&self.regions) {
            if (first.column..=last.column).contains(&region.column)
                && (first.row..=last.row).contains(&region.row)
                && let Some(colliders) = colliders
            {
                colliders.within(low, high, &mut visit);
            }
        }
    }
}
