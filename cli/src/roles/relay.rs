//! A relay, which follows its cells from one world server to another.

use std::sync::Arc;
use std::time::Duration;

use myriad_fleet::Membership;
use myriad_fleet::http::admin::Load;
use myriad_net::tls::Credentials;
use myriad_proto::Grid;
use myriad_proto::snapshot::Tiling;
use myriad_relay::{Handle, Options, Source};

use super::service::{Later, Service, at_once};
use crate::config::{self, Config};

/// Long enough for every viewer to be given a ticket for another relay, and to change over.
const VIEWERS_TIMEOUT: Duration = Duration::from_secs(4);

struct Relay {
    handle: Handle,
    entry: config::Relay,
    grid: Grid,
    has_peers: bool,
}

pub(super) async fn start(
    config: &Config,
    credentials: Credentials,
    entry: &mut config::Relay,
    grid: Grid,
) -> anyhow::Result<Box<dyn Service>> {
    let tiling = Tiling::new(grid, config.world.tick_hz, config.view)?;
    let mut options = Options::new(entry.id, credentials, tiling, entry.listen, Vec::new());
    (options.children, options.max_viewers) = (entry.feed, entry.capacity);
    if config.view.fog_of_war {
        let level = config.world_plan().build()?.level;
        options.visibility = Some(Arc::new(level.visibility(&tiling)?));
    }
    let handle = myriad_relay::start(options).await?;
    (entry.listen, entry.feed) = (handle.address(), handle.children_address());
    Ok(Box::new(Relay {
        handle,
        entry: entry.clone(),
        grid,
        has_peers: false,
    }))
}

impl Service for Relay {
    fn grid(&self) -> Option<Grid> {
        Some(self.grid)
    }

    /// Takes every cell from its parent while that is up, and else each from its world server.
    fn follow(&mut self, membership: Arc<Membership>) -> Later<'_, anyhow::Result<()>> {
        let parent = self.entry.parent.and_then(|id| membership.relay_feed(id));
        let sources = match parent {
            Some(address) => {
                let cells = self.grid.cells().collect();
                vec![Source { address, cells }]
            }
            None => Vec::from_iter(membership.world_servers().map(|(id, _, address)| {
                let cells = membership.cells_of(id).collect();
                Source { address, cells }
            })),
        };
        self.handle.set_sources(sources);
        self.has_peers = membership.relays().iter().any(|r| r.id != self.entry.id);
        at_once(Ok(()))
    }

    fn load(&self) -> Load {
        Load {
            used: self.handle.status().viewers,
            capacity: Some(self.entry.capacity),
            ..Load::default()
        }
    }

    fn is_drained(&self, waited: Duration, is_known: bool) -> bool {
        let can_leave = is_known && self.has_peers;
        !can_leave || waited >= VIEWERS_TIMEOUT || self.handle.status().viewers == 0
    }
}
