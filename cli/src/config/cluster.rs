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

    /// Reads `role`'s folder. With no keys configured, everything is on loopback and needs none.
    pub(crate) fn credentials(&self, role: Role) -> anyhow::Result<Credentials> {
        match self.folder_of(role) {
            Some(folder) => crate::keys::load(&folder, role),
            None => Ok(Credentials::development(role)),
        }
    }
}
