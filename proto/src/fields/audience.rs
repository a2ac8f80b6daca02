//! Who sees each shallow field, and the splitting of packed fields by that.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Schema;

/// Which clients are sent a shallow field. The others read zeroes. Servers see every field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FieldAudience {
    /// All who see the player.
    #[default]
    Everyone,
    /// The player and the rest of its group.
    Group,
    /// The player alone.
    Owner,
}

impl FieldAudience {
    /// The one that fewer are in.
    #[doc(hidden)]
    #[must_use]
    pub const fn narrower(self, other: Self) -> Self {
        if self as u8 > other as u8 {
            self
        } else {
            other
        }
    }
}

impl Schema {
    /// Whether every field is for everyone.
    #[doc(hidden)]
    pub fn is_public(&self) -> bool {
        self.layout()
            .all(|(field, _)| field.audience == FieldAudience::Everyone)
    }

    #[inline]
    fn places_of(&self, audience: FieldAudience) -> impl Iterator<Item = Range<usize>> {
        self.layout()
            .filter_map(move |(field, place)| (field.audience == audience).then_some(place))
    }

    /// The packed size of the fields that are declared for exactly `audience`.
    #[doc(hidden)]
    pub fn bytes_for(&self, audience: FieldAudience) -> usize {
        self.places_of(audience).map(|place| place.len()).sum()
    }

    /// Appends those fields to `part`, end to end, as far as `packed` has them.
    #[inline]
    #[doc(hidden)]
    pub fn gather(&self, audience: FieldAudience, packed: &[u8], part: &mut Vec<u8>) {
        let fields = self.places_of(audience);
        for field in fields.map_while(|place| packed.get(place)) {
            part.extend_from_slice(field);
        }
    }

    /// Puts what [`Schema::gather`] took back in its places, as far as `part` has it.
    ///
    /// # Panics
    /// If `packed` is shorter than [`Schema::bytes`].
    #[inline]
    #[doc(hidden)]
    pub fn scatter(&self, audience: FieldAudience, mut part: &[u8], packed: &mut [u8]) {
        for place in self.places_of(audience) {
            let Some(field) = part.split_off(..place.len()) else {
                return;
            };
            packed[place].copy_from_slice(field);
        }
    }

    /// Copies the fields that are declared for exactly `audience`, as far as both have them.
    #[doc(hidden)]
    pub fn copy(&self, audience: FieldAudience, from: &[u8], to: &mut [u8]) {
        let end = from.len().min(to.len());
        for place in self.places_of(audience).take_while(|it| it.end <= end) {
            to[place.clone()].copy_from_slice(&from[place]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::FieldAudience::{Everyone, Group, Owner};
    use crate::fields::Fields;

    crate::fields! {
        struct Sample {
            1 => health: u8,
            2 for Group => ammo: u16 as Linear,
            3 for Owner => hunger: u8,
            4 => hat: u8,
        }

        struct Outer {
            1 => open: u8,
            2 => nested: Sample,
            3 for Group => listed: [Sample; 2],
        }
    }

    #[test]
    fn each_audience_has_its_own_fields_end_to_end() {
        let schema = Sample::schema().unwrap();
        for (audience, expected, restored) in [
            (Everyone, &[1, 5][..], [1, 0, 0, 0, 5]),
            (Group, &[2, 3], [0, 2, 3, 0, 0]),
            (Owner, &[4], [0, 0, 0, 4, 0]),
        ] {
            let (mut part, mut packed) = (Vec::new(), [0; 5]);
            schema.gather(audience, &[1, 2, 3, 4, 5], &mut part);
            schema.scatter(audience, &part, &mut packed);
            assert_eq!((&part[..], packed), (expected, restored));
        }
    }

    #[test]
    fn a_shorter_or_longer_version_gives_the_fields_that_both_have() {
        let (schema, mut part) = (Sample::schema().unwrap(), Vec::new());
        schema.gather(Everyone, &[1, 2, 3, 4], &mut part);
        assert_eq!(part, [1]);
        for (part, expected) in [(&[1][..], [1, 0, 0, 0, 0]), (&[1, 5, 6], [1, 0, 0, 0, 5])] {
            let mut packed = [0; 5];
            schema.scatter(Everyone, part, &mut packed);
            assert_eq!(packed, expected);
        }
    }

    #[test]
    fn nesting_never_widens_an_audience() {
        let audiences: Vec<_> = Outer::FIELDS.iter().map(|field| field.audience).collect();
        assert_eq!(audiences, [Everyone, Owner, Owner]);
    }
}
