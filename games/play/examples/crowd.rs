//! Fills `myriad dev`'s generated world with players who cost little, to measure the client among them.
//! They see nothing, predict nothing, and walk in circles at ten packets a second, for a minute.
//!
//! ```sh
//! cargo run -p myriad-play --example crowd -- 3000 [JOIN_URL]
//! ```

use std::time::{Duration, Instant};

use anyhow::Context;
use myriad_client::Options;
use myriad_client::driver::{Connection, Link, Network};
use myriad_game::Setup;
use myriad_proto::Aim;
use myriad_shooter::{Input, Shooter};

const FIRST_PLAYER: u64 = 2_000_000;
const LOGINS_AT_ONCE: usize = 32;
const FRAME: Duration = Duration::from_millis(100);
const STAY: Duration = Duration::from_secs(60);

fn log_in(network: &Network, join: &str, players: &[u64]) -> anyhow::Result<Vec<Link>> {
    let mut logins = Vec::new();
    for player in players {
        let request = minreq::post(format!("{join}/v1/join"));
        let answer = request
            .with_body(format!("{{\"player\": {player}}}"))
            .send()?;
        logins.push(network.log_in::<Shooter>(serde_json::from_slice(answer.as_bytes())?));
    }
    logins.into_iter().map(|login| Ok(login.wait()?)).collect()
}

/// One frame of each player, spread evenly over `span`.
fn walk(crowd: &mut [Connection<Shooter>], time: Duration, span: Duration) -> anyhow::Result<()> {
    let (start, count) = (Instant::now(), crowd.len() as u32);
    for (index, player) in (0..).zip(crowd) {
        while player.poll()?.is_some() {}
        let mut input = Input::default();
        input.controls.forward = 60;
        input.controls.aim =
            Aim::from_degrees(index as f32 * 37.0 + time.as_secs_f32() * 20.0, 0.0);
        player.frame(|_| input);
        if index % 100 == 99 || index + 1 == count {
            std::thread::sleep((span * (index + 1) / count).saturating_sub(start.elapsed()));
        }
    }
    Ok(())
}

fn main() -> anyhow::Result<()> {
    let mut arguments = std::env::args().skip(1);
    let count: u64 = arguments
        .next()
        .context("give a number of players")?
        .parse()?;
    let join = arguments.next().unwrap_or("http://127.0.0.1:7700".into());
    let mut options = Options::default();
    (options.input_hz, options.send_hz) = (20, 20);
    (options.predict, options.view) = (false, false);

    let (network, start) = (Network::new()?, Instant::now());
    let (mut crowd, mut shared, mut walked) = (Vec::<Connection<Shooter>>::new(), None, start);
    for players in Vec::from_iter(FIRST_PLAYER..FIRST_PLAYER + count).chunks(LOGINS_AT_ONCE) {
        for link in log_in(&network, &join, players)? {
            let setup = match &shared {
                Some(setup) => setup,
                None => {
                    let level = link
                        .generated_level()
                        .context("run `dev` without --level")?;
                    shared.insert(Setup::new(Shooter, level)?)
                }
            };
            crowd.push(Connection::new(link, setup.clone(), options)?);
        }
        // Often enough that those who have joined do not time out.
        if walked.elapsed() > options.timeout / 4 {
            walk(&mut crowd, start.elapsed(), Duration::ZERO)?;
            walked = Instant::now();
        }
    }
    println!("{} joined", crowd.len());
    while start.elapsed() < STAY && !crowd.is_empty() {
        walk(&mut crowd, start.elapsed(), FRAME)?;
    }
    Ok(())
}
