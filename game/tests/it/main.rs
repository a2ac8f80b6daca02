//! Tests of the public API.

mod level_files;
