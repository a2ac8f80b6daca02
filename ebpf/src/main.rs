//! The XDP program in front of a player server.
//!
//! It drops what is malformed, unknown or over rate, redirects the rest of the server's packets to
//! the receive queue's AF_XDP socket, and passes everything else to the kernel unchanged. It holds
//! no keys: a packet that it lets through may still be forged.

#![no_std]
#![no_main]

mod datagram;
#[path = "../../net/src/udp/xdp/shared.rs"]
mod shared;

use aya_ebpf::bindings::xdp_action::{XDP_DROP, XDP_PASS, XDP_REDIRECT};
use aya_ebpf::helpers::generated::bpf_ktime_get_coarse_ns;
use aya_ebpf::macros::{map, xdp};
use aya_ebpf::maps::{HashMap, PerCpuArray, XskMap};
use aya_ebpf::programs::XdpContext;

use datagram::Datagram;
use shared::{Address, Budget, Fate, Settings, fingerprint};

#[unsafe(no_mangle)]
static SETTINGS: Settings = Settings {
    packet_cost_ns: 0,
    burst_ns: 0,
    port: 0,
    min_payload_bytes: 0,
    max_payload_bytes: 0,
    prefix: [0; 2],
};

/// The server's addresses. The value is 1 for one that lives on a VLAN.
#[map]
static ADDRESSES: HashMap<Address, u8> = HashMap::with_max_entries(1, 0);

#[map]
static CONNECTIONS: HashMap<u64, Budget> = HashMap::with_max_entries(1, 0);

#[map]
static SOCKETS: XskMap = XskMap::with_max_entries(1, 0);

#[map]
static COUNTERS: PerCpuArray<u64> = PerCpuArray::with_max_entries(Fate::OverRate as u32 + 1, 0);

macro_rules! setting {
    ($field:ident) => {
        // SAFETY: a plain read of a static, volatile because the loader changes what it holds.
        unsafe { (&raw const SETTINGS.$field).read_volatile() }
    };
}

#[xdp]
fn myriad_filter(context: XdpContext) -> u32 {
    let Some(fate) = judge(&context) else {
        return XDP_PASS;
    };
    if let Some(count) = COUNTERS.get_ptr_mut(fate as u32) {
        // SAFETY: the counter is this CPU's own, and XDP programs don't nest.
        unsafe { *count += 1 };
    }
    match fate {
        Fate::Redirected => XDP_REDIRECT,
        Fate::Passed => XDP_PASS,
        Fate::Malformed | Fate::UnknownConnection | Fate::OverRate => XDP_DROP,
    }
}

/// `None` for a frame that is not plainly the server's.
#[inline(always)]
fn judge(context: &XdpContext) -> Option<Fate> {
    let datagram = Datagram::parse(context)?;
    if datagram.destination_port != setting!(port) {
        return None;
    }
    // SAFETY: the loader fills this map before attaching, and never changes it.
    let is_on_vlan = *unsafe { ADDRESSES.get(datagram.destination) }? != 0;
    let Some(connection) = connection_of(&datagram) else {
        return Some(Fate::Malformed);
    };
    let Some(budget) = CONNECTIONS.get_ptr_mut(connection) else {
        return Some(Fate::UnknownConnection);
    };
    // SAFETY: a preallocated map's values stay valid memory. A race between CPUs or with the
    // loader can only miscount a packet.
    if !spend(unsafe { &mut *budget }, &datagram) {
        return Some(Fate::OverRate);
    }
    // The card has stripped the tag that a reply needs. The kernel still knows it.
    if is_on_vlan && !datagram.is_tagged {
        return Some(Fate::Passed);
    }
    match SOCKETS.redirect(context.rx_queue_index(), 0) {
        Ok(_) => Some(Fate::Redirected),
        Err(_) => Some(Fate::Passed),
    }
}

/// The connection id of a well-formed packet.
#[inline(always)]
fn connection_of(datagram: &Datagram) -> Option<u64> {
    let bytes = datagram.payload_bytes()?;
    if bytes < setting!(min_payload_bytes).into() || bytes > setting!(max_payload_bytes).into() {
        return None;
    }
    let [version, kind, connection @ ..] = *datagram.payload.peek::<10>()?;
    ([version, kind] == setting!(prefix)).then_some(u64::from_le_bytes(connection))
}

/// The generic cell rate algorithm: a token bucket in one word.
#[inline(always)]
fn spend(budget: &mut Budget, datagram: &Datagram) -> bool {
    let spent_ns = if fingerprint(datagram.source, datagram.source_port) == budget.own_source {
        &mut budget.own_ns
    } else {
        &mut budget.others_ns
    };
    // SAFETY: the helper takes no arguments.
    let now_ns = unsafe { bpf_ktime_get_coarse_ns() };
    let until_ns = (*spent_ns).max(now_ns) + setting!(packet_cost_ns);
    let is_allowed = until_ns - now_ns <= setting!(burst_ns);
    if is_allowed {
        *spent_ns = until_ns;
    }
    is_allowed
}

#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // The verifier refuses a program that can reach this.
    loop {}
}

#[unsafe(link_section = "license")]
#[unsafe(no_mangle)]
static LICENSE: [u8; 13] = *b"Dual MIT/GPL\0";
