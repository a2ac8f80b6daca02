//! The log, on standard error.

use std::io::Write;
use std::sync::OnceLock;

use tracing_subscriber::filter::LevelFilter;

use crate::failure::Failure;

static FORMAT: OnceLock<Format> = OnceLock::new();

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    /// A line for people.
    Text,
    /// A line of JSON, with `timestamp`, `level`, `message` and each event's own fields.
    Json,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub(crate) struct Logging {
    /// How much to log, on standard error: off, error, warn, info, debug or trace.
    #[arg(long, global = true, default_value = "info", value_name = "LEVEL")]
    log: LevelFilter,
    /// How to write each event.
    #[arg(
        long,
        global = true,
        value_enum,
        default_value = "text",
        value_name = "FORMAT"
    )]
    log_format: Format,
}

impl Logging {
    /// A studio's own subscriber, if it has installed one, stays.
    pub(crate) fn start(&self) {
        let _ = FORMAT.set(self.log_format);
        let builder = tracing_subscriber::fmt()
            .with_writer(std::io::stderr)
            // It would report a closed standard error there, and so panic.
            .log_internal_errors(false)
            .with_max_level(self.log)
            .with_target(false);
        if self.log_format == Format::Text {
            let _ = builder.try_init();
        } else if builder.json().flatten_event(true).try_init().is_ok() && is_json() {
            std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
        }
    }
}

/// Whether errors reach standard error as JSON.
pub(crate) fn is_json() -> bool {
    FORMAT.get() == Some(&Format::Json) && tracing::enabled!(tracing::Level::ERROR)
}

/// Says why the command failed, whatever the level.
pub(crate) fn report(failure: &Failure) {
    let failure = crate::program::respell(&failure.to_string());
    if is_json() {
        tracing::error!("{failure}");
    } else {
        let _ = writeln!(std::io::stderr(), "error: {failure}");
    }
}

/// The flags for a local cluster's servers: as this process, but quieter by default.
pub(crate) fn flags_for_children() -> [String; 2] {
    let level = match LevelFilter::current() {
        LevelFilter::INFO => LevelFilter::WARN,
        chosen => chosen,
    };
    let format = if is_json() { "json" } else { "text" };
    [format!("--log={level}"), format!("--log-format={format}")]
}
