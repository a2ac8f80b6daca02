//! `myriad plan`: the machines, bandwidth and cost that benchmark reports extrapolate to.

mod catalogue;
mod figures;
mod fit;
mod tiers;

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::failure::Failure;
use crate::report_file::ReportFile;
use catalogue::Catalogue;
use figures::Figures;
use tiers::{Plan, Wishes};

/// Far above any report or price list.
const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The reports of `bench input`, `bench world` and `bench relay`, in any order.
    #[arg(value_name = "REPORT.json", required = true)]
    reports: Vec<PathBuf>,
    /// The machines that you can rent, and their prices.
    #[arg(long, value_name = "FILE.toml")]
    machines: PathBuf,
    #[command(flatten)]
    wishes: Wishes,
    #[command(flatten)]
    report: ReportFile,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    args.report.check()?;
    let plan = make(&args).map_err(Failure::Input)?;
    print!("{plan}");
    args.report.write(&plan)
}

fn make(args: &Args) -> anyhow::Result<Plan> {
    let catalogue = read(&args.machines, Catalogue::parse)?;
    let mut figures = Figures::default();
    for path in &args.reports {
        read(path, |text| figures.add(text))?;
    }
    Plan::new(&args.wishes, &figures, &catalogue)
}

fn read<T>(path: &Path, parse: impl FnOnce(&str) -> anyhow::Result<T>) -> anyhow::Result<T> {
    let parsed = || {
        let file = std::fs::File::open(path)?;
        if file.metadata()?.len() > MAX_FILE_BYTES {
            return Err(anyhow!("it is over {} MiB", MAX_FILE_BYTES >> 20));
        }
        let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        parse(&std::io::read_to_string(text)?)
    };
    parsed().with_context(|| path.display().to_string())
}
