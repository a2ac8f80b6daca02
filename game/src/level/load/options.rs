//! How a file's coordinates become the world's.

use glam::DVec3;
use serde::{Deserialize, Serialize};

/// The axis that points up in a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum UpAxis {
    /// As in glTF, and in the world.
    #[default]
    #[serde(alias = "Y")]
    Y,
    /// As in Blender, 3ds Max and most CAD. The file's +Z becomes +Y, and its +Y becomes −Z.
    #[serde(alias = "Z")]
    Z,
}

/// How to read a level file. A point is turned upright, then scaled, then offset.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct LevelOptions {
    /// Metres per unit of the file: 0.01 for centimetres. Defaults to 1.
    pub scale: f64,
    /// The file's up axis. Heightmaps ignore it, since their heights always point up.
    pub up: UpAxis,
    /// Where the file's origin lies in the world, in metres.
    pub offset: [f64; 3],
    /// Where players' feet start, in the world's metres. If empty, spawns are found on walkable
    /// ground.
    pub spawns: Vec<[f64; 3]>,
    /// The distance from a heightmap's first sample to its last, along X and along Z. Defaults to
    /// one unit between samples.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heightmap_size: Option<[f64; 2]>,
    /// The heights that a heightmap's samples 0 and 65,535 stand for. Defaults to zero and a tenth
    /// of the longer side.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heightmap_range: Option<[f64; 2]>,
}

/// A level option whose value can't be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the level's `{option}` is {value}, but must be {expected}")]
pub struct LevelOptionsError {
    option: &'static str,
    value: String,
    expected: &'static str,
}

impl Default for LevelOptions {
    fn default() -> Self {
        Self {
            scale: 1.0,
            up: UpAxis::Y,
            offset: [0.0; 3],
            spawns: Vec::new(),
            heightmap_size: None,
            heightmap_range: None,
        }
    }
}

impl LevelOptions {
    /// Checks what can be checked without the file. Loading does this too.
    pub fn validate(&self) -> Result<(), LevelOptionsError> {
        let refuse = |option, value: &dyn std::fmt::Debug, expected| {
            Err(LevelOptionsError {
                option,
                value: format!("{value:?}"),
                expected,
            })
        };
        let finite = |numbers: &[f64]| numbers.iter().all(|number| number.is_finite());
        let positive = |numbers: &[f64]| finite(numbers) && numbers.iter().all(|&n| n > 0.0);

        if !positive(&[self.scale]) {
            return refuse("scale", &self.scale, "a number above zero");
        }
        if !finite(&self.offset) {
            return refuse("offset", &self.offset, "three finite numbers");
        }
        if let Some(spawn) = self.spawns.iter().find(|spawn| !finite(*spawn)) {
            return refuse("spawns", &[spawn], "points of three finite numbers");
        }
        if let Some(size) = self.heightmap_size.filter(|size| !positive(size)) {
            return refuse("heightmap_size", &size, "two numbers above zero");
        }
        if let Some(range) = self.heightmap_range
            && !(finite(&range) && range[0] <= range[1])
        {
            return refuse("heightmap_range", &range, "two heights, the lower first");
        }
        Ok(())
    }

    /// Moves `points` from a file whose up axis is `up` into the world.
    pub(super) fn place(&self, up: UpAxis, points: &mut [DVec3]) {
        for point in points {
            let upright = match up {
                UpAxis::Y => *point,
                UpAxis::Z => DVec3::new(point.x, point.z, -point.y),
            };
            *point = upright * self.scale + DVec3::from(self.offset);
        }
    }
}
