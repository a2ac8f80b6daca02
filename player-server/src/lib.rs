//! The Myriad role that owns players and runs game code.
