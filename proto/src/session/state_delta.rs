//! The deep state as a delta against an acknowledged version.
//!
//! A delta holds the present value of every four-byte word that has changed since that version.
//! It is therefore right for that version and for every later one too, so neither end keeps old
//! states: the client holds its newest, and the server remembers when each word last changed.
//! Against version zero, which is no state, a delta is the whole state.

use bytes::{Buf, BufMut};

use crate::packet::Rejection;

const WORD_BYTES: usize = 4;

/// The indices of the set bits of `mask`, lowest first.
#[inline]
pub(super) fn set_bits(mask: &[u8]) -> impl Iterator<Item = usize> {
    mask.iter().enumerate().flat_map(|(index, &byte)| {
        std::iter::successors((byte != 0).then_some(byte), |rest| {
            Some(rest & (rest - 1)).filter(|&rest| rest != 0)
        })
        .map(move |rest| index * 8 + rest.trailing_zeros() as usize)
    })
}

#[derive(Clone, Copy, Debug)]
struct Word {
    value: [u8; WORD_BYTES],
    changed_in: u32,
}

/// The server's side: the state as last sent, and when each word of it changed.
#[derive(Debug)]
pub struct StateHistory {
    words: Box<[Word]>,
    version: u32,
}

impl StateHistory {
    /// For a packed state of `bytes` bytes.
    pub fn new(bytes: usize) -> Self {
        let word = Word {
            value: [0; WORD_BYTES],
            changed_in: 1,
        };
        Self {
            words: vec![word; bytes.div_ceil(WORD_BYTES)].into(),
            version: 0,
        }
    }

    /// Calls `fetch` with the start and size of the memory that it points to.
    #[inline]
    pub fn prefetch(&self, fetch: impl Fn(*const u8, usize)) {
        fetch(self.words.as_ptr().cast(), size_of_val(&*self.words));
    }

    /// Makes `state` the next version, and writes its delta against `acknowledged`. Returns the
    /// delta's size. `state` is padded to a multiple of four bytes, and any further words are left out.
    #[inline]
    pub fn write_delta(&mut self, state: &[u8], acknowledged: u32, mut out: &mut [u8]) -> usize {
        // A version that was never sent gets the whole state.
        let acknowledged = if acknowledged <= self.version {
            acknowledged
        } else {
            0
        };
        self.version = self.version.saturating_add(1);
        out.put_u32_le(self.version);
        let (mask, values) = out.split_at_mut(self.words.len().div_ceil(8));
        let (state, values) = (state.as_chunks::<WORD_BYTES>().0, values.as_chunks_mut().0);
        let (version, mut count) = (self.version, 0);
        for ((words, state), mask) in self
            .words
            .chunks_mut(8)
            .zip(state.chunks(8))
            .zip(&mut *mask)
        {
            // No branches: which words have changed is too irregular to predict.
            let mut bits = 0;
            for (bit, (word, &value)) in words.iter_mut().zip(state).enumerate() {
                let changed_in =
                    std::hint::select_unpredictable(word.value == value, word.changed_in, version);
                *word = Word { value, changed_in };
                let is_sent = changed_in > acknowledged;
                bits |= u8::from(is_sent) << bit;
                values[count] = value;
                count += usize::from(is_sent);
            }
            *mask = bits;
        }
        size_of::<u32>() + mask.len() + count * WORD_BYTES
    }
}

/// Takes a delta off `bytes` and applies it to `state`, which is padded to a multiple of four
/// bytes and is at `version`. Returns the new version, or `None` if the delta is no newer.
///
/// A malformed delta changes nothing.
#[inline]
pub fn apply_state_delta(
    bytes: &mut &[u8],
    state: &mut [u8],
    version: u32,
) -> Result<Option<u32>, Rejection> {
    let words = state.as_chunks_mut::<WORD_BYTES>().0;
    let new_version = bytes.try_get_u32_le()?;
    let mask = bytes
        .split_off(..words.len().div_ceil(8))
        .ok_or(Rejection::Malformed)?;
    let count: usize = mask.iter().map(|byte| byte.count_ones() as usize).sum();
    let values = bytes
        .split_off(..count * WORD_BYTES)
        .ok_or(Rejection::Malformed)?;
    let spare_bits = (mask.len() * 8 - words.len()) as u32;
    if mask
        .last()
        .is_some_and(|last| last.leading_zeros() < spare_bits)
    {
        return Err(Rejection::Malformed);
    }
    if new_version <= version {
        return Ok(None);
    }
    for (index, value) in set_bits(mask).zip(values.as_chunks().0) {
        words[index] = *value;
    }
    Ok(Some(new_version))
}

#[cfg(test)]
mod tests {
    use rand::seq::SliceRandom;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[derive(Default)]
    struct Receiver {
        state: [u8; 12],
        version: u32,
    }

    impl Receiver {
        fn take(&mut self, delta: &[u8]) {
            let taken = apply_state_delta(&mut &*delta, &mut self.state, self.version).unwrap();
            self.version = taken.unwrap_or(self.version);
        }
    }

    fn delta(history: &mut StateHistory, state: [u8; 12], acknowledged: u32) -> Vec<u8> {
        let mut out = vec![0; 32];
        let length = history.write_delta(&state, acknowledged, &mut out);
        out[..length].to_vec()
    }

    #[test]
    fn a_word_that_changes_and_changes_back_is_exact_in_either_order() {
        let states =
            [1, 1, 9, 9, 1, 1, 4, 4, 4, 5, 4].map(|n| [n, 0, 0, 0, 7, 7, 7, 7, 0, 0, 0, 0]);
        let acknowledged = [0, 1, 1, 1, 1, 1, 1, 1, 5, 5, 7];
        let mut history = StateHistory::new(12);
        let deltas: Vec<_> = (0..11)
            .map(|n| delta(&mut history, states[n], acknowledged[n]))
            .collect();
        assert_eq!(
            (deltas[0].len(), deltas[1].len(), deltas[2].len()),
            (17, 5, 9)
        );
        for order in [[1, 3, 5, 7, 10, 11], [1, 5, 3, 10, 7, 11]] {
            let mut receiver = Receiver::default();
            let mut newest = 0;
            for version in order {
                receiver.take(&deltas[version - 1]);
                newest = newest.max(version);
                assert_eq!(receiver.state, states[newest - 1]);
            }
        }
    }

    #[test]
    fn the_state_is_exact_under_loss_reordering_and_late_acknowledgements() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(3);
        let (mut history, mut receiver) = (StateHistory::new(12), Receiver::default());
        let (mut states, mut acknowledgements, mut in_flight) = (vec![[0; 12]], vec![0], vec![]);
        for _ in 0..5000 {
            let mut state = *states.last().unwrap();
            state[rng.random_range(0..12)] = rng.random_range(0..2);
            states.push(state);
            let late = rng.random_range(0..acknowledgements.len().min(9));
            in_flight.push(delta(
                &mut history,
                state,
                acknowledgements[acknowledgements.len() - 1 - late],
            ));
            if in_flight.len() > 6 {
                in_flight.shuffle(&mut rng);
                in_flight.pop();
                receiver.take(&in_flight.pop().unwrap());
                assert_eq!(receiver.state, states[receiver.version as usize]);
                acknowledgements.push(receiver.version);
            }
        }
        assert!(receiver.version > 4900);
    }

    #[test]
    fn a_delta_that_names_a_word_past_the_end_changes_nothing() {
        let mut state = [0; 12];
        let bad = [1, 0, 0, 0, 0b1001, 1, 1, 1, 1, 2, 2, 2, 2];
        assert_eq!(
            apply_state_delta(&mut &bad[..], &mut state, 0),
            Err(Rejection::Malformed)
        );
        assert_eq!(state, [0; 12]);
    }
}
