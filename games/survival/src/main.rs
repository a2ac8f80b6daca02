//! Every `myriad` command, for the survival game.

use myriad_survival::{Survival, SurvivalBot};

fn main() -> std::process::ExitCode {
    myriad_cli::main::<_, SurvivalBot>(Survival::default())
}
