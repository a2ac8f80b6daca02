//! The schema's versions, and which of them a database still needs.

use crate::Error;

/// One step of the schema, in each dialect. A released step never changes, and a new one only adds,
/// because servers of the previous version keep running during a rolling upgrade.
#[derive(Clone, Copy)]
pub(crate) struct Migration {
    pub(crate) sqlite: &'static str,
    pub(crate) postgres: &'static str,
}

impl std::fmt::Debug for Migration {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Migration(..)")
    }
}

/// A schema's version is the number of these that it has had.
pub(crate) const MIGRATIONS: &[Migration] = &[Migration {
    sqlite: include_str!("sqlite/schema_1.sql"),
    postgres: include_str!("postgres/schema_1.sql"),
}];

/// The steps that take a database from `version` to the newest.
pub(crate) fn pending(migrations: &[Migration], version: u32) -> Result<&[Migration], Error> {
    migrations
        .get(version as usize..)
        .ok_or(Error::NewerSchema {
            found: version,
            known: migrations.len() as u32,
        })
}

/// Names one life of the contents, from their creation, wipe or restore to the next. A process keeps
/// the first that it sees, and every write checks it.
pub(crate) fn new_generation() -> i64 {
    random()
}

pub(crate) fn random() -> i64 {
    let random = ring::rand::generate(&ring::rand::SystemRandom::new());
    i64::from_le_bytes(
        random
            .expect("the operating system has randomness")
            .expose(),
    )
}
