//! The console with a crowd in the world database. With `--nocapture` it prints its frame times.

use std::sync::Arc;
use std::time::Duration;

use myriad_game::Setup;
use myriad_game::level::Level;
use myriad_proto::{EntityId, Epoch, Pose, Position};
use myriad_shooter::Shooter;
use myriad_world_db::GameData;
use myriad_world_db::grpc::{Client, ClientOptions};

use super::Dev;
use super::browser::Browser;

const PLAYERS: u32 = 10_000;

/// Times three seconds of frames: those between them, and the page's own script in each. `MOVE`
/// runs before each.
const TIME_FRAMES: &str = "(async () => {
    const frame = () => new Promise(requestAnimationFrame);
    const [gaps, scripts] = [[], []];
    for (let last = await frame(), start = last; last < start + 3000; ) {
        MOVE;
        const now = await frame();
        scripts.push(performance.now() - now);
        gaps.push(now - last);
        last = now;
    }
    const spread = (times) => [0.5, 0.99, 1]
        .map((rank) => times.sort((a, b) => a - b)[Math.ceil(rank * times.length) - 1].toFixed(1)).join(' / ');
    return `${gaps.length} frames; median / p99 / longest: ${spread(gaps)} ms apart, drawn after ${spread(scripts)} ms`;
})()";

const ZOOM: &str = "dots.dispatchEvent(new WheelEvent('wheel',
    { deltaY: last < start + 1500 ? -2 : 2, clientX: 500, clientY: 400 }))";

/// Publishes players who run in circles, each at 5 Hz, spread over the one cell.
async fn run_about(database: String) {
    let grid = myriad_proto::Grid::new([0.0; 2], 1000.0, 1, 1).unwrap();
    let setup = Setup::new(Shooter, Level::generate(0, &grid)).unwrap();
    let (schema, rig) = (setup.shallow().clone(), setup.rig().clone());
    let (fields, mut options) = (vec![0; schema.bytes()], ClientOptions::default());
    options.game = Some(Arc::new(GameData { schema, rig }));
    let client = Client::connect(database.parse().unwrap(), options)
        .await
        .unwrap();
    let mut players = Vec::from_iter(
        (0..PLAYERS).map(|n| (f64::from(n), client.player(EntityId(n.into()), Epoch(1)))),
    );
    loop {
        for some in players.chunks_mut(PLAYERS as usize / 10) {
            let seconds = client.now().0 as f64 / 1e6;
            for (n, player) in some {
                let (sin, cos) = (seconds * 0.6 + *n).sin_cos();
                let [x, z] =
                    [0.754_877_7, 0.569_840_3].map(|step| 20.0 + 960.0 * (*n * step).fract());
                let position =
                    Position::from_metres([x + 10.0 * cos, 0.0, z + 10.0 * sin]).unwrap();
                player
                    .publish(
                        Pose {
                            position,
                            ..Pose::default()
                        },
                        &fields,
                    )
                    .unwrap();
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }
}

#[test]
#[ignore = "needs chromium and chromedriver"]
fn the_map_shows_every_one_of_ten_thousand_players() {
    // A slow tick leaves the cores to the browser, which sees no difference.
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("myriad.toml");
    std::fs::write(&config, "world.tick_hz = 10").unwrap();
    let dev = Dev::start(&format!("--config {}", config.display()));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.spawn(run_about(dev.database.clone()));
    let browser = Browser::start();
    browser.open(&dev.console);
    browser.wait_for("#showing", "10,000 players in view");
    for (name, motion) in [("still", ""), ("zooming", ZOOM)] {
        println!(
            "{name}: {}",
            browser.evaluate(&TIME_FRAMES.replace("MOVE", motion))
        );
    }
    browser.assert_clean();
}
