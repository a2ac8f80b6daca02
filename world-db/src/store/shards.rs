//! Objects with timed puts, spread over the cells of a grid in one process.

use std::collections::{BTreeMap, BTreeSet};

use myriad_proto::{CellId, EntityId, Grid, WorldTime};

use super::{Store, StoreConfig};
use crate::merge::merge;
use crate::sweep::Sweep;
use crate::{Answer, Condition, Error, Object, Query, Record, Version};

/// A [`Store`] of objects for each cell, with the answers of one. As in a cluster, writes are
/// decided in one place, each cell has copies of what touches it, and a query is split over the
/// cells that it touches and merged.
pub struct Shards {
    grid: Grid,
    records: Store,
    /// Each is made when it is first needed, and its clock is brought up when it is used.
    cells: BTreeMap<CellId, Store>,
    /// Answers for the cells that have had nothing.
    vacant: Store,
}

impl Shards {
    /// Empty, with a clock that reads `start`.
    pub fn new(grid: Grid, config: StoreConfig, start: WorldTime) -> Result<Self, Error> {
        Ok(Self {
            grid,
            records: Store::new(config.clone(), start)?,
            cells: BTreeMap::new(),
            vacant: Store::new(config, start)?,
        })
    }

    /// The newest time that can be asked about.
    pub fn clock(&self) -> WorldTime {
        self.records.clock()
    }

    /// An object, as last written.
    pub fn get(&self, id: EntityId) -> Option<&Record> {
        self.records.get(id)
    }

    /// As [`Store::put_at`].
    pub fn put_at(
        &mut self,
        time: WorldTime,
        id: EntityId,
        object: Object,
        condition: Condition,
    ) -> Result<Version, Error> {
        self.write(time, id, |store| store.put_at(time, id, object, condition))
    }

    /// Moves the clock on to `time`, and removes an object as of then.
    pub fn delete_at(
        &mut self,
        time: WorldTime,
        id: EntityId,
        condition: Condition,
    ) -> Result<Option<Record>, Error> {
        let rule = "a delete's time must not be before the clock";
        Error::require(time >= self.clock(), rule)?;
        let lasts = |record: &&Record| record.object.expires.is_none_or(|end| time < end);
        condition.check(self.get(id).filter(lasts).map(|record| record.version))?;
        self.write(time, id, |store| {
            store.advance(time);
            store.delete(id, Condition::Always)
        })
    }

    /// Makes a write, and copies the versions that it changed to the cells that they concern.
    fn write<T>(
        &mut self,
        time: WorldTime,
        id: EntityId,
        write: impl FnOnce(&mut Store) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if self.grid.cells().len() == 1 {
            return write(&mut self.records);
        }
        let before = self.records.objects.tail(id, time);
        let result = write(&mut self.records)?;
        let (grid, records) = (&self.grid, &self.records);
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        for cell in before.iter().flat_map(|stay| stay.sweep().cells(grid)) {
            shares.entry(cell).or_default();
        }
        for stay in records.objects.tail(id, time) {
            for cell in stay.sweep().cells(grid) {
                shares.entry(cell).or_default().push(stay.clone());
            }
        }
        for (cell, share) in shares {
            let store = self.cells.entry(cell).or_insert_with(|| {
                let store = Store::new(records.config.clone(), records.start);
                store.expect("the same configuration made the first store")
            });
            store.advance(records.clock);
            store.objects.set_tail(id, time, share);
        }
        Ok(result)
    }

    /// Answers a query.
    pub fn query(&mut self, query: &Query) -> Result<Answer, Error> {
        query.validate()?;
        let sweeps = Sweep::all_of(&query.question);
        let cells: BTreeSet<_> = sweeps.flat_map(|sweep| sweep.cells(&self.grid)).collect();
        if cells.is_empty() || self.grid.cells().len() == 1 {
            return self.records.query(query);
        }
        self.vacant.advance(self.records.clock);
        let mut answer = self.vacant.query(query)?;
        for cell in cells {
            if let Some(store) = self.cells.get_mut(&cell) {
                store.advance(self.records.clock);
                answer = merge(&query.question, answer, store.query(query)?)?;
            }
        }
        Ok(answer)
    }
}
