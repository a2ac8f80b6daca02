//! Who sees which player, field, object and effect.

mod game;
mod mates;
mod scene;
mod secrecy;
mod wiretap;

use std::time::Duration;

use myriad_game::prelude::*;
use myriad_loadtest::sandbox::{Options, Sandbox};
use myriad_proto::Grid;
use myriad_world_db::Request;

use self::game::{Errand, Orders, Shown, Squads};

const SECOND: Duration = Duration::from_secs(1);

/// Red's Ann and blue's Eve stand together, with the loner. Their mates are kilometres away.
const ANN: EntityId = EntityId(0x0a11_a11a_11a1);
const BOB: EntityId = EntityId(0x0b0b_b0bb_0bb0);
const CAT: EntityId = EntityId(0x0ca7_ca7c_a7ca);
const EVE: EntityId = EntityId(0x0e7e_e7ee_7ee7);
const FAY: EntityId = EntityId(0x0fa7_fa7f_a7fa);
const LONER: EntityId = EntityId(0x0109_e710_9e71);
const RED: GroupId = GroupId(1);
const BLUE: GroupId = GroupId(2);

/// Four cells of 4 km in a row, where the far tier reaches 1.5 km.
fn wide() -> Options {
    let grid = Grid::new([-2000.0, -2000.0], 4000.0, 4, 1).unwrap();
    let mut options = Options::new(Options::flat().level, grid);
    (options.world_servers, options.relays) = (3, 4);
    options
}

fn at(x_metres: i32) -> Position {
    Position::new(x_metres * 1000, 0, 0)
}

/// What a player does at the start. Its secrets follow from its id.
fn orders(player: EntityId) -> Orders {
    let (squad, x_metres) = match player {
        ANN => (RED, 5),
        BOB => (RED, 6000),
        CAT => (RED, 13_000),
        EVE => (BLUE, 10),
        FAY => (BLUE, 9000),
        _ => (GroupId(0), -5),
    };
    Orders {
        start: at(x_metres),
        pace_mm: 0,
        squad,
        ammo: player.0.wrapping_mul(0x9e37_79b9_7f4a_7c15),
        hunger: player.0.wrapping_mul(0xc2b2_ae3d_27d4_eb4f),
    }
}

/// What others read of a player who keeps its first orders, if they are its mates and if not.
fn shown(player: EntityId, to_mate: bool) -> Shown {
    Shown {
        ammo: orders(player).ammo * u64::from(to_mate),
        ..Shown::PUBLIC
    }
}

/// A player joins, and looks only once it has left the spawn. It is tapped from then on.
fn enter(sandbox: &mut Sandbox<Squads>, player: EntityId, orders: Orders) {
    let look = |sandbox: &mut Sandbox<Squads>, is_on| {
        (sandbox.client_mut(player).view_mut().unwrap()).set_enabled(is_on);
    };
    sandbox.join(player);
    look(sandbox, false);
    sandbox.hold(player, orders);
    sandbox.run(SECOND / 10);
    sandbox.take_plaintext(player);
    look(sandbox, true);
}

fn gather(options: &Options, players: &[EntityId]) -> Sandbox<Squads> {
    let mut sandbox = Sandbox::new(Squads, options);
    for &player in players {
        enter(&mut sandbox, player, orders(player));
    }
    sandbox.run(SECOND);
    sandbox
}

fn mates(sandbox: &Sandbox<Squads>, player: EntityId) -> Vec<EntityId> {
    sandbox.view(player).mates().map(|mate| mate.id).collect()
}

fn fields(sandbox: &Sandbox<Squads>, viewer: EntityId, seen: EntityId) -> Option<Shown> {
    sandbox.view(viewer).get(seen)?.fields()
}

/// Has a player's game code write an object, or with `None` delete it.
fn write(sandbox: &mut Sandbox<Squads>, player: EntityId, id: EntityId, object: Option<Object>) {
    let condition = Condition::Always;
    let request = object.map_or(Request::Delete { id, condition }, |object| Request::Put {
        id,
        object,
        condition,
    });
    sandbox.send(player, Errand::Call(request).to_bytes());
}

/// Has a player's game code show an effect.
fn show(sandbox: &mut Sandbox<Squads>, player: EntityId, effect: Effect) {
    sandbox.send(player, Errand::Show(effect).to_bytes());
}

fn thing(position: Position, payload: impl Into<Vec<u8>>) -> Object {
    Object::new(position, Solid::sphere(0.5)).with_payload(payload)
}
