//! Where a process learns who is up: from its configuration's lists, or from etcd.

use std::net::SocketAddr;

use anyhow::anyhow;
#[cfg(feature = "etcd")]
use myriad_fleet::etcd;
use myriad_fleet::{Member, Membership, News, assignment::Workload};
use myriad_net::tls::Role;
use myriad_net::world_time;

use crate::config::Config;
use crate::failure::Failure;

/// The servers as they are now, for an operator's command.
pub(crate) async fn discover(config: &Config) -> anyhow::Result<Membership> {
    match etcd_options(config, Role::Operator)? {
        #[cfg(feature = "etcd")]
        Some(options) => Ok(etcd::read(&options).await?),
        None => Ok(config.membership()),
    }
}

/// The load agents that are listed in etcd, of which there is at least one.
pub(crate) async fn find_agents(config: &Config) -> Result<Vec<SocketAddr>, Failure> {
    match etcd_options(config, Role::Operator).map_err(Failure::input)? {
        #[cfg(feature = "etcd")]
        Some(options) => match etcd::read_agents(&options).await? {
            none if none.is_empty() => {
                Err(anyhow!("etcd lists no agent; start `myriad load-agent` with [etcd]").into())
            }
            agents => Ok(agents),
        },
        None => Err(Failure::input(anyhow!(
            "--find-agents needs [etcd] in the configuration; without it, list them with --agents"
        ))),
    }
}

/// Keeps a load agent listed in etcd, if there is one, as long as the runtime lasts.
#[cfg_attr(not(feature = "etcd"), expect(unused_variables))]
pub(crate) fn announce_agent(config: &Config, address: SocketAddr) -> anyhow::Result<()> {
    match etcd_options(config, Role::LoadAgent)? {
        #[cfg(feature = "etcd")]
        Some(options) => drop(tokio::spawn(etcd::announce_agent(options, address))),
        None => {}
    }
    Ok(())
}

/// Refuses a configuration that this build cannot run.
pub(crate) fn check_support(config: &Config) -> anyhow::Result<()> {
    etcd_options(config, Role::Operator).map(drop)
}

#[cfg(not(feature = "etcd"))]
fn etcd_options(config: &Config, _: Role) -> anyhow::Result<Option<std::convert::Infallible>> {
    anyhow::ensure!(
        config.etcd.is_none(),
        "the cluster uses etcd, but this program was built without it; \
         install protoc, and build with `--features etcd`"
    );
    Ok(None)
}

#[cfg(feature = "etcd")]
#[expect(clippy::unnecessary_wraps, reason = "it fails in a build without etcd")]
fn etcd_options(config: &Config, role: Role) -> anyhow::Result<Option<etcd::Options>> {
    Ok(config.etcd.as_ref().map(|table| {
        let mut options = etcd::Options::new(table.endpoints.clone(), table.prefix.clone());
        options.overload_percent = table.overload_percent;
        options.cells = config.world.cells.columns as usize * config.world.cells.rows as usize;
        if table.uses_tls() {
            let file = |given: &Option<_>, name| {
                let own = || Some(config.cluster.folder_of(role)?.join(name));
                given.clone().or_else(own)
            };
            options.ca_file = file(&table.ca_file, "ca.pem");
            options.identity_files =
                file(&table.certificate_file, "cert.pem").zip(file(&table.key_file, "key.pem"));
        }
        options
    }))
}

/// A server's tie to the rest of its cluster.
pub(crate) enum Coordination {
    /// With the only news that there will be, until it is taken.
    Static(Option<News>),
    #[cfg(feature = "etcd")]
    Etcd(etcd::Registration),
}

#[cfg_attr(not(feature = "etcd"), expect(unused_variables))]
impl Coordination {
    pub(crate) fn new(config: &Config, role: Role, member: Member) -> anyhow::Result<Self> {
        Ok(match etcd_options(config, role)? {
            #[cfg(feature = "etcd")]
            Some(options) => Self::Etcd(etcd::Registration::new(options, member)),
            None => Self::Static(Some(News::new(config.membership(), world_time()))),
        })
    }

    /// Cancelling loses nothing. After an error the server must stop.
    pub(crate) async fn next(&mut self) -> anyhow::Result<News> {
        match self {
            Self::Static(news) => match news.take() {
                Some(news) => Ok(news),
                None => std::future::pending().await,
            },
            #[cfg(feature = "etcd")]
            Self::Etcd(registration) => Ok(registration.next().await?),
        }
    }

    /// Tells the others that this server is draining. Returns whether any can be told.
    pub(crate) fn drain(&self) -> bool {
        #[cfg(feature = "etcd")]
        if let Self::Etcd(registration) = self {
            registration.drain();
        }
        !matches!(self, Self::Static(_))
    }

    pub(crate) fn report(&self, workload: Workload) {
        #[cfg(feature = "etcd")]
        if let Self::Etcd(registration) = self {
            registration.report(workload);
        }
    }

    pub(crate) async fn leave(self) {
        #[cfg(feature = "etcd")]
        if let Self::Etcd(registration) = self {
            registration.leave().await;
        }
    }
}
