//! A bulletin's way through the relay: to the viewers whose tickets name its audience.

use myriad_proto::snapshot::link::{Bulletin, BulletinsHeader, LinkError, LinkId};
use myriad_proto::ticket::Claims;
use myriad_proto::{Audience, WorldTime};

use super::Relay;
use crate::Address;
use crate::audiences::Listener;

impl<A: Address> Relay<A> {
    /// Takes a message of bulletins. It joins no round, so nobody waits for a distant cell.
    pub(super) fn handle_bulletins(
        &mut self,
        now: WorldTime,
        link: LinkId,
        message: &[u8],
    ) -> Result<(), LinkError> {
        let (header, mut rest) = BulletinsHeader::read(message)?;
        if !self.catalogue.sources.accept_bulletins(link, header) {
            self.counters.stale_frames += 1;
            return Ok(());
        }
        let mut outcome = Ok(());
        while outcome.is_ok() && !rest.is_empty() {
            outcome = Bulletin::read(&mut rest).map(|bulletin| {
                self.children.post(header, &bulletin);
                for index in self.audiences.viewers(bulletin.audience) {
                    self.viewers[index].hand(now, &bulletin, &mut self.counters);
                }
            });
        }
        self.children.finish_bulletins();
        outcome
    }

    /// Gives a viewer the claims of a newer ticket, and moves it to the group that they name.
    pub(super) fn renew(&mut self, index: usize, claims: Claims) {
        let before = std::mem::replace(&mut self.viewers[index].claims, claims).group;
        if before != claims.group {
            let (listener, sources) = (Listener::Viewer(index as u32), &mut self.catalogue.sources);
            if let Some(left) = before {
                (self.audiences).leave(Audience::Group(left), listener, sources);
            }
            if let Some(joined) = claims.group {
                (self.audiences).join(Audience::Group(joined), listener, sources);
            }
        }
    }
}
