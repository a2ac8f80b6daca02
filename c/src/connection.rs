//! How a client's connection stands, and why it ended.

use std::ffi::c_char;

use myriad_client::Relink;
use myriad_client::driver::LoginError;
use myriad_proto::session::{DisconnectReason, Refusal};

use crate::client::{MyriadClient, read_grant, with_session};
use crate::memory::Target;
use crate::status::MyriadStatus;

/// How far a connection has come.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MyriadPhase {
    /// It is logging in, or waiting for its first state.
    Joining = 1,
    /// It is in the game.
    Playing = 2,
    /// It is on its way to another server. Keep polling and running frames.
    Relinking = 3,
    /// The login failed, or the connection is over.
    Ended = 4,
}

/// Why a login failed or a connection was lost. The numbers never change, and more may be added.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MyriadReason {
    /// Nothing is wrong.
    None = 0,
    /// The client left.
    Left = 1,
    /// The server went silent.
    TimedOut = 2,
    /// The same player logged in from somewhere else, or with a later grant.
    Replaced = 3,
    /// The server has no room.
    Full = 4,
    /// The server is stopping.
    Shutdown = 5,
    /// Too many reliable messages were waiting.
    Overrun = 6,
    /// One end broke the protocol.
    Protocol = 7,
    /// The game or an operator sent the player away.
    Kicked = 8,
    /// The server is handing the player to another.
    Moved = 9,
    /// The grant's server did not answer, or is not the one that it names.
    Unreachable = 100,
    /// The grant is used, expired or not for this server.
    Grant = 101,
    /// The client and the server have no protocol version in common.
    Version = 102,
    /// The server's game has another name, another version, or structs of other sizes.
    Game = 103,
    /// The client does not have the server's level.
    Level = 104,
    /// The server cannot reach the saved players.
    Storage = 105,
    /// The player's saved state does not fit the game.
    SavedState = 106,
    /// Something else, which `myriad_last_error` tells after a poll.
    Other = 107,
}

impl MyriadReason {
    /// The same cases in which the SDK rejoins by itself.
    const fn is_worth_retrying(self) -> bool {
        use MyriadReason::{Full, Grant, Moved, Shutdown, Storage, TimedOut, Unreachable};
        matches!(
            self,
            TimedOut | Full | Shutdown | Moved | Unreachable | Grant | Storage
        )
    }
}

impl From<DisconnectReason> for MyriadReason {
    fn from(reason: DisconnectReason) -> Self {
        match reason {
            DisconnectReason::Left => Self::Left,
            DisconnectReason::TimedOut => Self::TimedOut,
            DisconnectReason::Replaced => Self::Replaced,
            DisconnectReason::Full => Self::Full,
            DisconnectReason::Shutdown => Self::Shutdown,
            DisconnectReason::Overrun => Self::Overrun,
            DisconnectReason::Protocol => Self::Protocol,
            DisconnectReason::Kicked => Self::Kicked,
            DisconnectReason::Moved => Self::Moved,
            _ => Self::Other,
        }
    }
}

impl From<&LoginError> for MyriadReason {
    fn from(error: &LoginError) -> Self {
        match error {
            LoginError::Connect(_) | LoginError::Unanswered(_) => Self::Unreachable,
            LoginError::Ended(reason) => (*reason).into(),
            LoginError::Refused(Refusal::Protocol { .. }) => Self::Version,
            LoginError::Refused(Refusal::Game(_)) => Self::Game,
            LoginError::Refused(Refusal::Token(_)) => Self::Grant,
            LoginError::Refused(Refusal::Full) => Self::Full,
            LoginError::Refused(Refusal::Draining) => Self::Shutdown,
            LoginError::Refused(Refusal::Storage) => Self::Storage,
            LoginError::Refused(Refusal::Superseded) => Self::Replaced,
            LoginError::Refused(Refusal::Record(_)) => Self::SavedState,
            _ => Self::Other,
        }
    }
}

impl From<Relink> for MyriadReason {
    fn from(cause: Relink) -> Self {
        match cause {
            Relink::Moved => Self::Moved,
            Relink::Rejoined(reason) => reason.into(),
            _ => Self::Other,
        }
    }
}

/// How a connection stands.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MyriadConnection {
    /// How far it has come.
    pub phase: MyriadPhase,
    /// Why it is relinking or has ended.
    pub reason: MyriadReason,
    /// One if it has ended and `myriad_client_reconnect` is worth trying, after a pause. If it is zero,
    /// another login would fail alike, undo a kick, or throw the player's other device out.
    pub retry: u32,
}

impl MyriadConnection {
    pub(crate) fn new(phase: MyriadPhase, reason: MyriadReason) -> Self {
        Self {
            phase,
            reason,
            retry: (phase == MyriadPhase::Ended && reason.is_worth_retrying()).into(),
        }
    }
}

/// How the connection stood at the last poll.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_connection(
    client: Option<&MyriadClient>,
    connection: *mut MyriadConnection,
    connection_size: usize,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        let target = unsafe { Target::new(connection, connection_size, "connection") }?;
        Ok(target.write(session.connection()))
    })
}

/// Answers the event `GRANT_WANTED` with a new grant for the same player. `EMPTY` means that it is no
/// longer needed, and was dropped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_offer_grant(
    client: Option<&MyriadClient>,
    grant: *const c_char,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        Ok(session.offer_grant(unsafe { read_grant(grant) }?))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_disconnection_has_its_code_on_the_wire_and_only_mishaps_are_retried() {
        let mut retried = Vec::new();
        for reason in DisconnectReason::ALL {
            let connection = MyriadConnection::new(MyriadPhase::Ended, reason.into());
            assert_eq!(connection.reason as u32, reason.code());
            retried.extend((connection.retry == 1).then_some(reason.code()));
        }
        assert_eq!(retried, [2, 4, 5, 9]);
    }
}
