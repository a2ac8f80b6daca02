//! The world database: batches into each of its ends, and requests through both.

use std::collections::BTreeSet;
use std::time::Duration;

use myriad_proto::snapshot::link::LinkId;
use myriad_proto::{ServerId, WorldTime};
use myriad_world_db::grpc::{decode_request, v1};
use myriad_world_db::{CallId, Outcome, Request};
use prost::Message;

use super::chunks::records;
use crate::Target;
use crate::cluster::{self, Database, SEATS, START, WORLD_SERVERS, World};
use crate::recording::Recording;
use crate::script::{Kind, Script, Step, steps};

/// Routers and a relay that send anything, against a world server.
pub struct WorldServer;

impl Target for WorldServer {
    fn seeds() -> Vec<Vec<u8>> {
        Recording::new().world_server.seeds()
    }

    fn run(input: &[u8]) -> bool {
        let World {
            mut server,
            mut links,
        } = World::new(0);
        let (mut reader, mut published) = (cluster::reader(), 0);
        for Step {
            now,
            kind,
            peer,
            payload,
        } in steps(input)
        {
            let link = &mut links[peer % 2];
            match kind {
                Kind::Batch if server.handle_message(now, *link, payload).is_ok() => {}
                // As in the driver, a malformed batch ends its link.
                Kind::Batch | Kind::Reconnect => {
                    server.close_link(now, *link);
                    *link = server.open_link();
                }
                Kind::Subscriptions => {
                    _ = server.feed().handle_message(LinkId(peer as u64), payload)
                }
                _ => server.advance(now),
            }
            while let Some((_, batch)) = server.poll_transmit() {
                reader.handle_message(now, ServerId(0), &batch).unwrap();
            }
            while let Some((_, frame)) = server.feed().poll_message() {
                published += records(&frame).len();
            }
        }
        published > 0 && server.counters().states > 0
    }
}

/// A router, and the calls that it has yet to answer.
struct Caller {
    router: myriad_world_db::Router,
    open: BTreeSet<CallId>,
    successes: usize,
}

impl Caller {
    fn new() -> Self {
        Self {
            router: cluster::reader(),
            open: BTreeSet::new(),
            successes: 0,
        }
    }

    fn call(&mut self, now: WorldTime, request: Option<Request>) {
        self.open
            .extend(request.and_then(|request| self.router.call(now, request).ok()));
    }

    fn collect(&mut self) {
        while let Some((call, answer)) = self.router.poll_answer() {
            assert!(
                self.open.remove(&call),
                "a call was answered twice, or never made"
            );
            self.successes += usize::from(answer.is_ok());
        }
        while let Some(delivery) = self.router.poll_delivery() {
            self.router
                .complete(delivery.receipt, Outcome::NoSuchTarget);
        }
    }

    /// Lets every call time out. Returns whether any had succeeded.
    fn finish(mut self, mut now: WorldTime) -> bool {
        for _ in 0..3 {
            now += Duration::from_secs(60);
            while self.router.poll_transmit(now).is_some() {}
            self.collect();
        }
        assert!(self.open.is_empty(), "a call was never answered");
        self.successes > 0
    }
}

/// World servers that send anything, against a router with calls under way.
pub struct Router;

impl Target for Router {
    fn seeds() -> Vec<Vec<u8>> {
        Recording::new().reader.seeds()
    }

    fn run(input: &[u8]) -> bool {
        let (mut caller, mut end) = (Caller::new(), START);
        for Step {
            now,
            kind,
            peer,
            payload,
        } in steps(input)
        {
            let server = ServerId((peer % WORLD_SERVERS) as u16);
            match kind {
                Kind::Request => caller.call(now, postcard::from_bytes(payload).ok()),
                Kind::Batch => _ = caller.router.handle_message(now, server, payload),
                Kind::Reconnect => caller.router.link_up(server),
                _ => {}
            }
            while caller.router.poll_transmit(now).is_some() {}
            caller.collect();
            end = now;
        }
        caller.finish(end)
    }
}

/// Any request, in Rust's form or in gRPC's, through a real router to real servers with players.
pub struct Requests;

impl Target for Requests {
    fn seeds() -> Vec<Vec<u8>> {
        let point = |x| Some(v1::Vector { x, y: 1.0, z: 0.0 });
        let sphere = v1::Sphere {
            center: point(1.0),
            radius: 9.0,
        };
        let query = v1::QueryRequest {
            question: Some(v1::query_request::Question::Within(sphere)),
            ..Default::default()
        };
        let object = v1::Object {
            pose: Some(v1::Pose {
                position: point(2.0),
                ..Default::default()
            }),
            solid: Some(v1::Solid {
                shape: Some(v1::solid::Shape::SphereRadius(1.0)),
                ..Default::default()
            }),
            ..Default::default()
        };
        let event = v1::SendEventRequest {
            key: Some(Default::default()),
            to: Some(v1::send_event_request::To::Target(1)),
            ..Default::default()
        };
        let messages = [
            query.encode_to_vec(),
            object.encode_to_vec(),
            event.encode_to_vec(),
        ];
        let (mut native, mut grpc) = (Script::default(), Script::default());
        let mut now = START;
        for (number, request) in crate::recording::requests(START + Duration::from_millis(100))
            .iter()
            .enumerate()
        {
            now += Duration::from_millis(20);
            native.push(
                now,
                Kind::Request,
                0,
                &postcard::to_stdvec(request).unwrap(),
            );
            grpc.push(now, Kind::Message, number % 3, &messages[number % 3]);
        }
        [native, grpc]
            .map(|script| script.seeds().swap_remove(1))
            .into()
    }

    fn run(input: &[u8]) -> bool {
        let (mut worker, mut database) = (cluster::worker(), Database::new());
        for client in 0..SEATS.len() - 1 {
            worker.join(START, cluster::log_in(client, 0).1);
        }
        let (mut caller, mut end) = (Caller::new(), START);
        for Step {
            now,
            kind,
            peer,
            payload,
        } in steps(input)
        {
            match kind {
                Kind::Request => caller.call(now, postcard::from_bytes(payload).ok()),
                Kind::Message => caller.call(now, decode_request(peer, payload)),
                _ => {}
            }
            worker.advance(now);
            database.exchange(
                now,
                &mut [worker.router(), &mut caller.router],
                |_, _, _, _| {},
            );
            caller.collect();
            end = now;
        }
        caller.finish(end)
    }
}
