//! Plays one bot through a test and keeps its score. Real and simulated runs share it.

use std::time::Duration;

use myriad_client::{Bot, Client, Orders, Statistics};
use myriad_game::Game;
use myriad_proto::glam::Vec3;
use myriad_proto::{Pose, WorldTime};
use serde::{Deserialize, Serialize};

use crate::tally::Tally;

/// A point this far above the feet is inside the body, and above any step that it climbs.
const WAIST: Vec3 = Vec3::new(0.0, 0.6, 0.0);
/// Over a longer stride, a straight line may cut a corner that the body went round.
const STRIDE_METRES: f32 = 0.3;

/// Where a test has got to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Phase {
    /// Bots move but hold their fire.
    WarmUp,
    /// The window.
    Measure,
    /// As the warm-up, until all that was begun in the window has been answered.
    Drain,
}

/// One end of the window.
#[derive(Clone, Copy, Debug)]
struct Edge {
    time: WorldTime,
    then: Statistics,
    /// The statistics once the server had settled every input made before this edge.
    settled: Option<Statistics>,
}

impl Edge {
    /// How many inputs lie before this edge, and how many of those the server says it applied.
    fn inputs(&self, latest: &Statistics) -> (u64, u64) {
        match &self.settled {
            Some(settled) => (settled.inputs_settled, settled.inputs_applied),
            None => (self.then.inputs_made, latest.inputs_applied),
        }
    }
}

/// A bot, and what it has seen of one connection.
pub(crate) struct Runner<B> {
    pub(crate) bot: B,
    last_frame: Option<WorldTime>,
    edges: [Option<Edge>; 2],
    /// Where it was in the last frame, and how many corrections there had been.
    last_place: (Pose, u64),
    fell_through: bool,
    fell_off: bool,
    next_census: WorldTime,
}

impl<B> Runner<B> {
    pub(crate) fn new(bot: B) -> Self {
        Self {
            bot,
            last_frame: None,
            edges: [None; 2],
            last_place: (Pose::default(), u64::MAX),
            fell_through: false,
            fell_off: false,
            next_census: WorldTime::default(),
        }
    }

    /// Plays one frame. The caller then sends what the client has to transmit.
    pub(crate) fn frame<G: Game>(
        &mut self,
        now: WorldTime,
        client: &mut Client<G>,
        phase: Phase,
        mut orders: Orders,
        tally: &mut Tally,
    ) where
        B: Bot<G>,
    {
        client.advance(now);
        if !client.is_playing() {
            return;
        }
        let statistics = client.statistics();
        self.mark_edges(now, phase, &statistics);
        orders.dt = now.since(self.last_frame.replace(now).unwrap_or(now));
        let input = self.bot.think(client, &orders);
        client.input(now, &input);
        self.watch_floor(client, statistics.corrections);
        if let Some(view) = client.view_mut() {
            while view.poll_effect().is_some() {}
            if phase == Phase::Measure && now >= self.next_census {
                self.next_census = now + Duration::from_secs(1);
                tally.count_in_view(view.players_updated(now) as u64);
            }
        }
    }

    fn mark_edges(&mut self, now: WorldTime, phase: Phase, statistics: &Statistics) {
        for (edge, begins) in self.edges.iter_mut().zip([Phase::Measure, Phase::Drain]) {
            if phase >= begins {
                let edge = edge.get_or_insert(Edge {
                    time: now,
                    then: *statistics,
                    settled: None,
                });
                if edge.settled.is_none() && statistics.inputs_settled >= edge.then.inputs_made {
                    edge.settled = Some(*statistics);
                }
            }
        }
    }

    /// Notices a step that carried the body down through a triangle, or below the whole level.
    fn watch_floor<G: Game>(&mut self, client: &Client<G>, corrections: u64) {
        let pose = client.setup().game().pose(client.state());
        let (before, corrections_before) =
            std::mem::replace(&mut self.last_place, (pose, corrections));
        let moved = pose.position.relative_to(before.position);
        let is_step = corrections == corrections_before && pose.warp == before.warp;
        let level = client.setup().level();
        if is_step && moved.y < 0.0 {
            let to = pose.position.offset(WAIST);
            if moved.with_y(0.0).length() < STRIDE_METRES {
                self.fell_through |= level.blocks(before.position.offset(WAIST), to);
            } else if -moved.y < WAIST.y {
                // Straight down to the waist, which stays inside the body.
                self.fell_through |= level.blocks(to.offset(Vec3::Y * -moved.y), to);
            }
        }
        self.fell_off |= pose.position.offset(WAIST).to_metres().y < level.bounds().0.y;
    }

    /// Whether the server has settled every input of the window.
    pub(crate) fn is_drained(&self) -> bool {
        self.edges[1].is_some_and(|edge| edge.settled.is_some())
    }

    /// Closes the score of a connection that is being replaced, and opens that of the next.
    pub(crate) fn start_over<G: Game>(
        &mut self,
        now: WorldTime,
        client: &Client<G>,
        tally: &mut Tally,
    ) {
        self.finish(now, client, tally);
        (self.edges, self.last_place.1) = ([None; 2], u64::MAX);
        (self.fell_through, self.fell_off) = (false, false);
    }

    /// Adds this connection's share of the window to `tally`, when it ends or the test does.
    pub(crate) fn finish<G: Game>(&self, now: WorldTime, client: &Client<G>, tally: &mut Tally) {
        tally.players_fallen += u64::from(self.fell_through);
        tally.players_below_level += u64::from(self.fell_off);
        let Some(open) = self.edges[0] else { return };
        let latest = client.statistics();
        let close = self.edges[1].unwrap_or(Edge {
            time: now,
            then: latest,
            settled: None,
        });
        let (first, last) = (open.inputs(&latest), close.inputs(&latest));
        tally.inputs_sent += last.0.saturating_sub(first.0);
        tally.inputs_applied += last.1 - first.1;
        tally.mispredictions += latest.mispredictions - open.then.mispredictions;
        tally.shots += latest.shots;
        tally.hits_on_screen += latest.hits_on_screen;
        tally.hits_confirmed += latest.hits_confirmed;
        tally.false_hits += latest.false_hits;
        let window = close.time.since(open.time).as_secs_f64();
        if client.view().is_some() && window > 0.0 {
            let bits = 8 * (close.then.bytes_down - open.then.bytes_down);
            tally.count_download((bits as f64 / window) as u64);
        }
    }
}
