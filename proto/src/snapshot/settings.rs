//! What an operator decides about the view.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

/// Tile sizes, radii and rates. World servers, relays and clients must all hold the same.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ViewSettings {
    /// The largest side of a near tile. Tiles shrink until a whole number of them fills a cell.
    pub near_tile_metres: f32,
    /// Players within this distance arrive every tick, exactly as the world stores them.
    pub near_radius_metres: f32,
    /// The largest side of a mid tile, and of a tile of objects and effects.
    pub mid_tile_metres: f32,
    /// How far the mid tier reaches.
    pub mid_radius_metres: f32,
    /// The mid tier's rate, which is rounded to a whole number of ticks.
    pub mid_hz: f32,
    /// The largest side of a far tile.
    pub far_tile_metres: f32,
    /// How far any player is seen.
    pub far_radius_metres: f32,
    /// The far tier's rate, which is rounded to a whole number of ticks.
    pub far_hz: f32,
    /// How far objects and effects are seen.
    pub scene_radius_metres: f32,
    /// The whole width of the cone around the aim whose tiles are raised to near.
    pub aim_cone_degrees: f32,
    /// The length of that cone.
    pub aim_cone_metres: f32,
    /// The width of the beam that carries on from the cone.
    pub aim_beam_metres: f32,
    /// Where the beam ends: the longest weapon's range.
    pub aim_range_metres: f32,
    /// The most that a relay sends one client, IP and UDP headers included.
    pub budget_bits_per_second: u32,
    /// Sends every player within the far radius as near, and lifts the budget.
    pub everyone_at_full_rate: bool,
    /// Withholds the tiles that the level hides. Every tier then uses near tiles.
    pub fog_of_war: bool,
}

/// A setting outside its range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("the view setting `{name}` must be from {} to {}, not {value}", range.start(), range.end())]
pub struct SettingsError {
    name: &'static str,
    range: RangeInclusive<f64>,
    value: f64,
}

impl ViewSettings {
    /// The least budget that an operator, a client or a congested path can bring about.
    pub const MIN_BITS_PER_SECOND: u32 = 128_000;
    /// The greatest budget.
    pub const MAX_BITS_PER_SECOND: u32 = 200_000_000;

    /// Checks every range.
    #[doc(hidden)]
    pub fn check(&self) -> Result<(), SettingsError> {
        macro_rules! within {
            ($range:expr => $($setting:ident),+) => {$(
                let (name, value) = (stringify!($setting), f64::from(self.$setting));
                if !$range.contains(&value) {
                    return Err(SettingsError { name, range: $range, value });
                }
            )+};
        }
        within!(1.0..=100_000.0 => near_tile_metres, mid_tile_metres, far_tile_metres);
        within!(0.0..=150_000.0 => near_radius_metres, mid_radius_metres, far_radius_metres);
        within!(0.0..=150_000.0 => scene_radius_metres, aim_cone_metres, aim_range_metres);
        within!(1.0..=128.0 => mid_hz, far_hz);
        within!(0.0..=90.0 => aim_cone_degrees);
        within!(0.0..=1000.0 => aim_beam_metres);
        let (least, most) = (Self::MIN_BITS_PER_SECOND, Self::MAX_BITS_PER_SECOND);
        within!(f64::from(least)..=f64::from(most) => budget_bits_per_second);
        Ok(())
    }

    /// The budget in force.
    #[doc(hidden)]
    pub const fn budget(&self) -> u32 {
        if self.everyone_at_full_rate {
            Self::MAX_BITS_PER_SECOND
        } else {
            self.budget_bits_per_second
        }
    }
}

impl Default for ViewSettings {
    fn default() -> Self {
        Self {
            near_tile_metres: 16.0,
            near_radius_metres: 30.0,
            mid_tile_metres: 32.0,
            mid_radius_metres: 100.0,
            mid_hz: 15.0,
            far_tile_metres: 200.0,
            far_radius_metres: 1500.0,
            far_hz: 4.0,
            scene_radius_metres: 100.0,
            aim_cone_degrees: 5.0,
            aim_cone_metres: 200.0,
            aim_beam_metres: 16.0,
            aim_range_metres: 1000.0,
            budget_bits_per_second: 4_000_000,
            everyone_at_full_rate: false,
            fog_of_war: false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setting_out_of_range_is_named_with_its_limits() {
        assert_eq!(ViewSettings::default().check(), Ok(()));
        let settings = ViewSettings {
            far_hz: f32::NAN,
            ..ViewSettings::default()
        };
        assert_eq!(
            settings.check().unwrap_err().to_string(),
            "the view setting `far_hz` must be from 1 to 128, not NaN"
        );
    }
}
