//! Which links want each group's and each owner's bulletins.

use bytes::Bytes;

use super::{Interest, Link, MESSAGE_BYTES, Publisher};
use crate::Audience;
use crate::snapshot::link::{Bulletin, BulletinsHeader};

impl Publisher {
    pub(super) fn listen(&mut self, place: u32, audience: Audience) -> Option<Interest> {
        let listeners = self.listeners.entry(audience).or_default();
        if listeners.contains(&place) {
            return None;
        }
        listeners.push(place);
        self.links[place as usize].subscriptions += 1;
        (listeners.len() == 1).then_some(Interest::Heard(audience))
    }

    pub(super) fn stop_listening(&mut self, place: u32, audience: Audience) -> Option<Interest> {
        let listeners = self.listeners.get_mut(&audience)?;
        listeners.swap_remove(listeners.iter().position(|&other| other == place)?);
        self.links[place as usize].subscriptions -= 1;
        if !listeners.is_empty() {
            return None;
        }
        self.listeners.remove(&audience);
        Some(Interest::Unheard(audience))
    }

    /// Whether any link wants an audience's bulletins.
    pub fn is_heard(&self, audience: Audience) -> bool {
        self.listeners.contains_key(&audience)
    }

    /// Copies a bulletin to the links that want it. [`Publisher::finish_bulletins`] sends it.
    pub fn post(&mut self, header: BulletinsHeader, bulletin: &Bulletin) {
        for &place in self.listeners.get(&bulletin.audience).into_iter().flatten() {
            let link = &mut self.links[place as usize];
            if link.bulletins.is_empty() {
                header.write(&mut link.bulletins);
            }
            bulletin.write(&mut link.bulletins);
            if link.bulletins.len() >= MESSAGE_BYTES {
                self.outbox.push_back((link.id, link.take_bulletins()));
            }
        }
    }

    /// Sends what has been posted. A link that has none of it gets no message.
    pub fn finish_bulletins(&mut self) {
        for (_, link) in &mut self.links {
            if !link.bulletins.is_empty() {
                self.outbox.push_back((link.id, link.take_bulletins()));
            }
        }
    }
}

impl Link {
    fn take_bulletins(&mut self) -> Bytes {
        let message = Bytes::copy_from_slice(&self.bulletins);
        self.bulletins.clear();
        message
    }
}
