//! Players coming, losing their connections, and falling silent.

use std::time::Duration;

use myriad_game::Game;
use myriad_game::host::{Caller, Work};
use myriad_proto::session::{DisconnectReason, ServerMessage};
use myriad_proto::ticket::Holder;
use myriad_proto::token::Seat;
use myriad_proto::{ConnectionId, InputNumber, WorldTime};

use super::{Exit, Output, Player, Worker};
use crate::audit::AUDIT_INTERVAL;
use crate::avatar::{Avatar, IDLE_STEP};
use crate::connection::Connection;
use crate::gate::Past;
use crate::{Admission, Occasion};

/// How often the worker looks for players who are due.
pub(super) const ROUND_INTERVAL: Duration = Duration::from_millis(10);

/// Rounds further apart than this mean that the server itself was held up. Its players' inputs are
/// then waiting in the socket, and get as long again to be read.
const PAUSE: Duration = Duration::from_millis(100);

impl<G: Game, A: Copy + PartialEq> Worker<G, A> {
    /// Takes in a client that has logged in. If its player is here already, the new connection
    /// replaces the old and keeps the avatar.
    pub fn join(&mut self, now: WorldTime, admission: Admission) {
        self.check_lease(now);
        let (id, channel) = (admission.connection, admission.channel());
        let claims = admission.claims;
        let earlier = self.by_id.get(&claims.player).copied();
        if earlier.is_some_and(|slot| self.players[slot].caller.epoch.get() >= claims.epoch) {
            self.report_disconnect(id, DisconnectReason::Replaced);
            return;
        }
        let plays = claims.seat == Seat::Player;
        if let Some(slot) = earlier {
            self.close(slot, DisconnectReason::Replaced);
            if self.players[slot].avatar.is_some() != plays {
                self.remove(now, slot, Exit::Leave);
            }
        }
        let record = match &admission.past {
            Past::Here if !self.by_id.contains_key(&claims.player) => {
                self.report_disconnect(id, DisconnectReason::TimedOut);
                return (self.outputs).push_back(Output::Gone(claims.player, claims.epoch));
            }
            Past::Saved(record) => Some(record.as_slice()),
            Past::Here | Past::New => None,
        };
        if admission.is_contested {
            (self.services.router).supersede(now, claims.player, claims.epoch);
        }
        let slot = *self.by_id.entry(claims.player).or_insert_with(|| {
            let caller = Caller::new(claims.player, claims.epoch, claims.studio);
            let avatar =
                plays.then(|| Avatar::enter(now, caller.clone(), record, &mut self.services));
            self.players.insert(Player {
                caller,
                avatar,
                connection: None,
                tickets: Holder::default(),
                expires: now,
                exit: Exit::Leave,
            })
        });
        let player = &mut self.players[slot];
        player.connection = Some(Connection::new(now, channel, admission.state_bytes));
        player.exit = Exit::Leave;
        if player.caller.epoch.replace(claims.epoch) != claims.epoch {
            if let Some(avatar) = &mut player.avatar {
                avatar.adopt(claims.epoch);
            }
            player.tickets = Holder::default();
            self.services.counters.reconnects += 1;
            self.save(slot, Occasion::NewEpoch);
        }
        if plays && G::HAS_STASH {
            let caller = &self.players[slot].caller;
            caller.allow_stash();
            (self.services).start(caller, InputNumber::default(), Work::ShowStash);
        }
        self.by_connection.insert(id, slot);
        self.due.resize(self.due.len().max(slot + 1), now);
        self.due[slot] = now;
    }

    /// Ends a connection. Unless it was meant to end, the avatar waits for its client to return.
    pub fn disconnect(
        &mut self,
        now: WorldTime,
        connection: ConnectionId,
        reason: DisconnectReason,
    ) {
        use DisconnectReason::{Kicked, Left, Shutdown};
        let Some(&slot) = self.by_connection.get(&connection) else {
            return;
        };
        self.close(slot, reason);
        let player = &mut self.players[slot];
        player.expires = now + self.services.settings.reconnect_grace;
        if matches!(reason, Left | Kicked | Shutdown) || player.avatar.is_none() || self.is_draining
        {
            self.remove(now, slot, Exit::Leave);
        }
    }

    pub(super) fn close(&mut self, slot: usize, reason: DisconnectReason) {
        if self.send_audit(slot)
            && let Some(avatar) = &mut self.players[slot].avatar
        {
            avatar.set_audited(None);
        }
        if let Some(avatar) = &self.players[slot].avatar {
            self.services.mirror.hang_up(avatar.window);
        }
        if let Some(connection) = self.players[slot].connection.take() {
            let id = connection.channel.connection();
            self.by_connection.remove(&id);
            self.report_disconnect(id, reason);
        }
    }

    /// Sends what has happened to a player whose client records. Returns whether it does.
    #[inline]
    fn send_audit(&mut self, slot: usize) -> bool {
        let player = &mut self.players[slot];
        let (Some(avatar), Some(connection)) = (&mut player.avatar, &player.connection) else {
            return false;
        };
        let Some(audit) = &mut avatar.audit else {
            return false;
        };
        let to = connection.channel.connection();
        let message = |stretch| Output::Message(to, ServerMessage::Stretch(Box::new(stretch)));
        self.outputs.extend(audit.drain(&avatar.state).map(message));
        true
    }

    fn report_disconnect(&mut self, connection: ConnectionId, reason: DisconnectReason) {
        self.services.counters.disconnects[reason as usize] += 1;
        self.outputs
            .push_back(Output::Disconnected(connection, reason));
    }

    #[inline]
    pub(super) fn make_round(&mut self, now: WorldTime) {
        let gap = now.since(self.last_round);
        if gap < ROUND_INTERVAL {
            return;
        }
        self.save_some(self.last_round, now);
        self.last_round = now;
        self.withdraw_movers(now);
        self.step_actors(now);
        if gap > PAUSE && self.lenient_until + gap < now {
            self.lenient_until = now + PAUSE;
        }
        if now < self.lenient_until {
            return;
        }
        for slot in 0..self.due.len() {
            if self.due[slot] <= now {
                self.look_at(now, slot);
            }
        }
    }

    fn look_at(&mut self, now: WorldTime, slot: usize) {
        let (player, services) = (&mut self.players[slot], &mut self.services);
        let timeout = services.settings.timeout;
        let end = player
            .connection
            .as_ref()
            .map_or(player.expires, |connection| connection.heard + timeout);
        self.due[slot] = end;
        if let Some(avatar) = &mut player.avatar {
            let grace = services.settings.input_grace;
            if avatar.unattended || avatar.budget.stepped_until() + grace <= now {
                let stepped = avatar.idle(now, services);
                // Before its first input, a client cannot know how far the server has stepped.
                if stepped
                    && player
                        .connection
                        .as_ref()
                        .is_some_and(|connection| !connection.has_begun())
                {
                    avatar.revision = avatar.revision.wrapping_add(1);
                }
            }
            let wait = if avatar.unattended { IDLE_STEP } else { grace };
            self.due[slot] = end.min(avatar.budget.stepped_until() + wait);
        }
        if self.send_audit(slot) {
            self.due[slot] = self.due[slot].min(now + AUDIT_INTERVAL);
        }
        if end <= now {
            match self.players[slot]
                .connection
                .as_ref()
                .map(|connection| connection.channel.connection())
            {
                Some(connection) => self.disconnect(now, connection, DisconnectReason::TimedOut),
                None => self.remove(now, slot, self.players[slot].exit),
            }
        }
    }
}
