//! Movement's broad phase: a flat grid of upright columns, each listing the triangles near it.
//!
//! Lists reach a margin past their column, so a running body reads one short run of memory, where
//! a tree would have it chase a dozen or more nodes.

use glam::{IVec2, IVec3, U16Vec3, Vec3Swizzles};

/// A box no wider than twice this needs one column.
const MARGIN_MM: i32 = 512;
/// Columns are at least 2¹⁰ mm wide.
const MIN_SHIFT: u32 = 10;
/// Columns widen until they, and their entries, number no more than these for each triangle.
const COLUMNS_PER_TRIANGLE: u64 = 1;
const ENTRIES_PER_TRIANGLE: u64 = 8;
/// A mesh of fewer triangles is allowed the memory of this many.
const FEW_TRIANGLES: u64 = 2048;
/// A longer list is slower to read than the tree, as where a skybox makes the columns wide.
const CROWDED: usize = 1024;

/// A triangle and its box, coarsely, laid out so that one vector comparison tests the box: its least
/// corner, the complement of its greatest, and the two halves of the triangle's number.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
struct Entry([u16; 8]);

impl Entry {
    #[inline]
    fn new(low: U16Vec3, high: U16Vec3, triangle: u32) -> Self {
        let (first, second) = (triangle as u16, (triangle >> 16) as u16);
        Self([
            low.x, low.y, low.z, !high.x, !high.y, !high.z, first, second,
        ])
    }

    /// What no lane of an entry exceeds if its box touches this one.
    #[inline]
    fn limit(low: U16Vec3, high: U16Vec3) -> Self {
        Self::new(high, low, u32::MAX)
    }

    #[inline]
    fn is_within(&self, limit: &Self) -> bool {
        std::array::from_fn(|lane| self.0[lane].saturating_sub(limit.0[lane])) == [0; 8]
    }

    #[inline]
    fn triangle(&self) -> u32 {
        u32::from(self.0[6]) | u32::from(self.0[7]) << 16
    }
}

/// The columns of one mesh.
pub(super) struct Columns {
    layout: Layout,
    /// Where each column's entries start, and lastly where they end.
    starts: Vec<u32>,
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct Layout {
    low: IVec3,
    high: IVec3,
    /// The base-2 logarithms of a column's width, and of the unit of an entry's box.
    shift: u32,
    box_shift: u32,
}

#[inline]
pub(super) fn box_of([a, b, c]: [IVec3; 3]) -> (IVec3, IVec3) {
    (a.min(b).min(c), a.max(b).max(c))
}

impl Layout {
    /// The finest layout that keeps within the memory allowed.
    fn fitting(triangles: &[[IVec3; 3]]) -> Self {
        let corners = triangles.as_flattened().iter().copied();
        let (low, high) = corners.fold((IVec3::MAX, IVec3::MIN), |(low, high), corner| {
            (low.min(corner), high.max(corner))
        });
        let allowance = FEW_TRIANGLES.max(triangles.len() as u64);
        let mut layout = Self {
            low,
            high,
            shift: MIN_SHIFT,
            box_shift: ((high - low).max_element().max(1).ilog2() + 1).saturating_sub(u16::BITS),
        };
        let entries = |layout: Self| -> u64 {
            let spans = triangles.iter().map(|&corners| layout.listing(corners));
            spans
                .map(|(first, last)| (last - first + 1).as_u64vec2().element_product())
                .sum()
        };
        while layout.size().as_u64vec2().element_product() > allowance * COLUMNS_PER_TRIANGLE
            || entries(layout) > allowance * ENTRIES_PER_TRIANGLE
        {
            layout.shift += 1;
        }
        layout
    }

    #[inline]
    fn size(self) -> IVec2 {
        self.column_of(self.high.xz()) + 1
    }

    #[inline]
    fn column_of(self, at: IVec2) -> IVec2 {
        (at.clamp(self.low.xz(), self.high.xz()) - self.low.xz()) >> self.shift
    }

    /// The first and last columns that list a triangle.
    fn listing(self, corners: [IVec3; 3]) -> (IVec2, IVec2) {
        let (low, high) = box_of(corners);
        (
            self.column_of(low.xz() - MARGIN_MM),
            self.column_of(high.xz() + MARGIN_MM),
        )
    }

    #[inline]
    fn indices(self, (first, last): (IVec2, IVec2)) -> impl Iterator<Item = usize> {
        let width = self.size().x;
        (first.y..last.y + 1)
            .flat_map(move |z| (first.x..last.x + 1).map(move |x| (z * width + x) as usize))
    }

    /// Keeps order, so boxes that touch still touch.
    #[inline]
    fn coarse(self, at: IVec3) -> U16Vec3 {
        ((at.clamp(self.low, self.high) - self.low) >> self.box_shift).as_u16vec3()
    }
}

impl Columns {
    pub(super) fn new(triangles: &[[IVec3; 3]]) -> Self {
        let layout = Layout::fitting(triangles);
        let mut starts = vec![0; layout.size().element_product() as usize + 1];
        for &corners in triangles {
            layout
                .indices(layout.listing(corners))
                .for_each(|column| starts[column] += 1);
        }
        let mut total = 0;
        for start in &mut starts {
            total += *start;
            *start = total;
        }
        // Each list fills from its end, which leaves `starts` at the beginnings.
        let mut entries = vec![Entry::default(); total as usize];
        for (triangle, &corners) in triangles.iter().enumerate().rev() {
            let (low, high) = box_of(corners);
            for column in layout.indices(layout.listing(corners)) {
                starts[column] -= 1;
                entries[starts[column] as usize] =
                    Entry::new(layout.coarse(low), layout.coarse(high), triangle as u32);
            }
        }
        Self {
            layout,
            starts,
            entries,
        }
    }

    /// The column that serves a box whose least corner is `low`, and its index.
    #[inline]
    fn column_from(&self, low: IVec3) -> (IVec2, usize) {
        let column = self
            .layout
            .column_of(low.xz().saturating_add(IVec2::splat(MARGIN_MM)));
        (
            column,
            (column.y * self.layout.size().x + column.x) as usize,
        )
    }

    #[inline]
    fn list(&self, index: usize) -> &[Entry] {
        &self.entries[self.starts[index] as usize..self.starts[index + 1] as usize]
    }

    #[inline]
    pub(super) fn prefetch_start(&self, low: IVec3, fetch: impl Fn(*const u8, usize)) {
        let bounds = &self.starts[self.column_from(low).1..][..2];
        fetch(bounds.as_ptr().cast(), size_of_val(bounds));
    }

    /// The CPU follows a long list by itself.
    #[inline]
    pub(super) fn prefetch_list(&self, low: IVec3, fetch: impl Fn(*const u8, usize)) {
        let list = self.list(self.column_from(low).1);
        fetch(list.as_ptr().cast(), size_of_val(list).min(1024));
    }

    /// Visits every triangle whose box touches the box from `low` to `high`, and some that nearly
    /// do. Visits none and returns false if the box needs more than one column, or a crowded one.
    #[inline]
    pub(super) fn visit(&self, low: IVec3, high: IVec3, mut visit: impl FnMut(u32)) -> bool {
        let layout = self.layout;
        let (column, index) = self.column_from(low);
        let needed = layout.column_of(high.xz().saturating_sub(IVec2::splat(MARGIN_MM)));
        let list = self.list(index);
        if needed.cmpgt(column).any() || list.len() > CROWDED {
            return false;
        }
        // Opaque, or the compiler drops the two constant lanes and compares the rest piecemeal.
        let limit = std::hint::black_box(Entry::limit(layout.coarse(low), layout.coarse(high)));
        for entry in list {
            if entry.is_within(&limit) {
                visit(entry.triangle());
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::super::random::Random;
    use super::*;

    #[test]
    fn no_triangle_that_touches_a_box_is_missed() {
        let random = &mut Random::new(1);
        let mut near = |at: IVec3, reach: i32| {
            at + IVec3::from([(); 3].map(|()| random.between(-reach, reach)))
        };
        for (spread, size) in [(9000, 900), (9000, 9000), (900_000_000, 90_000)] {
            let triangles: Vec<_> = (0..500)
                .map(|_| [near(IVec3::ZERO, spread); 3].map(|middle| near(middle, size)))
                .collect();
            let columns = Columns::new(&triangles);
            let mut answered = 0;
            for &corner in triangles.as_flattened() {
                let (low, high) = box_of([(); 3].map(|()| near(corner, 700)));
                let mut found = Vec::new();
                if columns.visit(low, high, |triangle| found.push(triangle)) {
                    answered += 1;
                    for (triangle, &corners) in (0..).zip(&triangles) {
                        let (from, to) = box_of(corners);
                        let touches = from.cmple(high).all() && to.cmpge(low).all();
                        assert!(!touches || found.contains(&triangle));
                    }
                }
            }
            assert!(answered > 1000);
        }
    }
}
