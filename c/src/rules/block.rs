//! Room for a struct that only C understands.

use std::borrow::Cow;
use std::ffi::c_void;

use myriad_proto::fields::{Blend, Field, Fields, Kind, Value};

use crate::Plain;

/// The engine's types have their sizes fixed when it is compiled. Unused room stays zero and costs
/// little on the wire, but is copied and stored, so the defaults are below the engine's limits.
pub(super) const INPUT_BYTES: usize = room(option_env!("MYRIAD_C_INPUT_BYTES"), 64);
pub(super) const STATE_BYTES: usize = room(option_env!("MYRIAD_C_STATE_BYTES"), 512);
pub(super) const SHALLOW_BYTES: usize = room(option_env!("MYRIAD_C_SHALLOW_BYTES"), 16);

const fn room(setting: Option<&str>, default: usize) -> usize {
    match setting {
        None => default,
        Some(text) => match usize::from_str_radix(text, 10) {
            Ok(bytes) if bytes > 0 => bytes,
            _ => panic!("each MYRIAD_C_*_BYTES must be a number above zero"),
        },
    }
}

/// `N` bytes, aligned for any field of up to 8.
///
/// cbindgen:ignore
#[repr(C, align(8))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Block<const N: usize>(pub(super) [u8; N]);

impl<const N: usize> Block<N> {
    pub(super) const fn as_ptr(&self) -> *const c_void {
        self.0.as_ptr().cast()
    }

    pub(super) const fn as_mut_ptr(&mut self) -> *mut c_void {
        self.0.as_mut_ptr().cast()
    }
}

// SAFETY: it holds only bytes.
unsafe impl<const N: usize> Plain for Block<N> {}

impl<const N: usize> Default for Block<N> {
    fn default() -> Self {
        Self::ZERO
    }
}

impl<const N: usize> Value for Block<N> {
    const KIND: Kind = Kind::Opaque;
    const BYTES: usize = N;
    const ZERO: Self = Self([0; N]);

    #[inline]
    fn pack(&self, out: &mut [u8]) {
        out[..N].copy_from_slice(&self.0);
    }

    #[inline]
    fn unpack(bytes: &[u8]) -> Option<Self> {
        bytes.first_chunk().copied().map(Self)
    }
}

impl<const N: usize> Fields for Block<N> {
    const FIELDS: &'static [Field] = &[Field {
        id: 1,
        name: Cow::Borrowed("bytes"),
        kind: Kind::Opaque,
        bytes: N,
        blend: Blend::Step,
        audience: Self::AUDIENCE,
    }];
}
