//! What is read on the way into a match. The first byte of an input says which message it is.

use myriad_fleet::join::{DEFAULT_TOKEN_LIFETIME, Heartbeat, JoinRequest, JoinService};
use myriad_game::Colliders;
use myriad_game::host::Assembly;
use myriad_proto::collider::{Collider, ColliderChanges, ColliderNews, Region};
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::session::{Hello, Refusal, Welcome};
use myriad_proto::terms::Terms;
use myriad_proto::ticket::{Checker, Ticket};
use myriad_proto::token::{BootId, CertificateHash, Claims, Grant, Verifier};
use myriad_proto::{EntityId, Epoch, Pose, ServerId, Solid};

use super::client::draw;
use crate::Target;
use crate::cluster::{self, PLAYER_SERVER, RELAY, SECRET, START};

pub struct Login;

/// Gives `None` for a message that is refused.
type Reader = fn(&[u8]) -> Option<()>;

const READERS: [Reader; 8] = [
    hello, claims, welcome, heartbeat, ticket, grant, terms, colliders,
];

fn genuine_claims() -> Claims {
    cluster::claims(0, 0)
}

fn hello(bytes: &[u8]) -> Option<()> {
    let hello: Hello = postcard::from_bytes(bytes).ok()?;
    let (_, admission) = cluster::gate()
        .admit(START, &hello, SECRET, |_| true)
        .ok()?;
    assert_eq!(
        *admission.claims(),
        genuine_claims(),
        "a forged token was accepted"
    );
    Some(())
}

/// Any claims, signed with the real key.
fn claims(bytes: &[u8]) -> Option<()> {
    let claims: Claims = postcard::from_bytes(bytes).ok()?;
    let (mut gate, hello) = (cluster::gate(), cluster::hello(&claims)?);
    let (_, admission) = gate.admit(START, &hello, SECRET, |_| true).ok()?;
    assert_eq!(*admission.claims(), claims);
    assert!(claims.expires > START, "an expired token was accepted");
    assert!(
        gate.admit(START, &hello, SECRET, |_| true).is_err(),
        "a token was accepted twice"
    );
    let mut worker = cluster::worker();
    worker.join(START, admission);
    worker.advance(START + DEFAULT_TOKEN_LIFETIME);
    Some(())
}

fn welcome(bytes: &[u8]) -> Option<()> {
    let answer: Result<Welcome, Refusal> = postcard::from_bytes(bytes).ok()?;
    let welcome = answer.map_err(|refusal| refusal.to_string()).ok()?;
    let mut client = cluster::client(&welcome, &SECRET).ok()?;
    let now = START + DEFAULT_TOKEN_LIFETIME;
    client.advance(now);
    draw(&mut client);
    client
        .poll_transmit(now, &mut [0; MAX_PACKET_BYTES])
        .map(drop)
}

/// Any heartbeat, beside a genuine one.
fn heartbeat(bytes: &[u8]) -> Option<()> {
    let mut service = JoinService::new(&SECRET, DEFAULT_TOKEN_LIFETIME, 1);
    service
        .handle_heartbeat(START, genuine_heartbeat(0))
        .unwrap();
    service
        .handle_heartbeat(START, postcard::from_bytes(bytes).ok()?)
        .ok()?;
    for player in [1, 2, 3].map(EntityId) {
        let grant = service.join(START, &JoinRequest::new(player)).ok()?;
        assert_eq!(
            Verifier::new(&SECRET).verify(&grant.token).unwrap().player,
            player
        );
    }
    Some(())
}

fn genuine_heartbeat(server: u16) -> Heartbeat {
    Heartbeat {
        server: ServerId(server),
        boot: BootId(1),
        started: START,
        sent: START,
        login: PLAYER_SERVER,
        certificate_hash: CertificateHash::default(),
        admin: PLAYER_SERVER,
        io: "xdp".to_owned(),
        capacity: 1000,
        stopping: false,
        has_storage: true,
        players: vec![EntityId(1), EntityId(7)],
    }
}

fn ticket(bytes: &[u8]) -> Option<()> {
    let ticket = Ticket::read(bytes).ok()?;
    assert!(
        Checker::new(&SECRET).open(&ticket.sealed).is_err(),
        "a forged ticket was accepted"
    );
    Some(())
}

fn grant(bytes: &[u8]) -> Option<()> {
    let grant: Grant = serde_json::from_slice(bytes).ok()?;
    let claims = Verifier::new(&SECRET).verify(&grant.token).ok()?;
    assert_eq!(claims, genuine_claims(), "a forged token was accepted");
    Some(())
}

fn genuine_terms() -> Terms {
    let terms = Terms::default().with_game(cluster::SETUP.identity(), 1);
    terms.with_rig(cluster::SETUP.rig())
}

/// Any terms, with their outlines and rig, against a genuine player server's.
fn terms(bytes: &[u8]) -> Option<()> {
    let (ours, theirs) = (genuine_terms(), Terms::read(bytes).ok()?);
    let verdict = ours.admit(&theirs).map_err(|reason| reason.to_string());
    let reverse = theirs.admit(&ours);
    assert_eq!(verdict.is_ok(), reverse.is_ok(), "only one end agrees");
    verdict.ok().map(drop)
}

/// Any run of collider news. The `client` target's game passes them over.
fn colliders(mut bytes: &[u8]) -> Option<()> {
    let (mut assembly, mut newest) = (Assembly::default(), None::<Colliders>);
    while let Ok((news, rest)) = postcard::take_from_bytes::<ColliderNews>(bytes) {
        let known = newest.as_ref().unwrap_or(Colliders::UNKNOWN);
        (newest, bytes) = (assembly.take(known, &news).or(newest), rest);
    }
    newest.map(drop)
}

fn genuine_news() -> ColliderNews {
    let ball = Collider::new(EntityId(1), Pose::default(), Solid::sphere(1.0));
    let middle = Region::of(ball.position);
    ColliderNews {
        version: START,
        middle,
        known: 0x1ff,
        changes: vec![(middle, ColliderChanges::between(&[], &[ball]))],
        is_last: true,
    }
}

impl Target for Login {
    fn seeds() -> Vec<Vec<u8>> {
        let hello = cluster::hello(&genuine_claims()).unwrap();
        let ticket: Ticket = Ticket {
            epoch: Epoch(1),
            issued: START,
            relay: ServerId(0),
            address: RELAY,
            secret: SECRET,
            probes: vec![(Default::default(), RELAY)],
            sealed: vec![1; 60],
            group: None,
        };
        let grant = Grant {
            token: hello.token.clone(),
            login: PLAYER_SERVER,
            certificate_hash: CertificateHash::default(),
        };
        let messages = [
            postcard::to_stdvec(&hello).unwrap(),
            postcard::to_stdvec(&genuine_claims()).unwrap(),
            postcard::to_stdvec(&Ok::<_, Refusal>(cluster::log_in(0, 0).0)).unwrap(),
            postcard::to_stdvec(&genuine_heartbeat(1)).unwrap(),
            postcard::to_stdvec(&ticket).unwrap(),
            serde_json::to_vec(&grant).unwrap(),
            genuine_terms().to_string().into_bytes(),
            postcard::to_stdvec(&genuine_news()).unwrap(),
        ];
        (0..)
            .zip(messages)
            .map(|(reader, message)| [vec![reader], message].concat())
            .collect()
    }

    fn run(input: &[u8]) -> bool {
        input.split_first().is_some_and(|(&reader, bytes)| {
            READERS[usize::from(reader) % READERS.len()](bytes).is_some()
        })
    }
}
