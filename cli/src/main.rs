//! The `myriad` binary: every command, with the sample game.

use myriad_shooter::{Shooter, ShooterBot};

fn main() -> std::process::ExitCode {
    myriad_cli::main::<_, ShooterBot>(Shooter)
}
