//! The level options, as flags.

use myriad_game::level::{LevelOptions, UpAxis};

#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Reading the level")]
pub(crate) struct LevelFlags {
    /// Metres per unit of the file: 0.01 for centimetres [default: 1].
    #[arg(long, value_name = "METRES", allow_hyphen_values = true)]
    scale: Option<f64>,
    /// The file's up axis, y or z [default: y].
    #[arg(long, value_name = "AXIS", value_parser = up_axis)]
    up: Option<UpAxis>,
    /// Where the file's origin lies in the world, in metres [default: 0,0,0].
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
    offset: Option<[f64; 3]>,
    /// A spawn point in the world's metres. Repeat for more [default: found on walkable ground].
    #[arg(long, value_name = "X,Y,Z", value_parser = numbers::<3>, allow_hyphen_values = true)]
    spawn: Vec<[f64; 3]>,
    /// A heightmap's extent along X and Z [default: one metre between samples].
    #[arg(long, value_name = "X,Z", value_parser = numbers::<2>, allow_hyphen_values = true)]
    heightmap_size: Option<[f64; 2]>,
    /// The heights of a heightmap's black and white [default: 0 and a tenth of its longer side].
    #[arg(long, value_name = "LOW,HIGH", value_parser = numbers::<2>, allow_hyphen_values = true)]
    heightmap_range: Option<[f64; 2]>,
}

impl LevelFlags {
    /// The defaults, with the flags that were given in their place.
    pub(crate) fn options(&self) -> LevelOptions {
        self.over(LevelOptions::default())
    }

    /// `options`, such as a configuration's, with the flags that were given in their place.
    pub(crate) fn over(&self, mut options: LevelOptions) -> LevelOptions {
        options.scale = self.scale.unwrap_or(options.scale);
        options.up = self.up.unwrap_or(options.up);
        options.offset = self.offset.unwrap_or(options.offset);
        options.heightmap_size = self.heightmap_size.or(options.heightmap_size);
        options.heightmap_range = self.heightmap_range.or(options.heightmap_range);
        if !self.spawn.is_empty() {
            options.spawns.clone_from(&self.spawn);
        }
        options
    }
}

fn up_axis(text: &str) -> Result<UpAxis, &'static str> {
    match text {
        "y" | "Y" => Ok(UpAxis::Y),
        "z" | "Z" => Ok(UpAxis::Z),
        _ => Err("expected y or z"),
    }
}

fn numbers<const N: usize>(text: &str) -> Result<[f64; N], String> {
    let numbers: Option<Vec<f64>> = text.split(',').map(|n| n.trim().parse().ok()).collect();
    numbers
        .and_then(|numbers| numbers.try_into().ok())
        .ok_or_else(|| format!("expected {N} numbers with commas between them"))
}
