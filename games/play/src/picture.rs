//! All that one frame shows, as plain lists.

use std::time::Duration;

use myriad_client::view::View;
use myriad_proto::glam::{Vec2, Vec3};
use myriad_shooter::FIRE_INTERVAL_MICROS;

use crate::camera::Camera;
use crate::figure::{self, Cuboid, MUZZLE};
use crate::hud::{self, Census, Quad};
use crate::round::{Round, Tracer, fading};

const TRACER_METRES_PER_SECOND: f32 = 400.0;
const TRACER_METRES: f32 = 14.0;

/// Its lists are used again, so that a frame allocates nothing for each player.
#[derive(Default)]
pub(crate) struct Picture {
    pub(crate) world: Vec<Cuboid>,
    /// Drawn over the world, so that it never sinks into a wall.
    pub(crate) rifle: Vec<Cuboid>,
    pub(crate) hud: Vec<Quad>,
}

impl Picture {
    pub(crate) fn compose(
        &mut self,
        round: &Round,
        now: Duration,
        screen: Vec2,
        has_mouse: bool,
    ) -> Camera {
        let (client, state) = (round.client(), round.client().state());
        let camera = Camera::new(round.eye(), round.pilot.aim(), screen);
        self.world.clear();
        self.rifle.clear();
        self.hud.clear();

        let mut census = Census::default();
        let all = client.view().into_iter().flat_map(View::entities);
        for other in all.filter(|seen| seen.id != client.player()) {
            let is_drawn = figure::player(&mut self.world, &camera, other.id, other.pose);
            census.in_view += 1;
            census.on_screen += usize::from(is_drawn);
        }
        let streaks = round
            .tracers
            .iter()
            .filter_map(|it| streak(it, &camera, now));
        self.world.extend(streaks);
        if state.health > 0 {
            let kick = fading(round.flashes.fired, now, 0.1);
            let reloading = state.cooldown.saturating_sub(FIRE_INTERVAL_MICROS) as f32 / 2e5;
            figure::rifle(&mut self.rifle, &camera, kick, reloading.min(1.0));
        }
        hud::compose(
            &mut self.hud,
            round,
            now,
            (camera.screen, census, has_mouse),
        );
        camera
    }
}

/// The stretch of a tracer that is lit now. Shots are instant; this only shows where they went.
fn streak(tracer: &Tracer, camera: &Camera, now: Duration) -> Option<Cuboid> {
    let flown = now.saturating_sub(tracer.at).as_secs_f32() * TRACER_METRES_PER_SECOND;
    let ray = tracer.ray;
    if flown >= ray.max_distance {
        return None;
    }
    let eye = ray.origin.relative_to(camera.eye);
    let start = match tracer.is_own {
        true => camera.axes * MUZZLE,
        false => eye + ray.direction * MUZZLE.x - Vec3::Y * 0.25,
    };
    let end = eye + ray.direction * ray.max_distance;
    let at = |metres: f32| start.lerp(end, (metres / ray.max_distance).min(1.0));
    let (tail, head) = (at(flown), at(flown + TRACER_METRES));
    figure::streak(tail, head, camera.pixel_at(tail.length()).max(0.006))
}
