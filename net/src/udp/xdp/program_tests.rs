//! The committed object, run by the kernel on frames of our choosing (`BPF_PROG_TEST_RUN`).
//!
//! No AF_XDP socket is bound, so a packet that would be redirected is counted as passed.

use aya::programs::{TestRun, TestRunOptions};
use myriad_proto::packet::{Channel, Secret, Side};

use super::super::frame::tests::{build, pairs};
use super::*;

const KNOWN: ConnectionId = ConnectionId(0x0102_0304_0506_0708);
const XDP_DROP: u32 = 1;
const XDP_PASS: u32 = 2;

fn load(options: &XdpOptions) -> Program {
    let addresses = pairs().map(|[_, server]| (server.ip(), false));
    let program = Program::load(options, 4000, &addresses, 1).unwrap();
    program.admit(KNOWN).unwrap();
    program
}

fn sealed(connection: ConnectionId, bytes: usize) -> Vec<u8> {
    let mut packet = vec![0; bytes];
    Channel::new(connection, &Secret([1; 32]), Side::Client).seal(&mut packet, bytes - 30);
    packet
}

/// The counter that the frame moved, or "untouched". Checks the verdict against it.
fn fate(program: &mut Program, frame: &[u8]) -> &'static str {
    let before = program.counters();
    let mut output = vec![0; frame.len()];
    let run = TestRunOptions {
        data_in: Some(frame),
        data_out: Some(&mut output),
        ..TestRunOptions::new()
    };
    let verdict = entry_point(&mut program.ebpf)
        .test_run(run)
        .unwrap()
        .return_value;
    assert_eq!(output, frame, "the program changed a frame");
    let (fate, expected) = match program.counters() {
        after if after == before => ("untouched", XDP_PASS),
        after if after.passed > before.passed => ("accepted", XDP_PASS),
        after if after.malformed > before.malformed => ("malformed", XDP_DROP),
        after if after.over_rate > before.over_rate => ("over rate", XDP_DROP),
        _ => ("unknown", XDP_DROP),
    };
    assert_eq!(verdict, expected, "{fate}");
    fate
}

fn with(frame: &[u8], at: usize, bytes: &[u8]) -> Vec<u8> {
    let mut changed = frame.to_vec();
    changed[at..][..bytes.len()].copy_from_slice(bytes);
    changed
}

#[test]
#[ignore = "needs root"]
fn only_well_formed_packets_of_admitted_connections_are_accepted() {
    let mut program = load(&XdpOptions::new("none"));
    let good = sealed(KNOWN, 30);
    for ([client, server], vlan) in pairs().into_iter().flat_map(|p| [(p, None), (p, Some(9))]) {
        let frame = |payload: &[u8]| build(client, server, vlan, payload);
        let udp = frame(&good).len() - good.len() - 8;
        for (frame, expected) in [
            (frame(&good), "accepted"),
            (frame(&sealed(KNOWN, 1200)), "accepted"),
            ([frame(&good), vec![0; 20]].concat(), "accepted"),
            (frame(&sealed(ConnectionId(5), 30)), "unknown"),
            (frame(&[]), "malformed"),
            ([frame(&good[..29]), vec![0; 20]].concat(), "malformed"),
            (frame(&[sealed(KNOWN, 1200), vec![0]].concat()), "malformed"),
            (frame(&with(&good, 0, &[VERSION + 1])), "malformed"),
            (frame(&with(&good, 1, &[KIND_SEALED + 1])), "malformed"),
            (
                frame(&sealed(KNOWN, 60))[..udp + 8 + 59].to_vec(),
                "malformed",
            ),
            (
                with(&frame(&sealed(KNOWN, 60)), udp + 4, &[0, 50]),
                "malformed",
            ),
            (with(&frame(&good), udp + 4, &[0, 3]), "malformed"),
        ] {
            assert_eq!(fate(&mut program, &frame), expected, "{frame:02x?}");
        }
    }
    program.expel(KNOWN);
    let [client, server] = pairs()[0];
    program.prefer(KNOWN, client);
    assert_eq!(
        fate(&mut program, &build(client, server, None, &good)),
        "unknown"
    );
}

#[test]
#[ignore = "needs root"]
fn other_traffic_and_unusual_packets_go_to_the_kernel_untouched() {
    let mut program = load(&XdpOptions::new("none"));
    let [v4, v6] = pairs().map(|[client, server]| build(client, server, None, b"junk"));
    let [client, server] = pairs()[0];
    let mapped = |address: SocketAddr| SocketAddr::new(mapped(address.ip()).into(), address.port());
    assert_eq!(fate(&mut program, &v4), "malformed");
    assert_eq!(fate(&mut program, &v6), "malformed");
    for (what, frame) in [
        ("another port", with(&v4, 36, &[0, 53])),
        ("another host", with(&v4, 33, &[99])),
        ("another IPv6 host", with(&v6, 53, &[99])),
        (
            "a mapped address",
            build(mapped(client), mapped(server), None, b"junk"),
        ),
        ("TCP", with(&v4, 23, &[6])),
        ("ICMP", with(&v4, 23, &[1])),
        ("ARP", with(&v4, 12, &[8, 6])),
        ("broadcast", with(&v4, 0, &[0xff; 6])),
        ("IP options", with(&v4, 14, &[0x46])),
        ("a first fragment", with(&v4, 20, &[0x20, 0])),
        ("a later fragment", with(&v4, 20, &[0, 1])),
        ("an IPv6 fragment", with(&v6, 20, &[44])),
        ("hop-by-hop options", with(&v6, 20, &[0])),
        (
            "two tags",
            [&v4[..12], &[0x81, 0, 0, 1, 0x81, 0, 0, 2], &v4[12..]].concat(),
        ),
        ("a cut header", v4[..41].to_vec()),
    ] {
        assert_eq!(fate(&mut program, &frame), "untouched", "{what}");
    }
}

#[test]
#[ignore = "needs root"]
fn a_stranger_who_knows_the_id_cannot_spend_the_players_own_budget() {
    let mut options = XdpOptions::new("none");
    (options.packets_per_second, options.burst_packets) = (1, 5);
    let mut program = load(&options);
    for [player, server] in pairs() {
        program.prefer(KNOWN, player);
        for from in [SocketAddr::new(player.ip(), 7), player] {
            let frame = build(from, server, None, &sealed(KNOWN, 40));
            let fates = [(); 12].map(|()| fate(&mut program, &frame));
            assert_eq!(fates[..5], ["accepted"; 5]);
            assert!(fates.contains(&"over rate"));
        }
    }
    // The budget comes back with time.
    let [player, server] = pairs()[1];
    std::thread::sleep(std::time::Duration::from_millis(1100));
    assert_eq!(
        fate(
            &mut program,
            &build(player, server, None, &sealed(KNOWN, 40))
        ),
        "accepted"
    );
}
