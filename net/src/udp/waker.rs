//! Sleeping on sockets until a packet, another thread or a timeout ends it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::Duration;

use crate::sys::check;

const AWAKE: u8 = 0;
const ASLEEP: u8 = 1;
const WOKEN: u8 = 2;

/// Ends an [`Inbox::wait`](super::Inbox::wait) from another thread.
#[derive(Clone, Debug)]
pub struct Waker(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    state: AtomicU8,
    event: File,
}

impl Waker {
    pub(super) fn new() -> io::Result<Self> {
        // SAFETY: no pointers are passed.
        let fd = check(unsafe { libc::eventfd(0, libc::EFD_CLOEXEC | libc::EFD_NONBLOCK) })?;
        Ok(Self(Arc::new(Shared {
            state: AtomicU8::new(AWAKE),
            // SAFETY: the descriptor is new, so nothing else owns it.
            event: unsafe { File::from_raw_fd(fd as RawFd) },
        })))
    }

    /// Ends the current wait, or else the next one. Only a sleeping worker costs a system call.
    pub fn wake(&self) {
        if self.0.state.swap(WOKEN, Ordering::AcqRel) == ASLEEP {
            // This fails only when the counter is full, which wakes the sleeper just as well.
            let _ = (&self.0.event).write(&1u64.to_ne_bytes());
        }
    }

    /// Sleeps until one of `sockets` is readable. Negative descriptors are skipped.
    pub(super) fn sleep(&self, sockets: [RawFd; 2], timeout: Duration) {
        let Shared { state, event } = &*self.0;
        if state.swap(ASLEEP, Ordering::AcqRel) != WOKEN {
            let mut fds = [event.as_raw_fd(), sockets[0], sockets[1]].map(|fd| libc::pollfd {
                fd,
                events: libc::POLLIN,
                revents: 0,
            });
            let timeout = libc::timespec {
                tv_sec: timeout.as_secs().min(i32::MAX as u64) as _,
                tv_nsec: timeout.subsec_nanos() as _,
            };
            // SAFETY: both pointers are to live locals, and the count is the array's length.
            unsafe { libc::ppoll(fds.as_mut_ptr(), fds.len() as _, &timeout, std::ptr::null()) };
            if fds[0].revents != 0 {
                let _ = (&*event).read(&mut [0; 8]);
            }
        }
        // A swap, so that whatever a racing waker queued is visible from here on.
        state.swap(AWAKE, Ordering::AcqRel);
    }
}
