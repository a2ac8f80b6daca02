//! One role's files, read and checked.

use std::sync::Arc;
use std::time::SystemTime;

use myriad_proto::packet::Secret;
use myriad_proto::token::Verifier;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, UnixTime};
use rustls::server::WebPkiClientVerifier;
use rustls::server::danger::ClientCertVerifier;
use rustls::sign::CertifiedKey;
use rustls::{CertificateError, RootCertStore};

use super::authority::certificates;
use super::files::{
    AUTHORITIES, CERTIFICATE, PRIVATE_KEY, STUDIO_KEY, TICKET_KEY, TOKEN_KEY, TOKEN_PUBLIC, invalid,
};
use super::{CertificateFacts, KeyFiles, KeysError, PROVIDER, Role, sha256};

/// A shorter key could be guessed.
const MIN_STUDIO_KEY_CHARS: usize = 16;

/// A forged token or ticket is tried against every key.
const MAX_KEYS_IN_FILE: usize = 4;

/// What a process holds at one moment. Keys that its role has no use for are absent.
pub struct Keys {
    pub(super) files: KeyFiles,
    pub(super) roots: Arc<RootCertStore>,
    pub(super) clients: Arc<dyn ClientCertVerifier>,
    pub(super) identity: Arc<CertifiedKey>,
    expires: SystemTime,
    authority_expires: SystemTime,
    token_secret: Option<Secret>,
    token_verifier: Verifier,
    ticket_keys: Vec<Secret>,
    studio_keys: Vec<String>,
}

impl Keys {
    pub(super) fn new(role: Role, files: KeyFiles) -> Result<Self, KeysError> {
        let authorities = certificates(AUTHORITIES, files.text(AUTHORITIES))?;
        let authority = CertificateFacts::of(AUTHORITIES, &authorities[0])?;
        let mut roots = RootCertStore::empty();
        for authority in authorities {
            roots.add(authority).map_err(|e| invalid(AUTHORITIES, e))?;
        }
        let roots = Arc::new(roots);
        let clients = WebPkiClientVerifier::builder_with_provider(roots.clone(), PROVIDER.clone());
        let clients = clients.build().map_err(|e| invalid(AUTHORITIES, e))?;
        let (identity, expires) = identity(role, &files, &*clients)?;

        let keys = |file| lines(role, &files, file, "64 hexadecimal digits", parse_key);
        let studio_rule = format!("{MIN_STUDIO_KEY_CHARS} or more ASCII characters, and no space");
        Ok(Self {
            token_secret: keys(TOKEN_KEY)?.first().copied().map(Secret),
            token_verifier: Verifier::of(keys(TOKEN_PUBLIC)?),
            ticket_keys: keys(TICKET_KEY)?.into_iter().map(Secret).collect(),
            studio_keys: lines(role, &files, STUDIO_KEY, &studio_rule, parse_studio_key)?,
            identity: Arc::new(identity),
            authority_expires: authority.expires,
            expires,
            roots,
            clients,
            files,
        })
    }

    /// When its certificate stops being valid.
    pub const fn expires(&self) -> SystemTime {
        self.expires
    }

    /// When the certificate of the authority in use does.
    pub const fn authority_expires(&self) -> SystemTime {
        self.authority_expires
    }

    /// See [`KeyFiles::fingerprint`].
    pub fn fingerprint(&self) -> String {
        self.files.fingerprint()
    }

    /// The trusted authorities, the certificate and its private key, in PEM, for a library that
    /// sets up its own TLS.
    pub fn pem(&self) -> [&str; 3] {
        [AUTHORITIES, CERTIFICATE, PRIVATE_KEY].map(|name| self.files.text(name))
    }

    /// What a join server signs tokens with.
    pub const fn token_secret(&self) -> Option<&Secret> {
        self.token_secret.as_ref()
    }

    /// What a player server checks tokens with. Any other role's refuses them all.
    pub const fn token_verifier(&self) -> &Verifier {
        &self.token_verifier
    }

    /// A player server seals tickets with the first, and a relay opens them with any.
    pub fn ticket_keys(&self) -> &[Secret] {
        &self.ticket_keys
    }

    /// What a caller of the join API sends.
    pub fn studio_key(&self) -> Option<&str> {
        self.studio_keys.first().map(String::as_str)
    }

    /// Compares hashes, so that the time taken tells nothing about a key.
    pub fn is_studio_key(&self, offered: &str) -> bool {
        let offered = sha256(offered.as_bytes());
        (self.studio_keys.iter()).any(|key| sha256(key.as_bytes()) == offered)
    }
}

/// Fails here, with a remedy, what every peer would refuse with none.
fn identity(
    role: Role,
    files: &KeyFiles,
    verifier: &dyn ClientCertVerifier,
) -> Result<(CertifiedKey, SystemTime), KeysError> {
    let chain = certificates(CERTIFICATE, files.text(CERTIFICATE))?;
    let facts = CertificateFacts::of(CERTIFICATE, &chain[0])?;
    if facts.role != Some(role) {
        let found = facts.role.map_or("no role", Role::name);
        let problem = format!("it is for {found}; use the folder that was made for {role}");
        return Err(invalid(CERTIFICATE, problem));
    }
    if let Err(error) = verifier.verify_client_cert(&chain[0], &chain[1..], UnixTime::now()) {
        let problem = match error {
            rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { .. }) => {
                "it has expired; `myriad keys renew` makes another".to_owned()
            }
            error => format!("{AUTHORITIES} does not vouch for it ({error}); copy both again"),
        };
        return Err(invalid(CERTIFICATE, problem));
    }
    let key = PrivateKeyDer::from_pem_slice(files.text(PRIVATE_KEY).as_bytes());
    let key = key.map_err(|_| invalid(PRIVATE_KEY, "it must hold a private key in PEM"))?;
    let mismatched = |_| {
        invalid(
            PRIVATE_KEY,
            "it is not the key of cert.pem; copy both again",
        )
    };
    let identity = CertifiedKey::from_der(chain, key, &PROVIDER).map_err(mismatched)?;
    Ok((identity, facts.expires))
}

/// The keys in `file`, one a line, or none if `role` has no such file.
fn lines<T>(
    role: Role,
    files: &KeyFiles,
    file: &'static str,
    rule: &str,
    parse: fn(&str) -> Option<T>,
) -> Result<Vec<T>, KeysError> {
    if !KeyFiles::names(role).any(|name| name == file) {
        return Ok(Vec::new());
    }
    let lines = files.text(file).lines().map(str::trim);
    let keys: Option<Vec<T>> = lines.filter(|line| !line.is_empty()).map(parse).collect();
    keys.filter(|keys| (1..=MAX_KEYS_IN_FILE).contains(&keys.len()))
        .ok_or_else(|| {
            let most = MAX_KEYS_IN_FILE;
            invalid(file, format!("it must hold 1 to {most} lines of {rule}"))
        })
}

fn parse_key(line: &str) -> Option<[u8; 32]> {
    hex::FromHex::from_hex(line).ok()
}

fn parse_studio_key(line: &str) -> Option<String> {
    let is_usable =
        line.len() >= MIN_STUDIO_KEY_CHARS && line.bytes().all(|b| b.is_ascii_graphic());
    is_usable.then(|| line.to_owned())
}

impl std::fmt::Debug for Keys {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Keys({})", self.fingerprint())
    }
}
