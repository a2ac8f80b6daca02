//! The Myriad role that fans snapshots out to clients.
