//! Asks the CPU for memory ahead of its use.

const LINE_BYTES: usize = 64;

/// Starts loading `bytes` at `start` into the cache, and doesn't wait. Any address is harmless.
#[inline]
pub fn prefetch_bytes(start: *const u8, bytes: usize) {
    let lead = start.addr() % LINE_BYTES;
    for offset in (0..lead + bytes).step_by(LINE_BYTES) {
        prefetch_line(start.wrapping_sub(lead).wrapping_add(offset));
    }
}

/// The same for a value, but not for what it points to.
#[inline]
pub fn prefetch<T: ?Sized>(value: &T) {
    prefetch_bytes(std::ptr::from_ref(value).cast(), size_of_val(value));
}

#[inline]
#[allow(unused_variables, reason = "other architectures do without")]
fn prefetch_line(line: *const u8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch neither faults nor changes memory.
    unsafe {
        std::arch::x86_64::_mm_prefetch(line.cast(), std::arch::x86_64::_MM_HINT_T0);
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch neither faults nor changes memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) line, options(nostack, readonly, preserves_flags));
    }
}
