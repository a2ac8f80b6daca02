//! How a query's cost grows with the world. It asks the store directly, so that no fixed cost of
//! the network flatters the ratio.

use std::hint::black_box;
use std::sync::Arc;
use std::time::Duration;

use myriad_net::thread::own_cpu_time;
use myriad_proto::{EntityId, WorldTime};
use myriad_world_db::{Condition, GameData, Query, Store, StoreConfig};

use super::workload::{Movement, Workload};
use super::{Error, PIPELINE, PLAYERS, Scale};
use crate::Trace;

const START: WorldTime = WorldTime::from_millis(1000);
const END: WorldTime = WorldTime::from_millis(2000);
/// The store fills in the frames between states.
const STATE_INTERVAL_US: usize = 50_000;
/// The two sizes take turns, so that a change in the host's speed meets both.
const TURNS: u32 = 5;

/// A second of players' history, beside as many objects.
fn world<'a>(movement: &'a Movement, game: &Arc<GameData>) -> Result<(Store, Workload<'a>), Error> {
    let mut workload = Workload::new(movement, game.clone(), START);
    let players = workload.players;
    let mut config = StoreConfig::default();
    config.game = game.clone();
    let mut store = Store::new(config, START)?;
    for id in players..2 * players {
        store.put(EntityId(id), workload.object(id), Condition::Absent)?;
    }
    for time in (START.0..=END.0).step_by(STATE_INTERVAL_US).map(WorldTime) {
        for id in 0..players {
            store.publish(
                EntityId(id),
                time,
                workload.pose(id, time),
                workload.fields(id, time),
            )?;
        }
        store.advance(time);
    }
    Ok((store, workload))
}

fn seconds_each(
    store: &Store,
    budget: Duration,
    mut query: impl FnMut() -> Query,
) -> Result<f64, Error> {
    let (mut spent, mut asked) = (Duration::ZERO, 0);
    while asked == 0 || spent < budget {
        let queries: Vec<Query> = (0..PIPELINE).map(|_| query()).collect();
        let began = own_cpu_time()?;
        for query in &queries {
            black_box(store.query(query)?);
        }
        spent += own_cpu_time()? - began;
        asked += PIPELINE;
    }
    Ok(spent.as_secs_f64() / asked as f64)
}

pub(super) fn measure(
    trace: &Trace,
    game: &Arc<GameData>,
    window: Duration,
) -> Result<Scale, Error> {
    let [few, many] = [1, 10].map(|times| Movement::new(trace, times * PLAYERS, END.since(START)));
    let mut worlds = [world(&few, game)?, world(&many, game)?];
    let (budget, mut within, mut rays) = (window / (4 * TURNS), [0.0; 2], [0.0; 2]);
    for _ in 0..TURNS {
        for (size, (store, workload)) in worlds.iter_mut().enumerate() {
            within[size] += seconds_each(store, budget, || workload.within())?;
            rays[size] += seconds_each(store, budget, || workload.shot(END))?;
        }
    }
    let micros = |seconds: f64| seconds * 1e6 / f64::from(TURNS);
    Ok(Scale {
        within_cost_at_ten_times: within[1] / within[0],
        raycast_cost_at_ten_times: rays[1] / rays[0],
        embedded_within_us: within.map(micros),
        embedded_raycast_us: rays.map(micros),
    })
}
