//! `myriad bench world`.

use std::time::Duration;

use myriad_game::Game;
use myriad_loadtest::bench::world;
use myriad_proto::fields::Fields;
use myriad_world_db::GameData;

use crate::failure::Failure;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    #[command(flatten)]
    flags: super::Flags,
    /// Run only these parts.
    #[arg(long, value_name = "PART", value_delimiter = ',')]
    only: Vec<world::Part>,
}

pub(crate) fn run<G: Game>(Args { flags, only }: Args, game: &G) -> Result<(), Failure> {
    let (trace, window) = (
        flags.trace()?,
        flags.seconds.unwrap_or(Duration::from_secs(2)),
    );
    let (schema, rig) = (G::Shallow::schema()?, game.rig()?);
    crate::local::raise_descriptor_limit();
    let progress = |name: &str| eprintln!("measuring {name}");
    flags.measure(|| {
        Ok(world::run(
            GameData { schema, rig },
            &trace,
            window,
            &only,
            progress,
        )?)
    })
}
