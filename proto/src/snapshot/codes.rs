//! Prefix codes for residuals: a number's width in bits, then its sign and its lower bits.
//!
//! People move in bursts, so widths spread far below the usual one and fall away quickly above it.
//! A Golomb code has the opposite shape.

use super::bits::{BitReader, BitWriter};

/// Widths from this up share one word, after which [`ESCAPE_BITS`] say by how much they pass it.
const ESCAPE: u32 = 13;
const ESCAPE_BITS: u32 = 5;

const WIDTHS: usize = ESCAPE as usize + 1;
const LONGEST_WORD: u32 = 9;

/// The length of each width's word. The first eleven codes favour the widths 0 to 10. The rest
/// favour zero, and beside it the widths 2 to 6.
const LENGTHS: [[u8; WIDTHS]; 1 << Code::BITS] = [
    [1, 2, 3, 4, 5, 9, 9, 8, 8, 8, 8, 8, 8, 8],
    [2, 1, 3, 4, 5, 6, 9, 9, 9, 9, 9, 9, 9, 9],
    [2, 2, 2, 3, 4, 5, 6, 9, 9, 9, 9, 9, 9, 8],
    [3, 3, 2, 2, 3, 4, 5, 6, 9, 9, 9, 9, 8, 8],
    [3, 4, 3, 2, 2, 3, 5, 6, 8, 9, 9, 9, 9, 8],
    [3, 4, 3, 3, 3, 2, 3, 5, 6, 7, 9, 9, 9, 9],
    [3, 4, 4, 4, 3, 3, 2, 3, 5, 6, 7, 9, 9, 8],
    [4, 6, 4, 4, 3, 3, 3, 2, 3, 5, 7, 8, 9, 9],
    [4, 6, 5, 5, 4, 3, 3, 3, 2, 3, 5, 7, 8, 8],
    [4, 7, 6, 5, 5, 4, 3, 3, 3, 2, 3, 5, 8, 8],
    [4, 7, 6, 5, 5, 4, 4, 4, 3, 3, 2, 3, 5, 7],
    [1, 3, 2, 4, 5, 6, 9, 9, 9, 9, 9, 9, 9, 9],
    [1, 4, 3, 3, 3, 5, 6, 8, 9, 9, 9, 9, 9, 9],
    [1, 4, 4, 3, 3, 4, 5, 6, 8, 9, 9, 9, 9, 8],
    [1, 5, 4, 4, 3, 3, 4, 6, 8, 8, 9, 9, 9, 9],
    [1, 5, 5, 5, 4, 3, 3, 4, 6, 7, 9, 9, 9, 9],
];

#[derive(Clone, Copy)]
struct Table {
    /// Each width's word, with its first bit lowest, and that word's length.
    words: [(u16, u8); WIDTHS],
    /// For any next bits: the width in the high four bits, and its word's length in the low four.
    meanings: [u8; 1 << LONGEST_WORD],
}

static TABLES: [Table; LENGTHS.len()] = {
    let (mut tables, mut code) = ([Table::canonical(LENGTHS[0]); LENGTHS.len()], 1);
    while code < LENGTHS.len() {
        tables[code] = Table::canonical(LENGTHS[code]);
        code += 1;
    }
    tables
};

impl Table {
    /// Counts words up from zero, in order of length and then of width.
    const fn canonical(lengths: [u8; WIDTHS]) -> Self {
        let (mut words, mut meanings) = ([(0, 0); WIDTHS], [0; 1 << LONGEST_WORD]);
        let (mut next, mut turn) = (0usize, 0);
        while turn < WIDTHS * LONGEST_WORD as usize {
            let (length, width) = ((turn / WIDTHS + 1) as u8, turn % WIDTHS);
            turn += 1;
            if lengths[width] != length {
                continue;
            }
            let mut bits = next.reverse_bits() >> (usize::BITS - LONGEST_WORD);
            words[width] = (bits as u16, length);
            while bits < meanings.len() {
                meanings[bits] = (width as u8) << 4 | length;
                bits += 1 << length;
            }
            next += meanings.len() >> length;
        }
        assert!(next == meanings.len(), "any bits must start with one word");
        Self { words, meanings }
    }
}

/// [`LENGTHS`] turned on its side, so that all codes are costed at once.
static LENGTHS_BY_WIDTH: [[u16; LENGTHS.len()]; WIDTHS] = {
    let (mut lengths, mut turn) = ([[0; LENGTHS.len()]; WIDTHS], 0);
    while turn < WIDTHS * LENGTHS.len() {
        let (code, width) = (turn / WIDTHS, turn % WIDTHS);
        lengths[width][code] = LENGTHS[code][width] as u16;
        turn += 1;
    }
    lengths
};

/// How many numbers have each width, of the few dozen in a lane.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally([u16; WIDTHS]);

impl Tally {
    #[inline]
    pub(super) fn count(&mut self, value: i32) {
        self.0[width_of(value).min(ESCAPE) as usize] += 1;
    }

    /// The bits that their widths take in `code`.
    #[inline]
    pub(super) fn cost(&self, code: Code) -> u16 {
        let lengths = LENGTHS[code.index()].iter().zip(self.0);
        lengths.map(|(&bits, count)| u16::from(bits) * count).sum()
    }

    pub(super) fn cheapest(&self) -> Code {
        let mut costs = [0; LENGTHS.len()];
        for (lengths, count) in LENGTHS_BY_WIDTH.iter().zip(self.0) {
            for (cost, length) in costs.iter_mut().zip(lengths) {
                *cost += length * count;
            }
        }
        let ranked = |code: usize| costs[code] << Code::BITS | code as u16;
        let first = (0..LENGTHS.len()).map(ranked).fold(u16::MAX, u16::min);
        Code(first as u8 % LENGTHS.len() as u8)
    }
}

#[inline]
const fn width_of(value: i32) -> u32 {
    u32::BITS - value.unsigned_abs().leading_zeros()
}

/// One of the codes, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Code(pub(super) u8);

impl Code {
    /// The size of a code's number.
    pub(super) const BITS: u32 = 4;

    #[inline(always)]
    const fn index(self) -> usize {
        self.0 as usize % LENGTHS.len()
    }

    #[inline(always)]
    pub(super) fn write(self, bits: &mut BitWriter, value: i32) {
        let width = width_of(value);
        let (word, length) = TABLES[self.index()].words[width.min(ESCAPE) as usize];
        let (mut word, mut length) = (u64::from(word), u32::from(length));
        if width >= ESCAPE {
            word |= u64::from(width - ESCAPE) << length;
            length += ESCAPE_BITS;
        }
        let rest = u64::from(value.unsigned_abs()) << 1 | u64::from(value < 0);
        bits.put(word | (rest & ((1 << width) - 1)) << length, length + width);
    }

    #[inline(always)]
    pub(super) fn read(self, bits: &mut BitReader) -> i32 {
        let next = bits.peek();
        let meaning = TABLES[self.index()].meanings[next as usize % (1 << LONGEST_WORD)];
        let (mut width, mut length) = (u32::from(meaning >> 4), u32::from(meaning & 15));
        if width == ESCAPE {
            width = (width + (next >> length) as u32 % (1 << ESCAPE_BITS)).min(u32::BITS);
            length += ESCAPE_BITS;
        }
        bits.skip(length + width);
        let rest = next >> length & ((1 << width) - 1);
        let (size, sign) = (((rest | 1 << width) >> 1) as i32, -((rest & 1) as i32));
        (size ^ sign).wrapping_sub(sign)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_every_width_come_back_in_every_code() {
        let ends = (0..31).flat_map(|bits| [1 << bits, (1 << bits) - 1]);
        let values = ends.flat_map(|size: i32| [size, -size]);
        let values: Vec<_> = values.chain([i32::MIN, i32::MAX]).collect();
        for code in (0..16).map(Code) {
            let mut out = Vec::new();
            let mut writer = BitWriter::new(&mut out);
            values
                .iter()
                .for_each(|&value| code.write(&mut writer, value));
            writer.finish();
            let mut reader = BitReader::new(&out);
            assert!(values.iter().all(|&value| code.read(&mut reader) == value));
            assert!(reader.is_sound());
        }
    }
}
