use myriad_fleet::assignment::Workload;
use myriad_fleet::etcd::{self, Options, Registration};
use myriad_fleet::{Member, Service};
use myriad_net::tls::Role::Relay;
use myriad_proto::token::BootId;
use myriad_proto::{CellId, ServerId};

use crate::cluster::{Cluster, Kind};
use crate::within;

pub(crate) fn an_overloaded_server_loses_a_cell() {
    let mut cluster = Cluster::plan(Kind::EtcdAndPostgresql);
    cluster.start_etcd();
    let _context = cluster.runtime.enter();
    let keys = cluster.folder.path().join("keys/world-server");
    let endpoints = vec![format!("https://{}:2379", cluster.host(0))];
    let mut options = Options::new(endpoints, "/myriad".to_owned());
    (options.cells, options.ca_file) = (4, Some(keys.join("ca.pem")));
    options.identity_files = Some((keys.join("cert.pem"), keys.join("key.pem")));
    let servers = [0, 1].map(|id| {
        let address = (cluster.host(id), 1).into();
        let feed = address;
        let mut member = Member::new(ServerId(id), Service::WorldServer { address, feed }, feed);
        member.boot = BootId(id.into());
        Registration::new(options.clone(), member)
    });
    let cells_of = |id| -> Vec<CellId> {
        let membership = cluster.runtime.block_on(etcd::read(&options));
        Vec::from_iter(membership.unwrap_or_default().cells_of(ServerId(id)))
    };
    within(20, "each has two cells", || {
        cells_of(0).len() == 2 && cells_of(1).len() == 2
    });

    let crowded = cells_of(0).into_iter().map(|cell| (cell, 7000));
    servers[0].report(Workload::new(90, crowded.collect()));
    servers[1].report(Workload::new(5, Vec::new()));
    within(20, "one cell moves", || cells_of(1).len() == 3);
}

pub(crate) fn a_second_server_of_one_id_or_of_another_world_is_refused() {
    let mut cluster = Cluster::plan(Kind::EtcdAndPostgresql);
    cluster.start_etcd();
    cluster.launch((Relay, 0));
    cluster.expect_ready((Relay, 0));
    let mut twin = cluster.myriad("relay --config cluster.toml --id 0");
    for key in ["LISTEN", "ADMIN"] {
        let free = format!("{}:0", cluster.host(0));
        twin.env(format!("MYRIAD_RELAY__0__{key}"), free);
    }
    let mut stranger = cluster.myriad("relay --config cluster.toml --id 1");
    stranger.env("MYRIAD_WORLD__TICK_HZ", "30");
    let cases = [
        (twin, "twin", "another relay with id 0 is running"),
        (stranger, "stranger", "at 20 Hz, but this one has 2x1 cells"),
    ];
    let cases = cases.map(|(command, name, reason)| (cluster.spawn(command, name), name, reason));
    for (mut process, name, reason) in cases {
        assert_eq!(process.exit_status().code(), Some(1));
        let log = std::fs::read_to_string(cluster.folder.path().join(format!("{name}.log")));
        assert!(log.unwrap().contains(reason), "{name}");
    }
    cluster.expect_ready((Relay, 0));
}
