//! The leader's core: it decides which world server has each cell.
//!
//! A move costs a cell its history, and its queries a moment, so a cell moves only when its owner
//! is gone or leaving, when a server has nothing to do, or when its owner is overloaded.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_proto::token::BootId;
use myriad_proto::{CellId, Epoch, ServerId, WorldTime};
use serde::{Deserialize, Serialize};

use crate::{Member, Membership, Owner};

/// How busy a world server may be before it loses a cell, unless the configuration says otherwise.
pub const DEFAULT_OVERLOAD_PERCENT: u32 = 70;

/// How long after a move both servers' reports are still not to be trusted.
const SETTLING: Duration = Duration::from_secs(10);

/// The least by which a move must lower the busier server's load, as a share of that load.
const WORTHWHILE: f64 = 0.1;

/// What a world server reports to the leader.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Workload {
    /// The share of its one core that it uses.
    pub busy_percent: u32,
    /// The players in each of its cells.
    pub players: Vec<(CellId, u32)>,
}

impl Workload {
    /// From its parts.
    pub const fn new(busy_percent: u32, players: Vec<(CellId, u32)>) -> Self {
        Self {
            busy_percent,
            players,
        }
    }
}

/// One run of a world server owning a cell. A restarted server must be given its cells anew, so that
/// the run before it is fenced out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Tenure {
    server: ServerId,
    boot: BootId,
    epoch: Epoch,
    /// The owner before, if it was still running. A new owner may never have seen it in office.
    predecessor: Option<ServerId>,
}

impl Tenure {
    fn is_of(&self, member: &Member) -> bool {
        member.is_world_server() && (member.id, member.boot) == (self.server, self.boot)
    }
}

/// What the leader has decided. Each entry is a run of cells that have one tenure.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Assignment {
    runs: Vec<(u16, Tenure)>,
}

impl Assignment {
    fn from_cells(cells: &[Tenure]) -> Self {
        let runs = cells.chunk_by(PartialEq::eq);
        let runs = runs.flat_map(|run| run.chunks(u16::MAX.into()));
        Self {
            runs: runs.map(|run| (run.len() as u16, run[0])).collect(),
        }
    }

    fn cells(&self) -> impl Iterator<Item = Tenure> {
        let runs = self.runs.iter();
        runs.flat_map(|&(length, tenure)| std::iter::repeat_n(tenure, length.into()))
    }

    /// How many cells it covers.
    pub fn cell_count(&self) -> usize {
        self.runs.iter().map(|run| usize::from(run.0)).sum()
    }

    /// `members`, with the cells that they own.
    pub fn membership(&self, members: Vec<Member>) -> Membership {
        let mut membership = Membership::new(members, []);
        for (cell, tenure) in (0..).map(CellId).zip(self.cells()) {
            if membership.members.iter().any(|member| tenure.is_of(member)) {
                let Tenure { server, epoch, .. } = tenure;
                membership.owners.insert(cell, Owner { server, epoch });
                (membership.predecessors).extend(tenure.predecessor.map(|server| (cell, server)));
            }
        }
        membership
    }
}

/// Plans moves. A new leader starts with a new one.
#[derive(Debug)]
pub struct Planner {
    overload_percent: u32,
    /// The players last reported in each cell, which outlasts the server that reported them.
    players: Vec<u32>,
    busy_percent: BTreeMap<ServerId, u32>,
    last_move: BTreeMap<ServerId, WorldTime>,
}

/// A plan in the making. Servers are named by their place in `servers`.
struct Draft<'a> {
    servers: Vec<&'a Member>,
    owners: Vec<Option<usize>>,
    /// An empty cell weighs one, so that empty cells are shared evenly too.
    weights: Vec<u64>,
}

impl Draft<'_> {
    fn cells_of(&self, server: usize) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.owners.len()).filter(move |&cell| self.owners[cell] == Some(server))
    }

    fn totals(&self) -> Vec<u64> {
        let mut totals = vec![0; self.servers.len()];
        for (owner, weight) in self.owners.iter().zip(&self.weights) {
            owner.inspect(|&server| totals[server] += weight);
        }
        totals
    }

    fn fair_share(&self) -> u64 {
        let total: u64 = self.weights.iter().sum();
        total.div_ceil(self.servers.len() as u64)
    }

    /// Gives out the cells that have no owner, in runs of neighbours.
    fn house_orphans(&mut self) {
        let (share, mut totals, mut taker) = (self.fair_share(), self.totals(), None);
        for (owner, weight) in self.owners.iter_mut().zip(&self.weights) {
            if owner.is_none() {
                let lightest = || (0..totals.len()).min_by_key(|&server| totals[server]);
                taker = taker
                    .filter(|&server: &usize| totals[server] + weight <= share)
                    .or_else(lightest);
                *owner = taker.inspect(|&server| totals[server] += weight);
            }
        }
    }

    /// Gives each server that has no cell some from the heaviest, while that evens things out.
    fn employ_idlers(&mut self) {
        let mut totals = self.totals();
        for idler in (0..totals.len())
            .filter(|&s| totals[s] == 0)
            .collect::<Vec<_>>()
        {
            loop {
                let spare = (0..self.owners.len()).filter_map(|cell| {
                    let giver = self.owners[cell]?;
                    let helps = totals[idler] + self.weights[cell] < totals[giver];
                    helps.then_some((totals[giver], cell, giver))
                });
                let Some((_, cell, giver)) = spare.max() else {
                    break;
                };
                totals[giver] -= self.weights[cell];
                totals[idler] += self.weights[cell];
                self.owners[cell] = Some(idler);
            }
        }
    }
}

impl Planner {
    /// For a grid of `cells`. A server that is `overload_percent` busy is overloaded.
    pub fn new(cells: usize, overload_percent: u32) -> Self {
        Self {
            overload_percent,
            players: vec![0; cells],
            busy_percent: BTreeMap::new(),
            last_move: BTreeMap::new(),
        }
    }

    /// Takes a world server's report.
    pub fn handle_workload(&mut self, server: ServerId, workload: &Workload) {
        self.busy_percent.insert(server, workload.busy_percent);
        for &(cell, players) in &workload.players {
            if let Some(known) = self.players.get_mut(cell.0 as usize) {
                *known = players;
            }
        }
    }

    /// What should replace `current`, and how many cells that moves; or `None` if it will do.
    pub fn plan(
        &mut self,
        now: WorldTime,
        members: &[Member],
        current: &Assignment,
    ) -> Option<(Assignment, usize)> {
        let servers = members
            .iter()
            .filter(|m| m.is_world_server() && !m.draining);
        let servers = Some(Vec::from_iter(servers)).filter(|servers| !servers.is_empty())?;
        let before: Vec<_> = current.cells().collect();
        let owner_of = |cell: usize| {
            let tenure = before.get(cell)?;
            servers.iter().position(|member| tenure.is_of(member))
        };
        let owners: Vec<_> = (0..self.players.len()).map(owner_of).collect();
        let mut draft = Draft {
            weights: self.players.iter().map(|&n| u64::from(n) + 1).collect(),
            owners: owners.clone(),
            servers,
        };
        draft.house_orphans();
        draft.employ_idlers();
        if draft.owners == owners {
            self.relieve(now, &mut draft)?;
        }

        // World time keeps epochs rising even if etcd loses everything that it held.
        let highest = before.iter().map(|tenure| tenure.epoch.0).max();
        let epoch = Epoch(now.0.max(highest.unwrap_or(0).saturating_add(1)));
        let mut moves = 0;
        let mut tenure_of = |cell: usize| {
            if draft.owners[cell] == owners[cell] {
                return Some(before[cell]);
            }
            moves += 1;
            for server in [draft.owners[cell], owners[cell]].into_iter().flatten() {
                self.last_move.insert(draft.servers[server].id, now);
            }
            let &Member { id, boot, .. } = draft.servers[draft.owners[cell]?];
            let is_running = |tenure: &&Tenure| members.iter().any(|member| tenure.is_of(member));
            Some(Tenure {
                server: id,
                boot,
                epoch,
                predecessor: before.get(cell).filter(is_running).map(|t| t.server),
            })
        };
        let cells: Option<Vec<_>> = (0..owners.len()).map(&mut tenure_of).collect();
        Some((Assignment::from_cells(&cells?), moves))
    }

    /// Moves the one cell that does most for an overloaded server, if any does enough.
    fn relieve(&self, now: WorldTime, draft: &mut Draft<'_>) -> Option<()> {
        let settled = |(server, member): (usize, &&Member)| {
            let moved = self.last_move.get(&member.id);
            let busy = *self.busy_percent.get(&member.id)?;
            (moved.is_none_or(|&moved| now.since(moved) >= SETTLING)).then_some((busy, server))
        };
        let mut loads: Vec<_> = draft
            .servers
            .iter()
            .enumerate()
            .filter_map(settled)
            .collect();
        loads.sort_unstable();
        let (&(least, taker), totals) = (loads.first()?, draft.totals());
        let overloaded = loads.iter().rev().filter(|l| l.0 >= self.overload_percent);
        let best_cell = |&(busy, giver): &(u32, usize)| {
            let (busy, least) = (f64::from(busy), f64::from(least));
            let outcomes = draft.cells_of(giver).map(|cell| {
                let cost = busy * draft.weights[cell] as f64 / totals[giver] as f64;
                ((busy - cost).max(least + cost), cell)
            });
            let (worst, cell) = outcomes.min_by(|a, b| a.0.total_cmp(&b.0))?;
            (worst <= busy * (1.0 - WORTHWHILE)).then_some(cell)
        };
        let cell = overloaded.filter_map(best_cell).next()?;
        draft.owners[cell] = Some(taker);
        Some(())
    }
}

#[cfg(test)]
mod tests;
