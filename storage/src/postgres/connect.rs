//! How connections are made: the URL, TLS, and each session's settings.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Config, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::session::causes;
use crate::maintenance::STEP_TIMEOUT;
use crate::{Error, Options};

/// How long a server's statement waits for a lock before it looks for a stalled holder.
const LOCK_TIMEOUT: Duration = Duration::from_millis(300);

/// Whatever the database's defaults are, commits wait for the disk, and each statement of a function
/// sees what was committed before it. Every statement goes by key: a plan that scans, made while a
/// table was empty, would be kept as it fills.
const SERVER_SETTINGS: &str = "-c synchronous_commit=on -c enable_seqscan=off -c jit=off \
     -c default_transaction_isolation=read\\ committed";

pub(super) fn settings(url: &str, options: &Options) -> Result<(Config, FreshTls), Error> {
    let mut config: Config = url.parse().map_err(|error| {
        Error::Setup(format!(
            "{}; write it as postgres://user:password@host:5432/database, with TLS files in \
             `ca_file`, `certificate_file` and `key_file`",
            causes(&error)
        ))
    })?;
    let setup = |problem: &str| Err(Error::Setup(problem.to_owned()));
    if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
        return setup("the PostgreSQL URL names no host");
    }
    if options.connections == 0 {
        return setup("`connections` is at least 1");
    }
    let mode = match (&options.ca_file, config.get_ssl_mode()) {
        (Some(_), SslMode::Disable) => return setup("`ca_file` is set, but so is sslmode=disable"),
        (Some(_), _) => SslMode::Require,
        (None, SslMode::Disable) => SslMode::Disable,
        (None, SslMode::Prefer) if is_local(&config) => SslMode::Disable,
        (None, _) => {
            return setup(
                "TLS to PostgreSQL needs `ca_file`; to send passwords and saves in the clear \
                 instead, add sslmode=disable to the URL",
            );
        }
    };
    config.ssl_mode(mode);
    config.keepalives_idle(Duration::from_secs(10));
    tls(options)?;
    Ok((config, FreshTls(options.clone())))
}

fn is_local(config: &Config) -> bool {
    let is_loopback = |name: &str| {
        name.parse()
            .is_ok_and(|address: IpAddr| address.is_loopback())
    };
    let is_remote =
        |host: &Host| matches!(host, Host::Tcp(name) if name != "localhost" && !is_loopback(name));
    config.get_hostaddrs().iter().all(IpAddr::is_loopback)
        && !config.get_hosts().iter().any(is_remote)
}

/// Reads the files for each connection, so that renewed certificates need no restart.
#[derive(Clone)]
pub(super) struct FreshTls(Options);

impl MakeTlsConnect<Socket> for FreshTls {
    type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;
    type TlsConnect = <MakeRustlsConnect as MakeTlsConnect<Socket>>::TlsConnect;
    type Error = Error;

    fn make_tls_connect(&mut self, host: &str) -> Result<Self::TlsConnect, Error> {
        let mut maker = MakeRustlsConnect::new(tls(&self.0)?);
        let made = MakeTlsConnect::<Socket>::make_tls_connect(&mut maker, host);
        made.map_err(|error| Error::Setup(error.to_string()))
    }
}

fn tls(options: &Options) -> Result<ClientConfig, Error> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = &options.ca_file {
        for certificate in certificates("ca_file", path)? {
            let added = roots.add(certificate);
            added.map_err(|error| unusable("ca_file", path, error))?;
        }
    }
    #[allow(deprecated, reason = "the other provider needs more than a C compiler")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("ring has the default versions")
        .with_root_certificates(roots);
    match (
        &options.ca_file,
        &options.certificate_file,
        &options.key_file,
    ) {
        (_, None, None) => Ok(builder.with_no_client_auth()),
        (Some(_), Some(certificate_file), Some(key_file)) => {
            let chain = certificates("certificate_file", certificate_file)?;
            let key = PrivateKeyDer::from_pem_file(key_file)
                .map_err(|error| unusable("key_file", key_file, error))?;
            let config = builder.with_client_auth_cert(chain, key);
            config.map_err(|error| unusable("key_file", key_file, error))
        }
        _ => Err(Error::Setup(
            "a client certificate needs `certificate_file`, `key_file` and `ca_file`".to_owned(),
        )),
    }
}

fn certificates(key: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(unusable(key, path, pem::Error::NoItemsFound)),
        read => read.map_err(|error| unusable(key, path, error)),
    }
}

fn unusable(key: &str, path: &Path, error: impl std::fmt::Display) -> Error {
    let path = path.display();
    Error::Setup(format!("cannot use {path} as the PEM `{key}`: {error}"))
}

pub(super) fn for_servers(config: &Config, tls: FreshTls, options: &Options) -> Pool {
    let (timeout, lock) = (options.timeout, LOCK_TIMEOUT.min(options.timeout / 4));
    let (timeout_ms, lock_ms) = (timeout.as_millis().max(1), lock.as_millis().max(1));
    let settings =
        format!("{SERVER_SETTINGS} -c statement_timeout={timeout_ms} -c lock_timeout={lock_ms}");
    let mut config = config.clone();
    // Of several hosts in the URL, a dead one must leave time for the next.
    config
        .application_name("myriad")
        .connect_timeout(timeout / 2);
    pool(config, tls, &settings, options.connections)
}

pub(super) fn for_operators(config: &Config, tls: FreshTls) -> Pool {
    let step_ms = STEP_TIMEOUT.as_millis();
    let settings = format!(
        "-c synchronous_commit=on -c default_transaction_isolation=read\\ committed \
         -c idle_in_transaction_session_timeout={step_ms}"
    );
    let mut config = config.clone();
    config.application_name("myriad maintenance");
    config.connect_timeout(Duration::from_secs(1));
    pool(config, tls, &settings, 4)
}

fn pool(mut config: Config, tls: FreshTls, settings: &str, size: usize) -> Pool {
    // The URL's own options come last, and so have the last word.
    config.options(format!("{settings} {}", config.get_options().unwrap_or("")));
    let pool = Pool::builder(Manager::new(config, tls)).max_size(size);
    pool.build()
        .expect("a pool with no timeouts needs no runtime")
}
