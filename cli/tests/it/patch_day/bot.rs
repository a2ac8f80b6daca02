//! A client of either version, which checks all that it can on every frame.

use myriad_client::driver::{Connection, Network, local_time};
use myriad_client::recording::RecordingOptions;
use myriad_client::{Notice, Options, Relink};
use myriad_proto::EntityId;

use super::cluster::Cluster;
use super::game::{Input, Miner, PLAYERS, Quarry, Version};

const INPUTS_BETWEEN_SHOTS: u32 = 5;

/// What the test reads of a bot, whatever its version.
#[derive(Default)]
pub(super) struct Diary {
    pub(super) seat: u8,
    pub(super) miner: Miner,
    /// Its shots whose damage was acknowledged.
    pub(super) hits: Vec<u16>,
    pub(super) moves: usize,
    /// Whether it has the whole row in view. From then on it shoots, and nobody may blink.
    pub(super) sees_all: bool,
}

pub(super) struct Bot<V: Version> {
    pub(super) connection: Connection<Quarry<V>>,
    pub(super) diary: Diary,
    /// The steps with which its present server began, and the most that any has confirmed.
    first_steps: Option<u32>,
    confirmed_steps: u32,
}

impl<V: Version> Bot<V> {
    pub(super) fn join(cluster: &Cluster, seat: u8) -> Self {
        let network = Network::on(cluster.runtime.handle().clone());
        let login = network.log_in::<Quarry<V>>(cluster.grant(EntityId(seat.into())));
        let (link, mut options) = (login.wait().unwrap(), Options::default());
        (options.input_hz, options.send_hz) = (50, 50);
        let welcome = link.welcome().clone();
        let mut connection = Connection::new(link, cluster.setup(), options).unwrap();
        let mut recording = RecordingOptions::default();
        recording.snapshot_hz = 0;
        (connection.client_mut()).start_recording(local_time(), &welcome, recording);
        Self {
            connection,
            diary: Diary {
                seat,
                ..Diary::default()
            },
            first_steps: None,
            confirmed_steps: 0,
        }
    }

    pub(super) fn frame(&mut self, dig: u8) {
        let (seat, diary) = (self.diary.seat, &mut self.diary);
        while let Some(notice) = self.connection.poll().expect("a client was disconnected") {
            match notice {
                Notice::Message(shot) => {
                    assert_ne!(shot, [0, 0], "seat {seat} shot at nobody");
                    diary.hits.push(u16::from_le_bytes([shot[0], shot[1]]));
                }
                Notice::Relinked(cause) => {
                    assert_eq!(cause, Relink::Moved);
                    (diary.moves, self.first_steps) = (diary.moves + 1, None);
                }
                _ => {}
            }
        }
        let client = self.connection.client();
        let statistics = client.statistics();
        assert_eq!(statistics.mispredictions, 0, "seat {seat}");
        assert_eq!(statistics.packets_rejected, 0, "seat {seat}");
        if client.is_playing() {
            diary.miner = *{ *client.state() }.miner();
            let first = *self.first_steps.get_or_insert(diary.miner.steps);
            let confirmed = first + statistics.inputs_applied as u32;
            assert!(confirmed >= self.confirmed_steps, "seat {seat} lost steps");
            self.confirmed_steps = confirmed;
        }
        assert_eq!(diary.miner.wounded_twice, 0, "seat {seat}");
        let view = client.view().unwrap();
        let is_seated = |id| view.get(id).is_some_and(|it| it.pose.warp != 0);
        let sees_all = (1..=PLAYERS.into()).map(EntityId).all(is_seated);
        assert!(sees_all || !diary.sees_all, "somebody blinked at {seat}");
        diary.sees_all = sees_all;

        let shot = (diary.miner.steps / INPUTS_BETWEEN_SHOTS) as u16 * u16::from(sees_all);
        self.connection.frame(|_| Input { seat, shot, dig });
    }

    /// Every other player's shallow state, as it is drawn.
    pub(super) fn others(&self) -> impl Iterator<Item = V::Shallow> {
        let client = self.connection.client();
        let others = client.view().unwrap().entities();
        (others.filter(|other| other.id != client.player())).map(|other| other.fields().unwrap())
    }
}
