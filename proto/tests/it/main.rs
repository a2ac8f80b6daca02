//! Tests through the public API.

mod vectors;
