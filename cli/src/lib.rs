//! The myriad command line, for any game.
