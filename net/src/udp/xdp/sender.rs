//! Sends frames through an AF_XDP socket.

use std::os::fd::{AsFd, AsRawFd};
use std::sync::Arc;

use libc::xdp_desc;
use myriad_proto::limits::MAX_PACKET_BYTES;

use super::frame::{self, HEADROOM_BYTES};
use super::ring::Ring;
use super::xsk::{FRAME_BYTES, RECEIVE_FRAMES, SEND_FRAMES, Xsk};
use crate::udp::{MAX_BATCH, Peer};

#[derive(Debug)]
pub(crate) struct Sender {
    xsk: Arc<Xsk>,
    transmit: Ring<xdp_desc>,
    completion: Ring<u64>,
    /// A stack, so that the same few frames stay in the cache. The top one is being written.
    free: Vec<u64>,
    unflushed: usize,
    is_zero_copy: bool,
    port: u16,
    pub(crate) sent: u64,
}

/// Where to start in the frame that holds `address`. Staggered, or all would share a few cache sets.
fn start_of(address: u64) -> u64 {
    let frame = address / FRAME_BYTES;
    frame * FRAME_BYTES + frame / 2 % 4 * 192
}

impl Sender {
    pub(super) fn new(
        xsk: Arc<Xsk>,
        transmit: Ring<xdp_desc>,
        completion: Ring<u64>,
        port: u16,
    ) -> Self {
        let frames = RECEIVE_FRAMES..RECEIVE_FRAMES + SEND_FRAMES;
        Self {
            is_zero_copy: xsk.is_zero_copy(),
            xsk,
            transmit,
            completion,
            free: frames
                .map(|frame| start_of(u64::from(frame) * FRAME_BYTES))
                .collect(),
            unflushed: 0,
            port,
            sent: 0,
        }
    }

    #[inline]
    fn frame(&mut self) -> Option<&mut [u8]> {
        let start = *self.free.last()?;
        // SAFETY: a free frame is neither the kernel's nor the receiver's.
        Some(unsafe {
            self.xsk
                .frames
                .slice(start, HEADROOM_BYTES + MAX_PACKET_BYTES)
                .as_mut()
        })
    }

    /// `None` while the kernel holds every frame.
    #[inline]
    pub(crate) fn buffer(&mut self) -> Option<&mut [u8; MAX_PACKET_BYTES]> {
        self.frame()?.last_chunk_mut()
    }

    /// Does nothing and returns false if there is no frame, or the peer's next hop is unknown.
    #[inline]
    pub(crate) fn send(&mut self, bytes: usize, to: &Peer) -> bool {
        let (port, end) = (self.port, HEADROOM_BYTES + bytes);
        let wrapped = self
            .frame()
            .and_then(|frame| frame::wrap(&mut frame[..end], port, to));
        let Some(start) = wrapped else {
            return false;
        };
        let frame = self.free.pop().expect("there was a frame to wrap");
        self.transmit.push(xdp_desc {
            addr: frame + start as u64,
            len: (end - start) as u32,
            options: 0,
        });
        self.sent += 1;
        self.unflushed += 1;
        if self.unflushed == MAX_BATCH || self.free.is_empty() {
            self.flush();
        }
        true
    }

    pub(crate) fn flush(&mut self) {
        self.unflushed = 0;
        self.transmit.publish();
        // In copy mode each call sends at most 32 frames. One that sends none means a full device.
        let mut backlog = self.transmit.backlog();
        while backlog > 0 && self.transmit.needs_wakeup() {
            let fd = self.xsk.as_fd().as_raw_fd();
            // SAFETY: the buffer is empty.
            unsafe { libc::send(fd, std::ptr::null(), 0, libc::MSG_DONTWAIT) };
            let before = std::mem::replace(&mut backlog, self.transmit.backlog());
            if self.is_zero_copy || backlog == before {
                break;
            }
        }
        self.completion
            .drain(usize::MAX, |address| self.free.push(start_of(address)));
    }
}
