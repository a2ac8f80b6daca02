//! How a link is replaced: by invitation when its server drains, or by asking for new grants when its
//! server is gone.

use std::error::Error;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::session::{DisconnectReason, Refusal};
use myriad_proto::token::Grant;
use tokio::sync::{Notify, oneshot};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout};

use super::LoginError;
use super::login::{Accepted, Dialer};
use crate::Relink;

/// How long a server may leave packets unanswered before another is sought. By then the join service
/// has given up on it too.
pub(super) const SILENCE: Duration = Duration::from_millis(3500);

/// How long a client goes on asking for new grants.
pub const REJOIN_TIMEOUT: Duration = Duration::from_secs(120);

const GRANT_TIMEOUT: Duration = Duration::from_secs(5);
/// A grant may still name a server that has died, so this is short.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_millis(1500);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(2);

/// Why a grant could not be had.
pub type GrantError = Box<dyn Error + Send + Sync>;

type Granting = Pin<Box<dyn Future<Output = Result<Grant, GrantError>> + Send>>;
pub(super) type GrantSource = Arc<dyn Fn() -> Granting + Send + Sync>;

/// A login that is to replace a link's own.
pub(super) struct Successor {
    pub(super) cause: Relink,
    /// Closed with nothing if every attempt failed.
    pub(super) outcome: oneshot::Receiver<Accepted>,
    /// Has a holder beside this one while a login is under way.
    attempt: Arc<()>,
    task: AbortHandle,
}

impl Successor {
    /// Logs in with `grant`, and tells the old server by `old` at the last moment.
    pub(super) fn invited(dialer: Dialer, grant: Grant, old: Arc<Notify>) -> Self {
        Self::start(Relink::Moved, dialer, |dialer, _| async move {
            let quic = dialer.connect(&grant, super::LOGIN_TIMEOUT).await.ok()?;
            old.notify_one();
            dialer.log_in(quic, grant).await.ok()
        })
    }

    /// Asks `grants` and logs in, again and again. `spread` is random, from 0 to 1, so that a dead
    /// server's players do not all retry together.
    pub(super) fn sought(
        dialer: Dialer,
        grants: GrantSource,
        reason: DisconnectReason,
        spread: f32,
    ) -> Self {
        let attempts = |dialer: Dialer, attempt: std::sync::Weak<()>| async move {
            let (start, mut delay) = (Instant::now(), FIRST_RETRY);
            while start.elapsed() < REJOIN_TIMEOUT {
                if let Ok(Ok(grant)) = timeout(GRANT_TIMEOUT, grants()).await
                    && let Ok(quic) = dialer.connect(&grant, HANDSHAKE_TIMEOUT).await
                {
                    let _under_way = attempt.upgrade();
                    match dialer.log_in(quic, grant).await {
                        Ok(accepted) => return Some(accepted),
                        Err(error) if is_final(&error) => return None,
                        Err(_) => {}
                    }
                }
                sleep(delay.mul_f32(0.5 + spread / 2.0)).await;
                delay = SLOWEST_RETRY.min(delay * 2);
            }
            None
        };
        Self::start(Relink::Rejoined(reason), dialer, attempts)
    }

    fn start<F>(
        cause: Relink,
        dialer: Dialer,
        work: impl FnOnce(Dialer, std::sync::Weak<()>) -> F,
    ) -> Self
    where
        F: Future<Output = Option<Accepted>> + Send + 'static,
    {
        let ((done, outcome), attempt) = (oneshot::channel(), Arc::new(()));
        let work = work(dialer.clone(), Arc::downgrade(&attempt));
        let task = dialer.runtime().spawn(async move {
            if let Some(accepted) = work.await {
                let _ = done.send(accepted);
            }
        });
        Self {
            cause,
            outcome,
            attempt,
            task: task.abort_handle(),
        }
    }

    /// Whether it can be dropped because the old server has spoken again. Once a token has been
    /// shown, the new server may have taken the player from the old.
    pub(super) fn is_needless(&self) -> bool {
        let has_shown_token = Arc::strong_count(&self.attempt) > 1 || !self.outcome.is_empty();
        self.cause != Relink::Moved && !has_shown_token
    }
}

impl Drop for Successor {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Whether another grant would meet the same answer, or would throw out a later login.
const fn is_final(error: &LoginError) -> bool {
    use Refusal::{Draining, Full, Storage, Token};
    matches!(error, LoginError::Refused(why) if !matches!(why, Draining | Full | Storage | Token(_)))
}

/// Whether a connection that ended for `reason` should be replaced.
pub(super) const fn is_mishap(reason: DisconnectReason) -> bool {
    use DisconnectReason::{Full, Moved, Shutdown, TimedOut};
    matches!(reason, TimedOut | Shutdown | Moved | Full)
}
