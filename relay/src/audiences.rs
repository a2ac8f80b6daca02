//! Which viewers are in each group, and which is each owner. Tickets alone decide it.

use myriad_proto::Audience;
use myriad_proto::ticket::Claims;
use rustc_hash::FxHashMap;

use crate::sources::Sources;

/// Who wants an audience's bulletins: a viewer, by its index, or any of the child relays.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Listener {
    Viewer(u32),
    Children,
}

/// An audience is asked of its source once, however many listeners it has.
#[derive(Debug, Default)]
pub(crate) struct Audiences {
    listeners: FxHashMap<Audience, Vec<Listener>>,
}

impl Audiences {
    /// Those that a ticket admits to.
    pub(crate) fn of(claims: &Claims) -> impl Iterator<Item = Audience> + use<> {
        let group = claims.group.map(Audience::Group);
        group.into_iter().chain([Audience::Owner(claims.player)])
    }

    pub(crate) fn all(&self) -> impl Iterator<Item = Audience> {
        self.listeners.keys().copied()
    }

    pub(crate) fn viewers(&self, audience: Audience) -> impl Iterator<Item = usize> {
        let listeners = self.listeners.get(&audience).into_iter().flatten();
        listeners.filter_map(|listener| match listener {
            Listener::Viewer(index) => Some(*index as usize),
            Listener::Children => None,
        })
    }

    pub(crate) fn join(&mut self, audience: Audience, listener: Listener, sources: &mut Sources) {
        let listeners = self.listeners.entry(audience).or_insert_with(|| {
            sources.request_audience(audience, true);
            Vec::with_capacity(1)
        });
        listeners.push(listener);
    }

    pub(crate) fn leave(&mut self, audience: Audience, listener: Listener, sources: &mut Sources) {
        let Some(listeners) = self.listeners.get_mut(&audience) else {
            return;
        };
        listeners.retain(|other| *other != listener);
        if listeners.is_empty() {
            self.listeners.remove(&audience);
            sources.request_audience(audience, false);
        }
    }
}
