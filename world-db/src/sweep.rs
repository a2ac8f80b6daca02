//! The space that a query can touch: a sphere swept along a segment, in millimetres.

use myriad_proto::glam::DVec3;
use myriad_proto::{CellId, Grid, Position, Ray};

use crate::Question;

/// Covers rounding in the exact tests that follow a sweep's rough one.
const PADDING_MM: f64 = 20.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Sweep {
    start: DVec3,
    way: DVec3,
    inverse_length_squared: f64,
    radius: f64,
}

#[inline]
pub(crate) fn millimetres(position: Position) -> DVec3 {
    DVec3::new(position.x.into(), position.y.into(), position.z.into())
}

impl Sweep {
    fn new(start: DVec3, way: DVec3, radius: f64) -> Self {
        Self {
            start,
            way,
            inverse_length_squared: way.length_squared().max(1e-9).recip(),
            radius,
        }
    }

    pub(crate) fn sphere(center: Position, radius: f32) -> Self {
        Self::new(millimetres(center), DVec3::ZERO, PADDING_MM).grown(radius)
    }

    pub(crate) fn ray(ray: &Ray) -> Self {
        let way = ray.direction.as_dvec3() * f64::from(ray.max_distance) * 1000.0;
        Self::new(millimetres(ray.origin), way, PADDING_MM)
    }

    /// Runs along the box's longest axis, so that a tall or a long box stays narrow.
    pub(crate) fn around_box(min: Position, max: Position) -> Self {
        let size = millimetres(max) - millimetres(min);
        let way = size * DVec3::AXES[size.max_position()];
        let across = (size - way) / 2.0;
        Self::new(millimetres(min) + across, way, across.length() + PADDING_MM)
    }

    /// What a question can touch. One that names an entity instead of a place has no sweep.
    pub(crate) fn all_of(question: &Question) -> impl Iterator<Item = Self> {
        let mut rays: &[Ray] = &[];
        let single = match question {
            Question::Raycast(ray) | Question::RaycastAll(ray) => Some(Self::ray(ray)),
            Question::Raycasts(many) => {
                rays = many;
                None
            }
            Question::SphereCast { ray, radius } => Some(Self::ray(ray).grown(*radius)),
            Question::LineOfSight { from, to } => Some(Self::ray(&Ray::between(*from, *to))),
            Question::Within { center, radius }
            | Question::Outlines { center, radius }
            | Question::Nearest {
                center,
                max_distance: radius,
                ..
            } => Some(Self::sphere(*center, *radius)),
            Question::WithinBox { min, max } => Some(Self::around_box(*min, *max)),
            Question::Overlap { position, solid } => Some(Self::sphere(*position, solid.reach())),
            Question::Entity(_) | Question::Track { .. } => None,
        };
        single.into_iter().chain(rays.iter().map(Self::ray))
    }

    #[inline]
    pub(crate) fn grown(self, metres: f32) -> Self {
        let radius = self.radius + f64::from(metres) * 1000.0;
        Self { radius, ..self }
    }

    /// Its start, the way from there to its end, and its radius.
    #[inline]
    pub(crate) fn parts(self) -> (DVec3, DVec3, f64) {
        (self.start, self.way, self.radius)
    }

    /// Its shadow on the plane Y = 0.
    #[inline]
    pub(crate) fn flattened(self) -> Self {
        Self::new(self.start.with_y(0.0), self.way.with_y(0.0), self.radius)
    }

    /// The part of it that can touch `area`, so that a long ray costs no more than what it crosses.
    #[inline]
    pub(crate) fn clipped(self, area: Area) -> Self {
        let (mut first, mut last) = (0.0f64, 1.0f64);
        let axes = [(self.start.x, self.way.x), (self.start.z, self.way.z)];
        for (axis, (start, way)) in axes.into_iter().enumerate() {
            if way.abs() >= 1.0 {
                let low = (f64::from(area.min[axis]) - self.radius - start) / way;
                let high = (f64::from(area.max[axis]) + self.radius - start) / way;
                (first, last) = (first.max(low.min(high)), last.min(low.max(high)));
            }
        }
        if first == 0.0 && last == 1.0 {
            return self;
        }
        let first = first.min(1.0);
        let way = self.way * (last - first).max(0.0);
        Self::new(self.start + self.way * first, way, self.radius)
    }

    /// Whether it comes within `reach_mm` of `point`.
    #[inline]
    pub(crate) fn touches(&self, point: Position, reach_mm: f64) -> bool {
        let offset = millimetres(point) - self.start;
        let along = (offset.dot(self.way) * self.inverse_length_squared).clamp(0.0, 1.0);
        let reach = self.radius + reach_mm;
        (offset - self.way * along).length_squared() <= reach * reach
    }

    /// Roughly how many squares of side `1 << shift` millimetres it crosses.
    #[inline]
    pub(crate) fn squares(&self, shift: u32) -> f64 {
        let side = f64::from(1u32 << shift);
        let width = 2.0 * self.radius / side + 1.0;
        width * (width + (self.way.x.abs() + self.way.z.abs()) / side)
    }

    /// Each row of such squares that it crosses, with the first and last column.
    #[inline]
    pub(crate) fn rows(self, shift: u32) -> impl Iterator<Item = (i32, i32, i32)> {
        let (near, far) = self.z_range();
        let side = f64::from(1u32 << shift);
        (near >> shift..(far >> shift) + 1).map(move |row| {
            let edge = f64::from(row) * side;
            let (left, right) = self.x_range(edge, edge + side);
            (row, left >> shift, right >> shift)
        })
    }

    /// The cells that it touches, in order.
    pub(crate) fn cells(self, grid: &Grid) -> impl Iterator<Item = CellId> {
        let (near, far) = self.z_range();
        let (left, right) = self.x_range(f64::MIN, f64::MAX);
        grid.cells_touching(Position::new(left, 0, near), Position::new(right, 0, far))
            .filter(move |&cell| {
                let area = Area::of(grid, cell);
                let (left, right) = self.x_range(area.min[1].into(), area.max[1].into());
                left <= area.max[0] && right >= area.min[0]
            })
    }

    #[inline]
    fn z_range(&self) -> (i32, i32) {
        self.padded(self.start.z, self.start.z + self.way.z)
    }

    /// The least and greatest X that it has between two values of Z.
    #[inline]
    fn x_range(&self, near: f64, far: f64) -> (i32, i32) {
        if self.way.z.abs() < 1.0 {
            return self.padded(self.start.x, self.start.x + self.way.x);
        }
        let x_at =
            |z: f64| self.start.x + self.way.x * ((z - self.start.z) / self.way.z).clamp(0.0, 1.0);
        self.padded(x_at(near - self.radius), x_at(far + self.radius))
    }

    #[inline]
    fn padded(&self, a: f64, b: f64) -> (i32, i32) {
        let (least, greatest) = if a < b { (a, b) } else { (b, a) };
        (
            (least - self.radius) as i32,
            (greatest + self.radius) as i32,
        )
    }
}

/// A rectangle of X and Z, both ends included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Area {
    pub(crate) min: [i32; 2],
    pub(crate) max: [i32; 2],
}

impl Default for Area {
    fn default() -> Self {
        Self::NOWHERE
    }
}

impl Area {
    pub(crate) const NOWHERE: Self = Self {
        min: [i32::MAX; 2],
        max: [i32::MIN; 2],
    };

    /// Grows it to hold `position`.
    #[inline]
    pub(crate) fn include(&mut self, Position { x, z, .. }: Position) {
        self.min = [self.min[0].min(x), self.min[1].min(z)];
        self.max = [self.max[0].max(x), self.max[1].max(z)];
    }

    /// What a cell covers. Outer cells have no outer edge.
    pub(crate) fn of(grid: &Grid, cell: CellId) -> Self {
        let corner = grid.corner_of(cell);
        let span = |start: i32, index: u32, count: u32| {
            let end = start + grid.cell_mm() - 1;
            (
                if index == 0 { i32::MIN } else { start },
                if index + 1 == count { i32::MAX } else { end },
            )
        };
        let x = span(corner.x, cell.0 % grid.columns(), grid.columns());
        let z = span(corner.z, cell.0 / grid.columns(), grid.rows());
        Self {
            min: [x.0, z.0],
            max: [x.1, z.1],
        }
    }

    pub(crate) fn shifted(self, mm: i32) -> Self {
        Self {
            min: self.min.map(|edge| edge.saturating_add(mm)),
            max: self.max.map(|edge| edge.saturating_add(mm)),
        }
    }

    pub(crate) fn grown(self, mm: i32) -> Self {
        Self {
            min: self.shifted(-mm).min,
            max: self.shifted(mm).max,
        }
    }

    pub(crate) fn intersection(self, other: Self) -> Self {
        Self {
            min: [0, 1].map(|axis| self.min[axis].max(other.min[axis])),
            max: [0, 1].map(|axis| self.max[axis].min(other.max[axis])),
        }
    }

    #[inline]
    pub(crate) fn contains(&self, Position { x, z, .. }: Position) -> bool {
        (self.min[0]..=self.max[0]).contains(&x) && (self.min[1]..=self.max[1]).contains(&z)
    }
}
