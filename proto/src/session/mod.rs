//! What a client and its player server say to each other.
//!
//! [`Uplink`] and [`Downlink`] are the bodies of sealed UDP packets. Login and reliable messages
//! travel over QUIC, encoded with postcard.

mod audit;
mod downlink;
mod identity;
mod input_chain;
mod reliable;
mod rewind;
mod round_trip;
mod state_delta;
mod uplink;
mod version_name;

pub use audit::{Finding, Impact, Origin, Stretch, Verdict, state_checksum};
pub use downlink::{Downlink, Progress};
pub use identity::{GameIdentity, MAX_OUTLINE_BYTES};
pub use input_chain::{InputChain, InputRecord, MAX_DT, MAX_INPUTS_PER_PACKET, MIN_DT};
pub use reliable::{
    ClientMessage, DisconnectReason, Hello, LevelIdentity, MAX_MESSAGE_BYTES, MAX_RULE_BOOK_BYTES,
    PROTOCOL, Refusal, RuleBook, RuleBookTooLarge, RuleBookVersion, ServerMessage, Welcome,
};
pub use rewind::{MAX_EXTRAPOLATION, RewindWindow};
pub use round_trip::RoundTrip;
pub use state_delta::{StateHistory, apply_state_delta};
pub use uplink::{InputRange, Status, Uplink, WISH_BYTES};
pub use version_name::VersionName;

use crate::InputNumber;

/// The number of a connection's first input: just below the wrap of its wire form, so that every
/// connection crosses the wrap within seconds.
pub const FIRST_INPUT: InputNumber = InputNumber((1 << 16) - 150);

/// The most inputs that a client may have unacknowledged: 5 s at 100 Hz.
pub const MAX_UNACKNOWLEDGED_INPUTS: usize = 512;
