//! A client of the world database that writes to both cells all the time, and watches both spots.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use myriad_net::tls::Role;
use myriad_proto::{EntityId, Layers, Solid};
use myriad_world_db::grpc::{Client, ClientOptions};
use myriad_world_db::{Condition, Error, Object, Query, When};
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::cluster::Cluster;
use crate::game::{PLAYERS, SPOTS};
use crate::within;

const CRATES: Layers = Layers(1 << 8);

pub(crate) fn connect(cluster: &Cluster, server: u16) -> Client {
    let mut options = ClientOptions::default();
    options.credentials = cluster.operator.clone();
    let connecting = Client::connect(cluster.address((Role::WorldServer, server)), options);
    cluster.runtime.block_on(connecting).unwrap()
}

/// Puts a crate that carries its own number on one spot or the other.
pub(crate) async fn put(world: &Client, number: u64, is_durable: bool) -> Result<(), Error> {
    let mut object = Object::new(SPOTS[number as usize % 2], Solid::sphere(0.3))
        .on(CRATES)
        .with_payload(number.to_le_bytes());
    object.durable = is_durable;
    let id = EntityId(1 << 63 | number);
    world.put(id, object, Condition::Always).await.map(drop)
}

/// The crates among `numbers` that the world does not have.
#[track_caller]
pub(crate) fn missing(cluster: &Cluster, server: u16, numbers: &[u64]) -> Vec<u64> {
    let world = connect(cluster, server).with_timeout(Duration::from_secs(10));
    let lacks = |&number: &u64| {
        let record = cluster
            .runtime
            .block_on(world.get(EntityId(1 << 63 | number)));
        (record.unwrap()).is_none_or(|record| record.object.payload != number.to_le_bytes())
    };
    numbers.iter().copied().filter(lacks).collect()
}

#[derive(Clone, Default)]
pub(crate) struct Testimony {
    /// The durable crates whose writes were acknowledged, and the errors of the rest.
    pub(crate) written: Vec<u64>,
    pub(crate) errors: Vec<Error>,
    /// When both cells last answered with every player between them, and the longest gap in that.
    saw_all: Option<Instant>,
    pub(crate) longest_gap: Duration,
    /// Players who were on both spots at one moment.
    pub(crate) doubles: Vec<EntityId>,
}

pub(crate) struct Witness {
    testimony: Arc<Mutex<Testimony>>,
    _tasks: JoinSet<()>,
}

impl Witness {
    pub(crate) fn start(cluster: &Cluster) -> Self {
        let (world, testimony) = (connect(cluster, 0), Arc::<Mutex<Testimony>>::default());
        let (mut _tasks, runtime) = (JoinSet::new(), cluster.runtime.handle());
        _tasks.spawn_on(write(world.clone(), testimony.clone()), runtime);
        _tasks.spawn_on(watch(world, testimony.clone()), runtime);
        let witness = Self { testimony, _tasks };
        witness.expect_service();
        witness
    }

    pub(crate) fn testimony(&self) -> Testimony {
        self.testimony.lock().unwrap().clone()
    }

    /// Waits until both cells have taken durable writes, and have answered with every player.
    #[track_caller]
    pub(crate) fn expect_service(&self) {
        let (start, before) = (Instant::now(), self.testimony().written.len());
        within(15, "both cells answer and take writes", || {
            let testimony = self.testimony();
            let has_written = |cell| testimony.written[before..].iter().any(|n| n % 2 == cell);
            testimony.saw_all > Some(start) && has_written(0) && has_written(1)
        });
    }

    /// Checks that nobody was ever in two places, and that no acknowledged write is lost.
    #[track_caller]
    pub(crate) fn expect_nothing_amiss(&self, cluster: &Cluster, server: u16) {
        self.expect_service();
        let testimony = self.testimony();
        assert_eq!(testimony.doubles, []);
        assert_eq!(missing(cluster, server, &testimony.written), [0u64; 0]);
    }
}

async fn write(world: Client, testimony: Arc<Mutex<Testimony>>) {
    for number in 0.. {
        match put(&world, number, true).await {
            Ok(()) => testimony.lock().unwrap().written.push(number),
            Err(error) => testimony.lock().unwrap().errors.push(error),
        }
        sleep(Duration::from_millis(40)).await;
    }
}

async fn watch(world: Client, testimony: Arc<Mutex<Testimony>>) {
    let world = world.with_timeout(Duration::from_millis(300));
    loop {
        sleep(Duration::from_millis(40)).await;
        let moment = When::from(world.now() - Duration::from_millis(150));
        let on = async |spot| {
            let query = Query::within(spot, 10.0).at(moment).players_only();
            let found = world.call(query).await?.into_entities()?;
            Ok::<_, Error>(Vec::from_iter(found.iter().map(|player| player.id)))
        };
        let (Ok(first), Ok(second)) = tokio::join!(on(SPOTS[0]), on(SPOTS[1])) else {
            continue;
        };
        let testimony = &mut *testimony.lock().unwrap();
        (testimony.doubles).extend(first.iter().filter(|id| second.contains(id)));
        if (1..=PLAYERS)
            .map(EntityId)
            .all(|id| first.contains(&id) || second.contains(&id))
        {
            let gap = testimony.saw_all.replace(Instant::now());
            let gap = gap.map(|then| then.elapsed()).unwrap_or_default();
            testimony.longest_gap = testimony.longest_gap.max(gap);
        }
    }
}
