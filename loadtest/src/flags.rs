//! Parsers for flags that several commands share.

use std::time::Duration;

const MAX_SECONDS: f64 = 365.0 * 24.0 * 3600.0;
const MAX_MILLIS: f64 = 10_000.0;

/// Parses a `--seconds` flag: a positive number, with a fraction if need be.
pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds @ 0.001..=MAX_SECONDS) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("give seconds from 0.001 to {MAX_SECONDS}")),
    }
}

pub(crate) fn parse_percent(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(percent @ 0.0..=100.0) => Ok(percent),
        _ => Err("give a number from 0 to 100"),
    }
}

pub(crate) fn parse_millis(text: &str) -> Result<f64, String> {
    match text.parse() {
        Ok(millis @ 0.0..=MAX_MILLIS) => Ok(millis),
        _ => Err(format!("give milliseconds from 0 to {MAX_MILLIS}")),
    }
}

/// What a set of flags holds when none is given.
pub(crate) fn defaults<T: clap::Args>() -> T {
    let matches = T::augment_args(clap::Command::new("")).get_matches_from([""]);
    T::from_arg_matches(&matches).expect("every flag has a default")
}
