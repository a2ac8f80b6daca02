//! Identifiers.

use serde::{Deserialize, Serialize};

macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident($inner:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub $inner);

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

identifier! {
    /// A player, an actor or an object. A player's is the id that the studio gave it.
    EntityId(u64)
}
identifier! {
    /// A group of players, such as a squad. The game chooses the numbers.
    GroupId(u64)
}
identifier! {
    /// A server, among those of its role.
    ServerId(u16)
}
identifier! {
    /// A cell of the [`Grid`](crate::Grid), counted along +X and then along +Z.
    CellId(u32)
}
identifier! {
    /// One period of ownership of a player or a cell. Each new owner's is higher.
    Epoch(u64)
}
identifier! {
    /// A client's UDP connection. Random, so that a stranger cannot guess one.
    ConnectionId(u64)
}
identifier! {
    /// The place of an input in its player's sequence.
    InputNumber(u64)
}

/// Names one event for good, so that a retry is recognised and applied only once.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct EventKey {
    /// Who caused the event.
    pub caller: EntityId,
    /// The caller's epoch.
    pub epoch: Epoch,
    /// The input that caused it.
    pub input: InputNumber,
    /// Tells apart the calls of one input.
    pub call: u32,
}
