//! How a call reports failure, and the guard that keeps panics from reaching C.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::float_mode;

/// What became of a call. Failures are negative, and `myriad_last_error` tells more.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum MyriadStatus {
    /// It was done.
    Ok = 0,
    /// There was nothing to give or to do: no event, no hit, or no login yet. It is no failure.
    Empty = 1,
    /// A pointer was null, or a value was out of range. Nothing was changed.
    InvalidArgument = -1,
    /// The level cannot be read, or is not the server's.
    Level = -2,
    /// The server could not be reached, or refused the login. `myriad_client_connection` says why.
    Login = -3,
    /// The connection has ended. `myriad_client_connection` says why.
    Disconnected = -4,
    /// Another call is using the client, or a queue is full. Try again.
    Busy = -5,
    /// The operating system refused a thread, a socket or a file.
    System = -6,
    /// A fault in the library or in a Rust game. A client that met one can only be freed.
    Panic = -7,
}

/// A failed call.
#[derive(Clone, Debug)]
pub struct Failure(MyriadStatus, String);

pub(crate) type Outcome<T = MyriadStatus> = Result<T, Failure>;

impl MyriadStatus {
    pub(crate) fn because(self, cause: impl Display) -> Failure {
        Failure(self, cause.to_string())
    }
}

pub(crate) fn invalid(cause: impl Display) -> Failure {
    MyriadStatus::InvalidArgument.because(cause)
}

pub(crate) fn required<T>(pointer: Option<T>, name: &str) -> Outcome<T> {
    pointer.ok_or_else(|| invalid(format_args!("`{name}` is null")))
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Runs the body of a function that C calls, in the default floating-point mode. A failure or a panic
/// becomes its status and its text.
pub fn guard(body: impl FnOnce() -> Result<MyriadStatus, Failure>) -> MyriadStatus {
    let body = || float_mode::with_default(body);
    // A client's lock is poisoned by a panic, so nothing half changed is seen again.
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = (panic.downcast_ref::<String>().map(String::as_str))
            .or(panic.downcast_ref::<&str>().copied());
        Err(MyriadStatus::Panic.because(format_args!("panic: {}", text.unwrap_or("no message"))))
    });
    outcome.unwrap_or_else(|Failure(status, text)| {
        let text = CString::new(text.replace('\0', " ")).unwrap_or_default();
        // A thread that is ending has lost its text already.
        let _ = LAST_ERROR.try_with(|last| last.replace(text));
        status
    })
}

/// Why this thread's last failed call failed, in UTF-8. It is never null, and lasts until the
/// thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn myriad_last_error() -> *const c_char {
    let text = LAST_ERROR.try_with(|last| last.borrow().as_ptr());
    text.unwrap_or(c"".as_ptr())
}
