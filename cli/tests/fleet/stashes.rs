//! Players pass letters to and fro between their stashes and two chests, as fast as they can.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use myriad_client::Notice;
use myriad_client::driver::Connection;
use myriad_game::prelude::*;
use myriad_net::tls::Role::{PlayerServer, WorldServer};
use myriad_proto::limits::MAX_STASH_BYTES;
use rustix::process::Signal;

use crate::cluster::{Cluster, Kind};
use crate::game::{Input, SPOTS, Tally};
use crate::{bots, wait, within, witness};

/// Their records are kept by different cells.
const CHESTS: [EntityId; 2] = [EntityId(1001), EntityId(1002)];
/// What each player starts with.
const LETTERS: [&str; 4] = ["abcdef", "ghijkl", "mnopqr", "stuvwx"];
/// Fills the first player's stash to its limit.
const PADDING: u8 = b' ';

/// The server's side. A message is the player's first letters, or if empty, asks for one move.
pub(crate) async fn trade(world: World<Tally>, letters: &[u8]) -> Result<(), ActionError> {
    let (random, is_padded) = (world.random(), world.player() == EntityId(1));
    let moved = world.transfer(CHESTS[random as usize % 2], |stash, chest| {
        stash.retain(|byte| *byte != PADDING);
        let mut held = chest.take().map(|chest| chest.payload).unwrap_or_default();
        match letters {
            [] if random & 2 == 0 => held.push(stash.pop().ok_or(())?),
            [] => stash.insert(0, held.pop().ok_or(())?),
            letters => stash.extend(letters),
        }
        let full = Object::new(SPOTS[0], Solid::sphere(0.3)).durable();
        *chest = (!held.is_empty()).then(|| full.with_payload(held));
        if is_padded {
            stash.resize(MAX_STASH_BYTES, PADDING);
        }
        Ok::<_, ()>(())
    });
    world.send(vec![u8::from(moved.await == Ok(Ok(())))])
}

struct Trader {
    connection: Connection<Tally>,
    /// For the answer to its last message.
    is_waiting: bool,
}

impl Trader {
    /// Plays a frame, and says whether a move was confirmed.
    fn frame(&mut self) -> bool {
        let mut has_moved = false;
        while let Some(notice) = self.connection.poll().unwrap() {
            match notice {
                Notice::Message(answer) => (has_moved, self.is_waiting) = (answer == [1], false),
                Notice::Relinked(_) => self.is_waiting = false,
                _ => {}
            }
        }
        self.connection.frame(|_| Input::default());
        has_moved
    }

    fn ask(&mut self, message: &[u8]) {
        if !self.is_waiting && self.connection.send_message(message).is_ok() {
            self.is_waiting = true;
        }
    }
}

/// Stops the traders even if the test fails.
struct Closing<'a>(&'a AtomicBool);

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn kill_servers_in_trade(cluster: &mut Cluster, moves: &[AtomicU32; 4]) {
    let expect_trade = || {
        let before = moves.each_ref().map(|count| count.load(Relaxed));
        within(20, "everyone trades", || {
            (moves.iter().zip(before)).all(|(count, before)| count.load(Relaxed) > before + 5)
        });
    };
    let [first, second] = [[(WorldServer, 0)], [(WorldServer, 1)]];
    // Together, since their clients take seconds to notice.
    let player_servers = [(PlayerServer, 0), (PlayerServer, 1)];
    for names in [&first[..], &second, &player_servers, &first, &second] {
        expect_trade();
        names
            .iter()
            .for_each(|&name| cluster.signal(name, Signal::KILL));
        wait(0.1);
        names.iter().for_each(|&name| cluster.launch(name));
    }
    expect_trade();
}

pub(crate) fn each_item_exists_once_however_servers_are_killed() {
    let mut cluster = Cluster::start(Kind::StaticAndSqlite);
    let mut traders = [1, 2, 3, 4].map(|player| Trader {
        connection: bots::log_in(&cluster, cluster.join_clients()[0].clone(), player).unwrap(),
        is_waiting: false,
    });
    for (trader, letters) in traders.iter_mut().zip(LETTERS) {
        trader.ask(letters.as_bytes());
        within(10, "it has its letters", || trader.frame());
    }
    let (moves, is_closed) = (<[AtomicU32; 4]>::default(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_closed.load(Relaxed) {
                for (trader, moves) in traders.iter_mut().zip(&moves) {
                    moves.fetch_add(trader.frame().into(), Relaxed);
                    trader.ask(&[]);
                }
                std::thread::sleep(Duration::from_millis(1));
            }
        });
        let _closing = Closing(&is_closed);
        kill_servers_in_trade(&mut cluster, &moves);
    });
    within(10, "the last moves are answered", || {
        traders.iter_mut().for_each(|trader| _ = trader.frame());
        traders.iter().all(|trader| !trader.is_waiting)
    });

    let (world, mut found) = (witness::connect(&cluster, 0), Vec::new());
    for (player, trader) in (1..).zip(&traders) {
        let stored = cluster.run(&format!("storage stash {player} --config cluster.toml"));
        assert!(trader.connection.client().stash() == Some(stored.as_bytes()));
        assert_eq!(stored.len() == MAX_STASH_BYTES, player == 1);
        found.extend(stored.trim_end().bytes());
    }
    for chest in CHESTS {
        let record = cluster.runtime.block_on(world.get(chest)).unwrap();
        found.extend(record.into_iter().flat_map(|one| one.object.payload));
    }
    found.sort_unstable();
    assert_eq!(String::from_utf8(found).unwrap(), LETTERS.concat());
    println!("moves by each player: {moves:?}");
}
