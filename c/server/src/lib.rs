//! Every `myriad` command, for a game that is written in C.
//!
//! It is apart from `myriad-c` so that a game's client carries no server. The library has all of
//! that crate's functions too, so a server links to this one alone.
//!
//! ```c
//! #include "myriad_server.h"
//!
//! int main(void) { return myriad_main(&RULES, sizeof RULES); }
//! ```

#![expect(unsafe_code, reason = "C passes pointers")]

use std::ffi::{CStr, c_int};
use std::process::ExitCode;

use myriad_c::rules::{CBot, CGame, MyriadRules};
use myriad_c::status::{MyriadStatus, guard, myriad_last_error};

/// Runs the command that the process's arguments name, such as `dev`, `player-server` or `sim`, for the
/// game of these rules. Returns the exit status: 0, 1 for a failure, or 2 for bad usage or bad rules.
/// It is meant to be the whole of `main`: it takes over signals, and may end the process.
///
/// # Safety
///
/// The contract at the top of `myriad.h` holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn myriad_main(rules: *const MyriadRules, rules_size: usize) -> c_int {
    // SAFETY: ignoring a signal runs no code. Rust's own `main` does the same, and without it a write
    // to a closed connection would end the server.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
    let mut exit = ExitCode::FAILURE;
    let status = guard(|| {
        // SAFETY: the caller's promise.
        let game = unsafe { CGame::new(rules, rules_size) }?;
        exit = myriad_cli::main::<_, CBot>(game);
        Ok(MyriadStatus::Ok)
    });
    if status != MyriadStatus::Ok {
        // SAFETY: the text is never null, and lasts until this thread's next failure.
        let text = unsafe { CStr::from_ptr(myriad_last_error()) };
        eprintln!("error: {}", text.to_string_lossy());
    }
    match status {
        MyriadStatus::InvalidArgument => 2,
        _ => (0..=u8::MAX)
            .find(|&code| ExitCode::from(code) == exit)
            .map_or(1, c_int::from),
    }
}
