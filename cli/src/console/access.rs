//! Who may use the console.

use std::net::{IpAddr, SocketAddr};
use std::path::Path;

use anyhow::{Context, ensure};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine};
use ring::digest::{Digest, SHA256, digest};

/// Nothing slows a guesser down, so the password itself must.
const MIN_PASSWORD_CHARS: usize = 16;

/// A status, and the reason for it.
pub(super) type Refusal = (StatusCode, String);

pub(crate) enum Access {
    /// Any program on this host.
    Loopback,
    /// Whoever has the password with this hash.
    Password(Digest),
}

impl Access {
    /// The rule for a console at `address`, whose password is the first line of a file.
    pub(crate) fn new(address: SocketAddr, password_file: Option<&Path>) -> anyhow::Result<Self> {
        let Some(path) = password_file else {
            ensure!(
                address.ip().is_loopback(),
                "{address} is not on loopback, so the console needs credentials; \
                 give it a password with --password-file FILE"
            );
            return Ok(Self::Loopback);
        };
        let file = path.display();
        let bytes = std::fs::read(path).with_context(|| format!("cannot read {file}"))?;
        let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
        let password = text.lines().next().unwrap_or_default().trim();
        ensure!(
            password.chars().count() >= MIN_PASSWORD_CHARS,
            "the password in {file} must have at least {MIN_PASSWORD_CHARS} characters; \
             `openssl rand -hex 16` makes one"
        );
        Ok(Self::Password(digest(&SHA256, password.as_bytes())))
    }

    /// Judges a request for `path`.
    pub(super) fn check(&self, path: &str, headers: &HeaderMap) -> Result<(), Refusal> {
        let text = |name: &str| Some(headers.get(name)?.to_str().unwrap_or_default());
        let host = text("host").unwrap_or_default();
        let is_own_page = match text("sec-fetch-site") {
            Some(site) => matches!(site, "same-origin" | "none"),
            None => text("origin").is_none_or(|origin| {
                origin
                    .split_once("://")
                    .is_some_and(|(_, rest)| rest == host)
            }),
        };
        let is_followed_link = path == "/" && text("sec-fetch-dest") == Some("document");
        if !is_own_page && !is_followed_link {
            let reason = "the console answers only its own page";
            return Err((StatusCode::FORBIDDEN, reason.into()));
        }
        match self {
            // A site can point its own name at 127.0.0.1, but its requests still carry that name.
            Self::Loopback if !names_loopback(host) => {
                let reason =
                    "without a password, the console answers only as localhost, 127.0.0.1 or [::1]";
                Err((StatusCode::FORBIDDEN, reason.into()))
            }
            // Hashes are compared, so that the time taken tells nothing about the password.
            Self::Password(hash)
                if offered(headers).is_none_or(|offer| offer.as_ref() != hash.as_ref()) =>
            {
                let reason = "give the console's password, with any user name";
                Err((StatusCode::UNAUTHORIZED, reason.into()))
            }
            _ => Ok(()),
        }
    }
}

/// With any port, which a tunnel may have changed.
fn names_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    })
}

/// The hash of the password of HTTP's Basic scheme.
fn offered(headers: &HeaderMap) -> Option<Digest> {
    let value = headers.get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, encoded) = value.split_once(' ')?;
    let pair = BASE64_STANDARD.decode(encoded).ok()?;
    let password = pair.splitn(2, |&byte| byte == b':').nth(1)?;
    (scheme.eq_ignore_ascii_case("basic")).then(|| digest(&SHA256, password))
}
