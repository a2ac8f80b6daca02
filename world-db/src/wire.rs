//! The batches that routers and nodes trade over a reliable, ordered stream.
//!
//! A batch is a run of records. Upward, a record is a zero byte and a state in a fixed layout, or
//! a one and an [`Up`] in postcard. Downward, every record is a [`Down`] in postcard.

#[cfg(test)]
mod pinned;

use std::borrow::Cow;
use std::time::Duration;

use myriad_proto::collider::{ColliderChanges, Region};
use myriad_proto::{
    Aim, CellId, EntityId, Epoch, Grid, Pose, Position, ServerId, Tick, TickRate, WorldTime,
};
use serde::{Deserialize, Serialize};

use crate::keeping::{Leases, Offer};
use crate::mail::Mail;
use crate::{
    Answer, Blast, Delivery, Effect, Error, GameData, MemberState, Outcome, Receipt, Request,
};

/// A peer's queue past which calls are refused and states dropped, until it has been sent.
pub(crate) const BACKLOG_BYTES: usize = 8 << 20;

/// How long after a player's newest state a cell still publishes it.
pub(crate) const HOME_LEASE: Duration = Duration::from_secs(2);

const STATE_TAG: u8 = 0;
const UP_TAG: u8 = 1;
const STATE_BYTES: usize = 31;

/// A batch that cannot be read. The link that carried it must be closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the peer sent a batch that is malformed or out of order")]
pub struct Malformed;

/// From a router to a node.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Up<'a> {
    /// Always first. The ends have agreed on a version before it, by their `Terms`.
    Hello {
        origin: ServerId,
        session: u64,
        grid: Grid,
        rate: TickRate,
        game: Option<Cow<'a, GameData>>,
    },
    /// Binds a small number, which states then carry, to one player in one cell.
    Seat {
        seat: u32,
        cell: CellId,
        cell_epoch: Epoch,
        id: EntityId,
        epoch: Epoch,
    },
    /// From `tick` on, the seat's cell is, or is not, its player's home.
    Handover {
        seat: u32,
        tick: Tick,
        home: bool,
    },
    Leave {
        seat: u32,
        tick: Tick,
    },
    /// Asks to be sent back, to learn that all before it has been read.
    Echo(EntityId, u64),
    Call(Call<'a>),
    Outcome(Receipt, Outcome),
    Effect(Effect),
    Mail(Mail),
    /// Lower epochs of a player are void.
    Supersede(EntityId, Epoch),
    /// To the registrar of an id: a player has it, or with `false` has it no more.
    Name(EntityId, bool),
    /// Asks for the colliders that a cell holds in a region, and then for each change.
    Watch(CellId, Epoch, Region),
    Unwatch(CellId, Region),
    Offer(Offer),
    /// To the cell that publishes a group.
    Member(MemberState<'a>),
}

/// One cell's part of a call.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Call<'a> {
    pub(crate) call: u64,
    pub(crate) part: u32,
    pub(crate) cell: CellId,
    pub(crate) cell_epoch: Epoch,
    pub(crate) sent: WorldTime,
    pub(crate) timeout_us: u32,
    /// The frame that stands for now.
    pub(crate) present: Tick,
    /// The player that it is made for.
    pub(crate) author: Option<(EntityId, Epoch)>,
    /// An earlier attempt may have been applied.
    pub(crate) repeat: bool,
    pub(crate) blast: Option<Blast>,
    pub(crate) request: Cow<'a, Request>,
}

impl Call<'_> {
    pub(crate) fn deadline(&self) -> WorldTime {
        self.sent + Duration::from_micros(self.timeout_us.into())
    }
}

/// From a node to a router.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Down {
    Refused(String),
    /// The game that the node's players are of.
    Game(GameData),
    /// A seat was asked for in a cell that the node does not own, or not yet.
    Unseated,
    Reply {
        call: u64,
        part: u32,
        reply: Reply,
    },
    Echo(EntityId, u64),
    Deliver(Delivery),
    /// A player that the router spoke for has this epoch now.
    Superseded(EntityId, Epoch),
    Mail(Mail),
    Colliders {
        cell: CellId,
        region: Region,
        /// The changes are from nothing, and not from what was last sent.
        is_whole: bool,
        changes: ColliderChanges,
    },
    /// A watch has ended or was refused, since the node does not own the cell, or not yet.
    Unwatched(CellId, Region),
    Leases(Leases),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Reply {
    Done(Result<Answer, Error>),
    /// Nothing was done, and asking again may help.
    Again,
    /// There was no room for the reply. Asking again gets it.
    Lost,
}

pub(crate) struct State<'a> {
    pub(crate) seat: u32,
    pub(crate) time: WorldTime,
    pub(crate) pose: Pose,
    pub(crate) fields: &'a [u8],
}

impl<'a> State<'a> {
    #[inline]
    pub(crate) fn write(&self, batch: &mut Vec<u8>) {
        let Pose { position, aim, .. } = self.pose;
        let mut head = [STATE_TAG; STATE_BYTES];
        head[1..5].copy_from_slice(&self.seat.to_le_bytes());
        head[5..13].copy_from_slice(&self.time.0.to_le_bytes());
        head[13..17].copy_from_slice(&position.x.to_le_bytes());
        head[17..21].copy_from_slice(&position.y.to_le_bytes());
        head[21..25].copy_from_slice(&position.z.to_le_bytes());
        head[25..27].copy_from_slice(&aim.yaw.to_le_bytes());
        head[27..29].copy_from_slice(&aim.pitch.to_le_bytes());
        (head[29], head[30]) = (self.pose.stance, self.pose.warp);
        batch.extend_from_slice(&head);
        batch.extend_from_slice(self.fields);
    }

    /// Takes the next record if it is a whole state.
    #[inline]
    pub(crate) fn read(batch: &mut &'a [u8], field_bytes: usize) -> Option<Self> {
        fn at<const N: usize>(head: &[u8; STATE_BYTES], start: usize) -> [u8; N] {
            std::array::from_fn(|index| head[start + index])
        }
        let (head, rest) = batch.split_first_chunk::<STATE_BYTES>()?;
        let (fields, rest) = rest.split_at_checked(field_bytes)?;
        if head[0] != STATE_TAG {
            return None;
        }
        *batch = rest;
        let [x, y, z] = [13, 17, 21].map(|start| i32::from_le_bytes(at(head, start)));
        let pose = Pose {
            position: Position::new(x, y, z),
            aim: Aim {
                yaw: u16::from_le_bytes(at(head, 25)),
                pitch: i16::from_le_bytes(at(head, 27)),
            },
            stance: head[29],
            warp: head[30],
        };
        Some(Self {
            seat: u32::from_le_bytes(at(head, 1)),
            time: WorldTime(u64::from_le_bytes(at(head, 5))),
            pose,
            fields,
        })
    }
}

impl Up<'_> {
    pub(crate) fn write(&self, batch: &mut Vec<u8>) {
        batch.push(UP_TAG);
        write(self, batch);
    }

    pub(crate) fn read(batch: &mut &[u8]) -> Result<Self, Malformed> {
        *batch = batch.strip_prefix(&[UP_TAG]).ok_or(Malformed)?;
        read(batch)
    }
}

pub(crate) fn write(record: &impl Serialize, batch: &mut Vec<u8>) {
    let written = postcard::serialize_with_flavor(record, Append(batch));
    written.expect("records are plain data, and memory takes any write");
}

/// Postcard writes a number at a time, and a call to `memcpy` for each costs more than the number.
struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline(always)]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        match bytes.len() {
            ..=10 => bytes.iter().for_each(|&byte| self.0.push(byte)),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

pub(crate) fn read<'a, T: Deserialize<'a>>(batch: &mut &'a [u8]) -> Result<T, Malformed> {
    let (record, rest) = postcard::take_from_bytes(batch).map_err(|_| Malformed)?;
    *batch = rest;
    Ok(record)
}
