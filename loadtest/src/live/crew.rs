//! One thread's bots.
//!
//! A crew wakes each millisecond and plays a tenth of its bots, so its packets are spread evenly
//! over the frame and no bot needs a timer of its own. Nothing that it does waits for a server.

use std::sync::Arc;
use std::time::Duration;

use myriad_client::Bot;
use myriad_client::driver::local_time;
use myriad_game::{Game, Setup};
use myriad_proto::WorldTime;
use myriad_proto::session::DisconnectReason;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::sync::{mpsc, oneshot};
use tokio::time::sleep;

use super::BotRecording;
use super::job::Job;
use super::lobby::{Lobby, Login};
use super::player::{Player, TIMEOUT};
use super::schedule::FRAME;
use super::score::{Census, Pulse, Score};
use crate::runner::Phase;
use crate::script::Script;

const SLOTS_PER_FRAME: u64 = FRAME.as_millis() as u64;

/// Logins under way at once, when they have no schedule. Handshakes share the bots' thread.
const PACED_LOGINS: usize = 8;
/// The same when they have one. A login that waits for its turn is timed from when it was due.
const SCHEDULED_LOGINS: usize = 1024;

/// A bot gives up after this many logins, unless it was disconnected in play.
const ATTEMPTS: u8 = 3;
const RETRY_DELAY: Duration = Duration::from_millis(500);

/// A login that has waited this long when the test stops waiting for it fails the run.
pub(super) const OVERDUE: Duration = Duration::from_secs(2);

/// How long a bot that comes or goes within the window stays outside it: time for its clock to
/// settle, or for its last shots to be judged.
const MARGIN: Duration = Duration::from_millis(500);

/// Time for the last shots to be judged, their damage answered, and the servers' metrics updated.
const SHORTEST_DRAIN: Duration = Duration::from_millis(1500);

/// A bot this near to its destination has converged.
const CONVERGED_METRES: f32 = 30.0;

/// The phase from now on, and where to send what was counted until now.
pub(super) type Question = (Phase, oneshot::Sender<Pulse>);

/// Why a bot is logging in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Errand {
    First,
    Churn,
    Rejoin,
}

struct Member<G: Game, B> {
    /// Its number in the whole test.
    bot: u32,
    newcomers: u32,
    player: Option<Box<Player<G, B>>>,
    errand: Errand,
    attempts: u8,
    /// Until that login has been counted.
    login_due: Option<WorldTime>,
    /// When it has warmed up, and when it may leave.
    warm_at: WorldTime,
    leave_at: Option<WorldTime>,
}

pub(super) struct Crew<G: Game, B> {
    job: Job,
    setup: Arc<Setup<G>>,
    script: Script,
    lobby: Lobby,
    recording: BotRecording,
    members: Vec<Member<G, B>>,
    start: WorldTime,
    phase: Phase,
    next_leave: Option<WorldTime>,
    rng: ChaCha8Rng,
    census: Census,
    score: Score,
}

impl<G: Game, B: Bot<G>> Crew<G, B> {
    pub(super) fn new(
        number: u32,
        job: Job,
        setup: Arc<Setup<G>>,
        script: Script,
        mut lobby: Lobby,
        recording: BotRecording,
    ) -> Self {
        let start = local_time();
        let member = |(place, bot)| {
            let share = f64::from(bot) / f64::from(job.players);
            let login_due = job.ramp.map(|ramp| start + ramp.mul_f64(share));
            lobby.expect(login_due.unwrap_or(start), place, job.player(bot, 0));
            Member {
                bot,
                newcomers: 0,
                player: None,
                errand: Errand::First,
                attempts: 0,
                login_due,
                warm_at: start,
                leave_at: None,
            }
        };
        let members: Vec<_> = job.bots_of(number).enumerate().map(member).collect();
        Self {
            census: Census {
                awaited: members.len() as u64,
                crews_at_work: 1,
                ..Census::default()
            },
            job,
            setup,
            script,
            lobby,
            recording,
            members,
            start,
            phase: Phase::WarmUp,
            next_leave: None,
            rng: ChaCha8Rng::seed_from_u64(number.into()),
            score: Score::default(),
        }
    }

    pub(super) async fn run(mut self, mut questions: mpsc::Receiver<Question>) {
        let (mut next_slot, mut drain_began) = (0, None);
        while !questions.is_closed() {
            let wait = (self.start + Duration::from_millis(next_slot)).since(local_time());
            if !wait.is_zero() {
                sleep(wait).await;
            }
            let end_slot = local_time().since(self.start).as_millis() as u64 + 1;
            let first_slot = next_slot.max(end_slot.saturating_sub(SLOTS_PER_FRAME));
            (first_slot..end_slot).for_each(|slot| self.play_slot(slot));
            next_slot = next_slot.max(end_slot);
            // Only now, so that a stall is counted in the phase in which it began.
            if let Ok(question) = questions.try_recv() {
                self.answer(question);
            }
            let now = local_time();
            self.send_delayed(now);
            if self.phase != Phase::Drain {
                self.churn(now);
                self.admit(now);
            } else if self.is_drained(now.since(*drain_began.get_or_insert(now))) {
                break;
            }
            // Lets packets in, however far behind the crew has fallen.
            tokio::task::yield_now().await;
        }
        self.leave().await;
        while let Some(question) = questions.recv().await {
            self.answer(question);
        }
    }

    fn answer(&mut self, (phase, reply): Question) {
        if phase == Phase::Drain && self.phase != Phase::Drain {
            // The lobby closes. Those who are through it may yet receive their state.
            for place in 0..self.members.len() {
                if self.members[place].player.is_none() {
                    self.abandon_login(place);
                }
            }
        }
        self.phase = self.phase.max(phase);
        let (census, score) = (self.census, std::mem::take(&mut self.score));
        let _ = reply.send(Pulse { census, score });
    }

    fn admit(&mut self, now: WorldTime) {
        let is_paced = self.job.ramp.is_none() && self.phase == Phase::WarmUp;
        let at_once = if is_paced {
            PACED_LOGINS
        } else {
            SCHEDULED_LOGINS
        };
        while let Some(Login {
            place,
            began,
            queued,
            outcome,
        }) = self.lobby.poll::<G>(now, at_once)
        {
            let member = &mut self.members[place];
            member.login_due.get_or_insert(began);
            if !is_paced && member.errand != Errand::Rejoin {
                self.score.login_queue.count_micros(queued);
            }
            // Viewers are the lowest numbers, which the join service deals out over all servers.
            let is_viewer = member.bot < self.job.viewers;
            let player = outcome.map_err(|error| error.to_string()).and_then(|link| {
                Player::new(link, self.setup.clone(), is_viewer, self.job.network)
                    .map_err(|error| error.to_string())
            });
            match player {
                Ok(mut player) => {
                    if member.bot == 0 {
                        player.recording = self.recording.clone();
                    }
                    member.player = Some(Box::new(player));
                }
                Err(reason) => self.fail_login(place, reason),
            }
        }
    }

    fn log_in(&mut self, place: usize, due: WorldTime) {
        let member = &self.members[place];
        let player = self.job.player(member.bot, member.newcomers);
        self.lobby.expect(due, place, player);
    }

    fn fail_login(&mut self, place: usize, reason: String) {
        self.score.count_login_failure(reason);
        let member = &mut self.members[place];
        member.attempts = member.attempts.saturating_add(1);
        if member.errand == Errand::Rejoin || member.attempts < ATTEMPTS {
            self.log_in(place, local_time() + RETRY_DELAY);
        } else {
            self.census.awaited -= u64::from(member.errand == Errand::First);
            self.score.logins_given_up += 1;
            self.time_login(place);
        }
    }

    /// Counts the wait of a login that is due, however it ends, and returns it.
    fn time_login(&mut self, place: usize) -> Option<Duration> {
        let (member, now) = (&mut self.members[place], local_time());
        let waited = now.since(member.login_due.take().filter(|&due| due <= now)?);
        if member.errand != Errand::Rejoin {
            self.score.login.count_micros(waited);
        }
        Some(waited)
    }

    /// Stops waiting for a bot's login, if it has one to make.
    fn abandon_login(&mut self, place: usize) {
        let is_overdue = self
            .time_login(place)
            .is_some_and(|waited| waited >= OVERDUE);
        self.score.logins_overdue += u64::from(is_overdue);
    }

    /// Tells bots to leave at a steady rate. Chance picks each, so stays vary as people's do.
    fn churn(&mut self, now: WorldTime) {
        let Some(session) = self.job.session.filter(|_| self.phase == Phase::Measure) else {
            return;
        };
        let count = self.members.len();
        let interval = (session / count as u32).max(Duration::from_micros(1));
        let next =
            (self.next_leave).get_or_insert_with(|| now + interval.mul_f64(self.rng.random()));
        while *next <= now {
            *next += interval;
            let (before, after) = self.members.split_at_mut(self.rng.random_range(0..count));
            let stayer = after.iter_mut().chain(before).find(|member| {
                let is_playing = member
                    .player
                    .as_ref()
                    .is_some_and(|player| player.is_playing());
                is_playing && member.leave_at.is_none() && member.warm_at <= now
            });
            match stayer {
                Some(member) => member.leave_at = Some(now + MARGIN + self.job.network.round_trip),
                None => *next = now + interval,
            }
        }
    }

    fn play_slot(&mut self, slot: u64) {
        let elapsed = Duration::from_millis(slot);
        let due = self.start + elapsed;
        let places = (slot % SLOTS_PER_FRAME) as usize..self.members.len();
        for place in places.step_by(SLOTS_PER_FRAME as usize) {
            let member = &mut self.members[place];
            let Some(player) = &mut member.player else {
                continue;
            };
            let was_playing = player.is_playing();
            let phase = match self.phase {
                _ if member.leave_at.is_some() => Phase::Drain,
                Phase::Measure if !was_playing || due < member.warm_at => Phase::WarmUp,
                phase => phase,
            };
            let orders = self.script.orders(phase, member.bot.into(), elapsed);
            let outcome = player.frame(due, phase, orders, &mut self.score);
            let leaves = member.leave_at.is_some_and(|at| at <= due) && player.may_leave();
            if player.is_playing() && !was_playing {
                self.welcome(place);
            }
            match outcome {
                Ok(Some(resumed)) => self.score.count_resumed(resumed),
                Ok(None) if leaves => self.replace(place, due),
                Ok(None) => {}
                Err(reason) => self.disconnect(place, reason),
            }
        }
    }

    /// Counts a bot that has just received its state.
    fn welcome(&mut self, place: usize) {
        self.time_login(place);
        let (member, now) = (&mut self.members[place], local_time());
        (member.attempts, member.warm_at) = (0, now + MARGIN);
        self.census.playing += 1;
        self.score.flow.logins += 1;
        match std::mem::replace(&mut member.errand, Errand::Rejoin) {
            Errand::Rejoin => self.score.rejoins += 1,
            Errand::Churn => {}
            Errand::First => {
                self.census.joined += 1;
                self.census.awaited -= 1;
            }
        }
    }

    /// Makes a bot leave as planned. Half come back to their saved state, and half make way for
    /// someone whom the cluster has never seen.
    fn replace(&mut self, place: usize, now: WorldTime) {
        self.take_out(place, DisconnectReason::Left);
        self.score.planned_leaves += 1;
        let (member, due) = (&mut self.members[place], now + RETRY_DELAY);
        member.newcomers += u32::from(self.rng.random_bool(0.5));
        member.errand = Errand::Churn;
        self.come_back(place, due);
    }

    /// Nobody logs in during the drain, so no login is due then.
    fn come_back(&mut self, place: usize, due: WorldTime) {
        if self.phase != Phase::Drain {
            self.members[place].login_due = Some(due);
            self.log_in(place, due);
        }
    }

    fn disconnect(&mut self, place: usize, reason: DisconnectReason) {
        if self.take_out(place, reason) {
            self.score.count_disconnect(reason);
            self.come_back(place, local_time() + RETRY_DELAY);
        } else {
            self.fail_login(place, format!("no state came over UDP: {reason}"));
        }
    }

    /// Ends a bot's connection, and returns whether it was playing.
    fn take_out(&mut self, place: usize, reason: DisconnectReason) -> bool {
        let member = &mut self.members[place];
        member.leave_at = None;
        let Some(player) = member.player.take() else {
            return false;
        };
        let was_playing = player.is_playing();
        self.census.playing -= u64::from(was_playing);
        player.finish(reason, &mut self.score);
        was_playing
    }

    fn players(&self) -> impl Iterator<Item = &Player<G, B>> {
        (self.members.iter()).filter_map(|member| member.player.as_deref())
    }

    fn send_delayed(&mut self, now: WorldTime) {
        if !(self.job.network.round_trip + self.job.network.jitter).is_zero() {
            let players = (self.members.iter_mut()).filter_map(|member| member.player.as_mut());
            players.for_each(|player| player.send_due(now));
        }
    }

    /// Waits long enough for the bots of a dead server to time out, so that they are counted.
    fn is_drained(&self, waited: Duration) -> bool {
        let waited = waited.saturating_sub(self.job.network.round_trip * 2);
        waited >= SHORTEST_DRAIN
            && (waited >= TIMEOUT + SHORTEST_DRAIN || self.players().all(Player::is_drained))
    }

    async fn leave(&mut self) {
        if let Some(destination) = self.script.destination {
            let has_come =
                |player: &&Player<G, B>| player.metres_from(destination) <= CONVERGED_METRES;
            self.score.converged += self.players().filter(has_come).count() as u64;
        }
        for place in 0..self.members.len() {
            let player = self.members[place].player.as_ref();
            if let Some(reason) = player.and_then(|player| player.adrift()) {
                self.score.count_disconnect(reason);
            }
            self.abandon_login(place);
            self.take_out(place, DisconnectReason::Left);
            tokio::task::yield_now().await;
        }
        // The goodbyes go out on this runtime.
        sleep(Duration::from_millis(20)).await;
        self.census.crews_at_work = 0;
    }
}
