//! What the XDP program and its loader agree on. `ebpf/` compiles this file too.

/// An IPv6 address, or an IPv4 address in its mapped form.
pub(crate) type Address = [u8; 16];

pub(crate) const ETHER_TYPE_IPV4: u16 = 0x0800;
pub(crate) const ETHER_TYPE_IPV6: u16 = 0x86dd;
pub(crate) const ETHER_TYPE_VLAN: u16 = 0x8100;
/// Version 4, and a header without options.
pub(crate) const IPV4_PLAIN: u8 = 0x45;
pub(crate) const PROTOCOL_UDP: u8 = 17;

pub(crate) const ETHERNET_BYTES: usize = 14;
pub(crate) const VLAN_BYTES: usize = 4;
pub(crate) const IPV4_BYTES: usize = 20;
pub(crate) const IPV6_BYTES: usize = 40;
pub(crate) const UDP_BYTES: usize = 8;

/// Constants that the loader writes into the program. The verifier folds them into its code.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Settings {
    /// The time that one packet takes from its sender's budget.
    pub(crate) packet_cost_ns: u64,
    /// The most time that a sender may owe.
    pub(crate) burst_ns: u64,
    pub(crate) port: u16,
    pub(crate) min_payload_bytes: u16,
    pub(crate) max_payload_bytes: u16,
    /// The version and the kind.
    pub(crate) prefix: [u8; 2],
}

/// One connection's rate limits. Its id travels in the clear, so packets from the player's own
/// address have a budget that packets from anywhere else cannot spend.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Budget {
    /// The [`fingerprint`] of the player's own address.
    pub(crate) own_source: u64,
    /// Until when the player's own address has spent its budget.
    pub(crate) own_ns: u64,
    /// The same for all other addresses together.
    pub(crate) others_ns: u64,
}

/// Distinct for every IPv4 address and port.
#[inline(always)]
pub(crate) fn fingerprint(address: Address, port: u16) -> u64 {
    let address = u128::from_le_bytes(address);
    (address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) ^ (address >> 64) as u64 ^ u64::from(port)
}

/// What became of a packet for the server's port: the index of its counter.
#[derive(Clone, Copy)]
pub(crate) enum Fate {
    Redirected,
    Passed,
    Malformed,
    UnknownConnection,
    OverRate,
}
