//! Recordings of real fights, stepped again by the library and by the binary.

mod arena;
mod command;
mod disks;
mod stepping;

use std::sync::{Arc, LazyLock};

use myriad_client::recording::{Reader, Record, RecordingOptions, Replay};
use myriad_client::{Options, Statistics};
use myriad_game::{Game, Setup};
use myriad_proto::Pose;
use myriad_shooter::Shooter;

use arena::Arena;

struct Fight {
    file: Vec<u8>,
    /// As in [`Arena::applied`].
    applied: Vec<(u32, u64, Pose)>,
    statistics: Statistics,
}

impl Fight {
    fn record(mut arena: Arena, script: impl FnOnce(&mut Arena)) -> Self {
        arena.record(RecordingOptions::default());
        script(&mut arena);
        Self {
            file: arena.finish(),
            statistics: arena.hero().statistics(),
            applied: arena.applied,
        }
    }
}

/// With 5% loss, an outage, a frozen client and a move to another server.
static ROUGH: LazyLock<Fight> = LazyLock::new(|| {
    Fight::record(Arena::new(Options::default(), |_| {}), |arena| {
        arena.play(4000);
        for (is_heard, plays) in [(false, true), (true, false)] {
            (arena.hero_is_heard, arena.hero_plays) = (is_heard, plays);
            arena.play(700);
            (arena.hero_is_heard, arena.hero_plays) = (true, true);
            arena.play(1000);
        }
        arena.move_hero();
        arena.play(3000);
    })
});

/// The server rewinds less far than the round trip, so shots at runners go astray.
static UNFAIR: LazyLock<Fight> = LazyLock::new(|| {
    let cap = std::time::Duration::from_millis(30);
    let arena = Arena::new(Options::default(), |settings| settings.rewind_cap = cap);
    Fight::record(arena, |arena| arena.play(8000))
});

static SHOOTER: LazyLock<Arc<Setup<Shooter>>> =
    LazyLock::new(|| Setup::new(Shooter, arena::level()).unwrap());

fn replay<G: Game>(setup: &Setup<G>, file: &[u8]) -> Replay<G> {
    Replay::run(setup, Reader::new(file).unwrap()).unwrap()
}

fn records(file: &[u8]) -> Vec<(std::time::Duration, Record)> {
    let mut reader = Reader::new(file).unwrap();
    std::iter::from_fn(|| reader.next_record().unwrap()).collect()
}
