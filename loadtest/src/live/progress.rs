//! How a test is getting on, on standard error: a bar at a terminal, and otherwise lines in the log.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use super::{Percentiles, Point};

const LINE_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Progress {
    bar: ProgressBar,
    last_line: Instant,
}

impl Progress {
    pub(super) fn new(wants_bar: bool) -> Self {
        let target = match wants_bar && tracing::enabled!(tracing::Level::INFO) {
            true => ProgressDrawTarget::stderr(),
            false => ProgressDrawTarget::hidden(),
        };
        let style = ProgressStyle::with_template("{prefix:9} [{bar:30}] {pos}/{len}\n{wide_msg}");
        Self {
            bar: ProgressBar::with_draw_target(Some(0), target)
                .with_style(style.expect("the template is valid").progress_chars("=> "))
                .with_finish(ProgressFinish::AndClear),
            last_line: Instant::now(),
        }
    }

    /// Begins a part of the test that has `steps`.
    pub(super) fn begin(&self, name: &'static str, steps: u64) {
        self.bar.set_prefix(name);
        self.bar.set_position(0);
        self.bar.set_length(steps);
        self.bar.suspend(|| tracing::info!("{name}"));
    }

    pub(super) fn reach(&self, step: u64) {
        self.bar.set_position(step);
    }

    pub(super) fn show(&mut self, point: &Point) {
        let p99 =
            |spread: Option<Percentiles>| spread.map_or("-".into(), |of| format!("{:.1}", of.p99));
        let line = format!(
            "{} bots, {:.0} inputs/s, p99 {} ms, generator lag {} ms, {:.1} Mbit/s down",
            point.players,
            point.inputs_per_second,
            p99(point.input_to_state_ms),
            p99(point.generator_lag_ms),
            point.down_bits_per_second / 1e6,
        );
        if !self.bar.is_hidden() {
            self.bar.set_message(line);
        } else if self.last_line.elapsed() >= LINE_INTERVAL {
            self.last_line = Instant::now();
            tracing::info!("{:.0} s: {line}", point.seconds);
        }
    }
}
