//! `myriad sim`: the whole cluster in virtual time.

use std::time::{Duration, Instant};

use anyhow::anyhow;
use myriad_client::Bot;
use myriad_fleet::http::admin::process_cpu;
use myriad_game::{Game, Setup};
use myriad_loadtest::sim::{SimOptions, simulate};
use myriad_loadtest::{Load, Objectives};

use super::level::LevelFlags;
use crate::failure::Failure;
use crate::report_file::ReportFile;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    report: ReportFile,
    #[command(flatten)]
    load: Load,
    #[command(flatten)]
    options: SimOptions,
    #[command(flatten)]
    objectives: Objectives,
    #[command(flatten)]
    level: LevelFlags,
}

pub(crate) fn run<G: Game, B: Bot<G>>(game: G, args: Args) -> Result<(), Failure> {
    args.report.check()?;
    let plan = args.load.world_plan(args.level.options());
    let world = plan.build().map_err(Failure::input)?;
    let setup = Setup::new(game, world.level.clone())?;
    let window = args.load.seconds.as_secs_f64();
    let progress =
        |done: Duration| tracing::info!("simulated {} of {window} s", done.as_secs_f64());
    let (began, cpu_before) = (Instant::now(), process_cpu());
    let mut found = simulate::<G, B>(&setup, &world, &args.load, &args.options, progress)
        .map_err(Failure::input)?;
    // Not in the report, which one seed decides.
    let cpu = (process_cpu() - cpu_before).as_secs_f64();
    tracing::info!(
        "{} steps took {:.1} s, and {:.2} µs of CPU each, bots and logins included",
        found.steps_in_all,
        began.elapsed().as_secs_f64(),
        1e6 * cpu / found.steps_in_all.max(1) as f64
    );
    if !args.options.faults {
        found.report.objectives_missed = args.objectives.missed_by(&found.report);
    }
    print!("{found}");
    args.report.write(&found)?;

    let failures: Vec<_> = found
        .check_failed
        .into_iter()
        .chain(found.report.objectives_missed)
        .collect();
    if failures.is_empty() {
        return Ok(());
    }
    Err(anyhow!(
        "{}\nto repeat this run: {}",
        failures.join("; "),
        command_line(found.seed)
    )
    .into())
}

/// This process's own command, for a shell, with its seed spelled out.
fn command_line(seed: u64) -> String {
    let mut words: Vec<String> = std::env::args_os()
        .map(|word| word.to_string_lossy().into_owned())
        .collect();
    if !words.iter().any(|word| word.starts_with("--seed")) {
        words.extend(["--seed".to_owned(), seed.to_string()]);
    }
    shell_words::join(words)
}
