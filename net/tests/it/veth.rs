//! AF_XDP between two namespaces. The clients' kernel verifies every reply's checksums.

#![allow(unsafe_code, reason = "packet sockets have no safe wrapper")]

use std::io::{BufRead, BufReader, Write};
use std::mem::{MaybeUninit, offset_of};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::AsRawFd;
use std::process::{Command, Stdio};
use std::time::Duration;

use etherparse::{PacketBuilder, VlanId};
use myriad_net::testbed::{Link, Namespace, Testbed};
use myriad_net::udp::{self, BindError, Io, Listener, Options, XdpOptions};
use myriad_proto::ConnectionId;
use socket2::{Domain, MaybeUninitSlice, MsgHdrMut, SockAddr, SockAddrStorage, Socket, Type};

use crate::sockets::{PATIENCE, packet, receive, recv, round_trip, send};

const PORT: u16 = 4000;
const KNOWN: u64 = 7;

fn options(interface: &str, workers: usize) -> Options {
    let mut xdp = XdpOptions::new(interface);
    xdp.packets_per_second = 10_000_000;
    xdp.burst_packets = 1_000_000;
    let mut options = Options::new(SocketAddr::new("::".parse().unwrap(), PORT));
    (options.workers, options.xdp) = (workers, Some(xdp));
    options
}

struct Scene {
    testbed: Testbed,
    link: Link,
}

impl Scene {
    fn new(queues: usize) -> Self {
        let testbed = Testbed::new(1, queues).unwrap();
        let link = testbed.links[0].clone();
        Self { testbed, link }
    }

    fn bind(&self, options: &Options) -> Result<Listener, BindError> {
        self.testbed.servers.run(|| udp::bind(options)).unwrap()
    }

    fn listen(&self, workers: usize) -> Listener {
        let listener = self
            .bind(&options(&self.link.server.interface, workers))
            .unwrap();
        listener
            .filter
            .as_ref()
            .unwrap()
            .admit(ConnectionId(KNOWN))
            .unwrap();
        listener
    }

    fn client(&self, server: impl Into<IpAddr>) -> UdpSocket {
        let server = SocketAddr::new(server.into(), PORT);
        self.testbed
            .clients
            .run(|| crate::sockets::client_of(server))
            .unwrap()
    }

    /// Sends and receives whole frames at the clients' end.
    fn wire(&self) -> Socket {
        let open = || {
            let all = (libc::ETH_P_ALL as u16).to_be();
            let socket = Socket::new(Domain::PACKET, Type::RAW, Some(i32::from(all).into()))?;
            let index = nix::net::if_::if_nametoindex(&*self.link.client.interface)?;
            let mut storage = SockAddrStorage::zeroed();
            // SAFETY: the storage is large enough for any address, and is filled as its family says.
            let address = unsafe {
                let name = storage.view_as::<libc::sockaddr_ll>();
                name.sll_family = libc::AF_PACKET as u16;
                (name.sll_protocol, name.sll_ifindex) = (all, index as i32);
                SockAddr::new(storage, size_of::<libc::sockaddr_ll>() as u32)
            };
            socket.bind(&address)?;
            set_option(&socket, libc::SOL_PACKET, libc::PACKET_AUXDATA, [1; 4]);
            socket.set_read_timeout(Some(PATIENCE)).map(|()| socket)
        };
        self.testbed.clients.run(open).unwrap().unwrap()
    }
}

fn set_option(socket: &impl AsRawFd, level: i32, name: i32, value: [u8; 4]) {
    // SAFETY: the kernel reads the four bytes of `value`.
    let result =
        unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, value.as_ptr().cast(), 4) };
    assert_eq!(result, 0);
}

/// A frame, and the VLAN tag that the kernel has taken out of it.
fn read_frame(wire: &Socket) -> (Vec<u8>, u16) {
    const TAG_AT: usize =
        size_of::<libc::cmsghdr>() + offset_of!(libc::tpacket_auxdata, tp_vlan_tci);
    let (mut frame, mut control) = ([MaybeUninit::new(0); 2000], [MaybeUninit::new(0); 64]);
    let mut buffers = [MaybeUninitSlice::new(&mut frame)];
    let mut message = MsgHdrMut::new()
        .with_buffers(&mut buffers)
        .with_control(&mut control);
    let bytes = wire.recvmsg(&mut message, 0).unwrap();
    // SAFETY: both arrays were initialised above.
    let (frame, control) = unsafe { (frame.assume_init_ref(), control.assume_init_ref()) };
    (
        frame[..bytes].to_vec(),
        u16::from_ne_bytes([control[TAG_AT], control[TAG_AT + 1]]),
    )
}

fn has_program(namespace: &Namespace) -> bool {
    let listing = namespace
        .command(Command::new("ip").arg("link"))
        .output()
        .unwrap();
    String::from_utf8_lossy(&listing.stdout).contains("prog/xdp")
}

#[test]
#[ignore = "needs root"]
fn packets_of_every_size_go_both_ways_in_both_families_and_frames_are_reused() {
    let scene = Scene::new(1);
    let mut listener = scene.listen(1);
    assert_eq!(listener.io, Io::XdpCopy);
    let queue = &mut listener.queues[0];
    for client in [
        scene.client(scene.link.server.v4),
        scene.client(scene.link.server.v6),
    ] {
        for bytes in (30..=1200).chain(30..=1200) {
            round_trip(queue, &client, &packet(KNOWN, bytes));
        }
    }
    assert_eq!(queue.outbox.counters().sent_by_xdp, 4 * 1171);
    assert_eq!(listener.filter.unwrap().counters().redirected, 4 * 1171);
}

#[test]
#[ignore = "needs root"]
fn one_flush_sends_a_long_burst_and_a_bare_address_is_reached_through_the_kernel() {
    let scene = Scene::new(1);
    let mut listener = scene.listen(1);
    let (queue, client) = (&mut listener.queues[0], scene.client(scene.link.server.v4));
    client.send(&packet(KNOWN, 30)).unwrap();
    let peer = receive(queue)[0].1;
    (0..120).for_each(|index| send(queue, &[index], &peer));
    send(queue, &[120], &peer.address.into());
    queue.outbox.flush();
    (0..=120).for_each(|index| assert_eq!(recv(&client), [index]));
    assert_eq!(queue.outbox.counters().sent, 1);
}

#[test]
#[ignore = "needs root"]
fn a_tagged_padded_frame_is_answered_to_the_router_that_it_came_from() {
    const ROUTER: [u8; 6] = [2, 9, 9, 9, 9, 9];
    let scene = Scene::new(1);
    let (mut listener, wire) = (scene.listen(1), scene.wire());
    let (request, server) = (packet(KNOWN, 31), &scene.link.server);
    let mut frame = Vec::new();
    PacketBuilder::ethernet2(ROUTER, server.mac)
        .single_vlan(VlanId::try_new(42).unwrap())
        .ipv4([198, 51, 100, 7], server.v4.octets(), 60)
        .udp(5000, PORT)
        .write(&mut frame, &request)
        .unwrap();
    frame.extend([0xee; 9]);
    wire.send(&frame).unwrap();

    let queue = &mut listener.queues[0];
    let (arrived, peer) = receive(queue).remove(0);
    assert_eq!(arrived, request);
    send(queue, b"reply", &peer);
    queue.outbox.flush();
    let (reply, vlan) = std::iter::repeat_with(|| read_frame(&wire))
        .find(|(frame, _)| frame.ends_with(b"reply"))
        .unwrap();
    assert_eq!(
        (&reply[..12], vlan),
        ([ROUTER, server.mac].as_flattened(), 42)
    );
}

#[test]
#[ignore = "needs root"]
fn options_and_fragments_are_served_by_the_socket_and_other_traffic_goes_on() {
    let scene = Scene::new(1);
    let (mut listener, server) = (scene.listen(1), &scene.link.server);
    let queue = &mut listener.queues[0];

    let with_options = scene.client(server.v4);
    let no_operations = [1; 4];
    set_option(
        &with_options,
        libc::IPPROTO_IP,
        libc::IP_OPTIONS,
        no_operations,
    );
    round_trip(queue, &with_options, &packet(KNOWN, 100));

    let narrow = format!(
        "route add {}/32 dev {} mtu 600",
        server.v4, scene.link.client.interface
    );
    scene.testbed.clients.ip(&narrow).unwrap();
    round_trip(queue, &scene.client(server.v4), &packet(KNOWN, 1200));
    assert_eq!(queue.outbox.counters().sent, 2);

    let Testbed {
        servers, clients, ..
    } = &scene.testbed;
    let tcp = servers
        .run(|| TcpListener::bind((server.v4, PORT)))
        .unwrap()
        .unwrap();
    let mut stream = clients
        .run(|| TcpStream::connect((server.v4, PORT)))
        .unwrap()
        .unwrap();
    stream.write_all(b"same port").unwrap();
    drop(stream);
    assert_eq!(
        std::io::read_to_string(tcp.accept().unwrap().0).unwrap(),
        "same port"
    );
    assert_eq!(listener.filter.unwrap().counters(), Default::default());
}

#[test]
#[ignore = "needs root"]
fn junk_and_strangers_never_reach_the_worker_and_a_dead_client_harms_nobody() {
    let scene = Scene::new(1);
    let (mut listener, client) = (scene.listen(1), scene.client(scene.link.server.v6));
    let queue = &mut listener.queues[0];
    let dead = scene.client(scene.link.server.v6);
    dead.send(&packet(KNOWN, 30)).unwrap();
    let dead_peer = receive(queue)[0].1;
    drop(dead);
    for _ in 0..20 {
        send(queue, b"answered by ICMP", &dead_peer);
        client.send(b"junk").unwrap();
        client.send(&packet(KNOWN + 1, 50)).unwrap();
        round_trip(queue, &client, &packet(KNOWN, 50));
    }
    let counters = listener.filter.unwrap().counters();
    assert_eq!((counters.malformed, counters.unknown_connection), (20, 20));
}

#[test]
#[ignore = "needs root"]
fn each_queue_has_a_worker_and_any_worker_can_answer_any_peer() {
    let scene = Scene::new(3);
    let mut listener = scene.listen(3);
    let mut arrivals = [0; 3];
    for _ in 0..90 {
        let client = scene.client(scene.link.server.v4);
        client.send(&packet(KNOWN, 30)).unwrap();
        let poll = |index: usize| {
            let inbox = &mut listener.queues[index].inbox;
            inbox.wait(Duration::from_micros(100));
            inbox.receive().next().map(|(_, peer)| (index, *peer))
        };
        let (index, peer) = (0..3).cycle().take(30_000).find_map(poll).unwrap();
        arrivals[index] += 1;
        let other = &mut listener.queues[(index + 1) % 3];
        send(other, b"from next door", &peer);
        other.outbox.flush();
        assert_eq!(recv(&client), b"from next door");
    }
    assert!(!arrivals.contains(&0), "{arrivals:?}");
    assert_eq!(listener.filter.unwrap().counters().redirected, 90);
}

#[test]
#[ignore = "needs root"]
fn what_cannot_be_had_is_an_error_that_names_its_remedy() {
    let scene = Scene::new(2);
    let name = &scene.link.server.interface;
    let assert_remedy = |options: &Options, remedy: &str| {
        let error = scene.bind(options).unwrap_err().to_string();
        assert!(error.contains(remedy), "{error}");
    };
    assert_remedy(&options("nowhere0", 1), "`ip link`");
    assert_remedy(&options(name, 1), "ethtool -L");
    let mut other = options(name, 2);
    other.address = "127.0.0.1:0".parse().unwrap();
    assert_remedy(&other, "ip address show");

    let first = scene.listen(2);
    other.address = "0.0.0.0:0".parse().unwrap();
    assert_remedy(&other, "another program");
    drop(first);

    let jumbo = format!("link set {} mtu 9000", scene.link.client.interface);
    scene.testbed.clients.ip(&jumbo).unwrap();
    assert_remedy(&options(name, 2), "MTU");
    assert!(!has_program(&scene.testbed.servers));
}

#[test]
#[ignore = "needs root"]
fn the_program_detaches_when_its_process_is_killed_and_a_restart_attaches_again() {
    const INTERFACE: &str = "MYRIAD_TEST_INTERFACE";
    if let Ok(interface) = std::env::var(INTERFACE) {
        let _listener = udp::bind(&options(&interface, 1)).unwrap();
        eprintln!("attached");
        return std::thread::sleep(PATIENCE);
    }
    let scene = Scene::new(1);
    let mut this_test = Command::new(std::env::current_exe().unwrap());
    this_test
        .args(["--ignored", "--nocapture", "the_program_detaches"])
        .env(INTERFACE, &scene.link.server.interface)
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    let mut child = scene
        .testbed
        .servers
        .command(&mut this_test)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "attached");
    assert!(has_program(&scene.testbed.servers));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(!has_program(&scene.testbed.servers));

    let client = scene.client(scene.link.server.v4);
    round_trip(&mut scene.listen(1).queues[0], &client, &packet(KNOWN, 30));
}

#[test]
#[ignore = "needs root"]
fn the_doctor_sees_what_an_interface_has() {
    let scene = Scene::new(3);
    let findings = |name| {
        let checks = scene
            .testbed
            .servers
            .run(|| myriad_net::doctor::examine(Some(name)));
        format!("{:?}", checks.unwrap())
    };
    let veth = findings(&scene.link.server.interface);
    for expected in ["(veth) has native XDP", "3 for receiving", "1500 bytes"] {
        assert!(
            veth.contains(expected) && !veth.contains("BlocksXdp"),
            "{veth}"
        );
    }
    assert!(findings("lo").contains("no native XDP"));
}
