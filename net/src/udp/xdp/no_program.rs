//! Takes the program's place in a build without the `xdp` feature. None can be loaded.

use std::net::{IpAddr, SocketAddr};

use myriad_proto::ConnectionId;

use super::xsk::Xsk;
use super::{FilterCounters, XdpError, XdpOptions};

#[derive(Debug)]
pub(super) struct Program(std::convert::Infallible);

impl Program {
    pub(super) fn load(
        _: &XdpOptions,
        _: u16,
        _: &[(IpAddr, bool)],
        _: usize,
    ) -> Result<Self, XdpError> {
        Err(XdpError::NotBuilt)
    }

    pub(super) fn attach<'a>(
        &mut self,
        _: &XdpOptions,
        _: u32,
        _: impl Iterator<Item = &'a Xsk>,
    ) -> Result<(), XdpError> {
        match self.0 {}
    }

    pub(super) fn admit(&self, _: ConnectionId) -> Result<(), XdpError> {
        match self.0 {}
    }

    pub(super) fn prefer(&self, _: ConnectionId, _: SocketAddr) {}

    pub(super) fn expel(&self, _: ConnectionId) {}

    pub(super) fn counters(&self) -> FilterCounters {
        match self.0 {}
    }
}
