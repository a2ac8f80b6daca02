//! One client's UDP connection, and the inputs that come over it.

use arrayvec::ArrayVec;
use myriad_game::Game;
use myriad_proto::packet::{Channel, Rejection, widen};
use myriad_proto::session::{
    FIRST_INPUT, InputChain, InputRange, InputRecord, MAX_INPUTS_PER_PACKET, Progress, RoundTrip,
    StateHistory, Status, VersionName,
};
use myriad_proto::{InputNumber, WorldTime};

use crate::avatar::Avatar;
use crate::path::Path;
use crate::worker::Services;

pub(crate) struct Connection<A> {
    pub(crate) channel: Channel,
    pub(crate) path: Path<A>,
    pub(crate) history: StateHistory,
    /// The size of the deep state's fields that the client has too.
    pub(crate) state_bytes: u16,
    pub(crate) round_trip: RoundTrip,
    pub(crate) heard: WorldTime,
    next_input: InputNumber,
    applied: u16,
    received: u16,
}

impl<A: Copy + PartialEq> Connection<A> {
    pub(crate) fn new(now: WorldTime, channel: Channel, state_bytes: u16) -> Self {
        Self {
            channel,
            path: Path::new(),
            history: StateHistory::new(state_bytes.into()),
            state_bytes,
            round_trip: RoundTrip::default(),
            heard: now,
            next_input: FIRST_INPUT,
            applied: 0,
            received: 0,
        }
    }

    /// Whether the client has begun to send inputs.
    pub(crate) fn has_begun(&self) -> bool {
        self.next_input != FIRST_INPUT
    }

    /// Notes a packet that was opened and understood.
    #[inline]
    pub(crate) fn hear(&mut self, now: WorldTime, status: Option<&Status>) {
        self.heard = now;
        self.received = self.received.wrapping_add(1);
        // Until its first state, the client has no server time worth echoing.
        if let Some(status) = status.filter(|status| status.state_version != 0) {
            self.round_trip.sample(now.0 as u32, status.echo);
        }
    }

    /// Applies the inputs of a packet that are new, once each and in order. If any of them is
    /// malformed, none is applied.
    #[inline]
    pub(crate) fn apply_inputs<G: Game>(
        &mut self,
        now: WorldTime,
        range: InputRange,
        mut bytes: &[u8],
        avatar: &mut Avatar<G>,
        services: &mut Services<G>,
    ) -> Result<(), Rejection> {
        if G::COLLIDES_WITH_OBJECTS {
            (services.mirror).serve(avatar.window, self.channel.connection());
        }
        let mut next = self.next_input.0;
        let end = widen(range.end.into(), 16, next);
        if avatar.unattended && self.has_begun() {
            // The server has stepped through the time that the older inputs cover.
            next = next.max(widen(range.head.into(), 16, next).saturating_sub(1));
        } else if avatar.unattended && range.head == range.end {
            next = next.max(end.saturating_sub(range.count.into()));
        }
        // With a gap before this packet, the client's extra packets must fill it first.
        let Some(fresh) = end
            .checked_sub(next)
            .filter(|&fresh| (1..=range.count.into()).contains(&fresh))
        else {
            return Ok(());
        };
        let tick = services.settings.tick_rate.tick_at(now);
        let mut chain = InputChain::default();
        let mut records = ArrayVec::<InputRecord<G::Input>, MAX_INPUTS_PER_PACKET>::new();
        let (mut names, mut name) = ([None; MAX_INPUTS_PER_PACKET], None);
        for age in 0..fresh {
            if G::COLLIDES_WITH_OBJECTS {
                name = VersionName::read(&mut bytes).or(name);
                names[age as usize] = name;
            }
            records.push(chain.read(&mut bytes, tick)?);
        }

        services.counters.inputs_skipped += next - self.next_input.0;
        if std::mem::take(&mut avatar.unattended) {
            avatar.stamper.restart(avatar.budget.lag_micros(now));
        }
        avatar.stamper.observe(now, avatar.budget.lag_micros(now));
        for (record, number) in records.iter().rev().zip(next..) {
            if G::COLLIDES_WITH_OBJECTS
                && let Some(name) = names[(end - 1 - number) as usize]
            {
                services.mirror.name(avatar.window, name);
            }
            if avatar.budget.spend(now, record.dt) {
                avatar.step(
                    now,
                    Some(InputNumber(number)),
                    record,
                    self.round_trip,
                    services,
                );
                self.applied = self.applied.wrapping_add(1);
                services.counters.inputs_applied += 1;
            } else {
                services.counters.inputs_skipped += 1;
            }
        }
        self.next_input = InputNumber(end);
        Ok(())
    }

    #[inline]
    pub(crate) fn progress<G: Game>(
        &self,
        now: WorldTime,
        status: &Status,
        avatar: Option<&Avatar<G>>,
    ) -> Progress {
        let lag_ms = avatar.map_or(0, |avatar| avatar.budget.lag_micros(now) / 1000);
        Progress {
            now: now.0 as u32,
            echo: status.sent_at,
            next_input: self.next_input.0 as u16,
            applied: self.applied,
            received: self.received,
            lag_ms: lag_ms.clamp(i16::MIN.into(), i16::MAX.into()) as i16,
            revision: avatar.map_or(0, |avatar| avatar.revision),
        }
    }
}
