//! `myriad keys`, and the folders that it leaves.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use crate::process::myriad;

/// Runs `myriad keys` in `folder`, and returns its status and all that it printed.
pub(crate) fn keys(folder: &Path, arguments: &str) -> (i32, String) {
    let mut command = myriad(&format!("keys {arguments}"));
    let output = command.current_dir(folder).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat());
    (output.status.code().unwrap(), text.unwrap())
}

/// The mode and the text of each file, by its path from `root`.
fn contents(root: &Path) -> BTreeMap<String, (u32, String)> {
    let entries = |path: &Path| path.read_dir().unwrap().map(|entry| entry.unwrap().path());
    let files = entries(root).flat_map(|folder| Vec::from_iter(entries(&folder)));
    BTreeMap::from_iter(files.map(|path| {
        let name = path.strip_prefix(root).unwrap().display().to_string();
        let mode = path.metadata().unwrap().permissions().mode() & 0o777;
        (name, (mode, std::fs::read_to_string(path).unwrap()))
    }))
}

#[test]
fn each_role_gets_only_its_own_secrets_and_nothing_is_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let (here, root) = (folder.path(), folder.path().join("k"));
    assert_eq!(keys(here, "init k").0, 0);
    let made = contents(&root);
    let holders = |file: &str| {
        let secret = made[file].1.trim();
        let holders = made.iter().filter(|(_, (_, text))| text.contains(secret));
        Vec::from_iter(holders.map(|(name, _)| name.split('/').next().unwrap())).join(" ")
    };
    assert_eq!(holders("join-server/token.key"), "authority join-server");
    assert_eq!(holders("relay/ticket.key"), "authority player-server relay");
    assert_eq!(
        holders("backend/studio.key"),
        "authority backend join-server load-agent operator"
    );
    assert_eq!(holders("relay/key.pem"), "relay");
    for (name, (mode, _)) in &made {
        let is_public = ["ca.pem", "cert.pem", "token.pub"]
            .iter()
            .any(|end| name.ends_with(end));
        assert_eq!(*mode, if is_public { 0o644 } else { 0o600 }, "{name}");
    }

    for (arguments, cause) in [
        ("init k", "never overwritten"),
        ("issue k relay", "never overwritten"),
        ("issue k relay --name ../out", "is a path"),
        (
            "issue k relay --name r --host operator.myriad.internal",
            "cannot be a host",
        ),
        ("rotate k ca switch", "`add` one first"),
        ("renew nowhere", "myriad keys init"),
    ] {
        let (status, text) = keys(here, arguments);
        assert!(status == 2 && text.contains(cause), "{arguments}: {text}");
    }
    assert_eq!(contents(&root), made);
}

#[test]
#[ignore = "needs openssl"]
fn openssl_accepts_a_database_certificate_for_its_hosts_through_a_change_of_authority() {
    let folder = tempfile::tempdir().unwrap();
    let verifies = |check: &str| {
        let arguments = format!("verify -x509_strict -CAfile k/relay/ca.pem {check} k/db/cert.pem");
        let mut openssl = Command::new("openssl");
        let output = openssl
            .args(arguments.split(' '))
            .current_dir(&folder)
            .output();
        output.unwrap().status.success()
    };
    assert_eq!(keys(folder.path(), "init k").0, 0);
    for arguments in [
        "issue k postgres --name db --host db.example --host 10.0.0.9 --host ::1",
        "rotate k ca add",
        "rotate k ca switch",
        "rotate k ca retire",
    ] {
        assert_eq!(keys(folder.path(), arguments).0, 0);
        assert!(verifies("-purpose sslserver -verify_hostname db.example"));
        assert!(verifies("-purpose sslclient -verify_ip 10.0.0.9") && verifies("-verify_ip ::1"));
        assert!(!verifies("-verify_ip 10.0.0.8"));
    }
}
