use myriad_proto::{CellId, Epoch};

use super::*;

fn error(text: &str) -> String {
    let fault = Config::parse(text, Path::new("")).unwrap_err();
    ConfigError::new(Path::new("f"), text, fault).to_string()
}

#[track_caller]
fn assert_refused(text: &str, start: &str) {
    let error = error(text);
    assert!(error.starts_with(start), "{error}");
}

#[test]
fn an_empty_file_is_one_server_of_each_role_on_loopback() {
    let config = Config::parse("", Path::new("")).unwrap();
    let names: Vec<_> = config.servers().map(|server| server.to_string()).collect();
    assert_eq!(
        names,
        [
            "join-server 0",
            "world-server 0",
            "relay 0",
            "player-server 0"
        ]
    );
    for server in config.servers() {
        let addresses = server.listeners().into_iter().map(|(.., address)| address);
        assert!(
            addresses
                .chain([server.admin()])
                .all(|address| address.ip().is_loopback())
        );
    }
}

#[test]
fn a_bad_value_is_named_with_its_key_and_line() {
    assert_refused(
        "\n[world]\ntick_hz = 500",
        "f:3: world.tick_hz: the tick rate must be from 10",
    );
    assert_refused(
        "[world]\n\ntickhz = 50",
        "f:3: world.tickhz: unknown field `tickhz`",
    );
    assert_refused(
        "[world]\ncells = '0x2'",
        "f:2: world.cells: give columns and rows",
    );
    assert_refused(
        "[world]\ncells = '200x1'",
        "f:2: world.cells: a world is at most",
    );
    assert_refused(
        "[world]\nseed = 1\ncell_metres = 1",
        "f:3: world.cell_metres: a cell is at",
    );
    assert_refused("[level]\nup = 'z'\nscale = 0", "f:3: level.scale: ");
    assert_refused("[view]\nmid_hz = 20\nfar_hz = 0", "f:3: view.far_hz: ");
    assert_refused(
        "[netcode]\nrewind_cap_ms = 2000",
        "f:2: netcode.rewind_cap_ms: 2000 ms is further",
    );
    assert_refused(
        "[[relay]]\nparent = 1",
        "f:2: relay[0].parent: no relay has id 1",
    );
    assert_refused(
        "[[relay]]\nparent = 0\nfeed = '[::1]:1'",
        "f:2: relay[0].parent: the relays' parents form",
    );
    assert_refused(
        "[[relay]]\n[[relay]]\nlisten = 7",
        "f:3: relay[1].listen: invalid type",
    );
    assert_refused(
        "[[player_server]]\nworkers = 0",
        "f:2: player_server[0].workers: must be from 1",
    );
    assert_refused(
        "[[player_server]]\nio = 'xdp'",
        "f:2: player_server[0].io: XDP needs `interface`",
    );
    assert_refused("[world]\nseed = 1\n[world", "f:3: ");
}

#[test]
fn servers_may_not_share_an_id_or_a_port_on_one_host() {
    assert_refused(
        "[[relay]]\n[[relay]]",
        "f:2: relay[1].id: relay[0] also has id 0",
    );
    assert_refused(
        "[[relay]]\n[[relay]]\nid = 1",
        "f:2: relay[1].listen: 127.0.0.1:7730 is also",
    );
    let two_hosts = "cluster.keys = 'keys'
         relay = [{listen = '192.0.2.1:7730'}, {id = 1, listen = '192.0.2.2:7730'}]";
    assert!(Config::parse(two_hosts, Path::new("")).is_ok());
}

#[test]
fn nothing_leaves_loopback_without_credentials_or_an_address_to_give_out() {
    let open = "[[join_server]]\nlisten = '0.0.0.0:80'\n";
    assert!(error(open).starts_with("f:2: join_server[0].listen: 0.0.0.0:80 is off loopback"));
    assert!(error(&format!("{open}[cluster]\nkeys = 'keys'")).contains("set `advertise`"));
    assert_refused(
        "[[relay]]\nadmin = '192.0.2.1:80'",
        "f:2: relay[0].admin: 192.0.2.1:80 is off loopback",
    );
}

#[test]
fn files_are_found_beside_the_configuration() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("myriad.toml");
    std::fs::write(
        &path,
        "\u{feff}cluster.keys = 'keys'\r\nworld.level = 'a.glb'",
    )
    .unwrap();
    let config = Config::load(&path).unwrap();
    assert_eq!(config.cluster.keys, Some(folder.path().join("keys")));
    assert_eq!(config.world.level, Some(folder.path().join("a.glb")));
}

#[test]
fn cells_go_where_they_are_listed_or_else_evenly() {
    let text = |first: &str, second: &str| {
        let ports = "listen = '127.0.0.1:0'\nfeed = '127.0.0.1:0'\nadmin = '127.0.0.1:0'";
        format!(
            "world.cells = '2x2'\n[[world_server]]\nid = 7\nepoch = 3\n{first}
             [[world_server]]\n{second}\n{ports}"
        )
    };
    let cells_of_seven = |text: String| {
        let config = Config::parse(&text, Path::new("")).unwrap();
        let ownership = config
            .ownership(&config.world_plan().grid().unwrap())
            .unwrap();
        ownership.cells_of(ServerId(7)).collect::<Vec<_>>()
    };
    let owned = |cell| (CellId(cell), Epoch(3));
    assert_eq!(cells_of_seven(text("", "")), [owned(2), owned(3)]);
    assert_eq!(
        cells_of_seven(text("cells = [1]", "cells = [0, 2, 3]")),
        [owned(1)]
    );
    assert_refused(
        &text("cells = [1]", ""),
        "f:6: world_server[1].cells: cell 0 has no world server",
    );
    assert_refused(
        &text("cells = [1]", "cells = [1]"),
        "f:7: world_server[1].cells: cell 1 is given",
    );
    assert_refused(
        &text("cells = [4]", "cells = [1]"),
        "f:5: world_server[0].cells: there is no cell 4",
    );
}

fn overridden(text: &str, variables: &[(&str, &str)]) -> Result<Config, String> {
    let variables = variables
        .iter()
        .map(|&(name, value)| (name.into(), value.into()));
    Config::overridden(Path::new("f"), text, &overrides::among(variables))
        .map_err(|error| error.to_string())
}

#[test]
fn the_environment_sets_adds_and_removes_keys() {
    let file = "[world]\ntick_hz = 50\nseed = 4\nhistory_ms = 'bad'\n[[relay]]\ncapacity = 9";
    let config = overridden(
        file,
        &[
            ("MYRIAD_RELAY__1__LISTEN", "[::1]:9"),
            ("MYRIAD_RELAY__1__ADMIN", "127.0.0.1:9"),
            ("MYRIAD_RELAY__1__ID", "5"),
            ("MYRIAD_RELAY__0__ADVERTISE", "10.0.0.5"),
            ("MYRIAD_WORLD__TICK_HZ", "60"),
            ("MYRIAD_WORLD__CELLS", "2x3"),
            ("MYRIAD_WORLD__HISTORY_MS", ""),
            ("MYRIAD_VIEW__FOG_OF_WAR", "true"),
            ("MYRIAD_PLAYER_SERVER__0__CPUS", "[1, 2]"),
            ("MYRIAD_PLAYER_SERVER__0__INTERFACE", "'7'"),
            ("MYRIAD_JOIN_PORT", "tcp://10.0.0.1:7700"),
        ],
    )
    .unwrap();
    let (world, relays, player) = (&config.world, &config.relay, &config.player_server[0]);
    assert_eq!(
        (world.tick_hz.hz(), world.seed, world.history_ms),
        (60, 4, 1000)
    );
    assert_eq!((world.cells.rows, config.view.fog_of_war), (3, true));
    assert_eq!(
        (relays[0].capacity, relays[0].advertise),
        (9, Some([10, 0, 0, 5].into()))
    );
    assert_eq!(
        (relays[1].id.0, relays[1].listen.to_string()),
        (5, "[::1]:9".into())
    );
    assert_eq!(
        (&*player.cpus, player.interface.as_deref()),
        (&[1, 2][..], Some("7"))
    );
}

#[test]
fn an_error_names_the_variable_or_the_line_that_caused_it() {
    let file = "[netcode]\nrewind_cap_ms = 350\n[world]\ntick_hz = 50";
    for (variable, value, rest) in [
        (
            "MYRIAD_WORLD__TICK_HZ",
            "500",
            "world.tick_hz: the tick rate",
        ),
        (
            "MYRIAD_WORLD__TICK_HZ",
            "fast",
            "world.tick_hz: invalid type",
        ),
        ("MYRIAD_WORLD__TICKHZ", "50", "world.tickhz: unknown field"),
        ("MYRIAD_WROLD__SEED", "1", "wrold: unknown field"),
        (
            "MYRIAD_WORLD__TICK_HZ__X",
            "1",
            "world.tick_hz.x: what comes before",
        ),
        (
            "MYRIAD_RELAY__2__ID",
            "1",
            "relay[2].id: positions count from 0",
        ),
        ("MYRIAD_RELAY__ID", "1", "relay: invalid type"),
        (
            "MYRIAD_RELAY__0__CAPACITY",
            "0",
            "relay[0].capacity: must be from 1",
        ),
    ] {
        let error =
            overridden(file, &[("MYRIAD_VIEW__MID_HZ", "9"), (variable, value)]).unwrap_err();
        assert!(error.starts_with(&format!("{variable}: {rest}")), "{error}");
    }
    let history = [("MYRIAD_WORLD__HISTORY_MS", "200")];
    let clash = overridden(file, &history).unwrap_err();
    assert!(clash.starts_with("f:2: netcode.rewind_cap_ms: "), "{clash}");
    assert!(clash.ends_with("(the environment sets MYRIAD_WORLD__HISTORY_MS)"));
    let own = overridden("\n[world]\nseed = -1", &history).unwrap_err();
    assert!(
        own.starts_with("f:3: world.seed: ") && !own.contains("MYRIAD"),
        "{own}"
    );
}

#[test]
fn a_character_that_only_looks_right_is_named() {
    for (line, cause) in [
        ("level\u{a0}= \"a.obj\"", "no-break"),
        ("level = “a.obj”", "curly quotes"),
        ("\u{200b}seed = 1", "invisible"),
        ("origin = [–5, 0]", "type a minus"),
        (r#"level = "maps\dust.obj""#, "write paths with /"),
        (r#"level = "maps\town.obj""#, "write paths with /"),
    ] {
        let error = overridden(&format!("[world] # “ours”\r\n{line}\r\n"), &[]).unwrap_err();
        assert!(
            error.starts_with("f:2: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_url_file_from_windows_holds_the_same_url() {
    let (folder, url) = (
        tempfile::tempdir().unwrap(),
        "postgres://myriad@127.0.0.1/game",
    );
    let saved = format!("\u{feff}{url}\r\n");
    let utf16 = Vec::from_iter(saved.encode_utf16().flat_map(u16::to_le_bytes));
    for bytes in [saved.into_bytes(), utf16] {
        std::fs::write(folder.path().join("url"), bytes).unwrap();
        let config = Config::parse("storage.postgres_file = 'url'", folder.path()).unwrap();
        let table = toml::Table::try_from(&config.storage).unwrap();
        assert_eq!(table["postgres"].as_str(), Some(url));
    }
}
