use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::sync::watch;

use super::*;

const SOCKET: &str = ".s.PGSQL.5432";

/// Ends every request of the extended protocol, and commits it.
const SYNC: &[u8] = b"S\0\0\0\x04";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn it_opens_while_the_server_is_down_and_outlives_its_crash() {
    let server = Server::new();
    let storage = Storage::open(Options::postgres(server.url())).unwrap();
    assert!(matches!(
        take(&storage, 0, 1).await,
        Err(Error::Unavailable(_))
    ));
    server.start("");
    take(&storage, 0, 1).await.unwrap();
    let write = async |id| {
        storage
            .write_objects(&[fence(0, 1)], &[put(id, 0, b"x")])
            .await
    };
    write(1).await.unwrap();
    server.crash();
    assert!(write(2).await.unwrap_err().is_transient());
    assert!(matches!(write(3).await, Err(Error::Unavailable(_))));
    server.start("");
    assert_eq!(take(&storage, 0, 1).await, Ok(vec![object(1, b"x")]));
}

#[derive(Clone, Copy, PartialEq)]
enum Stall {
    Armed,
    Holding,
    Released,
    Delivered,
}

/// A storage whose request that has `stalled` in it is held up, from `cut` on, until it is released.
fn stalling(database: &Database, cut: fn(&[u8]) -> usize) -> (Storage, watch::Sender<Stall>) {
    let listener = UnixListener::bind(database.file(SOCKET)).unwrap();
    let target = database.server.as_ref().unwrap().folder().join(SOCKET);
    let stall = watch::Sender::new(Stall::Armed);
    let control = stall.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let server = UnixStream::connect(&target).await.unwrap();
            tokio::spawn(forward(client, server, cut, stall.clone()));
        }
    });
    let folder = database.folder.path().display();
    let options = Options::postgres(format!("host={folder} user=myriad dbname=postgres"));
    (Storage::open(options).unwrap(), control)
}

async fn forward(
    mut client: UnixStream,
    mut server: UnixStream,
    cut: fn(&[u8]) -> usize,
    stall: watch::Sender<Stall>,
) -> std::io::Result<()> {
    let (mut up, mut down) = (vec![0; 1 << 16], vec![0; 1 << 16]);
    let request = loop {
        tokio::select! {
            length = client.read(&mut up) => match &up[..length?] {
                [] => return Ok(()),
                bytes if bytes.windows(7).any(|word| word == b"stalled") => break bytes,
                bytes => server.write_all(bytes).await?,
            },
            length = server.read(&mut down) => match &down[..length?] {
                [] => return Ok(()),
                bytes => client.write_all(bytes).await?,
            },
        }
    };
    let (sent, held) = request.split_at(cut(request));
    server.write_all(sent).await?;
    stall.send_replace(Stall::Holding);
    reach(&stall, Stall::Released).await;
    let _ = server.write_all(held).await;
    let _ = server.read(&mut down).await;
    stall.send_replace(Stall::Delivered);
    Ok(())
}

async fn reach(stall: &watch::Sender<Stall>, state: Stall) {
    stall
        .subscribe()
        .wait_for(|now| *now == state)
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_owner_frozen_before_its_commit_loses_its_locks_to_the_next() {
    let database = Database::postgres();
    let (old, stall) = stalling(&database, |request| {
        request.strip_suffix(SYNC).unwrap().len()
    });
    take(&old, 0, 1).await.unwrap();
    let write = tokio::spawn(async move {
        old.write_objects(&[fence(0, 1)], &[put(1, 0, b"stalled")])
            .await
    });
    reach(&stall, Stall::Holding).await;
    // Time for the statement to take its locks.
    tokio::time::sleep(Duration::from_millis(200)).await;
    let new = database.open();
    assert_eq!(take(&new, 0, 2).await, Ok(vec![]));
    stall.send_replace(Stall::Released);
    assert!(write.await.unwrap().unwrap_err().is_unknown());
    assert_eq!(take(&new, 0, 2).await, Ok(vec![]));
    let log = std::fs::read_to_string(database.server.as_ref().unwrap().folder().join("log"));
    assert!(
        log.unwrap()
            .contains("terminating connection due to administrator")
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_write_that_timed_out_cannot_land_on_a_later_one() {
    let database = Database::postgres();
    let (storage, stall) = stalling(&database, |_| 0);
    take(&storage, 0, 1).await.unwrap();
    let write = async |body| {
        storage
            .write_objects(&[fence(0, 1)], &[put(1, 0, body)])
            .await
    };
    assert!(write(b"stalled").await.unwrap_err().is_unknown());
    write(b"later").await.unwrap();
    stall.send_replace(Stall::Released);
    reach(&stall, Stall::Delivered).await;
    assert_eq!(take(&storage, 0, 2).await, Ok(vec![object(1, b"later")]));
}

/// Writes `NAME-ca.pem`, and `NAME.pem` with `NAME.key`, which serve for both ends.
fn issue(folder: &std::path::Path, name: &str) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, name);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let (key, mut leaf) = (
        KeyPair::generate().unwrap(),
        CertificateParams::new(["127.0.0.1".to_owned()]).unwrap(),
    );
    leaf.distinguished_name.push(DnType::CommonName, "myriad");
    let leaf = leaf.signed_by(&key, &authority).unwrap();
    let owner = folder.metadata().unwrap().uid();
    for (end, pem) in [
        ("-ca.pem", authority.pem()),
        (".pem", leaf.pem()),
        (".key", key.serialize_pem()),
    ] {
        let path = folder.join(format!("{name}{end}"));
        std::fs::write(&path, pem).unwrap();
        std::fs::set_permissions(&path, PermissionsExt::from_mode(0o600)).unwrap();
        chown(path, Some(owner), None).unwrap();
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn tls_proves_both_ends_with_the_newest_files() {
    let server = Server::new();
    let file = |name: &str| server.folder().join(name);
    issue(server.folder(), "ours");
    issue(server.folder(), "theirs");
    std::fs::write(
        file("data/pg_hba.conf"),
        "hostssl all all 127.0.0.1/32 cert",
    )
    .unwrap();
    let port = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    server.start(&format!(
        "-h 127.0.0.1 -p {port} --ssl=on --ssl_ca_file=../ours-ca.pem \
         --ssl_cert_file=../ours.pem --ssl_key_file=../ours.key"
    ));
    let open = |host: &str, authority: &str, identity: Option<&str>| {
        let url = format!("host={host} hostaddr=127.0.0.1 port={port} user=myriad dbname=postgres");
        let mut options = Options::postgres(url);
        options.ca_file = Some(file(&format!("{authority}-ca.pem")));
        options.certificate_file = identity.map(|name| file(&format!("{name}.pem")));
        options.key_file = identity.map(|name| file(&format!("{name}.key")));
        Storage::open(options).unwrap()
    };
    for (host, authority, identity, expected) in [
        ("127.0.0.1", "ours", Some("ours"), "Ok(())"),
        ("127.0.0.1", "theirs", Some("ours"), "UnknownIssuer"),
        ("localhost", "ours", Some("ours"), "not valid for name"),
        (
            "127.0.0.1",
            "ours",
            None,
            "requires a valid client certificate",
        ),
        ("127.0.0.1", "ours", Some("theirs"), "Unavailable"),
    ] {
        let outcome = format!("{:?}", open(host, authority, identity).check().await);
        assert!(outcome.contains(expected), "{outcome}");
    }

    let renewed = open("127.0.0.1", "ours", Some("theirs"));
    for end in ["pem", "key"] {
        std::fs::copy(file(&format!("ours.{end}")), file(&format!("theirs.{end}"))).unwrap();
    }
    assert_eq!(renewed.check().await, Ok(()));
}

#[test]
fn a_bad_url_is_refused_without_showing_its_password() {
    for (url, expected) in [
        ("postgres://u:hunter2@127.0.0.1:port/d", "write it as"),
        (
            "postgres://u:hunter2@127.0.0.1/d?sslmode=require",
            "needs `ca_file`",
        ),
        ("postgres://u:hunter2@db.invalid/d", "sslmode=disable"),
        ("user=u password=hunter2", "names no host"),
    ] {
        let options = Options::postgres(url);
        let shown = format!("{} {options:?}", options.check().unwrap_err());
        assert!(
            shown.contains(expected) && !shown.contains("hunter2"),
            "{shown}"
        );
    }
}
