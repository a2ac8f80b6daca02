//! `myriad db`: the world database at a prompt, or as JSON Lines in a pipe.

mod backend;
mod line;
mod reply;

use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::ensure;
use encoding_rs_io::DecodeReaderBytesBuilder;
use myriad_loadtest::Cells;

use crate::failure::Failure;
use backend::Backend;
use line::Line;
use reply::Reply;

const MAX_LINE_BYTES: usize = 1 << 20;
const HELP: &str = include_str!("help.txt");

#[derive(clap::Args, Debug)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// Run an empty database in this process. Its clock is the newest `time_ms` put so far.
    #[arg(long)]
    embedded: bool,
    /// Its cells, of 1 km each. Each is a shard, and answers are merged across them.
    #[arg(long, value_name = "WxH", default_value = "1x1", requires = "embedded")]
    cells: Cells,
    /// Its ticks a second.
    #[arg(long, value_name = "N", default_value_t = 100, requires = "embedded")]
    tick_hz: u32,
    /// How far back its queries can look.
    #[arg(long, value_name = "N", default_value_t = 1000, requires = "embedded")]
    history_ms: u64,
    /// Any world server of a running cluster.
    #[arg(long, value_name = "IP:PORT", default_value = "127.0.0.1:7400")]
    #[arg(conflicts_with = "embedded")]
    connect: SocketAddr,
    /// That cluster's keys, if it has any: the folder that holds `tool/`.
    #[arg(long, value_name = "DIR", conflicts_with = "embedded")]
    keys: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let mut backend = Backend::open(&args)?;
    let prompt = io::stdin().is_terminal();
    if prompt {
        eprintln!("Myriad's world database. Type `help` for the requests, `quit` to leave.");
    }
    let mut decoder = DecodeReaderBytesBuilder::new();
    let input = decoder
        .utf8_passthru(true)
        .strip_bom(true)
        .build(io::stdin());
    match serve(
        &mut backend,
        BufReader::new(input),
        io::stdout().lock(),
        prompt,
    ) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        served => Ok(served?),
    }
}

/// Answers each line that is not blank with one line.
fn serve(
    backend: &mut Backend,
    mut input: impl BufRead,
    mut output: impl Write,
    prompt: bool,
) -> io::Result<()> {
    let mut line = Vec::new();
    loop {
        if prompt {
            eprint!("db> ");
        }
        line.clear();
        let mut bounded = input.by_ref().take(MAX_LINE_BYTES as u64 + 1);
        if bounded.read_until(b'\n', &mut line)? == 0 {
            return Ok(());
        }
        let cut_short = line.len() > MAX_LINE_BYTES && !line.ends_with(b"\n");
        if cut_short {
            input.skip_until(b'\n')?;
        }
        match line.trim_ascii() {
            b"" => {}
            b"help" if prompt => eprint!("{HELP}"),
            b"quit" | b"exit" if prompt => return Ok(()),
            text => {
                let reply = answer(backend, text, cut_short, prompt);
                let reply = reply.unwrap_or_else(|error| Reply::Error(format!("{error:#}")));
                writeln!(output, "{}", serde_json::to_string(&reply)?)?;
            }
        }
    }
}

fn answer(
    backend: &mut Backend,
    text: &[u8],
    cut_short: bool,
    prompt: bool,
) -> anyhow::Result<Reply> {
    ensure!(!cut_short, "a line may have at most {MAX_LINE_BYTES} bytes");
    backend.serve(Line::parse(text, prompt)?)
}

#[cfg(test)]
mod tests;
