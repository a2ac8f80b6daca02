//! The store, and whole clusters of routers and nodes, in virtual time.

mod bad_input;
mod borders;
mod cluster;
mod crowds;
mod disk;
mod events;
mod fences;
mod keepers;
mod objects;
mod oracle;
mod properties;
mod recovery;
mod rewind;
mod rows;
mod timed;
mod versions;
