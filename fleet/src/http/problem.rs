//! How every route says no.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use myriad_net::tls::Denied;
use serde::{Deserialize, Serialize};

/// The body of a refusal.
#[derive(Serialize, Deserialize)]
pub(super) struct Problem {
    pub(super) error: String,
    reason: String,
}

pub(super) struct Refusal {
    status: StatusCode,
    /// One word, for programs and metrics.
    pub(super) reason: &'static str,
    error: String,
}

impl Refusal {
    pub(super) fn new(status: StatusCode, reason: &'static str, error: impl ToString) -> Self {
        Self {
            status,
            reason,
            error: error.to_string(),
        }
    }
}

impl From<Denied> for Refusal {
    fn from(denied: Denied) -> Self {
        match denied.is_anonymous() {
            true => Self::new(StatusCode::UNAUTHORIZED, "unauthorized", denied),
            false => Self::new(StatusCode::FORBIDDEN, "forbidden", denied),
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let (error, reason) = (self.error, self.reason.to_owned());
        (self.status, Json(Problem { error, reason })).into_response()
    }
}
