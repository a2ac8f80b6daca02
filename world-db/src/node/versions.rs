//! Which versions of a game may publish to a node together, and the schema that holds them all.
//!
//! The node's fields and stances always begin with those of every publisher that has a link.

use std::sync::Arc;

use myriad_proto::fields::{Outline, Schema};

use super::Node;
use crate::GameData;
use crate::wire::Down;

fn outline(schema: &Schema) -> Outline {
    Outline::of(&Vec::from(schema.clone()))
}

/// Without names. The node's may be those of a version that has gone, which bind nobody.
fn nameless_outline(schema: &Schema) -> Outline {
    let mut fields = Vec::from(schema.clone());
    fields.iter_mut().for_each(|field| field.name = "".into());
    Outline::of(&fields)
}

/// Whether each of the two games' fields and stances are the start of the other's.
fn check_related(ours: &GameData, caller: &GameData) -> Result<(), String> {
    if let Err(it) = outline(&ours.schema).shared(&outline(&caller.schema)) {
        return Err(format!(
            "it serves a game whose shallow state has {} where the caller's has {}",
            it.ours, it.theirs
        ));
    }
    if let Some(stance) = ours.rig.first_difference(&caller.rig) {
        return Err(format!(
            "it serves a game with other hitboxes in stance {stance}"
        ));
    }
    // Each router asks only the cells that its own rig could reach into.
    match ours.rig.reach() == caller.rig.reach() {
        true => Ok(()),
        false => Err("an appended stance may reach no farther than the earlier ones".to_owned()),
    }
}

/// The game that holds both, and how many bytes of `old`'s fields keep their meaning in it. Where
/// the two differ, `old` has what a withdrawn version left behind.
fn merge(old: &GameData, new: &GameData) -> (GameData, usize) {
    let ends = old.schema.layout().map(|(_, place)| place.end);
    let kept_bytes = match nameless_outline(&old.schema).shared(&nameless_outline(&new.schema)) {
        Ok(_) => old.schema.bytes(),
        Err(divergence) => ends.take(divergence.place).last().unwrap_or(0),
    };
    let holds_fields = kept_bytes == old.schema.bytes() && kept_bytes >= new.schema.bytes();
    let holds_stances =
        old.rig.first_difference(&new.rig).is_none() && old.rig.stances() >= new.rig.stances();
    let game = GameData {
        schema: (if holds_fields { old } else { new }).schema.clone(),
        rig: (if holds_stances { old } else { new }).rig.clone(),
    };
    (game, kept_bytes)
}

impl Node {
    /// Takes on a publisher's game, unless it is at odds with that of another publisher. Returns
    /// what the publisher's link must keep.
    pub(super) fn adopt(&mut self, game: GameData) -> Result<Arc<GameData>, String> {
        game.validate().map_err(|error| error.to_string())?;
        let mut others: Vec<&Arc<GameData>> = Vec::new();
        for other in self.links.open.values().flat_map(|link| &link.game) {
            if !others.iter().any(|known| Arc::ptr_eq(known, other)) {
                others.push(other);
            }
        }
        if let Some(same) = others.iter().find(|other| ****other == game) {
            return Ok(Arc::clone(same));
        }
        (others.iter()).try_for_each(|other| check_related(other, &game))?;
        let old = &self.store_config.game;
        if others.is_empty() && check_related(old, &game).is_err() {
            self.set_game(game.clone(), None);
        } else {
            let (merged, kept_bytes) = merge(old, &game);
            if merged != **old {
                self.set_game(merged, Some(kept_bytes));
            }
        }
        Ok(Arc::new(game))
    }

    /// Without `kept_bytes` it is another game, and every player is forgotten.
    fn set_game(&mut self, game: GameData, kept_bytes: Option<usize>) {
        let links = self.links.open.iter();
        let readers = links.filter(|(_, link)| link.peer.is_some_and(|peer| !peer.publishes));
        for reader in Vec::from_iter(readers.map(|(id, _)| *id)) {
            self.links.send(reader, &Down::Game(game.clone()));
        }
        let game = Arc::new(game);
        for (_, cell) in &mut self.cells {
            // What is restricted in a withdrawn version may be public in its successor.
            let members = cell.members.iter_mut();
            for (_, fields) in members.filter_map(|member| member.shallow.as_mut()) {
                fields.to_mut().truncate(kept_bytes.unwrap_or(0));
            }
            match kept_bytes {
                Some(kept_bytes) => cell.store.revise_game(game.clone(), kept_bytes),
                None => cell.store.change_game(game.clone()),
            }
        }
        self.store_config.game = game;
    }
}
