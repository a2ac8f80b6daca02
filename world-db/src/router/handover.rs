//! Changes of home, which never leave a player in two cells.
//!
//! The old home is told to let go from a tick that has not closed, and the new one is told to take
//! over from the same tick, but only once the old one is sure to stop: it has said so, or it shares
//! the new one's link, or it has heard nothing for so long that it has dropped the player anyway.

use myriad_proto::{CellId, EntityId, Tick, WorldTime};
use smallvec::SmallVec;

use super::Router;
use super::presence::{Binding, Home, Seat};
use crate::wire::{HOME_LEASE, Up};

/// A change of home that some earlier home has not acknowledged.
#[derive(Default)]
pub(super) struct Transfer {
    holders: SmallVec<[Holder; 2]>,
    /// The new home's seat, until it has been told.
    heir: Option<(Binding, Tick)>,
    /// When every holder's lease has run out.
    lapses: WorldTime,
}

/// A cell that may still think that it is the player's home.
struct Holder {
    cell: CellId,
    /// The link on which it was told to let go, and the echo that followed.
    told: Option<(Binding, u64)>,
}

impl Router {
    /// Notes that `former` must let go of a player whose newest state is stamped `time`.
    pub(super) fn begin_transfer(
        &mut self,
        id: EntityId,
        former: &[CellId],
        home: CellId,
        time: WorldTime,
    ) {
        let transfer = self.transfers.entry(id).or_default();
        transfer.lapses = time + HOME_LEASE + self.config.frame_delay;
        let known = transfer.holders.iter().map(|holder| holder.cell);
        let mut cells: SmallVec<[CellId; 4]> = known.chain(former.iter().copied()).collect();
        cells.retain(|cell| *cell != home);
        cells.sort_unstable();
        cells.dedup();
        transfer.holders = cells
            .into_iter()
            .map(|cell| Holder { cell, told: None })
            .collect();
    }

    /// Whether `cell` has yet to let go of a player, and so must keep its seat.
    pub(super) fn holds(&self, id: EntityId, cell: CellId) -> bool {
        let transfer = self.transfers.get(&id);
        transfer.is_some_and(|transfer| transfer.holders.iter().any(|holder| holder.cell == cell))
    }

    /// Tells each seat that is `fresh`, and each that a transfer concerns, what its role is.
    pub(super) fn assign_roles(
        &mut self,
        now: WorldTime,
        id: EntityId,
        home: Home,
        seats: &mut [Seat],
        moved: bool,
    ) {
        let mut heir = None;
        for seat in seats {
            let fresh = std::mem::take(&mut seat.fresh);
            let Some(bound) = seat.bound else {
                continue;
            };
            if seat.cell == home.cell {
                heir = (fresh || moved).then_some((bound, home.since));
                continue;
            }
            let mut holders = self
                .transfers
                .get_mut(&id)
                .into_iter()
                .flat_map(|t| &mut t.holders);
            match holders.find(|holder| holder.cell == seat.cell) {
                Some(holder) if fresh || moved => {
                    self.last_call += 1;
                    holder.told = Some((bound, self.last_call));
                    self.links.add(bound.link, &role(bound, home.since, false));
                    self.links.send(bound.link, &Up::Echo(id, self.last_call));
                }
                None if fresh => {
                    let tick = if seat.cell == home.before {
                        home.since
                    } else {
                        Tick(0)
                    };
                    self.links.add(bound.link, &role(bound, tick, false));
                }
                _ => {}
            }
        }
        match self.transfers.get_mut(&id) {
            Some(transfer) if moved || heir.is_some() => {
                transfer.heir = heir;
                self.settle(now, id);
            }
            Some(_) => {}
            None => heir.into_iter().for_each(|heir| self.grant(now, heir)),
        }
    }

    /// Takes a server's word that it has read everything before an echo.
    pub(super) fn take_echo(&mut self, now: WorldTime, id: EntityId, echo: u64) {
        if let Some(transfer) = self.transfers.get_mut(&id) {
            (transfer.holders).retain(|holder| holder.told.is_none_or(|(_, sent)| sent != echo));
            self.settle(now, id);
        }
    }

    pub(super) fn settle_lapsed(&mut self, now: WorldTime) {
        let lapsed = self
            .transfers
            .iter()
            .filter(|(_, transfer)| transfer.lapses < now);
        for id in lapsed.map(|(id, _)| *id).collect::<Vec<_>>() {
            self.settle(now, id);
        }
    }

    fn settle(&mut self, now: WorldTime, id: EntityId) {
        let Some(transfer) = self.transfers.get_mut(&id) else {
            return;
        };
        if transfer.lapses < now {
            transfer.holders.clear();
        }
        let holders = &transfer.holders;
        let heir = transfer.heir.take_if(|(heir, _)| {
            let same_link =
                |told: Binding| (told.link, told.connection) == (heir.link, heir.connection);
            holders
                .iter()
                .all(|holder| holder.told.is_some_and(|(told, _)| same_link(told)))
        });
        if holders.is_empty() {
            self.transfers.remove(&id);
        }
        if let Some(heir) = heir {
            self.grant(now, heir);
            self.links.flush(heir.0.link);
        }
    }

    /// A grant never covers a frame that is due already, which the old home may have published.
    fn grant(&mut self, now: WorldTime, (seat, since): (Binding, Tick)) {
        let open = Tick(self.config.rate.tick_at(now - self.config.frame_delay).0 + 1);
        if self.links.all[seat.link as usize].connection == seat.connection {
            self.links
                .add(seat.link, &role(seat, since.max(open), true));
        }
    }
}

fn role(seat: Binding, tick: Tick, home: bool) -> Up<'static> {
    let seat = seat.number;
    Up::Handover { seat, tick, home }
}
