//! The web console: a read-only page about a running cluster, and what that page asks for.
//!
//! The cluster is asked only on behalf of a browser that is looking. Browsers share the answers and
//! one budget, so the servers' cost does not grow with their number.

mod access;
mod cache;
mod figures;
mod listener;
mod pace;
mod players;
mod routes;
mod survey;
mod terrain;

use std::net::SocketAddr;
use std::sync::Arc;

use myriad_game::level::Level;
use myriad_net::tls::Role;
use myriad_proto::Grid;
use tokio::task::JoinSet;

pub(crate) use access::Access;
pub(crate) use listener::Listener;

use crate::config::Config;
use crate::failure::Failure;

/// Where the console listens unless it is told otherwise.
pub(crate) const DEFAULT_ADDRESS: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(std::net::Ipv4Addr::LOCALHOST), 7780);

/// The cluster that a console shows.
pub(crate) struct Subject {
    pub(crate) config: Config,
    pub(crate) grid: Grid,
    /// Drawn under the players, if this host has it.
    pub(crate) level: Option<Arc<Level>>,
    /// Whether all its servers are one process, whose use of the CPU each then reports.
    pub(crate) is_one_process: bool,
}

/// Serves until the tasks that it returns are dropped.
pub(crate) fn start(
    subject: Subject,
    listener: Listener,
    access: Access,
) -> Result<JoinSet<()>, Failure> {
    let cluster = &subject.config.cluster;
    let credentials = cluster.credentials(Role::Operator);
    let credentials = credentials.map_err(Failure::input)?;
    let mut tasks = JoinSet::new();
    if let Some(folder) = cluster.folder_of(Role::Operator) {
        tasks.spawn(crate::keys::follow(folder, credentials.clone()));
    }
    let subject = Arc::new(subject);
    let survey = Arc::new(survey::Survey::default());
    tasks.spawn(survey.clone().run(subject.clone(), credentials));
    tasks.spawn(listener.serve(routes::all(subject, survey, access)));
    Ok(tasks)
}
