//! The join service over HTTP, and its client.
//!
//! `POST /v1/join` takes `{"player": 42, "seat": "player", "claims": "..."}` and answers with a
//! [`Grant`], or with `{"error": "...", "reason": "..."}`. `GET /v1/player-servers` lists the
//! [`ServerStatus`] of each player server that is up.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::routing::{get, post};
use axum::{Json, Router};
use myriad_net::world_time;
use myriad_proto::EntityId;
use myriad_proto::packet::Secret;
use myriad_proto::token::{Grant, MAX_PLAYER_ID, MAX_STUDIO_BYTES, Seat};
use rand::TryRngCore;
use ring::digest::{Digest, SHA256, digest};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::task::JoinSet;

use super::listener::Listener;
use super::{HttpClient, HttpError, ListenError};
use crate::join::{
    DEFAULT_TOKEN_LIFETIME, HEARTBEAT_INTERVAL, HeartbeatKey, JoinRefusal, JoinRequest,
    JoinService, MAX_HEARTBEAT_BYTES, ServerStatus,
};

pub(super) const HEARTBEAT_PATH: &str = "/v1/heartbeat";
const SERVERS_PATH: &str = "/v1/player-servers";
const JOIN_PATH: &str = "/v1/join";

/// Room for the largest claims with every byte written as a six-character JSON escape.
const MAX_REQUEST_BYTES: usize = MAX_STUDIO_BYTES * 6 + 1024;

/// How a join server runs.
#[derive(Clone)]
#[non_exhaustive]
pub struct Options {
    /// The cluster's secret.
    pub secret: Secret,
    /// Where to listen, for the studio's backend and for player servers.
    pub listen: SocketAddr,
    /// What the backend must send as its bearer token. Required off loopback.
    pub studio_key: Option<String>,
    /// How long a client has to log in.
    pub token_lifetime: Duration,
}

impl Options {
    /// On a free loopback port, with no studio key.
    pub fn new(secret: Secret) -> Self {
        Self {
            secret,
            listen: ([127, 0, 0, 1], 0).into(),
            studio_key: None,
            token_lifetime: DEFAULT_TOKEN_LIFETIME,
        }
    }
}

/// Why a join server did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Anyone who could reach it could play as anyone.
    #[error("a join server on {0}, off loopback, needs a studio key")]
    NoStudioKey(SocketAddr),
    /// Its address is not available.
    #[error(transparent)]
    Listen(#[from] ListenError),
}

/// A running join server. Dropping it stops the server.
pub struct Handle {
    listener: Listener,
    shared: Arc<Shared>,
    _gauges: JoinSet<()>,
}

impl Handle {
    /// Where it listens.
    pub fn address(&self) -> SocketAddr {
        self.listener.address
    }

    /// The player servers that it hears from.
    pub fn player_servers(&self) -> Vec<ServerStatus> {
        self.shared.service().player_servers(world_time())
    }
}

/// Starts a join server.
pub async fn start(options: Options) -> Result<Handle, StartError> {
    let studio_key = options.studio_key.filter(|key| !key.is_empty());
    if studio_key.is_none() && !options.listen.ip().is_loopback() {
        return Err(StartError::NoStudioKey(options.listen));
    }
    let seed = rand::rngs::OsRng.try_next_u64();
    let seed = seed.expect("the operating system has randomness");
    let service = JoinService::new(&options.secret, options.token_lifetime, seed);
    let shared = Arc::new(Shared {
        service: Mutex::new(service),
        heartbeat_key: HeartbeatKey::new(&options.secret),
        studio_key_hash: studio_key.map(|key| digest(&SHA256, key.as_bytes())),
    });
    let routes = Router::new()
        .route(JOIN_PATH, post(join))
        .route(SERVERS_PATH, get(player_servers))
        .route(HEARTBEAT_PATH, post(heartbeat))
        .with_state(shared.clone());
    let listener = Listener::serve(options.listen, routes).await?;
    let mut _gauges = JoinSet::new();
    _gauges.spawn(publish_occupancy(shared.clone()));
    Ok(Handle {
        listener,
        shared,
        _gauges,
    })
}

struct Shared {
    service: Mutex<JoinService>,
    heartbeat_key: HeartbeatKey,
    studio_key_hash: Option<Digest>,
}

impl Shared {
    fn service(&self) -> MutexGuard<'_, JoinService> {
        self.service.lock().expect("the core does not panic")
    }

    /// Compares hashes, so that the time taken tells nothing about the key.
    fn authorise(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let offered = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .map(|(_, key)| digest(&SHA256, key.as_bytes()));
        match (self.studio_key_hash, offered) {
            (None, _) => Ok(()),
            (Some(hash), Some(offered)) if offered.as_ref() == hash.as_ref() => Ok(()),
            _ => {
                let error = "send the studio's key as `Authorization: Bearer KEY`";
                Err(refuse(StatusCode::UNAUTHORIZED, "unauthorized", error))
            }
        }
    }
}

/// The body of a refusal.
#[derive(Serialize, Deserialize)]
pub(super) struct Problem {
    pub(super) error: String,
    reason: String,
}

type Refusal = (StatusCode, Json<Problem>);

fn refuse(status: StatusCode, reason: &'static str, error: impl ToString) -> Refusal {
    metrics::counter!("myriad_join_refusals_total", "reason" => reason).increment(1);
    let (error, reason) = (error.to_string(), reason.to_owned());
    (status, Json(Problem { error, reason }))
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct JoinBody {
    /// A number, or its digits in a string for backends whose numbers stop at 2^53.
    player: Value,
    #[serde(default)]
    seat: Seat,
    /// A string is carried as it is, and any other value as its JSON text.
    #[serde(default)]
    claims: Value,
}

async fn read_request(body: Body) -> Result<JoinRequest, String> {
    let bytes = to_bytes(body, MAX_REQUEST_BYTES).await;
    let bytes = bytes.map_err(|_| format!("a request is at most {MAX_REQUEST_BYTES} bytes"))?;
    let body: JoinBody = serde_json::from_slice(&bytes).map_err(|error| error.to_string())?;
    let player = (body.player.as_u64())
        .or_else(|| body.player.as_str()?.parse().ok())
        .ok_or_else(|| format!("`player` must be a whole number from 0 to {MAX_PLAYER_ID}"))?;
    Ok(JoinRequest {
        player: EntityId(player),
        seat: body.seat,
        claims: match body.claims {
            Value::Null => String::new(),
            Value::String(text) => text,
            other => other.to_string(),
        },
    })
}

async fn join(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    body: Body,
) -> Result<Json<Grant>, Refusal> {
    shared.authorise(&headers)?;
    let request = read_request(body).await;
    let request = request.map_err(|error| refuse(StatusCode::BAD_REQUEST, "bad_request", error))?;
    let granted = shared.service().join(world_time(), &request);
    let grant = granted.map_err(|refusal| {
        let status = match refusal {
            JoinRefusal::Claims(_) => StatusCode::BAD_REQUEST,
            JoinRefusal::NoServer | JoinRefusal::Full => StatusCode::SERVICE_UNAVAILABLE,
        };
        refuse(status, refusal.label(), refusal)
    })?;
    metrics::counter!("myriad_join_grants_total").increment(1);
    Ok(Json(grant))
}

async fn player_servers(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
) -> Result<Json<Vec<ServerStatus>>, Refusal> {
    shared.authorise(&headers)?;
    Ok(Json(shared.service().player_servers(world_time())))
}

async fn heartbeat(State(shared): State<Arc<Shared>>, body: Body) -> Result<(), Refusal> {
    let bytes = to_bytes(body, MAX_HEARTBEAT_BYTES).await;
    let bytes = bytes.map_err(|error| refuse(StatusCode::BAD_REQUEST, "heartbeat", error))?;
    (shared.heartbeat_key.verify(&bytes))
        .and_then(|heartbeat| shared.service().handle_heartbeat(world_time(), heartbeat))
        .map_err(|error| refuse(StatusCode::FORBIDDEN, "heartbeat", error))
}

async fn publish_occupancy(shared: Arc<Shared>) {
    loop {
        let servers = shared.service().player_servers(world_time());
        let total = |of: fn(&ServerStatus) -> usize| servers.iter().map(of).sum::<usize>() as f64;
        metrics::gauge!("myriad_join_player_servers").set(total(|_| 1));
        metrics::gauge!("myriad_join_seats_taken").set(total(|server| server.taken));
        metrics::gauge!("myriad_join_seats").set(total(|server| server.capacity));
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
    }
}

/// Asks a join server for grants, as a studio's backend does. A game's client must not hold the
/// studio's key, so this is for bots and tools.
#[derive(Clone)]
pub struct JoinClient {
    http: HttpClient,
    studio_key: Option<String>,
}

impl JoinClient {
    /// For the join server at `url`, such as `http://127.0.0.1:7700`.
    pub fn new(url: &str, studio_key: Option<String>) -> Result<Self, HttpError> {
        let http = HttpClient::new(url)?;
        Ok(Self { http, studio_key })
    }

    /// Asks for a seat.
    pub async fn join(&self, request: &JoinRequest) -> Result<Grant, HttpError> {
        let body = JoinBody {
            player: request.player.0.into(),
            seat: request.seat,
            claims: request.claims.as_str().into(),
        };
        let body = serde_json::to_vec(&body).expect("plain data");
        self.ask(Method::POST, JOIN_PATH, body).await
    }

    /// The player servers that are up.
    pub async fn player_servers(&self) -> Result<Vec<ServerStatus>, HttpError> {
        self.ask(Method::GET, SERVERS_PATH, Vec::new()).await
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Vec<u8>,
    ) -> Result<T, HttpError> {
        let key = self.studio_key.as_deref();
        let answer = self.http.send(method, path, key, body.into()).await?;
        serde_json::from_slice(&answer).map_err(|error| self.http.unanswered(path, error.into()))
    }
}
