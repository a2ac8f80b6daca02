//! A process's keys, which can be replaced while they are in use.

use std::net::SocketAddr;
use std::sync::Arc;

use myriad_proto::packet::Secret;
use rustls::client::Resumption;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::{ClientConfig, ServerConfig};
use tokio::sync::watch;

use super::verifier::Judge;
use super::{Callers, Denied, KeyFiles, Keyring, Keys, KeysError, Peer, Role};

/// Who a process is. Clones share one set of keys.
#[derive(Clone, Debug)]
pub struct Credentials {
    role: Role,
    is_development: bool,
    keys: watch::Sender<Arc<Keys>>,
}

/// A listener that anyone on the network could use as a member of the cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0} is off loopback, so it needs keys; `myriad keys init` makes them")]
pub struct Exposed(SocketAddr);

impl Credentials {
    /// The token key and the ticket key of [`Credentials::development`].
    pub const DEVELOPMENT_SECRET: Secret = Secret([0; 32]);

    /// Checks that `files` are `role`'s, whole and current.
    pub fn new(role: Role, files: KeyFiles) -> Result<Self, KeysError> {
        Ok(Self {
            role,
            is_development: false,
            keys: watch::Sender::new(Arc::new(Keys::new(role, files)?)),
        })
    }

    /// For a cluster with no set-up. Its keys are no secret, its gRPC and HTTP are plain, and
    /// nothing that has them listens beyond loopback.
    pub fn development(role: Role) -> Self {
        Self {
            is_development: true,
            ..Keyring::development().credentials(role)
        }
    }

    /// What the process is.
    pub const fn role(&self) -> Role {
        self.role
    }

    /// Whether these are [`Credentials::development`].
    pub const fn is_development(&self) -> bool {
        self.is_development
    }

    /// `https`, or `http` in development.
    pub const fn scheme(&self) -> &'static str {
        if self.is_development { "http" } else { "https" }
    }

    /// The keys as they are now.
    pub fn keys(&self) -> Arc<Keys> {
        self.keys.borrow().clone()
    }

    /// Uses `files` from now on, and returns whether they are new. If they fail the checks of
    /// [`Credentials::new`], nothing changes. Listeners keep the connections that they still trust.
    pub fn replace(&self, files: &KeyFiles) -> Result<bool, KeysError> {
        let is_new = self.keys().files != *files;
        if is_new {
            let keys = Keys::new(self.role, files.clone())?;
            self.keys.send_replace(Arc::new(keys));
        }
        Ok(is_new)
    }

    /// For a driver whose core keeps a copy of a key.
    pub fn watch(&self) -> KeyWatch {
        let mut keys = self.keys.subscribe();
        keys.mark_changed();
        KeyWatch {
            keys,
            _sender: self.keys.clone(),
        }
    }

    /// Completes when new keys no longer vouch for a caller that showed this chain.
    pub(crate) fn distrusts(
        &self,
        chain: Vec<CertificateDer<'static>>,
    ) -> impl Future<Output = ()> + Send + use<> {
        let mut watch = self.watch();
        async move {
            let Some((own, intermediates)) = chain.split_first() else {
                return;
            };
            while watch.keys.changed().await.is_ok() {
                let clients = watch.keys.borrow_and_update().clients.clone();
                if let Err(reason) = clients.verify_client_cert(own, intermediates, UnixTime::now())
                {
                    return tracing::info!(%reason, "closing a connection that is no longer trusted");
                }
            }
        }
    }

    /// Refuses credentials that were made for none of these roles.
    pub fn require(&self, roles: &'static [Role]) -> Result<(), Denied> {
        Peer::Certified(self.role).require(roles)
    }

    /// Refuses an address off loopback in development.
    pub fn allow_listener(&self, address: SocketAddr) -> Result<(), Exposed> {
        let is_allowed = !self.is_development || address.ip().to_canonical().is_loopback();
        is_allowed.then_some(()).ok_or(Exposed(address))
    }

    /// TLS to a server that has one of these roles, whatever name it is reached by.
    pub fn client_config(&self, servers: &'static [Role]) -> ClientConfig {
        let judge = Arc::new(Judge::new(self, Callers::Only(servers)));
        let mut config = super::client_builder()
            .dangerous()
            .with_custom_certificate_verifier(judge.clone())
            .with_client_cert_resolver(judge);
        config.resumption = Resumption::disabled();
        config
    }

    pub(crate) fn server_config(&self, callers: Callers) -> ServerConfig {
        let judge = Arc::new(Judge::new(self, callers));
        let mut config = super::server_builder()
            .with_client_cert_verifier(judge.clone())
            .with_cert_resolver(judge);
        // A resumed session would outlive the authority that vouched for it.
        config.send_tls13_tickets = 0;
        config
    }
}

/// Notices when [`Credentials`] have new keys.
#[derive(Debug)]
pub struct KeyWatch {
    keys: watch::Receiver<Arc<Keys>>,
    _sender: watch::Sender<Arc<Keys>>,
}

impl KeyWatch {
    /// The keys, on the first call and after each change. Otherwise it costs one atomic read.
    #[inline]
    pub fn poll(&mut self) -> Option<Arc<Keys>> {
        let is_new = self.keys.has_changed().unwrap_or(false);
        is_new.then(|| self.keys.borrow_and_update().clone())
    }
}
