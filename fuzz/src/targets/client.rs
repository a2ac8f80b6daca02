//! A player server and a relay that hold real keys and send anything, against a client and its view.

use myriad_proto::fields::Value;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, Secret, Side};
use myriad_proto::session::{Uplink, Welcome};
use myriad_proto::snapshot::datagram::Report;
use myriad_shooter::{Input, Shooter};
use std::sync::LazyLock;

use crate::cluster::{self, PLAYER_SERVER, RELAY};
use crate::recording::Recording;
use crate::script::{Kind, steps};
use crate::{Target, keys};

pub struct Client;

/// Reads all that a game would draw. Returns how many players there are.
pub(super) fn draw(client: &mut myriad_client::Client<Shooter>) -> usize {
    std::hint::black_box((client.pose(), client.statistics()));
    let view = client.view_mut().unwrap();
    while view.poll_effect().is_some() {}
    std::hint::black_box((view.objects().count(), view.statistics(), view.moment()));
    let mut ids = Vec::new();
    for entity in view.entities() {
        assert!(!ids.contains(&entity.id), "a player is drawn twice");
        ids.push(entity.id);
        std::hint::black_box(entity.field_bytes());
    }
    ids.len()
}

impl Target for Client {
    fn seeds() -> Vec<Vec<u8>> {
        Recording::new().client.seeds()
    }

    fn run(input: &[u8]) -> bool {
        static LOGIN: LazyLock<(Welcome, Secret)> = LazyLock::new(|| {
            let (welcome, _, secret) = cluster::log_in(0, 0);
            (welcome, secret)
        });
        let (welcome, secret) = &*LOGIN;
        let mut client = cluster::client(welcome, secret).unwrap();
        let mut server = Channel::new(welcome.connection, secret, Side::Server);
        let mut relay: Option<Channel> = None;
        let (mut last, mut drawn) = (Vec::new(), 0);
        for step in steps(input) {
            let now = step.now;
            match (step.kind, &mut relay) {
                (Kind::Session, _) => {
                    last = keys::seal(&mut server, step.payload);
                    client.handle_packet(now, PLAYER_SERVER, &mut last.clone());
                }
                (Kind::View, Some(relay)) => {
                    last = keys::seal(relay, step.payload);
                    client.handle_packet(now, RELAY, &mut last.clone());
                }
                (Kind::Raw | Kind::Replay, _) => {
                    let mut packet = match step.kind {
                        Kind::Raw => step.payload.to_vec(),
                        _ => keys::replay(&last, step.payload),
                    };
                    let before = *client.state();
                    client.handle_packet(now, RELAY, &mut packet);
                    assert!(
                        *client.state() == before,
                        "a forged packet changed the player"
                    );
                }
                (Kind::Message, _) => {
                    if let Ok(message) = postcard::from_bytes(step.payload) {
                        client.handle_message(message);
                    }
                }
                _ => {
                    client.advance(now);
                    let packed = step.payload.get(..Input::BYTES);
                    client.input(now, &packed.and_then(Input::unpack).unwrap_or_default());
                    drawn += draw(&mut client);
                    let mut buffer = [0; MAX_PACKET_BYTES];
                    while let Some((_, bytes)) = client.poll_transmit(now, &mut buffer) {
                        receive(&buffer[..bytes], &mut server, &mut relay);
                    }
                }
            }
        }
        drawn > 0 && client.statistics().inputs_applied > 0
    }
}

/// Whatever the client has been told, what it sends must be well formed.
fn receive(packet: &[u8], server: &mut Channel, relay: &mut Option<Channel>) {
    if let Some((id, secret)) = keys::overhear(packet) {
        if relay.as_ref().is_none_or(|relay| relay.connection() != id) {
            *relay = Some(Channel::new(id, &secret, Side::Server));
        }
    } else if let Some(body) = keys::open(server, packet) {
        Uplink::read(&body).unwrap();
    } else if let Some(body) = relay.as_mut().and_then(|relay| keys::open(relay, packet)) {
        Report::read(&body).unwrap();
    }
}
