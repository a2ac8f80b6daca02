//! Fills one viewer's packets with chunks, and seals them.

use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::{Channel, HEADER_BYTES, MAX_BODY_BYTES};
use myriad_proto::snapshot::datagram::{Downlink, MAX_MARK_BYTES, write_mark};
use myriad_proto::snapshot::{MAX_CHUNK_BYTES, chunks};

use crate::Outlet;

const BODY_END: usize = HEADER_BYTES + MAX_BODY_BYTES;

/// Up to this many bytes are copied as this many, which takes no call and no branch on their length.
pub(crate) const SHORT_BYTES: usize = 32;

const _: () = assert!(Downlink::MAX_BYTES + MAX_MARK_BYTES + MAX_CHUNK_BYTES <= MAX_BODY_BYTES);

/// What a [`Packer`] sent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Sent {
    pub(crate) packets: usize,
    pub(crate) bytes: usize,
}

/// Every packet but the last is padded to the full size, so that the kernel takes them as one.
pub(crate) struct Packer<'a, A, O> {
    outlet: &'a mut O,
    to: &'a A,
    channel: &'a mut Channel,
    /// The start of each body, and its size.
    header: ([u8; Downlink::MAX_BYTES], usize),
    /// The end of what is written in the open packet. Zero if none is open.
    end: usize,
    /// How far that may go. Zero if none is open.
    stop: usize,
    room: usize,
    headers: usize,
    /// How much older than the packet its last chunk is.
    ticks_ago: u32,
    sent: Sent,
}

impl<'a, A, O: Outlet<A>> Packer<'a, A, O> {
    pub(crate) fn new(
        outlet: &'a mut O,
        to: &'a A,
        channel: &'a mut Channel,
        header: Downlink,
    ) -> Self {
        let mut written = [0; Downlink::MAX_BYTES];
        let bytes = header.write(&mut written);
        Self {
            outlet,
            to,
            channel,
            header: (written, bytes),
            end: 0,
            stop: 0,
            room: usize::MAX,
            headers: 0,
            ticks_ago: 0,
            sent: Sent::default(),
        }
    }

    /// Bytes so far, sent or not.
    #[inline]
    pub(crate) const fn bytes(&self) -> usize {
        self.sent.bytes + self.end
    }

    /// Leaves out any chunk that would take the packets past `room` bytes, counting `headers` more
    /// for each.
    #[inline]
    pub(crate) fn limit(&mut self, room: usize, headers: usize) {
        (self.room, self.headers) = (room, headers);
    }

    /// Where the body of a packet must end, if it follows `earlier` full ones.
    #[inline]
    fn end_after(&self, earlier: usize) -> usize {
        let spent = earlier * (MAX_PACKET_BYTES + self.headers);
        let around_body = self.headers + MAX_PACKET_BYTES - BODY_END;
        self.room.saturating_sub(spent + around_body).min(BODY_END)
    }

    /// Adds chunks that lie end to end.
    #[inline]
    pub(crate) fn put(&mut self, ticks_ago: u32, bytes: &[u8]) {
        if !bytes.is_empty() && self.end + MAX_MARK_BYTES + bytes.len() <= self.stop {
            self.mark(ticks_ago);
            self.copy(bytes);
        } else {
            self.put_one_by_one(ticks_ago, bytes);
        }
    }

    /// Adds the chunks in the first `length` of `bytes`.
    #[inline]
    pub(crate) fn put_start(&mut self, ticks_ago: u32, (bytes, length): (&[u8], usize)) {
        let is_short = length <= SHORT_BYTES && self.end + SHORT_BYTES <= self.stop;
        match bytes.first_chunk::<SHORT_BYTES>() {
            Some(short) if is_short && ticks_ago == self.ticks_ago => {
                self.outlet.buffer()[self.end..][..SHORT_BYTES].copy_from_slice(short);
                self.end += length;
            }
            _ => self.put(ticks_ago, &bytes[..length]),
        }
    }

    #[inline]
    fn mark(&mut self, ticks_ago: u32) {
        if ticks_ago != self.ticks_ago {
            self.end += write_mark(ticks_ago, &mut self.outlet.buffer()[self.end..]);
            self.ticks_ago = ticks_ago;
        }
    }

    fn put_one_by_one(&mut self, ticks_ago: u32, bytes: &[u8]) {
        for chunk in chunks(bytes) {
            let mark = usize::from(ticks_ago != self.ticks_ago) * MAX_MARK_BYTES;
            if self.end + mark + chunk.len() > self.stop {
                let alone = HEADER_BYTES + Downlink::MAX_BYTES + MAX_MARK_BYTES + chunk.len();
                if alone > self.end_after(self.sent.packets + usize::from(self.end > 0)) {
                    continue;
                }
                if self.end > 0 {
                    self.outlet.buffer()[self.end..BODY_END].fill(0);
                    self.end = BODY_END;
                    self.close();
                }
                self.open();
            }
            self.mark(ticks_ago);
            self.copy(chunk);
        }
    }

    #[inline]
    fn copy(&mut self, bytes: &[u8]) {
        self.outlet.buffer()[self.end..][..bytes.len()].copy_from_slice(bytes);
        self.end += bytes.len();
    }

    /// Makes sure that a packet goes, even with no chunks.
    pub(crate) fn open(&mut self) {
        if self.end == 0 {
            let body = &mut self.outlet.buffer()[HEADER_BYTES..];
            body[..Downlink::MAX_BYTES].copy_from_slice(&self.header.0);
            self.end = HEADER_BYTES + self.header.1;
            self.stop = self.end_after(self.sent.packets);
        }
    }

    fn close(&mut self) {
        let bytes = self
            .channel
            .seal(self.outlet.buffer(), self.end - HEADER_BYTES);
        debug_assert!(bytes <= MAX_PACKET_BYTES);
        self.outlet.send(bytes, self.to);
        self.sent.packets += 1;
        self.sent.bytes += bytes;
        (self.end, self.stop, self.ticks_ago) = (0, 0, 0);
    }

    pub(crate) fn finish(mut self) -> Sent {
        if self.end > 0 {
            self.close();
        }
        self.sent
    }
}
