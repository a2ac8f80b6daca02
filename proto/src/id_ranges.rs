//! Which entity ids are whose.
//!
//! | First hex digit | For |
//! |---|---|
//! | `0` to `7` | Players |
//! | `8`, `9` | Objects that a game numbers itself |
//! | `A` | Actors that were spawned |
//! | `B` | Keepers |
//! | `C` to `F` | Objects whose ids a player server made |

use crate::{CellId, EntityId, ServerId};

const NAMED: u64 = 0x8 << 60;
const SPAWNED: u64 = 0xA << 60;
const KEEPERS: u64 = 0xB << 60;
const MADE: u64 = 0xC << 60;

impl EntityId {
    /// The id of a game's `number`th object, for those that it places itself, such as doors. No
    /// player, actor or id made by the engine is the same. The top three bits of `number` are dropped.
    pub const fn object(number: u64) -> Self {
        Self(NAMED | number & (u64::MAX >> 3))
    }

    /// The id of a cell's keeper, wherever it runs.
    pub const fn keeper_of(cell: CellId) -> Self {
        Self(KEEPERS | cell.0 as u64)
    }

    /// Whether it is an actor's, a keeper's included.
    #[inline]
    pub const fn is_actor(self) -> bool {
        self.0 >> 61 == SPAWNED >> 61
    }

    /// The cell whose keeper has this id, if it is a keeper's.
    #[inline]
    pub fn kept_cell(self) -> Option<CellId> {
        u32::try_from(self.0 ^ KEEPERS).ok().map(CellId)
    }

    /// The id of an actor that `server` spawns. The lowest 44 bits of `count` are kept.
    #[doc(hidden)]
    pub const fn spawned_by(server: ServerId, count: u64) -> Self {
        Self(SPAWNED | (server.0 as u64) << 44 | count & ((1 << 44) - 1))
    }

    /// An object's id that `server` makes. The lowest 46 bits of `count` are kept.
    #[doc(hidden)]
    pub const fn made_by(server: ServerId, count: u64) -> Self {
        Self(MADE | (server.0 as u64) << 46 | count & ((1 << 46) - 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sort_of_id_keeps_to_its_range() {
        let (server, cell) = (ServerId(u16::MAX), CellId(u32::MAX));
        let ends = [
            (EntityId::object(0), 0x8, false),
            (EntityId::object(u64::MAX), 0x9, false),
            (EntityId::spawned_by(ServerId(0), 0), 0xA, true),
            (EntityId::spawned_by(server, u64::MAX), 0xA, true),
            (EntityId::keeper_of(cell), 0xB, true),
            (EntityId::made_by(ServerId(0), 0), 0xC, false),
            (EntityId::made_by(server, u64::MAX), 0xF, false),
            (crate::token::MAX_PLAYER_ID, 0x7, false),
        ];
        for (id, digit, is_actor) in ends {
            assert_eq!((id.0 >> 60, id.is_actor()), (digit, is_actor));
            assert_eq!(id.kept_cell(), (digit == 0xB).then_some(cell));
        }
    }
}
