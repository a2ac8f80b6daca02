//! Sizes that every tier agrees on.

/// The largest UDP payload. It fits a 1,280-byte path behind IPv6 headers.
pub const MAX_PACKET_BYTES: usize = 1200;

/// The largest packed input that a game may declare.
pub const MAX_INPUT_BYTES: usize = 100;

/// The largest packed deep state that a game may declare.
pub const MAX_DEEP_BYTES: usize = 1000;

/// The largest packed shallow fields that a game may declare, beside the pose.
pub const MAX_SHALLOW_BYTES: usize = 100;

/// The most members of one group that its viewers are shown.
pub const MAX_GROUP_MEMBERS: usize = 256;

/// The largest payload of an event or of its outcome.
pub const MAX_EVENT_BYTES: usize = 256;

/// The largest stash of a player.
pub const MAX_STASH_BYTES: usize = 65_536;

/// How far from the origin a position may lie, on each axis. Differences then fit an `i32`.
pub const MAX_COORDINATE_MM: i32 = 1_000_000_000;

/// The longest side of a world.
pub const MAX_WORLD_METRES: f64 = 100_000.0;

/// The most cells in a grid.
pub const MAX_CELLS: u32 = 65_536;
/// The most ticks between a moment's two frames.
pub const MAX_MOMENT_TICKS: usize = 32;
