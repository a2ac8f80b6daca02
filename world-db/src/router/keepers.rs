//! Offers to host cells' keepers, and holds the leases that it is given.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use myriad_proto::{CellId, EntityId, Epoch, WorldTime};

use super::Router;
use crate::Error;
use crate::keeping::{LEASE, Leases, OFFER_INTERVAL, Offer, Role, Ruling};
use crate::wire::Up;

/// How much sooner than its owner a host takes a lease to end: time for a keeper's actors to leave
/// the frames, and for clocks to disagree about the deadline of its last call.
const MARGIN: Duration = Duration::from_millis(250);

/// How long after a keeper has stopped its role is handed back, for the first of those reasons.
const PARTING: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Keeping {
    is_willing: bool,
    pub(super) offer_at: Option<WorldTime>,
    /// Each role's epoch, and the end of its lease.
    held: BTreeMap<CellId, (Epoch, WorldTime)>,
    /// No lease ends before this.
    first_end: Option<WorldTime>,
    /// Roles that have stopped here, and the earliest that each may be handed back.
    resigning: Vec<(WorldTime, Role)>,
    changed: BTreeSet<CellId>,
}

impl Keeping {
    fn drop_if(&mut self, mut is_over: impl FnMut(CellId, Epoch, WorldTime) -> bool) {
        let over = (self.held).extract_if(.., |cell, (epoch, end)| is_over(*cell, *epoch, *end));
        self.changed.extend(over.map(|(cell, _)| cell));
        self.first_end = self.held.values().map(|(_, end)| *end).min();
    }

    /// To be called when a link or an owner is new, which may not know what is held.
    pub(super) fn review(&mut self) {
        if self.is_willing {
            self.offer_at = Some(WorldTime(0));
        }
    }

    /// Takes word that `id` has reached `epoch`.
    pub(super) fn hear(&mut self, id: EntityId, epoch: Epoch) {
        if let Some(kept) = id.kept_cell() {
            self.drop_if(|cell, held, _| cell == kept && held < epoch);
        }
    }

    /// The latest that a call of `author` may be applied: for a keeper, the end of its lease.
    pub(super) fn limit(
        &self,
        now: WorldTime,
        (author, epoch): (EntityId, Epoch),
    ) -> Result<WorldTime, Error> {
        match author.kept_cell().map(|cell| self.held.get(&cell)) {
            None => Ok(WorldTime(u64::MAX)),
            Some(Some(&(held, end))) if held == epoch && now < end => Ok(end),
            Some(_) => Err(Error::StaleEpoch(author)),
        }
    }
}

impl Router {
    /// Offers to run cells' keepers, and so asks for a link to every cell's owner.
    #[doc(hidden)]
    pub fn host_keepers(&mut self) {
        self.keeping.is_willing = true;
        self.keeping.review();
    }

    /// Gives up every keeper, and takes no more.
    #[doc(hidden)]
    pub fn resign_keepers(&mut self, now: WorldTime) {
        let keeping = &mut self.keeping;
        if std::mem::take(&mut keeping.is_willing) {
            let roles = keeping
                .held
                .iter()
                .map(|(cell, held)| (now + PARTING, (*cell, held.0)));
            keeping.resigning.extend(roles);
            keeping.drop_if(|_, _, _| true);
            keeping.offer_at = Some(now + PARTING);
        }
    }

    /// Whether it has roles that it has yet to hand back.
    #[doc(hidden)]
    pub fn is_resigning(&self) -> bool {
        !self.keeping.resigning.is_empty()
    }

    /// The next cell whose keeper must stop here, if it runs, and the epoch in which it is to start,
    /// if it is. Its calls are made [for](Router::call_for) [`EntityId::keeper_of`] in that epoch.
    #[doc(hidden)]
    #[inline]
    pub fn poll_keeper(&mut self, now: WorldTime) -> Option<(CellId, Option<Epoch>)> {
        let keeping = &mut self.keeping;
        if keeping.first_end.is_some_and(|end| end <= now) {
            keeping.drop_if(|_, _, end| end <= now);
        }
        let cell = keeping.changed.pop_first()?;
        Some((cell, keeping.held.get(&cell).map(|(epoch, _)| *epoch)))
    }

    pub(super) fn take_leases(&mut self, now: WorldTime, link: u32, leases: Leases) {
        let end = leases.from.min(now) + (LEASE - MARGIN);
        for (cell, epoch) in leases.roles {
            // A cell's former owner is not believed.
            let route = self.links.routes.get(cell.0 as usize).copied().flatten();
            if route.is_none_or(|route| route.link != link) || end <= now {
                continue;
            }
            let keeping = &mut self.keeping;
            let held = keeping.held.get_mut(&cell);
            match (
                leases.ruling,
                held.filter(|held| held.0 == epoch && now < held.1),
            ) {
                (Ruling::Renewed | Ruling::Recalled, None) => {}
                (Ruling::Renewed, Some(held)) => held.1 = end.max(held.1),
                (Ruling::Granted, _) if keeping.is_willing => {
                    keeping.held.insert(cell, (epoch, end));
                    keeping.changed.insert(cell);
                    keeping.first_end = keeping.first_end.into_iter().chain([end]).min();
                    self.supersede(now, EntityId::keeper_of(cell), epoch);
                }
                (Ruling::Granted | Ruling::Recalled, _) => {
                    keeping.drop_if(|kept, _, _| kept == cell);
                    keeping.resigning.push((now + PARTING, (cell, epoch)));
                    keeping.offer_at = keeping.offer_at.into_iter().chain([now + PARTING]).min();
                }
            }
        }
    }

    pub(super) fn send_offers(&mut self, now: WorldTime) {
        let keeping = &mut self.keeping;
        keeping.drop_if(|_, _, end| end <= now);
        let mut offers = BTreeMap::new();
        for route in self.links.routes.iter().flatten() {
            offers.entry(route.link).or_insert_with(|| Offer {
                sent: now,
                is_willing: keeping.is_willing,
                keeps: keeping.held.len() as u32,
                held: Vec::new(),
                resigned: Vec::new(),
            });
        }
        let link_of = |cell: CellId| self.links.routes[cell.0 as usize].map(|route| route.link);
        for (&cell, &(epoch, _)) in &keeping.held {
            if let Some(offer) = link_of(cell).and_then(|link| offers.get_mut(&link)) {
                offer.held.push((cell, epoch));
            }
        }
        let authors = self.calls.values().filter_map(|call| call.author());
        let is_wanted = !keeping.resigning.is_empty();
        let calling = BTreeSet::from_iter(authors.take_while(|_| is_wanted));
        let is_quiet = |(from, (cell, epoch)): &mut (WorldTime, Role)| {
            *from <= now && !calling.contains(&(EntityId::keeper_of(*cell), *epoch))
        };
        for (_, role) in keeping.resigning.extract_if(.., is_quiet) {
            if let Some(offer) = link_of(role.0).and_then(|link| offers.get_mut(&link)) {
                offer.resigned.push(role);
            }
        }
        keeping.offer_at = match keeping.resigning.is_empty() {
            true => keeping.is_willing.then(|| now + OFFER_INTERVAL),
            false => Some(now + PARTING),
        };
        for (link, offer) in offers {
            if self.links.reach(link) && self.links.all[link as usize].has_room() {
                self.links.send(link, &Up::Offer(offer));
            }
        }
    }
}
