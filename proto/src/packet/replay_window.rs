//! Remembers which recent sequence numbers have been accepted.

/// How far behind the newest a packet may arrive.
pub(super) const WINDOW: u64 = u128::BITS as u64;

#[derive(Clone, Copy, Debug)]
pub(super) struct ReplayWindow {
    newest: u64,
    /// Bit `n` stands for `newest - n`.
    seen: u128,
}

impl ReplayWindow {
    /// A window that accepts `first` and everything after it.
    pub(super) const fn starting_at(first: u64) -> Self {
        Self {
            newest: first - 1,
            seen: u128::MAX,
        }
    }

    pub(super) const fn newest(&self) -> u64 {
        self.newest
    }

    #[inline]
    pub(super) fn is_fresh(&self, sequence: u64) -> bool {
        match self.newest.checked_sub(sequence) {
            None => true,
            Some(age) => age < WINDOW && self.seen >> age & 1 == 0,
        }
    }

    /// Records a fresh sequence number, once its packet has proved genuine.
    #[inline]
    pub(super) fn accept(&mut self, sequence: u64) {
        if sequence > self.newest {
            let ahead = (sequence - self.newest).min(WINDOW) as u32;
            self.seen = self.seen.unbounded_shl(ahead);
            self.newest = sequence;
        }
        self.seen |= 1 << (self.newest - sequence);
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn the_window_agrees_with_a_set_of_everything_seen() {
        let mut rng = rand_chacha::ChaCha8Rng::seed_from_u64(1);
        let mut window = ReplayWindow::starting_at(1000);
        let mut seen: BTreeSet<u64> = (0..1000).collect();
        for _ in 0..20_000 {
            let newest = *seen.last().unwrap();
            let reach = if rng.random_bool(0.02) { 400 } else { 160 };
            let sequence = newest - 150 + rng.random_range(0..reach);
            let fresh = sequence + 128 > newest && !seen.contains(&sequence);
            assert_eq!(window.is_fresh(sequence), fresh);
            if fresh {
                window.accept(sequence);
                seen.insert(sequence);
            }
        }
    }
}
