//! A real world server, fed by a real router with poses from a script in place of players.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::fields::Fields;
use myriad_proto::glam::Vec3;
use myriad_proto::snapshot::link::{MAX_CHANGES, Subscriptions};
use myriad_proto::snapshot::{Tier, TileId, Tiling};
use myriad_proto::{
    EntityId, Epoch, Grid, GroupId, Hitbox, Layers, Pose, Position, Rig, ServerId, Solid, Stance,
    WorldTime,
};
use myriad_world_db::{GameData, LinkId, Presence, Router, RouterConfig};
use myriad_world_server::{WorldConfig, WorldServer, feed};

use crate::Trace;

const SERVER: ServerId = ServerId(0);
const EPOCH: Epoch = Epoch(1);

myriad_proto::fields! {
    /// What a small shooter shows of a player beside its pose.
    pub(crate) struct Shallow {
        1 => pub(crate) health: u8,
        2 => pub(crate) weapon: u8,
    }
}

/// A standing body.
pub(crate) fn rig() -> Rig {
    let body = Hitbox::new("body", Solid::capsule(Vec3::Y * 0.3, Vec3::Y * 1.5, 0.3));
    Rig::new([Stance::new(Layers::DEFAULT, [body])]).expect("one small capsule is a rig")
}

/// A copy of the trace, moved to a place of its own. It bounces off the edges of the grid.
pub(crate) fn spread(trace: &Trace, grid: &Grid, copy: u64, elapsed: Duration) -> Pose {
    let place = |at: i32, cells: u32, stride: u64| {
        let width = i64::from(grid.cell_mm()) * i64::from(cells);
        let shift = ((copy.wrapping_mul(stride) >> 32) * 2 * width as u64) >> 32;
        ((i64::from(at) + shift as i64).rem_euclid(2 * width) - width).abs() as i32
    };
    let mut pose = trace.pose(copy, elapsed);
    let Position { x, z, .. } = &mut pose.position;
    *x = grid.origin().x + place(*x, grid.columns(), 0xc13f_a9a9_02a6_328f);
    *z = grid.origin().z + place(*z, grid.rows(), 0x91e1_0da5_c79e_7b1d);
    pose
}

pub(crate) struct Puppets {
    pub(crate) server: WorldServer,
    pub(crate) router: Router,
    pub(crate) groups: BTreeMap<EntityId, GroupId>,
    /// A puppet whose group hears nothing of it, not even that it leaves.
    pub(crate) muted: Option<u64>,
    link: LinkId,
    presences: Vec<Option<Presence>>,
}

impl Puppets {
    /// One server that owns every cell. Puppets' ids count from zero.
    pub(crate) fn new(now: WorldTime, tiling: &Tiling, puppets: usize) -> Self {
        Self::owning(now, tiling, puppets, EPOCH)
    }

    /// The same, with the cells at `epoch`.
    pub(crate) fn owning(now: WorldTime, tiling: &Tiling, puppets: usize, epoch: Epoch) -> Self {
        const VALID: &str = "a tiling's grid, rate and settings are valid";
        let (grid, rate) = (*tiling.grid(), tiling.rate());
        let server = WorldServer::new(WorldConfig::new(SERVER, grid, rate), now).expect(VALID);
        let mut server = server.with_view(*tiling.settings()).expect(VALID);
        let mut config = RouterConfig::new(SERVER, 1, grid, rate);
        let schema = Shallow::schema().expect("its ids rise");
        config.game = Some(Arc::new(GameData { schema, rig: rig() }));
        let mut router = Router::new(config).expect(VALID);
        for cell in grid.cells() {
            server.assign(now, cell, epoch).expect(VALID);
            router.set_owner(cell, SERVER, epoch);
        }
        router.link_up(SERVER);
        Self {
            link: server.open_link(),
            server,
            router,
            groups: BTreeMap::new(),
            muted: None,
            presences: (0..puppets).map(|_| None).collect(),
        }
    }

    /// Publishes each puppet that `script` gives a pose, and withdraws the others. Everyone's
    /// fields change every few seconds.
    pub(crate) fn publish(&mut self, now: WorldTime, script: impl Fn(u64) -> Option<Pose>) {
        for (id, presence) in (0..).zip(&mut self.presences) {
            if let Some(pose) = script(id) {
                let presence = presence.get_or_insert_with(|| Presence::new(EntityId(id), EPOCH));
                let fields = Self::fields(id, now);
                let fields = [fields.health, fields.weapon];
                let published = self.router.publish(now, presence, now, pose, &fields);
                published.expect("the fields fit the schema");
                let group = self.groups.get(&EntityId(id)).copied();
                if self.muted != Some(id) {
                    (self.router).publish_to_group(presence, group, now, pose, &fields);
                }
            } else if let Some(presence) = presence.take() {
                self.router.withdraw(now, presence);
            }
        }
    }

    pub(crate) const fn fields(id: u64, time: WorldTime) -> Shallow {
        Shallow {
            health: 100 - ((time.0 / 1000 + id * 37) / 4000 % 5) as u8 * 20,
            weapon: (id % 7) as u8,
        }
    }

    /// Subscribes a link to every tile of every tier.
    pub(crate) fn want_everything(&mut self, tiling: &Tiling) {
        let every_tile = Tier::ALL.into_iter().flat_map(|tier| {
            let [columns, rows] = tiling.extent(tier);
            (0..rows).flat_map(move |z| (0..columns).map(move |x| (TileId { tier, x, z }, true)))
        });
        for changes in every_tile.collect::<Vec<_>>().chunks(MAX_CHANGES) {
            let (tiling, changes) = (tiling.fingerprint(), changes.to_vec());
            let message = Subscriptions::of_tiles(tiling, changes).to_bytes();
            let handled = self.server.feed().handle_message(feed::LinkId(0), &message);
            handled.expect("the tiles are the tiling's own");
        }
    }

    /// Carries batches both ways between the router and the server.
    pub(crate) fn exchange(&mut self, now: WorldTime) {
        while let Some((_, batch)) = self.router.poll_transmit(now) {
            let handled = self.server.handle_message(now, self.link, &batch);
            handled.expect("a router's batches are well formed");
            self.router.recycle(batch);
        }
        while let Some((_, batch)) = self.server.poll_transmit() {
            let handled = self.router.handle_message(now, SERVER, &batch);
            handled.expect("a server's batches are well formed");
        }
    }
}
