//! Carries players between the workers and storage, in batches, on tokio.
//!
//! One task does both saves and claims, saves first, so a player who leaves and comes straight back
//! finds its last save. While storage is down, each player's newest save waits here, and no new
//! player gets in, which bounds them by the server's capacity.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use metrics::{counter, gauge};
use myriad_proto::EntityId;
use myriad_proto::session::Refusal;
use myriad_proto::token::Claims;
use myriad_storage::limits::MAX_BATCH_ITEMS;
use myriad_storage::{Claimed, Error, PlayerClaim, PlayerSave, Storage};
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::sync::{Notify, mpsc, oneshot, watch};
use tokio::time::{Instant, sleep, timeout};

use super::drain::MOVE_TIMEOUT;
use super::mailbox::Command;
use super::{Shared, lock};
use crate::{Occasion, Saves};

/// How long routine saves gather before they are written together.
const GATHERING: Duration = Duration::from_millis(250);

/// How long a login waits for another server to let go of its player, before it takes it anyway.
const HOLDER_TIMEOUT: Duration = Duration::from_millis(1500);
/// The same for a player who is moving, whose old server has let go by then unless it has died.
const MOVER_TIMEOUT: Duration = MOVE_TIMEOUT.saturating_add(Duration::from_secs(2));
const FIRST_POLL: Duration = Duration::from_millis(5);

/// How much longer than that a login waits for storage.
const CLAIM_TIMEOUT: Duration = Duration::from_millis(2500);

/// How often storage is asked whether it is there, so that an idle server knows too.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);

/// The most bytes of records in one write.
const BATCH_BYTES: usize = 4 << 20;

type Claim = (PlayerClaim, oneshot::Sender<Claimed>);

struct Unsaved {
    save: PlayerSave,
    needs_claim: bool,
    /// When the oldest save that it stands for was made.
    since: Instant,
    serial: u64,
}

#[derive(Default)]
struct Backlog {
    by_player: FxHashMap<EntityId, Unsaved>,
    serial: u64,
}

pub(super) struct Keeper {
    /// Where each worker leaves its saves.
    trays: Vec<Mutex<Saves>>,
    backlog: Mutex<Backlog>,
    claims: mpsc::Sender<Claim>,
    urgent: Notify,
    /// Whether storage's last answer was a good one.
    is_healthy: watch::Sender<bool>,
}

impl Keeper {
    pub(super) fn new(workers: usize) -> (Self, mpsc::Receiver<Claim>) {
        let (claims, waiting) = mpsc::channel(MAX_BATCH_ITEMS);
        let keeper = Self {
            trays: (0..workers).map(|_| Mutex::default()).collect(),
            backlog: Mutex::default(),
            claims,
            urgent: Notify::new(),
            is_healthy: watch::Sender::new(true),
        };
        (keeper, waiting)
    }

    /// Takes a worker's saves, without allocating. Routine ones stay with it if the tray is in use.
    pub(super) fn hand_in(&self, worker: usize, saves: &mut Saves, is_urgent: bool) {
        let tray = &self.trays[worker];
        let tray = (tray.try_lock().ok()).or_else(|| is_urgent.then(|| lock(tray)));
        if let Some(mut tray) = tray {
            saves.drain(|save| {
                let write = |out: &mut Vec<u8>| out.extend_from_slice(save.record);
                tray.push((save.player, save.epoch), save.occasion, write);
            });
        }
        if is_urgent {
            self.urgent.notify_one();
        }
    }

    /// The players whose latest state is not in storage yet.
    pub(super) fn unsaved(&self) -> Vec<EntityId> {
        self.collect();
        lock(&self.backlog).by_player.keys().copied().collect()
    }

    pub(super) async fn flushed(&self) {
        while !self.unsaved().is_empty() {
            sleep(FIRST_POLL).await;
        }
    }

    pub(super) fn is_healthy(&self) -> bool {
        *self.is_healthy.borrow()
    }

    pub(super) async fn healthy(&self) {
        let _ = self.is_healthy.subscribe().wait_for(|&is| is).await;
    }

    /// Makes a player this server's. Returns its record, and whether it was taken from a server that
    /// had not let go.
    pub(super) async fn claim(&self, claims: &Claims) -> Result<(Option<Vec<u8>>, bool), Refusal> {
        let (start, player, epoch) = (Instant::now(), claims.player, claims.epoch);
        let patience = if claims.is_moving {
            MOVER_TIMEOUT
        } else {
            HOLDER_TIMEOUT
        };
        let attempts = async {
            loop {
                let claim = PlayerClaim {
                    player,
                    epoch,
                    if_released: start.elapsed() < patience,
                };
                let (reply, answer) = oneshot::channel();
                (self.claims.try_send((claim, reply))).map_err(|_| Refusal::Storage)?;
                self.urgent.notify_one();
                match answer.await.map_err(|_| Refusal::Storage)? {
                    Claimed::Granted { record, was_held } => return Ok((record, was_held)),
                    Claimed::Superseded => return Err(Refusal::Superseded),
                    Claimed::Held => sleep(FIRST_POLL + start.elapsed() / 4).await,
                }
            }
        };
        (timeout(patience + CLAIM_TIMEOUT, attempts).await).unwrap_or(Err(Refusal::Storage))
    }

    fn collect(&self) {
        let backlog = &mut *lock(&self.backlog);
        for tray in &self.trays {
            lock(tray).drain(|save| {
                let earlier = backlog.by_player.get(&save.player);
                if earlier.is_some_and(|earlier| earlier.save.epoch > save.epoch) {
                    return;
                }
                backlog.serial += 1;
                let unsaved = Unsaved {
                    save: PlayerSave {
                        player: save.player,
                        epoch: save.epoch,
                        record: save.record.to_vec(),
                        release: save.occasion == Occasion::Last,
                    },
                    needs_claim: save.occasion == Occasion::NewEpoch
                        || earlier.is_some_and(|earlier| earlier.needs_claim),
                    since: earlier.map_or_else(Instant::now, |earlier| earlier.since),
                    serial: backlog.serial,
                };
                backlog.by_player.insert(save.player, unsaved);
            });
        }
        let oldest = backlog.by_player.values().map(|u| u.since.elapsed()).max();
        gauge!("myriad_player_server_oldest_unsaved_seconds").set(oldest.unwrap_or_default());
    }

    /// The next saves to write, with their serials, and the claims that must come before them.
    fn next_batch(&self, up_to: u64) -> (Vec<PlayerSave>, Vec<u64>, Vec<PlayerClaim>) {
        let (backlog, mut bytes) = (lock(&self.backlog), 0);
        let due = backlog.by_player.values().filter(|u| u.serial <= up_to);
        let batch = due.take(MAX_BATCH_ITEMS).take_while(|unsaved| {
            bytes += unsaved.save.record.len();
            bytes <= BATCH_BYTES
        });
        let (mut saves, mut serials, mut claims) = (Vec::new(), Vec::new(), Vec::new());
        for unsaved in batch {
            saves.push(unsaved.save.clone());
            serials.push(unsaved.serial);
            claims.extend(unsaved.needs_claim.then_some(PlayerClaim {
                player: unsaved.save.player,
                epoch: unsaved.save.epoch,
                if_released: false,
            }));
        }
        (saves, serials, claims)
    }

    /// Writes all that has been handed in so far.
    async fn write(&self, storage: &Storage, shared: &Shared) -> Result<(), Error> {
        self.collect();
        let up_to = lock(&self.backlog).serial;
        loop {
            let (saves, serials, claims) = self.next_batch(up_to);
            if saves.is_empty() {
                return Ok(());
            }
            let written = async {
                if !claims.is_empty() {
                    storage.claim_players(&claims).await?;
                }
                storage.save_players(&saves).await
            };
            let written = written.await;
            let fenced = written.as_ref().map_or(0, Vec::len);
            let failed = if written.is_ok() { 0 } else { saves.len() };
            count_saves([saves.len() - fenced - failed, fenced, failed]);
            let fenced = FxHashSet::from_iter(written?);
            if let Some(first) = fenced.iter().next() {
                let players = fenced.len();
                tracing::warn!(players, %first, "not saved, since another server has taken them");
            }
            for (save, serial) in saves.iter().zip(serials) {
                self.forget(save.player, serial);
                if fenced.contains(&save.player) && !save.release {
                    let command = Command::Supersede(save.player, save.epoch);
                    shared.tell_holder(save.player, command).await;
                }
            }
        }
    }

    fn forget(&self, player: EntityId, serial: u64) {
        let by_player = &mut lock(&self.backlog).by_player;
        if by_player.get(&player).is_some_and(|u| u.serial == serial) {
            by_player.remove(&player);
        }
    }
}

fn count_saves(counts: [usize; 3]) {
    for (outcome, count) in ["saved", "fenced", "failed"].into_iter().zip(counts) {
        counter!("myriad_player_server_saves_total", "outcome" => outcome).increment(count as u64);
    }
}

/// Claims for as many players as it can in one batch, and leaves the second claim of any.
async fn answer(storage: &Storage, waiting: &mut Vec<Claim>) -> Result<(), Error> {
    let mut seen = FxHashSet::default();
    let batch = waiting.extract_if(.., |(claim, _)| seen.insert(claim.player));
    let (claims, replies): (Vec<_>, Vec<_>) = batch.unzip();
    let answers = storage.claim_players(&claims).await?;
    for (reply, answer) in replies.into_iter().zip(answers) {
        let _ = reply.send(answer);
    }
    Ok(())
}

/// Serves until storage fails for good.
pub(super) async fn run(storage: Storage, mut claims: mpsc::Receiver<Claim>, shared: Arc<Shared>) {
    let keeper = &shared.keeper;
    let mut checked = Instant::now();
    count_saves([0; 3]);
    loop {
        let _ = timeout(GATHERING, keeper.urgent.notified()).await;
        let arrived = std::iter::from_fn(|| claims.try_recv().ok()).take(MAX_BATCH_ITEMS);
        let mut waiting: Vec<_> = arrived.filter(|(_, reply)| !reply.is_closed()).collect();
        let round = async {
            keeper.write(&storage, &shared).await?;
            while !waiting.is_empty() {
                answer(&storage, &mut waiting).await?;
            }
            if !keeper.is_healthy() || checked.elapsed() >= CHECK_INTERVAL {
                checked = Instant::now();
                storage.check().await?;
            }
            Ok(())
        };
        let outcome = round.await;
        match (keeper.is_healthy.send_replace(outcome.is_ok()), outcome) {
            (_, Err(error @ Error::Replaced)) => return shared.fail(error.to_string()),
            (true, Err(error)) => tracing::warn!("players cannot be saved or let in: {error}"),
            (false, Ok(())) => tracing::info!("players are being saved again"),
            _ => {}
        }
    }
}
