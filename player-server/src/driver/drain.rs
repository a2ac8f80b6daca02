//! Moves a stopping server's players to others.
//!
//! A client that is given a grant connects to its new server while it plays on. It then tells the old
//! one, which saves the player and lets go, while the new one waits for just that. So the pause has
//! no handshake in it.

use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::token::{Claims, Grant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Shared;

/// Few enough that other servers' logins stay quick, and enough to move 10,000 players in 15 s at a
/// round trip of 100 ms.
const MOVES_AT_ONCE: usize = 256;

/// How long a client has to act on its grant.
pub(super) const MOVE_TIMEOUT: Duration = Duration::from_secs(5);

type Granting = Pin<Box<dyn Future<Output = Option<Grant>> + Send>>;

/// A drain that has begun.
pub(super) struct Drain {
    grant: Box<dyn Fn(Claims) -> Granting + Send + Sync>,
    turns: Arc<Semaphore>,
}

impl Drain {
    pub(super) fn new<F>(grant: impl Fn(Claims) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Option<Grant>> + Send + 'static,
    {
        Self {
            grant: Box::new(move |claims| Box::pin(grant(claims))),
            turns: Arc::new(Semaphore::new(MOVES_AT_ONCE)),
        }
    }

    /// Waits for a client's turn, and finds it a place. The turn lasts as long as the permit.
    pub(super) async fn place(
        &self,
        claims: Claims,
        shared: &Shared,
    ) -> Option<(Grant, OwnedSemaphorePermit)> {
        let turn = self.turns.clone().acquire_owned().await.ok()?;
        // The record goes by way of storage. Without it the player is better off here.
        shared.keeper.healthy().await;
        Some(((self.grant)(claims).await?, turn))
    }
}
