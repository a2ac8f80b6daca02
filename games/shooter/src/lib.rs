//! Myriad's sample game.
