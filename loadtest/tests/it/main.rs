//! The engine's features, each tried on a whole cluster in virtual time.

mod actors;
mod audiences;
mod sandbox;
mod solids;
mod stash;
