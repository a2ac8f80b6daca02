//! The drivers, on loopback.

use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use myriad_client::view::{Tier, View};
use myriad_net::quic::{self, LinkEvent, Links};
use myriad_net::tls::{Credentials, Role};
use myriad_net::world_time;
use myriad_proto::fields::Fields;
use myriad_proto::glam::Vec3;
use myriad_proto::limits::MAX_PACKET_BYTES;
use myriad_proto::packet::Secret;
use myriad_proto::snapshot::ViewSettings;
use myriad_proto::snapshot::link::LinkId;
use myriad_proto::ticket::{Holder, Issuer, RelayEntry, SiteId, Viewer};
use myriad_proto::{EntityId, Epoch, GroupId, ServerId, WorldTime};
use myriad_relay::{Options, Source};
use tokio::runtime::Runtime;

use super::{at, tiling};
use crate::puppets::{Puppets, Shallow};

fn loopback() -> SocketAddr {
    ([127, 0, 0, 1], 0).into()
}

/// Calls `step` every millisecond until it returns something.
fn wait_for<T>(what: &str, mut step: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = step() {
            return found;
        }
        assert!(
            began.elapsed() < Duration::from_secs(60),
            "gave up waiting for {what}"
        );
        std::thread::sleep(Duration::from_millis(1));
    }
}

impl Puppets {
    /// Closes the frames that are due and sends them to relays. Returns any link that has opened.
    fn serve(&mut self, now: WorldTime, links: &mut Links) -> Option<LinkId> {
        let mut opened = None;
        while let Some(event) = links.poll() {
            let feed = self.server.feed();
            match event {
                LinkEvent::Opened(link, _) => opened = Some(link),
                LinkEvent::Message(link, message) => {
                    let handled = feed.handle_message(link, &message);
                    handled.unwrap_or_else(|error| links.close(link, &error));
                }
                LinkEvent::Closed(link) => feed.close_link(link),
            }
        }
        self.exchange(now);
        self.server.advance(now);
        while let Some((link, message)) = self.server.feed().poll_message() {
            links.send(link, message);
        }
        opened
    }
}

fn listening() -> (Links, SocketAddr) {
    let (mut links, endpoint) = (
        Links::new(|| {}),
        quic::cluster_server(loopback(), &Credentials::development(Role::WorldServer)).unwrap(),
    );
    let address = endpoint.local_addr().unwrap();
    links.listen(endpoint, &Credentials::development(Role::WorldServer));
    (links, address)
}

#[test]
fn tiles_and_a_far_mate_come_through_a_parent_relay_which_redials_its_source_and_changes_it() {
    let tiling = tiling(10_000.0, [1, 1], ViewSettings::default());
    let (runtime, group, mate) = (Runtime::new().unwrap(), GroupId(1), EntityId(1));
    let _inside = runtime.enter();
    let (mut feed, feed_address) = listening();
    let sources = |address| {
        let cells = tiling.grid().cells().collect();
        vec![Source { address, cells }]
    };
    let start = |id, address| {
        let sources = sources(address);
        let mut options = Options::new(
            ServerId(id),
            Credentials::development(Role::Relay),
            tiling,
            loopback(),
            sources,
        );
        options.children = Some(loopback());
        runtime.block_on(myriad_relay::start(options)).unwrap()
    };
    let parent = start(0, feed_address);
    let child = start(1, parent.children_address().unwrap());
    let entry = RelayEntry {
        id: ServerId(1),
        site: SiteId(0),
        address: child.address(),
    };
    let (issuer, mut holder) = (
        Issuer::new(&Credentials::DEVELOPMENT_SECRET, *tiling.grid(), &[entry]),
        Holder::default(),
    );
    let mut view = View::new(tiling, Shallow::schema().unwrap(), Secret([4; 32]));
    let socket = UdpSocket::bind(loopback()).unwrap();
    socket.set_nonblocking(true).unwrap();
    let (mut world, mut links) = (Puppets::new(world_time(), &tiling, 2), Vec::new());

    let mut old_feed = None;
    for (step, pose) in [500.0, 501.0, 502.0]
        .map(|x| at(x, 500.0))
        .into_iter()
        .enumerate()
    {
        if step == 1 {
            feed.close(*links.last().unwrap(), &"the test cuts it");
        } else if step == 2 {
            let (new_feed, address) = listening();
            old_feed = Some(std::mem::replace(&mut feed, new_feed));
            world = Puppets::owning(world_time(), &tiling, 2, Epoch(2));
            parent.set_sources(sources(address));
        }
        let far_off = at(9000.0, 9000.0 + step as f64);
        world.groups.insert(mate, group);
        wait_for("both puppets to be drawn where they stand", || {
            let (now, mut packet) = (world_time(), [0; MAX_PACKET_BYTES]);
            world.publish(now, |id| Some(if id == mate.0 { far_off } else { pose }));
            links.extend(world.serve(now, &mut feed));
            let viewer = Viewer {
                group: Some(group),
                player: EntityId(7),
                epoch: Epoch(1),
                position: pose.position,
                velocity: Vec3::ZERO,
                wish: view.wish(),
            };
            issuer
                .issue(now, &viewer, &mut holder)
                .inspect(|ticket| view.handle_ticket(now, ticket));
            while let Ok((bytes, from)) = socket.recv_from(&mut packet) {
                view.handle_packet(now, from, &mut packet[..bytes]);
            }
            while let Some((to, bytes)) = view.poll_transmit(now, &mut packet) {
                socket.send_to(&packet[..bytes], to).unwrap();
            }
            view.advance(now);
            let drawn = view.get(EntityId(0))?;
            let has_mate = view.mates().any(|it| (it.id, it.pose) == (mate, far_off));
            (drawn.tier == Tier::Near && drawn.pose == pose && has_mate).then_some(())
        });
    }
    assert_eq!((links.len(), parent.status().viewers), (3, 0));
    wait_for("the old source to be left", || {
        matches!(old_feed.as_mut()?.poll()?, LinkEvent::Closed(_)).then_some(())
    });
}

#[test]
fn a_link_whose_reader_has_stalled_is_closed_rather_than_queued_for_without_end() {
    const MESSAGE: &[u8] = &[0; 1 << 20];
    let runtime = Runtime::new().unwrap();
    let _inside = runtime.enter();
    let (mut stalled, address) = listening();
    let mut sender = Links::new(|| {});
    sender.dial(
        quic::cluster_client(address, &Credentials::development(Role::Relay)).unwrap(),
        address,
    );
    let LinkEvent::Opened(link, _) = wait_for("a link", || sender.poll()) else {
        panic!("a link opens before anything else");
    };
    let mut megabytes = 0;
    let ended = wait_for("the link to close", || {
        sender.send(link, MESSAGE.into());
        megabytes += 1;
        sender.poll()
    });
    assert!(matches!(ended, LinkEvent::Closed(closed) if closed == link));
    assert!(megabytes >= quic::MAX_LINK_MESSAGE_BYTES / MESSAGE.len());
    let held = std::iter::from_fn(|| stalled.poll()).count();
    assert!(held < megabytes, "the reader took {held} of {megabytes}");
}
