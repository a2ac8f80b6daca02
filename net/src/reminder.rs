//! Keeps a fault that recurs in the log, without filling it.

use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_secs(10);

/// Lets a message through at once, and then every ten seconds at most.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reminder(Option<Instant>);

impl Reminder {
    /// Whether to log now.
    pub fn is_due(&mut self) -> bool {
        let is_due = self.0.is_none_or(|last| last.elapsed() >= INTERVAL);
        if is_due {
            self.0 = Some(Instant::now());
        }
        is_due
    }
}
