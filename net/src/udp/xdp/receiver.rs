//! Takes frames from an AF_XDP socket.

use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::ptr::{NonNull, null_mut};
use std::sync::Arc;

use libc::xdp_desc;

use super::ring::Ring;
use super::xsk::{FRAME_BYTES, Xsk};
use super::{Filter, frame};
use crate::sys::option;
use crate::udp::MAX_BATCH;
use crate::udp::inbox::Arrival;

#[derive(Debug)]
pub(crate) struct Receiver {
    xsk: Arc<Xsk>,
    receive: Ring<xdp_desc>,
    fill: Ring<u64>,
    _keeps_attached: Filter,
}

impl Receiver {
    pub(super) fn new(
        xsk: Arc<Xsk>,
        receive: Ring<xdp_desc>,
        fill: Ring<u64>,
        filter: Filter,
    ) -> Self {
        Self {
            xsk,
            receive,
            fill,
            _keeps_attached: filter,
        }
    }

    pub(crate) fn receive(&mut self, arrivals: &mut Vec<Arrival>) {
        // The last batch's frames were pushed as they came, and only now go back to the kernel.
        self.fill.publish();
        if self.fill.needs_wakeup() {
            // SAFETY: the buffer is empty.
            unsafe { libc::recv(self.as_raw_fd(), null_mut(), 0, libc::MSG_DONTWAIT) };
        }
        self.receive.drain(MAX_BATCH, |entry| {
            self.fill.push(entry.addr & !(FRAME_BYTES - 1));
            // SAFETY: the frame is ours until the fill ring is next published.
            let frame = unsafe {
                self.xsk
                    .frames
                    .slice(entry.addr, entry.len as usize)
                    .as_mut()
            };
            if let Some((from, payload)) = frame::parse(frame) {
                let payload = NonNull::from(&mut frame[payload]);
                arrivals.push(Arrival { payload, from });
            }
        });
    }

    pub(crate) fn overflows(&self) -> u64 {
        option::<6, u64>(&*self.xsk, libc::SOL_XDP, libc::XDP_STATISTICS)
            .map_or(0, |[no_frame, _, _, ring_full, ..]| no_frame + ring_full)
    }
}

impl AsRawFd for Receiver {
    fn as_raw_fd(&self) -> RawFd {
        self.xsk.as_fd().as_raw_fd()
    }
}
