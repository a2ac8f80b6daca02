//! The `World` service. It is a client of the cluster like any other, so that a caller in another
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

/// Serves [`v1::world_server::World`] on one world server, for the whole cluster.
pub struct Gateway {
    server: ServerId,
    options: ClientOptions,
    cluster: RwLock<(Layout, Client)>,
}

impl Gateway {
    /// A gateway on `server`.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn new(server: ServerId, layout: Layout, options: ClientOptions) -> Result<Self, Error> {
        let client = Client::new(&layout, options.clone())?;
        Ok(Self {
            server,
            options,
            cluster: RwLock::new((layout, client)),
        })
    }

    /// Uses `layout` for every call from here on.
    ///
    /// # Panics
    /// Outside a tokio runtime.
    pub fn set_layout(&self, layout: Layout) -> Result<(), Error> {
        let client = Client::new(&layout, self.options.clone())?;
        *self.cluster.write().unwrap_or_else(PoisonError::into_inner) = (layout, client);
        Ok(())
    }

    fn client(&self) -> Client {
        let cluster = self.cluster.read().unwrap_or_else(PoisonError::into_inner);
        cluster.1.clone()
    }
}

#[tonic::async_trait]
impl v1::world_server::World for Gateway {
    async fn describe(&self, _: Request<v1::DescribeRequest>) -> Reply<v1::Cluster> {
        let (layout, client) = &*self.cluster.read().unwrap_or_else(PoisonError::into_inner);
        Ok(layout.describe(self.server, client.now()).into())
    }

    async fn query(&self, request: Request<v1::QueryRequest>) -> Reply<v1::QueryReply> {
        let (client, query) = (self.client(), requests::query(Some(request.into_inner()))?);
        let answer = client.call(query).await?;
        Ok(replies::query(answer, &client.game().rig).into())
    }

    async fn get(&self, request: Request<v1::GetRequest>) -> Reply<v1::ObjectReply> {
        let record = self.client().get(EntityId(request.get_ref().id)).await?;
        Ok(replies::object(record).into())
    }

    async fn put(&self, request: Request<v1::PutRequest>) -> Reply<v1::PutReply> {
        let put = request.into_inner();
        let (object, condition) = (
            requests::object(put.object)?,
            requests::condition(put.condition),
        );
        let version = self
            .client()
            .put(EntityId(put.id), object, condition)
            .await?
            .0;
        Ok(v1::PutReply { version }.into())
    }

    async fn delete(&self, request: Request<v1::DeleteRequest>) -> Reply<v1::ObjectReply> {
        let delete = request.into_inner();
        let condition = requests::condition(delete.condition);
        let record = self.client().delete(EntityId(delete.id), condition).await?;
        Ok(replies::object(record).into())
    }

    async fn send_event(&self, request: Request<v1::EventRequest>) -> Reply<v1::EventReply> {
        let client = self.client();
        let outcomes = match requests::event(request.into_inner())? {
            crate::Request::Event { target, event } => {
                vec![(target, Ok(client.send(target, event).await?))]
            }
            area => client.call(area).await?.into_outcomes()?,
        };
        Ok(replies::outcomes(outcomes).into())
    }

    type SubscribeStream = ReceiverStream<Result<v1::Changes, Status>>;

    async fn subscribe(
        &self,
        request: Request<v1::SubscribeRequest>,
    ) -> Reply<Self::SubscribeStream> {
        let request = request.into_inner();
        let interval = Duration::from_micros(request.interval_us);
        let mut subscription =
            (self.client()).subscribe(requests::query(request.query)?, interval)?;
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
