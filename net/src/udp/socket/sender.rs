//! Sends a batch with one system call, and each run to one peer as one segmented message.

use std::io;
use std::net::UdpSocket;
use std::os::fd::{AsRawFd, RawFd};

use libc::mmsghdr;
use myriad_proto::limits::MAX_PACKET_BYTES;

use super::envelope::Envelopes;
use crate::sys::{check, set_option};
use crate::udp::{MAX_BATCH, Peer, SendCounters};

/// As many of the largest packets as fit one IP datagram. The kernel's own limit is 64.
const MAX_SEGMENTS: usize = 54;

/// Small enough to stay in a core's own cache between being written and being copied out.
const BUFFER_BYTES: usize = 128 << 10;

/// Adjacent packets for one peer. All but the last are `segment_bytes` long.
#[derive(Clone, Copy, Debug)]
struct Run {
    to: Peer,
    start: usize,
    segment_bytes: usize,
    packets: usize,
    bytes: usize,
}

impl Run {
    #[inline]
    fn can_take(&self, bytes: usize, to: &Peer) -> bool {
        self.to == *to
            && (1..=self.segment_bytes).contains(&bytes)
            && self.bytes == self.packets * self.segment_bytes
            && self.packets < MAX_SEGMENTS
    }
}

#[derive(Debug)]
pub(crate) struct Sender {
    socket: UdpSocket,
    buffer: Box<[u8]>,
    filled: usize,
    runs: Vec<Run>,
    envelopes: Box<Envelopes>,
    can_segment: bool,
    pub(crate) counters: SendCounters,
}

impl Sender {
    pub(crate) fn new(socket: UdpSocket) -> Self {
        Self {
            can_segment: set_option(&socket, libc::SOL_UDP, libc::UDP_SEGMENT, &0).is_ok(),
            socket,
            buffer: vec![0; BUFFER_BYTES].into(),
            filled: 0,
            runs: Vec::with_capacity(MAX_BATCH),
            envelopes: Envelopes::new(),
            counters: SendCounters::default(),
        }
    }

    #[inline]
    pub(crate) fn buffer(&mut self) -> &mut [u8; MAX_PACKET_BYTES] {
        self.buffer[self.filled..]
            .first_chunk_mut()
            .expect("`send` leaves room for a packet")
    }

    #[inline]
    pub(crate) fn send(&mut self, bytes: usize, to: &Peer) {
        match self.runs.last_mut() {
            Some(run) if self.can_segment && run.can_take(bytes, to) => {
                run.packets += 1;
                run.bytes += bytes;
            }
            _ => self.runs.push(Run {
                to: *to,
                start: self.filled,
                segment_bytes: bytes,
                packets: 1,
                bytes,
            }),
        }
        self.filled += bytes;
        if self.runs.len() == MAX_BATCH || self.filled + MAX_PACKET_BYTES > BUFFER_BYTES {
            self.flush();
        }
    }

    pub(crate) fn flush(&mut self) {
        self.flush_through(send_messages);
    }

    fn flush_through(&mut self, mut send: impl FnMut(RawFd, &mut [mmsghdr]) -> io::Result<usize>) {
        for (index, run) in self.runs.iter().enumerate() {
            let payload = &self.buffer[run.start..][..run.bytes];
            self.envelopes
                .address(index, payload, run.segment_bytes, &run.to);
        }
        let mut next = 0;
        while let Some(&run) = self.runs.get(next) {
            let headers = &mut self.envelopes.headers[next..self.runs.len()];
            match send(self.socket.as_raw_fd(), headers) {
                Ok(sent) => {
                    let packets = self.runs[next..][..sent].iter().map(|run| run.packets);
                    self.counters.sent += packets.sum::<usize>() as u64;
                    next += sent;
                    continue;
                }
                // The probe asked the kernel, but the route's device has the last word. EINVAL may
                // be this peer's fault alone, so only EIO ends segmentation for everyone.
                Err(error) if run.packets > 1 && is_refusal_to_segment(&error) => {
                    self.can_segment &= error.raw_os_error() != Some(libc::EIO);
                    self.send_singly(next, run, &mut send);
                }
                Err(_) => self.counters.dropped += run.packets as u64,
            }
            next += 1;
        }
        self.runs.clear();
        self.filled = 0;
    }

    #[cold]
    fn send_singly(
        &mut self,
        index: usize,
        run: Run,
        send: &mut impl FnMut(RawFd, &mut [mmsghdr]) -> io::Result<usize>,
    ) {
        for packet in self.buffer[run.start..][..run.bytes].chunks(run.segment_bytes) {
            self.envelopes.address(index, packet, packet.len(), &run.to);
            let header = &mut self.envelopes.headers[index..=index];
            match send(self.socket.as_raw_fd(), header) {
                Ok(_) => self.counters.sent += 1,
                Err(_) => self.counters.dropped += 1,
            }
        }
    }
}

fn is_refusal_to_segment(error: &io::Error) -> bool {
    matches!(error.raw_os_error(), Some(libc::EIO | libc::EINVAL))
}

/// Returns how many messages went, or why the first did not.
fn send_messages(socket: RawFd, headers: &mut [mmsghdr]) -> io::Result<usize> {
    // SAFETY: the sender has just pointed each header into its own buffer and envelopes.
    check(unsafe { libc::sendmmsg(socket, headers.as_mut_ptr(), headers.len() as u32, 0) })
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// Queues a run of three, and returns a check that they all arrived.
    fn queue_run(sender: &mut Sender) -> impl FnOnce() + use<> {
        let client = UdpSocket::bind("127.0.0.1:0").unwrap();
        let patience = Some(Duration::from_secs(5));
        client.set_read_timeout(patience).unwrap();
        let packets = [&b"abcd"[..], b"efgh", b"ij"];
        for packet in packets {
            sender.buffer()[..packet.len()].copy_from_slice(packet);
            sender.send(packet.len(), &client.local_addr().unwrap().into());
        }
        move || {
            for packet in packets {
                let mut buffer = [0; 16];
                let bytes = client.recv(&mut buffer).unwrap();
                assert_eq!(&buffer[..bytes], packet);
            }
        }
    }

    #[test]
    fn a_run_that_fails_with_eio_is_sent_again_unsegmented_and_so_are_later_ones() {
        let mut sender = Sender::new(UdpSocket::bind("127.0.0.1:0").unwrap());
        let mut refusals = 0;
        for _ in 0..2 {
            let all_arrived = queue_run(&mut sender);
            sender.flush_through(|socket, headers| {
                if headers[0].msg_hdr.msg_controllen == 0 {
                    return send_messages(socket, headers);
                }
                refusals += 1;
                Err(io::Error::from_raw_os_error(libc::EIO))
            });
            all_arrived();
        }
        assert_eq!((refusals, sender.counters.sent), (1, 6));
    }

    #[test]
    fn a_run_that_the_kernel_itself_will_not_segment_still_arrives() {
        let mut sender = Sender::new(UdpSocket::bind("127.0.0.1:0").unwrap());
        // Segmentation needs checksums.
        set_option(&sender.socket, libc::SOL_SOCKET, libc::SO_NO_CHECK, &1).unwrap();
        let all_arrived = queue_run(&mut sender);
        assert_eq!(sender.runs.len(), 1);
        sender.flush();
        all_arrived();
    }
}
