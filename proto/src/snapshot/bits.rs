//! Bit streams, least significant bit first, with exponential-Golomb codes.

/// The longest run of zeroes that starts a code. It is enough for any `u32`.
const MAX_ZEROES: u32 = 32;

/// Folds small numbers of either sign onto small unsigned ones: 0, −1, 1, −2, ...
#[inline]
pub(super) const fn zigzag(value: i32) -> u32 {
    ((value << 1) ^ (value >> 31)) as u32
}

pub(super) struct BitWriter<'a> {
    out: &'a mut Vec<u8>,
    pending: u64,
    pending_bits: u32,
}

impl<'a> BitWriter<'a> {
    pub(super) fn new(out: &'a mut Vec<u8>) -> Self {
        Self {
            out,
            pending: 0,
            pending_bits: 0,
        }
    }

    /// Writes `value`, which must fit in `bits` bits, from 0 to 63.
    #[inline]
    pub(super) fn put(&mut self, value: u64, bits: u32) {
        self.pending |= value << self.pending_bits;
        self.pending_bits += bits;
        if self.pending_bits >= 64 {
            self.out.extend_from_slice(&self.pending.to_le_bytes());
            self.pending_bits -= 64;
            self.pending = value >> (bits - self.pending_bits);
        }
    }

    #[inline]
    pub(super) fn flag(&mut self, flag: bool) {
        self.put(flag.into(), 1);
    }

    /// Values below `1 << order` take `order + 1` bits, and each doubling two more.
    #[inline(always)]
    pub(super) fn golomb(&mut self, value: u32, order: u32) {
        let lifted = u64::from(value) + (1 << order);
        let width = lifted.ilog2();
        let zeroes = width - order;
        let rest = lifted ^ (1 << width);
        if zeroes + width < 63 {
            self.put((rest << 1 | 1) << zeroes, zeroes + 1 + width);
        } else {
            self.put(1 << zeroes, zeroes + 1);
            self.put(rest, width);
        }
    }

    #[inline(always)]
    pub(super) fn signed(&mut self, value: i32, order: u32) {
        self.golomb(zigzag(value), order);
    }

    /// Six bits of width, then the value.
    pub(super) fn wide(&mut self, value: u64) {
        let width = (value | 1).ilog2() + 1;
        self.put((width - 1).into(), 6);
        self.put(value & u64::from(u32::MAX), width.min(32));
        self.put(value >> 32, width.saturating_sub(32));
    }

    /// Pads the last byte with zeroes.
    pub(super) fn finish(self) {
        let end = self.out.len() + self.pending_bits.div_ceil(8) as usize;
        self.out.extend_from_slice(&self.pending.to_le_bytes());
        self.out.truncate(end);
    }
}

/// Reads zeroes past its end, so that callers check [`BitReader::is_sound`] once, not each read.
#[derive(Clone, Copy, Debug)]
pub(super) struct BitReader<'a> {
    bytes: &'a [u8],
    /// The last eight bytes, or all if there are fewer. Most chunks are hardly longer.
    tail: u64,
    position: usize,
}

impl<'a> BitReader<'a> {
    #[inline]
    pub(super) fn new(bytes: &'a [u8]) -> Self {
        let tail = match bytes.last_chunk() {
            Some(word) => u64::from_le_bytes(*word),
            None => (bytes.iter()).rfold(0, |word, &byte| word << 8 | u64::from(byte)),
        };
        Self {
            bytes,
            tail,
            position: 0,
        }
    }

    /// Whether everything read so far was really there.
    #[inline]
    pub(super) const fn is_sound(&self) -> bool {
        self.position <= self.bytes.len() * 8
    }

    /// The bytes after the one being read.
    pub(super) fn rest(&self) -> &'a [u8] {
        self.bytes.get(self.position.div_ceil(8)..).unwrap_or(&[])
    }

    /// At least the next 57 bits.
    #[inline(always)]
    pub(super) fn peek(&self) -> u64 {
        let start = self.position / 8;
        if let Some(word) = self.bytes.get(start..start + 8) {
            return u64::from_le_bytes(word.try_into().unwrap_or_default()) >> (self.position % 8);
        }
        let into_tail = self.position - self.bytes.len().saturating_sub(8) * 8;
        self.tail.unbounded_shr(into_tail.min(64) as u32)
    }

    #[inline(always)]
    pub(super) const fn skip(&mut self, bits: u32) {
        self.position += bits as usize;
    }

    /// Reads up to 57 bits.
    #[inline]
    pub(super) fn take(&mut self, bits: u32) -> u64 {
        let value = self.peek() & ((1 << bits) - 1);
        self.position += bits as usize;
        value
    }

    #[inline]
    pub(super) fn flag(&mut self) -> bool {
        self.take(1) == 1
    }

    /// `order` is at most 24.
    #[inline]
    pub(super) fn golomb(&mut self, order: u32) -> u32 {
        let zeroes = self.peek().trailing_zeros();
        if zeroes > MAX_ZEROES {
            self.position += self.bytes.len() * 8 + 1;
            return 0;
        }
        self.position += zeroes as usize + 1;
        let width = zeroes + order;
        ((self.take(width) | 1 << width) - (1 << order)) as u32
    }

    #[inline]
    pub(super) fn signed(&mut self, order: u32) -> i32 {
        let folded = self.golomb(order);
        (folded >> 1) as i32 ^ -((folded & 1) as i32)
    }

    pub(super) fn wide(&mut self) -> u64 {
        let width = self.take(6) as u32 + 1;
        self.take(width.min(32)) | self.take(width.saturating_sub(32)) << 32
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn codes_are_laid_out_from_the_lowest_bit() {
        let mut out = Vec::new();
        let mut writer = BitWriter::new(&mut out);
        writer.golomb(0, 0); // 1
        writer.golomb(4, 0); // 001 then 01, lowest bit first
        writer.signed(-2, 2); // 1 then 11
        writer.finish();
        assert_eq!(out, [0b1101_1001, 0b1]);
    }

    #[test]
    fn numbers_of_every_size_come_back_and_reading_on_is_noticed() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(2);
        let mut cases = vec![(i32::MIN, 0, u64::MAX), (i32::MAX, 24, 0)];
        cases.extend((0..5000).map(|_| {
            let value = rng.random::<i32>() >> rng.random_range(0..32);
            let wide = rng.random::<u64>() >> rng.random_range(0..64);
            (value, rng.random_range(0..=24), wide)
        }));
        let mut out = Vec::new();
        let mut writer = BitWriter::new(&mut out);
        for &(value, order, wide) in &cases {
            writer.signed(value, order);
            writer.wide(wide);
        }
        writer.finish();
        let mut reader = BitReader::new(&out);
        for &(value, order, wide) in &cases {
            assert_eq!((reader.signed(order), reader.wide()), (value, wide));
        }
        assert!(reader.is_sound());
        reader.golomb(0);
        assert!(!reader.is_sound());
    }
}
