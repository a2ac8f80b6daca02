//! Keeps the rule book that clients are served the same as the game's.

use std::time::Duration;

use myriad_proto::session::RuleBook;
use tokio::sync::watch;

pub(super) const INTERVAL: Duration = Duration::from_secs(5);

/// Serves `book`, and tells every client if it is new.
pub(super) fn replace(served: &watch::Sender<RuleBook>, book: RuleBook) {
    served.send_if_modified(|current| {
        std::mem::replace(current, book).version() != current.version()
    });
}

/// Asks `game` for ever. A book that is too large, or a panic, leaves the last one in use.
pub(super) async fn follow(
    interval: Duration,
    game: impl Fn() -> Vec<u8> + Clone + Send + 'static,
    served: watch::Sender<RuleBook>,
) {
    let mut last = served.borrow().version();
    loop {
        tokio::time::sleep(interval).await;
        let game = game.clone();
        match tokio::task::spawn_blocking(move || RuleBook::new(game())).await {
            Ok(Ok(book)) if book.version() == last => {}
            Ok(Ok(book)) => {
                last = book.version();
                replace(&served, book);
            }
            Ok(Err(error)) => tracing::error!("keeping the last rule book: {error}"),
            Err(error) => tracing::error!("keeping the last rule book: {error}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use myriad_proto::session::MAX_RULE_BOOK_BYTES;

    use super::*;

    #[tokio::test]
    async fn clients_hear_of_a_changed_book_and_of_no_other() {
        let (served, mut heard) = watch::channel(RuleBook::new(vec![1]).unwrap());
        let asked = Arc::new(AtomicUsize::new(0));
        let game = move || match asked.fetch_add(1, Ordering::Relaxed) {
            0 => vec![1],
            1 => vec![0; MAX_RULE_BOOK_BYTES + 1],
            _ => vec![2],
        };
        tokio::spawn(follow(Duration::from_millis(1), game, served));
        heard.changed().await.unwrap();
        assert_eq!(heard.borrow().bytes(), [2]);
    }
}
