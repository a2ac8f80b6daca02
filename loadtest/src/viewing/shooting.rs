//! A shot at what the screen shows, judged by the world server's rewind.

use std::time::Duration;

use myriad_player_server::Settings;
use myriad_proto::glam::Vec3;
use myriad_proto::session::{RewindWindow, RoundTrip};
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::{Aim, EntityId, Pose, Ray, ServerId};
use myriad_world_db::{Query, Request, When};
use rand::Rng;

use super::stage::Stage;
use super::{at, network, tiling};
use crate::Trace;
use crate::impairment::Impairment;
use crate::puppets::rig;

const SHOOTER: EntityId = EntityId(0);
const TARGET: EntityId = EntityId(1);

const SETTLING: Duration = Duration::from_millis(250);

/// The shooter looks elsewhere, swings onto a target `metres` away, and from 250 ms later fires each
/// frame at some part of the body on screen. If the target jumps on screen, the aim follows and
/// settles afresh. Returns the share of hits that the world confirms, after the player server's clamp.
fn share_confirmed(trace: Trace, network: Impairment, metres: f64, swings: usize) -> f64 {
    let script = move |id, seconds| {
        let pose = trace.pose(5, Duration::from_secs_f64(seconds));
        let home = trace.pose(5, Duration::ZERO).position;
        let position = at(190.0 + metres, 300.0)
            .position
            .offset(pose.position.relative_to(home));
        Some(if id == 0 {
            at(190.0, 290.0)
        } else {
            Pose { position, ..pose }
        })
    };
    let tiling = tiling(300.0, [4, 2], ViewSettings::default());
    let (mut stage, rig) = (Stage::new(tiling, network, 2, script), rig());
    stage.run(2000);
    let eye = at(190.0, 290.0).position.offset(Vec3::Y * 1.6);
    let rate = tiling.rate();
    let Settings {
        frame_delay,
        rewind_cap,
        ..
    } = Settings::new(ServerId(0), *tiling.grid(), rate);
    let mut round_trip = RoundTrip::default();
    (0..50).for_each(|_| _ = round_trip.sample(network.round_trip.as_micros() as u32, 0));
    let (mut on_screen, mut confirmed) = (0u32, 0);
    let mut collect = |stage: &mut Stage| {
        while let Some((_, answer)) = stage.world.router.poll_answer() {
            let hit = answer.unwrap().into_hit().unwrap();
            confirmed += u32::from(hit.is_some_and(|hit| hit.id == TARGET));
        }
    };
    for _ in 0..swings {
        stage.watchers[0]
            .view
            .set_aim(Aim::from_degrees(135.0, 0.0));
        let away_millis = stage.rng.random_range(500..700);
        stage.run(away_millis);
        let (mut settled, mut warp) = (stage.now, None);
        stage.watch(350, |stage| {
            let graze = Vec3::new(0.0, 1.0, stage.rng.random_range(-0.3..0.3));
            let (now, view) = (stage.now, &mut stage.watchers[0].view);
            let Some(drawn) = view.get(TARGET) else {
                return;
            };
            if warp.replace(drawn.pose.warp) != Some(drawn.pose.warp) {
                settled = now;
            }
            let direction = drawn.pose.position.relative_to(eye) + graze;
            view.set_aim(Aim::along(direction));
            let ray = Ray::new(eye, direction, 1000.0).unwrap();
            if now < settled + SETTLING || view.raycast(&rig, &ray, Some(SHOOTER)).is_none() {
                return;
            }
            on_screen += 1;
            let arrival = now + network.round_trip / 2 + network.jitter;
            let window = RewindWindow::new(rate, arrival, frame_delay, round_trip, rewind_cap);
            let moment = window.clamp(view.moment_along(&rig, &ray, Some(SHOOTER)));
            let query = Query::raycast(ray).at(When::Moment(moment));
            let request = Request::Query(query.ignoring(SHOOTER));
            stage.world.router.call(now, request).unwrap();
        });
        stage.run(60);
        collect(&mut stage);
    }
    assert!(
        on_screen as usize > swings * 10,
        "{on_screen} hits on screen"
    );
    f64::from(confirmed) / f64::from(on_screen)
}

fn assert_sniping(trace: &Trace, swings: usize) {
    for metres in [50.0, 300.0, 800.0] {
        let share = share_confirmed(trace.clone(), network(100, 0, 5), metres, swings);
        println!("{metres} m: {:.2}% confirmed", share * 100.0);
        assert!(share >= 0.99, "{share} at {metres} m");
    }
}

#[test]
fn a_sniper_at_100_ms_and_5_percent_loss_is_confirmed_250_ms_after_the_aim_settles() {
    assert_sniping(&Trace::generate(2), 100);
}

#[test]
#[ignore = "needs ../shared/data"]
fn a_sniper_is_confirmed_against_a_real_player_too() {
    let path = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../shared/data/traces/qw_4on4_dm2.csv"
    );
    assert_sniping(&Trace::load(path.as_ref()).unwrap(), 300);
}

#[test]
fn close_shots_are_confirmed_under_jitter_and_heavy_loss() {
    for (network, least) in [
        (network(36, 0, 0), 1.0),
        (network(100, 20, 5), 0.995),
        (network(100, 0, 25), 0.97),
    ] {
        let share = share_confirmed(Trace::generate(3), network, 12.0, 60);
        assert!(share >= least, "{share} on {network:?}");
    }
}
