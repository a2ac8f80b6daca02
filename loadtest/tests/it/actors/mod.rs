//! Actors, keepers and blasts.

mod grenades;
mod keepers;
mod limits;
mod range;
mod simulator;

use std::time::Duration;

use myriad_game::prelude::*;
use myriad_game::world_db::Request;
use myriad_loadtest::sandbox::{Options, Sandbox, Server};
use range::*;

const ANN: EntityId = EntityId(1);
const BOB: EntityId = EntityId(2);
const SECOND: Duration = Duration::from_secs(1);

fn metres(x: f64, y: f64, z: f64) -> Position {
    Position::from_metres([x, y, z]).unwrap()
}

fn start(game: Range, options: &Options) -> (Sandbox<Range>, Notes) {
    let notes = game.notes.clone();
    (Sandbox::new(game, options), notes)
}

fn join_at(sandbox: &mut Sandbox<Range>, player: EntityId, at: Position) {
    sandbox.join(player);
    sandbox.press(player, Input { order: PLACE, at });
    sandbox.run(SECOND / 5);
}

fn put(sandbox: &mut Sandbox<Range>, id: EntityId, object: Object) {
    let put = Request::Put {
        id,
        object,
        condition: Condition::Always,
    };
    sandbox.call(put).unwrap();
}

fn payload(sandbox: &mut Sandbox<Range>, id: EntityId) -> Vec<u8> {
    let answer = sandbox.call(Request::Get(id)).unwrap();
    answer.into_object().unwrap().unwrap().object.payload
}

/// The actors that the database has, with a body, by rising id.
fn actors(sandbox: &mut Sandbox<Range>) -> Vec<EntityId> {
    let everyone = Query::within(Position::default(), 500.0).players_only();
    let found = sandbox.call(everyone).unwrap().into_entities().unwrap();
    let mut ids = Vec::from_iter(found.iter().map(|one| one.id).filter(|id| id.is_actor()));
    ids.sort();
    ids
}

fn thrown(notes: &Notes) -> Vec<EntityId> {
    notes.find(|note| match note {
        Note::Thrown(id) => Some(id),
        _ => None,
    })
}
