//! The store: one process's entities and their history, with no I/O.

mod arranger;
mod budget;
mod cell;
mod colliders;
mod config;
mod frame;
mod history;
mod object_index;
mod objects;
mod player_index;
mod published;
mod rewind;
mod roster;
mod row;
mod search;
mod shadow;
mod shards;

use std::sync::Arc;
use std::time::Duration;

use myriad_proto::{EntityId, Fraction, Moment, Pose, Tick, WorldTime};

pub use config::{GameData, StoreConfig};
use history::History;
use objects::{Age, Objects};
pub use published::{ClosedFrame, ObjectChange, PlayerView};
use rewind::Rewind;
pub(crate) use roster::{Owner, Tenure};
pub(crate) use row::Role;
use search::Scene;
pub use shards::Shards;

use crate::query::check_position;
use crate::{Answer, Condition, Error, Filter, Object, Query, Question, Record, Version, When};

/// Players, objects and their recent past. It is what each cell of a cluster runs, and a whole
/// database by itself, with no bounds in space. Its clock moves only by [`Store::advance`].
pub struct Store {
    config: StoreConfig,
    history: History,
    objects: Objects,
    changes: Vec<ObjectChange>,
    reshaped: Vec<myriad_proto::collider::Region>,
    start: WorldTime,
    clock: WorldTime,
    writes: u64,
    guessed_poses: u64,
}

/// The present as a cluster sees it: every cell is asked for the same frame.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Present {
    pub(crate) tick: Tick,
    pub(crate) now: WorldTime,
}

impl Store {
    /// An empty store whose clock reads `start`.
    pub fn new(config: StoreConfig, start: WorldTime) -> Result<Self, Error> {
        config.validate()?;
        Ok(Self {
            history: History::new(&config, config.rate.tick_at(start)),
            config,
            objects: Objects::default(),
            changes: Vec::new(),
            reshaped: Vec::new(),
            start,
            clock: start,
            writes: 0,
            guessed_poses: 0,
        })
    }

    /// The newest time that can be asked about. Once it has had players, that is rounded down to
    /// a tick, since where they go after the newest frame is not settled.
    pub fn clock(&self) -> WorldTime {
        self.clock
    }

    /// The oldest.
    pub fn oldest(&self) -> WorldTime {
        self.start.max(self.clock - self.config.history)
    }

    /// The memory that players' frames take.
    pub fn history_bytes(&self) -> usize {
        self.history.heap_bytes()
    }

    pub(crate) fn object_count(&self) -> usize {
        self.objects.len()
    }

    pub(crate) fn take_guessed_poses(&mut self) -> u64 {
        std::mem::take(&mut self.guessed_poses)
    }

    /// Moves the clock on to `time`, closes every frame up to it, and lets objects expire.
    pub fn advance(&mut self, time: WorldTime) {
        let before = self.history.newest().map_or(self.start, |frame| frame.time);
        self.clock = self.clock.max(time);
        self.history
            .skip_toward(self.config.rate.tick_at(self.clock));
        while self.history.upcoming().time <= self.clock.min(WorldTime(u64::MAX - 1)) {
            self.guessed_poses += self.history.close();
        }
        self.changes = self.objects.take_changes(before, self.clock);
        self.objects.forget(self.oldest());
    }

    /// Takes a player's state. It shows in the frames from `time` on that have not yet closed, so
    /// keep the clock a tick or two behind the stamps. Stamps need not fall on ticks.
    pub fn publish(
        &mut self,
        id: EntityId,
        time: WorldTime,
        pose: Pose,
        fields: &[u8],
    ) -> Result<(), Error> {
        check_state(&self.config.game, pose, fields)?;
        self.history.check_stamp(time)?;
        let tenure = match self.history.roster.owner_of(id) {
            Some((_, tenure)) => tenure,
            None => {
                Error::require(self.get(id).is_none(), "an object has this id")?;
                let tenure = self.admit(id, Owner::default())?;
                self.schedule(tenure, Tick(0), Role::Home);
                tenure
            }
        };
        let recorded = self.history.record(tenure, time, pose, fields);
        Error::require(recorded, "a player's stamps must not fall")
    }

    /// Takes a player out of the frames that have not yet closed.
    pub fn withdraw(&mut self, id: EntityId) {
        if let Some((_, tenure)) = self.history.roster.owner_of(id) {
            self.schedule(tenure, Tick(0), Role::Absent);
        }
    }

    /// An object, as last written.
    pub fn get(&self, id: EntityId) -> Option<&Record> {
        let (stay, _) = self.objects.find(id, Age::Latest(self.clock))?;
        Some(&stay.record)
    }

    /// Creates or changes an object, as of the clock.
    pub fn put(
        &mut self,
        id: EntityId,
        object: Object,
        condition: Condition,
    ) -> Result<Version, Error> {
        self.write(self.clock, id, object, condition, false)
    }

    /// Records where an object was at `time`, to the millimetre, and moves the clock on to that.
    /// Since its write before, it has travelled steadily, unless the poses' `warp`s differ. A put
    /// that is older than the object's last becomes a waypoint, if `time` is still in the history.
    pub fn put_at(
        &mut self,
        time: WorldTime,
        id: EntityId,
        object: Object,
        condition: Condition,
    ) -> Result<Version, Error> {
        if self.objects.written(id) > Some(time) {
            self.check_kept(time, self.clock)?;
        }
        let version = self.write(time, id, object, condition, true)?;
        self.advance(time);
        Ok(version)
    }

    fn write(
        &mut self,
        time: WorldTime,
        id: EntityId,
        object: Object,
        condition: Condition,
        glide: bool,
    ) -> Result<Version, Error> {
        object.validate()?;
        let rule = "an embedded store has no storage, so an object cannot be durable";
        Error::require(!object.durable, rule)?;
        Error::require(self.owner_of(id).is_none(), "a player has this id")?;
        let current = self.objects.find(id, Age::Latest(time.max(self.clock)));
        condition.check(current.map(|(stay, _)| stay.record.version))?;
        self.objects.check_room()?;
        self.writes += 1;
        let version = Version(self.writes);
        let record = Arc::new(Record {
            id,
            version,
            object,
        });
        if self.objects.written(id) > Some(time) {
            self.objects.interpose(time, record);
        } else {
            self.objects.insert(time, record, true, glide);
        }
        Ok(version)
    }

    /// Removes an object as of the clock, and returns it.
    pub fn delete(&mut self, id: EntityId, condition: Condition) -> Result<Option<Record>, Error> {
        let record = self.get(id).cloned();
        condition.check(record.as_ref().map(|record| record.version))?;
        self.objects.remove(self.clock, id);
        Ok(record)
    }

    /// Answers a query.
    pub fn query(&self, query: &Query) -> Result<Answer, Error> {
        let (tick, now) = (Tick(u64::MAX), self.clock);
        self.query_in(Present { tick, now }, query)
    }

    pub(crate) fn query_in(&self, present: Present, query: &Query) -> Result<Answer, Error> {
        query.validate()?;
        let (moment, age) = self.resolve(present, query.when)?;
        match query.question {
            Question::Track { id, span } => Ok(self.track(id, moment, span)),
            _ => self
                .scene(moment, age, &query.filter)
                .answer(&query.question),
        }
    }

    fn check_kept(&self, asked: WorldTime, newest: WorldTime) -> Result<WorldTime, Error> {
        let oldest = self.oldest();
        let outside = Error::OutsideHistory {
            asked,
            oldest,
            newest,
        };
        (oldest..=newest)
            .contains(&asked)
            .then_some(asked)
            .ok_or(outside)
    }

    /// The frames and the objects' versions that `when` stands for.
    fn resolve(&self, present: Present, when: When) -> Result<(Moment, Age), Error> {
        let (rate, oldest, newest) = (self.config.rate, self.oldest(), self.clock);
        let settled = match self.history.newest() {
            Some(frame) if !self.history.roster.ids.is_empty() => frame.time,
            _ => newest,
        };
        let kept = |asked| self.check_kept(asked, settled);
        match when {
            When::Now => {
                let tick = present
                    .tick
                    .clamp(rate.tick_at(oldest), rate.tick_at(newest));
                Ok((still(tick), Age::Latest(present.now)))
            }
            When::Time(time) => Ok((rate.moment_at(kept(time)?), Age::At(time))),
            When::Moment(moment) => {
                let from = kept(rate.time_of(moment.from))?;
                let to = kept(rate.time_of(last_tick(moment)))?;
                let reached = if moment.fraction < Fraction::ONE {
                    from
                } else {
                    to
                };
                Ok((moment, Age::At(reached)))
            }
        }
    }

    fn scene<'a>(&'a self, moment: Moment, age: Age, filter: &'a Filter) -> Scene<'a> {
        Scene {
            history: &self.history,
            players: Rewind::new(&self.history, moment),
            objects: &self.objects,
            age,
            filter,
            budget: budget::Budget::default(),
        }
    }

    fn track(&self, id: EntityId, moment: Moment, span: Duration) -> Answer {
        let (rate, filter) = (self.config.rate, Filter::default());
        let end = moment.time(rate).min(self.clock);
        let start = self.oldest().max(end - span);
        let poses = (rate.tick_at(start).0..=rate.tick_at(end).0).filter_map(|tick| {
            let time = Some(rate.time_of(Tick(tick))).filter(|time| *time >= start)?;
            let scene = self.scene(still(Tick(tick)), Age::At(time), &filter);
            Some((time, scene.entity(id)?.pose))
        });
        Answer::Track(poses.collect())
    }
}

fn still(tick: Tick) -> Moment {
    Moment {
        from: tick,
        to: tick,
        fraction: Fraction::ZERO,
    }
}

/// The newest frame that has any weight in `moment`.
pub(crate) fn last_tick(moment: Moment) -> Tick {
    match moment.fraction {
        Fraction::ZERO => moment.from,
        _ => moment.to,
    }
}

#[inline]
pub(crate) fn check_state(game: &GameData, pose: Pose, fields: &[u8]) -> Result<(), Error> {
    let rule = "a state's fields must have the size that the game's schema declares";
    Error::require(fields.len() == game.schema.bytes(), rule)?;
    check_position(pose.position)
}
