//! The engine's features, each tried on a whole cluster in virtual time.

mod audiences;
mod actors;
mod sandbox;
