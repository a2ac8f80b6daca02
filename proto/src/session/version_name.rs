//! How an input names the version of the colliders that it was stepped against.

use crate::WorldTime;

/// Follows the types of an [`InputChain`](super::InputChain)'s records.
const NAME: u8 = 2;

/// The low 24 bits of a version's world time, in milliseconds.
///
/// In a packet it stands before an input, and holds for that and the older ones up to the next name.
/// A packet with none leaves the version as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct VersionName([u8; 3]);

impl VersionName {
    /// The name of the version that holds from `time`.
    #[inline]
    pub const fn of(time: WorldTime) -> Self {
        let [a, b, c, ..] = (time.0 / 1000).to_le_bytes();
        Self([a, b, c])
    }

    /// Writes it and returns its size.
    pub fn write(self, out: &mut [u8]) -> usize {
        let [a, b, c] = self.0;
        out[..4].copy_from_slice(&[NAME, a, b, c]);
        4
    }

    /// Takes one off `bytes`, if one comes next.
    #[inline]
    pub fn read(bytes: &mut &[u8]) -> Option<Self> {
        let [NAME, a, b, c, rest @ ..] = *bytes else {
            return None;
        };
        *bytes = rest;
        Some(Self([*a, *b, *c]))
    }
}
