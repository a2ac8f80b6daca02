//! The rules that must hold all through a run.

use myriad_player_server::Entry;
use myriad_proto::{CellId, EntityId, Epoch, EventKey, InputNumber, Tick};
use rustc_hash::{FxHashMap, FxHashSet};

use super::household::index_of;

/// A rule that was broken.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Violation {
    #[error("input {input} of player {player} was applied after input {after}")]
    InputOrder {
        player: EntityId,
        input: InputNumber,
        after: InputNumber,
    },
    #[error("event {key:?} was applied to player {player} twice")]
    AppliedTwice { player: EntityId, key: EventKey },
    #[error(
        "{acknowledged} damage events were acknowledged and {unknown} calls have no known outcome, but {applied} were applied"
    )]
    DamageCount {
        acknowledged: u64,
        unknown: u64,
        applied: u64,
    },
    #[error("player {player} was published by cell {cell} and by another in frame {}", tick.0)]
    PublishedTwice {
        player: EntityId,
        cell: CellId,
        tick: Tick,
    },
    #[error("{queue} grew to {depth}, past {bound}")]
    Unbounded {
        queue: &'static str,
        depth: usize,
        bound: usize,
    },
    #[error("after the faults had stopped, player {0} {1}")]
    NotRecovered(EntityId, &'static str),
    #[error("a server refused another's message: {0}")]
    Link(String),
}

#[derive(Clone, Copy, Debug, Default)]
struct Record {
    /// The newest frame that the player was in.
    newest: Tick,
    /// Bit `n` is set if it was in the frame `n` ticks before that, since a server may lag.
    frames: u128,
    /// Its last input, and the epoch that it was applied in.
    input: (Epoch, InputNumber),
}

/// Watches what servers do, from outside them.
#[derive(Debug, Default)]
pub(crate) struct Audit {
    players: Vec<Record>,
    actors: FxHashMap<EntityId, Record>,
    /// The last input of each epoch that another has followed. A paused server may yet go on.
    earlier_inputs: FxHashMap<(EntityId, Epoch), InputNumber>,
    events: FxHashSet<(EntityId, EventKey)>,
}

impl Audit {
    pub(crate) fn add_player(&mut self) {
        self.players.push(Record::default());
    }

    /// Each input applies at most once and in order, and each event at most once.
    pub(crate) fn check_entry(&mut self, entry: &Entry) -> Result<(), Violation> {
        match *entry {
            Entry::Step {
                player,
                epoch,
                input: Some(input),
                ..
            } => {
                let record = &mut self.players[index_of(player)];
                let (last_epoch, last) = std::mem::replace(&mut record.input, (epoch, input));
                let before = if last_epoch == epoch {
                    Some(last)
                } else {
                    let had_one = last_epoch != Epoch::default();
                    (self.earlier_inputs).extend(had_one.then_some(((player, last_epoch), last)));
                    self.earlier_inputs.remove(&(player, epoch))
                };
                if let Some(after) = before.filter(|&after| input <= after) {
                    return Err(Violation::InputOrder {
                        player,
                        input,
                        after,
                    });
                }
            }
            Entry::Event { player, key } if !self.events.insert((player, key)) => {
                return Err(Violation::AppliedTwice { player, key });
            }
            _ => {}
        }
        Ok(())
    }

    /// A player is published by one cell.
    pub(crate) fn check_published(
        &mut self,
        player: EntityId,
        tick: Tick,
        cell: CellId,
    ) -> Result<(), Violation> {
        let record = match player.is_actor() {
            true => self.actors.entry(player).or_default(),
            false => &mut self.players[index_of(player)],
        };
        let ahead = tick
            .0
            .saturating_sub(record.newest.0)
            .min(u128::BITS.into());
        record.frames = record.frames.unbounded_shl(ahead as u32);
        record.newest = record.newest.max(tick);
        let frame = 1u128.unbounded_shl((record.newest.0 - tick.0) as u32);
        if record.frames & frame != 0 {
            return Err(Violation::PublishedTwice { player, cell, tick });
        }
        record.frames |= frame;
        Ok(())
    }

    /// The newest frame that a player was in.
    pub(crate) fn last_published(&self, player: EntityId) -> Tick {
        self.players[index_of(player)].newest
    }
}

/// What callers were told was applied, and nothing is applied but what a caller asked for.
pub(crate) fn check_damage(acknowledged: u64, unknown: u64, applied: u64) -> Result<(), Violation> {
    let agrees = (acknowledged..=acknowledged + unknown).contains(&applied);
    agrees.then_some(()).ok_or(Violation::DamageCount {
        acknowledged,
        unknown,
        applied,
    })
}

pub(crate) fn check_bound(
    queue: &'static str,
    depth: usize,
    bound: usize,
) -> Result<(), Violation> {
    (depth <= bound).then_some(()).ok_or(Violation::Unbounded {
        queue,
        depth,
        bound,
    })
}
