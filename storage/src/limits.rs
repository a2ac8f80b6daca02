//! What one call may carry.

/// The most bytes in a player's record or an object's body.
pub const MAX_RECORD_BYTES: usize = 128 * 1024;

/// The most claims, saves, fences or object writes in one call.
pub const MAX_BATCH_ITEMS: usize = 4096;

/// The most stashes that one call opens.
pub const MAX_OPENINGS: usize = 256;

/// The most bytes of records or bodies in one call.
pub const MAX_BATCH_BYTES: usize = 16 * 1024 * 1024;

/// The most calls that one [`Storage`](crate::Storage) and its clones have under way.
pub const MAX_CALLS: usize = 16 * 1024;

/// The highest epoch, which is the highest integer that both databases have.
pub const MAX_EPOCH: u64 = i64::MAX as u64;

/// The most objects in one page of a cell.
pub const MAX_PAGE_OBJECTS: usize = 4096;

/// A page ends with the object that brings its bodies to this many bytes.
pub const PAGE_BYTES: usize = 2 * 1024 * 1024;
