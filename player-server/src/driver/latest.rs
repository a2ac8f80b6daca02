//! A place in a queue for a value of which only the latest matters.

use std::sync::{Arc, Mutex, Weak};

use super::lock;

/// What goes into the queue.
pub(super) struct Place<T>(Arc<Mutex<Option<T>>>);

impl<T> Place<T> {
    /// The latest value. Later ones get a new place.
    pub(super) fn take(self) -> T {
        lock(&self.0).take().expect("only this empties it")
    }
}

/// The writer's end.
pub(super) struct Latest<T>(Weak<Mutex<Option<T>>>);

impl<T> Latest<T> {
    pub(super) const fn new() -> Self {
        Self(Weak::new())
    }

    /// Replaces the value that waits, or if none does, returns a place to be queued.
    pub(super) fn set(&mut self, value: T) -> Option<Place<T>> {
        if let Some(place) = self.0.upgrade()
            && let Some(waiting) = &mut *lock(&place)
        {
            *waiting = value;
            return None;
        }
        let place = Arc::new(Mutex::new(Some(value)));
        self.0 = Arc::downgrade(&place);
        Some(Place(place))
    }
}
