//! `myriad bench codec`.

use std::time::Duration;

use myriad_loadtest::bench::codec;

use crate::failure::Failure;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    #[command(flatten)]
    flags: super::Flags,
}

pub(crate) fn run(Args { flags }: Args) -> Result<(), Failure> {
    let (trace, seconds) = (flags.trace()?, flags.seconds);
    flags.measure(|| {
        Ok(codec::run(
            &trace,
            seconds.unwrap_or(Duration::from_secs(2)),
        ))
    })
}
