//! The console's server, without a browser.

use myriad_fleet::http::admin::Scrape;
use serde_json::json;

use super::{Dev, MARKUP, get, get_json, send};
use crate::process::{Process, myriad};

fn status(url: &str, headers: &[(&str, &str)]) -> u16 {
    send("GET", url, headers, String::new()).status().as_u16()
}

#[test]
fn it_finds_a_player_and_leaves_the_world_server_once_nobody_looks() {
    let mut dev = Dev::start("--cells 2x1");
    let (api, metrics) = (format!("{}api", dev.console), dev.metrics.clone());
    let links = || {
        let text = String::from_utf8(get(&metrics).into_body().into()).unwrap();
        Scrape::from(text).sum("myriad_world_server_links")
    };
    let id = 76_561_198_000_000_001_u64;
    dev.add_player(&id.to_string(), MARKUP);
    let record = dev.play_until(|| {
        Some(get(&format!("{api}/positions/0,1")).into_body()).filter(|b| b.len() == 16)
    });
    assert_eq!(record[..8], id.to_le_bytes());
    let cell = i32::from_le_bytes(record[8..12].try_into().unwrap()) as usize / 1_000_000;
    let fleet = dev.play_until(|| {
        let fleet = get_json(&format!("{api}/fleet/0"));
        let round_trip = fleet["history"].as_array()?.last()?["round_trip"]["mean_ms"].as_f64()?;
        (round_trip > 0.0 && fleet["cells"][cell]["players"] == 1).then_some(fleet)
    });
    assert_eq!(fleet["cells"][1 - cell], json!({"owner": 0, "players": 0}));
    assert_eq!(
        get_json(&format!("{api}/identities/5,{id}")),
        json!([{"player": id.to_string(), "name": MARKUP, "server": 0}])
    );
    let watched = links();
    dev.play_until(|| (links() < watched).then_some(()));
    dev.play_until(|| (get(&format!("{api}/positions/{cell}")).body().len() == 16).then_some(()));
}

#[test]
fn on_loopback_it_answers_only_its_own_page_and_names_what_is_wrong_with_a_request() {
    let dev = Dev::start("");
    let (page, fleet) = (&dev.console, format!("{}api/fleet/0", dev.console));
    for (header, expected) in [
        (("host", "localhost:1"), 200),
        (("host", "[::1]:1"), 200),
        (("origin", page.trim_end_matches('/')), 200),
        (("host", "rebound.invalid"), 403),
        (("host", "127.0.0.1.rebound.invalid"), 403),
        (("origin", "http://127.0.0.1:1"), 403),
        (("origin", "null"), 403),
        (("sec-fetch-site", "same-site"), 403),
        (("sec-fetch-site", "cross-site"), 403),
    ] {
        assert_eq!(status(&fleet, &[header]), expected, "{header:?}");
    }
    let link = [
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-dest", "document"),
    ];
    assert_eq!([status(page, &link), status(&fleet, &link)], [200, 403]);

    let many = Vec::from_iter((0..257).map(|id| id.to_string())).join(",");
    for (path, cause) in [
        ("positions/1", "there is no cell 1"),
        ("positions/0,x", "`x` is not an id"),
        (&format!("positions/{many}"), "at most 256 cells"),
        (&format!("identities/{many}"), "at most 256 players"),
    ] {
        let (head, body) = get(&format!("{page}api/{path}")).into_parts();
        let body = String::from_utf8_lossy(&body);
        assert!(head.status == 400 && body.contains(cause), "{path}: {body}");
    }
    let tiles =
        ["1/1/1", "1/2/0", "40/0/0"].map(|tile| status(&format!("{page}api/terrain/{tile}"), &[]));
    assert_eq!(tiles, [200, 404, 404]);
}

#[test]
fn off_loopback_it_needs_a_password_and_a_password_guards_every_path() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("myriad.toml", ""),
        ("short", "hunter2\n"),
        ("good", "open:sesame, please\r\n"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    let console = |flags: &str| {
        let mut command = myriad(&format!("console --config myriad.toml {flags}"));
        command.current_dir(&folder);
        command
    };
    for (flags, cause) in [
        ("--listen 0.0.0.0:0", "--password-file"),
        ("--listen [::]:0", "--password-file"),
        ("--password-file short", "at least 16 characters"),
        ("--password-file gone", "cannot read gone"),
        (
            "--listen 127.0.0.1:0 --certificate-file gone --key-file gone",
            "certificates from gone",
        ),
    ] {
        let output = console(flags).output().unwrap();
        let error = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(2) && error.contains(cause),
            "{flags}: {error}"
        );
    }

    let (mut process, line) =
        Process::start(&mut console("--listen 127.0.0.1:0 --password-file good"));
    let page = line.split_whitespace().nth(1).unwrap();
    for path in [
        "",
        "console/main.js",
        "api/fleet/0",
        "api/positions/0",
        "api/terrain/0/0/0",
    ] {
        let refusal = get(&format!("{page}{path}"));
        assert!(
            refusal.status() == 401 && refusal.headers().contains_key("www-authenticate"),
            "{path}"
        );
    }
    // From `base64`: `me:open:sesame, please`, `me:open` and `me:`.
    let offers = [
        "Basic bWU6b3BlbjpzZXNhbWUsIHBsZWFzZQ==",
        "Basic bWU6b3Blbg==",
        "Basic bWU6",
        "Basic ?",
    ];
    let answers = offers.map(|offer| {
        status(
            page,
            &[("authorization", offer), ("host", "console.invalid")],
        )
    });
    assert_eq!(answers, [200, 401, 401, 401]);
    assert_eq!(process.stop(rustix::process::Signal::TERM), Some(0));
}
