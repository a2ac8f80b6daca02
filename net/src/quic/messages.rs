//! Messages on a stream, each behind its length as four little-endian bytes.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use quinn::{RecvStream, SendStream};

const PREFIX_BYTES: usize = 4;

/// Why a stream can carry no more messages.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum MessageError {
    /// The peer announced more than the reader allows.
    #[error("a message of {bytes} bytes exceeds the limit of {limit}")]
    TooLong {
        /// The announced size.
        bytes: usize,
        /// The reader's limit.
        limit: usize,
    },
    /// The peer finished the stream too soon.
    #[error("the stream ended inside a message")]
    Truncated,
    /// The stream or its connection broke.
    #[error(transparent)]
    Read(#[from] quinn::ReadError),
    /// The stream or its connection broke.
    #[error(transparent)]
    Write(#[from] quinn::WriteError),
}

/// Appends a message to `frames`, so that many can be written to a stream at once.
pub fn frame_message(frames: &mut impl BufMut, message: &[u8]) {
    frames.put_u32_le(u32::try_from(message.len()).expect("no reader takes 4 GiB"));
    frames.put_slice(message);
}

/// Writes one message. Cancelling this may leave half of it on the stream.
pub async fn write_message(stream: &mut SendStream, message: &[u8]) -> Result<(), MessageError> {
    let mut frame = Vec::with_capacity(PREFIX_BYTES + message.len());
    frame_message(&mut frame, message);
    Ok(stream.write_chunk(frame.into()).await?)
}

/// Reads messages. It holds only bytes that have arrived, whatever length the peer announces.
#[derive(Debug)]
pub struct MessageReader {
    stream: RecvStream,
    buffer: BytesMut,
    limit: usize,
}

impl MessageReader {
    /// Refuses any message longer than `limit` bytes.
    pub fn new(stream: RecvStream, limit: usize) -> Self {
        Self {
            stream,
            buffer: BytesMut::new(),
            limit,
        }
    }

    /// The next message, or `None` once the peer has finished the stream. Cancelling loses nothing.
    pub async fn next(&mut self) -> Result<Option<Bytes>, MessageError> {
        loop {
            if let Some(message) = self.take_buffered()? {
                return Ok(Some(message));
            }
            match self.stream.read_chunk(usize::MAX, true).await? {
                Some(chunk) => self.buffer.extend_from_slice(&chunk.bytes),
                None if self.buffer.is_empty() => return Ok(None),
                None => return Err(MessageError::Truncated),
            }
        }
    }

    fn take_buffered(&mut self) -> Result<Option<Bytes>, MessageError> {
        let Some(prefix) = self.buffer.first_chunk() else {
            return Ok(None);
        };
        let (bytes, limit) = (u32::from_le_bytes(*prefix) as usize, self.limit);
        if bytes > limit {
            return Err(MessageError::TooLong { bytes, limit });
        }
        if self.buffer.len() - PREFIX_BYTES < bytes {
            return Ok(None);
        }
        self.buffer.advance(PREFIX_BYTES);
        Ok(Some(self.buffer.split_to(bytes).freeze()))
    }
}
