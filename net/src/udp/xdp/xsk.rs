//! Opens an AF_XDP socket on one queue, with its frames and its four rings.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

use libc::{SOL_XDP, xdp_desc};
use socket2::{Socket, Type};

use super::ring::{Mapping, Ring};
use crate::sys::{check, option, set_option};

pub(super) const FRAME_BYTES: u64 = 2048;

/// 35 ms of a full worker's packets.
pub(super) const RECEIVE_FRAMES: u32 = 3584;
pub(super) const SEND_FRAMES: u32 = 512;

/// What each queue locks in memory.
pub(crate) const LOCKED_BYTES: u64 = (RECEIVE_FRAMES + SEND_FRAMES) as u64 * FRAME_BYTES;

/// The kernel frees a closed socket's queue in the background, so a restart may find it busy.
const BIND_ATTEMPTS: u32 = 50;
const BIND_PAUSE: Duration = Duration::from_millis(20);

/// The socket and its frames. The first [`RECEIVE_FRAMES`] are the receiver's; the rest the sender's.
#[derive(Debug)]
pub(super) struct Xsk {
    socket: Socket,
    pub(super) frames: Mapping,
}

impl Xsk {
    pub(super) fn is_zero_copy(&self) -> bool {
        option::<1, u32>(self, SOL_XDP, libc::XDP_OPTIONS)
            .is_ok_and(|[flags]| flags & libc::XDP_OPTIONS_ZEROCOPY != 0)
    }
}

impl AsFd for Xsk {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

pub(super) struct Parts {
    pub(super) xsk: Arc<Xsk>,
    pub(super) receive: Ring<xdp_desc>,
    pub(super) fill: Ring<u64>,
    pub(super) transmit: Ring<xdp_desc>,
    pub(super) completion: Ring<u64>,
}

pub(super) fn open(interface_index: u32, queue: u32, is_generic: bool) -> io::Result<Parts> {
    let socket = Socket::new(libc::AF_XDP.into(), Type::RAW, None)?;
    let frames = Mapping::new(LOCKED_BYTES as usize, None)?;
    frames.prefer_huge_pages();
    let region = libc::xdp_umem_reg {
        addr: frames.slice(0, 0).addr().get() as u64,
        len: LOCKED_BYTES,
        chunk_size: FRAME_BYTES as u32,
        headroom: 0,
        flags: 0,
        tx_metadata_len: 0,
    };
    set_option(&socket, SOL_XDP, libc::XDP_UMEM_REG, &region)?;
    // In copy mode, frames on their way out count against this.
    let in_flight = LOCKED_BYTES as i32;
    set_option(&socket, libc::SOL_SOCKET, libc::SO_SNDBUFFORCE, &in_flight)?;

    let receive_size = RECEIVE_FRAMES.next_power_of_two();
    set_option(&socket, SOL_XDP, libc::XDP_RX_RING, &receive_size)?;
    set_option(&socket, SOL_XDP, libc::XDP_UMEM_FILL_RING, &receive_size)?;
    set_option(&socket, SOL_XDP, libc::XDP_TX_RING, &SEND_FRAMES)?;
    set_option(
        &socket,
        SOL_XDP,
        libc::XDP_UMEM_COMPLETION_RING,
        &SEND_FRAMES,
    )?;
    let offsets = option::<16, u64>(&socket, SOL_XDP, libc::XDP_MMAP_OFFSETS)?;
    let offsets = offsets.as_chunks().0;
    let page = |offset: u64| (socket.as_fd(), offset as i64);
    let receive = Ring::map(page(libc::XDP_PGOFF_RX_RING as _), offsets[0], receive_size)?;
    let transmit = Ring::map(page(libc::XDP_PGOFF_TX_RING as _), offsets[1], SEND_FRAMES)?;
    let mut fill = Ring::map(
        page(libc::XDP_UMEM_PGOFF_FILL_RING),
        offsets[2],
        receive_size,
    )?;
    let completion = Ring::map(
        page(libc::XDP_UMEM_PGOFF_COMPLETION_RING),
        offsets[3],
        SEND_FRAMES,
    )?;
    (0..RECEIVE_FRAMES).for_each(|frame| fill.push(u64::from(frame) * FRAME_BYTES));
    fill.publish();

    // With neither mode named, the kernel takes zero-copy if the driver has it.
    let mode = if is_generic { libc::XDP_COPY } else { 0 };
    bind(
        &socket,
        interface_index,
        queue,
        mode | libc::XDP_USE_NEED_WAKEUP,
    )?;
    let xsk = Arc::new(Xsk { socket, frames });
    Ok(Parts {
        xsk,
        receive,
        fill,
        transmit,
        completion,
    })
}

fn bind(socket: &Socket, interface_index: u32, queue: u32, flags: u16) -> io::Result<()> {
    let address = libc::sockaddr_xdp {
        sxdp_family: libc::AF_XDP as u16,
        sxdp_flags: flags,
        sxdp_ifindex: interface_index,
        sxdp_queue_id: queue,
        sxdp_shared_umem_fd: 0,
    };
    let (fd, size) = (socket.as_raw_fd(), size_of_val(&address) as u32);
    let mut attempts = 1;
    loop {
        // SAFETY: the kernel only reads, and `address` is `size` bytes long.
        match check(unsafe { libc::bind(fd, (&raw const address).cast(), size) }) {
            Err(error) if error.raw_os_error() == Some(libc::EBUSY) && attempts < BIND_ATTEMPTS => {
                attempts += 1;
                std::thread::sleep(BIND_PAUSE);
            }
            result => return result.map(drop),
        }
    }
}
