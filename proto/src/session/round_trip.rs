//! A smoothed round-trip time.

use std::time::Duration;

/// Samples above this are echoes of garbage or of a long stall, and say nothing of the path.
const MAX_SAMPLE_MICROS: u32 = 2_000_000;

/// The mean and mean deviation of round trips, with the gains of RFC 6298 halved, because samples
/// come with every packet rather than once a round trip.
#[derive(Clone, Copy, Debug, Default)]
pub struct RoundTrip {
    mean_micros: u32,
    deviation_micros: u32,
}

impl RoundTrip {
    /// Takes the sample between a 32-bit microsecond stamp and its `echo`, and returns it.
    #[inline]
    pub fn sample(&mut self, now: u32, echo: u32) -> Option<Duration> {
        let micros = now.wrapping_sub(echo);
        if micros > MAX_SAMPLE_MICROS {
            return None;
        }
        if self.mean_micros == 0 {
            self.mean_micros = micros;
        }
        self.deviation_micros = (self.deviation_micros * 7 + self.mean_micros.abs_diff(micros)) / 8;
        self.mean_micros = (self.mean_micros * 15 + micros) / 16;
        Some(Duration::from_micros(micros.into()))
    }

    /// The mean; zero before the first sample.
    #[inline]
    pub fn mean(self) -> Duration {
        Duration::from_micros(self.mean_micros.into())
    }

    /// The mean deviation.
    #[inline]
    pub fn jitter(self) -> Duration {
        Duration::from_micros(self.deviation_micros.into())
    }
}
