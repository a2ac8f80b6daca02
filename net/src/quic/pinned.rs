//! TLS in which a server is known by the hash of its certificate.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};

use crate::tls::{self, PROVIDER, signature_checks};

/// Accepts the one server that presents this very certificate and signs the handshake with its key.
pub(super) fn client_config(hash: [u8; 32]) -> ClientConfig {
    tls::client_builder()
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Pinned(hash)))
        .with_no_client_auth()
}

#[derive(Debug)]
struct Pinned([u8; 32]);

impl ServerCertVerifier for Pinned {
    // A certificate is public, so the pin alone would prove nothing.
    signature_checks!();

    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        (tls::sha256(presented) == self.0)
            .then(ServerCertVerified::assertion)
            .ok_or(CertificateError::UnknownIssuer.into())
    }
}
