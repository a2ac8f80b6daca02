//! A join server.

use myriad_fleet::http::admin::Load;
use myriad_fleet::http::join_server::{self, Handle, Options};
use myriad_net::tls::Credentials;

use super::service::Service;
use crate::config::{Config, JoinServer, millis};

pub(super) async fn start(
    config: &Config,
    credentials: Credentials,
    entry: &mut JoinServer,
) -> anyhow::Result<Box<dyn Service>> {
    let mut options = Options::new(credentials);
    options.listen = entry.listen;
    options.token_lifetime = millis(config.netcode.token_lifetime_ms);
    let handle = join_server::start(options).await?;
    entry.listen = handle.address();
    Ok(Box::new(handle))
}

impl Service for Handle {
    fn load(&self) -> Load {
        let servers = self.player_servers();
        Load {
            used: servers.iter().map(|server| server.taken).sum(),
            capacity: Some(servers.iter().map(|server| server.capacity).sum()),
            ..Load::default()
        }
    }
}
