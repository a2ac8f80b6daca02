//! What a replay finds, held against the servers' journals and the client's statistics.

use std::collections::BTreeMap;
use std::sync::Arc;

use myriad_client::Options;
use myriad_client::recording::{Ending, Fate, Record, RecordingOptions, ShotCase};
use myriad_game::{Game, Level, Setup, Step};
use myriad_proto::fields::Value;
use myriad_proto::session::{Finding, Origin, ServerMessage};
use myriad_proto::token::{CertificateHash, Grant};
use myriad_proto::{Pose, Rig, RigError};
use myriad_shooter::{Input, Shallow, Shooter, Shot, State};

use super::arena::{Arena, level};
use super::{Fight, ROUGH, SHOOTER, UNFAIR, records, replay};

/// The shooter, but one input also scores a kill.
pub(super) struct Altered(pub(super) Input);

impl Game for Altered {
    type Input = Input;
    type State = State;
    type Shallow = Shallow;
    type Action = Shot;
    type Update = ();
    const NAME: &str = Shooter::NAME;
    const VERSION: u32 = Shooter::VERSION + 1;

    fn step(&self, state: &mut State, input: &Input, step: &mut Step<'_, Shot>) {
        Shooter.step(state, input, step);
        state.kills += u16::from(*input == self.0);
    }

    fn rig(&self) -> Result<Rig, RigError> {
        Shooter.rig()
    }

    fn spawn(&self, _: &Level, _: u64) -> State {
        unreachable!("a replay starts from the server's states")
    }

    fn idle(&self, _: &Input) -> Input {
        unreachable!("a replay takes the server's idle steps as they were")
    }

    fn pose(&self, state: &State) -> Pose {
        Shooter.pose(state)
    }

    fn shallow(&self, state: &State) -> Shallow {
        Shooter.shallow(state)
    }
}

#[test]
fn an_honest_fight_with_loss_outages_and_a_move_has_every_applied_input_checked_and_alike() {
    let found = replay(&SHOOTER, &ROUGH.file);
    assert!(found.difference.is_none(), "{:?}", found.difference);
    assert!(matches!(found.ending, Ending::Whole));
    assert_eq!(found.inputs.checked, ROUGH.applied.len() as u64);
    assert_eq!(found.connections, 2);

    let jumps = ROUGH
        .applied
        .windows(2)
        .filter(|pair| pair[0].0 == pair[1].0);
    let skipped: u64 = jumps.map(|pair| pair[1].1 - pair[0].1 - 1).sum();
    assert!(skipped > 50, "the outage cost only {skipped} inputs");
    assert_eq!(found.inputs.skipped, skipped);
    let happened = |kind: fn(&Origin) -> bool| found.changes.iter().any(|it| kind(&it.1));
    assert!(happened(|origin| matches!(origin, Origin::Damage(_))));
    assert!(happened(|origin| *origin == Origin::Idle));
    let warps = |index: usize| ROUGH.applied[index].2.warp;
    assert_ne!(warps(0), warps(ROUGH.applied.len() - 1), "nobody respawned");
}

#[test]
fn a_changed_step_is_caught_at_the_very_input_that_it_first_affects() {
    let (mut connection, mut made) = (1, BTreeMap::new());
    let mut beside_events = Vec::new();
    for (_, record) in records(&ROUGH.file) {
        match record {
            Record::Input(it) => drop(made.insert((connection, it.number.0), it.packed)),
            Record::Relinked => connection += 1,
            Record::Stretch(it) if it.origin != Origin::Continued && !it.checksums.is_empty() => {
                beside_events.extend([it.first.0 - 1, it.first.0].map(|n| (connection, n)));
            }
            _ => {}
        }
    }
    let applied = Vec::from_iter(ROUGH.applied.iter().map(|it| (it.0, it.1)));
    let level = Arc::new(level());
    let chosen = applied.iter().step_by(31).chain(&beside_events);
    for packed in chosen.filter_map(|key| made.get(key)) {
        let setup = Setup::new(Altered(Input::unpack(packed).unwrap()), level.clone()).unwrap();
        let found = replay(&setup, &ROUGH.file).difference;
        let expected = applied.iter().copied().find(|key| made[key] == *packed);
        assert_eq!(
            found.as_ref().map(|it| (it.connection, it.number.0)),
            expected
        );
        if let Some((_, servers, ours)) = found.and_then(|it| it.later) {
            assert!(ours.kills > servers.kills && ours.body == servers.body);
        }
    }
}

#[test]
fn a_client_that_predicts_nothing_and_starts_recording_late_is_checked_all_the_same() {
    let mut options = Options::default();
    options.predict = false;
    let mut arena = Arena::new(options, |_| {});
    arena.play(600);
    let made_before = arena.hero().statistics().inputs_made;
    let fight = Fight::record(arena, |arena| arena.play(1500));
    let found = replay(&SHOOTER, &fight.file);
    assert!(found.difference.is_none());
    assert_eq!(
        found.inputs.recorded,
        fight.statistics.inputs_made - made_before
    );
    assert!(found.inputs.checked > 100, "{:?}", found.inputs);
}

fn hit_on_server(case: &ShotCase) -> Option<myriad_proto::EntityId> {
    match case.fate {
        Fate::Judged(verdict) => match verdict.finding {
            Finding::Player(hit) => Some(hit.id),
            _ => None,
        },
        _ => None,
    }
}

#[test]
fn shots_agree_with_the_clients_own_counts_and_a_short_rewind_is_disputed() {
    let (shots, counts) = (replay(&SHOOTER, &UNFAIR.file).shots, UNFAIR.statistics);
    let count =
        |test: &dyn Fn(&ShotCase) -> bool| shots.iter().filter(|it| test(it)).count() as u64;
    let seen = |case: &ShotCase| case.hit_on_screen().map(|hit| hit.id);
    assert_eq!(count(&|case| case.seen.is_some()), counts.shots);
    assert_eq!(count(&|case| seen(case).is_some()), counts.hits_on_screen);
    let confirmed = count(&|case| seen(case).is_some() && seen(case) == hit_on_server(case));
    assert_eq!(confirmed, counts.hits_confirmed);
    let denied = count(&|case| case.is_disputed() && seen(case).is_some());
    assert!(counts.hits_on_screen > confirmed && denied >= counts.hits_on_screen - confirmed);
    for case in &shots {
        assert_ne!(case.fate, Fate::Unknown);
        assert_eq!(case.confirmed, Vec::from_iter(hit_on_server(case)));
        if let (Fate::Judged(verdict), Some(shot)) = (case.fate, &case.seen) {
            assert!(verdict.moment.from > shot.named.unwrap().from);
        }
    }
}

#[test]
fn on_a_fair_server_a_hit_is_judged_at_the_moment_and_on_the_pose_that_the_screen_showed() {
    let shots = replay(&SHOOTER, &ROUGH.file).shots;
    let exact = shots.iter().filter(|case| match (case.fate, &case.seen) {
        (Fate::Judged(verdict), Some(shot)) => {
            Some(verdict.moment) == shot.named
                && shot.hit.map(Finding::Player) == Some(verdict.finding)
        }
        _ => false,
    });
    let exact = exact.inspect(|case| assert!(!case.is_disputed())).count();
    assert!(exact >= 5, "{exact} of {}", shots.len());
}

#[test]
fn a_recording_holds_no_key_no_token_and_no_game_message() {
    let mut arena = Arena::new(Options::default(), |_| {});
    arena.record(RecordingOptions::default());
    arena.play(500);
    let (password, token) = (b"the studio's own password", arena.people[0].token.clone());
    arena
        .hero()
        .handle_message(ServerMessage::Game(password.into()));
    arena
        .hero()
        .handle_message(ServerMessage::Move(Box::new(Grant {
            login: "192.0.2.1:1".parse().unwrap(),
            certificate_hash: CertificateHash::default(),
            token: token.clone(),
        })));
    let (file, hero) = (arena.finish(), &arena.people[0]);
    let signature = &token.0[token.0.len() - 64..];
    for secret in [&password[..], signature, &hero.secret.0] {
        let holds = |piece: &[u8]| file.windows(8).any(|bytes| bytes == piece);
        assert!(!secret.windows(8).any(holds));
    }
    let message = Record::Message(password.len() as u32);
    assert!(records(&file).iter().any(|(_, record)| *record == message));
}
