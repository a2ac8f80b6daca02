//! Names the memory that steps are about to read, so that a server can fetch it for many at once.

use arrayvec::ArrayVec;
use glam::{IVec2, IVec3, Vec3Swizzles};
use myriad_proto::Position;

use super::Level;
use super::generate::PATCH_MM;
use super::layout::Layout;
use super::patch::{Patch, millimetres};

/// What a person-sized body's step reaches, from its feet. A wrong guess only costs time.
const REACH_LOW: IVec3 = IVec3::new(-480, -500, -480);
const REACH_HIGH: IVec3 = IVec3::new(480, 1900, 480);

const AT_ONCE: usize = 64;

impl Level {
    /// Calls `fetch` with the start and size of each piece of memory that a step of a body at each of
    /// `feet` is likely to read. Each pass over the bodies reads only what the pass before has named.
    #[doc(hidden)]
    pub fn prefetch(&self, feet: &[Position], fetch: impl Fn(*const u8, usize) + Copy) {
        for feet in feet.chunks(AT_ONCE) {
            let places: ArrayVec<_, AT_ONCE> =
                feet.iter().map(|&feet| self.patch_under(feet)).collect();
            let reach = |at: IVec3| (at.saturating_add(REACH_LOW), at.saturating_add(REACH_HIGH));
            for &(patch, at) in &places {
                patch.columns.prefetch_start(reach(at).0, fetch);
            }
            for &(patch, at) in &places {
                patch.columns.prefetch_list(reach(at).0, fetch);
            }
            for &(patch, at) in &places {
                let (low, high) = reach(at);
                patch.columns.visit(low, high, |triangle| {
                    let corners = patch.rounded.as_ptr().wrapping_add(triangle as usize);
                    fetch(corners.cast(), size_of::<[IVec3; 3]>());
                });
            }
        }
    }

    /// The patch, and the same place in its own coordinates.
    #[inline]
    fn patch_under(&self, feet: Position) -> (&Patch, IVec3) {
        let feet = millimetres(feet);
        let (patch, origin) = match &self.layout {
            Layout::Single => (0, IVec3::ZERO),
            Layout::Tiled(tiling) => {
                let square = feet.xz().saturating_sub(tiling.corner) / PATCH_MM;
                tiling.patch_in(square.clamp(IVec2::ZERO, tiling.squares - 1))
            }
        };
        (&self.patches[patch], feet.wrapping_sub(origin))
    }
}
