use myriad_proto::token::{BootId, CertificateHash, Verifier};

use super::*;

const SECRET: Secret = Secret([3; 32]);

fn at(seconds: u64) -> WorldTime {
    WorldTime::from_millis((1_000 + seconds) * 1000)
}

fn heartbeat(now: WorldTime, server: u16, capacity: usize, players: &[u64]) -> Heartbeat {
    Heartbeat {
        server: ServerId(server),
        boot: BootId(1),
        started: at(0),
        sent: now,
        login: ([127, 0, 0, 1], 4000 + server).into(),
        certificate_hash: CertificateHash([server as u8; 32]),
        admin: ([127, 0, 0, 1], 5000 + server).into(),
        io: "sockets".to_owned(),
        capacity,
        stopping: false,
        has_storage: true,
        players: players.iter().copied().map(EntityId).collect(),
    }
}

fn service(seed: u64) -> JoinService {
    JoinService::new(&SECRET, DEFAULT_TOKEN_LIFETIME, seed)
}

impl JoinService {
    fn hear(&mut self, now: WorldTime, server: u16, capacity: usize, players: &[u64]) {
        let heartbeat = heartbeat(now, server, capacity, players);
        self.handle_heartbeat(now, heartbeat).unwrap();
    }

    fn claims(&mut self, now: WorldTime, player: u64) -> Result<Claims, JoinRefusal> {
        let grant = self.join(now, &JoinRequest::new(EntityId(player)))?;
        Ok(Verifier::new(&SECRET).verify(&grant.token).unwrap())
    }

    fn seat(&mut self, now: WorldTime, player: u64) -> Result<u16, JoinRefusal> {
        self.claims(now, player).map(|claims| claims.server.0)
    }
}

#[test]
fn a_burst_between_heartbeats_fills_servers_in_proportion_to_their_capacity() {
    let mut service = service(0);
    service.hear(at(0), 0, 100, &[901, 902, 903, 904, 905]);
    service.hear(at(0), 1, 300, &[]);
    let mut joined = [5, 0];
    for player in 0..75 {
        joined[usize::from(service.seat(at(0), player).unwrap())] += 1;
    }
    assert_eq!(joined, [20, 60]);
}

#[test]
fn a_seat_counts_once_from_its_token_until_the_player_leaves_or_the_token_expires() {
    let mut service = service(0);
    service.hear(at(0), 0, 2, &[]);
    assert_eq!([1, 2].map(|p| service.seat(at(0), p)), [Ok(0), Ok(0)]);
    service.hear(at(1), 0, 2, &[1]);
    assert_eq!(service.player_servers(at(1))[0].taken, 2);
    assert_eq!(service.seat(at(1), 3), Err(JoinRefusal::Full));
    service.hear(at(2), 0, 2, &[]);
    assert_eq!(service.player_servers(at(2))[0].taken, 1);
    service.hear(at(30), 0, 2, &[]);
    assert_eq!(service.player_servers(at(30))[0].taken, 0);
}

#[test]
fn a_returning_player_goes_to_its_avatar_even_on_a_full_server_through_a_new_instance() {
    let mut service = service(0);
    service.hear(at(0), 0, 100, &[]);
    service.hear(at(0), 1, 3, &[9, 2, 5]);
    assert_eq!(
        [9, 2, 7].map(|p| service.seat(at(0), p).unwrap()),
        [1, 1, 0]
    );
}

#[test]
fn asking_twice_before_logging_in_names_the_same_server() {
    let mut service = service(0);
    service.hear(at(0), 0, 100, &[]);
    service.hear(at(0), 1, 100, &[]);
    assert_eq!(
        [7, 7, 8].map(|p| service.seat(at(0), p).unwrap()),
        [0, 0, 1]
    );
}

#[test]
fn silent_and_stopping_servers_get_nobody() {
    let mut service = service(0);
    assert_eq!(service.seat(at(0), 1), Err(JoinRefusal::NoServer));
    service.hear(at(0), 0, 100, &[1]);
    service.hear(at(4), 1, 100, &[2, 3]);
    assert_eq!(service.seat(at(4), 1), Ok(1));
    let mut last = heartbeat(at(5), 1, 100, &[2, 3]);
    last.stopping = true;
    service.handle_heartbeat(at(5), last).unwrap();
    let overtaken = heartbeat(at(4), 1, 100, &[2, 3]);
    service.handle_heartbeat(at(5), overtaken).unwrap();
    assert_eq!(service.seat(at(5), 2), Err(JoinRefusal::NoServer));
}

#[test]
fn epochs_rise_within_a_microsecond_and_across_instances() {
    let (mut first, mut second) = (service(1), service(2));
    first.hear(at(0), 0, 100, &[]);
    second.hear(at(0), 0, 100, &[]);
    let a = first.claims(at(0), 7).unwrap();
    let b = first.claims(at(0), 7).unwrap();
    let twin = second.claims(at(0), 7).unwrap();
    let c = second.claims(at(0) + Duration::from_millis(1), 7).unwrap();
    assert!(a.epoch < b.epoch && b.epoch < c.epoch);
    assert!(a.nonce != b.nonce && a.nonce != twin.nonce);
}

#[test]
fn a_restarted_server_replaces_its_earlier_run_and_that_run_is_told() {
    let mut service = service(0);
    service.hear(at(0), 0, 1, &[]);
    service.seat(at(0), 1).unwrap();
    let mut restarted = heartbeat(at(1), 0, 1, &[]);
    (restarted.boot, restarted.started) = (BootId(2), at(1));
    service.handle_heartbeat(at(1), restarted).unwrap();
    assert_eq!(
        service.handle_heartbeat(at(1), heartbeat(at(1), 0, 1, &[])),
        Err(HeartbeatError::Superseded(ServerId(0)))
    );
    assert_eq!(service.claims(at(1), 2).unwrap().boot, BootId(2));
}

#[test]
fn a_heartbeat_from_long_ago_is_refused() {
    let sent = heartbeat(at(0), 0, 1, &[4]);
    let replayed = service(0).handle_heartbeat(at(60), sent);
    assert_eq!(
        replayed,
        Err(HeartbeatError::Stale(Duration::from_secs(60)))
    );
}

#[test]
fn a_server_without_storage_gets_only_the_players_that_it_holds() {
    let mut service = service(0);
    service.hear(at(0), 0, 100, &[7]);
    service.hear(at(0), 1, 100, &[8, 9, 10]);
    assert_eq!(service.seat(at(0), 1), Ok(0));
    let mut ailing = heartbeat(at(1), 0, 100, &[7]);
    ailing.has_storage = false;
    service.handle_heartbeat(at(1), ailing).unwrap();
    assert_eq!(
        [1, 2, 7].map(|id| service.seat(at(1), id)),
        [1, 1, 0].map(Ok)
    );
    service.hear(at(2), 0, 100, &[7]);
    assert_eq!(service.seat(at(2), 1), Ok(1));
}
