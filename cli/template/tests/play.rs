//! The game on a whole cluster: the real servers and clients, in virtual time.

use std::time::Duration;

use myriad_game::prelude::*;
use myriad_loadtest::sandbox::{Options, Sandbox};

use {{crate}}::{Input, Rules};

const ANN: EntityId = EntityId(1);
const BOB: EntityId = EntityId(2);
const SECOND: Duration = Duration::from_secs(1);

/// Both join at the origin of a flat floor, facing +X. Then Bob walks ahead for a second.
fn ann_behind_bob() -> Sandbox<Rules> {
    let mut sandbox = Sandbox::new(Rules, &Options::flat());
    sandbox.join(ANN);
    sandbox.join(BOB);
    sandbox.hold(BOB, walking());
    sandbox.run(SECOND);
    sandbox.hold(BOB, Input::default());
    sandbox.run(SECOND);
    sandbox
}

fn walking() -> Input {
    let mut input = Input::default();
    input.controls.forward = Controls::FULL;
    input
}

#[test]
fn ann_sees_where_bob_has_walked() {
    let sandbox = ann_behind_bob();
    let seen = sandbox.view(ANN).get(BOB).unwrap().pose.position;
    let truth = sandbox.state(BOB).unwrap().body.position;
    assert!(seen.to_metres().x > 3.0);
    assert!(seen.relative_to(truth).length() < 0.02);
}
