//! Who a process is, and mutual TLS between the cluster's processes.
//!
//! A [`Keyring`] holds the cluster's authority and keys, and makes each [`Role`]'s [`KeyFiles`].
//! A process reads its own into [`Credentials`], which every listener and client takes. They can
//! be replaced while in use: the next handshake, token or ticket has the new ones.
//!
//! ```
//! use myriad_net::tls::{Keyring, Role};
//!
//! let relay = Keyring::generate().credentials(Role::Relay);
//! assert!(relay.keys().token_secret().is_none());
//! ```

mod authority;
mod credentials;
mod files;
mod keyring;
mod keys;
mod listener;
mod role;
mod stream;
mod verifier;

use std::sync::{Arc, LazyLock};

use rustls::crypto::{self, CryptoProvider};
use rustls::{ClientConfig, ConfigBuilder, ServerConfig, WantsVerifier};

pub use authority::{CertificateFacts, DEFAULT_DAYS};
pub use credentials::{Credentials, Exposed, KeyWatch};
pub use files::{KeyFiles, KeysError};
pub use keyring::{KeyKind, Keyring, RotationStep};
pub use keys::Keys;
pub use listener::{Callers, Listener};
pub use role::{Denied, Peer, Role};
pub use stream::Stream;
pub(crate) use verifier::signature_checks;

pub(crate) static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum keys, but builds anywhere"
    )]
    let mut provider = crypto::ring::default_provider();
    // The cipher that the UDP path uses too; rustls would choose AES-256.
    provider.cipher_suites = vec![crypto::ring::cipher_suite::TLS13_AES_128_GCM_SHA256];
    // Its first choice here is P-384, which makes a login several times as dear.
    provider.kx_groups = vec![
        crypto::ring::kx_group::X25519,
        crypto::ring::kx_group::SECP256R1,
    ];
    Arc::new(provider)
});

pub(crate) const SUITE_FITS: &str = "the one cipher suite is QUIC's own, of TLS 1.3";

pub(crate) fn server_builder() -> ConfigBuilder<ServerConfig, WantsVerifier> {
    ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect(SUITE_FITS)
}

pub(crate) fn client_builder() -> ConfigBuilder<ClientConfig, WantsVerifier> {
    ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect(SUITE_FITS)
}

pub(crate) fn sha256(bytes: &[u8]) -> [u8; 32] {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    digest.as_ref().try_into().expect("SHA-256 is 32 bytes")
}
