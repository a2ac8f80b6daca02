//! Where a new game gets Myriad's crates.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use super::read_toml;
use crate::program::RELEASE;

/// Every crate that a game is built from, by its folder in a checkout.
pub(super) const CRATES: [&str; 12] = [
    "cli",
    "client",
    "fleet",
    "game",
    "loadtest",
    "net",
    "player-server",
    "proto",
    "relay",
    "storage",
    "world-db",
    "world-server",
];

/// Where this crate was when it was compiled.
const BUILT_IN: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Debug, PartialEq)]
pub(super) enum Source {
    Checkout(PathBuf),
    /// A folder of `myriad-NAME-VERSION` folders, which ask crates.io for each other.
    Packages(PathBuf),
    Git {
        url: String,
        rev: Option<String>,
    },
    Registry,
}

impl Source {
    /// Where this program's own crates came from.
    pub(super) fn own() -> anyhow::Result<Self> {
        Self::of_program(&std::env::current_exe()?, Path::new(BUILT_IN))
    }

    fn of_program(program: &Path, built_in: &Path) -> anyhow::Result<Self> {
        // Cargo leaves this in what it has fetched into its cache, which it may clear at any time.
        let is_fetched = |folder: &Path| folder.join(".cargo-ok").exists();
        let root = built_in.parent().unwrap_or(built_in);
        let on_disk = || match (is_fetched(built_in), is_fetched(root)) {
            (true, _) => Some(Self::Registry),
            (false, true) => None,
            (false, false) => Self::folder(root).ok(),
        };
        Self::of_install(program).or_else(on_disk).with_context(|| {
            format!(
                "cannot tell where Myriad's crates are: this program was built in {}, which is gone, \
                 incomplete or only Cargo's cache; give --path DIR or --git URL",
                root.display()
            )
        })
    }

    /// From the record that `cargo install` keeps above its `bin`, whose keys are
    /// `NAME VERSION (KIND+URL?QUERY#COMMIT)`.
    fn of_install(program: &Path) -> Option<Self> {
        let record = read_toml(&program.parent()?.with_file_name(".crates.toml"))?;
        let name = toml::Value::from(program.file_name()?.to_str()?);
        let mut packages = record.get("v1")?.as_table()?.iter();
        let (id, _) =
            packages.find(|(_, bins)| bins.as_array().is_some_and(|b| b.contains(&name)))?;
        let origin = id.strip_prefix(&format!("myriad-cli {RELEASE} ("))?;
        let (url, rev) = origin
            .strip_prefix("git+")?
            .strip_suffix(')')?
            .rsplit_once('#')?;
        Self::git(url.split('?').next()?.into(), Some(rev.into())).ok()
    }

    pub(super) fn git(url: String, rev: Option<String>) -> anyhow::Result<Self> {
        ensure!(
            url.contains("://"),
            "--git needs a whole URL, such as ssh://git@HOST/PATH or file:///PATH, not `{url}`"
        );
        Ok(Self::Git { url, rev })
    }

    pub(super) fn folder(path: &Path) -> anyhow::Result<Self> {
        let root = std::path::absolute(path)?;
        // Cargo resolves `..` without looking at the disk, and so wrongly after a link.
        let root = match root.iter().any(|step| step == "..") {
            true => root.canonicalize().unwrap_or(root),
            false => root,
        };
        ensure!(
            root.to_str().is_some(),
            "{} is not UTF-8, as Cargo needs",
            root.display()
        );
        let source = match root.join("cli").is_dir() {
            true => Self::Checkout(root),
            false => Self::Packages(root),
        };
        for folder in CRATES.iter().filter_map(|name| source.folder_of(name)) {
            ensure!(
                folder.join("Cargo.toml").is_file(),
                "{} holds neither a checkout of Myriad nor all its unpacked packages: there is no crate at {}",
                path.display(),
                folder.display()
            );
        }
        Ok(source)
    }

    fn folder_of(&self, name: &str) -> Option<PathBuf> {
        match self {
            Self::Checkout(root) => Some(root.join(name)),
            Self::Packages(root) => Some(root.join(format!("myriad-{name}-{RELEASE}"))),
            Self::Git { .. } | Self::Registry => None,
        }
    }

    /// The keys of a dependency on one crate.
    fn keys(&self, name: &str) -> String {
        let pair = |key, value: &str| format!("{key} = {}", toml::Value::from(value));
        match (self, self.folder_of(name)) {
            (_, Some(folder)) => pair("path", &folder.to_string_lossy()),
            (Self::Git { url, rev: None }, _) => pair("git", url),
            (
                Self::Git {
                    url,
                    rev: Some(rev),
                },
                _,
            ) => pair("git", url) + ", " + &pair("rev", rev),
            _ => pair("version", RELEASE),
        }
    }

    /// Fills in a manifest's `{{myriad-NAME}}` and `{{patches}}`.
    pub(super) fn fill(&self, template: String) -> String {
        let mut patches = String::new();
        if let Self::Packages(_) = self {
            patches += "\n[patch.crates-io]\n";
            patches
                .extend(CRATES.map(|name| format!("myriad-{name} = {{ {} }}\n", self.keys(name))));
        }
        let text = template.replace("{{patches}}", &patches);
        CRATES.iter().fold(text, |text, name| {
            text.replace(&format!("{{{{myriad-{name}}}}}"), &self.keys(name))
        })
    }

    /// The versions of other crates that Myriad was tested with, if they are at hand. Cargo drops
    /// those that the game does not use.
    pub(super) fn lock_file(&self) -> Option<String> {
        let cli = self.folder_of("cli").unwrap_or(BUILT_IN.into());
        let mut places = ["Cargo.lock", "../Cargo.lock"].into_iter();
        places.find_map(|place| std::fs::read_to_string(cli.join(place)).ok())
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Checkout(root) | Self::Packages(root) => write!(f, "{}", root.display()),
            Self::Git { url, .. } => f.write_str(url),
            Self::Registry => f.write_str("crates.io"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn touch(path: PathBuf, text: &str) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[test]
    fn the_default_follows_how_the_program_was_installed() {
        let temporary = tempfile::tempdir().unwrap();
        let root = temporary.path();
        let (program, cli) = (root.join("bin/myriad"), root.join("src/cli"));
        let found = |built_in: &Path| Source::of_program(&program, built_in);
        assert!(
            found(&cli)
                .unwrap_err()
                .to_string()
                .contains("--path DIR or --git URL")
        );

        for name in CRATES {
            touch(root.join(format!("src/{name}/Cargo.toml")), "");
            touch(
                root.join(format!("all/myriad-{name}-{RELEASE}/Cargo.toml")),
                "",
            );
        }
        let packaged = root.join(format!("all/myriad-cli-{RELEASE}"));
        assert_eq!(found(&cli).unwrap(), Source::Checkout(root.join("src")));
        assert_eq!(
            found(&packaged).unwrap(),
            Source::Packages(root.join("all"))
        );

        touch(packaged.join(".cargo-ok"), "");
        touch(root.join("src/.cargo-ok"), "");
        assert_eq!(found(&packaged).unwrap(), Source::Registry);
        assert!(found(&cli).is_err());

        let id = format!("myriad-cli {RELEASE} (git+file:///srv/myriad?branch=main#0a1b)");
        touch(
            root.join(".crates.toml"),
            &format!("[v1]\n\"{id}\" = [\"myriad\"]\n"),
        );
        let keys = found(&cli).unwrap().keys("game");
        assert_eq!(keys, r#"git = "file:///srv/myriad", rev = "0a1b""#);
    }
}
