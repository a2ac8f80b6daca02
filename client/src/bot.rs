//! A game's stand-in for a person, for load tests and the simulator.

use std::time::Duration;

use myriad_game::Game;
use myriad_proto::glam::Vec3;
use myriad_proto::{Aim, Position};

use crate::{Client, Notice};

/// One instant of a person's recorded movement.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Motion {
    /// In metres a second.
    pub velocity: Vec3,
    /// Where they looked.
    pub aim: Aim,
}

/// What a test asks of a bot in one frame.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Orders {
    /// The time since its last frame.
    pub dt: Duration,
    /// Whether it may attack. Tests hold fire outside the window that they measure.
    pub may_fire: bool,
    /// Movement to copy as closely as the game allows, instead of roaming.
    pub motion: Option<Motion>,
    /// A place to make for and stay near, instead of roaming. Its height means nothing.
    pub destination: Option<Position>,
}

/// Plays a game through the real SDK, knowing only what a person's screen would show.
pub trait Bot<G: Game>: Send + 'static {
    /// A bot whose every choice follows from `seed`.
    fn new(seed: u64) -> Self;

    /// The controls for this frame.
    fn think(&mut self, client: &Client<G>, orders: &Orders) -> G::Input;

    /// Takes a reliable message from the server.
    fn notice(&mut self, notice: Notice) {
        let _ = notice;
    }

    /// A reliable message for the game's server code, if it has one. It is asked after each frame.
    fn poll_message(&mut self) -> Option<Vec<u8>> {
        None
    }
}
