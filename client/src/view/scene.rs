//! The objects in view, and the effects waiting to be shown.

use std::collections::VecDeque;

use myriad_proto::snapshot::{Appearance, Effect, FieldBytes, Update};
use myriad_proto::{Audience, EntityId, Pose, Tick};
use rustc_hash::{FxHashMap, FxHashSet};

use super::lanes::LaneId;

/// The most effects that wait to be polled. Past it, the oldest are dropped.
const MAX_EFFECTS: usize = 8192;

/// An object, as last heard of.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SeenObject<'a> {
    /// Its id.
    pub id: EntityId,
    /// Where it is, to 1 cm.
    pub pose: Pose,
    /// Its shape, layers and payload.
    pub appearance: Appearance<'a>,
    /// Who else is shown it.
    pub audience: Audience,
}

impl<'a> SeenObject<'a> {
    pub(super) fn new(
        id: EntityId,
        pose: Pose,
        appearance: &'a [u8],
        audience: Audience,
    ) -> Option<Self> {
        let appearance = Appearance::unpack(appearance)?;
        Some(Self {
            id,
            pose,
            appearance,
            audience,
        })
    }
}

#[derive(Debug)]
struct Object {
    lane: LaneId,
    tick: Tick,
    pose: Pose,
    appearance: FieldBytes,
}

impl Object {
    fn seen(&self, id: EntityId) -> Option<SeenObject<'_>> {
        SeenObject::new(id, self.pose, &self.appearance, Audience::Everyone)
    }
}

#[derive(Debug, Default)]
pub(super) struct Scene {
    objects: FxHashMap<EntityId, Object>,
    effects: VecDeque<(Tick, Effect)>,
    /// Chunks of effects already taken: during a change of relay, each comes twice.
    taken: FxHashSet<(LaneId, Tick)>,
    forgotten: Tick,
}

impl Scene {
    pub(super) fn update(&mut self, lane: LaneId, tick: Tick, update: &Update) {
        if self
            .objects
            .get(&update.id)
            .is_none_or(|held| held.tick <= tick)
        {
            let object = Object {
                lane,
                tick,
                pose: update.pose,
                appearance: FieldBytes::from_slice(update.fields),
            };
            self.objects.insert(update.id, object);
        }
    }

    pub(super) fn depart(&mut self, lane: LaneId, id: EntityId) {
        if self.objects.get(&id).is_some_and(|held| held.lane == lane) {
            self.objects.remove(&id);
        }
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = SeenObject<'_>> {
        self.objects.iter().filter_map(|(id, held)| held.seen(*id))
    }

    pub(super) fn object(&self, id: EntityId) -> Option<SeenObject<'_>> {
        self.objects.get(&id)?.seen(id)
    }

    pub(super) fn take_effects(
        &mut self,
        lane: LaneId,
        tick: Tick,
        effects: impl IntoIterator<Item = Effect>,
    ) {
        if tick < self.forgotten
            || self.taken.len() >= 16 * MAX_EFFECTS
            || !self.taken.insert((lane, tick))
        {
            return;
        }
        for effect in effects {
            if self.effects.len() == MAX_EFFECTS {
                self.effects.pop_front();
            }
            let place = self.effects.partition_point(|(held, _)| *held <= tick);
            self.effects.insert(place, (tick, effect));
        }
    }

    pub(super) fn poll_effect(&mut self, drawn: Tick) -> Option<Effect> {
        let due = self.effects.pop_front_if(|(tick, _)| *tick <= drawn);
        due.map(|(_, effect)| effect)
    }

    pub(super) fn forget_effects_before(&mut self, tick: Tick) {
        self.forgotten = tick;
        self.taken.retain(|(_, taken)| *taken >= tick);
        self.effects.retain(|(held, _)| *held >= tick);
    }
}
