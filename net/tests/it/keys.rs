//! A role's files, as they are made and as they may be found.

use std::time::Duration;

use myriad_net::tls::RotationStep::{Add, Retire, Switch};
use myriad_net::tls::{
    Callers, Credentials, KeyFiles, KeyKind, Keyring, KeysError, Listener, Peer, Role,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

fn read(
    role: Role,
    files: &KeyFiles,
    change: impl Fn(&str, &str) -> Option<String>,
) -> Result<Credentials, KeysError> {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files.iter() {
        if let Some(text) = change(name, text) {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
    }
    Credentials::new(role, KeyFiles::read(folder.path(), role)?)
}

#[test]
fn files_that_went_through_windows_are_read() {
    let files = Keyring::generate().issue(Role::JoinServer, &[], 1).unwrap();
    let windows = |_: &str, text: &str| Some(format!("\u{feff}{}\r\n", text.replace('\n', "\r\n")));
    let keys = read(Role::JoinServer, &files, windows).unwrap().keys();
    let (_, studio) = files.iter().find(|file| file.0 == "studio.key").unwrap();
    assert!(keys.is_studio_key(studio.trim()) && !keys.is_studio_key(""));
}

#[test]
fn a_folder_that_is_incomplete_or_mixed_up_is_refused_by_the_name_of_its_file() {
    let (ours, theirs) = (Keyring::generate(), Keyring::generate());
    let issue = |keys: &Keyring, role| keys.issue(role, &[], 1).unwrap();
    let of = |files: KeyFiles, name| Some(files.iter().find(|file| file.0 == name)?.1.to_owned());
    let relay = issue(&ours, Role::Relay);
    for (file, text, start) in [
        ("ticket.key", None, "cannot read ticket.key"),
        (
            "ticket.key",
            Some(String::new()),
            "ticket.key: it must hold 1 to 4",
        ),
        (
            "ticket.key",
            Some("hunter2".into()),
            "ticket.key: it must hold 1 to 4",
        ),
        (
            "ca.pem",
            Some("hunter2".into()),
            "ca.pem: it must hold certificates",
        ),
        (
            "key.pem",
            Some("hunter2".into()),
            "key.pem: it must hold a private key",
        ),
        (
            "key.pem",
            of(issue(&ours, Role::Relay), "key.pem"),
            "key.pem: it is not the key",
        ),
        (
            "cert.pem",
            of(issue(&ours, Role::Tool), "cert.pem"),
            "cert.pem: it is for tool",
        ),
        (
            "ca.pem",
            of(issue(&theirs, Role::Relay), "ca.pem"),
            "cert.pem: ca.pem does not vouch",
        ),
    ] {
        let change = |name: &str, old: &str| {
            if name == file {
                text.clone()
            } else {
                Some(old.into())
            }
        };
        let error = read(Role::Relay, &relay, change).unwrap_err().to_string();
        assert!(
            error.starts_with(start) && !error.contains("hunter2"),
            "{error}"
        );
    }
}

#[test]
fn bad_files_leave_the_keys_in_use_as_they_were() {
    let keys = Keyring::generate();
    let relay = keys.credentials(Role::Relay);
    let (mut watch, before) = (relay.watch(), relay.keys().fingerprint());
    assert!(watch.poll().is_some());
    assert!(
        relay
            .replace(&keys.issue(Role::Tool, &[], 1).unwrap())
            .is_err()
    );
    assert!(watch.poll().is_none() && relay.keys().fingerprint() == before);
    let renewed = keys.issue(Role::Relay, &[], 1).unwrap();
    assert_eq!(
        [(); 2].map(|()| relay.replace(&renewed)),
        [Ok(true), Ok(false)]
    );
    assert_eq!(watch.poll().unwrap().fingerprint(), renewed.fingerprint());
}

#[test]
fn a_host_name_cannot_give_a_certificate_a_second_role() {
    let keys = Keyring::generate();
    for host in [
        "operator.myriad.internal",
        "Operator.MYRIAD.internal.",
        "*.myriad.internal",
        "a b",
    ] {
        let issued = keys.issue(Role::Relay, &[host.to_owned()], 1);
        assert_eq!(issued, Err(KeysError::Host(host.to_owned())));
    }
}

#[test]
fn steps_are_taken_in_order_and_may_be_repeated() {
    let mut keys = Keyring::generate();
    for (step, too_soon, accepted) in [(Add, Retire, 2), (Switch, Add, 2), (Retire, Switch, 1)] {
        keys.rotate(KeyKind::Ticket, step).unwrap();
        let files = keys.shared_files(Role::Relay);
        keys.rotate(KeyKind::Ticket, step).unwrap();
        assert!(keys.rotate(KeyKind::Ticket, too_soon).is_err());
        assert_eq!(keys.shared_files(Role::Relay), files);
        assert_eq!(
            keys.credentials(Role::Relay).keys().ticket_keys().len(),
            accepted
        );
    }
}

#[tokio::test]
async fn a_connection_outlasts_new_keys_until_its_authority_is_retired() {
    let mut keys = Keyring::generate();
    let (server, tool) = (
        keys.credentials(Role::WorldServer),
        keys.credentials(Role::Tool),
    );
    let listener = Listener::bind(
        ([127, 0, 0, 1], 0).into(),
        &server,
        Callers::Certified,
        b"h2",
    );
    let mut listener = listener.await.unwrap();
    let tcp = tokio::net::TcpStream::connect(listener.local_addr().unwrap()).await;
    let tls = std::sync::Arc::new(tool.client_config(&[Role::WorldServer]));
    let connect =
        tokio_rustls::TlsConnector::from(tls).connect("any".try_into().unwrap(), tcp.unwrap());
    let (near, mut far) = tokio::join!(connect, listener.accept());
    let mut near = near.unwrap();
    assert_eq!(far.peer(), Peer::Certified(Role::Tool));
    for (step, is_heard) in [(Add, true), (Switch, true), (Retire, false)] {
        keys.rotate(KeyKind::Authority, step).unwrap();
        server
            .replace(&keys.issue(Role::WorldServer, &[], 1).unwrap())
            .unwrap();
        near.write_u8(7).await.unwrap();
        near.flush().await.unwrap();
        let heard = tokio::time::timeout(Duration::from_secs(20), far.read_u8()).await;
        assert_eq!(heard.unwrap().ok(), is_heard.then_some(7), "{step:?}");
    }
}
