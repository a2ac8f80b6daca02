//! How a draining player server finds places for its players.

use std::time::Duration;

use axum::http::Method;
use myriad_proto::token::{Claims, Grant, Seat};
use myriad_proto::{EntityId, ServerId};
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::HttpClient;
use crate::join::{HEARTBEAT_INTERVAL, JoinRequest};

pub(super) const RELOCATE_PATH: &str = "/v1/relocate";

/// Long enough for a join server that has just started to hear from every player server.
const PATIENCE: Duration = HEARTBEAT_INTERVAL.saturating_mul(3);
const RETRY_DELAY: Duration = Duration::from_millis(200);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(1);

/// A player who must leave the server `from`.
#[derive(Serialize, Deserialize)]
pub(super) struct Relocation {
    pub(super) from: ServerId,
    player: EntityId,
    seat: Seat,
    claims: String,
}

impl Relocation {
    pub(super) fn into_request(self) -> JoinRequest {
        let mut request = JoinRequest::new(self.player);
        (request.seat, request.claims) = (self.seat, self.claims);
        request.is_moving = true;
        request
    }
}

/// Asks the join servers that are up for grants.
#[derive(Clone, Debug)]
pub struct Relocator(pub(super) watch::Receiver<Vec<HttpClient>>);

impl Relocator {
    /// A grant on another server for the holder of `claims`, unless none has room.
    pub async fn find_place(&self, claims: &Claims) -> Option<Grant> {
        let relocation = Relocation {
            from: claims.server,
            player: claims.player,
            seat: claims.seat,
            claims: String::from_utf8_lossy(&claims.studio).into_owned(),
        };
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            let join_servers = self.0.borrow().clone();
            for join_server in join_servers {
                let asked = join_server.ask(Method::POST, RELOCATE_PATH, None, Some(&relocation));
                if let Ok(Ok(grant)) = timeout(ANSWER_TIMEOUT, asked).await {
                    return Some(grant);
                }
            }
            sleep(RETRY_DELAY).await;
        }
        None
    }
}
