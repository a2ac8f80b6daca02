//! Things that go wrong on purpose.

use std::ops::Range;
use std::time::Duration;

use rand::Rng;

use super::hosts::Node;
use crate::Load;
use crate::impairment::Impairment;

/// About how often a random fault begins.
const INTERVAL: Duration = Duration::from_millis(400);

/// One fault. Households are named by their index.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    /// These households are cut off, both ways.
    Partition(Range<usize>, Duration),
    /// What this household sends is held up, and then comes all at once.
    Stall(usize, Duration),
    /// This household's NAT gives it a new port.
    Rebind(usize),
    /// This household's client dies without a word, and logs in again at once from the same port.
    Restart(usize),
    /// This server stops, and then carries on.
    Pause(Node, Duration),
    /// The link between a player server and a world server breaks.
    Cut {
        player: usize,
        world: usize,
        duration: Duration,
    },
    /// Everyone's network becomes this.
    Weather(Impairment),
}

/// Random faults, each with its start, that are all over after `span`.
pub(crate) fn random_plan(
    load: &Load,
    calm: Impairment,
    span: Duration,
    rng: &mut impl Rng,
) -> Vec<(Duration, Fault)> {
    let players = load.players as usize;
    let (player_servers, world_servers) = (
        usize::from(load.player_servers()),
        usize::from(load.world_servers),
    );
    let ms = Duration::from_millis;
    let mut plan = Vec::new();
    for _ in 0..span.div_duration_f64(INTERVAL) as usize {
        let start = span.mul_f64(rng.random());
        let duration = ms(rng.random_range(50..2000)).min(span - start);
        let index = rng.random_range(0..players);
        let (player, world) = (
            rng.random_range(0..player_servers),
            rng.random_range(0..world_servers),
        );
        let fault = match rng.random_range(0..10) {
            0 => Fault::Partition(index..players.min(index + 1 + players / 5), duration),
            // Long enough for timeouts, if the run is.
            1 => Fault::Partition(index..index + 1, (duration * 8).min(span - start)),
            2 => Fault::Stall(index, duration),
            3 => Fault::Rebind(index),
            4 => Fault::Restart(index),
            5 => Fault::Pause(Node::Player(player), duration),
            6 => Fault::Pause(Node::World(world), duration),
            7 => Fault::Pause(
                Node::Relay(rng.random_range(0..load.relays.into())),
                duration,
            ),
            8 => Fault::Cut {
                player,
                world,
                duration,
            },
            _ => {
                plan.push((start + duration, Fault::Weather(calm)));
                Fault::Weather(Impairment {
                    round_trip: ms(rng.random_range(10..300)),
                    jitter: ms(rng.random_range(0..60)),
                    loss: rng.random_range(0.0..0.4),
                    burst: rng.random_range(1.0..20.0),
                    duplication: rng.random_range(0.0..0.2),
                })
            }
        };
        plan.push((start, fault));
    }
    plan.push((span, Fault::Weather(calm)));
    plan
}
