//! A spatial database with history, for game servers.
