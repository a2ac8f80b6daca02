//! The survival game, played on a whole cluster in virtual time.

mod belongings;
mod bots;
mod doors;
mod squads;
mod wilds;

use std::time::Duration;

use myriad_client::Notice;
use myriad_game::level::Mesh;
use myriad_game::prelude::*;
use myriad_loadtest::sandbox::{Options, Sandbox};
use myriad_survival::*;

const ANN: EntityId = EntityId(1);
const BOB: EntityId = EntityId(2);
const EVE: EntityId = EntityId(3);
const EAST: f32 = 0.0;
const WEST: f32 = 180.0;

type Camp = Sandbox<Survival>;

const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// A flat floor with a cell border at X = 0, on which everyone starts at these places.
fn plain(spawns_mm: &[i32]) -> Options {
    let flat = Options::flat();
    let floor: Mesh = flat.level.meshes().next().unwrap().clone();
    let spawns = spawns_mm.iter().map(|&x| Position::new(x, 0, 0));
    Options::new(Level::from_mesh(floor, spawns.collect()), flat.grid)
}

/// Players 2 m west of the border, each with its first kit.
fn camp(players: &[EntityId]) -> Camp {
    camp_with(&plain(&[-2000]), players)
}

fn camp_with(options: &Options, players: &[EntityId]) -> Camp {
    let mut camp = Sandbox::new(Survival { is_peaceful: true }, options);
    for &player in players {
        camp.join(player);
        camp.run_until(ms(1000), |camp| backpack(camp, player).len() == 5);
    }
    camp
}

fn backpack(camp: &Camp, player: EntityId) -> Items {
    Items::read(camp.client(player).stash().unwrap_or_default()).unwrap()
}

fn item(camp: &Camp, player: EntityId, kind: ItemKind) -> EntityId {
    let backpack = backpack(camp, player);
    backpack.iter().find(|item| item.kind == kind).unwrap().id
}

fn looking(yaw: f32, pitch: f32) -> Input {
    let mut input = Input::default();
    input.controls.aim = Aim::from_degrees(yaw, pitch);
    input
}

fn walking(yaw: f32) -> Input {
    let mut input = looking(yaw, 0.0);
    input.controls.forward = Controls::FULL;
    input
}

fn place(camp: &Camp, player: EntityId) -> Position {
    camp.state(player).unwrap().body.position
}

fn health(camp: &Camp, player: EntityId) -> u8 {
    camp.state(player).unwrap().health
}

/// Walks to within a step of a place, and stands there facing east.
fn walk_to(camp: &mut Camp, player: EntityId, x_mm: i32, z_mm: i32) {
    let way = move |from: Position| Position::new(x_mm, 0, z_mm).relative_to(from).with_y(0.0);
    camp.script(player, move |client| {
        let (way, mut input) = (way(client.state().body.position), Input::default());
        input.controls.aim = Aim::along(way);
        input.controls.forward = (way.length() * 80.0) as i8;
        input
    });
    camp.run_until(ms(30_000), |camp| way(place(camp, player)).length() < 0.1);
    camp.hold(player, looking(EAST, 0.0));
    camp.run(ms(200));
}

/// Gives an order, and leaves time for its answer.
fn order(camp: &mut Camp, player: EntityId, order: Order) {
    camp.send(player, order.to_bytes());
    camp.run(ms(300));
}

/// Presses a key once, and leaves time for the hands to be free again.
fn act(camp: &mut Camp, player: EntityId, mut input: Input, key: fn(&mut Input) -> &mut bool) {
    camp.hold(player, input);
    *key(&mut input) = true;
    camp.press(player, input);
    camp.run(ms(450));
}

fn news(camp: &mut Camp, player: EntityId) -> Vec<News> {
    let read = |notice| match notice {
        Notice::Message(message) => News::read(&message),
        _ => None,
    };
    camp.take_notices(player)
        .into_iter()
        .filter_map(read)
        .collect()
}

/// Builds the door or the chest of a player's kit 2 m in front of it.
fn build(camp: &mut Camp, player: EntityId, kind: ItemKind) -> EntityId {
    let id = item(camp, player, kind);
    order(camp, player, Order::Use(id));
    id
}
