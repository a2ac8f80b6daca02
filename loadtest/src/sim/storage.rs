//! Saved players in memory, by the rules of the real storage.

use myriad_player_server::{Occasion, Save};
use myriad_proto::{EntityId, Epoch};
use rustc_hash::FxHashMap;

#[derive(Default)]
struct Row {
    epoch: Epoch,
    is_held: bool,
    record: Option<Vec<u8>>,
}

#[derive(Default)]
pub(super) struct Storage(FxHashMap<EntityId, Row>);

impl Storage {
    /// The player's record and whether another had it, unless a higher epoch does.
    pub(super) fn claim(
        &mut self,
        player: EntityId,
        epoch: Epoch,
    ) -> Option<(Option<Vec<u8>>, bool)> {
        let row = Some(self.0.entry(player).or_default()).filter(|row| row.epoch <= epoch)?;
        row.epoch = epoch;
        Some((
            row.record.clone(),
            std::mem::replace(&mut row.is_held, true),
        ))
    }

    /// Returns whether the save was taken.
    pub(super) fn save(&mut self, save: Save<'_>) -> bool {
        let row = self.0.entry(save.player).or_default();
        let is_current = row.epoch <= save.epoch;
        if is_current {
            (row.epoch, row.is_held) = (save.epoch, save.occasion != Occasion::Last);
            save.record.clone_into(row.record.get_or_insert_default());
        }
        is_current
    }
}
