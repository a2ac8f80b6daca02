//! `myriad bench relay`.

use std::time::Duration;

use myriad_loadtest::bench::relay;

use crate::failure::Failure;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    #[command(flatten)]
    flags: super::Flags,
    /// How many viewers to serve. Their own receiving must fit on the other cores.
    #[arg(long, value_name = "N", default_value_t = 500)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=10_000))]
    viewers: u16,
}

pub(crate) fn run(Args { flags, viewers }: Args) -> Result<(), Failure> {
    let (trace, seconds) = (
        flags.trace()?,
        flags.seconds.unwrap_or(Duration::from_secs(5)),
    );
    flags.measure(|| Ok(relay::run(&trace, viewers.into(), seconds)?))
}
