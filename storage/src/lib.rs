//! Durable objects and saved players.
