//! PostgreSQL: a small pool of connections, and one statement for each write.

mod connect;
mod maintenance;
mod session;
mod stashes;
mod statements;

use deadpool_postgres::Pool;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout_at};
use tokio_postgres::Config;
use tokio_postgres::config::Host;

use crate::schema::Migration;
use crate::{Error, Options};
use session::Session;

pub(crate) struct Postgres {
    config: Config,
    migrations: &'static [Migration],
    servers: Pool,
    /// Its connections wait longer, and are not ended when they hold up a server.
    operators: Pool,
    /// Set by the first call that gets through, which also migrates.
    generation: OnceCell<i64>,
}

impl Postgres {
    pub(crate) fn new(url: &str, options: &Options) -> Result<Self, Error> {
        let (config, tls) = connect::settings(url, options)?;
        Ok(Self {
            servers: connect::for_servers(&config, tls.clone(), options),
            operators: connect::for_operators(&config, tls),
            config,
            migrations: options.migrations,
            generation: OnceCell::new(),
        })
    }

    pub(crate) fn location(&self) -> String {
        let name = self.config.get_dbname().or(self.config.get_user());
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            #[cfg(unix)]
            Some(Host::Unix(folder)) => folder.display().to_string(),
            None => self.config.get_hostaddrs()[0].to_string(),
        };
        let port = self.config.get_ports().first().unwrap_or(&5432);
        let name = name.unwrap_or("of this user");
        format!("PostgreSQL database {name} at {host}, port {port}")
    }

    /// A connection, and the generation that its writes must name.
    async fn session(&self, deadline: Instant) -> Result<(Session, i64), Error> {
        let first_contact = self.generation.get_or_try_init(|| async {
            let mut session = Session::take(&self.operators, deadline).await?;
            session.migrate(self.migrations).await
        });
        let generation = timeout_at(deadline, first_contact).await;
        let generation = *generation.map_err(|_| Error::timed_out())??;
        Ok((Session::take(&self.servers, deadline).await?, generation))
    }
}
