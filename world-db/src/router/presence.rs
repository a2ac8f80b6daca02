//! Which cells hear of a player, and which one is its home.
//!
//! Every cell within the margin gets the player's states, and goes on getting them for a while
//! after it has left.

use std::time::Duration;

use myriad_proto::{CellId, EntityId, Epoch, Pose, Position, Tick, WorldTime};
use smallvec::SmallVec;

use super::Router;
use super::groups::Membership;
use super::links::{Links, Route};
use crate::Error;
use crate::limits::MAX_MOMENT_TICKS;
use crate::mail::registrar;
use crate::store::check_state;
use crate::sweep::Area;
use crate::wire::{State, Up};

/// How far ahead the handover of a player that walks over a border is set.
const HANDOVER_NOTICE: Duration = Duration::from_millis(50);
/// How long a cell keeps getting states from beyond its margin: the widest blend that is exact.
const LINGER_TICKS: u32 = MAX_MOMENT_TICKS as u32 + 2;
const NEVER: WorldTime = WorldTime(u64::MAX);

/// A router's notes on one player or actor. Keep it with the player, use it with one router only,
/// and end it with [`Router::withdraw`].
#[derive(Debug)]
pub struct Presence {
    pub(super) id: EntityId,
    pub(super) epoch: Epoch,
    pub(super) membership: Option<Box<Membership>>,
    /// While the player stays in here, before `review_at`, in this generation, nothing changes.
    settled: Area,
    review_at: WorldTime,
    generation: u64,
    /// No stamp is earlier, so that a jump is in no frame before its handover.
    floor: WorldTime,
    home: Option<Home>,
    seats: SmallVec<[Seat; 1]>,
    /// The link, and its connection, on which the registrar of its id was told that it is taken.
    named: Option<(u32, u32)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Home {
    pub(super) cell: CellId,
    pub(super) since: Tick,
    /// The home until then.
    pub(super) before: CellId,
}

#[derive(Debug)]
pub(super) struct Seat {
    pub(super) cell: CellId,
    until: WorldTime,
    pub(super) bound: Option<Binding>,
    /// Its cell has just been told of it, and not yet of its role.
    pub(super) fresh: bool,
}

/// A seat as a world server knows it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Binding {
    pub(super) link: u32,
    pub(super) number: u32,
    pub(super) connection: u32,
    seating: u32,
    cell_epoch: Epoch,
}

impl Presence {
    /// For a player that has not been published yet.
    pub fn new(id: EntityId, epoch: Epoch) -> Self {
        Self {
            id,
            epoch,
            membership: None,
            settled: Area::NOWHERE,
            review_at: NEVER,
            generation: 0,
            floor: WorldTime(0),
            home: None,
            seats: SmallVec::new(),
            named: None,
        }
    }

    /// Goes on in a higher epoch, as when its client has logged in again, with no gap.
    pub fn set_epoch(&mut self, epoch: Epoch) {
        (self.epoch, self.settled) = (epoch, Area::NOWHERE);
        for bound in self.seats.iter_mut().flat_map(|seat| &mut seat.bound) {
            bound.seating = bound.seating.wrapping_sub(1);
        }
    }

    /// Keeps objects from taking its id, by telling the server at the end of `route`, and no other.
    fn name_at(&mut self, links: &mut Links, route: Option<Route>) {
        let current = |link: u32| (link, links.all[link as usize].connection);
        let wanted = route.map(|route| current(route.link));
        let told = std::mem::replace(&mut self.named, wanted);
        let told = told.filter(|told| *told == current(told.0));
        for (end, taken) in [(told, false), (wanted, true)] {
            if let Some((link, _)) = end.filter(|_| told != wanted) {
                links.add(link, &Up::Name(self.id, taken));
            }
        }
    }

    /// The cell that publishes it, or is about to.
    pub fn home(&self) -> Option<CellId> {
        self.home.map(|home| home.cell)
    }
}

impl Seat {
    fn leave(&mut self, links: &mut Links, tick: Tick) {
        let Some(bound) = self.bound.take() else {
            return;
        };
        let (link, seat) = (&mut links.all[bound.link as usize], bound.number);
        if link.connection == bound.connection {
            link.free_seats.push(seat);
            links.add(bound.link, &Up::Leave { seat, tick });
        }
    }

    /// Makes sure that the cell's owner knows this seat, and says whether it had to be told.
    fn bind(&mut self, links: &mut Links, id: EntityId, epoch: Epoch) -> bool {
        let route = links.route(self.cell);
        let lasts = |bound: &Binding| {
            route.is_some_and(|route| route.link == bound.link)
                && links.all[bound.link as usize].connection == bound.connection
        };
        let kept = self.bound.filter(lasts);
        if kept.is_none() {
            self.leave(links, Tick(0));
        }
        let Some(Route {
            link,
            epoch: cell_epoch,
        }) = route
        else {
            return false;
        };
        let open = &mut links.all[link as usize];
        if kept.is_some_and(|kept| (kept.seating, kept.cell_epoch) == (open.seating, cell_epoch)) {
            return false;
        }
        let number = kept.map_or_else(|| open.take_seat(), |kept| kept.number);
        self.bound = Some(Binding {
            link,
            number,
            connection: open.connection,
            seating: open.seating,
            cell_epoch,
        });
        let seat = Up::Seat {
            seat: number,
            cell: self.cell,
            cell_epoch,
            id,
            epoch,
        };
        links.add(link, &seat);
        true
    }
}

impl Router {
    /// Queues a player's state at `time` for its cells. Stamps should rise, and lie near `now`.
    #[inline]
    pub fn publish(
        &mut self,
        now: WorldTime,
        presence: &mut Presence,
        time: WorldTime,
        pose: Pose,
        fields: &[u8],
    ) -> Result<(), Error> {
        let Some(game) = &self.config.game else {
            return Err(Error::Invalid(
                "only a client with a game can publish".into(),
            ));
        };
        check_state(game, pose, fields)?;
        if !presence.settled.contains(pose.position)
            || presence.generation != self.generation
            || now >= presence.review_at
        {
            self.review(now, presence, time, pose.position);
        }
        let time = time.max(presence.floor);
        for seat in &presence.seats {
            let open = seat
                .bound
                .map(|bound| (bound.number, &mut self.links.all[bound.link as usize]));
            match open.filter(|(_, link)| link.has_room()) {
                Some((seat, link)) => {
                    let state = State {
                        seat,
                        time,
                        pose,
                        fields,
                    };
                    state.write(&mut link.batch);
                    self.counters.states += 1;
                }
                None => self.counters.states_dropped += 1,
            }
        }
        self.flush_with_tick(now);
        Ok(())
    }

    /// Takes a player out of the world, from the next tick on.
    pub fn withdraw(&mut self, now: WorldTime, mut presence: Presence) {
        let tick = Tick(self.config.rate.tick_at(now).0 + 1);
        self.transfers.remove(&presence.id);
        self.leave_group(&mut presence);
        presence.name_at(&mut self.links, None);
        for seat in &mut presence.seats {
            seat.leave(&mut self.links, tick);
        }
        self.flush_with_tick(now);
    }

    #[cold]
    fn review(&mut self, now: WorldTime, presence: &mut Presence, time: WorldTime, at: Position) {
        let (grid, rate) = (self.config.grid, self.config.rate);
        let margin = (self.config.margin_metres * 1000.0) as i32;
        let corner = |by: i32| Position::new(at.x + by, 0, at.z + by);
        let area_at = |by: i32| Area::of(&grid, grid.cell_of(corner(by))).shifted(-by);
        presence.settled = area_at(0)
            .intersection(area_at(-margin))
            .intersection(area_at(margin));
        presence.generation = self.generation;
        let route = self.links.route(registrar(&grid, presence.id));
        presence.name_at(&mut self.links, route);

        let previous = presence.home;
        let home = self.choose_home(now.max(time), presence, at, margin);
        let left = previous.filter(|old| (old.cell, old.since) != (home.cell, home.since));
        presence.home = Some(home);
        let id = presence.id;
        if let Some(old) = left {
            self.begin_transfer(id, &[old.cell, home.before], home.cell, now.max(time));
        }

        for cell in grid.cells_touching(corner(-margin), corner(margin)) {
            if presence.seats.iter().all(|seat| seat.cell != cell) {
                presence.seats.push(Seat {
                    cell,
                    until: NEVER,
                    bound: None,
                    fresh: false,
                });
            }
        }
        let parting = now.max(time) + HANDOVER_NOTICE + rate.period() * LINGER_TICKS;
        presence.review_at = NEVER;
        presence.seats.retain(|seat| {
            let near = Area::of(&grid, seat.cell).grown(margin).contains(at);
            seat.until = if near { NEVER } else { seat.until.min(parting) };
            if seat.until <= now && !self.holds(id, seat.cell) {
                seat.leave(&mut self.links, rate.tick_at(now));
                return false;
            }
            presence.review_at = presence.review_at.min(seat.until);
            seat.fresh = seat.bind(&mut self.links, id, presence.epoch);
            true
        });
        self.assign_roles(now, id, home, &mut presence.seats, left.is_some());
    }

    fn choose_home(
        &mut self,
        time: WorldTime,
        presence: &mut Presence,
        at: Position,
        margin: i32,
    ) -> Home {
        let (grid, rate) = (&self.config.grid, self.config.rate);
        let cell = grid.cell_of(at);
        let Some(home) = presence.home else {
            let (since, before) = (Tick(0), cell);
            return Home {
                cell,
                since,
                before,
            };
        };
        let tick_from =
            |time: WorldTime| Tick(rate.tick_at(WorldTime(time.0.saturating_sub(1))).0 + 1);
        let soonest = tick_from(time);
        let pending = home.since > soonest;
        let beyond = |cell| !Area::of(grid, cell).grown(margin).contains(at);
        let jumped = beyond(home.cell) || (pending && beyond(home.before));
        let busy = pending || self.transfers.contains_key(&presence.id);
        if !jumped && (cell == home.cell || busy) {
            if busy {
                presence.settled = Area::NOWHERE;
            }
            return home;
        }
        self.counters.handovers += u64::from(cell != home.cell);
        let since = if jumped {
            presence.floor = WorldTime(rate.time_of(Tick(soonest.0 - 1)).0 + 1);
            soonest
        } else {
            tick_from(time + HANDOVER_NOTICE)
        };
        let before = if pending { home.before } else { home.cell };
        Home {
            cell,
            since,
            before,
        }
    }
}
