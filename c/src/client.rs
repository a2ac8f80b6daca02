//! One player's connection. Each frame: poll until `EMPTY`, run the frame, and draw.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::{Mutex, TryLockError};
use std::time::Duration;

use myriad_client::Options;
use myriad_game::Level;
use myriad_proto::token::Grant;

use crate::event::MyriadEvent;
use crate::memory::{self, Plain, Source, Target};
use crate::session::{Plan, Session};
use crate::status::{MyriadStatus, Outcome, guard, invalid, required};
use crate::{MyriadGame, level};

/// A player's or a spectator's connection, with a thread of its own for the network. Any thread may
/// use it, one at a time.
pub struct MyriadClient(Mutex<Box<dyn Session>>);

/// A client's settings. Zero means the default.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct MyriadOptions {
    /// From `myriad_level_load`, if the server runs a level from a file.
    pub level: *const Level,
    /// The most inputs a second, from 20 to 250. The default is 100.
    pub input_hz: u32,
    /// The most packets of inputs a second, likewise.
    pub send_hz: u32,
    /// How long the server may be silent. The default is 10 s.
    pub timeout_ms: u32,
    /// Whether to do without snapshots of the world.
    pub no_view: u32,
    /// Whether to seek another server, for up to two minutes, when this one stops or is silent for 3.5 s.
    /// The game must then answer the event `GRANT_WANTED`.
    pub rejoin: u32,
    /// Zero.
    pub reserved: u32,
}

// SAFETY: it holds only numbers and a raw pointer.
unsafe impl Plain for MyriadOptions {}

impl MyriadOptions {
    fn checked(&self) -> Outcome<Options> {
        let mut options = Options::default();
        let given = |value: u32| Some(value).filter(|&value| value != 0);
        options.input_hz = given(self.input_hz).unwrap_or(options.input_hz);
        options.send_hz = given(self.send_hz).unwrap_or(options.send_hz);
        if let Some(ms) = given(self.timeout_ms) {
            options.timeout = Duration::from_millis(ms.into());
        }
        options.view = self.no_view == 0;
        options.validate().map_err(invalid)?;
        Ok(options)
    }
}

/// Runs the body of a function that C calls on a client.
pub(crate) fn with_session(
    client: Option<&MyriadClient>,
    body: impl FnOnce(&mut dyn Session) -> Outcome,
) -> MyriadStatus {
    guard(|| match required(client, "client")?.0.try_lock() {
        Ok(mut session) => body(session.as_mut()),
        Err(TryLockError::WouldBlock) => {
            Err(MyriadStatus::Busy.because("another call is using this client"))
        }
        Err(TryLockError::Poisoned(_)) => {
            Err(MyriadStatus::Panic.because("this client has met a panic, and can only be freed"))
        }
    })
}

/// `json` is null or a string.
pub(crate) unsafe fn read_grant(json: *const c_char) -> Outcome<Grant> {
    // SAFETY: the caller promises the string.
    serde_json::from_str(unsafe { memory::text(json, "grant") }?).map_err(|error| {
        invalid(format_args!(
            "`grant` is not the JSON that the join service answers with: {error}"
        ))
    })
}

/// Starts logging in, and returns at once; polling tells how it went. `grant` is the JSON that the join
/// service gave the studio's backend. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_connect(
    game: Option<&MyriadGame>,
    grant: *const c_char,
    options: *const MyriadOptions,
    options_size: usize,
    client: Option<&mut MaybeUninit<Option<Box<MyriadClient>>>>,
) -> MyriadStatus {
    guard(|| {
        let client = required(client, "client")?.write(None);
        let game = required(game, "game")?;
        // SAFETY: the header's contract.
        let plan = unsafe {
            let options = memory::or_zeroes(options, options_size, "options")?;
            Plan {
                grant: read_grant(grant)?,
                options: options.checked()?,
                rejoin: options.rejoin != 0,
                level: level::share(options.level),
            }
        };
        *client = Some(Box::new(MyriadClient(Mutex::new((game.start)(plan)?))));
        Ok(MyriadStatus::Ok)
    })
}

/// Logs in again with a new grant for the same player, when `myriad_client_connection` says `retry` or
/// the person asks. Within the server's grace period that is the same avatar. A drained server needs no
/// such call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_reconnect(
    client: Option<&MyriadClient>,
    grant: *const c_char,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        session.log_in(unsafe { read_grant(grant) }?);
        Ok(MyriadStatus::Ok)
    })
}

/// Takes in what has arrived, and gives the next event, or `EMPTY`. After a failed login or the end of
/// the connection, it returns that failure every time.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_poll(
    client: Option<&MyriadClient>,
    event: *mut MyriadEvent,
    event_size: usize,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        Ok(unsafe { Target::new(event, event_size, "event") }?.offer(session.poll()?))
    })
}

/// Runs one frame: moves the view on, predicts the game's `input`, and sends what is due. `EMPTY` means
/// that the input was not taken, because frames come faster than inputs or play has not begun: keep a
/// press that lasts one frame set until `OK`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_frame(
    client: Option<&MyriadClient>,
    input: *const c_void,
    input_size: usize,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        session.frame(unsafe { Source::new(input, input_size, "input") }?)
    })
}

/// The next action, such as a shot, that the last frame is predicted to have started, or `EMPTY`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_next_action(
    client: Option<&MyriadClient>,
    action: *mut c_void,
    action_size: usize,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        Ok(session.next_action(unsafe { Target::new(action, action_size, "action") }?))
    })
}

/// The player's predicted state, in the game's own struct.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_state(
    client: Option<&MyriadClient>,
    state: *mut c_void,
    state_size: usize,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        Ok(session.state(unsafe { Target::new(state, state_size, "state") }?))
    })
}

/// Queues a reliable message of up to 16 KiB for the game's server code.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_send(
    client: Option<&MyriadClient>,
    message: *const u8,
    message_size: usize,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        session.send(unsafe { memory::slice(message, message_size, "message") }?)
    })
}

/// Records the game to a new file from here on, for the `replay` command. The client must have logged in.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_client_record(
    client: Option<&MyriadClient>,
    path: *const c_char,
) -> MyriadStatus {
    with_session(client, |session| {
        // SAFETY: the header's contract.
        session.record(unsafe { memory::text(path, "path") }?)
    })
}

/// Ends the recording, and waits until its file is written. `EMPTY` if there is none.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_client_stop_recording(client: Option<&MyriadClient>) -> MyriadStatus {
    with_session(client, |session| session.stop_recording())
}

/// Takes the player out of the world and frees the client. It waits some 20 ms for the goodbye to go
/// out, and leaves no thread behind. Null is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_client_free(client: Option<Box<MyriadClient>>) {
    guard(|| {
        if let Some(Ok(mut session)) = client.map(|client| client.0.into_inner()) {
            let recorded = session.stop_recording();
            session.leave();
            recorded?;
        }
        Ok(MyriadStatus::Ok)
    });
}
