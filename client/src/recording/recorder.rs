//! Collects a client's records until its driver takes them.

use myriad_game::{Colliders, Game, Setup};
use myriad_proto::fields::{Fields, Value};
use myriad_proto::session::{Impact, InputRecord, ServerMessage, Welcome};
use myriad_proto::{EntityId, InputNumber, Moment, Pose, Position, Ray, Rig, WorldTime};

use super::frames::Writer;
use super::records::layout;
use super::{Drawn, Header, Input, Record, Shot, Snapshot};
use crate::pacing::Cadence;
use crate::view::{Entity, View};

/// The most players that one snapshot can hold, whatever their fields.
pub const MAX_SNAPSHOT_PLAYERS: u16 = 400;

/// How many of those closest to its ray a shot holds.
const SHOT_PLAYERS: usize = 8;

/// How much a recording holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecordingOptions {
    /// The most snapshots a second; zero for none. There is at most one a frame.
    pub snapshot_hz: u8,
    /// How many of the nearest players a snapshot holds, up to [`MAX_SNAPSHOT_PLAYERS`].
    pub snapshot_players: u16,
    /// Once this many bytes wait to be taken, records are dropped, and the recording says so.
    pub buffer_bytes: usize,
}

impl Default for RecordingOptions {
    fn default() -> Self {
        Self {
            snapshot_hz: 30,
            snapshot_players: 32,
            buffer_bytes: 4 << 20,
        }
    }
}

#[derive(Debug)]
pub(crate) struct Recorder {
    writer: Writer,
    options: RecordingOptions,
    player: EntityId,
    started: WorldTime,
    /// The latest time that the client was given.
    now: WorldTime,
    snapshots: Option<Cadence>,
    /// Records dropped since the last that was kept.
    dropped: u64,
    /// What a reader has of them. It starts from nothing after a gap or a new connection.
    colliders: Colliders,
}

impl Recorder {
    pub(crate) fn new<G: Game>(
        now: WorldTime,
        world_time: WorldTime,
        setup: &Setup<G>,
        welcome: &Welcome,
        options: RecordingOptions,
    ) -> Self {
        let header = Header {
            game: setup.identity().name.clone(),
            game_version: setup.identity().version,
            input_fields: layout(G::Input::FIELDS),
            state_fields: layout(G::State::FIELDS),
            level_digest: setup.level().digest(),
            level_seed: welcome.level.seed,
            grid: welcome.grid,
            tick_rate: welcome.tick_rate,
            player: welcome.player,
            started_micros: world_time.0,
        };
        Self {
            writer: Writer::new(&header),
            options,
            player: welcome.player,
            started: now,
            now,
            snapshots: (options.snapshot_hz > 0).then(|| Cadence::new(options.snapshot_hz.into())),
            dropped: 0,
            colliders: Colliders::default(),
        }
    }

    pub(crate) fn record(&mut self, record: &Record) {
        let has_room = self.writer.bytes.len() < self.options.buffer_bytes;
        if !(has_room && self.write(record)) {
            self.dropped += 1;
            self.colliders = Colliders::default();
        }
    }

    pub(crate) fn relink(&mut self) {
        self.colliders = Colliders::default();
        self.record(&Record::Relinked);
    }

    /// Brings the recording's colliders up to `newest`. A version is kept whole or not at all.
    pub(crate) fn colliders(&mut self, newest: &Colliders) {
        if newest.version() == self.colliders.version() {
            return;
        }
        if self.writer.bytes.len() >= self.options.buffer_bytes {
            self.dropped += 1;
            return self.colliders = Colliders::default();
        }
        for news in newest.news_since(&self.colliders) {
            self.write(&Record::Colliders(news));
        }
        self.colliders = newest.clone();
    }

    fn write(&mut self, record: &Record) -> bool {
        let time = self.now.since(self.started);
        if self.dropped > 0 {
            let gap = Record::Gap(std::mem::take(&mut self.dropped));
            self.writer.write(time, &gap);
        }
        self.writer.write(time, record)
    }

    pub(crate) fn take(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.writer.bytes)
    }

    pub(crate) fn finish(mut self) -> Vec<u8> {
        self.write(&Record::End);
        self.writer.bytes
    }

    /// Takes a snapshot of the players around `camera`, if one is due.
    pub(crate) fn frame(
        &mut self,
        now: WorldTime,
        own: Option<Pose>,
        camera: Position,
        view: Option<&View>,
    ) {
        self.now = self.now.max(now);
        let Some(cadence) = self.snapshots.as_mut().filter(|it| it.is_due(now)) else {
            return;
        };
        cadence.mark(now);
        let count = self.options.snapshot_players.min(MAX_SNAPSHOT_PLAYERS);
        let distance = |at: Position| at.relative_to(camera).length_squared();
        let others = self.closest(view, count.into(), distance);
        let others = others.iter().map(drawn).collect();
        self.record(&Record::Snapshot(Snapshot { own, others }));
    }

    pub(crate) fn input<I: Value>(
        &mut self,
        number: InputNumber,
        record: &InputRecord<I>,
        predicted: Option<u32>,
    ) {
        let mut packed = vec![0; I::BYTES];
        record.input.pack(&mut packed);
        self.record(&Record::Input(Input {
            number,
            dt: record.dt,
            packed,
            predicted,
        }));
    }

    pub(crate) fn shot(
        &mut self,
        (input, named): (InputNumber, Option<Moment>),
        ray: Ray,
        rig: &Rig,
        view: Option<&View>,
    ) {
        let hit = view.and_then(|view| view.raycast(rig, &ray, Some(self.player)));
        let off_the_ray = |feet: Position| {
            let feet = feet.relative_to(ray.origin);
            let middle = feet.with_y(feet.y + rig.reach() / 2.0);
            let along = middle.dot(ray.direction).max(0.0).min(ray.max_distance);
            middle.distance_squared(ray.direction * along)
        };
        let mut nearby = self.closest(view, SHOT_PLAYERS, off_the_ray);
        let is_left_out = |hit: &Entity| nearby.iter().all(|other| other.id != hit.id);
        nearby.extend(hit.map(|hit| hit.entity).filter(is_left_out));
        self.record(&Record::Shot(Shot {
            input,
            ray,
            named,
            hit: hit.map(|hit| Impact {
                id: hit.entity.id,
                pose: hit.entity.pose,
                hitbox: hit.hitbox,
                distance: hit.distance,
            }),
            nearby: nearby.iter().map(|it| (drawn(it), it.moment)).collect(),
        }));
    }

    /// Only what is named here is kept: a grant to move with holds a token.
    #[cold]
    pub(crate) fn message(&mut self, message: &ServerMessage) {
        self.record(&match message {
            ServerMessage::Game(bytes) => Record::Message(bytes.len() as u32),
            ServerMessage::Hit { input, target } => Record::Hit(*input, *target),
            ServerMessage::Stretch(stretch) => Record::Stretch((**stretch).clone()),
            ServerMessage::Verdict(verdict) => Record::Verdict(**verdict),
            _ => return,
        });
    }

    /// The `count` others of least `distance`, in order.
    fn closest<'a>(
        &self,
        view: Option<&'a View>,
        count: usize,
        distance: impl Fn(Position) -> f32,
    ) -> Vec<Entity<'a>> {
        let Some(view) = view.filter(|_| count > 0) else {
            return Vec::new();
        };
        let others = view.entities().filter(|other| other.id != self.player);
        let rank = |other: Entity| (distance(other.pose.position).to_bits(), other.id);
        let mut ranks = Vec::from_iter(others.map(rank));
        if ranks.len() > count {
            ranks.select_nth_unstable(count);
            ranks.truncate(count);
        }
        ranks.sort_unstable();
        ranks.iter().filter_map(|&(_, id)| view.get(id)).collect()
    }
}

fn drawn(entity: &Entity) -> Drawn {
    Drawn {
        id: entity.id,
        pose: entity.pose,
        tier: entity.tier,
        gliding: entity.gliding,
        fields: entity.field_bytes().to_vec(),
    }
}
