//! `myriad level`: looking at a level file without starting a cluster.

mod check;
mod flags;
mod ray_table;
mod raycast;

use std::io::{self, ErrorKind, Write};

pub(crate) use self::flags::LevelFlags;
use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print a level's triangles, bounds and problems.
    Check(check::Args),
    /// Print the distance to the first triangle along each of a table of rays, or `miss`.
    Raycast(raycast::Args),
}

impl Command {
    pub(crate) fn run(self) -> Result<(), Failure> {
        match self {
            Self::Check(args) => check::run(args),
            Self::Raycast(args) => raycast::run(args),
        }
    }
}

/// Writes to standard output. A reader that stops early, as `head` does, is no failure.
fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Failure> {
    let mut out = io::BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
