//! Receives a batch with one system call.

use std::net::UdpSocket;
use std::os::fd::{AsRawFd, RawFd};
use std::ptr::{NonNull, null_mut};

use myriad_proto::limits::MAX_PACKET_BYTES;

use super::envelope::Envelopes;
use crate::sys::{check, option};
use crate::udp::MAX_BATCH;
use crate::udp::inbox::Arrival;

/// Longer than any valid packet, so that one cut short never passes for whole.
const SLOT_BYTES: usize = (MAX_PACKET_BYTES + 1).next_multiple_of(64);

#[derive(Debug)]
pub(crate) struct Receiver {
    socket: UdpSocket,
    slots: Vec<[u8; SLOT_BYTES]>,
    envelopes: Box<Envelopes>,
    /// How many headers need readying before the next call.
    used: usize,
}

impl Receiver {
    pub(crate) fn new(socket: UdpSocket) -> Self {
        Self {
            socket,
            slots: vec![[0; SLOT_BYTES]; MAX_BATCH],
            envelopes: Envelopes::new(),
            used: MAX_BATCH,
        }
    }

    pub(crate) fn overflows(&self) -> u64 {
        const DROPS: usize = libc::SK_MEMINFO_DROPS as usize;
        option::<{ DROPS + 1 }, u32>(&self.socket, libc::SOL_SOCKET, libc::SO_MEMINFO)
            .map_or(0, |counts| counts[DROPS].into())
    }

    pub(crate) fn receive(&mut self, arrivals: &mut Vec<Arrival>) {
        for (index, slot) in self.slots[..self.used].iter_mut().enumerate() {
            self.envelopes.expect(index, slot);
        }
        let (fd, headers) = (self.as_raw_fd(), self.envelopes.headers.as_mut_ptr());
        // SAFETY: each header points at its own slot and envelope, on the heap and owned by `self`.
        let received = unsafe { libc::recvmmsg(fd, headers, MAX_BATCH as u32, 0, null_mut()) };
        // An error is an empty queue, a signal or the echo of an ICMP message. None outlasts the call.
        self.used = check(received).unwrap_or(0);
        for (index, slot) in self.slots[..self.used].iter_mut().enumerate() {
            let bytes = self.envelopes.headers[index].msg_len as usize;
            arrivals.push(Arrival {
                payload: NonNull::from(&mut slot[..bytes]),
                from: self.envelopes.sender(index),
            });
        }
    }
}

impl AsRawFd for Receiver {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}
