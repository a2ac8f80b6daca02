//! The client's UDP sockets.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use myriad_proto::limits::MAX_PACKET_BYTES;
use socket2::SockRef;
use tokio::net::UdpSocket;
use tokio::runtime::Handle;
use tokio::sync::mpsc::Sender;
use tokio::task::AbortHandle;

use super::{Arrival, local_time};

/// A socket that any thread sends on, and a task that notes when each packet arrives. A frame that
/// read the socket itself would count its own length into every round trip.
#[derive(Debug)]
pub(super) struct Socket {
    /// The address asked for, with port zero.
    pub(super) local: SocketAddr,
    socket: Arc<UdpSocket>,
    receiver: AbortHandle,
}

impl Socket {
    pub(super) fn bind(
        runtime: &Handle,
        local: SocketAddr,
        arrivals: Sender<Arrival>,
    ) -> io::Result<Self> {
        let socket = std::net::UdpSocket::bind(local)?;
        socket.set_nonblocking(true)?;
        let _context = runtime.enter();
        let socket = Arc::new(UdpSocket::from_std(socket)?);
        let receiver = runtime
            .spawn(receive(socket.clone(), arrivals))
            .abort_handle();
        Ok(Self {
            local,
            socket,
            receiver,
        })
    }

    /// Goes straight to the kernel: tokio would refuse until its reactor had seen the socket.
    pub(super) fn send(&self, to: SocketAddr, packet: &[u8]) -> io::Result<()> {
        SockRef::from(&*self.socket)
            .send_to(packet, &to.into())
            .map(drop)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        self.receiver.abort();
    }
}

async fn receive(socket: Arc<UdpSocket>, arrivals: Sender<Arrival>) {
    let mut buffer = [0; MAX_PACKET_BYTES];
    loop {
        match socket.recv_from(&mut buffer).await {
            Ok((length, from)) => {
                let (at, bytes) = (local_time(), buffer[..length].to_vec());
                // A full queue drops the packet, as a full socket would.
                let _ = arrivals.try_send(Arrival::Packet { at, from, bytes });
            }
            // Some systems report ICMP errors here. They say nothing about the next packet.
            Err(_) => tokio::time::sleep(Duration::from_millis(1)).await,
        }
    }
}
