//! The world server's core: a database node whose closed frames go to the feed.

use myriad_proto::snapshot::{SettingsError, Tiling, ViewSettings};
use myriad_proto::{CellId, Epoch, ServerId, WorldTime};
use myriad_world_db::{
    Error, LinkId, Malformed, Node, NodeCounters, NodeLoad, StorageAnswer, StorageFailure,
    StorageJob,
};

use crate::WorldConfig;
use crate::feed::Feed;

/// A world server with no socket, clock or thread.
pub struct WorldServer {
    node: Node,
    feed: Feed,
}

impl WorldServer {
    /// A server that owns no cell yet, with the default view settings.
    pub fn new(config: WorldConfig, now: WorldTime) -> Result<Self, Error> {
        let tiling = Tiling::new(config.grid, config.rate, ViewSettings::default());
        let feed = Feed::new(tiling.expect("the defaults are in range"));
        let node = Node::new(config, now)?;
        Ok(Self { node, feed })
    }

    /// With other view settings, which its relays must share.
    pub fn with_view(self, settings: ViewSettings) -> Result<Self, SettingsError> {
        let tiling = self.feed.tiling();
        let feed = Feed::new(Tiling::new(*tiling.grid(), tiling.rate(), settings)?);
        Ok(Self { feed, ..self })
    }

    /// Where relays' messages go in, and their frames come out.
    pub fn feed(&mut self) -> &mut Feed {
        &mut self.feed
    }

    /// Makes it the owner of `cell`, unless it knows of a higher epoch.
    pub fn assign(&mut self, now: WorldTime, cell: CellId, epoch: Epoch) -> Result<(), Error> {
        self.node.assign(now, cell, epoch)
    }

    /// The same, for a cell whose last owner is still running: see [`Node::inherit`].
    pub fn inherit(
        &mut self,
        now: WorldTime,
        cell: CellId,
        epoch: Epoch,
        from: ServerId,
    ) -> Result<(), Error> {
        self.node.inherit(now, cell, epoch, from)
    }

    /// The next job for storage, unless one is under way.
    pub fn poll_storage(&mut self, now: WorldTime) -> Option<StorageJob> {
        self.node.poll_storage(now)
    }

    /// Takes the result of that job.
    pub fn handle_storage(
        &mut self,
        now: WorldTime,
        result: Result<StorageAnswer, StorageFailure>,
    ) {
        self.node.handle_storage(now, result);
    }

    /// Gives up `cell`.
    pub fn release(&mut self, cell: CellId) {
        self.node.release(cell);
    }

    /// Takes word that its cells were its own at `as_of`: see [`Node::confirm`].
    pub fn confirm(&mut self, now: WorldTime, as_of: WorldTime) {
        self.node.confirm(now, as_of);
    }

    /// Starts a reliable, ordered link from one [`Router`](myriad_world_db::Router).
    pub fn open_link(&mut self) -> LinkId {
        self.node.open_link()
    }

    /// See [`Node::bar_from_stashes`].
    pub(crate) fn bar_from_stashes(&mut self, link: LinkId) {
        self.node.bar_from_stashes(link);
    }

    /// Ends a link. Its players vanish half a second later, unless another link takes them on.
    pub fn close_link(&mut self, now: WorldTime, link: LinkId) {
        self.node.close_link(now, link);
    }

    /// Takes one batch from a router. After an error the link is closed.
    pub fn handle_message(
        &mut self,
        now: WorldTime,
        link: LinkId,
        batch: &[u8],
    ) -> Result<(), Malformed> {
        self.node.handle_message(now, link, batch)
    }

    /// While a link is paused its batch is held back. When that has grown to 8 MiB, the link's
    /// calls, and events for its players, are turned away.
    pub fn set_paused(&mut self, link: LinkId, paused: bool) {
        self.node.set_paused(link, paused);
    }

    /// The next batch for a router.
    pub fn poll_transmit(&mut self) -> Option<(LinkId, Vec<u8>)> {
        self.node.poll_transmit()
    }

    /// Closes and publishes the frames that are due.
    pub fn advance(&mut self, now: WorldTime) {
        self.node.advance(now, |frame| self.feed.publish(&frame));
    }

    /// When [`WorldServer::advance`] next has work.
    pub fn next_deadline(&self) -> WorldTime {
        self.node.next_deadline()
    }

    /// The database's totals.
    pub fn counters(&self) -> NodeCounters {
        self.node.counters()
    }

    /// What the database holds.
    pub fn load(&self) -> NodeLoad {
        self.node.load()
    }

    /// The database, to read its newest frames.
    pub fn node(&self) -> &Node {
        &self.node
    }
}
