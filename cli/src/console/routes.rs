//! What the console serves. `web/console/api.js` is the other end.

use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{Path, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use myriad_proto::{CellId, EntityId};
use serde_json::json;

use super::Subject;
use super::access::{Access, Refusal};
use super::players::{Identity, MAX_CELLS, MAX_PLAYERS, Players};
use super::survey::Survey;
use super::terrain::{Terrain, Tile};
use crate::web;

/// On every answer. The page may load nothing from elsewhere, and no string may become markup.
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
         require-trusted-types-for 'script'; trusted-types 'none'",
    ),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

struct Console {
    subject: Arc<Subject>,
    survey: Arc<Survey>,
    players: Arc<Players>,
    terrain: Option<Terrain>,
}

type Shared = State<Arc<Console>>;

pub(super) fn all(subject: Arc<Subject>, survey: Arc<Survey>, access: Access) -> Router {
    let console = Console {
        terrain: (subject.level.clone()).map(|level| Terrain::new(level, subject.grid)),
        players: Players::new(),
        subject,
        survey,
    };
    let mut routes = Router::new()
        .route("/api/fleet/{known_ms}", get(fleet))
        .route("/api/positions/{cells}", get(positions))
        .route("/api/identities/{players}", get(identities))
        .route("/api/terrain/{zoom}/{column}/{row}", get(terrain));
    for file in web::SHARED.iter().chain(web::CONSOLE) {
        let path = format!("/{}", file.path.trim_end_matches("console/index.html"));
        let answer = ([(header::CONTENT_TYPE, file.media_type())], file.text);
        routes = routes.route(&path, get(async move || answer));
    }
    routes
        .with_state(Arc::new(console))
        .layer(from_fn_with_state(Arc::new(access), guard))
}

async fn guard(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    let verdict = access.check(request.uri().path(), request.headers());
    // Or a stranger could keep every connection for itself.
    let last = verdict
        .is_err()
        .then_some((header::CONNECTION, HeaderValue::from_static("close")));
    let mut response = match verdict {
        Ok(()) => next.run(request).await,
        Err((status @ StatusCode::UNAUTHORIZED, reason)) => {
            let challenge = (
                header::WWW_AUTHENTICATE,
                r#"Basic realm="Myriad", charset="UTF-8""#,
            );
            (status, [challenge], reason).into_response()
        }
        Err(refusal) => refusal.into_response(),
    };
    response.headers_mut().extend(last);
    for (name, value) in HEADERS {
        response
            .headers_mut()
            .insert(name, HeaderValue::from_static(value));
    }
    response
}

/// Waits for a sample that the page does not have, and adds the plots' points that it lacks.
async fn fleet(State(console): Shared, Path(known_ms): Path<u64>) -> impl IntoResponse {
    let (sample, subject) = (console.survey.other_than(known_ms).await, &console.subject);
    let history = sample
        .history
        .iter()
        .filter(|point| point.time_ms > known_ms);
    Json(json!({
        "world": {
            "grid": subject.grid,
            "tick_hz": subject.config.world.tick_hz.hz(),
            "level": subject.level.as_ref().map(|level| format!("{:x}", level.digest())),
            "is_one_process": subject.is_one_process,
            "max_players": MAX_PLAYERS,
            "max_cells": MAX_CELLS,
        },
        "time_ms": sample.time_ms,
        "problem": sample.problem,
        "servers": sample.servers,
        "cells": sample.cells,
        "history": Vec::from_iter(history),
    }))
}

async fn positions(
    State(console): Shared,
    Path(cells): Path<String>,
) -> Result<impl IntoResponse, Refusal> {
    let cells = list(&cells, CellId)?;
    let sample = console.survey.other_than(0).await;
    let (bytes, silent) = console
        .players
        .positions(&sample, cells)
        .await
        .map_err(bad)?;
    Ok(([("myriad-silent-cells", silent.to_string())], bytes))
}

async fn identities(
    State(console): Shared,
    Path(players): Path<String>,
) -> Result<Json<Vec<Identity>>, Refusal> {
    let players = list(&players, EntityId)?;
    let sample = console.survey.other_than(0).await;
    console
        .players
        .identify(&sample, players)
        .await
        .map(Json)
        .map_err(bad)
}

async fn terrain(
    State(console): Shared,
    Path(tile): Path<Tile>,
) -> Result<impl IntoResponse, StatusCode> {
    let terrain = console.terrain.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    let png = terrain.tile(tile).await.ok_or(StatusCode::NOT_FOUND)?;
    Ok(([(header::CONTENT_TYPE, "image/png")], png))
}

/// Reads ids that have commas between them.
fn list<N: FromStr, T: Ord>(text: &str, id: fn(N) -> T) -> Result<BTreeSet<T>, Refusal> {
    let read = |word: &str| {
        word.parse()
            .map(id)
            .map_err(|_| bad(format!("`{word}` is not an id")))
    };
    text.split(',').map(read).collect()
}

fn bad(reason: impl ToString) -> Refusal {
    (StatusCode::BAD_REQUEST, reason.to_string())
}
