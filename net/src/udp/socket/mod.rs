//! Plain UDP sockets, driven by `recvmmsg` and `sendmmsg`.

mod envelope;
mod receiver;
mod sender;

use std::io;
use std::net::{SocketAddr, UdpSocket};

use libc::{IPPROTO_IP, IPPROTO_IPV6, SOL_SOCKET};
use myriad_proto::ConnectionId;
use socket2::{Domain, Socket, Type};

pub(super) use receiver::Receiver;
pub(super) use sender::Sender;

use crate::sys::set_option;

/// Holds about 50 ms of a full worker's packets, so a pause in its thread loses none.
pub(crate) const BUFFER_BYTES: usize = 4 << 20;

/// The worker whose socket gets a connection's packets, wherever they come from.
pub fn worker_of(connection: ConnectionId, workers: usize) -> usize {
    // The kernel's filter loads the id's first four bytes as a big-endian number.
    (connection.0 as u32).swap_bytes() as usize % workers
}

/// Binds `workers` sockets to one port.
pub(super) fn bind_group(address: SocketAddr, workers: usize) -> io::Result<Vec<UdpSocket>> {
    // The first binds exclusively. With SO_REUSEPORT set beforehand, it would join another server's
    // group without a word, and take a share of its packets.
    let first = open(address)?;
    first.bind(&address.into())?;
    let bound = first.local_addr()?;
    let mut sockets = vec![first];
    if workers > 1 {
        sockets[0].set_reuse_port(true)?;
        for _ in 1..workers {
            let socket = open(address)?;
            socket.set_reuse_port(true)?;
            socket.bind(&bound)?;
            sockets.push(socket);
        }
        steer_by_connection(&sockets[0], workers)?;
    }
    Ok(sockets.into_iter().map(Into::into).collect())
}

fn open(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::DGRAM, None)?;
    socket.set_nonblocking(true)?;
    // The forcing options need CAP_NET_ADMIN; the plain ones stop at the host's limit.
    let bytes = BUFFER_BYTES as i32;
    set_option(&socket, SOL_SOCKET, libc::SO_RCVBUFFORCE, &bytes)
        .or_else(|_| socket.set_recv_buffer_size(BUFFER_BYTES))?;
    set_option(&socket, SOL_SOCKET, libc::SO_SNDBUFFORCE, &bytes)
        .or_else(|_| socket.set_send_buffer_size(BUFFER_BYTES))?;
    // Every packet fits every path. Never fragmenting spares the kernel choosing an IP id.
    let never_fragment = libc::IP_PMTUDISC_PROBE;
    set_option(&socket, IPPROTO_IP, libc::IP_MTU_DISCOVER, &never_fragment)?;
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    if address.ip().is_unspecified() {
        match address {
            SocketAddr::V4(_) => set_option(&socket, IPPROTO_IP, libc::IP_PKTINFO, &1)?,
            SocketAddr::V6(_) => set_option(&socket, IPPROTO_IPV6, libc::IPV6_RECVPKTINFO, &1)?,
        }
    }
    Ok(socket)
}

/// Makes the kernel compute [`worker_of`]. Classic BPF needs no privilege.
fn steer_by_connection(socket: &Socket, workers: usize) -> io::Result<()> {
    const CONNECTION_OFFSET: u32 = 2;
    let instruction = |code: u32, k| libc::sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k,
    };
    let mut instructions = [
        instruction(
            libc::BPF_LD | libc::BPF_W | libc::BPF_ABS,
            CONNECTION_OFFSET,
        ),
        instruction(libc::BPF_ALU | libc::BPF_MOD | libc::BPF_K, workers as u32),
        instruction(libc::BPF_RET | libc::BPF_A, 0),
    ];
    let program = libc::sock_fprog {
        len: instructions.len() as u16,
        filter: instructions.as_mut_ptr(),
    };
    set_option(socket, SOL_SOCKET, libc::SO_ATTACH_REUSEPORT_CBPF, &program)
}
