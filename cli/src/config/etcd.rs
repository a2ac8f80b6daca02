//! The `[etcd]` table.

use std::path::{Path, PathBuf};

use myriad_fleet::assignment::DEFAULT_OVERLOAD_PERCENT;
use serde::{Deserialize, Serialize};

use super::{Config, Fault};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Etcd {
    pub(crate) endpoints: Vec<String>,
    pub(crate) prefix: String,
    pub(crate) overload_percent: u32,
    pub(crate) ca_file: Option<PathBuf>,
    pub(crate) certificate_file: Option<PathBuf>,
    pub(crate) key_file: Option<PathBuf>,
}

impl Default for Etcd {
    fn default() -> Self {
        Self {
            endpoints: Vec::new(),
            prefix: "/myriad".to_owned(),
            overload_percent: DEFAULT_OVERLOAD_PERCENT,
            ca_file: None,
            certificate_file: None,
            key_file: None,
        }
    }
}

impl Etcd {
    pub(super) fn resolve_paths(&mut self, folder: &Path) {
        let files = [
            &mut self.ca_file,
            &mut self.certificate_file,
            &mut self.key_file,
        ];
        for file in files.into_iter().flatten() {
            *file = folder.join(&file);
        }
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.endpoints.iter().all(|url| url.starts_with("https://"))
    }
}

impl Config {
    pub(super) fn check_etcd(&self) -> Result<(), Fault> {
        let Some(etcd) = &self.etcd else {
            return Ok(());
        };
        let is_plain = etcd.endpoints.iter().all(|url| url.starts_with("http://"));
        if is_plain == etcd.uses_tls() {
            let problem =
                "list etcd's client URLs, all as https://HOST:PORT or all as http://HOST:PORT";
            return Err(Fault::at("etcd.endpoints", problem));
        }
        if etcd.uses_tls() && etcd.ca_file.is_none() && self.cluster.keys.is_none() {
            let problem = "https needs `ca_file` here, or `keys` in [cluster]";
            return Err(Fault::at("etcd.endpoints", problem));
        }
        if etcd.certificate_file.is_some() != etcd.key_file.is_some() {
            let problem = "give both `certificate_file` and `key_file`, or neither";
            return Err(Fault::at("etcd", problem));
        }
        if let Some(index) = self.world_server.iter().position(|s| s.cells.is_some()) {
            let problem = "with [etcd] the leader gives out the cells; remove this key";
            return Err(Fault::at(format!("world_server[{index}].cells"), problem));
        }
        super::check::within("etcd.overload_percent", etcd.overload_percent, 1..=100)
    }
}
