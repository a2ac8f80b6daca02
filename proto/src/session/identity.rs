//! What tells one game from another, and which of its versions may play together.

use serde::{Deserialize, Serialize};

use crate::fields::{Divergence, Outline};

/// The most text in the three outlines of a [`GameIdentity`]: about a thousand fields.
pub const MAX_OUTLINE_BYTES: usize = 10 * 1024;

/// A build of a game. Two work together if they differ only by fields that one has appended to its
/// deep state or its shallow state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GameIdentity {
    /// The game's name.
    pub name: String,
    /// The version of its step.
    pub version: u32,
    /// The fields of its input.
    pub input: Outline,
    /// The fields of its deep state.
    pub state: Outline,
    /// The fields of its shallow state.
    pub shallow: Outline,
}

impl GameIdentity {
    /// How many fields of the deep state a server of this game shares with `client`. The error says
    /// why the two cannot play together.
    pub fn admit(&self, client: &Self) -> Result<usize, String> {
        if (&self.name, self.version) != (&client.name, client.version) {
            return Err(self.to_string());
        }
        let explain = |list: &'static str| {
            move |Divergence { ours, theirs, .. }| {
                format!("{self}, whose {list} has {ours} where the client's has {theirs}")
            }
        };
        self.input.same(&client.input).map_err(explain("input"))?;
        (self.shallow.shared(&client.shallow)).map_err(explain("shallow state"))?;
        (self.state.shared(&client.state)).map_err(explain("deep state"))
    }
}

impl std::fmt::Display for GameIdentity {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} version {}", self.name, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn game(version: u32, lists: [&str; 3]) -> GameIdentity {
        let [input, state, shallow] = lists.map(Outline::from_text);
        GameIdentity {
            name: "g".into(),
            version,
            input,
            state,
            shallow,
        }
    }

    #[test]
    fn only_the_deep_and_the_shallow_state_may_grow() {
        let (one, two) = ("1:a:u8", "1:a:u8,2:b:u8");
        let server = game(1, [one, two, one]);
        assert_eq!(server.admit(&game(1, [one, one, two])), Ok(1));
        assert_eq!(server.admit(&server), Ok(2));
        for (client, expected) in [
            (game(2, [one, two, one]), ""),
            (
                game(1, [two, two, one]),
                ", whose input has no further field where the client's has `2 => b: u8`",
            ),
            (
                game(1, [one, "1:a:u8,2:b:i8", one]),
                ", whose deep state has `2 => b: u8` where the client's has `2 => b: i8`",
            ),
            (
                game(1, [one, two, "2:b:u8"]),
                ", whose shallow state has `1 => a: u8` where the client's has `2 => b: u8`",
            ),
        ] {
            assert_eq!(
                server.admit(&client),
                Err(format!("\"g\" version 1{expected}"))
            );
        }
    }
}
