//! Leads the generators through a test's ramp, window and drain, and adds up what they count.

use std::pin::Pin;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{Instant, sleep, sleep_until, timeout_at};

use super::generator::Generator;
use super::progress::Progress;
use super::score::{Census, Flow, Score};
use super::timeline::{Timeline, Usage};
use super::watch::Watch;
use super::{LiveReport, Stage, Test};
use crate::impairment::Impairment;
use crate::runner::Phase;

/// Time for clocks to settle and views to fill, between the last join and the window.
const WARM_UP: Duration = Duration::from_secs(1);

/// How often the generators are asked while the test waits for them, and otherwise.
const IMPATIENT: Duration = Duration::from_millis(100);
const SECOND: Duration = Duration::from_secs(1);

/// How long the servers have for their metrics, before a point is made without them.
const SCRAPE_PATIENCE: Duration = Duration::from_millis(800);

pub(super) struct Conductor<'a> {
    test: &'a Test,
    generators: Vec<Generator>,
    watch: Watch,
    progress: Progress,
    timeline: Timeline,
    start: Instant,
    next_second: Instant,
    phase: Phase,
    /// When the generators were last asked.
    asked: Instant,
    census: Census,
    total: Score,
    window: Flow,
}

impl<'a> Conductor<'a> {
    pub(super) fn new(test: &'a Test, generators: Vec<Generator>, watch: Watch) -> Self {
        let start = Instant::now();
        Self {
            progress: Progress::new(test.shows_bar),
            timeline: Timeline::new(test.load.seconds, watch.len()),
            test,
            generators,
            watch,
            start,
            next_second: start + SECOND,
            phase: Phase::WarmUp,
            asked: start,
            census: Census::default(),
            total: Score::default(),
            window: Flow::default(),
        }
    }

    /// An exchange with an agent is never cut short, so `stop` is heeded only between them.
    pub(super) async fn run(mut self, mut stop: Pin<&mut impl Future>, report: &mut LiveReport) {
        report.interrupted = self.ramp(&mut stop).await.is_none();
        if !report.interrupted && self.census.playing > 0 {
            self.watch.open_window().await;
            self.ask(Phase::Measure).await;
            self.end_point(Stage::Ramp, true);
            let opened = self.asked;
            report.interrupted = self.hold(&mut stop).await.is_none();
            let window = opened.elapsed().min(self.test.load.seconds);
            report.common.seconds = window.as_millis() as f64 / 1000.0;
        }
        let was_holding = self.phase == Phase::Measure;
        self.ask(Phase::Drain).await;
        self.watch.close_window().await;
        self.end_point(
            if was_holding {
                Stage::Hold
            } else {
                Stage::Ramp
            },
            true,
        );
        self.drain().await;
        self.watch.sample().await;
        self.fill(report);
    }

    /// `None` if it was stopped.
    async fn ramp(&mut self, stop: &mut Pin<&mut impl Future>) -> Option<()> {
        let (load, mut warm_at) = (&self.test.load, None);
        self.progress.begin("joining", load.players.into());
        loop {
            self.ask(Phase::WarmUp).await;
            self.progress.reach(self.census.joined);
            self.mark_second(Stage::Ramp, Instant::now() + SCRAPE_PATIENCE)
                .await;
            if self.census.awaited == 0 {
                let warm_up = WARM_UP + Impairment::from(load).round_trip * 4;
                if *warm_at.get_or_insert(self.asked + warm_up) <= Instant::now() {
                    return Some(());
                }
            }
            wait(self.next_second.min(Instant::now() + IMPATIENT), stop).await?;
        }
    }

    async fn hold(&mut self, stop: &mut Pin<&mut impl Future>) -> Option<()> {
        let (opened, seconds) = (self.asked, self.test.load.seconds);
        let end = opened + seconds;
        self.progress.begin("measuring", seconds.as_secs());
        self.next_second = opened + SECOND;
        while self.next_second < end && self.census.crews_at_work > 0 {
            wait(self.next_second, stop).await?;
            self.ask(Phase::Measure).await;
            self.progress.reach(opened.elapsed().as_secs());
            self.mark_second(Stage::Hold, end.min(Instant::now() + SCRAPE_PATIENCE))
                .await;
        }
        if self.census.crews_at_work > 0 {
            wait(end, stop).await?;
        }
        Some(())
    }

    async fn drain(&mut self) {
        let crews = self.census.crews_at_work;
        self.progress.begin("draining", crews);
        while self.census.crews_at_work > 0 {
            sleep(IMPATIENT).await;
            self.ask(Phase::Drain).await;
            self.progress
                .reach(crews.saturating_sub(self.census.crews_at_work));
        }
    }

    async fn ask(&mut self, phase: Phase) {
        self.asked = Instant::now();
        let was_measuring = std::mem::replace(&mut self.phase, phase) == Phase::Measure;
        let asks = self.generators.iter_mut().map(|each| each.ask(phase));
        for score in join_all(asks).await.into_iter().flatten() {
            if was_measuring {
                self.window.merge(&score.flow);
            }
            self.timeline.add(&score.flow);
            self.total.merge(score);
        }
        self.census = Census::default();
        (self.generators.iter()).for_each(|each| self.census.merge(each.census));
    }

    /// Once a second, samples the servers until `deadline`. What a server had counted before it
    /// died is known only from these samples.
    async fn mark_second(&mut self, stage: Stage, deadline: Instant) {
        if self.asked >= self.next_second {
            let _ = timeout_at(deadline, self.watch.sample()).await;
            self.end_point(stage, false);
            while self.next_second <= Instant::now() {
                self.next_second += SECOND;
            }
        }
    }

    fn end_point(&mut self, stage: Stage, ends_stage: bool) {
        let elapsed = self.asked - self.start;
        let mut point = self.timeline.point(elapsed, stage, self.census.playing);
        self.progress.show(&point);
        if self.timeline.is_due(&point, ends_stage) {
            let usages = self.generators.iter_mut().filter_map(Generator::take_usage);
            point.generator = usages.fold(Usage::default(), Usage::plus);
            point.servers = self.watch.take_usages();
            self.timeline.push(point);
        }
    }

    fn fill(self, report: &mut LiveReport) {
        report.common.players_joined = self.census.joined;
        report.generator_lag_ms = self.window.lag.percentiles();
        report.bot_frames_skipped = self.window.frames_skipped;
        report.set_generators(
            self.generators
                .into_iter()
                .map(|each| each.report)
                .collect(),
        );
        report.timeline = self.timeline.points;
        self.total.fill(report);
        self.watch.fill(report);
    }
}

/// `None` if `stop` comes first.
async fn wait(until: Instant, stop: &mut Pin<&mut impl Future>) -> Option<()> {
    tokio::select! {
        biased;
        _ = stop => None,
        () = sleep_until(until) => Some(()),
    }
}
