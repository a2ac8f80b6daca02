//! The eye. Everything is drawn relative to it, so that floats stay precise anywhere in the world.

use myriad_proto::glam::{Mat3, Mat4, Vec2, Vec3, Vec4};
use myriad_proto::{Aim, Position};

const VERTICAL_DEGREES: f32 = 66.0;
const NEAR_METRES: f32 = 0.1;
pub(crate) const FAR_METRES: f32 = 1500.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Camera {
    pub(crate) eye: Position,
    /// Its columns are ahead, up and right.
    pub(crate) axes: Mat3,
    /// In pixels.
    pub(crate) screen: Vec2,
    /// How far the screen's edges are from its middle, a metre ahead.
    pub(crate) spread: Vec2,
}

impl Camera {
    pub(crate) fn new(eye: Position, aim: Aim, screen: Vec2) -> Self {
        let screen = screen.max(Vec2::ONE);
        Self {
            eye,
            axes: Mat3::from_quat(aim.rotation()),
            screen,
            spread: screen / screen.y * (VERTICAL_DEGREES / 2.0).to_radians().tan(),
        }
    }

    /// From metres off the eye to OpenGL's clip space.
    pub(crate) fn matrix(&self) -> Mat4 {
        let (ahead, depth) = (self.axes.x_axis, FAR_METRES - NEAR_METRES);
        let z = ahead * (FAR_METRES + NEAR_METRES) / depth;
        let rows = Mat4::from_cols(
            (self.axes.z_axis / self.spread.x).extend(0.0),
            (self.axes.y_axis / self.spread.y).extend(0.0),
            z.extend(-2.0 * FAR_METRES * NEAR_METRES / depth),
            Vec4::from((ahead, 0.0)),
        );
        rows.transpose()
    }

    /// Whether any of a sphere may be on screen.
    pub(crate) fn sees(&self, centre: Vec3, radius: f32) -> bool {
        let seen = self.axes.transpose() * centre;
        let within = |off: f32, spread: f32| {
            off.abs() - seen.x * spread <= radius * (1.0 + spread * spread).sqrt()
        };
        (-radius..FAR_METRES + radius).contains(&seen.x)
            && within(seen.z, self.spread.x)
            && within(seen.y, self.spread.y)
    }

    /// The metres that one pixel covers at a distance.
    pub(crate) fn pixel_at(&self, distance: f32) -> f32 {
        2.0 * self.spread.y * distance / self.screen.y
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn facing_north() -> Camera {
        Camera::new(
            Position::default(),
            Aim::from_degrees(90.0, 0.0),
            Vec2::new(200.0, 100.0),
        )
    }

    #[test]
    fn a_point_33_degrees_up_is_at_the_top_edge_and_x_is_to_the_right() {
        let shown = facing_north()
            .matrix()
            .project_point3(Vec3::new(6.494, 6.494, -10.0));
        assert!(
            shown.truncate().abs_diff_eq(Vec2::new(0.5, 1.0), 1e-3),
            "{shown}"
        );
    }

    #[test]
    fn a_sphere_is_culled_only_when_all_of_it_is_off_screen() {
        let camera = facing_north();
        assert!(camera.sees(Vec3::new(14.0, 0.0, -10.0), 1.0));
        assert!(!camera.sees(Vec3::new(15.0, 0.0, -10.0), 1.0));
        assert!(!camera.sees(Vec3::new(0.0, 0.0, 10.0), 1.0));
        assert!(camera.sees(Vec3::new(0.0, 0.0, 10.0), 11.0));
        assert!(!camera.sees(Vec3::new(0.0, 0.0, -1600.0), 1.0));
    }
}
