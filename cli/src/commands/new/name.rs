//! What a new game may be called.

use std::path::Path;

use anyhow::{Context, ensure};

use super::source::CRATES;

/// As on crates.io.
const MAX_CHARS: usize = 64;

const KEYWORDS: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield";

/// Rust's own crates, and the folders that Cargo makes beside a program.
const RESERVED: &str = "alloc core proc_macro std test build deps examples incremental";

pub(super) struct Name {
    /// The package, its program and the game.
    pub(super) package: String,
    /// Its library, as Rust code names it.
    pub(super) library: String,
}

impl Name {
    /// The name of a game in `folder`.
    pub(super) fn of(folder: &Path) -> anyhow::Result<Self> {
        let whole = std::path::absolute(folder)?;
        let name = whole
            .file_name()
            .context("give the game a name, such as my-game")?;
        let package = name.to_string_lossy().into_owned();
        let library = package.to_ascii_lowercase().replace('-', "_");
        let is_among = |words: &str| words.split(' ').any(|word| word == library);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let is_ours = CRATES
            .iter()
            .any(|ours| library == format!("myriad_{}", ours.replace('-', "_")));
        for (is_sound, problem) in [
            (
                library.chars().all(is_allowed),
                "it may have only ASCII letters, digits, - and _",
            ),
            (
                library.starts_with(|c: char| c.is_ascii_alphabetic()),
                "it must start with a letter",
            ),
            (
                library.len() <= MAX_CHARS,
                &format!("it is over {MAX_CHARS} characters"),
            ),
            (!is_among(KEYWORDS), "it is a keyword of Rust"),
            (!is_among(RESERVED), "Rust or Cargo reserves it"),
            (
                !is_ours && library != "myriad",
                "a part of Myriad has that name",
            ),
        ] {
            ensure!(
                is_sound,
                "`{package}` cannot name a game: {problem}; try one such as my-game"
            );
        }
        Ok(Self { package, library })
    }
}
