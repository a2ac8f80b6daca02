//! A small client for the cluster's own HTTP endpoints.

use std::error::Error;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{Method, Request, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;

use super::join_server::Problem;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HttpError {
    /// Not a URL that this client can use.
    #[error("`{0}` is not a URL of the form http://HOST:PORT")]
    Url(String),
    /// No connection, no answer in time, or an answer that makes no sense.
    #[error("no usable answer from {url}")]
    Unanswered {
        /// What was asked for.
        url: String,
        /// What went wrong.
        source: Box<dyn Error + Send + Sync>,
    },
    /// The server said no.
    #[error("{url} answered {status}: {message}")]
    Refused {
        /// What was asked for.
        url: String,
        /// The HTTP status.
        status: u16,
        /// The server's reason.
        message: String,
    },
}

/// Plain HTTP to one server, over connections that its clones share.
#[derive(Clone, Debug)]
pub struct HttpClient {
    base: String,
    connections: Client<HttpConnector, Full<Bytes>>,
}

impl HttpClient {
    /// For the server at `url`, such as `http://127.0.0.1:7700`.
    pub fn new(url: &str) -> Result<Self, HttpError> {
        let parsed = url.parse::<axum::http::Uri>();
        if !parsed.is_ok_and(|uri| uri.scheme_str() == Some("http")) {
            return Err(HttpError::Url(url.to_owned()));
        }
        let mut connector = HttpConnector::new();
        connector.set_nodelay(true);
        Ok(Self {
            base: url.trim_end_matches('/').to_owned(),
            connections: Client::builder(TokioExecutor::new()).build(connector),
        })
    }

    /// The body at `path`.
    pub async fn get(&self, path: &str) -> Result<Bytes, HttpError> {
        self.send(Method::GET, path, None, Bytes::new()).await
    }

    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        bearer: Option<&str>,
        body: Bytes,
    ) -> Result<Bytes, HttpError> {
        let url = format!("{}{path}", self.base);
        let mut request = Request::builder().method(method).uri(&url);
        if let Some(key) = bearer {
            request = request.header(header::AUTHORIZATION, format!("Bearer {key}"));
        }
        let exchange = async {
            let answer = self.connections.request(request.body(body.into())?).await?;
            let (head, body) = answer.into_parts();
            let body = Limited::new(body, MAX_ANSWER_BYTES).collect().await?;
            Ok((head.status, body.to_bytes()))
        };
        let (status, body) = tokio::time::timeout(TIMEOUT, exchange)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .map_err(|source| self.unanswered(path, source))?;
        if status.is_success() {
            return Ok(body);
        }
        let problem = serde_json::from_slice::<Problem>(&body);
        Err(HttpError::Refused {
            url,
            status: status.as_u16(),
            message: problem.map_or_else(
                |_| status.canonical_reason().unwrap_or_default().to_owned(),
                |problem| problem.error,
            ),
        })
    }

    pub(super) fn unanswered(&self, path: &str, source: Box<dyn Error + Send + Sync>) -> HttpError {
        let url = format!("{}{path}", self.base);
        HttpError::Unanswered { url, source }
    }
}
