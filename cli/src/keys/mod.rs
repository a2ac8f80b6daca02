//! Keys on disk: the folder that `myriad keys` keeps, and a server's own part of it.

mod folder;
mod reload;

use std::path::Path;

use anyhow::Context;
use myriad_net::tls::{Credentials, KeyFiles, Role};

pub(crate) use folder::KeyFolder;
pub(crate) use reload::follow;

/// Reads one role's own folder.
pub(crate) fn load(folder: &Path, role: Role) -> anyhow::Result<Credentials> {
    KeyFiles::read(folder, role)
        .and_then(|files| Credentials::new(role, files))
        .with_context(|| format!("the keys in {}", folder.display()))
}
