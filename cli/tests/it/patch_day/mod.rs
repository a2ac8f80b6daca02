//! Patch day: a version that appends saved and shallow fields is rolled out by drains, rolled back,
//! and rolled out again, while clients of both versions play, shoot and watch.

mod bot;
mod cluster;
mod game;

use std::time::Instant;

use myriad_client::recording::{Reader, Replay};

use self::bot::{Bot, Diary};
use self::cluster::Cluster;
use self::game::{New, NewShallow, Old, OldShallow, PLAYERS, Version};
use crate::process::{PATIENCE, take_turn};

struct Day {
    old: Vec<Bot<Old>>,
    new: Vec<Bot<New>>,
    digs: u8,
    cluster: Cluster,
}

impl Day {
    /// Two old servers. Every third client is new, and so logs in to a server older than itself.
    fn start() -> Self {
        let mut day = Self {
            old: Vec::new(),
            new: Vec::new(),
            digs: 0,
            cluster: Cluster::start(),
        };
        (0..2).for_each(|_| day.add_server::<Old>());
        for seat in 1..=PLAYERS {
            match seat % 3 {
                0 => day.new.push(Bot::join(&day.cluster, seat)),
                _ => day.old.push(Bot::join(&day.cluster, seat)),
            }
        }
        day.play_until("all see all", |day| day.diaries().all(|it| it.sees_all));
        day
    }

    fn diaries(&self) -> impl Iterator<Item = &Diary> {
        let old = self.old.iter().map(|bot| &bot.diary);
        old.chain(self.new.iter().map(|bot| &bot.diary))
    }

    #[track_caller]
    fn play_until(&mut self, what: &str, is_so: impl Fn(&Self) -> bool) {
        let start = Instant::now();
        for frame in 0.. {
            if frame % 20 == 0 {
                self.cluster.send_heartbeats();
            }
            self.old.iter_mut().for_each(|bot| bot.frame(self.digs));
            self.new.iter_mut().for_each(|bot| bot.frame(self.digs));
            let mut seen = self.new.iter().flat_map(Bot::others);
            assert!(seen.all(|other| other.gems_in_secret == 0), "a leak");
            if is_so(self) {
                return;
            }
            assert!(start.elapsed() < PATIENCE, "it never came true that {what}");
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
    }

    fn add_server<V: Version>(&mut self) {
        self.cluster.add_player_server::<V>();
        self.play_until("a server is listed", |day| day.cluster.is_newest_listed());
    }

    /// Replaces the servers one at a time, with a fight while there is one of each version.
    fn roll_to<V: Version>(&mut self) {
        let moves = Vec::from_iter(self.diaries().map(|diary| diary.moves));
        for _ in 0..2 {
            self.add_server::<V>();
            self.cluster.drain_oldest();
            self.play_until("it drains", |day| {
                day.cluster.players[0].handle.is_drained()
            });
            self.cluster.stop_oldest();
            self.fight();
        }
        assert!(
            self.diaries()
                .zip(moves)
                .all(|(it, before)| it.moves > before)
        );
    }

    /// Everyone lands more hits, and every hit so far is in its victim's state.
    fn fight(&mut self) {
        let goals = Vec::from_iter(self.diaries().map(|diary| diary.hits.len() + 4));
        self.play_until("everyone hits", |day| {
            let mut goals = day.diaries().zip(&goals);
            goals.all(|(diary, goal)| diary.hits.len() >= *goal)
        });
        let hits = Vec::from_iter(self.diaries().map(|it| (it.seat, it.hits.clone())));
        self.play_until("no damage is lost", |day| {
            hits.iter().all(|(shooter, hits)| {
                let victim = day.diaries().find(|it| it.seat == shooter % PLAYERS + 1);
                hits.iter().all(|&hit| victim.unwrap().miner.has_taken(hit))
            })
        });
    }

    /// Everyone digs once. Then all see the `ore` of everyone, and new clients the `gems` too.
    #[track_caller]
    fn dig(&mut self, ore: u8, gems: u16) {
        self.digs += 1;
        let expected = NewShallow {
            ore,
            gems_in_secret: 0,
            gems,
        };
        self.play_until("all see what was dug", |day| {
            (day.old.iter().flat_map(Bot::others)).all(|seen| seen == OldShallow { ore })
                && (day.new.iter().flat_map(Bot::others)).all(|seen| seen == expected)
        });
    }

    fn own_gems(&self) -> Vec<u16> {
        let states = self.new.iter().map(|bot| bot.connection.client().state());
        states.map(|state| state.gems).collect()
    }
}

#[test]
fn a_version_with_more_fields_rolls_out_back_and_out_again_while_both_kinds_of_client_play() {
    let _turn = take_turn();
    let mut day = Day::start();
    day.dig(1, 0);
    day.roll_to::<New>();
    day.dig(2, 300);
    assert_eq!(day.own_gems(), [300; 4]);
    day.roll_to::<Old>();
    assert_eq!(day.own_gems(), [300; 4]);
    day.dig(3, 0);
    day.roll_to::<New>();
    // The gems of the first roll-out have lain in every record, an old client's too.
    day.dig(4, 600);
    assert_eq!(day.own_gems(), [600; 4]);
    for world in &day.cluster.worlds {
        assert_eq!(world.counters().links_refused, 0);
    }

    // One build steps again what clients of both versions recorded on servers of both.
    let files = [
        day.old[0].connection.client_mut().stop_recording(),
        day.new[0].connection.client_mut().stop_recording(),
    ];
    for file in files {
        let reader = Reader::new(&file[..]).unwrap();
        let replay = Replay::run(&day.cluster.setup::<New>(), reader).unwrap();
        assert_eq!(replay.difference.map(|it| it.number), None);
        assert!(replay.connections >= 4);
        assert!(replay.inputs.checked > replay.inputs.recorded / 2);
    }
}
