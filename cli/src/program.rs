//! What this program is called. A studio's binary has every command under a name of its own.

use std::path::PathBuf;

use myriad_game::Game;

/// The release of Myriad that the program is built on.
pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

/// The name by which it was started.
pub(crate) fn name() -> String {
    let path = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    (path.file_name()).map_or("myriad".into(), |name| name.to_string_lossy().into_owned())
}

/// What `--version` prints.
pub(crate) fn version<G: Game>() -> String {
    let (game, version) = G::name_and_version();
    format!("{} (Myriad {RELEASE}, {game} version {version})\n", name())
}

/// `message`, with each command that it recommends spelled for this program.
pub(crate) fn respell(message: &str) -> String {
    message.replace("`myriad ", &format!("`{} ", name()))
}
