use super::*;
use crate::Service;

fn world_server(id: u16) -> Member {
    let address = ([127, 0, 0, 1], id).into();
    let feed = address;
    Member::new(ServerId(id), Service::WorldServer { address, feed }, feed)
}

struct Fleet {
    now: WorldTime,
    planner: Planner,
    members: Vec<Member>,
    assignment: Assignment,
}

impl Fleet {
    fn new(cells: usize, servers: u16) -> Self {
        Self {
            now: WorldTime::from_millis(1000),
            planner: Planner::new(cells, 70),
            members: (0..servers).map(world_server).collect(),
            assignment: Assignment::default(),
        }
    }

    fn owners(&self) -> Vec<Owner> {
        Vec::from_iter(self.membership().owners.into_values())
    }

    fn membership(&self) -> Membership {
        self.assignment.membership(self.members.clone())
    }

    /// Plans, checks that exactly the moved cells' epochs rose, and returns each cell's server.
    fn plan(&mut self) -> Vec<u16> {
        let before: Vec<_> = self.assignment.cells().collect();
        if let Some((next, _)) = self.planner.plan(self.now, &self.members, &self.assignment) {
            self.assignment = next;
        }
        for (before, after) in before.iter().zip(self.assignment.cells()) {
            let moved = (before.server, before.boot) != (after.server, after.boot);
            assert_eq!(after.epoch.cmp(&before.epoch), moved.cmp(&false));
        }
        self.owners().iter().map(|owner| owner.server.0).collect()
    }

    fn report(&mut self, server: u16, busy_percent: u32, players: &[(u32, u32)]) {
        let players = players.iter().map(|&(cell, n)| (CellId(cell), n));
        let workload = Workload::new(busy_percent, players.collect());
        self.planner.handle_workload(ServerId(server), &workload);
    }
}

#[test]
fn cells_start_in_even_runs_and_only_a_lost_servers_move() {
    let mut fleet = Fleet::new(6, 3);
    assert_eq!(fleet.plan(), [0, 0, 1, 1, 2, 2]);
    let unchanged = fleet
        .planner
        .plan(fleet.now, &fleet.members, &fleet.assignment);
    assert_eq!(unchanged, None);
    fleet.members.remove(1);
    assert_eq!(fleet.plan(), [0, 0, 0, 2, 2, 2]);
    assert!(fleet.membership().predecessors.is_empty());
}

#[test]
fn a_new_server_gets_its_share_and_a_spare_one_takes_nobodys_only_cell() {
    let mut fleet = Fleet::new(4, 1);
    assert_eq!(fleet.plan(), [0; 4]);
    fleet.members.push(world_server(1));
    assert_eq!(fleet.plan(), [0, 0, 1, 1]);
    fleet.members.extend([2, 3, 4].map(world_server));
    assert_eq!(fleet.plan(), [0, 3, 1, 2]);
    assert_eq!(fleet.plan(), [0, 3, 1, 2]);
}

#[test]
fn a_restarted_server_owns_nothing_until_it_is_given_a_higher_epoch() {
    let mut fleet = Fleet::new(2, 1);
    fleet.plan();
    fleet.members[0].boot = BootId(2);
    assert_eq!(fleet.owners(), []);
    // Even if the leader's clock is behind its predecessor's.
    fleet.now = WorldTime(0);
    assert_eq!(fleet.plan(), [0, 0]);
}

#[test]
fn a_draining_server_loses_its_cells_unless_it_is_the_last() {
    let mut fleet = Fleet::new(2, 2);
    fleet.plan();
    fleet.members[0].draining = true;
    assert_eq!(fleet.plan(), [1, 1]);
    let predecessors = fleet.membership().predecessors;
    assert_eq!(predecessors, [(CellId(0), ServerId(0))].into());
    fleet.members[1].draining = true;
    assert_eq!(fleet.plan(), [1, 1]);
}

#[test]
fn an_overloaded_server_sheds_one_cell_and_then_is_left_to_settle() {
    let mut fleet = Fleet::new(6, 2);
    fleet.plan();
    fleet.now += SETTLING;
    fleet.report(1, 5, &[(3, 100), (4, 0), (5, 0)]);
    fleet.report(0, 69, &[(0, 2000), (1, 4000), (2, 3000)]);
    assert_eq!(fleet.plan(), [0, 0, 0, 1, 1, 1]);
    fleet.report(0, 90, &[]);
    assert_eq!(fleet.plan(), [0, 1, 0, 1, 1, 1]);
    assert_eq!(fleet.plan(), [0, 1, 0, 1, 1, 1]);
}

#[test]
fn a_cell_that_would_overload_any_server_stays_where_it_is() {
    let mut fleet = Fleet::new(4, 2);
    fleet.plan();
    fleet.now += SETTLING;
    fleet.report(0, 95, &[(0, 15_000), (1, 10)]);
    fleet.report(1, 5, &[(2, 100), (3, 100)]);
    assert_eq!(fleet.plan(), [0, 0, 1, 1]);
}
