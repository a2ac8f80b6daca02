//! Records on their way from a worker to storage.

use myriad_proto::{EntityId, Epoch};

/// Room for a tenth of a second of a full worker's saves, so that saving seldom allocates.
const USUAL_SAVES: usize = 256;
const USUAL_BYTES: usize = 64 << 10;

/// Why a player is saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Occasion {
    /// Its turn has come.
    Routine,
    /// Its client has logged in again, with an epoch that storage has yet to hear of.
    NewEpoch,
    /// It is no longer here, and any server may have it.
    Last,
}

/// One player's record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Save<'a> {
    /// Who.
    pub player: EntityId,
    /// In which epoch.
    pub epoch: Epoch,
    /// Why.
    pub occasion: Occasion,
    /// For [`Admission::resume`](crate::Admission::resume).
    pub record: &'a [u8],
}

/// A batch of saves, oldest first. Its memory is used again.
#[derive(Debug)]
pub struct Saves {
    /// Each with the end of its record in `bytes`.
    entries: Vec<(EntityId, Epoch, Occasion, usize)>,
    bytes: Vec<u8>,
}

impl Default for Saves {
    fn default() -> Self {
        Self {
            entries: Vec::with_capacity(USUAL_SAVES),
            bytes: Vec::with_capacity(USUAL_BYTES),
        }
    }
}

impl Saves {
    pub(crate) fn push(
        &mut self,
        (player, epoch): (EntityId, Epoch),
        occasion: Occasion,
        write: impl FnOnce(&mut Vec<u8>),
    ) {
        write(&mut self.bytes);
        (self.entries).push((player, epoch, occasion, self.bytes.len()));
    }

    /// Whether there are none.
    pub const fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Gives each to `take`, and leaves none.
    pub fn drain(&mut self, mut take: impl FnMut(Save<'_>)) {
        let mut start = 0;
        for (player, epoch, occasion, end) in self.entries.drain(..) {
            take(Save {
                player,
                epoch,
                occasion,
                record: &self.bytes[std::mem::replace(&mut start, end)..end],
            });
        }
        self.bytes.clear();
    }
}
