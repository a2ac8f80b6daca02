//! Which cells a request goes to.

use myriad_proto::rig::MAX_RIG_REACH_METRES;
use myriad_proto::{CellId, EntityId};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::Router;
use crate::limits::MAX_AREA_TARGETS;
use crate::mail::registrar;
use crate::sweep::Sweep;
use crate::{Answer, EntityKind, Query, Question, Request, When};

type Cells = SmallVec<[CellId; 4]>;

/// Where players were lately hit, so that the damage that follows need not ask every cell.
#[derive(Default)]
pub(super) struct Sightings {
    recent: FxHashMap<EntityId, CellId>,
    older: FxHashMap<EntityId, CellId>,
}

impl Sightings {
    pub(super) fn note(&mut self, cell: CellId, answer: &Answer, area: bool) {
        let mut note = |kind, id| {
            if kind == EntityKind::Player {
                if self.recent.len() >= MAX_AREA_TARGETS {
                    std::mem::swap(&mut self.recent, &mut self.older);
                    self.recent.clear();
                }
                self.recent.insert(id, cell);
            }
        };
        match answer {
            Answer::Hit(Some(hit)) => note(hit.kind, hit.id),
            Answer::Hits(hits) => hits.iter().for_each(|hit| note(hit.kind, hit.id)),
            Answer::EachHit(hits) => hits.iter().flatten().for_each(|hit| note(hit.kind, hit.id)),
            Answer::Entities(found) if area => found.iter().for_each(|one| note(one.kind, one.id)),
            Answer::Outlines(found) => (found.iter().filter(|one| one.solid.is_none()))
                .for_each(|one| note(EntityKind::Player, one.id)),
            _ => {}
        }
    }

    fn of(&self, id: EntityId) -> Option<CellId> {
        self.recent.get(&id).or(self.older.get(&id)).copied()
    }
}

impl Router {
    /// The cells to ask, and whether that is only a guess at where an event's target is.
    pub(super) fn cells_for(&self, request: &Request) -> (Cells, bool) {
        let grid = &self.config.grid;
        match request {
            Request::Query(query) => (self.cells_of_query(query), false),
            Request::Get(id) | Request::Put { id, .. } | Request::Delete { id, .. } => {
                (smallvec![registrar(grid, *id)], false)
            }
            Request::Stash(request) => {
                let keeper = request.object().map(|id| registrar(grid, id));
                (smallvec![keeper.unwrap_or_else(|| self.any_cell())], false)
            }
            Request::Event { target, .. } if let Some(cell) = self.sightings.of(*target) => {
                (smallvec![cell], true)
            }
            Request::Event { .. } | Request::AreaEvent { .. } => (grid.cells().collect(), false),
        }
    }

    /// Another cell each time, and if there is one, a cell whose server can be reached.
    fn any_cell(&self) -> CellId {
        let (routes, first) = (
            &self.links.routes,
            registrar(&self.config.grid, EntityId(self.last_call)),
        );
        let mut cells = (first.0..routes.len() as u32).chain(0..first.0);
        let is_up = |cell: &u32| {
            routes[*cell as usize].is_some_and(|route| self.links.all[route.link as usize].up)
        };
        cells.find(is_up).map_or(first, CellId)
    }

    /// A player may stand a margin outside its home, and a blend may carry it a margin farther, or
    /// several when it extrapolates.
    fn cells_of_query(&self, query: &Query) -> Cells {
        let grid = &self.config.grid;
        let body = match (&query.question, &self.config.game) {
            (Question::Entity(_) | Question::Track { .. }, _) => return grid.cells().collect(),
            (
                Question::Within { .. } | Question::WithinBox { .. } | Question::Nearest { .. },
                _,
            ) => 0.0,
            (_, Some(game)) => game.rig.reach(),
            (_, None) => MAX_RIG_REACH_METRES,
        };
        let margins = match query.when {
            When::Now => 1.0,
            When::Time(_) => 2.0,
            When::Moment(moment) => moment.fraction.to_f32().max(2.0),
        };
        let reach = body + margins * self.config.margin_metres;
        let mut cells = Cells::new();
        for sweep in Sweep::all_of(&query.question) {
            cells.extend(sweep.grown(reach).cells(grid));
            if cells.len() > 2 * grid.cells().len() {
                cells.sort_unstable();
                cells.dedup();
            }
        }
        cells.sort_unstable();
        cells.dedup();
        if cells.is_empty() {
            cells.push(CellId(0));
        }
        cells
    }
}
