//! `myriad db` in a pipe, against a world server's process.

use std::io::Write;
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::process::{Process, eventually, myriad, take_turn};

fn pipe(server: &Value, requests: &[Value]) -> Vec<Value> {
    let mut command = myriad(&format!(
        "db --connect {}",
        server["listen"].as_str().unwrap()
    ));
    let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    for request in requests {
        writeln!(child.stdin.as_mut().unwrap(), "{request}").unwrap();
    }
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    let answers = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    answers.map(Result::unwrap).collect()
}

#[test]
fn a_durable_object_put_through_a_pipe_outlives_its_killed_server() {
    let (_turn, folder) = (take_turn(), tempfile::tempdir().unwrap());
    let config =
        "[[world_server]]\nlisten = '127.0.0.1:0'\nfeed = '127.0.0.1:0'\nadmin = '127.0.0.1:0'\n";
    std::fs::write(folder.path().join("myriad.toml"), config).unwrap();
    let start = || {
        let mut command = myriad("world-server --stop-with-stdin --log=warn --config myriad.toml");
        let (process, line) = Process::start(command.current_dir(folder.path()));
        let server: Value = serde_json::from_str(&line).unwrap();
        let absent = json!({"op": "get", "id": 1});
        eventually(|| {
            (pipe(&server, std::slice::from_ref(&absent)) == [json!({"object": null})])
                .then_some(())
        });
        (process, server)
    };
    let put = |id: u32, durable: bool| json!({"op": "put", "id": id, "position": [10 + id, 1, 20], "shape": {"sphere": 0.5}, "durable": durable});
    let within = json!({"op": "within", "center": [12, 1, 20], "radius": 9});
    let ray =
        json!({"op": "raycast", "origin": [0, 1, 20], "direction": [1, 0, 0], "max_distance": 200});

    let (mut process, server) = start();
    let answers = pipe(
        &server,
        &[put(7, true), put(6, false), within.clone(), ray.clone()],
    );
    let (ok, hit) = (
        json!({"ok": true}),
        json!({"hit": {"id": 6, "distance": 15.5}}),
    );
    assert_eq!(answers, [ok.clone(), ok, json!({"ids": [6, 7]}), hit]);

    let mut chest = put(80, true);
    (chest["audience"], chest["server_data"]) = (json!({"group": 3}), json!("gold"));
    chest["position"][2] = json!(90);
    let mut door = put(81, true);
    (door["blocking"], door["position"][2]) = (json!(true), json!(90));
    pipe(&server, &[chest.clone(), door]);

    process.stop(Signal::KILL);
    let (_process, server) = start();
    let hit = json!({"hit": {"id": 7, "distance": 16.5}});
    assert_eq!(pipe(&server, &[within, ray]), [json!({"ids": [7]}), hit]);
    let stored = &pipe(&server, &[json!({"op": "get", "id": 80})])[0]["object"];
    for key in ["audience", "server_data"] {
        assert_eq!(stored[key], chest[key]);
    }
    assert_eq!(stored["blocking"], false);
    let door = &pipe(&server, &[json!({"op": "get", "id": 81})])[0]["object"];
    assert_eq!(door["blocking"], true);
}
