//! Two more players, on the SDK alone.

use std::time::{Duration, Instant};

use myriad_client::Options;
use myriad_client::driver::{Connection, Network};
use myriad_game::level::LevelOptions;
use myriad_game::{Level, Setup};
use myriad_proto::Aim;
use myriad_proto::glam::Vec3;
use myriad_shooter::{Input, Shooter, State, TUNING};

use crate::stage::{PATIENCE, Stage};

/// Player 9, who wears magenta, stands ahead of the person, and player 8 off screen to the right.
pub(crate) struct Extras(Vec<Connection<Shooter>>);

impl Extras {
    pub(crate) fn join(stage: &Stage) -> Self {
        let level = Level::load(
            stage.folder.path().join("floor.obj"),
            &LevelOptions::default(),
        );
        let (setup, network) = (
            Setup::new(Shooter, level.unwrap()).unwrap(),
            Network::new().unwrap(),
        );
        let connect = |player: u64| {
            let request = minreq::post(format!("{}/v1/join", stage.join));
            let answer = request
                .with_body(format!("{{\"player\": {player}}}"))
                .send()
                .unwrap();
            let grant = serde_json::from_slice(answer.as_bytes()).unwrap();
            let link = network.log_in::<Shooter>(grant).wait().unwrap();
            Connection::new(link, setup.clone(), Options::default()).unwrap()
        };
        let mut extras = Self([9, 8].map(connect).into());
        let is_out = |state: &State| state.body.position.to_metres().length() > 5.0;
        extras.play(|states, inputs| {
            for (index, yaw) in [(0, 0.0), (1, -90.0)] {
                inputs[index].controls.aim = Aim::from_degrees(yaw, 0.0);
                inputs[index].controls.forward = if is_out(&states[index]) { 0 } else { 127 };
            }
            states.iter().all(is_out)
        });
        let mut frames = 0..30;
        extras.play(|_, _| frames.next().is_none());
        extras
    }

    /// Player 9 kills player 8, who leaves.
    pub(crate) fn stage_a_kill(&mut self) {
        self.play(|[killer, victim], inputs| {
            let chest = victim.body.position.offset(Vec3::Y * 1.2);
            inputs[0].controls.aim = Aim::along(chest.relative_to(killer.body.eye(&TUNING)));
            inputs[0].fire = victim.health > 0;
            killer.kills == 1 && victim.health == 0
        });
        let mut frames = 0..10;
        self.play(|_, _| frames.next().is_none());
        self.0.pop().unwrap().leave();
    }

    /// Runs frames with the inputs that `direct` sets, until it returns true.
    fn play(&mut self, mut direct: impl FnMut([State; 2], &mut [Input; 2]) -> bool) {
        let (start, mut inputs) = (Instant::now(), [Input::default(); 2]);
        while !direct(
            [0, 1].map(|index| *self.0[index].client().state()),
            &mut inputs,
        ) {
            for (connection, input) in self.0.iter_mut().zip(inputs) {
                while connection.poll().unwrap().is_some() {}
                connection.frame(|_| input);
            }
            assert!(start.elapsed() < PATIENCE, "the extras are stuck");
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
