//! The thread's floating-point mode. Engines often flush subnormal numbers to zero, and a step that
//! ran so would differ from the server's.

use std::hint::black_box;

/// Runs `body` in IEEE 754's default mode, and then puts the caller's mode back. Threads that `body`
/// starts begin in the default mode too.
pub(crate) fn with_default<T>(body: impl FnOnce() -> T) -> T {
    let callers = register::read();
    let _restore = (callers & register::MODE != register::DEFAULT).then(|| {
        register::write(register::DEFAULT);
        Restore(callers)
    });
    // The compiler does not know that arithmetic depends on the register. Hiding where the body's
    // inputs come from and where its result goes keeps its work between the two writes.
    black_box(black_box(body)())
}

struct Restore(register::Bits);

impl Drop for Restore {
    fn drop(&mut self) {
        register::write(self.0);
    }
}

/// MXCSR.
#[cfg(target_arch = "x86_64")]
mod register {
    use std::arch::asm;

    pub(super) type Bits = u32;
    /// All but the flags, which only tell what has happened.
    pub(super) const MODE: Bits = !0x3f;
    /// Round to nearest, keep subnormals, and trap nothing.
    pub(super) const DEFAULT: Bits = 0x1f80;

    pub(super) fn read() -> Bits {
        let mut bits = 0;
        // SAFETY: every x86-64 has the instruction, and it writes only the four bytes of `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        bits
    }

    pub(super) fn write(bits: Bits) {
        // SAFETY: `bits` is the default or was read from the register, so it sets no reserved bit. Rust
        // assumes the default mode: one write establishes it, and after the other no arithmetic is
        // done before C has control again.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const bits, options(nostack)) };
    }
}

/// FPCR.
#[cfg(target_arch = "aarch64")]
mod register {
    use std::arch::asm;

    pub(super) type Bits = u64;
    pub(super) const MODE: Bits = !0;
    /// Round to nearest, keep subnormals, and trap nothing.
    pub(super) const DEFAULT: Bits = 0;

    pub(super) fn read() -> Bits {
        let bits;
        // SAFETY: any program may read the register, and doing so changes nothing.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
        bits
    }

    pub(super) fn write(bits: Bits) {
        // SAFETY: `bits` is the default or was read from the register, so it sets no reserved bit. Rust
        // assumes the default mode: one write establishes it, and after the other no arithmetic is
        // done before C has control again.
        unsafe { asm!("msr fpcr, {}", in(reg) bits, options(nostack)) };
    }
}

/// On other processors the mode is the caller's to keep.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod register {
    pub(super) type Bits = u32;
    pub(super) const MODE: Bits = !0;
    pub(super) const DEFAULT: Bits = 0;

    pub(super) fn read() -> Bits {
        DEFAULT
    }

    pub(super) fn write(_: Bits) {}
}
