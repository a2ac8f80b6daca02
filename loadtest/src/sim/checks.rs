//! Applies the audit to a running simulation, and writes the report.

use std::time::Duration;

use myriad_client::Bot;
use myriad_game::Game;
use myriad_player_server::{Counters, Entry};
use myriad_proto::fields::Value;
use myriad_proto::session::MAX_UNACKNOWLEDGED_INPUTS;
use myriad_proto::token::Seat;
use ring::digest;

use super::SimReport;
use super::audit::{Violation, check_bound, check_damage};
use super::household::{index_of, player_of};
use super::simulation::Simulation;
use crate::Report;
use crate::tally::Tally;

/// How often queues are measured, in microseconds.
const QUEUE_CHECK_MICROS: u64 = 100_000;
/// The sample game has one task for each shot in flight, and a database call ends within 1 s.
const TASKS_PER_PLAYER: usize = 32;
/// A second of history, at twice the size of the largest shallow state, in up to four cells.
const HISTORY_BYTES_PER_PLAYER: usize = 128 * 256 * 4;
/// How stale anything may be once play has recovered, beyond the network's own delay.
const FRESH: Duration = Duration::from_millis(400);

const LEFT_OUT: &str = "the kernel and the QUIC handshake; QUIC's and gRPC's streams are \
    reliable links in memory, saved players are a table in memory, a player server has one \
    worker, and only the viewers' snapshots pass through relays";

impl<G: Game, B: Bot<G>> Simulation<G, B> {
    /// Checks what the servers did in the last quantum.
    pub(super) fn check_quantum(&mut self) -> Result<(), Violation> {
        for server in &mut self.cluster.players {
            for entry in server.core.keep_journal().drain(..) {
                self.audit.check_entry(&entry)?;
                if let Entry::Step {
                    player,
                    input: Some(input),
                    stamp,
                    ..
                } = entry
                {
                    self.view_delay.stamped(index_of(player), input, stamp);
                }
            }
        }
        for host in self
            .cluster
            .worlds
            .iter_mut()
            .filter(|host| host.has_closed)
        {
            host.has_closed = false;
            let node = host.core.node();
            for frame in self
                .cluster
                .grid
                .cells()
                .filter_map(|cell| node.frame(cell))
            {
                frame.players().try_for_each(|player| {
                    self.view_error.stored(player.id, frame.tick, player.pose);
                    self.audit
                        .check_published(player.id, frame.tick, frame.cell)
                })?;
            }
        }
        if self.now().0.is_multiple_of(QUEUE_CHECK_MICROS) {
            self.check_queues()
        } else {
            Ok(())
        }
    }

    fn check_queues(&mut self) -> Result<(), Violation> {
        for worker in self.cluster.players.iter().map(|server| &server.core) {
            let bound = TASKS_PER_PLAYER * (worker.player_count() + 1) + worker.actor_count();
            check_bound("a player server's running actions", worker.tasks().0, bound)?;
        }
        let players = self.households.len();
        for host in &mut self.cluster.worlds {
            let load = host.core.load();
            host.most_players = host.most_players.max(load.players + load.actors);
            let bound = HISTORY_BYTES_PER_PLAYER * (host.most_players + load.cells);
            check_bound(
                "a world server's history, in bytes,",
                load.history_bytes,
                bound,
            )?;
        }
        for relay in &self.cluster.relays {
            check_bound("a relay's connections", relay.core.viewers(), players)?;
        }
        self.sessions()
            .map(|session| session.client.statistics())
            .try_for_each(|statistics| {
                let pending = (statistics.inputs_made - statistics.inputs_settled) as usize;
                check_bound(
                    "a client's unacknowledged inputs",
                    pending,
                    MAX_UNACKNOWLEDGED_INPUTS,
                )
            })
    }

    /// The sum of one counter over all player servers.
    pub(super) fn total(&self, counter: impl Fn(&Counters) -> u64) -> u64 {
        self.cluster
            .players
            .iter()
            .map(|server| counter(server.core.counters()))
            .sum()
    }

    /// The damage adds up, and everyone plays, is seen and sees.
    pub(super) fn check_finally(&self) -> Result<(), Violation> {
        check_damage(
            self.total(|counters| counters.damage_acknowledged),
            self.total(|counters| counters.damage_failed),
            self.total(|counters| counters.damage_applied),
        )?;
        (0..self.households.len()).try_for_each(|index| {
            self.ailment(index).map_or(Ok(()), |ailment| {
                Err(Violation::NotRecovered(player_of(index), ailment))
            })
        })
    }

    fn ailment(&self, index: usize) -> Option<&'static str> {
        let (household, player, rate) = (
            &self.households[index],
            player_of(index),
            self.load.tick_rate(),
        );
        let Some(client) = household
            .session
            .as_ref()
            .map(|session| &session.client)
            .filter(|client| client.is_playing())
        else {
            return Some("had no connection");
        };
        if household.machine.seat != Seat::Player {
            return None;
        }
        let allowed = FRESH + self.network.round_trip + self.network.jitter * 2 + rate.period() * 3;
        let statistics = client.statistics();
        let backlog = Duration::from_secs(statistics.inputs_made - statistics.inputs_settled)
            / household.machine.options.input_hz;
        let drawn = client.view().map(|view| view.moment().time(rate));
        if backlog > allowed {
            Some("still had inputs waiting")
        } else if self
            .now()
            .since(rate.time_of(self.audit.last_published(player)))
            > allowed
        {
            Some("was published by no cell")
        } else if drawn.is_some_and(|drawn| self.now().since(drawn) > allowed) {
            Some("had a stale view")
        } else if client
            .view()
            .is_some_and(|view| view.players_updated(household.local(self.now())) == 0)
        {
            Some("had an empty view")
        } else {
            None
        }
    }

    fn state_digest(&self) -> String {
        let mut states: Vec<_> = self
            .cluster
            .players
            .iter()
            .flat_map(|server| server.core.states())
            .collect();
        states.sort_by_key(|(id, _)| *id);
        let (mut hash, mut packed) = (
            digest::Context::new(&digest::SHA256),
            vec![0; G::State::BYTES],
        );
        for (id, state) in states {
            state.pack(&mut packed);
            hash.update(&id.0.to_le_bytes());
            hash.update(&packed);
        }
        hex::encode(&hash.finish().as_ref()[..16])
    }

    pub(super) fn report(&self, violation: Option<Violation>) -> SimReport {
        let mut tally = Tally::default();
        (self.streets.iter()).for_each(|street| tally.merge(street.tally.clone()));
        for household in &self.households {
            if let Some(session) = &household.session {
                session
                    .runner
                    .finish(household.local(self.now()), &session.client, &mut tally);
            }
        }
        let mut report = Report {
            io: "virtual".to_owned(),
            seconds: self.load.seconds.as_secs_f64(),
            players: self.households.len() as u64,
            players_joined: self
                .households
                .iter()
                .filter(|household| household.has_played)
                .count() as u64,
            disconnects: self.disconnects,
            damage_events_acknowledged: self.total(|counters| counters.damage_acknowledged),
            damage_events_applied: self.total(|counters| counters.damage_applied),
            damage_events_between_servers: self
                .total(|counters| counters.damage_from_other_servers),
            ..Report::default()
        };
        tally.fill(&mut report);
        SimReport {
            report,
            seed: self.options.seed,
            state_digest: self.state_digest(),
            input_to_view_ms_median: self.view_delay.quantile(0.5),
            input_to_view_ms_p99: self.view_delay.quantile(0.99),
            tiers: self.view_error.report(),
            warm_up_seconds: self.warm_up.as_secs_f64(),
            steps_in_all: self.total(|counters| counters.inputs_applied + counters.idle_steps),
            traffic: self.traffic,
            check_failed: violation.map(|violation| violation.to_string()),
            left_out: LEFT_OUT.to_owned(),
        }
    }
}
