//! The format, held to `version-1.rec`. That file was assembled from the specification and not by
//! this code. It holds every kind of record, and it must never change.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use myriad_game::level::Mesh;
use myriad_game::{Game, Level, Setup, Step};
use myriad_proto::glam::{DVec3, Vec3};
use myriad_proto::session::{Finding, Impact, Origin};
use myriad_proto::{Aim, EntityId, Grid, Pose, Position, Rig, RigError};
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::frames::Writer;
use super::stored::Stored;
use super::*;

const FILE: &[u8] = include_bytes!("version-1.rec");

myriad_proto::fields! {
    struct Count {
        1 => value: u32,
    }
}

/// Adds up its inputs, each taken as no more than this.
#[derive(Debug)]
struct Adder(u32);

impl Game for Adder {
    type Input = Count;
    type State = Count;
    type Shallow = Count;
    type Action = ();
    type Update = ();
    const NAME: &str = "adder";
    const VERSION: u32 = 4;

    fn step(&self, sum: &mut Count, input: &Count, _: &mut Step<'_, ()>) {
        sum.value = sum.value.wrapping_add(input.value.min(self.0));
    }

    fn shallow(&self, sum: &Count) -> Count {
        *sum
    }

    fn pose(&self, _: &Count) -> Pose {
        Pose::default()
    }

    fn idle(&self, last: &Count) -> Count {
        *last
    }

    fn spawn(&self, _: &Level, _: u64) -> Count {
        Count::default()
    }

    fn rig(&self) -> Result<Rig, RigError> {
        Rig::new([])
    }
}

fn adder(limit: u32) -> Arc<Setup<Adder>> {
    let mesh = Mesh::new(vec![DVec3::ZERO, DVec3::Z, DVec3::X], vec![[0, 1, 2]]).unwrap();
    Setup::new(Adder(limit), Level::from_mesh(mesh, Vec::new())).unwrap()
}

static HONEST: LazyLock<Arc<Setup<Adder>>> = LazyLock::new(|| adder(u32::MAX));

type Contents = (Header, Vec<(Duration, Record)>, Ending);

fn read(file: &[u8]) -> Result<Contents, ReadError> {
    let (mut reader, mut records) = (Reader::new(file)?, Vec::new());
    loop {
        match reader.next_record() {
            Ok(Some(record)) => records.push(record),
            end => return Ok((reader.header().clone(), records, reader.ending(end.err()))),
        }
    }
}

fn play(setup: &Setup<Adder>, file: &[u8]) -> Replay<Adder> {
    Replay::run(setup, Reader::new(file).unwrap()).unwrap()
}

/// Where each frame of the file ends, by the lengths alone.
fn frame_ends() -> Vec<usize> {
    let next =
        |&at: &usize| Some(at + 8 + usize::from(u16::from_le_bytes(*FILE[at..].first_chunk()?)));
    std::iter::successors(Some(10), next).skip(1).collect()
}

#[test]
fn version_1_means_what_it_always_did() {
    let header = Reader::new(FILE).unwrap().header().clone();
    assert_eq!((header.game_version, header.player), (3, EntityId(7)));
    assert_eq!((header.level_seed, header.tick_rate.hz()), (Some(5), 60));
    assert_eq!(Ok(header.grid), Grid::new([-1.0, 2.0], 64.0, 2, 1));
    assert_eq!(header.started_micros, 1_700_000_000_000_000);

    let found = play(&HONEST, FILE);
    assert!(matches!(found.ending, Ending::Whole) && found.difference.is_none());
    let InputCounts {
        recorded,
        checked,
        skipped,
        unanswered,
    } = found.inputs;
    assert_eq!([recorded, checked, skipped, unanswered], [6, 4, 1, 1]);
    assert_eq!(
        (found.connections, found.snapshots, found.dropped),
        (2, 1, 12)
    );
    assert_eq!(found.duration, Duration::from_millis(230));
    let id = EntityId(9);
    let changes = [
        Origin::Damage(id),
        Origin::Event(id, 500),
        Origin::Update,
        Origin::Idle,
    ];
    assert!(found.changes.iter().map(|change| change.1).eq(changes));

    let pose = Pose {
        position: Position::new(1000, -2000, 3000),
        aim: Aim {
            yaw: 16_384,
            pitch: -100,
        },
        stance: 1,
        warp: 200,
    };
    let (hitbox, distance) = (2, 12.5);
    let impact = Impact {
        id,
        pose,
        hitbox,
        distance,
    };
    let Fate::Judged(verdict) = found.shots[0].fate else {
        panic!("{:?}", found.shots[0]);
    };
    assert_eq!(found.shots[0].hit_on_screen(), Some(impact));
    assert_eq!(verdict.finding, Finding::Player(impact));
    assert_eq!((verdict.moment.from.0, verdict.moment.to.0), (1005, 1006));
    assert_eq!(
        (verdict.ray.direction, verdict.ray.max_distance),
        (Vec3::X, 50.0)
    );
    assert_eq!(found.shots.len(), 4);
}

#[test]
fn the_same_records_are_written_as_the_same_bytes() {
    let (header, records, _) = read(FILE).unwrap();
    let mut writer = Writer::new(&header);
    assert!(records.iter().all(|(time, it)| writer.write(*time, it)));
    assert_eq!(writer.bytes, FILE);
}

#[test]
fn a_changed_step_differs_at_the_first_applied_input_that_it_affects() {
    // The inputs are 1, 2, 4 (skipped), 8, and on the second connection 16 and 32 (unanswered).
    for (limit, first) in [
        (1, Some((1, 301))),
        (3, Some((1, 303))),
        (8, Some((2, 300))),
        (16, None),
    ] {
        let difference = play(&adder(limit), FILE).difference;
        assert_eq!(difference.map(|it| (it.connection, it.number.0)), first);
    }
    let (number, servers, ours) = play(&adder(1), FILE).difference.unwrap().later.unwrap();
    assert_eq!((number.0, servers.value, ours.value), (301, 3, 2));
}

#[test]
fn at_every_cut_it_plays_all_the_whole_records_before_and_says_that_it_is_cut() {
    let (ends, (_, all, _)) = (frame_ends(), read(FILE).unwrap());
    for cut in 0..FILE.len() {
        let whole = ends.iter().filter(|&&end| end <= cut).count();
        let Some(expected) = whole.checked_sub(1).map(|records| &all[..records]) else {
            assert!(
                matches!(read(&FILE[..cut]), Err(ReadError::NoHeader)),
                "{cut}"
            );
            continue;
        };
        assert_eq!(read(&FILE[..cut]).unwrap().1, expected);
        let found = play(&HONEST, &FILE[..cut]);
        assert!(
            matches!(found.ending, Ending::Cut) && found.difference.is_none(),
            "{cut}"
        );
        let stated = expected.iter().map(|(_, record)| match record {
            Record::Stretch(stretch) => stretch.checksums.len() as u64,
            _ => 0,
        });
        assert_eq!(found.inputs.checked, stated.sum::<u64>());
    }
}

fn failure(file: &[u8]) -> ReadError {
    match read(file) {
        Err(error) | Ok((.., Ending::Unreadable(error))) => error,
        Ok((.., ending)) => panic!("it was taken for {ending:?}"),
    }
}

#[test]
fn every_flipped_bit_is_reported_at_its_frame_and_none_passes_for_a_cut() {
    let ends = frame_ends();
    for (place, bit) in (0..FILE.len()).flat_map(|place| (0..8).map(move |bit| (place, bit))) {
        let mut file = FILE.to_vec();
        file[place] ^= 1 << bit;
        let start = ends
            .iter()
            .copied()
            .rfind(|&end| end <= place)
            .unwrap_or(10);
        match (place, failure(&file)) {
            (..8, ReadError::Signature) | (8 | 9, ReadError::Newer(2..)) => {}
            (8, ReadError::Damaged { offset: 8, .. }) if bit == 0 => {}
            (10.., ReadError::Damaged { offset, .. }) if offset == start as u64 => {}
            (_, error) => panic!("bit {bit} of byte {place}: {error}"),
        }
    }
}

#[test]
fn a_missing_frame_or_a_second_recording_is_damage() {
    let ends = frame_ends();
    let without = [&FILE[..ends[3]], &FILE[ends[4]..]].concat();
    for (file, at) in [(without, ends[3]), (FILE.repeat(2), FILE.len())] {
        assert!(matches!(failure(&file), ReadError::Damaged { offset, .. } if offset == at as u64));
    }
}

#[test]
fn kinds_and_trailing_fields_that_a_later_release_adds_are_passed_over() {
    let (header, records, _) = read(FILE).unwrap();
    let mut writer = Writer::new(&header);
    for (time, record) in &records {
        writer.frame(|body| body.extend([0, 200, 1, 2, 3]));
        writer.frame(|body| {
            (time.as_micros() as u64).put(body);
            record.put(body);
            body.extend([4, 5]);
        });
    }
    assert_eq!(read(&writer.bytes).unwrap().1, records);
}

#[test]
fn other_fields_or_another_level_are_refused_by_name() {
    let refusal = |change: fn(&mut Header)| {
        let mut header = read(FILE).unwrap().0;
        change(&mut header);
        let file = Writer::new(&header).bytes;
        let outcome = Replay::run(&HONEST, Reader::new(&file[..]).unwrap());
        outcome.unwrap_err().to_string()
    };
    assert!(refusal(|it| it.game = "chess".into()).contains("\"chess\""));
    assert!(refusal(|it| it.input_fields[0].1 = 2).contains("input had other fields"));
    assert!(refusal(|it| it.state_fields.push((2, 1))).contains("deep state had other fields"));
    assert!(refusal(|it| it.level_digest = 0xabc).contains("level 0000000000000abc"));
}

#[test]
fn nonsense_in_sound_frames_is_played_or_called_damage() {
    let (mut rng, ends) = (ChaCha8Rng::seed_from_u64(1), frame_ends());
    let header = read(FILE).unwrap().0;
    let is_refused = |_: &u32| {
        let mut writer = Writer::new(&header);
        for pair in ends.windows(2) {
            let mut body = FILE[pair[0] + 4..pair[1] - 4].to_vec();
            let place = rng.random_range(0..body.len());
            match rng.random_range(0..30) {
                0 => body[place] = rng.random(),
                1 => drop(body.splice(place..=place, [0xff; 9].into_iter().chain([1]))),
                _ => {}
            }
            writer.frame(|out| out.extend(body));
        }
        matches!(play(&HONEST, &writer.bytes).ending, Ending::Unreadable(_))
    };
    let refused = (0..2000).filter(is_refused).count();
    assert!((200..1800).contains(&refused), "{refused}");
}
