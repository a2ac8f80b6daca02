//! `myriad new`: what it writes and what it refuses. `.ci/tutorial` builds and plays the game.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::process::myriad;

/// The status and standard error.
fn new(folder: &Path, arguments: &[&str]) -> (Option<i32>, String) {
    let mut command = myriad("new");
    let output = command
        .args(arguments)
        .current_dir(folder)
        .output()
        .unwrap();
    (
        output.status.code(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn cargo_reads_a_new_game_even_inside_another_workspace() {
    let outer = tempfile::tempdir().unwrap();
    fs::write(outer.path().join("Cargo.toml"), "[workspace]\n").unwrap();
    let (status, warning) = new(outer.path(), &["games/Big-Sky"]);
    assert!(
        status == Some(0) && warning.contains("`exclude`"),
        "{warning}"
    );

    let game = outer.path().join("games/Big-Sky");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["metadata", "--no-deps", "--offline", "--format-version=1"]);
    let output = cargo.current_dir(&game).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let package = &metadata["packages"][0];
    assert_eq!(package["name"], "Big-Sky");
    assert_eq!(package["targets"][0]["name"], "big_sky");
    assert_eq!(
        package["dependencies"][0]["path"],
        env!("CARGO_MANIFEST_DIR")
    );
    let main = fs::read_to_string(game.join("src/main.rs")).unwrap();
    assert!(main.contains("use big_sky::"), "{main}");
}

#[test]
fn a_refusal_names_its_cause_and_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let mine = folder.path().join("taken/README.md");
    fs::create_dir(mine.parent().unwrap()).unwrap();
    fs::write(&mine, "mine").unwrap();
    for (arguments, cause) in [
        (&["match"][..], "keyword"),
        (&["Self"], "keyword"),
        (&["3d-game"], "start with a letter"),
        (&["my game"], "only ASCII letters"),
        (&["café"], "only ASCII letters"),
        (&["test"], "reserves"),
        (&["myriad_world-db"], "part of Myriad"),
        (&[&"a".repeat(65)], "over 64"),
        (&["/"], "give the game a name"),
        (&["taken"], "not empty"),
        (&["taken/README.md/game"], "as a folder"),
        (&["game", "--path", "taken"], "neither a checkout"),
        (&["game", "--git", "../myriad"], "file:///PATH"),
    ] {
        let (status, error) = new(folder.path(), arguments);
        assert!(
            status == Some(2) && error.contains(cause),
            "{arguments:?}: {error}"
        );
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::read_to_string(mine).unwrap(), "mine");
}

#[test]
fn a_program_of_another_name_speaks_of_itself_by_that_name() {
    use std::os::unix::process::CommandExt;
    for (arguments, expected) in [
        ("--help", "Usage: arena "),
        ("--version", "arena (Myriad "),
        ("keys show gone", "`arena keys init`"),
    ] {
        let output = myriad(arguments).arg0("/opt/arena").output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(text.contains(expected), "{text}");
    }
}
