//! Keeps copies true to their records when either end starts afresh.
//!
//! Every node calls the roll of its registries. When a node hears of a new life of one, it fetches
//! that registry's objects for all of its cells, and drops the copies that were not among them.
//! When it takes on a cell, it fetches that cell's objects from every registry.

use std::collections::BTreeMap;
use std::time::Duration;

use myriad_proto::{CellId, EntityId, ServerId, WorldTime};
use rustc_hash::FxHashSet;

use super::post::{Outgoing, Retry};
use super::{LinkId, Node};
use crate::mail::{
    Address, Letter, PAGE_BYTES, Placement, Stamp, StockPage, StockRequest, Term, registrar,
};
use crate::{Error, Record};

/// The most records that are looked through for one page.
const PAGE_RECORDS: usize = 16_384;
/// How long a new cell's queries wait for objects that show no sign of coming: those that can do
/// without, and those that would fail.
const PATIENCE: [Duration; 2] = [Duration::from_millis(750), Duration::from_secs(2)];

/// What is being fetched from one server.
struct Order {
    peer: ServerId,
    request: StockRequest,
    retry: Retry,
    /// The copies that are known to be right. New cells have no others, and keep no list.
    spared: Option<FxHashSet<(CellId, EntityId)>>,
}

#[derive(Default)]
pub(super) struct Stock {
    /// The newest life of each cell's registry that it has heard of.
    terms: BTreeMap<CellId, (ServerId, Term)>,
    orders: Vec<Order>,
    tickets: u64,
    /// Cells taken on, for which nothing has been ordered.
    fresh: Vec<CellId>,
    /// Some cell has never had all of its objects.
    wanting: bool,
    /// When a query first waited for that, since the last page came.
    waiting_since: Option<WorldTime>,
    roll: Retry,
}

impl Stock {
    pub(super) fn add_cell(&mut self, cell: CellId) {
        self.fresh.push(cell);
        (self.wanting, self.waiting_since, self.roll) = (true, None, Retry::default());
    }

    pub(super) fn is_wanting(&self) -> bool {
        self.wanting
    }

    /// Whether what a registry said is from no earlier life than the newest known.
    pub(super) fn is_current(&self, registrar: CellId, stamp: Stamp) -> bool {
        (self.terms.get(&registrar)).is_none_or(|(_, term)| term.opened <= stamp)
    }

    pub(super) fn spare(&mut self, cell: CellId, id: EntityId) {
        for spared in self.orders.iter_mut().flat_map(|order| &mut order.spared) {
            spared.insert((cell, id));
        }
    }

    fn order(&mut self, peer: ServerId, registrars: Vec<CellId>, cells: &[CellId]) -> &mut Order {
        let mut cells = cells.to_vec();
        cells.sort_unstable();
        self.tickets += 1;
        let request = StockRequest {
            ticket: self.tickets,
            registrars,
            cells,
            after: None,
        };
        self.orders.push_mut(Order {
            peer,
            request,
            retry: Retry::default(),
            spared: None,
        })
    }

    fn order_for_fresh_cells(&mut self) {
        let (fresh, mut peers) = (
            std::mem::take(&mut self.fresh),
            BTreeMap::<_, Vec<_>>::new(),
        );
        for (cell, (peer, _)) in self.terms.iter().filter(|_| !fresh.is_empty()) {
            peers.entry(*peer).or_default().push(*cell);
        }
        for (peer, registrars) in peers {
            self.order(peer, registrars, &fresh);
        }
    }
}

impl Node {
    /// Asks for whatever its cells lack, and tells the other nodes of its registries.
    pub(super) fn restock(&mut self, now: WorldTime, out: &mut Outgoing) {
        if !self.stock.fresh.is_empty() {
            self.stock.order_for_fresh_cells();
        }
        let mut news = Vec::new();
        for (_, cell) in &mut self.cells {
            cell.registry.ask_estate(now, &self.links, out);
            let term = cell.registry.term();
            if std::mem::replace(&mut cell.announced, term) != term {
                news.extend(term.map(|term| (cell.id, term)));
            }
        }
        if !news.is_empty() {
            self.hear_roll(self.config.id, LinkId::default(), news, out);
            self.stock.roll = Retry::default();
        }
        for order in &mut self.stock.orders {
            if let Some(carrier) = order.retry.poll(now, &self.links) {
                let letter = Letter::AskStock(Box::new(order.request.clone()));
                out.send(carrier, Address::Server(order.peer), letter);
            }
        }
        if (1..self.config.grid.cells().len()).contains(&self.cells.len())
            && let Some(carrier) = self.stock.roll.poll(now, &self.links)
        {
            out.send(carrier, Address::Everyone, self.roll(self.stock.wanting));
        }
    }

    pub(super) fn roll(&self, curious: bool) -> Letter {
        let cells = self.cells.iter();
        let terms = cells.filter_map(|(_, cell)| Some((cell.id, cell.announced?)));
        let terms = terms.collect();
        Letter::Roll { terms, curious }
    }

    pub(super) fn hear_roll(
        &mut self,
        peer: ServerId,
        link: LinkId,
        terms: Vec<(CellId, Term)>,
        out: &mut Outgoing,
    ) {
        let mut renewed = Vec::new();
        for (cell, term) in terms {
            let known = self.stock.terms.get(&cell).map(|(_, known)| *known);
            if (cell.0 as usize) < self.config.grid.cells().len() && known < Some(term) {
                self.stock.terms.insert(cell, (peer, term));
                self.yield_to(cell, term.opened.epoch, out);
                renewed.push(cell);
            }
        }
        if renewed.is_empty() {
            return;
        }
        renewed.sort_unstable();
        self.stock.orders.retain_mut(|order| {
            let registrars = &mut order.request.registrars;
            registrars.retain(|cell| renewed.binary_search(cell).is_err());
            !registrars.is_empty()
        });
        let cells: Vec<_> = self.cells.iter().map(|(_, cell)| cell.id).collect();
        let order = self.stock.order(peer, renewed, &cells);
        (order.retry, order.spared) = (Retry::by(link), Some(FxHashSet::default()));
        self.restless = true;
    }

    /// The next page of what `request` asks for, if it keeps any of those registries.
    pub(super) fn stock_page(
        &mut self,
        now: WorldTime,
        request: &StockRequest,
    ) -> Option<StockPage> {
        let (grid, mut bytes, mut seen) = (self.config.grid, 0, 0);
        let mut page = StockPage {
            ticket: request.ticket,
            sent: now,
            lots: Vec::new(),
            after: None,
        };
        for &keeper in &request.registrars {
            let cell = self.cell_mut(keeper);
            let Some(cell) = cell.filter(|cell| cell.announced.is_some()) else {
                continue;
            };
            let after = request.after.filter(|(cell, _)| *cell == keeper);
            let (stamp, mut records) = (cell.registry.stamp(now), Vec::new());
            for record in cell.registry.records(after.map(|(_, id)| id)) {
                let mut cells = record.object.cells(&grid);
                if cells.any(|cell| request.cells.binary_search(&cell).is_ok()) {
                    bytes += record.bytes();
                    records.push(record.clone());
                }
                seen += 1;
                if bytes >= PAGE_BYTES || seen >= PAGE_RECORDS {
                    page.after = Some((keeper, record.id));
                    break;
                }
            }
            page.lots.push((keeper, stamp, records));
            if page.after.is_some() {
                break;
            }
        }
        (!page.lots.is_empty()).then_some(page)
    }

    pub(super) fn take_stock(&mut self, now: WorldTime, link: LinkId, page: StockPage) {
        let mut orders = self.stock.orders.iter();
        let Some(index) = orders.position(|order| order.request.ticket == page.ticket) else {
            return;
        };
        let mut order = self.stock.orders.remove(index);
        let (mut finished, mut whole) = (FxHashSet::default(), true);
        for (keeper, stamp, records) in page.lots {
            if order.request.registrars.binary_search(&keeper).is_ok() {
                whole &= self.stock.is_current(keeper, stamp)
                    && self.shelve(now, &mut order, (page.sent, stamp), records);
                finished.insert(keeper);
            }
        }
        if whole {
            page.after
                .map(|(unfinished, _)| finished.remove(&unfinished));
            self.drop_strays(now, &order, &finished);
            self.stock.tickets += 1;
            let request = &mut order.request;
            request.registrars.retain(|cell| !finished.contains(cell));
            (request.ticket, request.after) = (self.stock.tickets, page.after);
            order.retry = Retry::by(link);
            self.stock.waiting_since = None;
            // Its own pages cost no round trip, so they are spread over ticks.
            self.restless |= order.peer != self.config.id;
        }
        if !order.request.registrars.is_empty() {
            self.stock.orders.push(order);
        }
        if self.stock.wanting && self.shortage().is_none() {
            self.stock.wanting = false;
            (self.cells.iter_mut()).for_each(|(_, cell)| cell.stocked = true);
        }
    }

    /// Places `records` in the cells of an order, and says whether all went in.
    fn shelve(
        &mut self,
        now: WorldTime,
        order: &mut Order,
        (sent, stamp): (WorldTime, Stamp),
        records: Vec<Record>,
    ) -> bool {
        let (grid, mut whole) = (self.config.grid, true);
        for record in records {
            if record.object.validate().is_err() {
                return false;
            }
            for id in record.object.cells(&grid) {
                let ordered = order.request.cells.binary_search(&id).is_ok();
                let Some(cell) = self.cell_mut(id).filter(|_| ordered) else {
                    continue;
                };
                let placement = Placement {
                    id: record.id,
                    stamp,
                    effective: WorldTime(0),
                    sent,
                    record: Some(record.clone()),
                };
                whole &= cell.place(now, &grid, placement).is_some();
                (order.spared.as_mut()).map(|spared| spared.insert((id, record.id)));
            }
        }
        whole
    }

    /// A registry without its durable objects cannot say that a durable copy is wrong.
    fn drop_strays(&mut self, now: WorldTime, order: &Order, registrars: &FxHashSet<CellId>) {
        let Some(spared) = order.spared.as_ref().filter(|_| !registrars.is_empty()) else {
            return;
        };
        for &id in &order.request.cells {
            let Some(index) = self.index_of(id) else {
                continue;
            };
            self.cells[index].drop_copies(now, |copy| {
                let keeper = registrar(&self.config.grid, copy.id);
                registrars.contains(&keeper)
                    && !spared.contains(&(id, copy.id))
                    && (!copy.object.durable || self.stock.terms[&keeper].1.loaded)
            });
        }
    }

    /// Why its newest cells may lack objects, if they may.
    pub(super) fn shortage(&self) -> Option<Error> {
        let stock = &self.stock;
        let ordered = stock.orders.iter().flat_map(|one| &one.request.registrars);
        let unheard = (self.config.grid.cells()).filter(|cell| !stock.terms.contains_key(cell));
        let awaited = ordered.chain(&stock.fresh).copied().chain(unheard).next();
        awaited.map(Error::Unavailable).or_else(|| {
            let (cell, _) = stock.terms.iter().find(|(_, (_, term))| !term.loaded)?;
            let cause = format!("cell {cell} has not been able to load its durable objects");
            Some(Error::Storage(cause.into()))
        })
    }

    /// Whether a query to a cell that lacks objects should wait for them.
    pub(super) fn is_worth_waiting(&mut self, now: WorldTime, would_fail: bool) -> bool {
        now.since(*self.stock.waiting_since.get_or_insert(now)) < PATIENCE[usize::from(would_fail)]
            && matches!(self.shortage(), Some(Error::Unavailable(_)))
    }
}
