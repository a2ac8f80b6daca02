//! `myriad dev` under an operator's commands.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::Value;

use crate::process::{Process, eventually, myriad, take_turn};

#[test]
fn status_kick_and_drain_reach_dev_as_it_says_they_do() {
    let _turn = take_turn();
    // The first takes the usual ports if they are free, and the second never does.
    for port in ["", "--port 0"] {
        let flags =
            format!("dev --bots 2 --cells 2x1 --seconds 60 --console-port 0 --log warn {port}");
        let mut dev = Process(myriad(&flags).stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(dev.0.stdout.as_mut().unwrap()).lines();
        let line = lines.find(|line| line.as_ref().unwrap().starts_with("status"));
        let line = line.unwrap().unwrap();
        let (_, target) = line.split_once("myriad status").unwrap();
        let run = |command| myriad(&format!("{command} {target}")).output().unwrap();

        let status = run("status --json");
        assert!(status.status.success(), "{status:?}");
        let status: Value = serde_json::from_slice(&status.stdout).unwrap();
        let count = |key: &str| status[key].as_array().unwrap().len();
        assert_eq!((count("servers"), count("cells")), (4, 2), "{status}");

        eventually(|| run("kick 1000001").status.success().then_some(()));
        assert!(run("drain relay 0").status.success());
        assert_eq!(dev.status(), Some(0));
    }
}
