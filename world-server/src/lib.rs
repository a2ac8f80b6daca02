//! The Myriad role that owns cells and their history.
