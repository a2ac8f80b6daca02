//! Tests that hand a relay damaged bytes, behind the encryption.

use std::net::SocketAddr;
use std::time::Duration;

use myriad_proto::glam::Vec3;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, Secret, Side};
use myriad_proto::snapshot::datagram::{Handshake, agree};
use myriad_proto::snapshot::link::{LinkId, Subscriptions};
use myriad_proto::snapshot::{Tier, TileId, Tiling, ViewSettings};
use myriad_proto::ticket::{Holder, Issuer, RelayEntry, SiteId, Ticket, Viewer, Wish};
use myriad_proto::{ConnectionId, EntityId, Epoch, Grid, Position, ServerId, TickRate, WorldTime};
use rand::{Rng, SeedableRng};

use crate::{Counters, Packets, Relay, RelayConfig};

const CLIENT: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 1);
const CONNECTION: ConnectionId = ConnectionId(1);
const SECRET: Secret = Secret([1; 32]);
const SOURCE: LinkId = LinkId(0);

fn tiling() -> Tiling {
    let grid = Grid::new([0.0; 2], 100.0, 2, 2).expect("a small grid");
    Tiling::new(grid, TickRate::default(), ViewSettings::default()).expect("the defaults")
}

/// A relay with one viewer, and that viewer's end of the channel.
fn connected(now: WorldTime) -> Option<(Relay, Channel)> {
    let (id, site, grid) = (ServerId(0), SiteId(0), *tiling().grid());
    let mut relay = Relay::new(RelayConfig::new(id, SECRET, SECRET, tiling()));
    relay.connect_source(SOURCE, grid.cells());
    let viewer = Viewer {
        group: None,
        player: EntityId(1),
        epoch: Epoch(1),
        position: Position::default(),
        velocity: Vec3::ZERO,
        wish: Wish {
            view: true,
            ..Wish::default()
        },
    };
    let issuer = Issuer::new(
        &SECRET,
        grid,
        &[RelayEntry {
            id,
            site,
            address: CLIENT,
        }],
    );
    let ticket = Ticket::read(&issuer.issue(now, &viewer, &mut Holder::default())?).ok()?;
    let (random, mut replies) = ([0; 16], Packets::default());
    let mut greet = |answer, replies: &mut Packets| {
        let mut packet = [0; MAX_PACKET_BYTES];
        let hello = Handshake::Hello {
            random,
            answer,
            ticket: &ticket.sealed,
        };
        let bytes = hello.write(CONNECTION, &mut packet).unwrap_or(0);
        relay.handle_packet(now, CLIENT, &mut packet[..bytes], replies);
    };
    greet(None, &mut replies);
    let Handshake::Cookie(cookie) = Handshake::read(replies.drain().next()?.1).ok()? else {
        return None;
    };
    let (secret, proof) = agree(&ticket.secret, &random, &cookie);
    greet(Some((cookie, proof)), &mut replies);
    Some((relay, Channel::new(CONNECTION, &secret, Side::Client)))
}

/// Reads `input` as pieces, each after a byte of length, and gives a relay each as a packet, as a
/// viewer's sealed report, as a source's frame and as a child's subscriptions.
fn feed(mut input: &[u8]) -> Counters {
    let (mut now, mut out) = (WorldTime::from_millis(1000), Packets::default());
    let (mut relay, mut channel) = connected(now).expect("an honest handshake succeeds");
    while let Some(&length) = input.split_off_first()
        && let Some(piece) = input.split_off(..usize::from(length))
    {
        now += Duration::from_millis(length.into());
        relay.handle_packet(now, CLIENT, &mut piece.to_vec(), &mut out);
        let mut packet = [0; MAX_PACKET_BYTES];
        Channel::body_of(&mut packet)[..piece.len()].copy_from_slice(piece);
        let bytes = channel.seal(&mut packet, piece.len());
        relay.handle_packet(now, CLIENT, &mut packet[..bytes], &mut out);
        // Refusals are the expected outcome; only a panic is a finding.
        let _ = relay.handle_frame(now, SOURCE, piece);
        let _ = relay.handle_child(LinkId(1), piece);
        relay.advance(now, &mut out);
        while relay.poll_child_frame().is_some() || relay.poll_subscriptions().is_some() {}
        out.drain().for_each(drop);
    }
    *relay.counters()
}

#[test]
fn damaged_reports_frames_and_subscriptions_never_panic_a_relay() {
    let tile = TileId {
        tier: Tier::Near,
        x: 1,
        z: 1,
    };
    let (tiling, changes) = (
        tiling().fingerprint(),
        vec![(tile, true), (tile, false), (tile, true)],
    );
    let report = vec![1, 0xac, 2, 13, 100, 1, 5, 1, 0, 0, 0, 0, 1, 0, 1, 1, 0];
    let keyframe = vec![0, 0, 4, 100, 0, 1, 1, 0, 4, 3, 1, 1, 28, 0, 4, 3, 1, 1, 28];
    let delta = vec![0, 0, 4, 101, 0, 1, 1, 1, 4, 3, 1, 1, 56];
    let owners_bulletin = vec![2, 0, 4, 2, 1, 1, 8, 7, 100, 0, 0x3f, 2, 1, 1, 4];
    let pieces = [
        report,
        keyframe,
        delta,
        owners_bulletin,
        Subscriptions::of_tiles(tiling, changes).to_bytes(),
    ];
    let (mut rng, mut repairs) = (rand_chacha::ChaCha8Rng::seed_from_u64(1), 0);
    for _ in 0..1500 {
        let mut input = Vec::new();
        for _ in 0..60 {
            let mut piece = pieces[rng.random_range(0..pieces.len())].clone();
            for _ in 0..rng.random_range(0..3) {
                let place = rng.random_range(0..piece.len());
                piece[place] = rng.random::<u8>() >> rng.random_range(0..8);
            }
            input.push(piece.len() as u8);
            input.extend(piece);
        }
        repairs += feed(&input).repairs;
    }
    assert!(
        repairs > 100,
        "the pieces reach as far as a repair: {repairs}"
    );
}
