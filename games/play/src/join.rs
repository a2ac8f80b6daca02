//! From the command line to a connection. A real game asks its own backend for grants instead.

use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};
use myriad_client::Options;
use myriad_client::driver::{Connection, Network};
use myriad_game::level::{LevelOptions, UpAxis};
use myriad_game::{Level, Setup};
use myriad_proto::token::Grant;
use myriad_shooter::Shooter;

const GRANT_TIMEOUT_SECONDS: u64 = 5;
/// `myriad dev` numbers its bots from above this.
const LAST_PERSON: u32 = 1_000_000;

#[derive(clap::Args)]
pub(crate) struct Flags {
    /// The join server, as `myriad dev` prints it.
    #[arg(long, value_name = "URL", default_value = "http://127.0.0.1:7700")]
    join: String,
    /// Who to play as. The same id keeps its score [default: a new one each time].
    #[arg(long, value_name = "ID")]
    player: Option<u64>,
    /// The name that the console shows.
    #[arg(long)]
    name: Option<String>,
    /// The server's level, if it is from a file. The flags below must match the server's too.
    #[arg(long, value_name = "FILE", help_heading = "Level")]
    level: Option<PathBuf>,
    /// Metres per unit of the file.
    #[arg(
        long,
        value_name = "METRES",
        default_value_t = 1.0,
        help_heading = "Level"
    )]
    scale: f64,
    /// The file's up axis.
    #[arg(long, value_name = "AXIS", default_value = "y", help_heading = "Level")]
    #[arg(value_parser = ["y", "z"], ignore_case = true)]
    up: String,
    /// Where the file's origin lies in the world.
    #[arg(long, value_name = "X,Y,Z", value_parser = list::<3>)]
    #[arg(allow_hyphen_values = true, help_heading = "Level")]
    offset: Option<[f64; 3]>,
    /// A heightmap's extent along X and Z.
    #[arg(long, value_name = "X,Z", value_parser = list::<2>, help_heading = "Level")]
    heightmap_size: Option<[f64; 2]>,
    /// The heights of a heightmap's black and white.
    #[arg(long, value_name = "LOW,HIGH", value_parser = list::<2>)]
    #[arg(allow_hyphen_values = true, help_heading = "Level")]
    heightmap_range: Option<[f64; 2]>,
}

fn list<const N: usize>(text: &str) -> anyhow::Result<[f64; N]> {
    let parsed = text.split(',').map(|number| number.trim().parse());
    (parsed.collect::<Result<Vec<_>, _>>()?.try_into()).map_err(|_| anyhow!("give {N} numbers"))
}

impl Flags {
    fn load_level(&self) -> anyhow::Result<Option<Level>> {
        let mut options = LevelOptions::default();
        (options.scale, options.offset) = (self.scale, self.offset.unwrap_or_default());
        options.heightmap_size = self.heightmap_size;
        options.heightmap_range = self.heightmap_range;
        if self.up.eq_ignore_ascii_case("z") {
            options.up = UpAxis::Z;
        }
        let load = |file| Level::load(file, &options);
        Ok(self.level.as_ref().map(load).transpose()?)
    }

    pub(crate) fn connect(self) -> anyhow::Result<Connection<Shooter>> {
        let loaded = self.load_level()?;
        let player = (self.player).unwrap_or((1 + std::process::id() % LAST_PERSON).into());
        let name = self.name.unwrap_or_else(|| format!("player {player}"));
        let body = serde_json::json!({"player": player, "claims": {"name": name}}).to_string();
        let ask = move || grant(&self.join, &body);

        let mut link = Network::new()?.log_in::<Shooter>(ask()?).wait()?;
        link.rejoin_with(move || {
            let asking = tokio::task::spawn_blocking(ask.clone());
            async { Ok(asking.await??) }
        });
        let level = (loaded.or_else(|| link.generated_level()))
            .context("the server runs a level from a file; give the same one with --level FILE")?;
        Connection::new(link, Setup::new(Shooter, level)?, Options::default())
            .context("give the same --level and level flags as the server has")
    }
}

fn grant(join: &str, body: &str) -> anyhow::Result<Grant> {
    let request = minreq::post(format!("{}/v1/join", join.trim_end_matches('/'))).with_body(body);
    let answer = request.with_timeout(GRANT_TIMEOUT_SECONDS).send().map_err(|error| {
        anyhow!(
            "no join server answers at {join} ({error})\n\
             Start one with `myriad dev --bots 50`, or give the address that it prints with --join URL"
        )
    })?;
    let (status, text) = (answer.status_code, answer.as_str()?);
    ensure!(status == 200, "{join} refused with {status}: {text}");
    serde_json::from_str(text).with_context(|| format!("{join} is not a join server"))
}
