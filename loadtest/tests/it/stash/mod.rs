//! Stashes, and transfers between them and objects.

mod faults;
mod game;
mod rules;

use std::time::Duration;

use myriad_game::prelude::*;
use myriad_loadtest::sandbox::{Options, Sandbox};
use myriad_world_db::Request;

use self::game::{Order, Packrat, SCRIBBLE, Verdict, bag};

const ANN: EntityId = EntityId(1);
const BOB: EntityId = EntityId(2);
const CHEST: EntityId = EntityId(100);
const GROUND: EntityId = EntityId(102);
const MILLISECOND: Duration = Duration::from_millis(1);
const SECOND: Duration = Duration::from_secs(1);

struct Scene {
    sandbox: Sandbox<Packrat>,
    game: Packrat,
}

impl Scene {
    /// Ann has joined, and her stash has come.
    fn new(player_servers: u16) -> Self {
        let (game, mut options) = (Packrat::default(), Options::flat());
        (options.round_trip, options.player_servers) = (MILLISECOND, player_servers);
        let sandbox = Sandbox::new(game.clone(), &options);
        let mut scene = Self { sandbox, game };
        scene.join(ANN);
        scene
    }

    fn join(&mut self, player: EntityId) {
        self.sandbox.join(player);
        self.expect_shown(player);
    }

    /// Runs until a player's client has what storage has.
    #[track_caller]
    fn expect_shown(&mut self, player: EntityId) {
        self.sandbox.run_until(5 * SECOND, |sandbox| {
            sandbox.client(player).stash() == Some(sandbox.stored_stash(player))
        });
    }

    fn put(&mut self, id: EntityId, object: Object) {
        let condition = Condition::Always;
        let put = Request::Put {
            id,
            object,
            condition,
        };
        self.sandbox.call(put).unwrap();
    }

    fn order(&mut self, player: EntityId, order: &Order) {
        (self.sandbox).send(player, postcard::to_stdvec(order).unwrap());
    }

    fn take_verdicts(&self) -> Vec<Verdict> {
        std::mem::take(&mut self.game.0.lock().unwrap())
    }

    #[track_caller]
    fn await_verdicts(&mut self, count: usize) -> Vec<Verdict> {
        let verdicts = &self.game.0;
        (self.sandbox).run_until(40 * SECOND, |_| verdicts.lock().unwrap().len() >= count);
        self.take_verdicts()
    }

    #[track_caller]
    fn carry_out(&mut self, player: EntityId, order: &Order) -> Verdict {
        self.order(player, order);
        self.await_verdicts(1).remove(0)
    }

    /// Every item that storage has, in order.
    fn stored_items(&self) -> Vec<u8> {
        let objects = self.sandbox.stored_objects();
        let stashes = [ANN, BOB].map(|player| self.sandbox.stored_stash(player));
        items(objects.map(|one| &one.object.payload[..]).chain(stashes))
    }

    /// Has Ann take all that the world still offers, and returns every item that she then has.
    #[track_caller]
    fn gather(&mut self) -> Vec<u8> {
        let stored = self.sandbox.stored_objects().map(|record| record.id);
        for id in Vec::from_iter(stored.chain([CHEST, GROUND])) {
            while self.carry_out(ANN, &Order::Take(id)).unwrap() {}
        }
        self.expect_shown(ANN);
        items([self.sandbox.stored_stash(ANN)])
    }
}

fn items<'a>(holders: impl IntoIterator<Item = &'a [u8]>) -> Vec<u8> {
    let mut items = Vec::from_iter(holders.into_iter().flatten().copied());
    items.retain(|item| *item != SCRIBBLE);
    items.sort_unstable();
    items
}
