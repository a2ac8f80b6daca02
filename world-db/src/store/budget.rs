//! Bounds the work of one query, so that no caller can hold up a cell's tick for long.

use std::cell::Cell;

use crate::Error;
use crate::limits::MAX_QUERY_STEPS;

/// What a player, or the exact test of a shape, costs beside passing over an object.
pub(super) const TEST_STEPS: usize = 16;

#[derive(Default)]
pub(super) struct Budget {
    spent: Cell<usize>,
}

impl Budget {
    /// Says whether work of that size may be done. Once it has said no, the answer is void.
    #[inline]
    pub(super) fn spend(&self, steps: usize) -> bool {
        self.spent.set(self.spent.get() + steps);
        self.spent.get() <= MAX_QUERY_STEPS
    }

    #[inline]
    pub(super) fn check(&self) -> Result<(), Error> {
        let what = "steps of search (ask for fewer rays, or about less space)";
        Error::check_limit(what, self.spent.get(), MAX_QUERY_STEPS)
    }
}
