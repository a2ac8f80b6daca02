//! The single-producer, single-consumer rings that an AF_XDP socket shares with the kernel.

use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering};

/// Memory from `mmap`.
#[derive(Debug)]
pub(super) struct Mapping {
    start: NonNull<u8>,
    bytes: usize,
}

// SAFETY: a mapping only hands out raw pointers. Their users say why each access is exclusive.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps part of a socket, or with `None` fresh memory.
    pub(super) fn new(bytes: usize, source: Option<(BorrowedFd<'_>, i64)>) -> io::Result<Self> {
        let (sharing, fd, offset) = match source {
            Some((fd, offset)) => (libc::MAP_SHARED, fd.as_raw_fd(), offset),
            None => (libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0),
        };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so no existing memory is affected.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, access, sharing, fd, offset) };
        match NonNull::new(start.cast()) {
            Some(pointer) if start != libc::MAP_FAILED => Ok(Self {
                start: pointer,
                bytes,
            }),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Asks for huge pages, which spare the TLB. The kernel may decline.
    pub(super) fn prefer_huge_pages(&self) {
        // SAFETY: the advice covers this mapping alone, and changes none of its contents.
        unsafe { libc::madvise(self.start.as_ptr().cast(), self.bytes, libc::MADV_HUGEPAGE) };
    }

    /// Panics unless the range is within the mapping.
    #[inline]
    pub(super) fn slice(&self, offset: u64, bytes: usize) -> NonNull<[u8]> {
        assert!(bytes <= self.bytes && offset <= (self.bytes - bytes) as u64);
        // SAFETY: just checked.
        NonNull::slice_from_raw_parts(unsafe { self.start.add(offset as usize) }, bytes)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: whoever holds pointers into a mapping also keeps it alive.
        unsafe { libc::munmap(self.start.as_ptr().cast(), self.bytes) };
    }
}

/// Where the kernel keeps a ring's producer index, consumer index, entries and flags.
pub(super) type Offsets = [u64; 4];

/// Our end of a ring. Each ring is only produced to or only consumed from.
#[derive(Debug)]
pub(super) struct Ring<T> {
    producer: NonNull<AtomicU32>,
    consumer: NonNull<AtomicU32>,
    flags: NonNull<AtomicU32>,
    entries: NonNull<T>,
    mask: u32,
    /// Our own index, which runs ahead of the shared one until it is published.
    next: u32,
    _mapping: Mapping,
}

// SAFETY: the pointers lead into the ring's own mapping.
unsafe impl<T> Send for Ring<T> {}

impl<T: Copy> Ring<T> {
    pub(super) fn map(
        source: (BorrowedFd<'_>, i64),
        offsets: Offsets,
        size: u32,
    ) -> io::Result<Self> {
        let [producer, consumer, entries, flags] = offsets;
        let entry_bytes = size as usize * size_of::<T>();
        let mapping = Mapping::new(entries as usize + entry_bytes, Some(source))?;
        let word = |offset| mapping.slice(offset, size_of::<u32>()).cast();
        Ok(Self {
            producer: word(producer),
            consumer: word(consumer),
            flags: word(flags),
            entries: mapping.slice(entries, entry_bytes).cast(),
            mask: size - 1,
            next: 0,
            _mapping: mapping,
        })
    }

    #[inline]
    fn shared(&self, word: NonNull<AtomicU32>) -> &AtomicU32 {
        // SAFETY: the word is aligned and in the mapping, and the kernel too accesses it atomically.
        unsafe { word.as_ref() }
    }

    #[inline]
    fn advance(&mut self) -> NonNull<T> {
        let index = self.next & self.mask;
        self.next = self.next.wrapping_add(1);
        // SAFETY: the mask keeps the index among the entries.
        unsafe { self.entries.add(index as usize) }
    }

    /// Whether the kernel will only go on after a system call.
    #[inline]
    pub(super) fn needs_wakeup(&self) -> bool {
        self.shared(self.flags).load(Ordering::Relaxed) & libc::XDP_RING_NEED_WAKEUP != 0
    }

    /// Adds an entry. Each ring is larger than the number of frames that can be in it.
    #[inline]
    pub(super) fn push(&mut self, entry: T) {
        // SAFETY: the kernel does not read this entry until it is published.
        unsafe { self.advance().write(entry) };
    }

    #[inline]
    pub(super) fn publish(&mut self) {
        self.shared(self.producer)
            .store(self.next, Ordering::Release);
    }

    /// How many pushed entries the kernel has yet to take.
    #[inline]
    pub(super) fn backlog(&self) -> u32 {
        self.next
            .wrapping_sub(self.shared(self.consumer).load(Ordering::Acquire))
    }

    /// Takes up to `most` entries.
    #[inline]
    pub(super) fn drain(&mut self, most: usize, mut each: impl FnMut(T)) {
        let produced = self.shared(self.producer).load(Ordering::Acquire);
        for _ in 0..most.min(produced.wrapping_sub(self.next) as usize) {
            // SAFETY: the kernel has published this entry, and leaves it until the store below.
            each(unsafe { self.advance().read() });
        }
        self.shared(self.consumer)
            .store(self.next, Ordering::Release);
    }
}
