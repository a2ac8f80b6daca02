//! The bodies of Myriad's fuzz targets. Each binary in `fuzz_targets/` runs one of [`targets`].

mod cluster;
pub mod extremes;
mod keys;
mod recording;
mod script;
pub mod targets;

use std::fs;
use std::path::Path;

/// Something to fuzz.
pub trait Target {
    /// Genuine inputs to start from.
    fn seeds() -> Vec<Vec<u8>>;

    /// Runs one input, and panics if a rule is broken. Returns whether the input got as far as
    /// genuine ones do, which is past every handshake and format check.
    fn run(input: &[u8]) -> bool;
}

/// Adds a target's seeds to its corpus, after checking that they still get through.
pub fn sow<T: Target>(name: &str) {
    let corpus = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("corpus")
        .join(name);
    fs::create_dir_all(&corpus).unwrap();
    for (number, seed) in T::seeds().iter().enumerate() {
        let path = corpus.join(format!("seed-{number}"));
        fs::write(&path, seed).unwrap();
        assert!(T::run(seed), "{} is turned away", path.display());
    }
}

/// Makes a binary of a [`Target`].
#[macro_export]
macro_rules! fuzz {
    ($target:ident) => {
        use $crate::Target as _;
        libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
            $crate::extremes::mutate(data, size, max_size, seed)
        });
        libfuzzer_sys::fuzz_target!(
            init: $crate::sow::<$crate::targets::$target>(env!("CARGO_BIN_NAME")),
            |input: &[u8]| {
                $crate::targets::$target::run(input);
            }
        );
    };
}
