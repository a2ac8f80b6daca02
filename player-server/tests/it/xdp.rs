use myriad_net::testbed::Testbed;
use myriad_net::thread::allowed_cpus;
use myriad_net::udp::XdpOptions;
use myriad_proto::session::DisconnectReason;

use crate::harness::{Count, Server, until};

const QUEUES: usize = 3;

/// The CPUs that this process's threads of that name may run on.
fn affinities(name: &str) -> Vec<String> {
    let tasks = std::fs::read_dir("/proc/self/task").unwrap();
    let statuses =
        tasks.filter_map(|task| std::fs::read_to_string(task.ok()?.path().join("status")).ok());
    let field = |status: &str, key| {
        Some(
            status
                .lines()
                .find_map(|line| line.strip_prefix(key))?
                .trim()
                .to_owned(),
        )
    };
    statuses
        .filter(|status| field(status, "Name:").as_deref() == Some(name))
        .filter_map(|status| field(&status, "Cpus_allowed_list:"))
        .collect()
}

#[tokio::test]
#[ignore = "needs root"]
async fn players_live_on_their_own_queues_and_play_on_when_their_packets_change_queue() {
    let testbed = Testbed::new(1, QUEUES).unwrap();
    let end = &testbed.links[0].server;
    testbed.servers.enter().unwrap();
    let server = Server::start(|options| {
        (options.listen, options.login) = ((end.v4, 0).into(), (end.v4, 0).into());
        options.xdp = Some(XdpOptions::new(&end.interface));
    });
    testbed.clients.enter().unwrap();

    let mut players = Vec::new();
    for id in 1..=40 {
        players.push(server.join(id).await);
    }
    until(|| {
        server
            .handle
            .statistics()
            .total(|worker| worker.players as u64)
            == 40
    })
    .await;
    let settled = server.handle.statistics();
    assert_eq!(settled.workers.len(), QUEUES);
    assert!(
        settled
            .workers
            .iter()
            .all(|worker| worker.players > 0 && worker.forwarded == 0)
    );
    let cpus = allowed_cpus().unwrap();
    assert!(affinities("myriad-worker-2").contains(&cpus[2 % cpus.len()].to_string()));

    // Two new ports in three hash to another queue.
    for player in &mut players[..20] {
        player.change_port();
        player.play(2).await;
    }
    until(|| {
        server
            .handle
            .statistics()
            .total(|worker| worker.core.address_changes)
            == 20
    })
    .await;
    let moved = server.handle.statistics();
    assert!(moved.total(|worker| worker.forwarded) > 0);
    assert_eq!(
        moved.total(|worker| worker.sent.sent),
        0,
        "a reply went through the kernel"
    );

    let leaver = &mut players[0];
    leaver.quic.close(DisconnectReason::Left.code().into(), b"");
    until(|| {
        leaver.frame(&Count::default());
        server
            .handle
            .statistics()
            .filter
            .unwrap()
            .unknown_connection
            > 0
    })
    .await;
}
