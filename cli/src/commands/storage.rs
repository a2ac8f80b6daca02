//! `myriad storage`: look at, back up, restore and wipe the cluster's database.

use std::io::{IsTerminal, Write, stdin, stdout};
use std::path::PathBuf;

use anyhow::anyhow;
use myriad_proto::EntityId;
use myriad_storage::{Contents, Error, Storage};

use crate::config::Config;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print where the data is, its schema's version, and how much there is.
    Info(Database),
    /// Write a player's stash to standard output, byte for byte. It changes nothing.
    Stash {
        /// The player's id.
        player: u64,
        #[command(flatten)]
        database: Database,
    },
    /// Copy every saved player, stash and durable object, as of one moment, while the cluster runs.
    Backup {
        /// A file that does not exist yet.
        file: PathBuf,
        #[command(flatten)]
        database: Database,
    },
    /// Fill an empty database, of either kind, from a backup.
    ///
    /// Servers that were running must be restarted.
    Restore {
        /// A file that `storage backup` wrote.
        file: PathBuf,
        #[command(flatten)]
        database: Database,
    },
    /// Delete every saved player, stash and durable object.
    ///
    /// Servers that were running can write nothing more, and must be restarted.
    Wipe {
        /// Don't ask first. Needed when there is no terminal.
        #[arg(long)]
        yes: bool,
        #[command(flatten)]
        database: Database,
    },
}

#[derive(clap::Args)]
pub(crate) struct Database {
    /// The configuration whose [storage] names the database.
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
}

impl Database {
    /// Only a restore makes a SQLite file: a backup of a mistyped path must not succeed.
    fn open(&self, may_create: bool) -> Result<Storage, Failure> {
        let table = Config::load(&self.config).map_err(Failure::input)?.storage;
        match table.file() {
            Some(file) if !may_create && !file.exists() => Err(Failure::input(anyhow!(
                "there is no database at {}; a player or world server makes it when it first runs",
                file.display()
            ))),
            _ => table.open().map_err(blame),
        }
    }
}

pub(crate) fn run(command: Command) -> Result<(), Failure> {
    let runtime = tokio::runtime::Runtime::new()?;
    match command {
        Command::Info(database) => {
            let storage = database.open(false)?;
            let info = runtime.block_on(storage.info()).map_err(blame)?;
            println!("location        {}", storage.location());
            println!("schema version  {}", info.schema_version);
            println!("saved players   {}", info.contents.players);
            println!("held players    {}", info.held_players);
            println!("stashes         {}", info.contents.stashes);
            println!("objects         {}", info.contents.objects);
            println!("claimed cells   {}", info.cells);
            println!("bytes           {}", info.contents.bytes);
        }
        Command::Stash { player, database } => {
            let storage = database.open(false)?;
            let bytes = runtime.block_on(storage.read_stash(EntityId(player)));
            let mut out = stdout().lock();
            out.write_all(&bytes.map_err(blame)?)?;
            out.flush()?;
        }
        Command::Backup { file, database } => {
            let storage = database.open(false)?;
            let contents = runtime.block_on(storage.backup(&file)).map_err(blame)?;
            println!("wrote {} to {}", describe(contents), file.display());
        }
        Command::Restore { file, database } => {
            let storage = database.open(true)?;
            let contents = runtime.block_on(storage.restore(&file)).map_err(blame)?;
            println!(
                "restored {} into {}",
                describe(contents),
                storage.location()
            );
        }
        Command::Wipe { yes, database } => {
            let storage = database.open(false)?;
            let info = runtime.block_on(storage.info()).map_err(blame)?;
            let doomed = format!("{} from {}", describe(info.contents), storage.location());
            if !yes {
                confirm(&doomed)?;
            }
            runtime.block_on(storage.wipe()).map_err(blame)?;
            println!("deleted {doomed}; restart any server that is running");
        }
    }
    Ok(())
}

fn confirm(doomed: &str) -> Result<(), Failure> {
    if !stdin().is_terminal() {
        let refusal = anyhow!("this would delete {doomed}; add --yes to go ahead");
        return Err(Failure::input(refusal));
    }
    eprint!("This deletes {doomed}. Type \"wipe\" to go ahead: ");
    match stdin().lines().next().transpose()? {
        Some(answer) if answer.trim() == "wipe" => Ok(()),
        _ => Err(Failure::input(anyhow!("nothing was deleted"))),
    }
}

fn describe(contents: Contents) -> String {
    let count = |count: u64, noun| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let players = count(contents.players, "saved player");
    let stashes = match contents.stashes {
        0 => String::new(),
        1 => ", 1 stash".to_owned(),
        several => format!(", {several} stashes"),
    };
    format!(
        "{players}{stashes} and {}",
        count(contents.objects, "object")
    )
}

fn blame(error: Error) -> Failure {
    if error.is_transient() {
        error.into()
    } else {
        Failure::input(error)
    }
}
