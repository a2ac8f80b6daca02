//! One version of one region's colliders, with an index.

use std::ops::Range;
use std::sync::Arc;

use glam::IVec3;
use myriad_proto::collider::Region;
use myriad_proto::{Collider, EntityId};

use super::{Form, millimetres};

/// How many strips a region is cut into, along X and again along Z.
const STRIPS: usize = 16;

/// The colliders of one region. It never changes, so versions and players share it.
#[derive(Debug)]
pub struct RegionColliders {
    corner: IVec3,
    /// For each 64 colliders, a bit for each that touches a strip: those along X, then along Z.
    strips: Vec<[[u64; STRIPS]; 2]>,
    colliders: Vec<Collider>,
    forms: Vec<Form>,
}

impl RegionColliders {
    /// Indexes `colliders`, which are valid and in order of id.
    pub fn new(region: Region, colliders: Vec<Collider>) -> Arc<Self> {
        let mut this = Self {
            corner: millimetres(region.corners().0),
            strips: vec![[[0; STRIPS]; 2]; colliders.len().div_ceil(64)],
            forms: colliders.iter().map(Form::new).collect(),
            colliders,
        };
        for (index, form) in this.forms.iter().enumerate() {
            for (axis, strips) in this.strips_of(form.low, form.high).into_iter().enumerate() {
                for strip in &mut this.strips[index / 64][axis][strips] {
                    *strip |= 1 << (index % 64);
                }
            }
        }
        Arc::new(this)
    }

    /// In order of id.
    pub fn colliders(&self) -> &[Collider] {
        &self.colliders
    }

    pub(super) fn has(&self, id: EntityId) -> bool {
        self.colliders.binary_search_by_key(&id, |it| it.id).is_ok()
    }

    #[inline]
    fn strips_of(&self, low: IVec3, high: IVec3) -> [Range<usize>; 2] {
        [0, 2].map(|axis| {
            let strip = |mm: i32| {
                let within = mm.saturating_sub(self.corner[axis]);
                within.clamp(0, Region::SIDE_MM - 1) as usize / (Region::SIDE_MM as usize / STRIPS)
            };
            strip(low[axis])..strip(high[axis]) + 1
        })
    }

    /// Visits those whose boxes touch the box from `low` to `high`, in order of id.
    #[inline]
    pub(super) fn within<'a>(
        &'a self,
        low: IVec3,
        high: IVec3,
        visit: &mut impl FnMut(&'a Collider, &'a Form),
    ) {
        let [columns, rows] = self.strips_of(low, high);
        let any = |strips: &[u64]| strips.iter().fold(0, |any, strip| any | strip);
        for (word, [x, z]) in self.strips.iter().enumerate() {
            let mut found = any(&x[columns.clone()]) & any(&z[rows.clone()]);
            while found != 0 {
                let index = word * 64 + found.trailing_zeros() as usize;
                found &= found - 1;
                let form = &self.forms[index];
                if (form.low.cmple(high) & form.high.cmpge(low)).all() {
                    visit(&self.colliders[index], form);
                }
            }
        }
    }
}
