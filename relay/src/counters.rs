//! What a relay has done.

use myriad_proto::packet::Rejection;

/// Why a genuine ticket opened no connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refusal {
    /// It names another relay.
    WrongRelay,
    /// It is too old.
    Expired,
    /// It, or a newer one of the same player, has already opened a connection.
    Superseded,
    /// The relay has as many viewers as it may.
    Full,
}

impl Refusal {
    /// Every refusal, in the order of `as usize`.
    pub const ALL: [Self; 4] = [
        Self::WrongRelay,
        Self::Expired,
        Self::Superseded,
        Self::Full,
    ];

    /// Its label in metrics.
    pub const fn label(self) -> &'static str {
        ["wrong_relay", "expired", "superseded", "full"][self as usize]
    }
}

/// Totals since the relay started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Connections opened.
    pub admitted: u64,
    /// Tickets refused, by [`Refusal`].
    pub refused: [u64; Refusal::ALL.len()],
    /// Packets from clients.
    pub packets_received: u64,
    /// Those of them that were dropped, by [`Rejection`].
    pub rejected: [u64; Rejection::ALL.len()],
    /// Sealed packets to viewers.
    pub packets_sent: u64,
    /// Their UDP payloads.
    pub bytes_sent: u64,
    /// Bytes of frames from sources.
    pub source_bytes: u64,
    /// Frames dropped for an epoch lower than one already seen.
    pub stale_frames: u64,
    /// Keyframes sent again because a viewer lacked them.
    pub repairs: u64,
    /// Bulletins that a viewer was not sent, or only in part, because they did not fit its budget.
    pub bulletins_skipped: u64,
    /// Times that a viewer's rate was cut for loss or delay.
    pub back_offs: u64,
    /// Viewers followed to a new address.
    pub address_changes: u64,
}
