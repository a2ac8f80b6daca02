//! A client with no window: it runs in a circle, and prints each second what it would draw.
//!
//! It reads a grant from standard input, and another whenever it is disconnected. With
//! `myriad dev --bots 20` running:
//!
//! ```sh
//! curl -s http://127.0.0.1:7700/v1/join -d '{"player": 1}' | cargo run --example client
//! ```
//!
//! If the cluster runs a level from a file, give that file as the argument.

use std::error::Error;
use std::time::{Duration, Instant};

use myriad_client::driver::{Connection, Network};
use myriad_client::{Notice, Options};
use myriad_game::level::LevelOptions;
use myriad_game::movement::Controls;
use myriad_game::{Level, Setup};
use myriad_proto::Aim;
use myriad_proto::session::DisconnectReason;
use myriad_proto::token::Grant;
use myriad_shooter::{Input, Shooter};

const FRAME: Duration = Duration::from_micros(1_000_000 / 60);

fn main() -> Result<(), Box<dyn Error>> {
    // A real game gets its grants from the studio's backend.
    let mut grants = serde_json::Deserializer::from_reader(std::io::stdin()).into_iter::<Grant>();
    let network = Network::new()?;
    let grant = grants.next().ok_or("pipe a grant into standard input")??;
    let link = network.log_in::<Shooter>(grant).wait()?;
    let level = match std::env::args_os().nth(1) {
        Some(file) => Level::load(file, &LevelOptions::default())?,
        None => link.generated_level().ok_or("give the level's file")?,
    };
    let mut connection = Connection::new(link, Setup::new(Shooter, level)?, Options::default())?;
    loop {
        let Err(reason) = play(&mut connection);
        println!("disconnected: {reason}");
        let Some(grant) = grants.next() else {
            return Ok(());
        };
        connection.reconnect(network.log_in::<Shooter>(grant?).wait()?)?;
    }
}

fn play(
    connection: &mut Connection<Shooter>,
) -> Result<std::convert::Infallible, DisconnectReason> {
    let (start, mut seconds) = (Instant::now(), 0);
    loop {
        while let Some(notice) = connection.poll()? {
            match (notice, connection.rule_book()) {
                (Notice::RuleBook(_), Some(book)) => {
                    print!("{}", String::from_utf8_lossy(book.bytes()))
                }
                (notice, _) => println!("{notice:?}"),
            }
        }
        connection.frame(|_| controls(start.elapsed()));
        if start.elapsed().as_secs() > seconds {
            seconds += 1;
            draw(connection);
        }
        std::thread::sleep(FRAME);
    }
}

fn controls(elapsed: Duration) -> Input {
    let mut input = Input::default();
    input.controls.aim = Aim::from_degrees(elapsed.as_secs_f32() * 45.0, 0.0);
    input.controls.forward = Controls::FULL;
    input
}

fn draw(connection: &Connection<Shooter>) {
    let client = connection.client();
    println!(
        "at {:.1}, health {}, {} others in view, round trip {:.1?}",
        client.pose().position.to_metres(),
        client.state().health,
        client.view().map_or(0, |view| view
            .entities()
            .filter(|seen| seen.id != client.player())
            .count()),
        client.statistics().round_trip,
    );
}
