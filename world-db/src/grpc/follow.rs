//! How a client with no other source finds out where cells have gone: it keeps asking.

use std::net::SocketAddr;
use std::time::Duration;

use tonic::transport::Channel;

use super::access::{dial, explain, is_unreachable, stating, terms_value};
use super::v1::world_service_client::WorldServiceClient;
use super::{ClientOptions, ConnectError, Layout, v1};

/// How often the layout is asked for.
pub(super) const INTERVAL: Duration = Duration::from_millis(250);
/// How long one server may take over that, before the next is asked.
const PATIENCE: Duration = Duration::from_millis(500);

/// Asks one world server at a time for the layout.
pub(super) struct Informant {
    options: ClientOptions,
    address: SocketAddr,
    server: Option<WorldServiceClient<Channel>>,
    /// Those that the last answer named, and the first, which may be all that is left one day.
    candidates: Vec<SocketAddr>,
    first: SocketAddr,
}

impl Informant {
    pub(super) fn new(address: SocketAddr, options: ClientOptions) -> Self {
        Self {
            options,
            address,
            server: None,
            candidates: Vec::new(),
            first: address,
        }
    }

    pub(super) async fn ask(&mut self, patience: Duration) -> Result<Layout, ConnectError> {
        let address = self.address;
        let request = stating(&terms_value(&self.options.terms), v1::DescribeRequest {});
        let describe = async {
            let server = match &mut self.server {
                Some(server) => server,
                none => none.insert(WorldServiceClient::new(
                    dial(address, &self.options.credentials).await?,
                )),
            };
            Ok::<_, Box<dyn std::error::Error + Send + Sync>>(server.describe(request).await?)
        };
        let described = tokio::time::timeout(patience, describe).await;
        let refused = |reason: &str| ConnectError::Refused(address, reason.to_owned());
        let cluster = match described {
            Ok(Ok(cluster)) => cluster,
            Ok(Err(error)) if !is_unreachable(&*error) => return Err(refused(&explain(&*error))),
            _ => return Err(ConnectError::Unreachable(address)),
        };
        let layout = Layout::described(cluster.into_inner(), address);
        let layout = layout.ok_or_else(|| refused("the description is not valid"))?;
        self.candidates = layout.addresses.values().copied().collect();
        self.candidates.push(self.first);
        self.candidates.sort_unstable();
        Ok(layout)
    }

    /// The layout, if it comes promptly. A server that fails is not asked next time, nor is the
    /// last one if it is `suspected` of being behind.
    pub(super) async fn poll(&mut self, suspected: bool) -> Option<Layout> {
        if suspected || self.server.is_none() {
            let later = self.candidates.iter().find(|next| **next > self.address);
            self.address = *later.or(self.candidates.first())?;
            self.server = None;
        }
        let layout = self.ask(PATIENCE).await.ok();
        self.server.take_if(|_| layout.is_none());
        layout
    }
}
