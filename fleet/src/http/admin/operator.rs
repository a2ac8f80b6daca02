//! What an operator can ask of a server, and the client that asks it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, UNIX_EPOCH};

use axum::extract::State;
use axum::extract::rejection::JsonRejection;
use axum::http::{Method, StatusCode};
use axum::routing::{get, post};
use axum::{Json, Router};
use myriad_net::tls::{Credentials, Role};
use myriad_net::world_time;
use myriad_proto::terms::{CLUSTER_PROTOCOL, Versions};
use myriad_proto::{CellId, EntityId, Epoch, ServerId, WorldTime};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::oneshot;

use super::{Scrape, Shared, process_cpu};
use crate::http::listener::Caller;
use crate::http::problem::Refusal;
use crate::http::{HttpClient, HttpError};

const STATUS_PATH: &str = "/v1/status";
const PLAYERS_PATH: &str = "/v1/players";
const KICK_PATH: &str = "/v1/kick";
const DRAIN_PATH: &str = "/v1/drain";

/// The most players that one request looks up.
pub const MAX_LOOKED_UP: usize = 256;

/// How long the role has to answer a request.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// A role that is starting or stopping answers nothing, and its status is wanted most then.
const LOAD_TIMEOUT: Duration = Duration::from_millis(500);

/// An operator's request, for the role to serve. Dropping one tells the operator that it failed.
#[derive(Debug)]
pub enum Request {
    /// Send this player away, and say whether it was here.
    Kick(EntityId, oneshot::Sender<bool>),
    /// Hand all work to other servers and stop. Answer once that has begun.
    Drain(oneshot::Sender<()>),
    /// Say how busy the role is.
    Status(oneshot::Sender<Load>),
    /// Say which of these players are here.
    LookUp(Vec<EntityId>, oneshot::Sender<Vec<Resident>>),
}

/// A player that a server holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resident {
    /// Which one.
    pub player: EntityId,
    /// The `name` in its claims. Players choose these, so show it only as text.
    pub name: Option<String>,
}

/// What only the role knows of its [`Report`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Load {
    /// Players, or a relay's viewers.
    pub used: usize,
    /// The most that it takes, if it has such a limit.
    pub capacity: Option<usize>,
    /// The cells that a world server serves.
    pub cells: Vec<(CellId, Epoch)>,
    /// How many players each of them has.
    #[serde(default)]
    pub players_by_cell: Vec<(CellId, u32)>,
}

/// A server's account of itself.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Report {
    /// What it is.
    pub role: Role,
    /// Which one.
    pub id: ServerId,
    /// Its release of Myriad.
    pub version: String,
    /// The versions in which it speaks to other servers.
    pub protocol: Versions,
    /// The answer of `/readyz`.
    pub ready: bool,
    /// Whether it is handing its work over.
    pub draining: bool,
    /// Why a peer refuses it, if one does.
    pub refused: Option<String>,
    /// Its clock, as the request came.
    pub asked: WorldTime,
    /// Its clock, as it answered.
    pub now: WorldTime,
    /// The CPU time that its process has used.
    pub cpu_seconds: f64,
    /// The fingerprint of its key folder, if it has one.
    pub keys: Option<String>,
    /// When its certificate expires, in seconds from the Unix epoch.
    pub certificate_expires: Option<u64>,
    /// Absent if the role did not say in time, as while it starts.
    pub load: Option<Load>,
}

impl Report {
    /// How it is, in a word or two: `ready`, `not ready`, `refused` or `draining`.
    pub const fn state(&self) -> &'static str {
        match self {
            Self { draining: true, .. } => "draining",
            Self {
                refused: Some(_), ..
            } => "refused",
            Self { ready: true, .. } => "ready",
            _ => "not ready",
        }
    }
}

#[derive(Serialize, Deserialize)]
struct LookUp {
    players: Vec<EntityId>,
}

#[derive(Serialize, Deserialize)]
struct Kick {
    player: EntityId,
}

#[derive(Serialize, Deserialize)]
struct Kicked {
    kicked: bool,
}

/// Names the server, so that a stale address drains no other.
#[derive(PartialEq, Serialize, Deserialize)]
struct Drain {
    role: Role,
    id: ServerId,
}

/// A body must be declared JSON, which no web page can make a browser do unasked.
type Body<T> = Result<Json<T>, JsonRejection>;

fn read<T>(Caller(peer): Caller, body: Body<T>) -> Result<T, Refusal> {
    peer.require(&[Role::Operator])?;
    let bad = |error: JsonRejection| Refusal::new(error.status(), "bad_request", error.body_text());
    Ok(body.map_err(bad)?.0)
}

pub(super) fn routes() -> Router<Arc<Shared>> {
    Router::new()
        .route(STATUS_PATH, get(status))
        .route(PLAYERS_PATH, post(look_up))
        .route(KICK_PATH, post(kick))
        .route(DRAIN_PATH, post(drain))
}

impl Shared {
    async fn ask<T>(
        &self,
        timeout: Duration,
        request: impl FnOnce(oneshot::Sender<T>) -> Request,
    ) -> Result<T, Refusal> {
        let unavailable = |error| Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "busy", error);
        let (reply, answer) = oneshot::channel();
        self.requests.try_send(request(reply)).map_err(|error| {
            unavailable(match error {
                TrySendError::Full(_) => "too many requests are waiting; try again",
                TrySendError::Closed(_) => "the server is stopping",
            })
        })?;
        let answer = tokio::time::timeout(timeout, answer).await;
        (answer.map_err(|_| unavailable("the server has not done it yet, but still may"))?)
            .map_err(|_| unavailable("the server cannot do that now"))
    }
}

async fn status(
    State(shared): State<Arc<Shared>>,
    Caller(peer): Caller,
) -> Result<Json<Report>, Refusal> {
    peer.require(&[Role::Operator, Role::Monitor])?;
    let asked = world_time();
    let load = shared.ask(LOAD_TIMEOUT, Request::Status).await.ok();
    let credentials = &shared.credentials;
    let keys = (!credentials.is_development()).then(|| credentials.keys());
    let expires = keys.as_ref().map(|keys| keys.expires());
    Ok(Json(Report {
        role: credentials.role(),
        id: shared.id,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        ready: shared.ready.load(Ordering::Relaxed),
        draining: shared.draining.load(Ordering::Relaxed),
        cpu_seconds: process_cpu().as_secs_f64(),
        keys: keys.map(|keys| keys.fingerprint()),
        certificate_expires: (expires.and_then(|time| time.duration_since(UNIX_EPOCH).ok()))
            .map(|time| time.as_secs()),
        load,
        refused: myriad_net::refusal::current(),
        protocol: CLUSTER_PROTOCOL,
        asked,
        now: world_time(),
    }))
}

async fn look_up(
    State(shared): State<Arc<Shared>>,
    caller: Caller,
    body: Body<LookUp>,
) -> Result<Json<Vec<Resident>>, Refusal> {
    let LookUp { players } = read(caller, body)?;
    if players.len() > MAX_LOOKED_UP {
        let error = format!("ask for at most {MAX_LOOKED_UP} players at once");
        return Err(Refusal::new(StatusCode::BAD_REQUEST, "bad_request", error));
    }
    let request = |reply| Request::LookUp(players, reply);
    shared.ask(LOAD_TIMEOUT, request).await.map(Json)
}

async fn kick(
    State(shared): State<Arc<Shared>>,
    caller: Caller,
    body: Body<Kick>,
) -> Result<Json<Kicked>, Refusal> {
    let Kick { player } = read(caller, body)?;
    let request = |reply| Request::Kick(player, reply);
    let kicked = shared.ask(ANSWER_TIMEOUT, request).await?;
    if kicked {
        tracing::info!(%player, "an operator kicked a player");
    }
    Ok(Json(Kicked { kicked }))
}

async fn drain(
    State(shared): State<Arc<Shared>>,
    caller: Caller,
    body: Body<Drain>,
) -> Result<Json<()>, Refusal> {
    let (role, id) = (shared.credentials.role(), shared.id);
    if read(caller, body)? != (Drain { role, id }) {
        let error = format!("this is {role} {id}");
        return Err(Refusal::new(StatusCode::CONFLICT, "other_server", error));
    }
    tracing::info!("an operator asked this server to drain");
    shared.ask(ANSWER_TIMEOUT, Request::Drain).await.map(Json)
}

/// Asks one server's admin endpoint, as an operator.
#[derive(Clone, Debug)]
pub struct OperatorClient(HttpClient);

impl OperatorClient {
    /// For the admin endpoint at `address`.
    pub fn new(address: SocketAddr, credentials: &Credentials) -> Result<Self, HttpError> {
        HttpClient::at(address, credentials, Role::SERVERS).map(Self)
    }

    /// The server's account of itself.
    pub async fn status(&self) -> Result<Report, HttpError> {
        self.0.ask(Method::GET, STATUS_PATH, None, None::<()>).await
    }

    /// The server's metrics.
    pub async fn metrics(&self) -> Result<Scrape, HttpError> {
        Scrape::fetch(&self.0).await
    }

    /// Those of `players` that this server holds. Ask for at most [`MAX_LOOKED_UP`].
    pub async fn look_up(&self, players: Vec<EntityId>) -> Result<Vec<Resident>, HttpError> {
        let body = Some(LookUp { players });
        self.0.ask(Method::POST, PLAYERS_PATH, None, body).await
    }

    /// Sends a player away, and returns whether this server had it.
    pub async fn kick(&self, player: EntityId) -> Result<bool, HttpError> {
        let asked = (self.0).ask(Method::POST, KICK_PATH, None, Some(Kick { player }));
        asked.await.map(|Kicked { kicked }| kicked)
    }

    /// Returns once the server, which must be this one, has begun to drain.
    pub async fn drain(&self, role: Role, id: ServerId) -> Result<(), HttpError> {
        let body = Some(Drain { role, id });
        self.0.ask(Method::POST, DRAIN_PATH, None, body).await
    }
}
