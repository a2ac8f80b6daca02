//! TLS in which a peer is known by the hash of what it presents.

use std::sync::{Arc, LazyLock};

use quinn::crypto::rustls::{QuicClientConfig, QuicServerConfig};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{Resumption, WantsClientCert};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, DistinguishedName, Error,
    ServerConfig, SignatureScheme, WantsVerifier,
};

pub(super) static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| {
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

const SUITE_FITS: &str = "the one cipher suite is QUIC's own, of TLS 1.3";

pub(super) fn sha256(bytes: &[u8]) -> [u8; 32] {
    let digest = ring::digest::digest(&ring::digest::SHA256, bytes);
    digest.as_ref().try_into().expect("SHA-256 is 32 bytes")
}

pub(super) fn server_builder() -> ConfigBuilder<ServerConfig, WantsVerifier> {
    ServerConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect(SUITE_FITS)
}

pub(super) fn client_builder(server: Pinned) -> ConfigBuilder<ClientConfig, WantsClientCert> {
    ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .expect(SUITE_FITS)
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(server))
}

pub(super) fn quic_server(mut tls: ServerConfig, protocol: &[u8]) -> quinn::ServerConfig {
    tls.alpn_protocols = vec![protocol.to_vec()];
    tls.send_tls13_tickets = 0;
    quinn::ServerConfig::with_crypto(Arc::new(QuicServerConfig::try_from(tls).expect(SUITE_FITS)))
}

pub(super) fn quic_client(mut tls: ClientConfig, protocol: &[u8]) -> quinn::ClientConfig {
    tls.alpn_protocols = vec![protocol.to_vec()];
    tls.resumption = Resumption::disabled();
    quinn::ClientConfig::new(Arc::new(QuicClientConfig::try_from(tls).expect(SUITE_FITS)))
}

/// Accepts the one peer that presents these very bytes and signs the handshake with their key.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pinned {
    pub(super) hash: [u8; 32],
    /// Whether the peer presents a bare public key (RFC 7250) in place of a certificate.
    pub(super) is_raw_key: bool,
}

type Signed = Result<HandshakeSignatureValid, Error>;

impl Pinned {
    fn check_identity(&self, presented: &[u8]) -> Result<(), Error> {
        (sha256(presented) == self.hash)
            .then_some(())
            .ok_or(CertificateError::UnknownIssuer.into())
    }

    /// A certificate is public, so the pin alone would prove nothing.
    fn check_signature(
        &self,
        message: &[u8],
        presented: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Signed {
        let algorithms = &PROVIDER.signature_verification_algorithms;
        if self.is_raw_key {
            let key = presented.as_ref().into();
            crypto::verify_tls13_signature_with_raw_key(message, &key, signature, algorithms)
        } else {
            crypto::verify_tls13_signature(message, presented, signature, algorithms)
        }
    }
}

/// The methods that rustls's two verifier traits have in common.
macro_rules! signature_checks {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Signed {
            Err(rustls::PeerIncompatible::Tls13RequiredForQuic.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            presented: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Signed {
            self.check_signature(message, presented, signature)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![
                SignatureScheme::ECDSA_NISTP256_SHA256,
                SignatureScheme::ED25519,
            ]
        }

        fn requires_raw_public_keys(&self) -> bool {
            self.is_raw_key
        }
    };
}

impl ServerCertVerifier for Pinned {
    signature_checks!();

    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_identity(presented)?;
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Pinned {
    signature_checks!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check_identity(presented)?;
        Ok(ClientCertVerified::assertion())
    }
}
