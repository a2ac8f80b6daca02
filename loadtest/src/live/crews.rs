//! The threads that run one host's bots.

use std::io;
use std::sync::{Arc, OnceLock};

use myriad_client::Bot;
use myriad_fleet::http::JoinClient;
use myriad_fleet::http::admin::Consumption;
use myriad_game::{Game, Setup};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::crew::{Crew, Question};
use super::job::Job;
use super::lobby::Lobby;
use super::schedule::FRAME;
use super::score::Pulse;
use super::{BotRecording, Host};
use crate::Trace;
use crate::runner::Phase;
use crate::script::Script;

/// What this process had resident before it ran any bot. Freed memory seldom goes back to the
/// kernel, so a later test's own start would not do.
static RESIDENT_AT_REST: OnceLock<u64> = OnceLock::new();

/// How a host is getting on.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Answer {
    pub(super) pulse: Pulse,
    /// For each crew, how many of the pulse's frames were its own, and how many of those late.
    pub(super) frames: Vec<(u64, u64)>,
    pub(super) consumption: Consumption,
    pub(super) resident_at_rest: u64,
}

/// Dropping it makes the bots leave.
pub(super) struct Crews(Vec<mpsc::Sender<Question>>);

impl Crews {
    pub(super) fn start<G: Game, B: Bot<G>>(
        job: &Job,
        host: &Host,
        join: &JoinClient,
        setup: &Arc<Setup<G>>,
        trace: Option<Arc<Trace>>,
        recording: &BotRecording,
    ) -> io::Result<Self> {
        RESIDENT_AT_REST.get_or_init(|| Consumption::own().resident_bytes);
        let script = Script::new(job.conduct, trace, setup.level());
        let start = |number| {
            let runtime = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            let lobby = {
                let _context = runtime.enter();
                Lobby::new(join.clone(), &host.sources)
            };
            let (job, setup, script) = (job.clone(), setup.clone(), script.clone());
            let (recording, (ask, questions)) = (recording.clone(), mpsc::channel(1));
            let work = move || {
                let crew = Crew::<G, B>::new(number, job, setup, script, lobby, recording);
                runtime.block_on(crew.run(questions));
            };
            let thread = std::thread::Builder::new().name(format!("bots-{number}"));
            thread.spawn(work).map(|_| ask)
        };
        let crews = job.crews.clone().take_while(|&number| number < job.players);
        crews.map(start).collect::<io::Result<_>>().map(Self)
    }

    /// Takes what the crews have counted, and puts them in `phase` from then on.
    pub(super) async fn ask(&self, phase: Phase) -> Result<Answer, String> {
        let mut replies = Vec::new();
        for crew in &self.0 {
            let (reply, replied) = oneshot::channel();
            let _ = crew.send((phase, reply)).await;
            replies.push(replied);
        }
        let (mut pulse, mut frames) = (Pulse::default(), Vec::new());
        for replied in replies {
            let own = replied.await.or(Err("a bot or its game has panicked"))?;
            let lag = &own.score.flow.lag;
            frames.push((lag.len(), lag.longer_than(FRAME)));
            pulse.merge(own);
        }
        Ok(Answer {
            pulse,
            frames,
            consumption: Consumption::own(),
            resident_at_rest: RESIDENT_AT_REST.get().copied().unwrap_or(0),
        })
    }
}
