//! A spatial database with history, for game servers.
//!
//! It keeps players and objects, answers queries about any moment of the last second or so, and
//! carries events to players exactly once. It knows ids, shapes, poses, layers and packed fields,
//! and nothing of any one game.
//!
//! - [`Store`] embeds it in one process, with no I/O.
//! - With the `grpc` feature, `grpc::Client` is the async client of a running cluster.
//!
//! ```
//! use myriad_proto::glam::Vec3;
//! use myriad_proto::{EntityId, Position, Ray, Solid, WorldTime};
//! use myriad_world_db::{Condition, Object, Query, Store, StoreConfig};
//!
//! let mut store = Store::new(StoreConfig::default(), WorldTime(0))?;
//! let barrel = Object::new(Position::new(10_000, 0, 0), Solid::sphere(0.5));
//! store.put(EntityId(7), barrel, Condition::Absent)?;
//! store.advance(WorldTime::from_millis(100));
//! store.delete(EntityId(7), Condition::Always)?;
//!
//! let shot = Query::raycast(Ray::new(Position::default(), Vec3::X, 100.0)?);
//! assert_eq!(store.query(&shot)?.into_hit()?, None);
//! let rewound = store.query(&shot.at(WorldTime::from_millis(50)))?.into_hit()?;
//! assert_eq!(rewound.map(|hit| hit.id), Some(EntityId(7)));
//! # Ok::<(), myriad_world_db::Error>(())
//! ```

mod answer;
mod blocking;
mod error;
mod event;
#[cfg(feature = "grpc")]
pub mod grpc;
mod keeping;
mod ledger;
pub mod limits;
mod mail;
mod member;
mod merge;
mod node;
mod object;
mod query;
mod request;
mod router;
mod stash;
mod store;
mod sweep;
mod watch;
mod wire;

#[doc(hidden)]
pub use answer::Outline;
pub use answer::{Answer, EntityKind, EntityState, Hit, Nearby};
pub use error::Error;
pub use event::{Blast, Delivery, Effect, Event, Outcome, Receipt};
pub use ledger::EventLedger;
#[doc(hidden)]
pub use mail::slot_of;
#[doc(hidden)]
pub use member::MemberState;
pub use myriad_proto as proto;
#[doc(hidden)]
pub use node::{
    DurableChange, LinkId, Node, NodeConfig, NodeCounters, NodeLoad, StorageAnswer, StorageFailure,
    StorageJob, default_frame_delay,
};
pub use object::{Condition, Object, Record, Version};
pub use query::{Filter, Query, Question, When};
pub use request::Request;
#[doc(hidden)]
pub use router::{CallId, Presence, Router, RouterConfig, RouterCounters, SubscriptionId};
#[doc(hidden)]
pub use stash::StashRequest;
#[doc(hidden)]
pub use store::{ClosedFrame, ObjectChange, PlayerView};
pub use store::{GameData, Shards, Store, StoreConfig};
pub use watch::{Changes, Watch};
#[doc(hidden)]
pub use wire::Malformed;
