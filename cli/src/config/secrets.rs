//! The `[cluster]` table.

use std::path::{Path, PathBuf};

use myriad_proto::packet::Secret;
use serde::{Deserialize, Serialize};

use super::Fault;

/// A shorter key could be guessed.
const MIN_STUDIO_KEY_CHARS: usize = 16;

/// Stands in when no secret is set, which is allowed only while everything is on loopback.
const DEVELOPMENT_SECRET: Secret = Secret([0; 32]);

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Secrets {
    secret: Option<String>,
    secret_file: Option<PathBuf>,
    studio_key: Option<String>,
    studio_key_file: Option<PathBuf>,
}

impl std::fmt::Debug for Secrets {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Secrets(..)")
    }
}

impl Secrets {
    /// For a cluster that lasts one run.
    pub(crate) fn random(with_studio_key: bool) -> Self {
        let random = || {
            let mut bytes = [0; 32];
            getrandom::fill(&mut bytes).expect("the operating system has randomness");
            hex::encode(bytes)
        };
        Self {
            secret: Some(random()),
            studio_key: with_studio_key.then(random),
            ..Self::default()
        }
    }

    pub(crate) fn has_secret(&self) -> bool {
        self.secret.is_some()
    }

    pub(crate) fn secret(&self) -> Secret {
        let checked = |text| parse_secret(text).expect("it was checked when it was read");
        self.secret.as_deref().map_or(DEVELOPMENT_SECRET, checked)
    }

    pub(crate) fn studio_key(&self) -> Option<String> {
        self.studio_key.clone()
    }

    /// Makes the table safe to print.
    pub(crate) fn hide(&mut self) {
        for value in [&mut self.secret, &mut self.studio_key]
            .into_iter()
            .flatten()
        {
            *value = "(hidden)".to_owned();
        }
    }

    /// Reads the values that are kept in files of their own, and checks them all.
    pub(super) fn read_files(&mut self, folder: &Path) -> Result<(), Fault> {
        let key = read("secret", &mut self.secret, self.secret_file.take(), folder)?;
        if self
            .secret
            .as_deref()
            .is_some_and(|text| parse_secret(text).is_none())
        {
            let problem = "the secret is 64 hexadecimal digits; `openssl rand -hex 32` makes one";
            return Err(Fault::at(key, problem));
        }
        let key = read(
            "studio_key",
            &mut self.studio_key,
            self.studio_key_file.take(),
            folder,
        )?;
        let is_usable = |key: &String| {
            key.len() >= MIN_STUDIO_KEY_CHARS && key.bytes().all(|byte| byte.is_ascii_graphic())
        };
        if !self.studio_key.as_ref().is_none_or(is_usable) {
            let least = MIN_STUDIO_KEY_CHARS;
            let problem = format!("the key is at least {least} ASCII characters, with no spaces");
            return Err(Fault::at(key, problem));
        }
        Ok(())
    }
}

fn parse_secret(text: &str) -> Option<Secret> {
    hex::FromHex::from_hex(text).ok().map(Secret)
}

/// Fills `value` from `file`, if there is one. Returns the key that the value came from.
fn read(
    name: &str,
    value: &mut Option<String>,
    file: Option<PathBuf>,
    folder: &Path,
) -> Result<String, Fault> {
    let Some(file) = file.map(|file| folder.join(file)) else {
        return Ok(format!("cluster.{name}"));
    };
    let key = format!("cluster.{name}_file");
    if value.is_some() {
        return Err(Fault::at(key, format!("give this or `{name}`, not both")));
    }
    match std::fs::read_to_string(&file) {
        Ok(text) => *value = Some(text.trim().to_owned()),
        Err(error) => {
            return Err(Fault::at(
                key,
                format!("cannot read {}: {error}", file.display()),
            ));
        }
    }
    Ok(key)
}
