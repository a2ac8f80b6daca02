//! Serves lines from an embedded store or from a cluster.

use std::time::Duration;

use anyhow::{Result, ensure};
use myriad_proto::{EntityId, Grid, Rig, TickRate, WorldTime};
use myriad_world_db::grpc::{Client, ClientOptions};
use myriad_world_db::{Answer, Query, Question, Shards, StoreConfig};
use serde_json::json;
use tokio::runtime::Runtime;

use super::Args;
use super::line::Line;
use super::reply::{Reply, milliseconds};
use crate::failure::Failure;

const CELL_METRES: f64 = 1000.0;
const UNSTAMPED: &str = "a cluster stamps its own writes; leave out `time_ms`";

pub(super) struct Backend {
    grid: Grid,
    rate: TickRate,
    database: Database,
}

enum Database {
    Embedded(Box<Shards>),
    Cluster(Client, Runtime),
}

/// How many teleports an object had made by `time`, counted from when it appeared.
fn warp_at(store: &mut Shards, id: EntityId, time: WorldTime) -> u8 {
    let then = Query::from(Question::Entity(id)).at(time.min(store.clock()));
    let pose = match store.query(&then).and_then(Answer::into_entity) {
        Ok(entity) => entity.map(|entity| entity.pose),
        // Before the history, only a put that is the object's newest is taken.
        Err(_) => store.get(id).map(|record| record.object.pose),
    };
    pose.map_or(0, |pose| pose.warp)
}

impl Backend {
    pub(super) fn open(args: &Args) -> Result<Self, Failure> {
        if args.embedded {
            return Self::embedded(args).map_err(Failure::input);
        }
        let mut options = ClientOptions::default();
        if let Some(keys) = &args.keys {
            options = options.with_keys(keys).map_err(Failure::input)?;
        }
        let runtime = Runtime::new()?;
        let client = runtime.block_on(Client::connect(args.connect, options))?;
        let (grid, rate) = (client.grid(), client.tick_rate());
        let database = Database::Cluster(client, runtime);
        Ok(Self {
            grid,
            rate,
            database,
        })
    }

    fn embedded(args: &Args) -> Result<Self> {
        let grid = Grid::new([0.0; 2], CELL_METRES, args.cells.columns, args.cells.rows)?;
        let rate = TickRate::new(args.tick_hz)?;
        let mut config = StoreConfig::default();
        (config.rate, config.history) = (rate, Duration::from_millis(args.history_ms));
        let database = Database::Embedded(Box::new(Shards::new(grid, config, WorldTime(0))?));
        Ok(Self {
            grid,
            rate,
            database,
        })
    }

    fn now(&self) -> WorldTime {
        match &self.database {
            Database::Embedded(store) => store.clock(),
            Database::Cluster(client, _) => client.now(),
        }
    }

    pub(super) fn serve(&mut self, mut line: Line) -> Result<Reply> {
        match line.required::<String>("op")?.as_str() {
            "put" => self.put(line),
            "get" => self.get(line),
            "delete" => self.delete(line),
            "info" => line.finish().map(|()| self.info()),
            op => self.query(op, line),
        }
    }

    fn put(&mut self, mut line: Line) -> Result<Reply> {
        let (id, stamp, condition): (EntityId, _, _) =
            (line.required("id")?, line.time()?, line.condition()?);
        let time = stamp.unwrap_or(self.now());
        let mut object = line.object(time)?;
        let teleport: bool = line.optional("teleport")?.unwrap_or_default();
        line.finish()?;
        match &mut self.database {
            Database::Embedded(store) => {
                let warp = warp_at(store, id, time);
                object.pose.warp = warp.wrapping_add(teleport.into());
                store.put_at(time, id, object, condition)?
            }
            Database::Cluster(client, runtime) => {
                ensure!(stamp.is_none(), UNSTAMPED);
                runtime.block_on(client.put(id, object, condition))?
            }
        };
        Ok(Reply::Ok(true))
    }

    fn get(&self, mut line: Line) -> Result<Reply> {
        let id = line.required("id")?;
        line.finish()?;
        let record = match &self.database {
            Database::Embedded(store) => store.get(id).cloned(),
            Database::Cluster(client, runtime) => runtime.block_on(client.get(id))?,
        };
        Ok(Reply::object(record, &self.grid))
    }

    fn delete(&mut self, mut line: Line) -> Result<Reply> {
        let (id, stamp, condition) = (line.required("id")?, line.time()?, line.condition()?);
        line.finish()?;
        let record = match &mut self.database {
            Database::Embedded(store) => {
                store.delete_at(stamp.unwrap_or(store.clock()), id, condition)?
            }
            Database::Cluster(client, runtime) => {
                ensure!(stamp.is_none(), UNSTAMPED);
                runtime.block_on(client.delete(id, condition))?
            }
        };
        Ok(Reply::object(record, &self.grid))
    }

    fn query(&mut self, op: &str, mut line: Line) -> Result<Reply> {
        let query = line.query(op, self.now())?;
        line.finish()?;
        let reply = |answer, rig: &Rig| Reply::answer(&query.question, answer, &self.grid, rig);
        match &mut self.database {
            Database::Embedded(store) => reply(store.query(&query)?, &Rig::default()),
            Database::Cluster(client, runtime) => reply(
                runtime.block_on(client.call(query.clone()))?,
                &client.game().rig,
            ),
        }
    }

    fn info(&self) -> Reply {
        Reply::Info(json!({
            "time_ms": milliseconds(self.now()),
            "tick_hz": self.rate.hz(),
            "grid": self.grid,
        }))
    }
}
