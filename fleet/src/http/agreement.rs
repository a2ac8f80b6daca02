//! Holds each player server to this release's protocol, and to the others' game, level and world.

use std::collections::BTreeMap;

use axum::http::{HeaderMap, StatusCode};
use myriad_net::Reminder;
use myriad_proto::terms::{Disagreement, TERMS_HEADER, Terms};
use myriad_proto::{ServerId, WorldTime};

use super::problem::Refusal;
use crate::join::SILENCE_LIMIT;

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
        (server, is_stopping): (ServerId, bool),
        terms: Terms,
    ) -> Result<(), Refusal> {
        let is_live = |(heard, _): &&(WorldTime, Terms)| now.since(*heard) <= SILENCE_LIMIT;
        let before = self.servers.remove(&server);
        // Whoever has come since its last heartbeat was held to these very terms.
        let verdict = match before.as_ref().filter(is_live) {
            Some((_, before)) if *before == terms => Ok(()),
            _ => (self.servers.values().filter(is_live))
                .try_for_each(|(_, others)| others.match_facts(&terms)),
        };
        verdict.map_err(|reason| self.refuse(&reason))?;
        if !is_stopping {
            self.servers.insert(server, (now, terms));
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_version_is_held_to_every_live_server_and_to_none_that_has_gone_silent() {
        let (mut agreement, start) = (Agreement::default(), WorldTime(1 << 40));
        let mut admits = |seconds, server, fields: &str| {
            let terms = format!("protocol=1-1;fields.state=1:gold:u8{fields}");
            let (now, terms) = (start + Duration::from_secs(seconds), terms.as_bytes());
            let terms = Terms::read(terms).unwrap();
            let verdict = agreement.check_against_others(now, (ServerId(server), false), terms);
            verdict.is_ok()
        };
        let (gems, stars) = (",2:gems:u8", ",3:stars:u8");
        assert!(admits(0, 1, "") && admits(0, 2, gems) && !admits(0, 3, stars));
        assert!(admits(2, 1, "") && !admits(2, 3, stars));
        assert!(admits(4, 1, "") && admits(4, 3, stars) && !admits(4, 2, gems));
    }
}
