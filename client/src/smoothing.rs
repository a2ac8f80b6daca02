//! Hides small corrections by fading them in. Large ones snap.

use std::time::Duration;

use myriad_proto::Pose;
use myriad_proto::glam::Vec3;

/// An error shrinks to a third in about this long.
const FADE: Duration = Duration::from_millis(60);
/// Fading a larger error would slide the camera through walls.
const SNAP_METRES: f32 = 1.0;

/// How far from the predicted position the player is drawn.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Smoothing {
    offset: Vec3,
}

impl Smoothing {
    /// Notes that the prediction has jumped from `old` to `new`.
    pub(crate) fn correct(&mut self, old: Pose, new: Pose) {
        self.offset += old.position.relative_to(new.position);
        if old.warp != new.warp || self.offset.length() > SNAP_METRES {
            self.offset = Vec3::ZERO;
        }
    }

    pub(crate) fn fade(&mut self, elapsed: Duration) {
        if self.offset != Vec3::ZERO {
            let kept = FADE.div_duration_f32(FADE + elapsed);
            self.offset = Some(self.offset * kept)
                .filter(|offset| offset.length() > 1e-4)
                .unwrap_or_default();
        }
    }

    pub(crate) fn apply(self, pose: Pose) -> Pose {
        Pose {
            position: pose.position.offset(self.offset),
            ..pose
        }
    }
}

#[cfg(test)]
mod tests {
    use myriad_proto::Position;

    use super::*;

    fn at(x: i32) -> Pose {
        Pose {
            position: Position::new(x, 0, 0),
            ..Pose::default()
        }
    }

    #[test]
    fn a_small_correction_is_unseen_at_first_and_gone_within_half_a_second() {
        let mut smoothing = Smoothing::default();
        smoothing.correct(at(0), at(300));
        let mut drawn = vec![smoothing.apply(at(300)).position.x];
        for _ in 0..50 {
            smoothing.fade(Duration::from_millis(10));
            drawn.push(smoothing.apply(at(300)).position.x);
        }
        assert_eq!((drawn[0], drawn[50]), (0, 300));
        assert!(
            drawn
                .windows(2)
                .all(|pair| (0..50).contains(&(pair[1] - pair[0])))
        );
    }

    #[test]
    fn a_large_correction_or_a_teleport_snaps() {
        for new in [at(1100), Pose { warp: 1, ..at(300) }] {
            let mut smoothing = Smoothing::default();
            smoothing.correct(at(0), new);
            assert_eq!(smoothing.apply(new), new);
        }
    }
}
