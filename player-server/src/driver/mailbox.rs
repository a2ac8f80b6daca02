//! The two bounded ways into a worker: commands from tokio, and packets from other workers.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use myriad_net::udp::{Peer, Waker};
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::session::{ClientMessage, DisconnectReason};
use myriad_proto::ticket::RelayEntry;
use myriad_proto::{ConnectionId, EntityId, Epoch};
use myriad_world_db::grpc::Layout;
use tokio::sync::mpsc;

/// Past this, sessions wait, and QUIC's flow control holds their clients back.
const MAX_COMMANDS: usize = 256;

/// 10 ms of a full worker's packets. Past this they are dropped, and later ones repeat their inputs.
const MAX_FORWARDED: usize = 1024;

pub(super) enum Command {
    Message(ConnectionId, ClientMessage),
    Disconnect(ConnectionId, DisconnectReason),
    Kick(EntityId),
    Supersede(EntityId, Epoch),
    Drain,
    Fleet(Arc<(Layout, Vec<RelayEntry>)>),
}

/// A packet that arrived on another worker's queue.
pub(super) struct Forwarded {
    pub(super) from: Peer,
    pub(super) length: usize,
    pub(super) bytes: [u8; MAX_PACKET_BYTES],
}

/// The senders' end.
pub(super) struct Mailbox {
    commands: mpsc::Sender<Command>,
    packets: SyncSender<Forwarded>,
    waker: Waker,
}

/// The worker's end.
pub(super) struct Mail {
    pub(super) commands: mpsc::Receiver<Command>,
    pub(super) packets: Receiver<Forwarded>,
}

pub(super) fn new(waker: Waker) -> (Mailbox, Mail) {
    let (to_commands, commands) = mpsc::channel(MAX_COMMANDS);
    let (to_packets, packets) = sync_channel(MAX_FORWARDED);
    (
        Mailbox {
            commands: to_commands,
            packets: to_packets,
            waker,
        },
        Mail { commands, packets },
    )
}

impl Mailbox {
    pub(super) fn wake(&self) {
        self.waker.wake();
    }

    pub(super) async fn command(&self, command: Command) {
        // A worker that has stopped needs no commands.
        let _ = self.commands.send(command).await;
        self.wake();
    }

    /// Neither locks nor allocates. Returns whether there was room.
    pub(super) fn forward(&self, packet: &[u8], from: &Peer) -> bool {
        let mut forwarded = Forwarded {
            from: *from,
            length: packet.len(),
            bytes: [0; _],
        };
        forwarded.bytes[..packet.len()].copy_from_slice(packet);
        let has_room = self.packets.try_send(forwarded).is_ok();
        self.wake();
        has_room
    }
}
