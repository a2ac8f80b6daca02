//! Makes certificates, and reads back what they say.

use std::net::IpAddr;
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName};
use x509_parser::extensions::GeneralName;

use super::files::{CERTIFICATE, invalid, read_text};
use super::role::ROLE_DOMAIN;
use super::{KeysError, Role};

/// How many days a role's certificate lasts, unless its maker says otherwise.
pub const DEFAULT_DAYS: u16 = 365;

const AUTHORITY_DAYS: u16 = 3650;
const DAY: Duration = Duration::from_secs(24 * 3600);

/// An Ed25519 key in PKCS #8 (RFC 8410, section 7), up to its seed.
const ED25519_PREFIX: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// A certificate and its private key, in PEM.
#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Pair {
    pub(super) certificate: String,
    pub(super) key: String,
}

/// P-256 is the one kind of key that etcd, PostgreSQL and every gRPC library all take.
fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("the system has randomness")
}

fn describe(mut parameters: CertificateParams, name: String, days: u16) -> CertificateParams {
    let now = rcgen::date_time_ymd(1970, 1, 1) + UNIX_EPOCH.elapsed().unwrap_or_default();
    // From yesterday, for the sake of a host whose clock is behind.
    (parameters.not_before, parameters.not_after) = (now - DAY, now + DAY * days.into());
    parameters.distinguished_name.push(DnType::CommonName, name);
    parameters
}

fn self_signed(key: &KeyPair) -> Pair {
    // Two authorities overlap in a rotation, and OpenSSL tells them apart by name.
    let name = hex::encode(&super::sha256(key.public_key_raw())[..4]);
    let name = format!("Myriad authority {name}");
    let mut parameters = describe(CertificateParams::default(), name, AUTHORITY_DAYS);
    parameters.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    parameters.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    let certificate = parameters.self_signed(key).expect("the name is valid");
    Pair {
        certificate: certificate.pem(),
        key: key.serialize_pem(),
    }
}

impl Pair {
    pub(super) fn new_authority() -> Self {
        self_signed(&new_key())
    }

    /// The authority whose key everyone knows.
    pub(super) fn development_authority() -> Self {
        let der = PrivatePkcs8KeyDer::from([ED25519_PREFIX, &[0; 32]].concat());
        let key = KeyPair::from_pkcs8_der_and_sign_algo(&der, &rcgen::PKCS_ED25519);
        self_signed(&key.expect("any 32 bytes are an Ed25519 seed"))
    }

    /// A new key, and its certificate from this authority.
    pub(super) fn issue(&self, role: Role, hosts: &[String], days: u16) -> Result<Self, KeysError> {
        if let Some(host) = hosts.iter().find(|host| !is_host(host)) {
            return Err(KeysError::Host(host.clone()));
        }
        let failed = |error| invalid("the authority", error);
        let issuer = KeyPair::from_pem(&self.key)
            .and_then(|key| Issuer::from_ca_cert_pem(&self.certificate, key))
            .map_err(failed)?;
        let names = CertificateParams::new([&[role.dns_name()], hosts].concat()).map_err(failed)?;
        let mut parameters = describe(names, format!("myriad-{role}"), days);
        parameters.is_ca = IsCa::ExplicitNoCa;
        parameters.use_authority_key_identifier_extension = true;
        parameters.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        parameters.extended_key_usages = vec![
            ExtendedKeyUsagePurpose::ServerAuth,
            ExtendedKeyUsagePurpose::ClientAuth,
        ];
        let key = new_key();
        Ok(Self {
            certificate: parameters.signed_by(&key, &issuer).map_err(failed)?.pem(),
            key: key.serialize_pem(),
        })
    }
}

/// A name under the roles' domain would give the certificate a second role.
fn is_host(host: &str) -> bool {
    let name = format!(".{}", host.trim_end_matches('.').to_ascii_lowercase());
    ServerName::try_from(host).is_ok() && !name.ends_with(&format!(".{ROLE_DOMAIN}"))
}

/// What a certificate says.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CertificateFacts {
    /// Its holder's role. An authority has none.
    pub role: Option<Role>,
    /// Its other names and addresses.
    pub hosts: Vec<String>,
    /// When it stops being valid.
    pub expires: SystemTime,
}

impl CertificateFacts {
    /// Of the certificate in a role's folder.
    pub fn read(folder: &Path) -> Result<Self, KeysError> {
        let chain = certificates(CERTIFICATE, &read_text(folder, CERTIFICATE)?)?;
        Self::of(CERTIFICATE, &chain[0])
    }

    pub(super) fn of(file: &'static str, der: &CertificateDer<'_>) -> Result<Self, KeysError> {
        let (_, parsed) = x509_parser::parse_x509_certificate(der).map_err(|e| invalid(file, e))?;
        let names = parsed.subject_alternative_name().ok().flatten();
        let names = names.iter().flat_map(|names| &names.value.general_names);
        let hosts = names.filter_map(|name| match *name {
            GeneralName::DNSName(name) => Some(name.to_owned()),
            GeneralName::IPAddress(bytes) => (<[u8; 4]>::try_from(bytes).map(IpAddr::from))
                .or(<[u8; 16]>::try_from(bytes).map(IpAddr::from))
                .ok()
                .map(|address| address.to_string()),
            _ => None,
        });
        let seconds = parsed.validity().not_after.timestamp();
        Ok(Self {
            role: Role::of(der),
            hosts: hosts.filter(|host| is_host(host)).collect(),
            expires: UNIX_EPOCH + Duration::from_secs(seconds.try_into().unwrap_or(0)),
        })
    }
}

/// One or more.
pub(super) fn certificates(
    file: &'static str,
    pem: &str,
) -> Result<Vec<CertificateDer<'static>>, KeysError> {
    let all: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let all = all.ok().filter(|all| !all.is_empty());
    all.ok_or_else(|| invalid(file, "it must hold certificates in PEM"))
}
