//! Times saves and durable writes against an empty database, beside a bare flush of a file.
//!
//! Give it a new SQLite file's path, or a PostgreSQL URL.

use std::error::Error;
use std::io::Write;
use std::time::{Duration, Instant};

use myriad_proto::{CellId, EntityId, Epoch};
use myriad_storage::{CellFence, ObjectWrite, Options, PlayerClaim, PlayerSave, Storage};
use rand::{RngCore, SeedableRng};

const PLAYERS: u64 = 10_000;
const BATCH: usize = 1000;
const WINDOW: Duration = Duration::from_secs(1);

/// Prints the median time of `work`, and how many of its `rows` it does a second.
async fn time<E: Error + 'static>(
    name: &str,
    rows: usize,
    mut work: impl AsyncFnMut(usize) -> Result<(), E>,
) -> Result<(), Box<dyn Error>> {
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < WINDOW {
        let began = Instant::now();
        work(times.len()).await?;
        times.push(began.elapsed());
    }
    let rate = (rows * times.len()) as f64 / start.elapsed().as_secs_f64();
    times.sort_unstable();
    println!(
        "{name:<32}{:>10.2?}{rate:>10.0} a second",
        times[times.len() / 2]
    );
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let place = std::env::args().nth(1).ok_or("give a file or a URL")?;
    let is_url = place.starts_with("postgres") || place.contains('=');
    let storage = Storage::open(if is_url {
        Options::postgres(place)
    } else {
        Options::sqlite(place)
    })?;
    let info = storage.info().await?;
    if info.contents.players + info.contents.objects + info.held_players + info.cells > 0 {
        return Err("the database is in use; give an empty one".into());
    }

    let mut file = tempfile::tempfile()?;
    let flush = async |_| file.write_all(&[1; 100]).and_then(|()| file.sync_data());
    time("append and flush a file", 1, flush).await?;

    let (cell, epoch) = (CellId(0), Epoch(1));
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let mut noise = |length| {
        let mut bytes = vec![0; length];
        random.fill_bytes(&mut bytes);
        bytes
    };
    storage.claim_cell(cell, epoch).await?;
    for count in [1, 100] {
        let write = async |round: usize| {
            let ids = (0..count).map(|index| EntityId((round * count + index) as u64));
            let writes = Vec::from_iter(ids.map(|id| ObjectWrite {
                id,
                slot: 0,
                body: Some(noise(100)),
            }));
            storage
                .write_objects(&[CellFence { cell, epoch }], &writes)
                .await
        };
        time(&format!("new objects of 100 B, by {count}"), count, write).await?;
    }

    let claim = |id| PlayerClaim {
        player: EntityId(id),
        epoch,
        if_released: false,
    };
    let claims = Vec::from_iter((0..PLAYERS).map(claim));
    let batches = Vec::from_iter(claims.chunks(BATCH));
    for batch in &batches {
        storage.claim_players(batch).await?;
    }
    for size in [200, 1000] {
        let save = async |round: usize| {
            let players = batches[round % batches.len()]
                .iter()
                .map(|claim| claim.player);
            let save = |player| PlayerSave {
                player,
                epoch,
                record: noise(size),
                release: false,
            };
            storage
                .save_players(&Vec::from_iter(players.map(save)))
                .await
                .map(drop)
        };
        time(&format!("saves of {size} B, by {BATCH}"), BATCH, save).await?;
    }
    Ok(())
}
