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
use myriad_net::tls::{Credentials, Denied, KeyWatch, Keys, Role};
use myriad_net::world_time;
use myriad_proto::EntityId;
use myriad_proto::packet::Secret;
use myriad_proto::terms::{TERMS_HEADER, Terms};
use myriad_proto::token::{Grant, MAX_PLAYER_ID, MAX_STUDIO_BYTES, Seat};
use rand::TryRngCore;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::task::JoinSet;

use super::agreement::Agreement;
use super::listener::{Caller, Listener};
use super::problem::Refusal;
use super::relocation::{RELOCATE_PATH, Relocation};
use super::{HttpClient, HttpError, ListenError};
use crate::join::{
    DEFAULT_TOKEN_LIFETIME, HEARTBEAT_INTERVAL, Heartbeat, JoinRefusal, JoinRequest, JoinService,
    MAX_HEARTBEAT_BYTES, ServerStatus,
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
    /// A join server's. In development, the API asks for no key.
    pub credentials: Credentials,
    /// Where to listen, for the studio's backend and for player servers.
    pub listen: SocketAddr,
    /// How long a client has to log in.
    pub token_lifetime: Duration,
}

impl Options {
    /// On a free loopback port.
    pub fn new(credentials: Credentials) -> Self {
        Self {
            credentials,
            listen: ([127, 0, 0, 1], 0).into(),
            token_lifetime: DEFAULT_TOKEN_LIFETIME,
        }
    }
}

/// Why a join server did not start.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// Its credentials are another role's.
    #[error(transparent)]
    Role(#[from] Denied),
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
    let credentials = options.credentials;
    credentials.require(&[Role::JoinServer])?;
    let seed = rand::rngs::OsRng.try_next_u64();
    let seed = seed.expect("the operating system has randomness");
    let service = JoinService::new(token_key(&credentials.keys()), options.token_lifetime, seed);
    let shared = Arc::new(Shared {
        service: Mutex::new(service),
        agreement: Mutex::default(),
        keys: Mutex::new(credentials.watch()),
        credentials,
    });
    let routes = Router::new()
        .route(JOIN_PATH, post(join))
        .route(SERVERS_PATH, get(player_servers))
        .route(RELOCATE_PATH, post(relocate))
        .route(HEARTBEAT_PATH, post(heartbeat))
        .with_state(shared.clone());
    let listener = Listener::serve(options.listen, &shared.credentials, routes).await?;
    let mut _gauges = JoinSet::new();
    _gauges.spawn(publish_occupancy(shared.clone()));
    Ok(Handle {
        listener,
        shared,
        _gauges,
    })
}

fn token_key(keys: &Keys) -> &Secret {
    keys.token_secret().expect("a join server's keys have one")
}

struct Shared {
    service: Mutex<JoinService>,
    agreement: Mutex<Agreement>,
    keys: Mutex<KeyWatch>,
    credentials: Credentials,
}

impl Shared {
    /// The core, with the token key of the moment.
    fn service(&self) -> MutexGuard<'_, JoinService> {
        let mut service = self.service.lock().expect("the core does not panic");
        if let Some(keys) = self.keys.lock().expect("no holder panics").poll() {
            service.set_token_key(token_key(&keys));
        }
        service
    }

    fn require_studio_key(&self, headers: &HeaderMap) -> Result<(), Refusal> {
        let is_shown = headers
            .get(header::AUTHORIZATION)
            .and_then(|value| value.to_str().ok()?.split_once(' '))
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
            .is_some_and(|(_, key)| self.credentials.keys().is_studio_key(key.trim()));
        if is_shown || self.credentials.is_development() {
            return Ok(());
        }
        let error = "send the studio's key as `Authorization: Bearer KEY`";
        Err(refuse(StatusCode::UNAUTHORIZED, "unauthorized", error))
    }
}

fn counted(refusal: impl Into<Refusal>) -> Refusal {
    let refusal = refusal.into();
    metrics::counter!("myriad_join_refusals_total", "reason" => refusal.reason).increment(1);
    refusal
}

fn refuse(status: StatusCode, reason: &'static str, error: impl ToString) -> Refusal {
    counted(Refusal::new(status, reason, error))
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

async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T, String> {
    let bytes = to_bytes(body, MAX_REQUEST_BYTES).await;
    let bytes = bytes.map_err(|_| format!("a request is at most {MAX_REQUEST_BYTES} bytes"))?;
    serde_json::from_slice(&bytes).map_err(|error| error.to_string())
}

async fn read_request(body: Body) -> Result<JoinRequest, String> {
    let body: JoinBody = read_json(body).await?;
    let player = (body.player.as_u64())
        .or_else(|| body.player.as_str()?.parse().ok())
        .ok_or_else(|| format!("`player` must be a whole number from 0 to {MAX_PLAYER_ID}"))?;
    Ok(JoinRequest {
        player: EntityId(player),
        is_moving: false,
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
    shared.require_studio_key(&headers)?;
    let request = read_request(body).await;
    let request = request.map_err(|error| refuse(StatusCode::BAD_REQUEST, "bad_request", error))?;
    grant(&shared, &request)
}

async fn relocate(
    State(shared): State<Arc<Shared>>,
    Caller(peer): Caller,
    body: Body,
) -> Result<Json<Grant>, Refusal> {
    peer.require(&[Role::PlayerServer]).map_err(counted)?;
    let relocation: Result<Relocation, _> = read_json(body).await;
    let relocation =
        relocation.map_err(|error| refuse(StatusCode::BAD_REQUEST, "bad_request", error))?;
    shared.service().handle_stopping(relocation.from);
    grant(&shared, &relocation.into_request())
}

fn grant(shared: &Shared, request: &JoinRequest) -> Result<Json<Grant>, Refusal> {
    let granted = shared.service().join(world_time(), request);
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
    shared.require_studio_key(&headers)?;
    Ok(Json(shared.service().player_servers(world_time())))
}

async fn heartbeat(
    State(shared): State<Arc<Shared>>,
    Caller(peer): Caller,
    headers: HeaderMap,
    body: Body,
) -> Result<[(&'static str, String); 1], Refusal> {
    peer.require(&[Role::PlayerServer]).map_err(counted)?;
    let agreement = || shared.agreement.lock().expect("no holder panics");
    let terms = agreement().check_protocol(&headers).map_err(counted)?;
    let malformed =
        |error: &dyn std::fmt::Display| refuse(StatusCode::BAD_REQUEST, "heartbeat", error);
    let bytes = to_bytes(body, MAX_HEARTBEAT_BYTES)
        .await
        .map_err(|error| malformed(&error))?;
    let heartbeat: Heartbeat = postcard::from_bytes(&bytes).map_err(|error| malformed(&error))?;
    let server = (heartbeat.server, heartbeat.stopping);
    (agreement().check_against_others(world_time(), server, terms)).map_err(counted)?;
    let handled = shared.service().handle_heartbeat(world_time(), heartbeat);
    handled.map_err(|error| refuse(StatusCode::CONFLICT, "heartbeat", error))?;
    Ok([(TERMS_HEADER, Terms::default().to_string())])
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
    credentials: Credentials,
}

impl JoinClient {
    /// For the join server at `url`, such as `http://127.0.0.1:7700`. An operator's credentials
    /// have the studio's key.
    pub fn new(url: &str, credentials: &Credentials) -> Result<Self, HttpError> {
        Ok(Self {
            http: HttpClient::new(url, credentials, &[Role::JoinServer])?,
            credentials: credentials.clone(),
        })
    }

    /// What it calls with.
    pub const fn credentials(&self) -> &Credentials {
        &self.credentials
    }

    /// Asks for a seat.
    pub async fn join(&self, request: &JoinRequest) -> Result<Grant, HttpError> {
        let body = JoinBody {
            player: request.player.0.into(),
            seat: request.seat,
            claims: request.claims.as_str().into(),
        };
        self.ask(Method::POST, JOIN_PATH, Some(body)).await
    }

    /// The player servers that are up.
    pub async fn player_servers(&self) -> Result<Vec<ServerStatus>, HttpError> {
        self.ask(Method::GET, SERVERS_PATH, None).await
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<JoinBody>,
    ) -> Result<T, HttpError> {
        let keys = self.credentials.keys();
        self.http.ask(method, path, keys.studio_key(), body).await
    }
}
