//! `myriad doctor`: whether this host is fit for a player server.

use myriad_net::doctor::{Grade, examine};

use crate::config::Io;
use crate::failure::Failure;

#[derive(clap::Args, Debug)]
pub(crate) struct Args {
    /// The interface that players' packets arrive on [default: the default route's]
    #[arg(long, value_name = "NAME")]
    interface: Option<String>,
    /// The packet path that it will use. With xdp, fail if anything rules that out.
    #[arg(long, value_enum, default_value = "sockets")]
    io: Io,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let checks = examine(args.interface.as_deref());
    for check in &checks {
        let grade = match check.grade {
            Grade::Good => "ok",
            Grade::Advice => "advice",
            Grade::BlocksXdp => "no XDP",
        };
        println!("{grade:<8}{:<13}{}", check.subject, check.finding);
        if let Some(remedy) = &check.remedy {
            println!("{:<21}remedy: {remedy}", "");
        }
    }
    if args.io == Io::Xdp && checks.iter().any(|check| check.grade == Grade::BlocksXdp) {
        return Err(anyhow::anyhow!(
            "XDP cannot be used until the lines marked `no XDP` are remedied"
        )
        .into());
    }
    Ok(())
}
