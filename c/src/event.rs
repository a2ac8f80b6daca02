//! What polling a client gives.

use crate::geometry::MyriadPosition;

/// The effect of a shot, in the shooter and in games written in C. It is at the shot's origin, and its
/// data is a `MyriadAim`.
pub const MYRIAD_EFFECT_SHOT: u16 = 1;
/// The effect of a death, likewise. Its data is the victim's id and the killer's, as two `uint64_t`.
pub const MYRIAD_EFFECT_DEATH: u16 = 2;

/// What an event is. Ignore kinds that you do not know.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MyriadEventKind {
    /// A login is done and the first state has come. `entity` is this player.
    Playing = 1,
    /// The server judged one of this player's shots to have hit `entity`.
    Hit = 2,
    /// `data` is a reliable message from the game's server code.
    Message = 3,
    /// `data` is the server's rule book.
    RuleBook = 4,
    /// The player is now on another server.
    Relinked = 5,
    /// Something brief happened nearby. It has an `effect`, a `position` and `data`.
    Effect = 6,
    /// The server is silent or gone, and the option `rejoin` is set. Ask the backend for a new grant, and
    /// give it to `myriad_client_offer_grant`. It comes again if that grant fails, or after 5 s with none.
    GrantWanted = 7,
    /// `data` is the whole of the player's stash, which has come or has changed.
    Stash = 8,
}

/// Something that the game should know. Fields that its kind does not name are zero.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MyriadEvent {
    /// What it is.
    pub kind: MyriadEventKind,
    /// The kind of an effect, in the game's numbering.
    pub effect: u32,
    /// Whom it is about.
    pub entity: u64,
    /// Bytes with no alignment, which last until the client is next polled.
    pub data: *const u8,
    /// How many.
    pub data_size: usize,
    /// Where it happened.
    pub position: MyriadPosition,
    /// Zero.
    pub reserved: u32,
}

impl MyriadEvent {
    pub(crate) fn new(kind: MyriadEventKind) -> Self {
        Self {
            kind,
            effect: 0,
            entity: 0,
            data: std::ptr::null(),
            data_size: 0,
            position: MyriadPosition::default(),
            reserved: 0,
        }
    }
}
