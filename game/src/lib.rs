//! The Game trait, levels and movement for Myriad.

pub mod level;
pub mod movement;
