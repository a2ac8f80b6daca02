//! What only this viewer and its group are told: mates, fields, objects and effects.

use std::collections::BTreeMap;

use myriad_proto::fields::FieldAudience;
use myriad_proto::limits::MAX_GROUP_MEMBERS;
use myriad_proto::snapshot::bulletin::Item;
use myriad_proto::snapshot::{Chunk, DecodeError, FieldBytes, Tier, TileId, Update};
use myriad_proto::{Audience, EntityId, Fraction, GroupId, Pose, Tick, TickRate};

use super::players::Players;
use super::scene::{Scene, SeenObject};
use super::track::{Instant, Track};
use super::{Entity, View};

/// Mates and objects are forgotten after this many seconds without a word of them.
const SILENT_SECONDS: u64 = 5;

/// The most mates that are held. Those who left unheard are among them until they are forgotten.
const MAX_MATES: usize = 4 * MAX_GROUP_MEMBERS;

/// The most objects that are held for one audience.
const MAX_OBJECTS: usize = 1 << 16;

#[derive(Debug)]
struct Mate {
    /// Its fields that are for the group.
    track: Track,
    /// The last gaps between its states. A budget lengthens them all, and a loss only one.
    gaps: [u32; 4],
}

/// One audience's objects.
#[derive(Debug, Default)]
struct Objects {
    held: BTreeMap<EntityId, (Pose, Box<[u8]>)>,
    /// The newest bulletin that spoke of them. An older one could bring back what has gone.
    newest: Tick,
}

#[derive(Debug)]
pub(super) struct Restricted {
    rate: TickRate,
    /// The viewer, and its packed shallow fields.
    own: Option<(EntityId, FieldBytes)>,
    group: Option<GroupId>,
    mates: BTreeMap<EntityId, Mate>,
    /// The viewer's own, and the group's.
    objects: [(Audience, Objects); 2],
    drawn: Instant,
}

impl Restricted {
    pub(super) fn new(rate: TickRate) -> Self {
        Self {
            rate,
            own: None,
            group: None,
            mates: BTreeMap::new(),
            objects: Default::default(),
            drawn: Instant::default(),
        }
    }

    pub(super) fn draw_at(&mut self, drawn: Instant) {
        self.drawn = drawn;
    }

    /// Takes the group that the newest ticket names, and forgets all of any other.
    pub(super) fn set_group(&mut self, group: Option<GroupId>, players: &mut Players) {
        if std::mem::replace(&mut self.group, group) != group {
            (std::mem::take(&mut self.mates).into_keys()).for_each(|id| players.end_mate(id));
            self.objects[1] = Default::default();
        }
    }

    /// Takes a chunk of a bulletin, from the packet of `near`.
    #[inline(never)]
    pub(super) fn take_in(
        &mut self,
        (near, chunk): (Tick, &Chunk),
        players: &mut Players,
        scene: &mut Scene,
    ) -> Result<(), DecodeError> {
        let (audience, tick, items) = chunk.bulletin(near).ok_or(DecodeError::Malformed)?;
        let of_group = match audience {
            Audience::Everyone => return Err(DecodeError::Malformed),
            Audience::Group(group) if Some(group) != self.group => return Ok(()),
            Audience::Group(_) => true,
            Audience::Owner(_) => false,
        };
        let mut effects = Vec::new();
        for item in items {
            match item {
                Item::Member {
                    id,
                    ticks_ago,
                    pose,
                    public_fields,
                    group_fields,
                } => {
                    let tick = Tick(tick.0.saturating_sub(ticks_ago.into()));
                    self.take_mate((id, tick, pose), [public_fields, group_fields], players);
                }
                Item::Left(id) => {
                    if self.mates.get(&id).is_some_and(|it| it.track.newest < tick) {
                        self.mates.remove(&id);
                        players.end_mate(id);
                    }
                }
                Item::Objects {
                    first,
                    last,
                    object,
                } => {
                    let (whose, objects) = &mut self.objects[usize::from(of_group)];
                    *whose = audience;
                    objects.take(tick, [first, last], object);
                }
                Item::Effect(effect) => effects.push(effect),
            }
        }
        if !effects.is_empty() {
            // No near tile has effects, so these two can stand for the two audiences.
            let (tier, x, z) = (Tier::Near, of_group.into(), 0);
            scene.take_effects((TileId { tier, x, z }, chunk.lane), tick, effects);
        }
        Ok(())
    }

    fn take_mate(
        &mut self,
        (id, tick, pose): (EntityId, Tick, Pose),
        fields: [&[u8]; 2],
        players: &mut Players,
    ) {
        if self.mates.len() == MAX_MATES && !self.mates.contains_key(&id) {
            return;
        }
        let beat = Audience::beat_ticks(self.rate);
        let Mate { track, gaps } = self.mates.entry(id).or_insert_with(|| Mate {
            track: Track::default(),
            gaps: [beat; _],
        });
        if tick <= track.newest {
            return;
        }
        gaps.rotate_left(1);
        gaps[0] = (tick.0 - track.newest.0).min(SILENT_SECONDS * u64::from(self.rate.hz())) as u32;
        // A bulletin is not waited for, so it may come with the round after its own.
        track.interval = gaps
            .iter()
            .fold(u32::MAX, |least, gap| least.min(*gap))
            .max(beat)
            + 1;
        let [public, group] = fields.map(FieldBytes::from_slice);
        let update = |fields| Update { id, pose, fields };
        players.update_mate(tick, track.interval, &update(&public));
        track.insert(tick, &update(&group), self.drawn);
    }

    pub(super) fn sweep(&mut self, newest: Tick) {
        let silence = SILENT_SECONDS * u64::from(self.rate.hz());
        let horizon = Tick(newest.0.saturating_sub(silence));
        self.mates.retain(|_, mate| mate.track.newest >= horizon);
        for (_, objects) in &mut self.objects {
            if objects.newest < horizon {
                objects.held.clear();
            }
        }
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = SeenObject<'_>> {
        let [own, shared] = self.objects.each_ref().map(|(_, objects)| &objects.held);
        let ids = (own.keys()).chain(shared.keys().filter(|id| !own.contains_key(id)));
        ids.filter_map(|id| self.object(*id))
    }

    pub(super) fn object(&self, id: EntityId) -> Option<SeenObject<'_>> {
        self.objects.iter().find_map(|(audience, objects)| {
            let (pose, appearance) = objects.held.get(&id)?;
            SeenObject::new(id, *pose, appearance, *audience)
        })
    }

    /// An entity's packed fields: the public ones, those that this viewer may have, and zeroes.
    pub(super) fn field_bytes(&self, entity: &Entity) -> FieldBytes {
        let schema = entity.schema;
        let blank = FieldBytes::from_elem(0, schema.bytes());
        let (mut blended, mut whole) = (blank.clone(), blank.clone());
        let mut overlay = |audience, parts: [&[u8]; 2], fraction: Fraction| {
            let [from, to] = parts.map(|part| {
                let mut packed = blank.clone();
                schema.scatter(audience, part, &mut packed);
                packed
            });
            schema.blend(&from, &to, fraction.min(Fraction::ONE), &mut blended);
            schema.copy(audience, &blended, &mut whole);
        };
        overlay(
            FieldAudience::Everyone,
            entity.fields,
            entity.moment.fraction,
        );
        let track = self.mates.get(&entity.id).map(|mate| &mate.track);
        let around = track.and_then(|it| it.around(self.drawn.minus_ticks(it.lag()), 0));
        if let Some((samples, moment)) = around {
            let parts = samples.map(|sample| &sample.fields[..]);
            overlay(FieldAudience::Group, parts, moment.fraction);
        }
        if let Some((_, own)) = self.own.as_ref().filter(|(id, _)| *id == entity.id) {
            schema.copy(FieldAudience::Group, own, &mut whole);
            schema.copy(FieldAudience::Owner, own, &mut whole);
        }
        whole
    }
}

impl Objects {
    fn take(&mut self, tick: Tick, [first, last]: [EntityId; 2], object: Option<(Pose, &[u8])>) {
        if tick < self.newest || first > last {
            return;
        }
        self.newest = tick;
        while let Some((&id, _)) = self.held.range(first..=last).next() {
            self.held.remove(&id);
        }
        if let Some((pose, appearance)) = object.filter(|_| self.held.len() < MAX_OBJECTS) {
            self.held.insert(last, (pose, appearance.into()));
        }
    }
}

impl View {
    /// The viewer's group, as its player server last said.
    pub fn group(&self) -> Option<GroupId> {
        self.restricted.group
    }

    /// The others in the viewer's group, however far off or hidden, in order of id. Each is also
    /// among the [entities](View::entities).
    pub fn mates(&self) -> impl Iterator<Item = Entity<'_>> {
        let own = self.restricted.own.as_ref().map(|(id, _)| id);
        let others = (self.restricted.mates.keys()).filter(move |id| Some(*id) != own);
        others.filter_map(|id| self.get(*id))
    }

    /// Says who the viewer is. Its restricted fields are read from `shallow`, and need no traffic.
    pub(crate) fn set_own(&mut self, id: EntityId, shallow: &[u8]) {
        self.restricted.own = Some((id, FieldBytes::from_slice(shallow)));
    }
}
