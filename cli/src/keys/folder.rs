//! The folder of all a cluster's keys: the keyring, and a folder for each holder.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use myriad_net::tls::{CertificateFacts, KeyFiles, KeyKind, Keyring, Role, RotationStep};
use serde::{Deserialize, Serialize};

const AUTHORITY: &str = "authority";
const KEYRING: &str = "keyring.toml";
const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<K> {
    version: u32,
    keys: K,
}

/// An open folder, which no other `myriad keys` can change until this is dropped.
pub(crate) struct KeyFolder {
    root: PathBuf,
    keyring: Keyring,
    _lock: File,
}

/// One of the folders that are handed out.
pub(crate) struct Holder {
    pub(crate) path: PathBuf,
    pub(crate) role: Role,
    /// The studio's backend has none.
    pub(crate) certificate: Option<CertificateFacts>,
}

impl KeyFolder {
    /// Makes new keys, and a folder for each of Myriad's roles. `hosts` are the join servers' names.
    pub(crate) fn create(root: &Path, hosts: &[String], days: u16) -> Result<Self> {
        let keyring = Keyring::generate();
        let roles = Role::ALL.into_iter();
        let folders = roles
            .filter(|role| !matches!(role, Role::Etcd | Role::Postgres))
            .map(|role| {
                let hosts = if role == Role::JoinServer { hosts } else { &[] };
                Ok((root.join(role.name()), keyring.issue(role, hosts, days)?))
            })
            .collect::<Result<Vec<_>>>()?;
        let authority = root.join(AUTHORITY);
        let mut paths = std::iter::once(&authority).chain(folders.iter().map(|(path, _)| path));
        if let Some(path) = paths.find(|path| path.symlink_metadata().is_ok()) {
            bail!("{}", exists(path));
        }
        let made = DirBuilder::new().recursive(true).mode(0o700).create(root);
        made.with_context(|| format!("cannot make {}", root.display()))?;
        make_folder(&authority)?;
        let folder = Self {
            _lock: lock(&authority)?,
            root: root.to_owned(),
            keyring,
        };
        folder.save()?;
        for (path, files) in folders {
            make_folder(&path)?;
            write_files(&path, &files)?;
        }
        Ok(folder)
    }

    pub(crate) fn open(root: &Path) -> Result<Self> {
        let path = root.join(AUTHORITY).join(KEYRING);
        let name = path.display();
        let unreadable = || format!("cannot read {name}, which `myriad keys init` makes");
        let _lock = lock(&root.join(AUTHORITY)).with_context(unreadable)?;
        let text = fs::read_to_string(&path).with_context(unreadable)?;
        // The parser's own message would quote a key.
        let damaged = |_| anyhow!("{name} is damaged; restore it from a backup");
        let Stored::<toml::Table> { version, keys } = toml::from_str(&text).map_err(damaged)?;
        ensure!(
            version == FORMAT,
            "{name} is in format {version}, and this release reads only {FORMAT}"
        );
        Ok(Self {
            root: root.to_owned(),
            keyring: keys.try_into().map_err(damaged)?,
            _lock,
        })
    }

    pub(crate) const fn keyring(&self) -> &Keyring {
        &self.keyring
    }

    fn save(&self) -> Result<()> {
        let stored = Stored {
            version: FORMAT,
            keys: &self.keyring,
        };
        let text = toml::to_string(&stored)?;
        write_file(&self.root.join(AUTHORITY), KEYRING, &text)
    }

    /// Adds a folder, in which later renewals and rotations will find it.
    pub(crate) fn issue(&self, name: &str, role: Role, hosts: &[String], days: u16) -> Result<()> {
        let is_plain = Path::new(name).file_name() == Some(name.as_ref());
        ensure!(is_plain, "`{name}` is a path; give a folder's name alone");
        let (path, files) = (self.root.join(name), self.keyring.issue(role, hosts, days)?);
        make_folder(&path)?;
        write_files(&path, &files)
    }

    /// In order of name. Folders that hold no keys are passed over.
    pub(crate) fn holders(&self) -> Result<Vec<Holder>> {
        let mut holders = Vec::new();
        for entry in fs::read_dir(&self.root)? {
            let path = entry?.path();
            let has = |role| KeyFiles::names(role).all(|name| path.join(name).exists());
            let (role, certificate) = if has(Role::Tool) {
                let facts = CertificateFacts::read(&path);
                let facts = facts.with_context(|| path.display().to_string())?;
                (facts.role, Some(facts))
            } else {
                (has(Role::Backend).then_some(Role::Backend), None)
            };
            holders.extend(role.map(|role| Holder {
                path,
                role,
                certificate,
            }));
        }
        holders.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(holders)
    }

    /// Gives every holder a new key and a certificate with the same names.
    pub(crate) fn renew(&self, days: u16) -> Result<()> {
        self.holders()?.into_iter().try_for_each(|holder| {
            let hosts = holder.certificate.map(|facts| facts.hosts);
            let files = (self.keyring).issue(holder.role, &hosts.unwrap_or_default(), days)?;
            write_files(&holder.path, &files)
        })
    }

    /// The keyring is saved first, so a step that is cut short is finished by taking it again.
    pub(crate) fn rotate(&mut self, kind: KeyKind, step: RotationStep, days: u16) -> Result<()> {
        let holders = self.holders()?;
        self.keyring.rotate(kind, step)?;
        self.save()?;
        if (kind, step) == (KeyKind::Authority, RotationStep::Switch) {
            return self.renew(days);
        }
        holders.iter().try_for_each(|holder| {
            write_files(&holder.path, &self.keyring.shared_files(holder.role))
        })
    }
}

fn exists(path: &Path) -> String {
    format!("{} exists, and keys are never overwritten", path.display())
}

fn lock(folder: &Path) -> Result<File> {
    let open = File::open(folder)?;
    open.lock()?;
    Ok(open)
}

fn make_folder(path: &Path) -> Result<()> {
    match DirBuilder::new().mode(0o700).create(path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => bail!("{}", exists(path)),
        made => made.with_context(|| format!("cannot make {}", path.display())),
    }
}

fn write_files(folder: &Path, files: &KeyFiles) -> Result<()> {
    (files.iter()).try_for_each(|(name, text)| write_file(folder, name, text))
}

/// A reader sees the old text or the new, whole. The file keeps the owner and mode that it had.
fn write_file(folder: &Path, name: &str, text: &str) -> Result<()> {
    let path = folder.join(name);
    if fs::read(&path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        let mut mode = if KeyFiles::is_secret(name) {
            0o600
        } else {
            0o644
        };
        if let Ok(old) = path.metadata() {
            std::os::unix::fs::fchown(&file, Some(old.uid()), Some(old.gid()))?;
            mode = old.mode();
        }
        file.as_file()
            .set_permissions(Permissions::from_mode(mode))?;
        file.as_file().sync_all()?;
        file.persist(&path)?;
        File::open(folder)?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
