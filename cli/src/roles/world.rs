//! A world server, which takes on and gives up cells as the fleet decides.

use std::sync::Arc;
use std::time::{Duration, Instant};

use myriad_fleet::assignment::Workload;
use myriad_fleet::http::admin::{Load, process_cpu};
use myriad_fleet::{LEASE, Membership};
use myriad_net::tls::Credentials;
use myriad_proto::{Grid, ServerId, WorldTime};
use myriad_world_server::{Handle, Layout, Options};

use super::service::{Later, Service, at_once, staffed};
use crate::config::{Config, WorldServer, millis};

/// The longest pause that surely leaves a lease alive, since it was last renewed well within the
/// second before.
const SAFE_PAUSE: Duration = LEASE.saturating_sub(Duration::from_secs(1));

/// How long the leader has to move a draining server's cells.
const MOVE_TIMEOUT: Duration = Duration::from_secs(10);

/// The weight of the latest half second in the load that is reported, so that no spike moves a cell.
const SMOOTHING: f64 = 0.15;

struct World {
    handle: Handle,
    id: ServerId,
    layout: Layout,
    membership: Arc<Membership>,
    /// When the CPU clock was last read, and what it said.
    sample: (Instant, Duration),
    busy: f64,
}

pub(super) fn start(
    config: &Config,
    credentials: Credentials,
    entry: &mut WorldServer,
    grid: Grid,
) -> anyhow::Result<Box<dyn Service>> {
    let layout = config.layout(grid);
    let first = staffed(&layout, &config.membership());
    let mut options = Options::new(entry.id, credentials, first);
    (options.listen, options.feed) = (entry.listen, entry.feed);
    options.history = millis(config.world.history_ms);
    options.view = config.view;
    options.storage = Some(config.storage.open()?);
    options.lease = config.etcd.as_ref().map(|_| SAFE_PAUSE);
    let handle = myriad_world_server::start(options)?;
    (entry.listen, entry.feed) = (handle.address(), handle.feed_address());
    Ok(Box::new(World {
        handle,
        id: entry.id,
        layout,
        membership: Arc::default(),
        sample: (Instant::now(), process_cpu()),
        busy: 0.0,
    }))
}

impl Service for World {
    fn grid(&self) -> Option<Grid> {
        Some(self.layout.grid)
    }

    fn follow(&mut self, membership: Arc<Membership>) -> Later<'_, anyhow::Result<()>> {
        let taken = self.handle.set_layout(staffed(&self.layout, &membership));
        self.membership = membership;
        at_once(taken.map_err(Into::into))
    }

    fn confirm(&self, as_of: WorldTime) {
        self.handle.confirm(as_of);
    }

    fn make_round(&mut self) -> Option<Workload> {
        let (then, cpu) = std::mem::replace(&mut self.sample, (Instant::now(), process_cpu()));
        let busy = (self.sample.1 - cpu).div_duration_f64(then.elapsed());
        self.busy += SMOOTHING * (busy.min(1.0) - self.busy);
        let busy_percent = (self.busy * 100.0).round() as u32;
        Some(Workload::new(busy_percent, self.handle.players_by_cell()))
    }

    fn is_ready(&self) -> bool {
        // Storage may have fenced it out of a cell that it was given.
        let given = self.membership.cells_of(self.id).count();
        !self.handle.is_suspended() && self.handle.cell_count() >= given
    }

    fn load(&self) -> Load {
        let served = self.handle.players_by_cell();
        let epoch_of = |&(cell, _): &_| Some((cell, self.membership.owners.get(&cell)?.epoch));
        Load {
            used: served.iter().map(|&(_, players)| players as usize).sum(),
            capacity: None,
            cells: served.iter().filter_map(epoch_of).collect(),
            players_by_cell: served,
        }
    }

    fn failed(&self) -> Later<'_, anyhow::Error> {
        match self.handle.failure() {
            Some(cause) => at_once(anyhow::anyhow!(cause)),
            None => Box::pin(std::future::pending()),
        }
    }

    fn is_drained(&self, waited: Duration, is_known: bool) -> bool {
        let mut others = self.membership.members.iter();
        let has_heir = others.any(|m| m.is_world_server() && m.id != self.id && !m.draining);
        let has_cells = self.membership.cells_of(self.id).next().is_some();
        let is_waiting = has_cells && is_known && has_heir && waited < MOVE_TIMEOUT;
        !is_waiting && !self.handle.is_handing_over()
    }
}
