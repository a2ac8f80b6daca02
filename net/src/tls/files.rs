//! The files of one role's folder.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Role;

pub(super) const AUTHORITIES: &str = "ca.pem";
pub(super) const CERTIFICATE: &str = "cert.pem";
pub(super) const PRIVATE_KEY: &str = "key.pem";
pub(super) const TOKEN_KEY: &str = "token.key";
pub(super) const TOKEN_PUBLIC: &str = "token.pub";
pub(super) const TICKET_KEY: &str = "ticket.key";
pub(super) const STUDIO_KEY: &str = "studio.key";

/// Hundreds of certificates.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// Why keys cannot be used or made. It never quotes a key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum KeysError {
    /// A file is missing, or cannot be read as text.
    #[error("cannot read {file}: {cause}; copy the whole folder that `myriad keys` made")]
    Unreadable {
        /// Its name in the folder.
        file: &'static str,
        /// What the system said.
        cause: String,
    },
    /// A file does not hold what it should.
    #[error("{file}: {problem}")]
    Invalid {
        /// Its name in the folder.
        file: &'static str,
        /// What is wrong, and the remedy.
        problem: String,
    },
    /// A name that cannot go in a certificate.
    #[error("`{0}` cannot be a host: give an IP address, or a DNS name outside myriad.internal")]
    Host(String),
    /// A step of a rotation came too soon or too late.
    #[error("{0}")]
    Step(&'static str),
}

pub(super) fn invalid(file: &'static str, problem: impl ToString) -> KeysError {
    let problem = problem.to_string();
    KeysError::Invalid { file, problem }
}

/// The text of each file of a folder, by name. `Debug` shows only the names.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyFiles(pub(super) BTreeMap<String, String>);

impl KeyFiles {
    /// The files that `role` has, and no other role needs to see.
    pub fn names(role: Role) -> impl Iterator<Item = &'static str> {
        let identity = [CERTIFICATE, PRIVATE_KEY].into_iter();
        let keys: &[_] = match role {
            Role::JoinServer => &[TOKEN_KEY, STUDIO_KEY],
            Role::PlayerServer => &[TOKEN_PUBLIC, TICKET_KEY],
            Role::Relay => &[TICKET_KEY],
            Role::Operator | Role::Backend | Role::LoadAgent => &[STUDIO_KEY],
            _ => &[],
        };
        std::iter::once(AUTHORITIES)
            .chain(identity.filter(move |_| role != Role::Backend))
            .chain(keys.iter().copied())
    }

    /// Whether a file of this name must be kept from other users.
    pub fn is_secret(name: &str) -> bool {
        ![AUTHORITIES, CERTIFICATE, TOKEN_PUBLIC].contains(&name)
    }

    /// Reads `role`'s files from `folder`.
    pub fn read(folder: &Path, role: Role) -> Result<Self, KeysError> {
        let read = |name: &'static str| Ok((name.to_owned(), read_text(folder, name)?));
        Self::names(role)
            .map(read)
            .collect::<Result<_, _>>()
            .map(Self)
    }

    /// Each file's name and text.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, text)| (&**name, &**text))
    }

    /// A few digits that tell these files from any others, and reveal nothing of them.
    pub fn fingerprint(&self) -> String {
        let texts: String = self.0.values().map(String::as_str).collect();
        hex::encode(&super::sha256(texts.as_bytes())[..4])
    }

    pub(super) fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }
}

pub(super) fn read_text(folder: &Path, file: &'static str) -> Result<String, KeysError> {
    let mut text = String::new();
    let read = std::fs::File::open(folder.join(file))
        .and_then(|open| open.take(MAX_FILE_BYTES + 1).read_to_string(&mut text));
    match read.map_err(|error| error.to_string()) {
        Err(cause) => Err(KeysError::Unreadable { file, cause }),
        Ok(bytes) if bytes as u64 > MAX_FILE_BYTES => {
            Err(invalid(file, format!("it is over {MAX_FILE_BYTES} bytes")))
        }
        Ok(_) => Ok(text.trim_start_matches('\u{feff}').to_owned()),
    }
}

impl std::fmt::Debug for KeyFiles {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.0.keys()).finish()
    }
}
