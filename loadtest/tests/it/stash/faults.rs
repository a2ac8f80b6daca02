//! One fault at every step of a transfer, from before its order until after its answer.

use myriad_loadtest::sandbox::{Server, StorageHealth};
use myriad_proto::CellId;
use myriad_world_db::{Error, slot_of};

use super::*;

const STEP: Duration = Sandbox::<Packrat>::STEP;
/// Long enough for a job that is on its way to reach storage.
const MOMENT: Duration = Duration::from_millis(5);
/// Longer than a call may take, and shorter than a lease.
const WHILE: Duration = Duration::from_millis(1200);
const ALL_ITEMS: [u8; 3] = [1, 2, 3];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Act {
    Pickup,
    Drop,
    Death,
    /// Of an object that only its world server has.
    TransientPickup,
    TransientDrop,
}

const DURABLE: [Act; 3] = [Act::Pickup, Act::Drop, Act::Death];
const TRANSIENT: [Act; 2] = [Act::TransientPickup, Act::TransientDrop];

impl Act {
    fn order(self) -> Order {
        match self {
            Self::Pickup | Self::TransientPickup => Order::Take(CHEST),
            Self::Drop | Self::TransientDrop => Order::Drop(GROUND, self == Self::Drop),
            Self::Death => Order::Die,
        }
    }

    /// Ann's items once it is done.
    fn result(self) -> &'static [u8] {
        match self {
            Self::Pickup | Self::TransientPickup => &[1, 2, 3],
            Self::Drop | Self::TransientDrop => &[1],
            Self::Death => &[],
        }
    }
}

/// A transfer that is under way.
struct Trial {
    scene: Scene,
    act: Act,
    /// The world server that keeps the object, and the other.
    keeper: Server,
    other: Server,
}

impl Trial {
    /// Ann has items 1 and 2, and the chest has 3.
    fn begin(act: Act, player_servers: u16, corpse: EntityId) -> Self {
        let mut scene = Scene::new(player_servers);
        scene.put(CHEST, bag(&[3], act != Act::TransientPickup));
        assert_eq!(scene.carry_out(ANN, &Order::Append(vec![1, 2])), Ok(true));
        scene.order(ANN, &act.order());
        let id = match act.order() {
            Order::Take(id) | Order::Drop(id, _) => id,
            _ => corpse,
        };
        let cell = slot_of(id) >> 31;
        let [keeper, other] = [cell, 1 - cell].map(|cell| scene.sandbox.owner_of(CellId(cell)));
        Self {
            scene,
            act,
            keeper,
            other,
        }
    }

    fn is_committed(&self) -> bool {
        let held = items([self.scene.sandbox.stored_stash(ANN)]);
        assert!(held == self.act.result() || held == [1, 2], "{held:?}");
        held == self.act.result()
    }

    /// Runs on, and says whether the transfer is committed by then.
    fn run(&mut self, duration: Duration) -> bool {
        self.scene.sandbox.run(duration);
        self.is_committed()
    }

    /// Checks that game code is told what is so.
    #[track_caller]
    fn expect_the_truth(&mut self) {
        let verdicts = self.scene.await_verdicts(1);
        match &verdicts[..] {
            [Ok(is_done)] => assert_eq!(*is_done, self.is_committed()),
            [Err(ActionError::Database(Error::Storage(_) | Error::Unavailable(_)))] => {
                assert!(!self.is_committed());
            }
            _ => panic!("{verdicts:?}"),
        }
    }

    /// Moves the stash on, so that a write which comes back from the past finds another key.
    #[track_caller]
    fn scribble(&mut self) {
        let (was_committed, scribble) = (self.is_committed(), Order::Append(vec![SCRIBBLE]));
        while self.scene.carry_out(ANN, &scribble) != Ok(true) {
            self.scene.sandbox.run(10 * MOMENT);
        }
        assert_eq!(self.is_committed(), was_committed);
    }

    /// Holds up the keeper's next job until Ann has had her answer, and has done `more`.
    #[track_caller]
    fn outpace_keeper(&mut self, more: fn(&mut Self)) {
        let end = self.scene.sandbox.now() + 8 * SECOND;
        self.scene.sandbox.stall_storage(self.keeper, 8 * SECOND);
        self.expect_the_truth();
        more(self);
        let (now, was_committed) = (self.scene.sandbox.now(), self.is_committed());
        assert!(now < end);
        assert_eq!(self.run(end.since(now) + MOMENT), was_committed);
    }
}

/// Has `fault` strike each act at each of its steps. It must leave the cluster whole, with Ann in
/// it, and say whether the transfer got through before it took hold. Returns how many trials lost
/// an item, which only a transient object may; none may double one.
fn sweep(acts: &[Act], player_servers: u16, fault: impl Fn(&mut Trial) -> bool) -> usize {
    let mut losses = 0;
    for &act in acts {
        let mut calm = Trial::begin(act, player_servers, CHEST);
        let start = calm.scene.sandbox.now();
        assert_eq!(calm.scene.await_verdicts(1), [Ok(true)]);
        let steps = calm.scene.sandbox.now().since(start).div_duration_f64(STEP) as u32;
        let stored = calm.scene.sandbox.stored_objects();
        let corpse = stored.map(|record| record.id).max().unwrap_or(CHEST);
        let mut outcomes = [0; 2];
        for step in 0..steps + 3 {
            println!("{act:?}, step {step} of {steps}");
            let mut trial = Trial::begin(act, player_servers, corpse);
            trial.run(STEP * step);
            outcomes[usize::from(fault(&mut trial))] += 1;
            trial.scene.sandbox.run(MOMENT);
            trial.scene.take_verdicts();
            let gathered = trial.scene.gather();
            assert!(gathered.is_sorted_by(|a, b| a < b), "{gathered:?}");
            losses += usize::from(gathered != ALL_ITEMS);
            if DURABLE.contains(&act) {
                assert_eq!(gathered, ALL_ITEMS);
                assert_eq!(trial.scene.stored_items(), ALL_ITEMS);
            }
        }
        assert!(outcomes.iter().all(|&count| count > 0), "{outcomes:?}");
    }
    losses
}

#[test]
fn a_player_server_is_killed() {
    let losses = sweep(&[&DURABLE[..], &TRANSIENT].concat(), 2, |trial| {
        let server = trial.scene.sandbox.server_of(ANN);
        trial.scene.sandbox.restart(server);
        trial.scene.sandbox.join(ANN);
        trial.scene.expect_shown(ANN);
        let was_committed = trial.is_committed();
        assert_eq!(trial.run(4 * MOMENT), was_committed);
        was_committed
    });
    assert_eq!(losses, 0);
}

fn kill_keeper(trial: &mut Trial, outage: Duration, is_replaced: bool) -> bool {
    trial.scene.sandbox.kill(trial.keeper);
    let was_committed = trial.run(outage);
    match is_replaced {
        true => trial.scene.sandbox.fail_over(trial.keeper, trial.other),
        false => trial.scene.sandbox.restart(trial.keeper),
    }
    trial.expect_the_truth();
    was_committed
}

#[test]
fn a_world_server_is_killed_and_restarted() {
    let acts = [&DURABLE[..], &TRANSIENT].concat();
    sweep(&acts, 1, |trial| kill_keeper(trial, MOMENT, false));
}

#[test]
fn a_world_server_is_killed_and_its_cell_fails_over() {
    sweep(&DURABLE, 1, |trial| kill_keeper(trial, WHILE, true));
}

#[test]
fn every_server_is_killed_at_once() {
    sweep(&DURABLE, 1, |trial| {
        for server in [Server::Player(0), trial.keeper, trial.other] {
            trial.scene.sandbox.restart(server);
        }
        trial.scene.join(ANN);
        trial.run(MOMENT)
    });
}

#[test]
fn a_cell_moves_with_its_transient_objects() {
    let acts = [&[Act::Pickup][..], &TRANSIENT].concat();
    sweep(&acts, 1, |trial| {
        let was_committed = trial.is_committed();
        trial.scene.sandbox.move_cells(trial.keeper, trial.other);
        trial.expect_the_truth();
        was_committed
    });
}

#[test]
fn a_frozen_world_server_wakes_after_its_cell_has_failed_over() {
    sweep(&[Act::Pickup, Act::Drop], 1, |trial| {
        trial.scene.sandbox.pause(trial.keeper, 40 * MOMENT);
        let was_committed = trial.run(MOMENT);
        trial.scene.sandbox.fail_over(trial.keeper, trial.other);
        trial.expect_the_truth();
        trial.run(40 * MOMENT);
        was_committed
    });
}

#[test]
fn a_frozen_player_server_wakes_after_its_player_has_gone_elsewhere() {
    sweep(&[Act::Pickup], 2, |trial| {
        let end = trial.scene.sandbox.now() + 3 * WHILE;
        let frozen = trial.scene.sandbox.server_of(ANN);
        trial.scene.sandbox.pause(frozen, 3 * WHILE);
        trial.scene.join(ANN);
        assert_ne!(trial.scene.sandbox.server_of(ANN), frozen);
        let was_committed = trial.is_committed();
        let rest = end.since(trial.scene.sandbox.now());
        assert_eq!(trial.run(rest + 4 * MOMENT), was_committed);
        was_committed
    });
}

#[test]
fn a_player_leaves_or_is_drained_and_its_task_is_dropped() {
    sweep(&[Act::Pickup], 2, |trial| {
        trial.scene.sandbox.leave(ANN);
        trial.scene.join(ANN);
        trial.run(MOMENT)
    });
    sweep(&[Act::Pickup], 2, |trial| {
        // Its last actions have 40 ms, so only a slow one is dropped.
        let was_committed = trial.is_committed();
        trial.scene.sandbox.stall_storage(trial.keeper, 20 * MOMENT);
        let server = trial.scene.sandbox.server_of(ANN);
        trial.scene.sandbox.drain(server);
        trial.run(40 * MOMENT);
        trial.scene.expect_shown(ANN);
        was_committed
    });
}

#[test]
fn a_client_reconnects_to_the_same_server() {
    sweep(&[Act::Pickup, Act::Death], 1, |trial| {
        let was_committed = trial.is_committed();
        trial.scene.sandbox.stall_storage(trial.keeper, 20 * MOMENT);
        trial.scene.sandbox.join(ANN);
        let is_committed = trial.run(40 * MOMENT);
        // The order may have been lost with the connection.
        let told = Vec::from_iter(is_committed.then_some(Ok(true)));
        assert_eq!(trial.scene.take_verdicts(), told);
        trial.scene.expect_shown(ANN);
        was_committed
    });
}

#[test]
fn storage_is_down_or_loses_its_answers() {
    for health in [StorageHealth::Down, StorageHealth::Mute] {
        let losses = sweep(
            &[Act::Pickup, Act::Drop, Act::TransientPickup],
            1,
            |trial| {
                let was_committed = trial.is_committed();
                trial.scene.sandbox.set_storage(health);
                trial.run(2 * MOMENT);
                trial.scene.sandbox.set_storage(StorageHealth::Up);
                trial.expect_the_truth();
                trial.run(30 * MOMENT);
                was_committed
            },
        );
        assert_eq!(losses, 0);
    }
}

/// The stash then no longer shows the world server whether its own commit was made.
#[test]
fn a_player_settles_a_lost_answer_and_goes_on_before_the_world_server_does() {
    for act in [Act::Pickup, Act::Drop, Act::TransientPickup] {
        let mut trial = Trial::begin(act, 1, CHEST);
        trial.scene.sandbox.set_storage(StorageHealth::Mute);
        assert!(trial.run(2 * MOMENT));
        trial.scene.sandbox.set_storage(StorageHealth::Up);
        trial.outpace_keeper(Trial::scribble);
        assert_eq!(trial.scene.gather(), ALL_ITEMS);
    }
}

#[test]
fn a_commit_arrives_after_its_player_was_told_no() {
    for act in [Act::Pickup, Act::Drop, Act::TransientPickup] {
        let mut trial = Trial::begin(act, 1, CHEST);
        trial.outpace_keeper(|_| {});
        assert!(!trial.is_committed());
        assert_eq!(trial.scene.gather(), ALL_ITEMS);
    }
}

#[test]
fn a_dead_owners_commit_arrives_after_the_next_has_opened_the_stash() {
    for act in [Act::Pickup, Act::Drop, Act::TransientPickup] {
        let mut trial = Trial::begin(act, 1, CHEST);
        let end = trial.scene.sandbox.now() + 6 * SECOND;
        trial.scene.sandbox.stall_storage(trial.keeper, 6 * SECOND);
        trial.run(MOMENT);
        trial.scene.sandbox.restart(Server::Player(0));
        trial.scene.join(ANN);
        assert!(!trial.run(end.since(trial.scene.sandbox.now()) + MOMENT));
        assert_eq!(trial.scene.gather(), ALL_ITEMS);
    }
}

/// Its row must outlast the doubt, since a missing one would pass for a committed pickup.
#[test]
fn an_object_expires_and_is_made_again_while_its_pickup_is_in_doubt() {
    for is_committed in [false, true] {
        let mut scene = Scene::new(1);
        let end = scene.sandbox.now() + 20 * MOMENT;
        scene.put(CHEST, bag(&[1], true).expiring(end));
        let keeper = scene.sandbox.owner_of(CellId(slot_of(CHEST) >> 31));
        match is_committed {
            true => scene.sandbox.set_storage(StorageHealth::Mute),
            false => scene.sandbox.stall_storage(keeper, 8 * SECOND),
        }
        scene.order(ANN, &Order::Take(CHEST));
        scene.sandbox.run(40 * MOMENT);
        scene.sandbox.set_storage(StorageHealth::Up);
        let verdicts = scene.await_verdicts(1);
        assert_eq!(verdicts == [Ok(true)], is_committed, "{verdicts:?}");
        scene
            .sandbox
            .run(if is_committed { WHILE } else { 8 * SECOND });
        assert_eq!(scene.sandbox.stored_objects().count(), 0);
        scene.put(CHEST, bag(&[2], true));
        let expected: &[u8] = if is_committed { &[1, 2] } else { &[2] };
        assert_eq!(scene.gather(), expected);
    }
}
