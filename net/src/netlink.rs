//! Just enough generic netlink to ask a question with one attribute.

use std::io::{self, Read};

use bytes::BufMut;
use socket2::{Socket, Type};

/// The netlink header and the generic one after it.
const HEADER_BYTES: usize = 20;
const ATTRIBUTE_HEADER_BYTES: usize = 4;

/// The value of attribute `wanted` in a family's answer to a command.
pub(crate) fn ask(
    family: &str,
    command: u8,
    question: (u16, &[u8]),
    wanted: u16,
) -> io::Result<Vec<u8>> {
    let socket = Socket::new(
        libc::AF_NETLINK.into(),
        Type::RAW,
        Some(libc::NETLINK_GENERIC.into()),
    )?;
    let name = [family.as_bytes(), &[0]].concat();
    let id = exchange(
        &socket,
        (libc::GENL_ID_CTRL as u16, libc::CTRL_CMD_GETFAMILY as u8),
        (libc::CTRL_ATTR_FAMILY_NAME as u16, &name),
        libc::CTRL_ATTR_FAMILY_ID as u16,
    )?;
    let id = u16::from_ne_bytes(*id.first_chunk().ok_or(io::ErrorKind::InvalidData)?);
    exchange(&socket, (id, command), question, wanted)
}

fn exchange(
    mut socket: &Socket,
    (family, command): (u16, u8),
    (kind, value): (u16, &[u8]),
    wanted: u16,
) -> io::Result<Vec<u8>> {
    let attribute_bytes = ATTRIBUTE_HEADER_BYTES + value.len();
    let mut request = Vec::new();
    request.put_u32_ne((HEADER_BYTES + attribute_bytes) as u32);
    request.put_u16_ne(family);
    request.put_u16_ne(libc::NLM_F_REQUEST as u16);
    request.put_u64(0);
    request.put_slice(&[command, 1, 0, 0]);
    request.put_u16_ne(attribute_bytes as u16);
    request.put_u16_ne(kind);
    request.put_slice(value);
    socket.send(&request)?;

    let mut answer = [0; 8192];
    let bytes = socket.read(&mut answer)?;
    let is_error = answer[4..6] != family.to_ne_bytes();
    let attributes = answer.get(HEADER_BYTES..bytes).filter(|_| !is_error);
    let value = attributes.and_then(|attributes| find(attributes, wanted));
    Ok(value.ok_or(io::ErrorKind::Unsupported)?.to_vec())
}

fn find(mut attributes: &[u8], wanted: u16) -> Option<&[u8]> {
    loop {
        let [a, b, c, d] = *attributes.first_chunk()?;
        let bytes = usize::from(u16::from_ne_bytes([a, b]));
        let value = attributes.get(ATTRIBUTE_HEADER_BYTES..bytes)?;
        if u16::from_ne_bytes([c, d]) == wanted {
            return Some(value);
        }
        attributes = attributes.get(bytes.next_multiple_of(4)..)?;
    }
}
