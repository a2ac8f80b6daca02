//! Keeps every join server told of one player server.

use std::net::SocketAddr;

use axum::body::Bytes;
use axum::http::{HeaderName, Method};
use myriad_net::Reminder;
use myriad_net::tls::{Credentials, Role};
use myriad_net::world_time;
use myriad_proto::terms::{TERMS_HEADER, Terms};
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::join_server::HEARTBEAT_PATH;
use super::{HttpClient, HttpError};
use crate::join::{HEARTBEAT_INTERVAL, Heartbeat};

/// Sends a player server's heartbeats. A join server that is slow or down delays no other.
#[derive(Debug)]
pub struct Heartbeats {
    newest: watch::Sender<Bytes>,
    senders: JoinSet<()>,
}

impl Heartbeats {
    /// To each of `join_servers`. Nothing is sent before the first [`send`](Self::send).
    pub fn new(credentials: &Credentials, terms: &Terms, join_servers: &[SocketAddr]) -> Self {
        let newest = watch::Sender::default();
        let mut senders = JoinSet::new();
        for &address in join_servers {
            senders.spawn(forward(
                address,
                credentials.clone(),
                terms.to_string(),
                newest.subscribe(),
            ));
        }
        Self { newest, senders }
    }

    /// Sends `heartbeat`, in place of any that is still waiting. Call it every
    /// [`HEARTBEAT_INTERVAL`].
    pub fn send(&self, heartbeat: &Heartbeat) {
        let body = postcard::to_stdvec(heartbeat).expect("a Vec has room");
        self.newest.send_replace(body.into());
    }

    /// Says that the server is stopping, so that players are sent elsewhere at once. Waits one
    /// interval at most.
    pub async fn stop(self, mut last: Heartbeat) {
        (last.sent, last.stopping) = (world_time(), true);
        self.send(&last);
        drop(self.newest);
        let _ = tokio::time::timeout(HEARTBEAT_INTERVAL, self.senders.join_all()).await;
    }
}

async fn forward(
    address: SocketAddr,
    credentials: Credentials,
    terms: String,
    mut newest: watch::Receiver<Bytes>,
) {
    let Ok(client) = HttpClient::at(address, &credentials, &[Role::JoinServer]) else {
        return tracing::error!("the join server's address {address} cannot be put in a URL");
    };
    let headers = [(HeaderName::from_static(TERMS_HEADER), terms)];
    let (mut failing, mut reminder) = (false, Reminder::default());
    while newest.changed().await.is_ok() {
        let body = newest.borrow_and_update().clone();
        let sent = client
            .send(Method::POST, HEARTBEAT_PATH, &headers, body)
            .await;
        match &sent {
            Ok(_) if failing => tracing::info!("the join server at {address} hears us again"),
            Err(error @ HttpError::Refused { .. }) if reminder.is_due() => {
                tracing::error!(reason = %error, "a join server refuses this player server");
            }
            Err(error) if !failing => {
                tracing::warn!(error = error.explain(), "heartbeats are failing")
            }
            _ => {}
        }
        failing = sent.is_err();
        if failing {
            metrics::counter!("myriad_player_server_heartbeats_failed_total").increment(1);
        }
    }
}
