//! `myriad console`: the web console of a running cluster.

use std::net::SocketAddr;
use std::path::PathBuf;

use crate::config::Config;
use crate::console::{self, Access, Listener, Subject};
use crate::failure::Failure;
use crate::stop::Stop;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The cluster's configuration. If it has keys, this host needs their `operator/` folder.
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// Where browsers reach it. Off loopback it needs --password-file.
    #[arg(long, value_name = "IP:PORT", default_value_t = console::DEFAULT_ADDRESS)]
    listen: SocketAddr,
    /// Ask browsers for the password on this file's first line, of 16 or more characters.
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Serve HTTPS, with this chain of certificates.
    #[arg(long, value_name = "FILE.pem", requires = "key_file")]
    certificate_file: Option<PathBuf>,
    /// The certificate's private key.
    #[arg(long, value_name = "FILE.pem", requires = "certificate_file")]
    key_file: Option<PathBuf>,
}

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    let access = Access::new(args.listen, args.password_file.as_deref());
    let access = access.map_err(Failure::input)?;
    let subject = subject(Config::load(&args.config).map_err(Failure::input)?)?;
    crate::local::raise_descriptor_limit();
    tokio::runtime::Runtime::new()?.block_on(async {
        let mut stop = Stop::new()?;
        let mut listener = Listener::bind(args.listen).await?;
        if let Some((certificate, key)) = args.certificate_file.zip(args.key_file) {
            listener.secure(&certificate, &key).map_err(Failure::input)?;
        } else if !args.listen.ip().is_loopback() {
            tracing::warn!("the password will cross the network unencrypted; add --certificate-file and --key-file");
        }
        let url = listener.url();
        let mut console = console::start(subject, listener, access)?;
        println!("console   {url}");
        tokio::select! {
            () = stop.signalled() => Ok(()),
            Some(ended) = console.join_next() => Ok(ended?),
        }
    })
}

/// An operator's host may lack the level, which is needed only if the grid is fitted to it.
fn subject(config: Config) -> Result<Subject, Failure> {
    crate::fleet::check_support(&config).map_err(Failure::input)?;
    let plan = config.world_plan();
    let (grid, level) = match plan.build() {
        Ok(world) => (world.grid, Some(world.level)),
        Err(error) => {
            let grid = plan.grid().map_err(Failure::input)?;
            tracing::warn!("the map will not show the level: {error}");
            (grid, None)
        }
    };
    Ok(Subject {
        config,
        grid,
        level,
        is_one_process: false,
    })
}
