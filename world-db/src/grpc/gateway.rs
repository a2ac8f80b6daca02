//! The `WorldService`. It is a client of the cluster like any other, so that a caller in another
//! language needs to know of no cells.

use std::sync::{PoisonError, RwLock};
use std::time::Duration;

use myriad_proto::{EntityId, ServerId};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tonic::{Request, Response, Status};

use super::{Client, ClientOptions, Layout, replies, requests, v1};
use crate::Error;

type Reply<T> = Result<Response<T>, Status>;

/// Serves [`v1::world_service_server::WorldService`] on one world server, for the whole cluster.
pub struct Gateway {
    server: ServerId,
    layout: RwLock<Layout>,
    client: Client,
    timeout: Duration,
}

impl Gateway {
    /// A gateway on `server`.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(server: ServerId, layout: Layout, options: ClientOptions) -> Result<Self, Error> {
        let (timeout, client) = (options.timeout, Client::new(&layout, options)?);
        // So the server always has a router to carry its mail to the others.
        client.want_link(server);
        Ok(Self {
            server,
            timeout,
            client,
            layout: RwLock::new(layout),
        })
    }

    /// Learns of cells and servers that have moved.
    pub fn set_layout(&self, layout: Layout) {
        self.client.set_layout(&layout);
        *self.layout.write().unwrap_or_else(PoisonError::into_inner) = layout;
    }

    /// A call ends by its caller's gRPC deadline, so that no event applies after it.
    fn client_for<T>(&self, request: &Request<T>) -> Client {
        let asked = grpc_timeout(request).unwrap_or(self.timeout);
        self.client.with_timeout(asked.min(self.timeout))
    }
}

fn grpc_timeout<T>(request: &Request<T>) -> Option<Duration> {
    let header = request.metadata().get("grpc-timeout")?.to_str().ok()?;
    let (count, unit) = header.split_at_checked(header.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

#[tonic::async_trait]
impl v1::world_service_server::WorldService for Gateway {
    async fn describe(&self, _: Request<v1::DescribeRequest>) -> Reply<v1::DescribeResponse> {
        let layout = self.layout.read().unwrap_or_else(PoisonError::into_inner);
        Ok(layout.describe(self.server, self.client.now()).into())
    }

    async fn query(&self, request: Request<v1::QueryRequest>) -> Reply<v1::QueryResponse> {
        let (client, query) = (
            self.client_for(&request),
            requests::query(Some(request.into_inner()))?,
        );
        let answer = client.call(query).await?;
        Ok(replies::query(answer, &client.game().rig).into())
    }

    async fn get(&self, request: Request<v1::GetRequest>) -> Reply<v1::GetResponse> {
        let record = self
            .client_for(&request)
            .get(EntityId(request.get_ref().id))
            .await?;
        let record = record.map(replies::record);
        Ok(v1::GetResponse { record }.into())
    }

    async fn put(&self, request: Request<v1::PutRequest>) -> Reply<v1::PutResponse> {
        let (client, put) = (self.client_for(&request), request.into_inner());
        let (object, condition) = (
            requests::object(put.object)?,
            requests::condition(put.condition),
        );
        let version = client.put(EntityId(put.id), object, condition).await?.0;
        Ok(v1::PutResponse { version }.into())
    }

    async fn delete(&self, request: Request<v1::DeleteRequest>) -> Reply<v1::DeleteResponse> {
        let (client, delete) = (self.client_for(&request), request.into_inner());
        let condition = requests::condition(delete.condition);
        let record = client.delete(EntityId(delete.id), condition).await?;
        let record = record.map(replies::record);
        Ok(v1::DeleteResponse { record }.into())
    }

    async fn send_event(
        &self,
        request: Request<v1::SendEventRequest>,
    ) -> Reply<v1::SendEventResponse> {
        let client = self.client_for(&request);
        let outcomes = match requests::event(request.into_inner())? {
            crate::Request::Event { target, event } => {
                vec![(target, Ok(client.event(target, event).await?))]
            }
            area => client.call(area).await?.into_outcomes()?,
        };
        Ok(replies::outcomes(outcomes).into())
    }

    type SubscribeStream = ReceiverStream<Result<v1::SubscribeResponse, Status>>;

    async fn subscribe(
        &self,
        request: Request<v1::SubscribeRequest>,
    ) -> Reply<Self::SubscribeStream> {
        let request = request.into_inner();
        let interval = Duration::from_micros(request.interval_us);
        let mut subscription = self
            .client
            .subscribe(requests::query(request.query)?, interval)?;
        let (sender, receiver) = mpsc::channel(1);
        tokio::spawn(async move {
            while let Ok(room) = sender.reserve().await {
                tokio::select! {
                    changes = subscription.next() => {
                        room.send(changes.map(replies::changes).map_err(Status::from));
                    }
                    () = sender.closed() => break,
                }
            }
        });
        Ok(ReceiverStream::new(receiver).into())
    }
}
