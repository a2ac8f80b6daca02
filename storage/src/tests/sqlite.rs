use super::*;

#[tokio::test]
async fn a_held_write_lock_fails_writes_as_not_done_but_lets_servers_start() {
    let mut database = Database::sqlite();
    database.options.timeout = Duration::from_millis(900);
    let _first = database.open();
    let frozen = rusqlite::Connection::open(database.file("test.db")).unwrap();
    frozen.execute_batch("BEGIN IMMEDIATE").unwrap();
    let storage = database.open();
    assert_eq!(take(&storage, 0, 2).await, Err(Error::Locked));
    drop(frozen);
    let never_claimed = Error::Fenced {
        cell: CellId(0),
        current: Epoch(0),
    };
    assert_eq!(
        storage.write_objects(&[fence(0, 2)], &[]).await,
        Err(never_claimed)
    );
}

#[test]
fn a_file_that_is_no_database_is_refused_and_left_alone() {
    let database = Database::sqlite();
    let text = "These are somebody's notes.\n".repeat(100);
    std::fs::write(database.file("notes"), &text).unwrap();
    for name in ["notes", "no/such/folder.db", ""] {
        let error = Storage::open(Options::sqlite(database.file(name))).unwrap_err();
        assert!(
            matches!(&error, Error::Setup(problem) if problem.contains(name)),
            "{error}"
        );
    }
    assert_eq!(
        std::fs::read_to_string(database.file("notes")).unwrap(),
        text
    );
}
