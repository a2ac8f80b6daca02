//! Keeps every join server told of one player server.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use axum::body::Bytes;
use axum::http::{HeaderName, Method};
use myriad_net::Reminder;
use myriad_net::tls::{Credentials, Role};
use myriad_net::world_time;
use myriad_proto::terms::{TERMS_HEADER, Terms};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::join_server::HEARTBEAT_PATH;
use super::{HttpClient, HttpError, Relocator};
use crate::join::{HEARTBEAT_INTERVAL, Heartbeat};

/// Sends a player server's heartbeats. A join server that is slow or down delays no other.
#[derive(Debug)]
pub struct Heartbeats {
    credentials: Credentials,
    terms: String,
    newest: watch::Sender<Bytes>,
    senders: JoinSet<()>,
    join_servers: BTreeMap<SocketAddr, (HttpClient, AbortHandle)>,
    clients: watch::Sender<Vec<HttpClient>>,
}

impl Heartbeats {
    /// To nobody yet.
    pub fn new(credentials: &Credentials, terms: &Terms) -> Self {
        Self {
            credentials: credentials.clone(),
            terms: terms.to_string(),
            newest: watch::Sender::default(),
            senders: JoinSet::new(),
            join_servers: BTreeMap::new(),
            clients: watch::Sender::default(),
        }
    }

    /// Sends to exactly these, from the next [`send`](Self::send) on.
    pub fn set_join_servers(&mut self, addresses: impl IntoIterator<Item = SocketAddr>) {
        let mut earlier = std::mem::take(&mut self.join_servers);
        for address in addresses {
            let kept = earlier.remove(&address).or_else(|| self.open(address));
            self.join_servers.extend(kept.map(|kept| (address, kept)));
        }
        earlier.values().for_each(|(_, sender)| sender.abort());
        while self.senders.try_join_next().is_some() {}
        let clients = self.join_servers.values().map(|(client, _)| client.clone());
        self.clients.send_replace(clients.collect());
    }

    fn open(&mut self, address: SocketAddr) -> Option<(HttpClient, AbortHandle)> {
        let client = HttpClient::at(address, &self.credentials, &[Role::JoinServer]);
        let client = client
            .inspect_err(|error| tracing::error!("{error}"))
            .ok()?;
        let (terms, newest) = (self.terms.clone(), self.newest.subscribe());
        let sender = self
            .senders
            .spawn(forward(address, client.clone(), terms, newest));
        Some((client, sender))
    }

    /// The way to ask the same join servers for grants.
    pub fn relocator(&self) -> Relocator {
        Relocator(self.clients.subscribe())
    }

    /// Sends `heartbeat`, in place of any that is still waiting. Call it every
    /// [`HEARTBEAT_INTERVAL`].
    pub fn send(&self, heartbeat: &Heartbeat) {
        let body = postcard::to_stdvec(heartbeat).expect("a Vec has room");
        self.newest.send_replace(body.into());
    }

    /// Says that the server is stopping, so that players are sent elsewhere at once. Waits one
    /// interval at most.
    pub async fn stop(mut self, mut last: Heartbeat) {
        (last.sent, last.stopping) = (world_time(), true);
        self.send(&last);
        drop(self.newest);
        let sent = async { while self.senders.join_next().await.is_some() {} };
        let _ = tokio::time::timeout(HEARTBEAT_INTERVAL, sent).await;
    }
}

async fn forward(
    address: SocketAddr,
    client: HttpClient,
    terms: String,
    mut newest: watch::Receiver<Bytes>,
) {
    let headers = [(HeaderName::from_static(TERMS_HEADER), terms)];
    let (mut failing, mut reminder) = (false, Reminder::default());
    while newest.changed().await.is_ok() {
        let body = newest.borrow_and_update().clone();
        let sent = client
            .send(Method::POST, HEARTBEAT_PATH, &headers, body)
            .await;
        match &sent {
            Ok(_) if failing => tracing::info!("the join server at {address} hears us again"),
            Err(error @ HttpError::Refused { .. }) => {
                myriad_net::refusal::note(error.to_string());
                if reminder.is_due() {
                    tracing::error!(reason = %error, "a join server refuses this player server");
                }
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
