//! A load agent that has keys.

use std::net::SocketAddr;
use std::sync::Arc;

use myriad_net::tls::{Credentials, KeyFiles, Role};
use rustix::process::Signal;
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::client::ResolvesClientCert;
use tokio_rustls::rustls::sign::CertifiedKey;
use tokio_rustls::rustls::{ClientConfig, SignatureScheme};

use super::Cluster;
use crate::loadtest::Run;
use crate::process::{Process, eventually};

#[derive(Debug)]
struct NoCertificate;

impl ResolvesClientCert for NoCertificate {
    fn resolve(&self, _: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        None
    }

    fn has_certs(&self) -> bool {
        false
    }
}

fn start_agent(cluster: &Cluster) -> (Process, SocketAddr) {
    cluster.copy_keys(Role::LoadAgent);
    let (agent, line) =
        Process::start(&mut cluster.command("load-agent --listen 127.0.0.1:0 --threads 1"));
    (agent, line.trim().parse().unwrap())
}

async fn is_greeted(agent: SocketAddr, mut config: ClientConfig) -> bool {
    config.alpn_protocols = vec![b"myriad-load".to_vec()];
    let tcp = TcpStream::connect(agent).await.unwrap();
    let connector = TlsConnector::from(Arc::new(config));
    match connector.connect(agent.ip().into(), tcp).await {
        Ok(mut stream) => stream.read_u8().await.is_ok(),
        Err(_) => false,
    }
}

#[test]
fn an_agent_greets_only_an_operator() {
    let cluster = Cluster::start();
    let (_agent, address) = start_agent(&cluster);
    let config_of = |role| {
        let files = KeyFiles::read(&cluster.path(format!("hosts/{role}")), role).unwrap();
        let credentials = Credentials::new(role, files).unwrap();
        credentials.client_config(&[Role::LoadAgent])
    };
    let mut anonymous = config_of(Role::Operator);
    anonymous.client_auth_cert_resolver = Arc::new(NoCertificate);
    let callers = [
        anonymous,
        config_of(Role::PlayerServer),
        config_of(Role::LoadAgent),
        config_of(Role::Operator),
    ];
    let greeted = callers.map(|config| cluster.runtime.block_on(is_greeted(address, config)));
    assert_eq!(greeted, [false, false, false, true]);
}

#[test]
fn an_agents_bots_leave_when_its_test_is_killed() {
    let cluster = Cluster::start();
    let (mut agent, address) = start_agent(&cluster);
    let operator = cluster.join_as(&cluster.operator());
    eventually(|| {
        cluster
            .runtime
            .block_on(operator.player_servers())
            .ok()?
            .pop()
    });
    let join = cluster.server(Role::JoinServer).address("listen");
    let mut run = Run::start(&mut cluster.command(&format!(
        "loadtest --join https://{join} --agents {address} --players 3 --seconds 600"
    )));
    let await_players = |count| {
        let players = || cluster.metric(Role::WorldServer, "myriad_world_server_players{");
        eventually(|| (players() == count).then_some(()));
    };
    await_players(3.0);
    run.process.stop(Signal::KILL);
    await_players(0.0);
    assert_eq!(agent.stop(Signal::TERM), Some(0));
}
