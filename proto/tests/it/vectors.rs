//! Holds the code to the byte vectors in `docs/protocol.md`.
//!
//! They were worked out from the text of that page, the sealed ones with OpenSSL's AES-GCM.

use std::time::Duration;

use myriad_proto::collider::{ColliderChanges, ColliderNews, Region};
use myriad_proto::fields::{Fields, Outline};
use myriad_proto::packet::{Channel, Secret, Side};
use myriad_proto::session::*;
use myriad_proto::token::{CertificateHash, Grant, Seat, Token};
use myriad_proto::{
    Collider, ConnectionId, EntityId, Fraction, Grid, InputNumber, Moment, Pose, Position, Solid,
    Tick, TickRate, WorldTime,
};

/// The bytes of every line that starts with `name`, joined.
fn vector(name: &str) -> Vec<u8> {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/protocol.md"))
        .unwrap();
    let blocks = page
        .split("```vectors")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap());
    let lines = blocks
        .flat_map(str::lines)
        .filter_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    let bytes = hex::decode(lines.collect::<String>().replace(' ', "")).unwrap();
    assert!(!bytes.is_empty(), "the page has no vector `{name}`");
    bytes
}

fn written(write: impl FnOnce(&mut [u8]) -> usize) -> Vec<u8> {
    let mut bytes = vec![0; 1200];
    let length = write(&mut bytes);
    bytes[..length].to_vec()
}

myriad_proto::fields! {
    struct Tiny { 1 => a: u8 }
}

const STATUS: Status = Status {
    audit: false,
    state_version: 7,
    sent_at: 1000,
    echo: 2000,
    wish: [1, 0, 0, 0, 0, 0, 0, 0],
};

#[test]
fn reliable_messages_match_the_specification() {
    let game = GameIdentity {
        name: "g".into(),
        version: 1,
        input: Outline::of(Tiny::FIELDS),
        state: Outline::of(Tiny::FIELDS),
        shallow: Outline::default(),
    };
    let hello = Hello {
        protocol: PROTOCOL,
        token: Token(vec![0xaa, 0xbb]),
        game,
    };
    let refusal: Result<Welcome, _> = Err(Refusal::Full);
    let hit = ServerMessage::Hit {
        input: InputNumber(300),
        target: EntityId(7),
    };
    assert_eq!(postcard::to_stdvec(&hello).unwrap(), vector("hello"));
    assert_eq!(postcard::to_stdvec(&refusal).unwrap(), vector("refusal"));
    assert_eq!(postcard::to_stdvec(&hit).unwrap(), vector("hit"));
    let codes = (1..=9).map(|code| DisconnectReason::from_code(code).unwrap().label());
    assert_eq!(
        codes.collect::<Vec<_>>().join(" "),
        "left timed_out replaced full shutdown overrun protocol kicked moved"
    );
}

#[test]
fn a_welcome_matches_the_specification_whatever_a_later_release_appends() {
    let grid = Grid::new([0.0, -1.0], 64.0, 2, 1).unwrap();
    let level = LevelIdentity {
        digest: 5,
        seed: Some(9),
    };
    let mut welcome = Welcome::new(grid, TickRate::new(60).unwrap(), level);
    (welcome.protocol, welcome.player, welcome.seat) = (1, EntityId(7), Seat::Player);
    (welcome.connection, welcome.port, welcome.now) = (ConnectionId(300), 7711, WorldTime(1000));
    (welcome.grace, welcome.state_bytes) = (Duration::from_millis(350), 12);
    let other = Err(Refusal::Other("no".into()));
    for (name, answer) in [("welcome", Ok(welcome)), ("other", other)] {
        assert_eq!(postcard::to_stdvec(&answer).unwrap(), vector(name));
        let later = [vector(name), vec![1, 2, 3]].concat();
        assert_eq!(postcard::from_bytes(&later), Ok(answer));
    }
}

#[test]
fn each_message_matches_the_specification_and_a_later_kind_is_passed_over() {
    let (region, id) = (Region { column: 1, row: -1 }, EntityId(9));
    let pose = Pose {
        position: Position::new(1000, 0, -1000),
        ..Pose::default()
    };
    let changes = ColliderChanges {
        removed: vec![EntityId(8)],
        placed: vec![Collider::new(id, pose, Solid::sphere(1.0))],
    };
    let colliders = ColliderNews {
        version: WorldTime(1000),
        middle: region,
        known: 0x1ff,
        changes: vec![(region, changes)],
        is_last: true,
    };
    let grant = Grant {
        token: Token(vec![0xaa, 0xbb]),
        login: "127.0.0.1:7710".parse().unwrap(),
        certificate_hash: CertificateHash([0xcc; 32]),
    };
    let stretch = Stretch {
        origin: Origin::Damage(EntityId(7)),
        state: vec![5, 0],
        first: InputNumber(300),
        checksums: vec![9],
    };
    let with_hash = [vector("move"), vec![b'c'; 64]].concat();
    for (bytes, message) in [
        (vector("game"), ServerMessage::Game(b"hi".into())),
        (with_hash, ServerMessage::Move(grant.into())),
        (vector("stretch"), ServerMessage::Stretch(stretch.into())),
        (
            vector("colliders"),
            ServerMessage::Colliders(colliders.into()),
        ),
        (vector("stash"), ServerMessage::Stash(vec![0xaa, 0xbb])),
    ] {
        assert_eq!(postcard::to_stdvec(&message).unwrap(), bytes);
        assert!(ServerMessage::read(&bytes[..bytes.len() - 1]).is_err());
        let later = [bytes, vec![1, 2, 3]].concat();
        assert_eq!(ServerMessage::read(&later), Ok(Some(message)));
    }
    assert_eq!(ServerMessage::read(&[99, 1, 2, 3]), Ok(None));
    for (name, message) in [
        ("game", ClientMessage::Game(b"hi".into())),
        ("moving", ClientMessage::Moving),
    ] {
        assert_eq!(postcard::from_bytes(&vector(name)), Ok(message));
    }
}

#[test]
fn sealed_packets_match_the_specification_before_and_after_a_change_of_key() {
    let secret = Secret(std::array::from_fn(|index| index as u8));
    let [mut client, mut server] = [Side::Client, Side::Server]
        .map(|side| Channel::new(ConnectionId(0x1122_3344_5566_7788), &secret, side));
    let seal = |channel: &mut Channel| {
        written(|packet| {
            Channel::body_of(packet)[..2].copy_from_slice(b"hi");
            channel.seal(packet, 2)
        })
    };
    assert_eq!(seal(&mut client), vector("first"));
    let packets: Vec<_> = (0..201).map(|_| seal(&mut server)).collect();
    assert_eq!(packets[200], vector("rotated"));
    assert_eq!(server.open(&mut vector("first")).unwrap().body, b"hi");
    assert_eq!(client.open(&mut vector("rotated")).unwrap().body, b"hi");
}

#[test]
fn what_a_client_sends_matches_the_specification() {
    let seen = Moment {
        from: Tick(0x0102_0304),
        to: Tick(0x0102_0305),
        fraction: Fraction(2048),
    };
    let records = [Some(seen), None].map(|seen| InputRecord {
        dt: Duration::from_millis(10),
        seen,
        input: [5u8, 0],
    });
    let mut writer = InputChain::default();
    let chain = records
        .map(|record| written(|out| writer.write(&record, out)))
        .concat();
    let name = VersionName::of(WorldTime(0x0102_0304 * 1000));
    assert_eq!(written(|out| name.write(out)), vector("name"));
    let range = InputRange {
        head: 2,
        end: 2,
        count: 2,
    };
    for (name, body) in [
        (
            "inputs",
            Uplink::Inputs {
                status: STATUS,
                range,
                chain: &chain,
            },
        ),
        (
            "watch",
            Uplink::Watch {
                status: STATUS,
                position: Position::new(1, 2, -1),
            },
        ),
        ("response", Uplink::Response(9)),
    ] {
        assert_eq!(written(|out| body.write(out)), vector(name));
        assert_eq!(Uplink::read(&vector(name)), Ok(body));
    }
}

#[test]
fn what_a_server_sends_matches_the_specification() {
    let mut history = StateHistory::new(8);
    written(|out| history.write_delta(&[1; 8], 0, out));
    let delta = written(|out| history.write_delta(&[1, 1, 1, 1, 9, 9, 9, 9], 1, out));
    let progress = Progress {
        now: 1000,
        echo: 2000,
        next_input: 3,
        applied: 4,
        received: 5,
        lag_ms: -2,
        revision: 6,
    };
    for (name, body) in [
        (
            "state",
            Downlink::State {
                progress,
                rest: &delta,
            },
        ),
        ("challenge", Downlink::Challenge(9)),
        ("ticket", Downlink::Ticket(&[0xaa, 0xbb])),
    ] {
        assert_eq!(written(|out| body.write(out)), vector(name));
        assert_eq!(Downlink::read(&vector(name)), Ok(body));
    }
}
