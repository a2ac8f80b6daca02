//! What a worker counts, and what it can tell an observer.

use myriad_proto::packet::Rejection;
use myriad_proto::session::DisconnectReason;
use myriad_proto::{EntityId, Epoch, EventKey, InputNumber, Pose, ServerId, WorldTime};
use myriad_world_db::Delivery;

/// Totals since the worker started.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counters {
    /// Packets that were opened and understood.
    pub packets: u64,
    /// Packets that were dropped, by `Rejection as usize`.
    pub rejected: [u64; Rejection::ALL.len()],
    /// Clients' inputs that were stepped.
    pub inputs_applied: u64,
    /// Inputs that were passed over: beyond the time budget, or too late.
    pub inputs_skipped: u64,
    /// Steps that the server made for a silent player.
    pub idle_steps: u64,
    /// Actions that were started.
    pub actions: u64,
    /// Actions and messages that were refused, because their player had too many running.
    pub actions_refused: u64,
    /// Shots whose moment was outside what their shooter could have seen.
    pub rewinds_clamped: u64,
    /// Inputs that named a version of the colliders that was too old.
    pub collider_versions_clamped: u64,
    /// Versions of a region that had more colliders than count.
    pub collider_regions_overfull: u64,
    /// Regions that were opened to bodies before all their world servers had answered.
    pub collider_regions_unanswered: u64,
    /// Damage from this worker's players that its victim has answered.
    pub damage_acknowledged: u64,
    /// Damage from players that was applied to this worker's players and actors.
    pub damage_applied: u64,
    /// The part of that which came from another player server.
    pub damage_from_other_servers: u64,
    /// Damage calls that ended in an error, after which some may still have been applied.
    pub damage_failed: u64,
    /// Database calls that ended in an error.
    pub calls_failed: u64,
    /// Shallow states and effects that the database client refused.
    pub publishes_refused: u64,
    /// Actors that were started, keepers included.
    pub actors_started: u64,
    /// Those that ended with an error or a panic.
    pub actors_failed: u64,
    /// Those that were ended early: with their keeper, or by a drain, a shutdown or a long pause.
    pub actors_cut_short: u64,
    /// Damage from actors that was applied here. No other counter of damage includes it.
    pub actor_damage_applied: u64,
    /// Steps of actors.
    pub actor_steps: u64,
    /// Players who died.
    pub deaths: u64,
    /// Clients that were followed to a new address.
    pub address_changes: u64,
    /// Logins that took over an avatar that was already here.
    pub reconnects: u64,
    /// Connections that ended, by `DisconnectReason as usize`.
    pub disconnects: [u64; DisconnectReason::ALL.len()],
}

impl Counters {
    /// Counts damage that was applied on `server`.
    pub(crate) fn count_damage(&mut self, delivery: &Delivery, server: ServerId) {
        if delivery.event.key.caller.is_actor() {
            self.actor_damage_applied += 1;
        } else {
            self.damage_applied += 1;
            self.damage_from_other_servers += u64::from(delivery.origin != server);
        }
    }
}

/// One thing that happened to a player, for [`Worker::keep_journal`](crate::Worker::keep_journal).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Entry {
    /// The player was stepped.
    Step {
        /// Who.
        player: EntityId,
        /// In which epoch.
        epoch: Epoch,
        /// By which of its client's inputs; `None` if the server stepped it.
        input: Option<InputNumber>,
        /// The world time given to the result.
        stamp: WorldTime,
        /// The result.
        pose: Pose,
    },
    /// An event was applied to it.
    Event {
        /// Who.
        player: EntityId,
        /// The event.
        key: EventKey,
    },
}
