//! Solid shapes, placed on a lot.

use std::ops::Range;

use glam::IVec3;

/// A building's own frame: millimetres from the middle of its pad, turned by quarters.
pub(super) struct Site<'a> {
    triangles: &'a mut Vec<[IVec3; 3]>,
    centre: IVec3,
    quarter_turns: usize,
}

impl<'a> Site<'a> {
    pub(super) fn new(
        triangles: &'a mut Vec<[IVec3; 3]>,
        centre: IVec3,
        quarter_turns: usize,
    ) -> Self {
        Self {
            triangles,
            centre,
            quarter_turns,
        }
    }

    /// Turns what is built from here on by a quarter.
    pub(super) fn turn(&mut self) {
        self.quarter_turns += 1;
    }

    pub(super) fn block(&mut self, x: Range<i32>, y: Range<i32>, z: Range<i32>) {
        self.prism(x, y.start, [y.end; 2], z);
    }

    /// A slope that rises along +X from the ground to `height`.
    pub(super) fn ramp(&mut self, x: Range<i32>, height: i32, z: Range<i32>) {
        self.prism(x, 0, [0, height], z);
    }

    /// Even steps that rise along +X from the ground to `height`.
    pub(super) fn stairs(&mut self, x: Range<i32>, height: i32, z: Range<i32>, steps: i32) {
        let edge = |step: i32| x.start + (x.end - x.start) * step / steps;
        let top = |step: i32| height * step / steps;
        for step in 0..steps {
            let (near, far, below, above) = (edge(step), edge(step + 1), top(step), top(step + 1));
            let across = |x, y| [z.start, z.end].map(|z| IVec3::new(x, y, z));
            let [foot, nose, back] = [across(near, below), across(near, above), across(far, above)];
            let [under_nose, under_back] = [across(near, 0), across(far, 0)];
            self.quad([foot[0], foot[1], nose[1], nose[0]]);
            self.quad([nose[0], nose[1], back[1], back[0]]);
            self.quad([under_nose[0], nose[0], back[0], under_back[0]]);
            self.quad([under_back[1], back[1], nose[1], under_nose[1]]);
            if step + 1 == steps {
                self.quad([back[0], back[1], under_back[1], under_back[0]]);
            }
        }
    }

    /// A box whose top is at `tops[0]` where X starts and at `tops[1]` where it ends.
    fn prism(&mut self, x: Range<i32>, bottom: i32, tops: [i32; 2], z: Range<i32>) {
        let plan = [
            (x.start, z.start),
            (x.start, z.end),
            (x.end, z.end),
            (x.end, z.start),
        ];
        let low = plan.map(|(x, z)| IVec3::new(x, bottom, z));
        let high = low.map(|corner| corner.with_y(tops[usize::from(corner.x == x.end)]));
        self.quad(high);
        if bottom > 0 {
            self.quad([low[3], low[2], low[1], low[0]]);
        }
        for side in 0..4 {
            let next = (side + 1) % 4;
            self.quad([low[side], low[next], high[next], high[side]]);
        }
    }

    /// Corners go anticlockwise, seen from outside. Some may coincide.
    fn quad(&mut self, corners: [IVec3; 4]) {
        let turn = |at: IVec3, _| IVec3::new(at.z, at.y, -at.x);
        let [a, b, c, d] = corners.map(|at| self.centre + (0..self.quarter_turns).fold(at, turn));
        let halves = [[a, b, c], [a, c, d]].into_iter();
        self.triangles
            .extend(halves.filter(|[a, b, c]| a != b && b != c && c != a));
    }
}
