//! Holds each caller to this server's terms, and each player server to the others'.

use std::sync::{Arc, Weak};

use myriad_net::Reminder;
use myriad_proto::terms::{Disagreement, Terms};
use myriad_world_db::grpc;
use tonic::{Request, Status};

pub(super) struct Admission {
    own: Terms,
    /// Of the player servers that have links open: one for each version of the game.
    players: Vec<Weak<Terms>>,
    reminder: Reminder,
}

impl Admission {
    pub(super) fn new(own: Terms) -> Self {
        Self {
            own,
            players: Vec::new(),
            reminder: Reminder::default(),
        }
    }

    pub(super) const fn terms(&self) -> &Terms {
        &self.own
    }

    /// Judges a request for a link, which must keep what is returned for as long as it is open.
    pub(super) fn admit<T>(&mut self, request: &Request<T>) -> Result<Arc<Terms>, Status> {
        let verdict = grpc::terms_of(request).and_then(|caller| self.judge(caller));
        verdict.map_err(|reason| {
            if self.reminder.is_due() {
                tracing::warn!(%reason, "refusing a link");
            }
            Status::failed_precondition(reason.to_string())
        })
    }

    fn judge(&mut self, caller: Terms) -> Result<Arc<Terms>, Disagreement> {
        self.own.admit(&caller)?;
        let caller = Arc::new(caller);
        if !caller.states_game() {
            return Ok(caller);
        }
        self.players.retain(|terms| terms.strong_count() > 0);
        for others in self.players.iter().filter_map(Weak::upgrade) {
            if others == caller {
                return Ok(others);
            }
            others.match_facts(&caller)?;
        }
        self.players.push(Arc::downgrade(&caller));
        Ok(caller)
    }
}
