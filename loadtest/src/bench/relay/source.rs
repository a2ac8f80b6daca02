//! A world server with a full cell of puppets, whose feed a relay can dial.

use std::io;
use std::net::SocketAddr;
use std::sync::atomic::Ordering;

use myriad_net::quic::{self, Links};
use myriad_net::world_time;

use super::{LOOPBACK, PLAYERS, Plan};
use crate::puppets::{Puppets, spread};

/// Returns the feed's address, and what runs the world until the plan is done.
pub(super) fn start(plan: Plan<'_>) -> io::Result<(SocketAddr, impl FnOnce() + Send)> {
    let runtime = super::runtime("world-link")?;
    let mut links = Links::new(|| {});
    let address = runtime.block_on(async {
        let endpoint = quic::cluster_server(LOOPBACK, plan.secret).map_err(io::Error::other)?;
        let address = endpoint.local_addr();
        links.listen(endpoint);
        address
    })?;
    let run = move || {
        let mut world = Puppets::new(world_time(), &plan.tiling, PLAYERS);
        while !plan.done.load(Ordering::Relaxed) {
            let (now, elapsed, grid) = (world_time(), plan.began.elapsed(), plan.tiling.grid());
            world.publish(now, |copy| Some(spread(plan.trace, grid, copy, elapsed)));
            world.serve(now, &mut links);
            std::thread::sleep(world.server.next_deadline().since(world_time()));
        }
        drop((links, runtime));
    };
    Ok((address, run))
}
