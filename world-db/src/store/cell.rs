//! What a store does as one cell among many, beyond what an embedded one needs.

use std::sync::Arc;

use myriad_proto::{EntityId, Pose, Tick, WorldTime};

use super::history::History;
use super::objects::Age;
use super::{GameData, Owner, Role, Store, Tenure};
use crate::query::check_position;
use crate::{Error, Record, Version};

impl Store {
    /// Forgets every player, and takes states of another game from here on.
    pub(crate) fn change_game(&mut self, game: Arc<GameData>) {
        self.config.game = game;
        let first = self.config.rate.tick_at(self.oldest());
        self.history = History::new(&self.config, first);
        while self.history.upcoming().time <= self.clock {
            self.history.close();
        }
    }

    /// Takes on another version of its game. Each player, at each moment, keeps the first
    /// `kept_bytes` of its fields, and the rest are zeroes.
    pub(crate) fn revise_game(&mut self, game: Arc<GameData>, kept_bytes: usize) {
        self.history.revise_game(game.clone(), kept_bytes);
        self.config.game = game;
    }

    pub(crate) fn admit(&mut self, id: EntityId, owner: Owner) -> Result<Tenure, Error> {
        let lapsed = self.upcoming() - self.config.silence;
        self.history.roster.admit(id, owner, lapsed)
    }

    pub(crate) fn owner_of(&self, id: EntityId) -> Option<Owner> {
        self.history.roster.owner_of(id).map(|(owner, _)| owner)
    }

    pub(crate) fn schedule(&mut self, tenure: Tenure, tick: Tick, role: Role) {
        self.history.roster.schedule(tenure, tick, role);
    }

    /// Takes a state whose fields have the schema's size, and says whether it did.
    #[inline]
    pub(crate) fn record(
        &mut self,
        tenure: Tenure,
        time: WorldTime,
        pose: Pose,
        fields: &[u8],
    ) -> bool {
        check_position(pose.position).is_ok()
            && self.history.check_stamp(time).is_ok()
            && self.history.record(tenure, time, pose, fields)
    }

    /// The time of the frame that closes next.
    pub(crate) fn upcoming(&self) -> WorldTime {
        self.history.upcoming().time
    }

    /// The version of this store's copy of an object, expired or not.
    pub(crate) fn version_of(&self, id: EntityId) -> Option<Version> {
        let (stay, _) = self.objects.find(id, Age::Latest(WorldTime(0)))?;
        Some(stay.record.version)
    }

    /// Its copies of objects, as last written.
    pub(crate) fn copies(&self) -> impl Iterator<Item = &Arc<Record>> {
        self.objects.latest()
    }

    /// Replaces or removes this store's copy of an object, from `time` or the next open frame.
    pub(crate) fn place(
        &mut self,
        time: WorldTime,
        id: EntityId,
        copy: Option<(Arc<Record>, bool)>,
    ) -> Result<(), Error> {
        let time = time.max(self.upcoming());
        self.note_reshaping(id, copy.as_ref().map(|(record, _)| &**record));
        match copy {
            Some((record, home)) => {
                self.objects.check_room()?;
                self.objects.insert(time, record, home, false);
            }
            None => self.objects.remove(time, id),
        }
        Ok(())
    }
}
