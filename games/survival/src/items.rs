//! Items, and the stored form of a list of them: a backpack, or what a chest or a pile holds.

use myriad_game::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Refusal, World};

const FORMAT: u8 = 1;

/// What an item is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ItemKind {
    /// Rounds for the rifle.
    Ammunition,
    /// Heals its user.
    Bandage,
    /// Is thrown.
    Grenade,
    /// Is built in front of its user.
    Door,
    /// Likewise.
    Chest,
}

impl ItemKind {
    const ALL: [Self; 5] = [
        Self::Ammunition,
        Self::Bandage,
        Self::Grenade,
        Self::Door,
        Self::Chest,
    ];
}

/// One item. It is in exactly one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Item {
    /// No other item has it.
    pub id: EntityId,
    /// What it is.
    pub kind: ItemKind,
}

impl Item {
    pub(crate) async fn mint(world: &World, kind: ItemKind) -> Self {
        let id = world.new_id().await;
        Self { id, kind }
    }

    pub(crate) async fn mint_any(world: &World) -> Self {
        Self::mint(
            world,
            ItemKind::ALL[world.random() as usize % ItemKind::ALL.len()],
        )
        .await
    }

    pub(crate) async fn mint_one_of_each(world: &World) -> Items {
        let mut items = Items::default();
        for kind in ItemKind::ALL {
            items.0.push(Self::mint(world, kind).await);
        }
        items
    }
}

/// The items in one place.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Items(Vec<Item>);

impl Items {
    /// The most in one place.
    pub const MAX: usize = 64;

    /// Reads a stash, or an object's server data. Empty bytes have never been written.
    ///
    /// # Errors
    /// For bytes that a later version wrote. Whoever meets them leaves them as they are.
    pub fn read(bytes: &[u8]) -> Result<Self, Refusal> {
        match bytes {
            [] => Ok(Self::default()),
            [FORMAT, list @ ..] => postcard::from_bytes(list).map_err(|_| Refusal::Unreadable),
            _ => Err(Refusal::Unreadable),
        }
    }

    /// Its stored form, which is never empty.
    pub fn to_bytes(&self) -> Vec<u8> {
        postcard::to_extend(self, vec![FORMAT]).expect("a Vec has room")
    }

    /// Reads `bytes`, changes them and writes them back.
    pub(crate) fn edit<T>(
        bytes: &mut Vec<u8>,
        change: impl FnOnce(&mut Self) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let mut items = Self::read(bytes)?;
        let result = change(&mut items)?;
        *bytes = items.to_bytes();
        Ok(result)
    }

    pub(crate) fn add(&mut self, item: Item) -> Result<(), Refusal> {
        if self.len() >= Self::MAX {
            return Err(Refusal::Full);
        }
        self.0.push(item);
        Ok(())
    }

    /// Takes out the first that is `wanted`.
    pub(crate) fn take(&mut self, wanted: impl Fn(&Item) -> bool) -> Result<Item, Refusal> {
        let place = self.iter().position(wanted).ok_or(Refusal::NoSuchItem)?;
        Ok(self.0.remove(place))
    }

    /// Takes from `other` as many as fit.
    pub(crate) fn fill_from(&mut self, other: &mut Self) -> Result<(), Refusal> {
        let room = Self::MAX.saturating_sub(self.len());
        self.0.extend(other.0.drain(..room.min(other.len())));
        (room > 0).then_some(()).ok_or(Refusal::Full)
    }
}

impl From<Item> for Items {
    fn from(item: Item) -> Self {
        Self(vec![item])
    }
}

impl std::ops::Deref for Items {
    type Target = [Item];

    fn deref(&self) -> &[Item] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bandages(ids: std::ops::Range<u64>) -> Items {
        let kind = ItemKind::Bandage;
        Items(
            ids.map(|id| Item {
                id: EntityId(id),
                kind,
            })
            .collect(),
        )
    }

    #[test]
    fn format_1_is_read_and_a_later_one_is_left_alone() {
        assert_eq!(Items::read(&[1, 2, 7, 1, 8, 1]), Ok(bandages(7..9)));
        let mut later = vec![2, 0];
        assert_eq!(
            Items::edit(&mut later, |_| Ok(())),
            Err(Refusal::Unreadable)
        );
        assert_eq!(later, [2, 0]);
    }

    #[test]
    fn what_does_not_fit_stays_where_it_was() {
        let (mut backpack, mut pile) = (bandages(0..60), bandages(60..70));
        assert_eq!(backpack.fill_from(&mut pile), Ok(()));
        assert_eq!((&backpack, &pile), (&bandages(0..64), &bandages(64..70)));
        assert_eq!(backpack.fill_from(&mut pile), Err(Refusal::Full));
        assert_eq!(pile, bandages(64..70));
    }
}
