//! What a client asks of its tickets.

use serde::{Deserialize, Serialize};

use crate::ServerId;

const WANTS_VIEW: u8 = 1;
const HAS_SITE: u8 = 2;
const FIRST_AVOIDED: u8 = 4;

/// A place with relays in it, such as a city.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct SiteId(pub u8);

/// A client's part in choosing its relay. The default, all zeroes, wants no view.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Wish {
    /// Whether it wants tickets at all.
    pub view: bool,
    /// The site with the shortest round trip, once it knows.
    pub site: Option<SiteId>,
    /// Relays that have stopped answering it.
    pub avoid: [Option<ServerId>; 3],
}

impl Wish {
    /// Its packed size.
    pub const BYTES: usize = 8;

    /// Flags, the site, and three relays.
    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let mut bytes = [0; Self::BYTES];
        bytes[0] = u8::from(self.view) * WANTS_VIEW + u8::from(self.site.is_some()) * HAS_SITE;
        bytes[1] = self.site.unwrap_or_default().0;
        for (place, relay) in self.avoid.into_iter().enumerate() {
            bytes[0] |= u8::from(relay.is_some()) * (FIRST_AVOIDED << place);
            bytes[2 + 2 * place..][..2].copy_from_slice(&relay.unwrap_or_default().0.to_le_bytes());
        }
        bytes
    }

    /// Any bytes are a wish.
    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let has = |flag: u8| bytes[0] & flag != 0;
        Self {
            view: has(WANTS_VIEW),
            site: has(HAS_SITE).then_some(SiteId(bytes[1])),
            avoid: std::array::from_fn(|place| {
                let relay = u16::from_le_bytes([bytes[2 + 2 * place], bytes[3 + 2 * place]]);
                has(FIRST_AVOIDED << place).then_some(ServerId(relay))
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wish_packs_as_specified() {
        let wish = Wish {
            view: true,
            site: Some(SiteId(3)),
            avoid: [None, Some(ServerId(0x0102)), None],
        };
        let bytes = [0b1011, 3, 0, 0, 2, 1, 0, 0];
        assert_eq!((wish.to_bytes(), Wish::from_bytes(bytes)), (bytes, wish));
        assert_eq!(Wish::from_bytes([0; 8]), Wish::default());
    }
}
