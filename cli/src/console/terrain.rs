//! Pictures of the level from above, in square tiles, made by casting a ray down for each pixel.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use myriad_game::level::Level;
use myriad_proto::glam::{DVec2, DVec3, Vec3, Vec3Swizzles};
use myriad_proto::{Grid, Position};
use tokio::sync::Mutex;

use super::cache::Cache;

const TILE_PIXELS: usize = 256;
/// At zoom 0 one tile covers the grid, and each step halves a tile's side.
const MAX_ZOOM: u32 = 16;
/// About 30 KB each.
const MAX_TILES: usize = 1024;
const LIFETIME: Duration = Duration::from_secs(3600);

/// Toward the light, which is at the top left of the map.
const SUN: Vec3 = Vec3::new(-0.48, 0.64, -0.6);
const SHADOW_REACH_METRES: f32 = 30.0;

/// A zoom, a column and a row.
pub(super) type Tile = (u32, u32, u32);

pub(super) struct Terrain {
    level: Arc<Level>,
    grid: Grid,
    tiles: Cache<Tile, Bytes>,
    /// Held while a tile is painted, since `myriad dev` has servers to run on the same cores.
    easel: Arc<Mutex<()>>,
}

impl Terrain {
    pub(super) fn new(level: Arc<Level>, grid: Grid) -> Self {
        let (tiles, easel) = (Cache::new(LIFETIME, MAX_TILES), Arc::default());
        Self {
            level,
            grid,
            tiles,
            easel,
        }
    }

    /// A PNG that is transparent where there is no level, if there is such a tile.
    pub(super) async fn tile(&self, tile @ (zoom, column, row): Tile) -> Option<Bytes> {
        if zoom > MAX_ZOOM || column.max(row) >> zoom != 0 {
            return None;
        }
        let cells = self.grid.columns().max(self.grid.rows());
        let side = f64::from(cells) * f64::from(self.grid.cell_mm()) / 1e3 / f64::from(1 << zoom);
        let corner =
            self.grid.origin().to_metres().xz() + side * DVec2::new(column.into(), row.into());
        let painting = async {
            let (level, easel) = (self.level.clone(), self.easel.clone().lock_owned().await);
            let painted = tokio::task::spawn_blocking(move || {
                let _easel = easel;
                encode(&paint(&level, corner, side))
            });
            painted.await.unwrap_or_default().into()
        };
        Some(self.tiles.get(tile, painting).await)
    }
}

/// Each pixel's brightness and opacity, row by row.
fn paint(level: &Level, corner: DVec2, side: f64) -> Vec<[u8; 2]> {
    let (low, high) = level.bounds();
    let (step, depth) = (side / TILE_PIXELS as f64, high.y - low.y + 2.0);
    let shade = |column: usize, row: usize| {
        let at = corner + step * (DVec2::new(column as f64, row as f64) + 0.5);
        let sky = Position::from_metres(DVec3::new(at.x, high.y + 1.0, at.y))?;
        let hit = level.raycast(sky, Vec3::NEG_Y, depth as f32)?;
        let up = hit.normal * hit.normal.y.signum();
        let shadow = level.raycast(hit.position.offset(up * 0.05), SUN, SHADOW_REACH_METRES);
        let light = shadow.map_or(up.dot(SUN).max(0.0), |_| 0.0);
        let height = 1.0 - hit.distance / depth as f32;
        // Dark, since players and labels are drawn over it.
        Some([(8.0 + 42.0 * light + 44.0 * height) as u8, u8::MAX])
    };
    let pixels = 0..TILE_PIXELS * TILE_PIXELS;
    Vec::from_iter(pixels.map(|n| shade(n % TILE_PIXELS, n / TILE_PIXELS).unwrap_or_default()))
}

fn encode(pixels: &[[u8; 2]]) -> Vec<u8> {
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, TILE_PIXELS as u32, TILE_PIXELS as u32);
    encoder.set_color(png::ColorType::GrayscaleAlpha);
    encoder.set_compression(png::Compression::Fast);
    let written = encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(pixels.as_flattened()));
    written.expect("a Vec has room");
    png
}

#[cfg(test)]
mod tests {
    use myriad_game::level::Mesh;

    use super::*;

    #[test]
    fn x_runs_to_the_right_and_z_down_and_the_void_is_transparent() {
        let corners =
            [[50.0, 0.0], [100.0, 0.0], [100.0, 50.0]].map(|[x, z]| DVec3::new(x, 0.0, z));
        let mesh = Mesh::new(corners.into(), vec![[0, 1, 2]]).unwrap();
        let pixels = paint(&Level::from_mesh(mesh, Vec::new()), DVec2::ZERO, 100.0);
        let opacity = |(column, row): (usize, usize)| pixels[row * TILE_PIXELS + column][1];
        assert_eq!(
            [(240, 20), (20, 240), (20, 20), (240, 240)].map(opacity),
            [255, 0, 0, 0]
        );
    }
}
