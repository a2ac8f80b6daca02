//! Calls in flight: split over cells, sent again when that is safe, and merged.

use std::borrow::Cow;
use std::time::Duration;

use myriad_proto::{CellId, EntityId, Epoch, Tick, WorldTime};
use smallvec::SmallVec;

use super::Router;
use super::config::check_timeout;
use super::links::Links;
use crate::limits::MAX_CALLS;
use crate::merge::merge;
use crate::wire::{self, Reply, Up};
use crate::{Answer, Blast, Error, Request, StashRequest};

/// How soon a part that could not be sent, or was turned away, is tried again.
const RETRY: Duration = Duration::from_millis(20);
/// An event crosses a second link, whose loss the caller cannot see, so it is repeated this often.
const EVENT_RETRY: Duration = Duration::from_millis(200);

/// Names a call until its answer has been polled. A router never gives out the same one twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallId(pub(crate) u64);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unsent,
    Sent { link: u32 },
    Done,
}

/// Who wants a call's result.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    Caller,
    /// It finds the targets of the area event with the same id.
    AreaSearch,
    AreaTarget(CallId, EntityId, Blast),
    Subscription(super::SubscriptionId),
}

/// When a call was made, until when, and for which player.
#[derive(Clone, Copy)]
pub(super) struct Terms {
    pub(super) sent: WorldTime,
    pub(super) deadline: WorldTime,
    author: Option<(EntityId, Epoch)>,
}

impl Terms {
    pub(super) fn new(now: WorldTime, timeout: Duration) -> Self {
        Self {
            sent: now,
            deadline: now + timeout,
            author: None,
        }
    }
}

pub(super) struct Call {
    request: Request,
    purpose: Purpose,
    terms: Terms,
    retry_at: WorldTime,
    present: Tick,
    parts: SmallVec<[(CellId, Progress); 2]>,
    outstanding: usize,
    gathered: Option<Result<Answer, Error>>,
    /// An attempt went unanswered, so it may have been applied.
    in_doubt: bool,
    /// Only the cell where the target was last seen has been asked.
    guessing: bool,
}

impl Call {
    pub(super) fn author(&self) -> Option<(EntityId, Epoch)> {
        self.terms.author
    }

    fn is_event(&self) -> bool {
        matches!(self.request, Request::Event { .. })
    }

    fn changes_things(&self) -> bool {
        match &self.request {
            Request::Stash(request) => matches!(**request, StashRequest::Write { .. }),
            request => !matches!(request, Request::Query(_) | Request::Get(_)),
        }
    }

    /// Whether an attempt that went unanswered may take effect although a later one was refused.
    fn outlives_refusal(&self) -> bool {
        self.is_event() || (matches!(self.request, Request::Stash(_)) && self.changes_things())
    }

    fn ask(&mut self, cells: impl IntoIterator<Item = CellId>) {
        let before = self.parts.len();
        (self.parts).extend(cells.into_iter().map(|cell| (cell, Progress::Unsent)));
        self.outstanding += self.parts.len() - before;
    }

    /// Sends the parts that are not on their way, and returns how many.
    fn send(&mut self, now: WorldTime, id: CallId, links: &mut Links) -> u64 {
        let mut sent = 0;
        self.retry_at = if self.is_event() {
            now + EVENT_RETRY
        } else {
            self.terms.deadline
        };
        for (part, (cell, progress)) in (0..).zip(&mut self.parts) {
            if *progress != Progress::Unsent {
                continue;
            }
            let Some(route) = links.clear_route(*cell) else {
                self.retry_at = now + RETRY;
                continue;
            };
            let call = wire::Call {
                call: id.0,
                part,
                cell: *cell,
                cell_epoch: route.epoch,
                sent: self.terms.sent,
                timeout_us: self.terms.deadline.since(self.terms.sent).as_micros() as u32,
                present: self.present,
                author: self.terms.author,
                repeat: self.in_doubt,
                blast: match self.purpose {
                    Purpose::AreaTarget(_, _, blast) => Some(blast),
                    _ => None,
                },
                request: Cow::Borrowed(&self.request),
            };
            links.send(route.link, &Up::Call(call));
            *progress = Progress::Sent { link: route.link };
            sent += 1;
        }
        sent
    }

    /// Gives up on replies to the parts that `lost` picks by their cell and link.
    fn recall(&mut self, lost: impl Fn(CellId, u32) -> bool) {
        for (cell, progress) in &mut self.parts {
            if matches!(*progress, Progress::Sent { link } if lost(*cell, link)) {
                (*progress, self.in_doubt) = (Progress::Unsent, true);
                self.retry_at = WorldTime(0);
            }
        }
    }

    /// Takes one part's result, and says whether that decides the call.
    fn gather(&mut self, result: Result<Answer, Error>) -> bool {
        let result = match (&self.request, self.gathered.take(), result) {
            (Request::Query(query), Some(Ok(a)), Ok(b)) => merge(&query.question, a, b),
            (_, Some(Err(earlier)), Err(Error::NoSuchTarget(_))) => Err(earlier),
            (_, _, result) => result,
        };
        // One cell's success settles an event, and one cell's error anything else.
        let decisive = result.is_ok() == self.is_event();
        self.gathered = Some(result);
        self.outstanding -= 1;
        decisive || self.outstanding == 0
    }

    fn failure(&self, links: &Links) -> Error {
        let mut open = self.parts.iter().filter(|part| part.1 != Progress::Done);
        let on_its_way = open.clone().any(|part| part.1 != Progress::Unsent);
        let cell = open.next().map_or(CellId(0), |part| part.0);
        let route = links.routes[cell.0 as usize];
        let link = route.map(|route| &links.all[route.link as usize]);
        match link.and_then(|link| link.refusal.clone().or(link.last_refusal.clone())) {
            _ if self.changes_things() && (self.in_doubt || on_its_way) => Error::Unknown,
            Some(reason) => Error::Refused(reason),
            None if route.is_none() => Error::Unowned(cell),
            None => Error::Unavailable(cell),
        }
    }
}

impl Router {
    /// Starts a call. [`Router::poll_answer`] gives its one result, by the configured timeout.
    pub fn call(&mut self, now: WorldTime, request: impl Into<Request>) -> Result<CallId, Error> {
        self.call_within(now, request, self.config.timeout)
    }

    /// Starts a call with a timeout of its own. An event is never applied after that.
    pub fn call_within(
        &mut self,
        now: WorldTime,
        request: impl Into<Request>,
        timeout: Duration,
    ) -> Result<CallId, Error> {
        check_timeout(timeout)?;
        self.accept(request.into(), Terms::new(now, timeout))
    }

    /// Starts a call for a player. It fails with [`Error::StaleEpoch`] once that epoch of the
    /// player has been [superseded](Router::supersede).
    pub fn call_for(
        &mut self,
        now: WorldTime,
        player: EntityId,
        epoch: Epoch,
        request: impl Into<Request>,
    ) -> Result<CallId, Error> {
        let mut terms = Terms::new(now, self.config.timeout);
        terms.author = Some((player, epoch));
        terms.deadline = (terms.deadline).min(self.keeping.limit(now, (player, epoch))?);
        self.accept(request.into(), terms)
    }

    fn accept(&mut self, request: Request, terms: Terms) -> Result<CallId, Error> {
        request.validate()?;
        let id = self.next_call()?;
        self.counters.calls += 1;
        let (request, purpose) = self.open_area(id, terms, request);
        self.start(terms.sent, id, request, purpose, terms);
        Ok(id)
    }

    pub(super) fn next_call(&mut self) -> Result<CallId, Error> {
        if self.calls.len() + self.answers.len() >= MAX_CALLS {
            return Err(Error::Busy(
                format!("{MAX_CALLS} calls are in flight").into(),
            ));
        }
        self.last_call += 1;
        Ok(CallId(self.last_call))
    }

    pub(super) fn start(
        &mut self,
        now: WorldTime,
        id: CallId,
        request: Request,
        purpose: Purpose,
        terms: Terms,
    ) {
        let (cells, guessing) = self.cells_for(&request);
        let mut call = Call {
            request,
            purpose,
            terms,
            retry_at: now,
            present: self.config.rate.tick_at(now - self.config.frame_delay),
            parts: SmallVec::new(),
            outstanding: 0,
            gathered: None,
            in_doubt: false,
            guessing,
        };
        call.ask(cells);
        call.send(now, id, &mut self.links);
        self.check_calls_by(call.retry_at.min(call.terms.deadline));
        self.calls.insert(id, call);
    }

    pub(super) fn take_reply(
        &mut self,
        now: WorldTime,
        link: u32,
        (id, part): (CallId, u32),
        reply: Reply,
    ) {
        let Some(call) = self.calls.get_mut(&id) else {
            return;
        };
        let part = call.parts.get_mut(part as usize);
        let Some((cell, progress)) = part.filter(|part| part.1 != Progress::Done) else {
            return;
        };
        // A cell's former owner is not believed.
        if self.links.routes[cell.0 as usize].is_none_or(|route| route.link != link) {
            return;
        }
        let Reply::Done(result) = reply else {
            *progress = Progress::Unsent;
            call.in_doubt |= matches!(reply, Reply::Lost);
            call.retry_at = call.retry_at.min(now + RETRY);
            return self.check_calls_by(now + RETRY);
        };
        let cell = *cell;
        *progress = Progress::Done;
        if let Ok(answer) = &result {
            let area = matches!(call.purpose, Purpose::AreaSearch);
            self.sightings.note(cell, answer, area);
        }
        if matches!(result, Err(Error::NoSuchTarget(_))) && std::mem::take(&mut call.guessing) {
            call.ask(self.config.grid.cells().filter(|other| *other != cell));
            call.send(now, id, &mut self.links);
            self.check_calls_at = Some(now);
        }
        if call.gather(result) {
            let doubtful = call.outlives_refusal() && call.in_doubt;
            let result = call.gathered.take().unwrap_or(Err(Error::Unknown));
            let result = result.map_err(|error| if doubtful { Error::Unknown } else { error });
            self.finish(now, id, result);
        }
    }

    fn finish(&mut self, now: WorldTime, id: CallId, result: Result<Answer, Error>) {
        let Some(call) = self.calls.remove(&id) else {
            return;
        };
        match call.purpose {
            Purpose::Caller => self.answers.push_back((id, result)),
            Purpose::AreaSearch => self.strike_area(now, id, result),
            Purpose::AreaTarget(area, target, _) => self.note_area_outcome(area, target, result),
            Purpose::Subscription(subscription) => self.take_census(subscription, result),
        }
    }

    /// Has the parts that `lost` picks by their cell and link sent again.
    pub(super) fn recall(&mut self, lost: impl Fn(CellId, u32) -> bool) {
        for call in self.calls.values_mut() {
            call.recall(&lost);
            if call.parts.iter().any(|part| part.1 == Progress::Unsent) {
                call.retry_at = WorldTime(0);
                self.check_calls_at = Some(WorldTime(0));
            }
        }
    }

    fn check_calls_by(&mut self, time: WorldTime) {
        self.check_calls_at = Some(self.check_calls_at.map_or(time, |at| at.min(time)));
    }

    /// Retries and times out. One pass over every call, at most every few milliseconds, costs less
    /// than a timer for each.
    pub(super) fn check_calls(&mut self, now: WorldTime) {
        let (mut late, mut next) = (Vec::new(), None::<WorldTime>);
        for (&id, call) in &mut self.calls {
            if now >= call.terms.deadline {
                late.push((id, call.failure(&self.links)));
                continue;
            }
            if now >= call.retry_at {
                if call.is_event() && now.since(call.terms.sent) >= EVENT_RETRY {
                    call.recall(|_, _| true);
                }
                self.counters.retries += call.send(now, id, &mut self.links);
            }
            let due = call.retry_at.min(call.terms.deadline);
            next = Some(next.map_or(due, |next| next.min(due)));
        }
        self.check_calls_at = next.map(|next| next.max(now + RETRY / 4));
        late.sort_unstable_by_key(|(id, _)| *id);
        for (id, error) in late {
            self.counters.timeouts += 1;
            self.finish(now, id, Err(error));
        }
    }
}
