//! Tests of the public API.

mod level_files;
mod movement;
mod rays;
mod scene;
mod spawns;
