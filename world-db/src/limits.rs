//! The database's limits. A request beyond one is refused with [`Error::Limit`](crate::Error).

use std::time::Duration;

pub use myriad_proto::collider::{MAX_COLLIDER_REACH_METRES, MAX_REGION_COLLIDERS};
pub use myriad_proto::limits::{MAX_EVENT_BYTES, MAX_MOMENT_TICKS};
pub use myriad_proto::shape::{MAX_DISTANCE_METRES, MAX_REACH_METRES};

/// The most rays in one query.
pub const MAX_RAYS: usize = 1024;
/// The most ids in a filter's ignore list.
pub const MAX_IGNORED: usize = 256;
/// The most entities in one answer.
pub const MAX_RESULTS: usize = 65_536;
/// The most work that one query may do in one cell. Passing over an object is one step; a player
/// that is near, or the exact test of a shape, is 16.
pub const MAX_QUERY_STEPS: usize = 1 << 23;
/// The most that an object's payload and server data take together.
pub const MAX_OBJECT_BYTES: usize = 65_536;
/// The largest payload of an effect.
pub const MAX_EFFECT_BYTES: usize = 32;
/// The most players and actors that one store holds, those still in its history included.
pub const MAX_PLAYERS: usize = 1 << 20;
/// The most objects that one store holds, replaced versions still in its history included.
pub const MAX_OBJECTS: usize = 1 << 23;
/// The most cells that one object may touch.
pub const MAX_OBJECT_CELLS: usize = 64;
/// The most players and actors that one area event reaches.
pub const MAX_AREA_TARGETS: usize = 4096;
/// The most calls that one client has in flight.
pub const MAX_CALLS: usize = 16_384;
/// The most subscriptions of one client.
pub const MAX_SUBSCRIPTIONS: usize = 1024;
/// The most events that one player's ledger remembers.
pub const MAX_LEDGER_EVENTS: usize = 512;
/// The longest history.
pub const MAX_HISTORY: Duration = Duration::from_secs(10);
/// The longest that a call may be given to finish.
pub const MAX_TIMEOUT: Duration = Duration::from_secs(30);
/// How long a player's former epochs stay void. An owner that was stopped for more than a few
/// seconds must drop its players by itself.
pub const FENCE_LIFETIME: Duration = Duration::from_secs(60);
/// The most such fences that one client keeps, to repeat to a server that reconnects.
#[doc(hidden)]
pub const MAX_FENCES: usize = 65_536;
/// The most objects in one transaction.
#[doc(hidden)]
pub const MAX_COMMIT_OBJECTS: usize = 4096;
/// The size past which a transaction takes no more.
#[doc(hidden)]
pub const MAX_COMMIT_BYTES: usize = 4 << 20;
