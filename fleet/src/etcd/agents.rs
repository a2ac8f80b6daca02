//! Where load agents listen. Their keys lie outside those that servers watch.

use std::convert::Infallible;
use std::net::SocketAddr;

use etcd_client::{GetOptions, PutOptions};
use serde::{Deserialize, Serialize};
use tokio::time::sleep;

use super::view::{decode, encode};
use super::{EtcdError, Options, timed};
use crate::LEASE;

#[derive(Serialize, Deserialize)]
struct Agent {
    address: SocketAddr,
}

fn root(options: &Options) -> String {
    format!("{}/load-agents/", options.prefix)
}

/// Keeps `address` listed, through any outage of etcd. It lapses within [`LEASE`] of being dropped.
pub async fn announce_agent(options: Options, address: SocketAddr) {
    let mut is_failing = false;
    for endpoint in options.endpoints.iter().cycle() {
        let Err(error) = keep_listed(&options, endpoint, address, &mut is_failing).await;
        if !std::mem::replace(&mut is_failing, true) {
            tracing::warn!(endpoint, %error, "this agent is not listed in etcd");
        }
        sleep(LEASE / 6).await;
    }
}

async fn keep_listed(
    options: &Options,
    endpoint: &str,
    address: SocketAddr,
    is_failing: &mut bool,
) -> Result<Infallible, EtcdError> {
    let mut client = options.connect(endpoint).await?;
    let lease = timed(client.lease_grant(LEASE.as_secs() as i64, None))
        .await?
        .id();
    let (key, value) = (
        format!("{}{address}", root(options)),
        encode(&Agent { address }),
    );
    timed(client.put(key, value, Some(PutOptions::new().with_lease(lease)))).await?;
    let (mut renewals, mut renewed) = timed(client.lease_keep_alive(lease)).await?;
    *is_failing = false;
    tracing::info!(endpoint, "this agent is listed in etcd");
    loop {
        sleep(LEASE / 6).await;
        timed(renewals.keep_alive()).await?;
        if timed(renewed.message())
            .await?
            .is_none_or(|lease| lease.ttl() <= 0)
        {
            return Err(EtcdError::failed("this agent's lease has lapsed"));
        }
    }
}

/// The agents that are up, from the first endpoint that answers.
pub async fn read_agents(options: &Options) -> Result<Vec<SocketAddr>, EtcdError> {
    let found = options.ask_any(|mut client| async move {
        timed(client.get(root(options), Some(GetOptions::new().with_prefix()))).await
    });
    let found = found.await?;
    let agents = found
        .kvs()
        .iter()
        .filter_map(|pair| decode::<Agent>(pair.value()));
    Ok(agents.map(|agent| agent.address).collect())
}
