//! Numbers tiles so that neighbours lie together in the relay's tables.

use myriad_proto::snapshot::TileId;
use rustc_hash::FxHashMap;
use slab::Slab;

/// A page is a square of this many tiles a side.
const SIDE: u32 = 8;
const TILES: u32 = SIDE * SIDE;

/// A tile's place in the tables.
pub(crate) type Handle = u32;

/// A hash table of pages stays in the cache, which one of tiles would not.
#[derive(Debug, Default)]
pub(crate) struct Pages {
    numbers: FxHashMap<TileId, u32>,
    /// Each page's first tile.
    corners: Slab<TileId>,
}

impl Pages {
    /// Every handle is below this.
    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        self.corners.capacity() * TILES as usize
    }

    #[inline]
    const fn split(tile: TileId) -> (TileId, u32) {
        let (x, z) = (tile.x / SIDE * SIDE, tile.z / SIDE * SIDE);
        (
            TileId { x, z, ..tile },
            tile.z % SIDE * SIDE + tile.x % SIDE,
        )
    }

    /// The tile's handle, if its page has been made.
    #[inline]
    pub(crate) fn find(&self, tile: TileId) -> Option<Handle> {
        let (corner, place) = Self::split(tile);
        Some(self.numbers.get(&corner)? * TILES + place)
    }

    #[cold]
    pub(crate) fn make(&mut self, tile: TileId) -> Handle {
        let (corner, place) = Self::split(tile);
        let number = self.numbers.entry(corner);
        *number.or_insert_with(|| self.corners.insert(corner) as u32) * TILES + place
    }

    #[inline]
    pub(crate) fn tile(&self, handle: Handle) -> TileId {
        let corner = self.corners[(handle / TILES) as usize];
        let (x, z) = (corner.x + handle % SIDE, corner.z + handle % TILES / SIDE);
        TileId { x, z, ..corner }
    }

    /// Forgets the pages in which no handle is in use.
    pub(crate) fn retain(&mut self, is_used: impl Fn(Handle) -> bool) {
        self.corners.retain(|number, corner| {
            let first = number as u32 * TILES;
            (first..first + TILES).any(&is_used) || self.numbers.remove(corner).is_none()
        });
    }
}
