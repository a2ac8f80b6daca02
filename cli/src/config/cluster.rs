//! The `[cluster]` table.

use std::path::PathBuf;

use myriad_net::tls::{Credentials, Role};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Cluster {
    /// The folder that holds a folder for each role on this host.
    pub(crate) keys: Option<PathBuf>,
}

impl Cluster {
    pub(crate) fn folder_of(&self, role: Role) -> Option<PathBuf> {
        self.keys.as_ref().map(|keys| keys.join(role.name()))
    }

    pub(crate) const fn scheme(&self) -> &'static str {
        if self.keys.is_some() { "https" } else { "http" }
    }

    /// Only a warning, since a file is often checked on another host than those that use it.
    pub(crate) fn warn_of_bad_keys(&self) {
        if let Some(keys) = self.keys.as_ref().filter(|keys| !keys.is_dir()) {
            tracing::warn!("cluster.keys: this host has no folder {}", keys.display());
        }
        let is_here = |role: &Role| self.folder_of(*role).is_some_and(|folder| folder.exists());
        let roles = Role::SERVERS.iter().copied().filter(is_here);
        for error in roles.filter_map(|role| self.credentials(role).err()) {
            tracing::warn!("cluster.keys: {error:#}");
        }
    }

    /// Reads `role`'s folder. With no keys configured, everything is on loopback and needs none.
    pub(crate) fn credentials(&self, role: Role) -> anyhow::Result<Credentials> {
        match self.folder_of(role) {
            Some(folder) => crate::keys::load(&folder, role),
            None => Ok(Credentials::development(role)),
        }
    }
}
