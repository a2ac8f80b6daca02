//! The `--report` flag.

use std::fs::{self, OpenOptions};
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::Serialize;

use crate::failure::Failure;

/// Where a run's JSON report goes, if anywhere.
#[derive(clap::Args, Debug)]
pub(crate) struct ReportFile {
    /// Write the report to this file, as JSON.
    #[arg(long = "report", value_name = "FILE.json")]
    report: Option<PathBuf>,
}

impl ReportFile {
    /// Fails before a long run, rather than after it, if the file cannot be written. An earlier
    /// report stays as it is.
    pub(crate) fn check(&self) -> Result<(), Failure> {
        self.report.as_deref().map_or(Ok(()), check_writable)
    }

    /// Writes the report, if one was asked for.
    pub(crate) fn write(&self, report: &impl Serialize) -> Result<(), Failure> {
        if let Some(path) = &self.report {
            fs::write(path, serde_json::to_string_pretty(report)? + "\n")
                .with_context(|| format!("cannot write the report to {}", path.display()))?;
        }
        Ok(())
    }
}

/// Leaves the file as it was, or absent.
pub(crate) fn check_writable(path: &Path) -> Result<(), Failure> {
    let existed = path.symlink_metadata().is_ok();
    let opened = OpenOptions::new().append(true).create(true).open(path);
    opened
        .and_then(|_| {
            if existed {
                Ok(())
            } else {
                fs::remove_file(path)
            }
        })
        .with_context(|| format!("cannot write the report to {}", path.display()))
        .map_err(Failure::input)
}
