//! Holds each player server to this release's protocol, and to the others' game, level and world.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, StatusCode};
use myriad_net::Reminder;
use myriad_proto::terms::{Disagreement, TERMS_HEADER, Terms};
use myriad_proto::{ServerId, WorldTime};

use super::problem::Refusal;
use crate::join::{Heartbeat, SILENCE_LIMIT};

#[derive(Default)]
pub(super) struct Agreement {
    /// When each was last heard. Every two that are live agree.
    servers: BTreeMap<ServerId, (WorldTime, Terms)>,
    reminder: Reminder,
}

impl Agreement {
    /// Comes before the body is read, since the body's form depends on the version.
    pub(super) fn check_protocol(&mut self, headers: &HeaderMap) -> Result<Terms, Refusal> {
        let text = headers.get(TERMS_HEADER).map(|value| value.as_bytes());
        Terms::read(text.unwrap_or_default())
            .and_then(|terms| Terms::default().admit(&terms).map(|_| terms))
            .map_err(|reason| self.refuse(&reason))
    }

    pub(super) fn check_against_others(
        &mut self,
        now: WorldTime,
        heartbeat: &Heartbeat,
        terms: Terms,
    ) -> Result<(), Refusal> {
        let is_live = |(heard, _): &&(WorldTime, Terms)| now.since(*heard) <= SILENCE_LIMIT;
        let before = self.servers.remove(&heartbeat.server);
        // Whoever has come since its last heartbeat was held to these very terms.
        let verdict = match before.as_ref().filter(is_live) {
            Some((_, before)) if *before == terms => Ok(()),
            _ => (self.servers.values().filter(is_live))
                .try_for_each(|(_, others)| others.match_facts(&terms)),
        };
        verdict.map_err(|reason| self.refuse(&reason))?;
        if !heartbeat.stopping {
            self.servers.insert(heartbeat.server, (now, terms));
        }
        Ok(())
    }

    fn refuse(&mut self, reason: &Disagreement) -> Refusal {
        if self.reminder.is_due() {
            tracing::warn!(%reason, "refusing a player server");
        }
        Refusal::new(StatusCode::CONFLICT, "incompatible", reason)
    }
}
