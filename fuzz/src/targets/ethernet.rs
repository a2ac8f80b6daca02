//! Ethernet frames as AF_XDP hands them over, and the replies built from their headers.

use etherparse::{PacketBuilder, SlicedPacket, TransportSlice, VlanId};
use myriad_net::udp::echo_frame;
use myriad_proto::limits::MAX_PACKET_BYTES;

use crate::Target;

pub struct Ethernet;

const PORT: u16 = 4000;

impl Target for Ethernet {
    fn seeds() -> Vec<Vec<u8>> {
        let ethernet = || PacketBuilder::ethernet2([2; 6], [4; 6]);
        let tagged = || ethernet().single_vlan(VlanId::try_new(5).unwrap());
        let headers = [
            ethernet().ipv4([192, 0, 2, 1], [192, 0, 2, 2], 9),
            ethernet().ipv6([1; 16], [2; 16], 9),
            tagged().ipv4([192, 0, 2, 1], [192, 0, 2, 2], 9),
            tagged().ipv6([1; 16], [2; 16], 9),
        ];
        let frames = headers.map(|headers| {
            let mut frame = Vec::new();
            headers.udp(5000, PORT).write(&mut frame, &[1; 31]).unwrap();
            frame
        });
        frames.into()
    }

    /// Another implementation must find each reply well formed, with the right checksum.
    fn run(input: &[u8]) -> bool {
        let Some((payload, reply)) = echo_frame(input, PORT) else {
            return false;
        };
        if payload.len() > MAX_PACKET_BYTES {
            return false;
        }
        let sliced = SlicedPacket::from_ethernet(&reply).unwrap();
        let Some(TransportSlice::Udp(udp)) = &sliced.transport else {
            panic!("the reply is not UDP");
        };
        assert_eq!((udp.source_port(), udp.payload()), (PORT, payload));
        let (net, header) = (sliced.net.unwrap(), udp.to_header());
        let checksum = match (net.ipv4_ref(), net.ipv6_ref()) {
            (Some(ip), _) => header.calc_checksum_ipv4(&ip.header().to_header(), payload),
            (_, ip) => header.calc_checksum_ipv6(&ip.unwrap().header().to_header(), payload),
        };
        assert_eq!(checksum.unwrap(), header.checksum);
        assert!(
            reply.len() <= input.len(),
            "the reply is larger than the request"
        );
        true
    }
}
