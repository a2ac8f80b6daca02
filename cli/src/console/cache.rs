//! Answers that are fetched once, however many ask, and kept for a while.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{Mutex, OnceCell};

/// An answer and when it came, or one that is on its way.
type Entry<V> = Arc<OnceCell<(Instant, V)>>;

pub(super) struct Cache<K, V> {
    lifetime: Duration,
    capacity: usize,
    entries: Mutex<BTreeMap<K, Entry<V>>>,
}

impl<K: Ord, V: Clone> Cache<K, V> {
    pub(super) fn new(lifetime: Duration, capacity: usize) -> Self {
        let entries = Mutex::default();
        Self {
            lifetime,
            capacity,
            entries,
        }
    }

    /// The answer for `key`. `fetch` runs only if there is no fresh one, and none on its way.
    pub(super) async fn get(&self, key: K, fetch: impl Future<Output = V>) -> V {
        let entry = self.entry(Instant::now(), key).await;
        let stamped = async || {
            let value = fetch.await;
            (Instant::now(), value)
        };
        entry.get_or_init(stamped).await.1.clone()
    }

    async fn entry(&self, now: Instant, key: K) -> Entry<V> {
        let is_fresh = |entry: &Entry<V>| match entry.get() {
            Some(&(came, _)) => now < came + self.lifetime,
            None => Arc::strong_count(entry) > 1,
        };
        let mut entries = self.entries.lock().await;
        if let Some(entry) = entries.get(&key).filter(|entry| is_fresh(entry)) {
            return entry.clone();
        }
        entries.retain(|_, entry| is_fresh(entry));
        if entries.len() >= self.capacity {
            entries.pop_last();
        }
        entries.entry(key).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: Duration = Duration::from_secs(3600);

    #[tokio::test]
    async fn those_who_ask_together_or_soon_after_share_one_fetch() {
        let cache = Cache::new(HOUR, 8);
        let slowly = async |value| {
            tokio::task::yield_now().await;
            value
        };
        let together = tokio::join!(cache.get('a', slowly(1)), cache.get('a', slowly(2)));
        assert_eq!(together, (1, 1));
        assert_eq!(cache.get('a', slowly(3)).await, 1);
        assert_eq!(cache.get('b', slowly(4)).await, 4);
        assert!(!cache.entry(Instant::now() + HOUR, 'a').await.initialized());
    }

    #[tokio::test]
    async fn it_holds_no_more_than_its_capacity() {
        let cache = Cache::new(HOUR, 8);
        for key in 0..20 {
            assert_eq!(cache.get(key, async { key * 2 }).await, key * 2);
        }
        assert_eq!(cache.entries.lock().await.len(), 8);
    }
}
