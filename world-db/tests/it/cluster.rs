//! Routers and nodes on a virtual network, whose links can be slow, stalled or cut.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::fields::Fields;
use myriad_proto::glam::Vec3;
use myriad_proto::*;
use myriad_world_db::*;

use crate::disk::Disk;

pub(crate) const START: WorldTime = WorldTime(1_800_000_000_000_000);
pub(crate) const STEP: Duration = Duration::from_micros(500);

fields! {
    struct Shallow {
        1 => health: u8,
    }
}

/// Stances: standing, with a body of radius 0.3 m and a head; a crate on layer 2; and dead.
pub(crate) fn game() -> Arc<GameData> {
    let body = Hitbox::new("body", Solid::capsule(Vec3::Y * 0.3, Vec3::Y * 1.2, 0.3));
    let head = Hitbox::new("head", Solid::sphere(0.15).at(Vec3::Y * 1.65));
    let hull = Hitbox::new("hull", Solid::cuboid(Vec3::new(2.0, 1.0, 0.7)));
    let rig = Rig::new([
        Stance::new(Layers(1), [body, head.pitching_about(Vec3::Y * 1.5)]),
        Stance::new(Layers(2), [hull]),
        Stance::new(Layers(4), []),
    ]);
    Arc::new(GameData {
        schema: Shallow::schema().unwrap(),
        rig: rig.unwrap(),
    })
}

pub(crate) fn metres(x: f64, y: f64, z: f64) -> Position {
    Position::from_metres([x, y, z]).unwrap()
}

pub(crate) fn standing(position: Position) -> Pose {
    Pose {
        position,
        ..Pose::default()
    }
}

pub(crate) fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// The link between one router and one node.
#[derive(Default)]
pub(crate) struct Wire {
    id: Option<LinkId>,
    pub(crate) latency: Duration,
    /// Nothing reaches the router while this is set.
    pub(crate) deaf: bool,
    up: VecDeque<(WorldTime, Vec<u8>)>,
    down: VecDeque<(WorldTime, Vec<u8>)>,
}

pub(crate) struct Cluster {
    pub(crate) now: WorldTime,
    pub(crate) grid: Grid,
    pub(crate) routers: Vec<Router>,
    pub(crate) nodes: Vec<Node>,
    pub(crate) disk: Disk,
    /// By router and node.
    pub(crate) wires: BTreeMap<(usize, usize), Wire>,
    /// Every player that every cell published.
    pub(crate) published: BTreeMap<Tick, Vec<(EntityId, Pose)>>,
    pub(crate) object_changes: Vec<(Tick, CellId, ObjectChange)>,
    pub(crate) effects: Vec<(CellId, Effect)>,
    pub(crate) answers: BTreeMap<(usize, CallId), Result<Answer, Error>>,
}

impl Cluster {
    /// Four 100 m cells that meet at the origin, each on its own node, and two routers.
    pub(crate) fn of_four() -> Self {
        Self::new(Grid::new([-100.0; 2], 100.0, 2, 2).unwrap(), 4)
    }

    /// Cells are dealt to the nodes in turn.
    pub(crate) fn new(grid: Grid, nodes: usize) -> Self {
        Self::ticking(grid, nodes, TickRate::default())
    }

    pub(crate) fn ticking(grid: Grid, nodes: usize, rate: TickRate) -> Self {
        let node = |id| Node::new(NodeConfig::new(ServerId(id as u16), grid, rate), START).unwrap();
        let router = |id| {
            let mut config = RouterConfig::new(ServerId(id), id.into(), grid, rate);
            config.game = Some(game());
            Router::new(config).unwrap()
        };
        let mut cluster = Self {
            now: START,
            grid,
            routers: (0..2).map(router).collect(),
            nodes: (0..nodes).map(node).collect(),
            disk: Disk::default(),
            wires: BTreeMap::new(),
            published: BTreeMap::new(),
            object_changes: Vec::new(),
            effects: Vec::new(),
            answers: BTreeMap::new(),
        };
        for cell in grid.cells() {
            cluster.assign(cell, cell.0 as usize % nodes, Epoch(1));
        }
        for node in 0..nodes {
            (0..2).for_each(|router| cluster.connect(router, node));
        }
        cluster
    }

    pub(crate) fn assign(&mut self, cell: CellId, node: usize, epoch: Epoch) {
        self.nodes[node].assign(self.now, cell, epoch).unwrap();
        for router in &mut self.routers {
            router.set_owner(cell, ServerId(node as u16), epoch);
        }
    }

    /// Replaces a node with one that owns nothing and remembers nothing.
    pub(crate) fn restart(&mut self, node: usize, config: NodeConfig) {
        (0..2).for_each(|router| self.cut(router, node));
        self.disk.disconnect(node);
        self.nodes[node] = Node::new(config, self.now).unwrap();
        (0..2).for_each(|router| self.connect(router, node));
    }

    pub(crate) fn wire(&mut self, router: usize, node: usize) -> &mut Wire {
        self.wires.entry((router, node)).or_default()
    }

    pub(crate) fn connect(&mut self, router: usize, node: usize) {
        self.cut(router, node);
        self.wire(router, node).id = Some(self.nodes[node].open_link());
        self.routers[router].link_up(ServerId(node as u16));
    }

    /// Ends a link, and loses what was on it.
    pub(crate) fn cut(&mut self, router: usize, node: usize) {
        if let Some(link) = std::mem::take(self.wire(router, node)).id {
            self.nodes[node].close_link(self.now, link);
            self.routers[router].link_down(ServerId(node as u16));
        }
    }

    pub(crate) fn publish(&mut self, router: usize, presence: &mut Presence, pose: Pose) {
        let now = self.now;
        self.routers[router]
            .publish(now, presence, now, pose, &[100])
            .unwrap();
    }

    pub(crate) fn step(&mut self) {
        self.now += STEP;
        let now = self.now;
        for (index, router) in self.routers.iter_mut().enumerate() {
            while let Some((server, batch)) = router.poll_transmit(now) {
                let wire = self.wires.get_mut(&(index, server.0.into())).unwrap();
                wire.up.push_back((now + wire.latency, batch));
            }
        }
        for (&(router, node), wire) in &mut self.wires {
            while let Some((_, batch)) = wire.up.pop_front_if(|(due, _)| *due <= now) {
                self.nodes[node]
                    .handle_message(now, wire.id.unwrap(), &batch)
                    .unwrap();
            }
            while let Some((_, batch)) =
                wire.down.pop_front_if(|(due, _)| *due <= now && !wire.deaf)
            {
                self.routers[router]
                    .handle_message(now, ServerId(node as u16), &batch)
                    .unwrap();
            }
        }
        (0..self.nodes.len()).for_each(|node| self.step_node(node));
        for (index, router) in self.routers.iter_mut().enumerate() {
            while let Some((call, result)) = router.poll_answer() {
                assert!(self.answers.insert((index, call), result).is_none());
            }
        }
    }

    fn step_node(&mut self, node: usize) {
        self.nodes[node].advance(self.now, |frame| {
            let players = frame.players().map(|player| (player.id, player.pose));
            self.published
                .entry(frame.tick)
                .or_default()
                .extend(players);
            let changes = frame.object_changes().iter().cloned();
            (self.object_changes).extend(changes.map(|change| (frame.tick, frame.cell, change)));
            (self.effects).extend(
                frame
                    .effects
                    .iter()
                    .map(|effect| (frame.cell, effect.clone())),
            );
        });
        self.disk.serve(self.now, node, &mut self.nodes[node]);
        while let Some((link, batch)) = self.nodes[node].poll_transmit() {
            let mut wires = self.wires.iter_mut();
            let (_, wire) = wires
                .find(|((_, n), wire)| *n == node && wire.id == Some(link))
                .unwrap();
            wire.down.push_back((self.now + wire.latency, batch));
        }
    }

    pub(crate) fn run(&mut self, duration: Duration) {
        let end = self.now + duration;
        while self.now < end {
            self.step();
        }
    }

    pub(crate) fn start(&mut self, router: usize, request: impl Into<Request>) -> (usize, CallId) {
        (
            router,
            self.routers[router].call(self.now, request).unwrap(),
        )
    }

    pub(crate) fn wait(&mut self, call: (usize, CallId)) -> Result<Answer, Error> {
        for _ in 0..2100 {
            if let Some(result) = self.answers.remove(&call) {
                return result;
            }
            self.step();
        }
        panic!("a call outlived its deadline");
    }

    pub(crate) fn call(&mut self, request: impl Into<Request>) -> Result<Answer, Error> {
        let call = self.routers[0].call(self.now, request)?;
        self.wait((0, call))
    }

    pub(crate) fn ids(&mut self, query: Query) -> Vec<u64> {
        let found = self.call(query).unwrap().into_entities().unwrap();
        found.iter().map(|nearby| nearby.id.0).collect()
    }
}
