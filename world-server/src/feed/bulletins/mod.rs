//! What one cell publishes to groups and owners. Each bulletin is encoded once, for all relays.

mod members;
mod objects;

use std::collections::BTreeMap;

use myriad_proto::snapshot::Effect;
use myriad_proto::snapshot::bulletin::{Item, Writer};
use myriad_proto::snapshot::link::{Bulletin, BulletinsHeader, Publisher, Topic};
use myriad_proto::{Audience, Epoch, GroupId, Tick, TickRate};
use myriad_world_db::{ClosedFrame, ObjectChange};
use rustc_hash::FxHashMap;

use self::members::{Member, Members};
use self::objects::Objects;
use super::FeedCounters;

/// The most effects that one audience is sent of one frame.
const MAX_EFFECTS: usize = 256;

/// What one audience is told of again and again.
#[derive(Debug, Default)]
struct Board {
    members: Members,
    objects: Objects,
}

#[derive(Debug)]
pub(super) struct Boards {
    rate: TickRate,
    last: (Epoch, Tick),
    /// Audiences whose beats fall on the same ticks lie together.
    turns: Vec<FxHashMap<Audience, Board>>,
    /// States that came before the frames of their beats.
    early: BTreeMap<Tick, Vec<(GroupId, Member)>>,
    chunks: Vec<u8>,
}

/// Where one frame's bulletins go.
struct Output<'a> {
    header: BulletinsHeader,
    publisher: &'a mut Publisher,
    counters: &'a mut FeedCounters,
}

impl Output<'_> {
    fn post(&mut self, audience: Audience, topic: Topic, writer: Writer) {
        let chunks = writer.finish();
        if !chunks.is_empty() {
            let bulletin = Bulletin {
                audience,
                topic,
                chunks,
            };
            self.publisher.post(self.header, &bulletin);
            self.counters.bulletins += 1;
        }
    }
}

impl Boards {
    pub(super) fn new(rate: TickRate) -> Self {
        let turns = 0..Audience::beat_ticks(rate);
        Self {
            rate,
            last: Default::default(),
            turns: turns.map(|_| FxHashMap::default()).collect(),
            early: BTreeMap::new(),
            chunks: Vec::new(),
        }
    }

    /// Whether a frame has anything that is not for everyone.
    pub(super) fn are_needed_for(closed: &ClosedFrame) -> bool {
        let written = closed.object_changes().iter().flat_map(|it| &it.after);
        let effects = closed.effects.iter().map(|effect| effect.audience);
        let mut audiences = written.map(|record| record.object.audience).chain(effects);
        !closed.members.is_empty() || audiences.any(|audience| audience != Audience::Everyone)
    }

    pub(super) fn publish(
        &mut self,
        closed: &ClosedFrame,
        publisher: &mut Publisher,
        counters: &mut FeedCounters,
    ) {
        if self.last.0 != closed.epoch || self.last.1 >= closed.tick {
            // The cell was given up and taken again, and its objects come as changes once more.
            *self = Self::new(self.rate);
        }
        self.last = (closed.epoch, closed.tick);
        self.take_members(closed, counters);
        (closed.object_changes().iter()).for_each(|change| self.take_object(change));
        let (cell, epoch) = (closed.cell, closed.epoch);
        let mut output = Output {
            header: BulletinsHeader { cell, epoch },
            publisher,
            counters,
        };
        self.beat(closed, &mut output);
        self.show_effects(closed, &mut output);
        output.publisher.finish_bulletins();
    }

    fn board(&mut self, audience: Audience) -> &mut Board {
        let turn = audience.next_beat(self.rate, Tick(0));
        self.turns[turn.0 as usize].entry(audience).or_default()
    }

    fn take_members(&mut self, closed: &ClosedFrame, counters: &mut FeedCounters) {
        let mut take = |boards: &mut Self, (group, member)| {
            let board = boards.board(Audience::Group(group));
            counters.members_refused += u64::from(!board.members.take(member));
        };
        while let Some(due) = self
            .early
            .first_entry()
            .filter(|it| *it.key() <= closed.tick)
        {
            due.remove().into_iter().for_each(|it| take(self, it));
        }
        for state in closed.members {
            // The schema may have been replaced by the time that an early state is due.
            let member = (state.group, Member::new(state, closed.schema()));
            match state.tick <= closed.tick {
                true => take(self, member),
                false => self.early.entry(state.tick).or_default().push(member),
            }
        }
    }

    fn take_object(&mut self, change: &ObjectChange) {
        let [before, after] = [&change.before, &change.after].map(|record| {
            let record = record.as_ref();
            record.filter(|record| record.object.audience != Audience::Everyone)
        });
        let stays = after.map(|record| record.object.audience);
        if let Some(before) = before.filter(|before| Some(before.object.audience) != stays) {
            self.board(before.object.audience).objects.remove(change.id);
        }
        if let Some(after) = after {
            self.board(after.object.audience).objects.put(after);
        }
    }

    /// Tells the audiences whose turn it is of their members and their objects.
    fn beat(&mut self, closed: &ClosedFrame, output: &mut Output) {
        let (tick, second) = (closed.tick, u64::from(self.rate.hz()));
        let turn = (tick.0 % self.turns.len() as u64) as usize;
        self.turns[turn].retain(|&audience, Board { members, objects }| {
            members.retire(tick, second);
            if output.publisher.is_heard(audience) {
                let mut writer = Writer::new(audience, tick, &mut self.chunks);
                members.write(tick, &mut writer);
                output.post(audience, Topic::Members, writer);
                let mut writer = Writer::new(audience, tick, &mut self.chunks);
                objects.write(&mut writer);
                output.post(audience, Topic::Objects, writer);
            }
            objects.end_beat();
            !(members.is_empty() && objects.is_idle())
        });
    }

    fn show_effects(&mut self, closed: &ClosedFrame, output: &mut Output) {
        let effects = closed.effects.iter();
        let mut effects: Vec<_> = effects
            .filter(|it| {
                it.audience != Audience::Everyone && output.publisher.is_heard(it.audience)
            })
            .collect();
        effects.sort_by_key(|effect| effect.audience);
        for effects in effects.chunk_by(|a, b| a.audience == b.audience) {
            let audience = effects[0].audience;
            let mut writer = Writer::new(audience, closed.tick, &mut self.chunks);
            for effect in effects.iter().take(MAX_EFFECTS) {
                writer.put(&Item::Effect(Effect {
                    position: effect.position,
                    kind: effect.kind,
                    payload: effect.payload.clone(),
                }));
            }
            output.post(audience, Topic::Effects, writer);
        }
    }
}
