//! The threads that run bots.
//!
//! A crew wakes each millisecond and plays a tenth of its bots, so its packets are spread evenly
//! over the frame and no bot needs a timer of its own.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use myriad_client::driver::local_time;
use myriad_client::{Bot, Relink};
use myriad_game::{Game, Setup};
use myriad_proto::WorldTime;
use myriad_proto::session::DisconnectReason;
use tokio::sync::{oneshot, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::lobby::Lobby;
use super::player::{Player, Resumed, TIMEOUT};
use super::{LiveReport, Test};
use crate::impairment::Impairment;
use crate::runner::Phase;
use crate::script::Script;
use crate::tally::Tally;

const SLOT: Duration = Duration::from_millis(1);
const SLOTS_PER_FRAME: u64 = 10;

/// A bot that has never played gives up after this many logins.
const ATTEMPTS: u8 = 3;

/// Time for the last shots to be judged, their damage answered, and the servers' metrics updated.
const SHORTEST_DRAIN: Duration = Duration::from_millis(1500);

/// How the crews are getting on.
#[derive(Default)]
struct Progress {
    joined: AtomicU64,
    shut_out: AtomicU64,
    playing: AtomicU64,
}

/// What crews have counted.
#[derive(Default)]
pub(super) struct Score {
    tally: Tally,
    disconnects: BTreeMap<String, u64>,
    login_failures: BTreeMap<String, u64>,
    rejoins: u64,
    moves: u64,
    longest_rejoin: Duration,
    longest_move: Duration,
    frames_skipped: u64,
}

impl Score {
    fn merge(&mut self, other: Self) {
        self.tally.merge(other.tally);
        let maps = [
            (&mut self.disconnects, other.disconnects),
            (&mut self.login_failures, other.login_failures),
        ];
        for (ours, theirs) in maps {
            theirs
                .into_iter()
                .for_each(|(reason, count)| *ours.entry(reason).or_default() += count);
        }
        self.rejoins += other.rejoins;
        self.moves += other.moves;
        self.longest_rejoin = self.longest_rejoin.max(other.longest_rejoin);
        self.longest_move = self.longest_move.max(other.longest_move);
        self.frames_skipped += other.frames_skipped;
    }

    fn count_disconnect(&mut self, reason: DisconnectReason) {
        *self.disconnects.entry(reason.to_string()).or_default() += 1;
    }

    fn count_resumed(&mut self, Resumed { cause, pause }: Resumed) {
        let (count, longest) = match cause {
            Relink::Rejoined(reason) => {
                self.count_disconnect(reason);
                (&mut self.rejoins, &mut self.longest_rejoin)
            }
            _ => (&mut self.moves, &mut self.longest_move),
        };
        (*count, *longest) = (*count + 1, pause.max(*longest));
    }

    pub(super) fn fill(self, report: &mut LiveReport) {
        self.tally.fill(&mut report.common);
        report.common.disconnects = self.disconnects.values().sum();
        report.disconnect_reasons = self.disconnects;
        report.login_failures = self.login_failures;
        report.rejoins = self.rejoins;
        report.rejoin_ms_max = self.longest_rejoin.as_millis() as u64;
        report.moves = self.moves;
        report.move_pause_ms_max = self.longest_move.as_millis() as u64;
        report.bot_frames_skipped = self.frames_skipped;
    }
}

/// Every crew of a test. Dropping it ends them.
pub(super) struct Crews {
    phase: watch::Sender<Phase>,
    progress: Arc<Progress>,
    scores: Vec<oneshot::Receiver<Score>>,
}

impl Crews {
    pub(super) fn start<G: Game, B: Bot<G>>(test: &Test, setup: Arc<Setup<G>>) -> io::Result<Self> {
        let mut crews = Self {
            phase: watch::Sender::new(Phase::WarmUp),
            progress: Arc::default(),
            scores: Vec::new(),
        };
        let threads = test.threads.clamp(1, test.load.players.max(1) as usize);
        for first in 0..threads {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            let (test, setup, progress) = (test.clone(), setup.clone(), crews.progress.clone());
            let (phase, (finished, score)) = (crews.phase.subscribe(), oneshot::channel());
            let work = async move || {
                let bots = (first as u32..test.load.players).step_by(threads);
                Crew::<G, B>::new(test, setup, progress, bots)
                    .run(phase)
                    .await
            };
            let thread = std::thread::Builder::new().name(format!("bots-{first}"));
            thread.spawn(move || drop(finished.send(runtime.block_on(work()))))?;
            crews.scores.push(score);
        }
        Ok(crews)
    }

    pub(super) fn enter(&self, phase: Phase) {
        self.phase.send_replace(phase);
    }

    /// Bots that have received their state at least once.
    pub(super) fn joined(&self) -> u64 {
        self.progress.joined.load(Relaxed)
    }

    /// Bots that have given up without ever playing. A crew that has panicked gives up for all.
    pub(super) fn shut_out(&self) -> u64 {
        let is_whole = self.phase.receiver_count() == self.scores.len();
        if is_whole {
            self.progress.shut_out.load(Relaxed)
        } else {
            u32::MAX.into()
        }
    }

    pub(super) fn playing(&self) -> u64 {
        self.progress.playing.load(Relaxed)
    }

    /// Waits for the drain to end.
    pub(super) async fn finish(self) -> Score {
        let mut total = Score::default();
        for score in self.scores {
            total.merge(score.await.expect("a bot or its game has panicked"));
        }
        total
    }
}

struct Member<G: Game, B> {
    /// Its number in the whole test.
    bot: u32,
    player: Option<Box<Player<G, B>>>,
    has_played: bool,
    attempts: u8,
}

struct Crew<G: Game, B> {
    test: Test,
    setup: Arc<Setup<G>>,
    progress: Arc<Progress>,
    members: Vec<Member<G, B>>,
    lobby: Lobby,
    script: Script,
    score: Score,
}

impl<G: Game, B: Bot<G>> Crew<G, B> {
    fn new(
        test: Test,
        setup: Arc<Setup<G>>,
        progress: Arc<Progress>,
        bots: impl Iterator<Item = u32>,
    ) -> Self {
        let member = |bot| Member {
            bot,
            player: None,
            has_played: false,
            attempts: 0,
        };
        let members: Vec<_> = bots.map(member).collect();
        let players = members.iter().map(|member| test.player(member.bot));
        let lobby = Lobby::new(test.join.clone(), players.enumerate());
        Self {
            script: Script::new(test.load.conduct, test.trace.clone(), setup.level()),
            test,
            setup,
            progress,
            members,
            lobby,
            score: Score::default(),
        }
    }

    async fn run(mut self, orders: watch::Receiver<Phase>) -> Score {
        let (start, mut next_slot, mut drain_began) = (Instant::now(), 0, None);
        while orders.has_changed().is_ok() {
            sleep_until(start + Duration::from_millis(next_slot)).await;
            let phase = *orders.borrow();
            let end_slot = start.elapsed().div_duration_f64(SLOT) as u64 + 1;
            let first_slot = next_slot.max(end_slot.saturating_sub(SLOTS_PER_FRAME));
            if phase == Phase::Measure {
                self.score.frames_skipped +=
                    (first_slot - next_slot) * self.members.len() as u64 / SLOTS_PER_FRAME;
            }
            (first_slot..end_slot).for_each(|slot| self.play_slot(slot, phase));
            next_slot = next_slot.max(end_slot);
            self.send_delayed(local_time());
            if phase != Phase::Drain {
                self.admit();
            } else if self.is_drained(drain_began.get_or_insert_with(Instant::now).elapsed()) {
                break;
            }
            // Lets packets in, however far behind the crew has fallen.
            tokio::task::yield_now().await;
        }
        self.leave().await
    }

    fn admit(&mut self) {
        while let Some((place, login)) = self.lobby.poll::<G>() {
            let (load, member) = (&self.test.load, &mut self.members[place]);
            // Viewers are the lowest numbers, which the join service deals out over all servers.
            let is_viewer = member.bot < load.viewers();
            let player = login.map_err(|error| error.to_string()).and_then(|link| {
                Player::new(link, self.setup.clone(), is_viewer, load.into())
                    .map_err(|error| error.to_string())
            });
            match player {
                Ok(mut player) => {
                    if member.bot == 0 {
                        player.recording = self.test.recording.clone();
                    }
                    member.player = Some(Box::new(player));
                }
                Err(reason) => self.fail_login(place, reason),
            }
        }
    }

    fn fail_login(&mut self, place: usize, reason: String) {
        *self.score.login_failures.entry(reason).or_default() += 1;
        let member = &mut self.members[place];
        member.attempts = member.attempts.saturating_add(1);
        if member.has_played || member.attempts < ATTEMPTS {
            self.lobby.retry((place, self.test.player(member.bot)));
        } else {
            self.progress.shut_out.fetch_add(1, Relaxed);
        }
    }

    fn play_slot(&mut self, slot: u64, phase: Phase) {
        let places = (slot % SLOTS_PER_FRAME) as usize..self.members.len();
        for place in places.step_by(SLOTS_PER_FRAME as usize) {
            let member = &mut self.members[place];
            let Some(player) = &mut member.player else {
                continue;
            };
            let was_playing = player.is_playing();
            let elapsed = Duration::from_millis(slot);
            let orders = self.script.orders(phase, member.bot.into(), elapsed);
            let outcome = player.frame(phase, orders, &mut self.score.tally);
            if player.is_playing() && !was_playing {
                self.progress.playing.fetch_add(1, Relaxed);
                self.progress
                    .joined
                    .fetch_add((!member.has_played).into(), Relaxed);
                self.score.rejoins += u64::from(std::mem::replace(&mut member.has_played, true));
            }
            match outcome {
                Ok(Some(resumed)) => self.score.count_resumed(resumed),
                Ok(None) => {}
                Err(reason) => self.disconnect(place, reason),
            }
        }
    }

    fn disconnect(&mut self, place: usize, reason: DisconnectReason) {
        let member = &mut self.members[place];
        let Some(player) = member.player.take() else {
            return;
        };
        let was_playing = player.is_playing();
        player.finish(reason, &mut self.score.tally);
        if was_playing {
            self.progress.playing.fetch_sub(1, Relaxed);
            self.score.count_disconnect(reason);
            self.lobby.retry((place, self.test.player(member.bot)));
        } else {
            self.fail_login(place, format!("no state came over UDP: {reason}"));
        }
    }

    fn send_delayed(&mut self, now: WorldTime) {
        if self.test.load.rtt_ms + self.test.load.jitter_ms > 0.0 {
            let players = self
                .members
                .iter_mut()
                .filter_map(|member| member.player.as_mut());
            players.for_each(|player| player.send_due(now));
        }
    }

    /// Waits long enough for the bots of a dead server to time out, so that they are counted.
    fn is_drained(&self, waited: Duration) -> bool {
        let waited = waited.saturating_sub(Impairment::from(&self.test.load).round_trip * 2);
        let mut players = self
            .members
            .iter()
            .filter_map(|member| member.player.as_ref());
        waited >= SHORTEST_DRAIN
            && (waited >= TIMEOUT + SHORTEST_DRAIN || players.all(|player| player.is_drained()))
    }

    async fn leave(mut self) -> Score {
        for player in self.members.into_iter().filter_map(|member| member.player) {
            (player.adrift()).inspect(|&reason| self.score.count_disconnect(reason));
            player.finish(DisconnectReason::Left, &mut self.score.tally);
            tokio::task::yield_now().await;
        }
        // The goodbyes go out on this runtime.
        sleep(Duration::from_millis(20)).await;
        self.score
    }
}
