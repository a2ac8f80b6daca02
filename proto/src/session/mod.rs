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

#[doc(hidden)]
pub use audit::{Finding, Stretch, Verdict, state_checksum};
pub use audit::{Impact, Origin};
#[doc(hidden)]
pub use downlink::{Downlink, Progress};
#[doc(hidden)]
pub use identity::{GameIdentity, MAX_OUTLINE_BYTES};
#[doc(hidden)]
pub use input_chain::{InputChain, InputRecord, MAX_INPUTS_PER_PACKET};
pub use input_chain::{MAX_DT, MIN_DT};
#[doc(hidden)]
pub use reliable::{ClientMessage, Hello, PROTOCOL};
pub use reliable::{
    DisconnectReason, LevelIdentity, MAX_MESSAGE_BYTES, MAX_RULE_BOOK_BYTES, Refusal, RuleBook,
    RuleBookTooLarge, RuleBookVersion, ServerMessage, Welcome,
};
#[doc(hidden)]
pub use rewind::{MAX_EXTRAPOLATION, RewindWindow};
#[doc(hidden)]
pub use round_trip::RoundTrip;
#[doc(hidden)]
pub use state_delta::{StateHistory, apply_state_delta};
#[doc(hidden)]
pub use uplink::{InputRange, Status, Uplink, WISH_BYTES};
#[doc(hidden)]
pub use version_name::VersionName;

use crate::InputNumber;

/// The number of a connection's first input: just below the wrap of its wire form, so that every
/// connection crosses the wrap within seconds.
#[doc(hidden)]
pub const FIRST_INPUT: InputNumber = InputNumber((1 << 16) - 150);

/// The most inputs that a client may have unacknowledged: 5 s at 100 Hz.
#[doc(hidden)]
pub const MAX_UNACKNOWLEDGED_INPUTS: usize = 512;
