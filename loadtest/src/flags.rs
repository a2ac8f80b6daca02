//! Parsers for flags that several commands share.

use std::time::Duration;

const MAX_SECONDS: f64 = 365.0 * 24.0 * 3600.0;

/// Parses a `--seconds` flag: a positive number, with a fraction if need be.
pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    match text.parse() {
        Ok(seconds @ 0.001..=MAX_SECONDS) => Ok(Duration::from_secs_f64(seconds)),
        _ => Err(format!("give seconds from 0.001 to {MAX_SECONDS}")),
    }
}
