//! What a game decides about its client.

use std::time::Duration;

use crate::ClientError;

/// A client's settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// The most inputs a second, from 20 to 250, whatever the frame rate.
    pub input_hz: u32,
    /// The most packets of inputs a second, from 20 to 250. A shot is sent at once all the same.
    pub send_hz: u32,
    /// Whether to step the player ahead of the server. Only a load generator would not.
    pub predict: bool,
    /// Whether to take snapshots of the world.
    pub view: bool,
    /// How long the server may be silent before the connection counts as lost.
    pub timeout: Duration,
}

impl Options {
    pub(crate) const RATES: std::ops::RangeInclusive<u32> = 20..=250;

    /// Checks them, as starting a client does, so that a mistake need not cost a login.
    pub fn validate(&self) -> Result<(), ClientError> {
        let mut rates = [self.input_hz, self.send_hz].into_iter();
        let wrong = rates.find(|hz| !Self::RATES.contains(hz));
        wrong.map_or(Ok(()), |hz| Err(ClientError::Rate(hz)))
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            input_hz: 100,
            send_hz: 100,
            predict: true,
            view: true,
            timeout: Duration::from_secs(10),
        }
    }
}
