//! `myriad storage`, and the `[storage]` table.

use std::path::Path;
use std::process::Stdio;

use myriad_proto::stash::{Change, Opening};
use myriad_proto::{EntityId, Epoch};
use myriad_storage::{Claimed, Options, PlayerClaim, PlayerSave, Storage};

use crate::process::myriad;

/// Runs the command in `folder`, and expects this status and these words.
#[track_caller]
fn expect(folder: &Path, arguments: &str, status: i32, words: &str) -> String {
    let mut command = myriad(arguments);
    let output = command
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        output.status.code() == Some(status) && text.contains(words),
        "{arguments}: {text}"
    );
    text
}

#[tokio::test]
async fn a_backup_is_restored_after_a_wipe() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("c.toml"), "").unwrap();
    let run = |arguments, status, words| {
        expect(
            folder,
            &format!("storage {arguments} --config c.toml"),
            status,
            words,
        )
    };
    run("backup saved", 2, "there is no database at myriad.db");

    let open = || Storage::open(Options::sqlite(folder.join("myriad.db"))).unwrap();
    let (player, epoch, record) = (EntityId(7), Epoch(1), b"ammo".to_vec());
    let claim = [PlayerClaim {
        player,
        epoch,
        if_released: true,
    }];
    let save = [PlayerSave {
        player,
        epoch,
        record: record.clone(),
        release: false,
    }];
    let server = open();
    server.claim_players(&claim).await.unwrap();
    server.save_players(&save).await.unwrap();

    run("backup saved", 0, "wrote 1 saved player and 0 objects");
    run("backup saved", 2, "overwrites nothing");
    run("restore saved", 2, "not empty");
    run("wipe", 2, "add --yes");
    run("info", 0, "saved players   1");
    run("wipe --yes", 0, "deleted 1 saved player");
    run("restore c.toml", 2, "cut off");
    run("info", 0, "saved players   0");
    run("restore saved", 0, "restored 1 saved player");
    let (record, was_held) = (Some(record), false);
    assert_eq!(
        open().claim_players(&claim).await,
        Ok(vec![Claimed::Granted { record, was_held }])
    );
}

#[tokio::test]
async fn a_stash_is_shown_and_counted() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    std::fs::write(folder.join("c.toml"), "").unwrap();
    let server = Storage::open(Options::sqlite(folder.join("myriad.db"))).unwrap();
    let (player, epoch) = (EntityId(7), Epoch(1));
    let opening = Opening {
        player,
        epoch,
        least_version: 0,
    };
    server.open_stashes(&[opening]).await.unwrap();
    let change = Change {
        player,
        epoch,
        version: 0,
        key: 1,
        bytes: b"axe".into(),
        object: None,
    };
    server.commit(&[], &[], &[change]).await.unwrap();

    let run = |command, words| {
        expect(
            folder,
            &format!("storage {command} --config c.toml"),
            0,
            words,
        )
    };
    assert_eq!([run("stash 7", ""), run("stash 8", "")], ["axe", ""]);
    run("info", "stashes         1");
    run("backup saved", "0 saved players, 1 stash and 0 objects");
}

#[test]
fn the_table_is_checked_and_its_password_hidden() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let url = format!(
        "host={} user=u password=hunter2 dbname=saves",
        folder.display()
    );
    std::fs::write(folder.join("url"), format!("{url}\n")).unwrap();
    let check = |table: &str, status, words| {
        std::fs::write(folder.join("c.toml"), format!("[storage]\n{table}")).unwrap();
        let text = expect(folder, "config check c.toml", status, words);
        assert!(!text.contains("hunter2"), "{text}");
    };
    check("", 0, "sqlite = \"myriad.db\"");
    check("sqlite = 'a'\npostgres = 'b'", 2, "only one of");
    check(
        "ca_file = 'url'",
        2,
        "c.toml:2: storage.ca_file: this is for PostgreSQL",
    );
    check("timeout_ms = 0", 2, "c.toml:2: storage.timeout_ms");
    check(
        "postgres_file = 'none'",
        2,
        "storage.postgres_file: cannot read",
    );
    check(
        "postgres_file = 'url'\nca_file = 'url'",
        2,
        "as the PEM `ca_file`",
    );
    check(&format!("postgres = '{url}'"), 0, "database saves at");
    check("postgres_file = 'url'", 0, "(hidden)");
    expect(
        folder,
        "storage info --config c.toml",
        1,
        "storage is unavailable",
    );
    assert!(!folder.join("myriad.db").exists());
}
