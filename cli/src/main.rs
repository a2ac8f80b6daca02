//! The `myriad` binary: every command, with the sample game.

fn main() -> std::process::ExitCode {
    myriad_cli::main()
}
