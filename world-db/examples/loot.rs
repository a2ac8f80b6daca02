//! Two players reach for one item in a running cluster, while a third watches the spot.
//!
//! Start `myriad dev`, then: `cargo run -p myriad-world-db --features grpc --example loot [IP:PORT]`

use std::io::Write;
use std::net::SocketAddr;
use std::time::Duration;

use myriad_world_db::grpc::{Client, ClientOptions};
use myriad_world_db::proto::{EntityId, Layers, Position, Solid};
use myriad_world_db::{Condition, Error, Object, Query};

const LOOT: Layers = Layers(1 << 8);
const MEDKIT: EntityId = EntityId(1 << 63);

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let address = std::env::args().nth(1).unwrap_or("127.0.0.1:7400".into());
    run(address.parse()?, &mut std::io::stdout()).await
}

pub(crate) async fn run(
    address: SocketAddr,
    out: &mut impl Write,
) -> Result<(), Box<dyn std::error::Error>> {
    let world = Client::connect(address, ClientOptions::default()).await?;
    let spot = Position::new(10_000, 1000, 20_000);
    let mut watcher = world.subscribe(Query::within(spot, 5.0).on(LOOT), Duration::ZERO)?;

    let medkit = Object::new(spot, Solid::sphere(0.3))
        .on(LOOT)
        .with_payload("medkit")
        .expiring(world.now() + Duration::from_secs(60));
    let version = world.put(MEDKIT, medkit, Condition::Always).await?;
    writeln!(out, "{} appeared", watcher.next().await?.entered.len())?;

    let take = || world.delete(MEDKIT, Condition::Version(version));
    let (first, second) = tokio::join!(take(), take());
    for (name, result) in [("first", first), ("second", second)] {
        match result {
            Ok(_) => writeln!(out, "the {name} player has it")?,
            Err(Error::Conflict { .. }) => writeln!(out, "the {name} player was too late")?,
            Err(error) => return Err(error.into()),
        }
    }
    writeln!(out, "{} gone", watcher.next().await?.left.len())?;
    Ok(())
}
