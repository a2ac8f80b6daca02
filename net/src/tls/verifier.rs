//! Gives rustls the keys of the moment at each handshake, and judges the peer by its role.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{ResolvesClientCert, verify_server_cert_signed_by_trust_anchor};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{DigitallySignedStruct, DistinguishedName, Error, SignatureScheme};

use super::{Callers, Credentials, PROVIDER, Peer};

#[derive(Debug)]
pub(super) struct Judge {
    credentials: Credentials,
    peers: Callers,
}

impl Judge {
    pub(super) fn new(credentials: &Credentials, peers: Callers) -> Self {
        let credentials = credentials.clone();
        Self { credentials, peers }
    }

    fn check_role(&self, certificate: &CertificateDer<'_>) -> Result<(), Error> {
        let Callers::Only(roles) = self.peers else {
            return Ok(());
        };
        let verdict = Peer::holding(Some(certificate)).require(roles);
        verdict.map_err(|denied| Error::General(denied.to_string()))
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
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(rustls::PeerIncompatible::Tls12NotOfferedOrEnabled.into())
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            presented: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            let algorithms = &PROVIDER.signature_verification_algorithms;
            rustls::crypto::verify_tls13_signature(message, presented, signature, algorithms)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            PROVIDER
                .signature_verification_algorithms
                .supported_schemes()
        }
    };
}
pub(crate) use signature_checks;

impl ServerCertVerifier for Judge {
    signature_checks!();

    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        verify_server_cert_signed_by_trust_anchor(
            &ParsedCertificate::try_from(presented)?,
            &self.credentials.keys().roots,
            intermediates,
            now,
            PROVIDER.signature_verification_algorithms.all,
        )?;
        self.check_role(presented)?;
        Ok(ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Judge {
    signature_checks!();

    fn client_auth_mandatory(&self) -> bool {
        self.peers != Callers::Anyone
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        let keys = self.credentials.keys();
        let verified = (keys.clients).verify_client_cert(presented, intermediates, now)?;
        self.check_role(presented).map(|()| verified)
    }
}

impl ResolvesServerCert for Judge {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        Some(self.credentials.keys().identity.clone())
    }
}

impl ResolvesClientCert for Judge {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        Some(self.credentials.keys().identity.clone())
    }

    fn has_certs(&self) -> bool {
        true
    }
}
