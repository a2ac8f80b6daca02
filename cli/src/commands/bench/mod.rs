//! `myriad bench`: one part beside its baseline, in one run.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

use crate::failure::Failure;
use crate::report_file::ReportFile;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(crate) fn run(self) -> Result<(), Failure> {
        match self {}
    }
}

/// The flags that every benchmark takes.
#[derive(clap::Args, Debug)]
pub(crate) struct Flags {
    /// How long to measure.
    #[arg(long, value_name = "S", value_parser = myriad_loadtest::parse_seconds)]
    seconds: Option<Duration>,
    /// Drive movement from this recording.
    #[arg(long, value_name = "FILE.csv")]
    trace: Option<PathBuf>,
    #[command(flatten)]
    report: ReportFile,
}

impl Flags {
    /// Runs a benchmark, prints its report and writes it where `--report` says.
    fn measure<R: Serialize>(
        &self,
        benchmark: impl FnOnce() -> Result<R, Failure>,
    ) -> Result<(), Failure> {
        self.report.check()?;
        let report = benchmark()?;
        self.report.write(&report)?;
        println!("{}", serde_json::to_string_pretty(&report)?);
        Ok(())
    }
}
