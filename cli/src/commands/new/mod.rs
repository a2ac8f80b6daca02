//! `myriad new`: a small game to start from.

mod name;
mod source;

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use crate::failure::Failure;
use name::Name;
use source::Source;

/// Cargo packages no folder that holds a manifest, and git would obey a `.gitignore`, so those two
/// are stored under other names.
#[rustfmt::skip]
const TEMPLATE: [(&str, &str); 7] = [
    ("Cargo.toml", include_str!("../../../template/Cargo.toml.in")),
    (".gitignore", include_str!("../../../template/gitignore")),
    ("README.md", include_str!("../../../template/README.md")),
    ("src/bot.rs", include_str!("../../../template/src/bot.rs")),
    ("src/lib.rs", include_str!("../../../template/src/lib.rs")),
    ("src/main.rs", include_str!("../../../template/src/main.rs")),
    ("tests/play.rs", include_str!("../../../template/tests/play.rs")),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A new or empty folder. The game and its program take its name.
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// Take Myriad's crates from this checkout, or this folder of unpacked packages [default: from
    /// where this program came].
    #[arg(long, value_name = "DIR", conflicts_with = "git")]
    path: Option<PathBuf>,
    /// Take them from this repository.
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// At this commit or tag [default: the newest].
    #[arg(long, value_name = "REV", requires = "git")]
    rev: Option<String>,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let folder = &args.folder;
    let name = Name::of(folder).map_err(Failure::Input)?;
    check_empty(folder).map_err(Failure::Input)?;
    let source = match (args.path, args.git) {
        (Some(path), _) => Source::folder(&path),
        (None, Some(url)) => Source::git(url, args.rev),
        (None, None) => Source::own(),
    };
    let source = source.map_err(Failure::Input)?;
    for (file, template) in TEMPLATE {
        let text = template
            .replace("{{name}}", &name.package)
            .replace("{{crate}}", &name.library)
            .replace("{{rust}}", env!("CARGO_PKG_RUST_VERSION"));
        write(&folder.join(file), &source.fill(text))?;
    }
    if let Some(lock) = source.lock_file() {
        write(&folder.join("Cargo.lock"), &lock)?;
    }
    if let Some(manifest) = workspace_around(folder) {
        tracing::warn!(
            "the game is a workspace of its own inside that of {}; if the `members` there match it, \
             list it in `exclude`",
            manifest.display()
        );
    }
    let (name, folder) = (name.package, folder.to_string_lossy());
    let folder = shell_words::quote(&folder);
    let next = format!("    cd {folder}\n    cargo run -- dev --bots 20\n");
    let text = format!("wrote the game {name}, on Myriad from {source}. To run it:\n\n{next}");
    // The game is written, whether or not anyone still reads this.
    let _ = std::io::stdout().write_all(text.as_bytes());
    Ok(())
}

/// A repository that has only been initialised counts as empty.
fn check_empty(folder: &Path) -> anyhow::Result<()> {
    let shown = folder.display();
    match fs::read_dir(folder) {
        Ok(entries) => ensure!(
            entries.flatten().all(|entry| entry.file_name() == ".git"),
            "{shown} is not empty, and nothing is overwritten; choose another name"
        ),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => bail!("cannot use {shown} as a folder: {error}"),
    }
    Ok(())
}

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all);
    let written = written.and_then(|()| File::create_new(path)?.write_all(text.as_bytes()));
    written.with_context(|| format!("cannot write {}", path.display()))
}

/// The manifest of the nearest workspace above `folder`.
fn workspace_around(folder: &Path) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    let mut manifests = folder.ancestors().skip(1).map(|up| up.join("Cargo.toml"));
    manifests.find(|path| read_toml(path).is_some_and(|table| table.contains_key("workspace")))
}

fn read_toml(path: &Path) -> Option<toml::Table> {
    fs::read_to_string(path).ok()?.parse().ok()
}
