//! Every key is replaced while people play.

use myriad_fleet::http::admin::OperatorClient;
use myriad_net::tls::Role;

use super::{Cluster, ROLES};

impl Cluster {
    fn rotate_everything(&self, step: &str) {
        for key in ["ca", "token", "ticket", "studio"] {
            self.keys(&format!("rotate keys {key} {step} --days 10"));
        }
    }

    /// Copies these roles' folders to their hosts, and waits until the servers use them.
    fn distribute(&mut self, roles: &[Role]) {
        let copied = Vec::from_iter(roles.iter().map(|&role| (role, self.copy_keys(role))));
        self.play_until(|cluster| {
            copied.iter().all(|(role, fingerprint)| {
                let admin = cluster.server(*role).address("admin");
                let admin = OperatorClient::new(admin, &cluster.operator()).unwrap();
                let report = cluster.runtime.block_on(admin.status()).unwrap();
                report.keys.as_ref() == Some(fingerprint)
            })
        });
    }

    fn days_left(&self) -> f64 {
        let name = "myriad_certificate_expiry_timestamp_seconds{certificate=\"own\"}";
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_secs_f64();
        ((self.metric(Role::Relay, name) - now) / 86_400.0).round()
    }
}

#[test]
fn all_keys_change_one_host_at_a_time_and_nobody_is_disconnected() {
    let mut cluster = Cluster::start();
    cluster.add_player();
    assert_eq!(cluster.days_left(), 365.0);

    cluster.rotate_everything("add");
    cluster.copy_keys(Role::Operator);
    cluster.distribute(&ROLES);
    let outdated = cluster.operator();

    // Each host that signs or seals goes ahead of the one that must accept it.
    cluster.rotate_everything("switch");
    for roles in [
        &[Role::JoinServer][..],
        &[Role::PlayerServer, Role::WorldServer],
    ] {
        cluster.distribute(roles);
        cluster.add_player();
    }
    cluster.copy_keys(Role::Operator);
    cluster.distribute(&[Role::Relay]);
    let list = |cluster: &Cluster| {
        cluster
            .runtime
            .block_on(cluster.join_as(&outdated).player_servers())
    };
    assert!(list(&cluster).is_ok());

    cluster.rotate_everything("retire");
    cluster.distribute(&ROLES);
    cluster.add_player();
    assert!(list(&cluster).is_err());
    assert_eq!(cluster.days_left(), 10.0);
}
