//! Shares one quantum's work among threads.

use std::sync::{Mutex, PoisonError};

/// Work that touches nothing that another job, or the calling thread, does.
pub(crate) type Job<'a> = Box<dyn FnOnce() + Send + 'a>;

/// Runs `own` on this thread, and `jobs` on up to `threads` in all. A player server's tasks cannot
/// leave their thread, which is what `own` is for.
pub(super) fn run_beside<T>(threads: usize, jobs: Vec<Job<'_>>, own: impl FnOnce() -> T) -> T {
    let helpers = jobs.len().min(threads - 1);
    let jobs = Mutex::new(jobs.into_iter());
    let next = || jobs.lock().unwrap_or_else(PoisonError::into_inner).next();
    let work = || std::iter::from_fn(next).for_each(|job| job());
    std::thread::scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(work);
        }
        let outcome = own();
        work();
        outcome
    })
}
