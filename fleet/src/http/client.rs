//! A small client for the cluster's own HTTP endpoints.

use std::error::Error;
use std::net::SocketAddr;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{HeaderName, Method, Request, header};
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use myriad_net::tls::{Credentials, Role};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::problem::Problem;

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// Why a request failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HttpError {
    /// Not a URL that this client can use.
    #[error("`{0}` is not a URL of the form http://HOST:PORT, or https://HOST:PORT with keys")]
    Url(String),
    /// A plain URL with keys, which would give the studio's away, or a secure one without them.
    #[error(
        "cannot use {0}: give https and the keys for a cluster that has them, and otherwise neither"
    )]
    Scheme(String),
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

impl HttpError {
    /// The message, with its innermost cause.
    pub fn explain(&self) -> String {
        let causes = std::iter::successors(self.source(), |&cause| cause.source());
        causes
            .last()
            .map_or(self.to_string(), |cause| format!("{self}: {cause}"))
    }
}

/// HTTP to one server, over connections that its clones share.
#[derive(Clone, Debug)]
pub struct HttpClient {
    base: String,
    connections: Client<HttpsConnector<HttpConnector>, Full<Bytes>>,
}

impl HttpClient {
    /// For the server at `url`, such as `http://127.0.0.1:7700`, which must have one of `roles`.
    pub fn new(
        url: &str,
        credentials: &Credentials,
        roles: &'static [Role],
    ) -> Result<Self, HttpError> {
        let parsed = url.parse::<axum::http::Uri>().ok();
        match parsed.as_ref().and_then(|uri| uri.scheme_str()) {
            Some(scheme) if scheme == credentials.scheme() => {}
            Some("http" | "https") => return Err(HttpError::Scheme(url.to_owned())),
            _ => return Err(HttpError::Url(url.to_owned())),
        }
        let mut tcp = HttpConnector::new();
        tcp.set_nodelay(true);
        tcp.enforce_http(false);
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(credentials.client_config(roles))
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        Ok(Self {
            base: url.trim_end_matches('/').to_owned(),
            connections: Client::builder(TokioExecutor::new()).build(connector),
        })
    }

    /// For the server at `address`, over TLS if there are keys.
    pub fn at(
        address: SocketAddr,
        credentials: &Credentials,
        roles: &'static [Role],
    ) -> Result<Self, HttpError> {
        Self::new(
            &format!("{}://{address}", credentials.scheme()),
            credentials,
            roles,
        )
    }

    /// The body at `path`.
    pub async fn get(&self, path: &str) -> Result<Bytes, HttpError> {
        self.send(Method::GET, path, &[], Bytes::new()).await
    }

    /// An exchange of JSON.
    pub(super) async fn ask<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        bearer: Option<&str>,
        body: Option<impl Serialize>,
    ) -> Result<T, HttpError> {
        let mut headers = vec![(header::CONTENT_TYPE, "application/json".to_owned())];
        headers.extend(bearer.map(|key| (header::AUTHORIZATION, format!("Bearer {key}"))));
        let body = body.map(|body| serde_json::to_vec(&body).expect("plain data"));
        let answer = self
            .send(method, path, &headers, body.unwrap_or_default().into())
            .await?;
        serde_json::from_slice(&answer).map_err(|error| self.unanswered(path, error.into()))
    }

    pub(super) async fn send(
        &self,
        method: Method,
        path: &str,
        headers: &[(HeaderName, String)],
        body: Bytes,
    ) -> Result<Bytes, HttpError> {
        let url = format!("{}{path}", self.base);
        let mut request = Request::builder().method(method).uri(&url);
        for (name, value) in headers {
            request = request.header(name, value);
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

    fn unanswered(&self, path: &str, source: Box<dyn Error + Send + Sync>) -> HttpError {
        let url = format!("{}{path}", self.base);
        HttpError::Unanswered { url, source }
    }
}
