use super::*;
use crate::schema::{MIGRATIONS, Migration};

on_both!(
    servers_that_start_at_once_migrate_once,
    an_upgrade_keeps_data_and_running_servers_but_refuses_older_programs,
    a_migration_that_fails_leaves_nothing_behind,
);

const NEWEST: u32 = MIGRATIONS.len() as u32;

/// Fails if it is run twice.
const ADDITION: &str = "ALTER TABLE myriad_players ADD COLUMN clan INTEGER";

/// Starts a program whose schema has these further steps.
async fn start(mut options: Options, steps: &[&'static str]) -> Result<Storage, Error> {
    let steps = steps.iter().map(|&sql| Migration {
        sqlite: sql,
        postgres: sql,
    });
    options.migrations = Vec::from_iter(MIGRATIONS.iter().copied().chain(steps)).leak();
    let storage = tokio::task::spawn_blocking(|| Storage::open(options))
        .await
        .unwrap()?;
    storage.check().await.map(|()| storage)
}

async fn servers_that_start_at_once_migrate_once(database: &Database) {
    let starts = (0..12).map(|_| start(database.options.clone(), &[ADDITION]));
    for storage in tokio::task::JoinSet::from_iter(starts).join_all().await {
        let info = storage.unwrap().info().await.unwrap();
        assert_eq!(info.schema_version, NEWEST + 1);
    }
}

async fn an_upgrade_keeps_data_and_running_servers_but_refuses_older_programs(database: &Database) {
    let running = database.open();
    running
        .claim_players(&[claim(1, 1), claim(2, 1)])
        .await
        .unwrap();
    running
        .save_players(&[save(1, 1, b"before")])
        .await
        .unwrap();
    let upgraded = start(database.options.clone(), &[ADDITION]).await.unwrap();
    running.save_players(&[save(2, 1, b"after")]).await.unwrap();
    assert_eq!(
        upgraded.claim_players(&[claim(1, 2), claim(2, 2)]).await,
        Ok(vec![
            granted(Some(b"before"), true),
            granted(Some(b"after"), true)
        ])
    );
    assert_eq!(
        start(database.options.clone(), &[]).await.unwrap_err(),
        Error::NewerSchema {
            found: NEWEST + 1,
            known: NEWEST
        }
    );
}

async fn a_migration_that_fails_leaves_nothing_behind(database: &Database) {
    database.open().check().await.unwrap();
    let failed = start(database.options.clone(), &[ADDITION, "DROP TABLE missing"]).await;
    assert!(failed.unwrap_err().to_string().contains("missing"));
    assert_eq!(database.open().info().await.unwrap().schema_version, NEWEST);
    start(database.options.clone(), &[ADDITION]).await.unwrap();
}
