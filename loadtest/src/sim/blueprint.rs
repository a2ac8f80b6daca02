//! What each server's core is made from, at the start and after a crash.

use std::sync::Arc;

use myriad_fleet::Ownership;
use myriad_game::{Game, Setup};
use myriad_player_server::{Gate, Settings, Worker};
use myriad_proto::packet::Secret;
use myriad_proto::snapshot::{Tiling, ViewSettings, link};
use myriad_proto::ticket::{RelayEntry, SiteId};
use myriad_proto::token::{BootId, Verifier};
use myriad_proto::{ServerId, Visibility, WorldTime};
use myriad_relay::{Relay, RelayConfig};
use myriad_world_db::{Router, RouterConfig};
use myriad_world_server::{WorldConfig, WorldServer};
use rand::Rng;

use super::SimError;
use super::disk::Process;
use super::hosts::{Gateway, Mailbox, Node, OTHER_RELAYS, PlayerHost, RelayHost, WorldHost};
use crate::every_tile::every_tile;
use crate::{Load, World};

pub(crate) struct Blueprint<G> {
    pub(super) secret: Secret,
    pub(crate) ownership: Ownership,
    setup: Arc<Setup<G>>,
    tiling: Tiling,
    view: ViewSettings,
    visibility: Arc<Visibility>,
    level_seed: Option<u64>,
    world_servers: u16,
    relays: u16,
    /// Whether some players' relays are left out, and world servers encode for them all the same.
    has_other_relays: bool,
}

impl<G: Game> Blueprint<G> {
    pub(super) fn new(
        setup: &Arc<Setup<G>>,
        world: &World,
        load: &Load,
        view: ViewSettings,
        secret: Secret,
    ) -> Result<Self, SimError> {
        let tiling = Tiling::new(world.grid, load.tick_rate(), view)?;
        let visibility = (view.fog_of_war).then(|| world.level.visibility(&tiling));
        let owners = Vec::from_iter((0..load.world_servers).map(ServerId));
        Ok(Self {
            secret,
            ownership: Ownership::spread(&world.grid, &owners)?,
            setup: setup.clone(),
            tiling,
            view,
            visibility: Arc::new(visibility.transpose()?.unwrap_or_default()),
            level_seed: world.seed,
            world_servers: load.world_servers,
            relays: load.relays,
            has_other_relays: load.viewers() < load.players,
        })
    }

    pub(super) fn world(
        &self,
        now: WorldTime,
        id: ServerId,
        process: Process,
    ) -> Result<WorldHost, SimError> {
        let mut config = WorldConfig::new(id, *self.tiling.grid(), self.tiling.rate());
        config.storage = true;
        let mut server = WorldServer::new(config, now)?.with_view(self.view)?;
        for (cell, epoch) in self.ownership.cells_of(id) {
            server.assign(now, cell, epoch)?;
        }
        if self.has_other_relays {
            let cells = self.ownership.cells_of(id).map(|(cell, _)| cell);
            for message in every_tile(&self.tiling, cells) {
                let taken = server.feed().handle_message(OTHER_RELAYS, &message);
                taken.map_err(SimError::Tiles)?;
            }
        }
        Ok(WorldHost::new(server, process))
    }

    pub(super) fn relay(&self, id: ServerId, rng: &mut impl Rng) -> RelayHost {
        let boot = Secret(rng.random());
        let mut config = RelayConfig::new(id, self.secret.clone(), boot, self.tiling);
        config.visibility.clone_from(&self.visibility);
        let (mut core, mailbox) = (Relay::new(config), Mailbox::default());
        (0..self.world_servers).for_each(|source| self.connect_source(&mut core, source));
        RelayHost { core, mailbox }
    }

    pub(super) fn connect_source(&self, relay: &mut Relay, source: u16) {
        let cells = self.ownership.cells_of(ServerId(source));
        relay.connect_source(link::LinkId(source.into()), cells.map(|(cell, _)| cell));
    }

    pub(super) fn player(
        &self,
        id: ServerId,
        (boot, started): (BootId, WorldTime),
        rng: &mut impl Rng,
    ) -> Result<PlayerHost<G>, SimError> {
        let mut settings = Settings::new(id, *self.tiling.grid(), self.tiling.rate());
        let entry = |id| RelayEntry {
            id: ServerId(id),
            site: SiteId(0),
            address: Node::Relay(id.into()).address(),
        };
        (settings.view, settings.level_seed) = (self.view, self.level_seed);
        settings.relays = (0..self.relays).map(entry).collect();
        settings.audits = true;
        let tokens = Verifier::new(&self.secret);
        let gate = Gate::new(&settings, &self.setup, tokens, boot, id.0);
        let mut core = Worker::new(settings, self.setup.clone(), &self.secret, rng.random())?;
        self.inform(core.router());
        Ok(PlayerHost {
            core,
            gate,
            boot,
            started,
            is_draining: false,
            mailbox: Mailbox::default(),
        })
    }

    pub(super) fn gateway(&self) -> Result<Gateway, SimError> {
        let (grid, rate) = (*self.tiling.grid(), self.tiling.rate());
        let mut router = Router::new(RouterConfig::new(ServerId(u16::MAX), 1, grid, rate))?;
        self.inform(&mut router);
        (0..self.world_servers).for_each(|server| router.want_link(ServerId(server)));
        let mailbox = Mailbox::default();
        Ok(Gateway { router, mailbox })
    }

    /// Tells a router who owns each cell.
    pub(super) fn inform(&self, router: &mut Router) {
        for (cell, owner) in self.ownership.iter() {
            router.set_owner(cell, owner.server, owner.epoch);
        }
    }
}
