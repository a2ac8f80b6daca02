//! Every server and every tool, for this game. `--help` lists them.

use {{crate}}::{Robot, Rules};

fn main() -> std::process::ExitCode {
    myriad_cli::main::<_, Robot>(Rules)
}
