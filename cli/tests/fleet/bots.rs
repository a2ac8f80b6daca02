//! Players on the SDK, as a game would use it, and what each has lived through.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use myriad_client::driver::{Connection, LoginError, Network, local_time};
use myriad_client::{Notice, Options, Relink};
use myriad_fleet::http::JoinClient;
use myriad_fleet::join::JoinRequest;
use myriad_game::Setup;
use myriad_proto::EntityId;
use myriad_proto::session::DisconnectReason;

use crate::cluster::Cluster;
use crate::game::{Input, PLAYERS, State, Tally};
use crate::within;

pub(crate) const INPUT_HZ: u32 = 25;
const INPUTS_BETWEEN_POKES: u64 = 3;

#[derive(Clone, Debug, Default)]
pub(crate) struct Diary {
    pub(crate) state: State,
    /// The steps that a server has confirmed.
    pub(crate) steps: u32,
    /// The most play that a change of server has undone, if any has undone a confirmed step.
    pub(crate) lost: Option<Duration>,
    /// The longest between two confirmations.
    pub(crate) longest_pause: Duration,
    pub(crate) relinks: Vec<Relink>,
    pub(crate) ended: Option<DisconnectReason>,
    /// Its pokes that were acknowledged.
    pub(crate) pokes: Vec<u16>,
    /// How many players it has had news of in the last second, and the fewest that it has drawn.
    pub(crate) in_view: usize,
    pub(crate) fewest_drawn: usize,
}

struct Player {
    connection: Connection<Tally>,
    /// The steps with which its present server began.
    base: Option<u32>,
    /// When each count of steps was confirmed.
    timeline: Vec<(u32, Instant)>,
    next_poke: u16,
}

impl Player {
    fn frame(&mut self, diary: &mut Diary) {
        loop {
            match self.connection.poll() {
                Ok(Some(Notice::Message(poke))) => {
                    diary.pokes.push(u16::from_le_bytes([poke[0], poke[1]]));
                }
                Ok(Some(Notice::Relinked(cause))) => {
                    diary.relinks.push(cause);
                    self.base = None;
                }
                Ok(Some(_)) => {}
                Ok(None) => break,
                Err(reason) => return diary.ended = Some(reason),
            }
        }
        let client = self.connection.client();
        let before = client.statistics();
        if client.is_playing() {
            diary.state = *client.state();
            if self.next_poke == 0 {
                // Its victim may have been saved after it was, with later pokes.
                self.next_poke = diary.state.last_poke + 200 * u16::from(diary.state.returns);
            }
            self.next_poke = self.next_poke.max(diary.state.last_poke + 1);
            let base = *self.base.get_or_insert(diary.state.steps);
            let steps = base + before.inputs_applied as u32;
            let last = self.timeline.last().unwrap().1;
            if std::mem::replace(&mut diary.steps, steps) != steps {
                let kept = self.timeline.partition_point(|&(then, _)| then <= steps);
                let undone = self.timeline.drain(kept..).next();
                diary.lost = diary.lost.max(undone.map(|(_, first)| last - first));
                diary.longest_pause = diary.longest_pause.max(last.elapsed());
                self.timeline.push((steps, Instant::now()));
            }
        }
        let view = client.view().unwrap();
        diary.in_view = view.players_updated(local_time());
        diary.fewest_drawn = diary.fewest_drawn.min(view.entities().count());

        let is_due = before.inputs_made.is_multiple_of(INPUTS_BETWEEN_POKES);
        let poke = if is_due { self.next_poke } else { 0 };
        let is_real = true;
        self.connection.frame(|_| Input { is_real, poke });
    }
}

pub(crate) fn log_in(
    cluster: &Cluster,
    join: JoinClient,
    player: u64,
) -> Result<Connection<Tally>, LoginError> {
    let request = JoinRequest::new(EntityId(player));
    let grant = cluster.runtime.block_on(join.join(&request)).unwrap();
    let network = Network::on(cluster.runtime.handle().clone());
    let mut link = network.log_in::<Tally>(grant).wait()?;
    let joins = cluster.join_clients();
    link.rejoin_with(move || {
        let (joins, request) = (joins.clone(), request.clone());
        async move {
            match joins[0].join(&request).await {
                Err(_) => Ok(joins[1].join(&request).await?),
                Ok(grant) => Ok(grant),
            }
        }
    });
    let setup = Setup::new(Tally, link.generated_level().unwrap()).unwrap();
    let mut options = Options::default();
    (options.input_hz, options.send_hz) = (INPUT_HZ, INPUT_HZ);
    Ok(Connection::new(link, setup, options).unwrap())
}

/// Plays, without poking, until the server has applied `inputs` more.
pub(crate) fn play(connection: &mut Connection<Tally>, inputs: u64) -> State {
    let goal = connection.client().statistics().inputs_applied + inputs;
    let (is_real, poke) = (true, 0);
    within(10, "its inputs are applied", || {
        while connection.poll().unwrap().is_some() {}
        connection.frame(|_| Input { is_real, poke });
        let client = connection.client();
        client.is_playing() && client.statistics().inputs_applied >= goal
    });
    *connection.client().state()
}

/// They play until this is dropped.
pub(crate) struct Bots(Arc<Mutex<Vec<Diary>>>);

impl Bots {
    /// Returns once all are fighting, and each sees all.
    pub(crate) fn start(cluster: &Cluster) -> Self {
        let join = &cluster.join_clients()[0];
        let players = (1..=PLAYERS).map(|id| Player {
            connection: log_in(cluster, join.clone(), id).unwrap(),
            base: None,
            timeline: vec![(0, Instant::now())],
            next_poke: 0,
        });
        let mut players: Vec<_> = players.collect();
        let bots = Self(Arc::new(Mutex::new(vec![Diary::default(); players.len()])));
        let diaries = Arc::downgrade(&bots.0);
        std::thread::spawn(move || {
            while let Some(diaries) = diaries.upgrade() {
                for (player, diary) in players.iter_mut().zip(&mut *diaries.lock().unwrap()) {
                    player.frame(diary);
                }
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        bots.expect_full_play();
        bots.turn_page();
        bots
    }

    pub(crate) fn diaries(&self) -> Vec<Diary> {
        self.0.lock().unwrap().clone()
    }

    /// Forgets the pauses and relinks so far.
    pub(crate) fn turn_page(&self) {
        for diary in &mut *self.0.lock().unwrap() {
            (diary.longest_pause, diary.lost) = Default::default();
            (diary.relinks, diary.fewest_drawn) = (Vec::new(), usize::MAX);
        }
    }

    /// Waits until every bot has moved, had damage acknowledged, and heard of all the others.
    #[track_caller]
    pub(crate) fn expect_full_play(&self) {
        let before = self.diaries();
        within(15, "every bot moves, fights and sees", || {
            self.diaries().iter().zip(&before).all(|(now, before)| {
                assert_eq!((now.ended, now.state.poked_twice), (None, 0));
                now.steps > before.steps + INPUT_HZ
                    && now.pokes.len() > before.pokes.len() + 2
                    && now.in_view >= PLAYERS as usize
            })
        });
    }

    #[track_caller]
    pub(crate) fn expect_undisturbed(&self) {
        for diary in self.diaries() {
            assert_eq!((diary.ended, diary.relinks), (None, Vec::new()));
            let pause = diary.longest_pause;
            assert!(pause < Duration::from_secs(1), "a bot stood for {pause:?}");
        }
    }

    /// Checks that each poke that has been acknowledged is in its victim's state, once.
    #[track_caller]
    pub(crate) fn expect_each_poke_once(&self) {
        let pokers = self.diaries();
        self.expect_full_play();
        let victims = self.diaries();
        for (poker, victim) in pokers.iter().zip(victims.iter().cycle().skip(1)) {
            let missing = poker.pokes.iter().filter(|&&n| !victim.state.has_taken(n));
            assert_eq!(Vec::from_iter(missing), Vec::<&u16>::new());
        }
    }
}
