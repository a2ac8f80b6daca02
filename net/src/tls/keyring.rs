//! All of a cluster's keys, from which each role's are cut, and their rotation.

use myriad_proto::packet::Secret;
use myriad_proto::token::Signer;
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};

use super::authority::{DEFAULT_DAYS, Pair};
use super::files::{
    AUTHORITIES, CERTIFICATE, PRIVATE_KEY, STUDIO_KEY, TICKET_KEY, TOKEN_KEY, TOKEN_PUBLIC,
};
use super::{Credentials, KeyFiles, KeysError, Role};

/// One of the keys that can be rotated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyKind {
    /// The authority, which signs certificates.
    Authority,
    /// Signs join tokens.
    Token,
    /// Seals relays' tickets.
    Ticket,
    /// Opens the join API.
    Studio,
}

/// A step of a rotation. Every process must have one before any gets the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RotationStep {
    /// A new key is accepted beside the one in use.
    Add,
    /// The new key is used, and the old one is still accepted.
    Switch,
    /// The old key is refused.
    Retire,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Rotation<T> {
    current: T,
    next: Option<T>,
    old: Option<T>,
}

impl<T> Rotation<T> {
    const fn of(current: T) -> Self {
        Self {
            current,
            next: None,
            old: None,
        }
    }

    /// The one in use comes first.
    fn accepted(&self) -> impl Iterator<Item = &T> {
        [&self.current]
            .into_iter()
            .chain(&self.next)
            .chain(&self.old)
    }

    const fn awaited(&self) -> Option<RotationStep> {
        match (&self.next, &self.old) {
            (Some(_), _) => Some(RotationStep::Switch),
            (None, Some(_)) => Some(RotationStep::Retire),
            (None, None) => None,
        }
    }

    fn take(&mut self, step: RotationStep, generate: fn() -> T) -> Result<(), KeysError> {
        use RotationStep::{Add, Retire, Switch};
        let refuse = |remedy| Err(KeysError::Step(remedy));
        match (step, self.awaited()) {
            (Add, Some(Retire)) => {
                return refuse("an old key is still accepted; `retire` it first");
            }
            (Switch, None) => return refuse("there is no new key; `add` one first"),
            (Retire, Some(Switch)) => return refuse("the new key is not in use; `switch` first"),
            (Add, _) => _ = self.next.get_or_insert_with(generate),
            (Switch, _) => {
                if let Some(next) = self.next.take() {
                    self.old = Some(std::mem::replace(&mut self.current, next));
                }
            }
            (Retire, _) => self.old = None,
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Key(#[serde(with = "hex")] [u8; 32]);

impl Key {
    fn generate() -> Self {
        let random = ring::rand::generate(&SystemRandom::new());
        Self(random.expect("the system has randomness").expose())
    }

    fn line(&self) -> String {
        hex::encode(self.0) + "\n"
    }

    fn public_line(&self) -> String {
        Self(Signer::new(&Secret(self.0)).public_key()).line()
    }
}

/// Everything that opens a cluster. No server needs it.
#[derive(Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Keyring {
    authority: Rotation<Pair>,
    token: Rotation<Key>,
    ticket: Rotation<Key>,
    studio: Rotation<Key>,
}

impl Keyring {
    /// For a new cluster.
    pub fn generate() -> Self {
        Self::of(Pair::new_authority(), Key::generate)
    }

    pub(super) fn development() -> Self {
        let known = || Key(Credentials::DEVELOPMENT_SECRET.0);
        Self::of(Pair::development_authority(), known)
    }

    fn of(authority: Pair, key: fn() -> Key) -> Self {
        Self {
            authority: Rotation::of(authority),
            token: Rotation::of(key()),
            ticket: Rotation::of(key()),
            studio: Rotation::of(key()),
        }
    }

    /// Takes a step. Taking the same one again changes nothing.
    pub fn rotate(&mut self, kind: KeyKind, step: RotationStep) -> Result<(), KeysError> {
        match kind {
            KeyKind::Authority => self.authority.take(step, Pair::new_authority),
            KeyKind::Token => self.token.take(step, Key::generate),
            KeyKind::Ticket => self.ticket.take(step, Key::generate),
            KeyKind::Studio => self.studio.take(step, Key::generate),
        }
    }

    /// The next step of a rotation that is under way.
    pub const fn awaited(&self, kind: KeyKind) -> Option<RotationStep> {
        match kind {
            KeyKind::Authority => self.authority.awaited(),
            KeyKind::Token => self.token.awaited(),
            KeyKind::Ticket => self.ticket.awaited(),
            KeyKind::Studio => self.studio.awaited(),
        }
    }

    /// The files that are the same for all holders of `role`: all but a certificate and its key.
    pub fn shared_files(&self, role: Role) -> KeyFiles {
        let text = |name| match (name, role) {
            (AUTHORITIES, _) => (self.authority.accepted())
                .map(|pair| pair.certificate.as_str())
                .collect(),
            (TOKEN_KEY, _) => self.token.current.line(),
            (TOKEN_PUBLIC, _) => self.token.accepted().map(Key::public_line).collect(),
            (TICKET_KEY, Role::Relay) => self.ticket.accepted().map(Key::line).collect(),
            (TICKET_KEY, _) => self.ticket.current.line(),
            (_, Role::JoinServer) => self.studio.accepted().map(Key::line).collect(),
            (name, _) => {
                debug_assert_eq!(name, STUDIO_KEY);
                self.studio.current.line()
            }
        };
        let names = KeyFiles::names(role).filter(|name| ![CERTIFICATE, PRIVATE_KEY].contains(name));
        KeyFiles(names.map(|name| (name.to_owned(), text(name))).collect())
    }

    /// All of `role`'s files, with a new certificate that lasts `days` and also names `hosts`.
    pub fn issue(&self, role: Role, hosts: &[String], days: u16) -> Result<KeyFiles, KeysError> {
        let mut files = self.shared_files(role);
        if role != Role::Backend {
            let Pair { certificate, key } = self.authority.current.issue(role, hosts, days)?;
            files.0.insert(CERTIFICATE.to_owned(), certificate);
            files.0.insert(PRIVATE_KEY.to_owned(), key);
        }
        Ok(files)
    }

    /// Credentials that never touch a disk, for tests and benchmarks.
    ///
    /// # Panics
    /// For [`Role::Backend`], which has no certificate, and for a keyring that was read damaged.
    pub fn credentials(&self, role: Role) -> Credentials {
        let files = self.issue(role, &[], DEFAULT_DAYS);
        let credentials = files.and_then(|files| Credentials::new(role, files));
        credentials.expect("a keyring's own files are valid")
    }
}

impl std::fmt::Debug for Keyring {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Keyring(..)")
    }
}
