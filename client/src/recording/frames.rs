//! The file: a signature, a version, and checked frames that each hold one record.

use std::io::{self, Read};
use std::time::Duration;

use super::stored::{KINDS, Stored};
use super::{Header, Record};

/// The version of the format that this release writes. It reads this one and every earlier one.
pub const FORMAT_VERSION: u16 = 1;

/// The first byte and the line end show a file that was handled as text.
const SIGNATURE: [u8; 8] = *b"\x89MYREC\r\n";

/// Why a recording cannot be read, or cannot be read further.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReadError {
    /// The source failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Some other file.
    #[error("this is not a Myriad recording, or it was changed by being copied as text")]
    Signature,
    /// A later release wrote it.
    #[error(
        "the recording has format version {0}, and this release reads up to {FORMAT_VERSION}; use a newer release"
    )]
    Newer(u16),
    /// It ends before it says what was played.
    #[error("the recording is cut off within its header, so there is nothing to play")]
    NoHeader,
    /// Bytes that are not those that were written.
    #[error("the recording is damaged at byte {offset}: {problem}")]
    Damaged {
        /// Where the bad frame starts.
        offset: u64,
        /// What is wrong with it.
        problem: &'static str,
    },
}

/// How a recording ends.
#[derive(Debug)]
pub enum Ending {
    /// It was stopped.
    Whole,
    /// It breaks off, as after a crash or on a full disk.
    Cut,
    /// It cannot be read further.
    Unreadable(ReadError),
}

/// Turns records into frames.
#[derive(Debug)]
pub(super) struct Writer {
    /// The last frame's checksum. The next goes on from it, so no frame can be lost or moved.
    checksum: u32,
    pub(super) bytes: Vec<u8>,
}

impl Writer {
    pub(super) fn new(header: &Header) -> Self {
        let mut writer = Self {
            checksum: 0,
            bytes: [&SIGNATURE[..], &FORMAT_VERSION.to_le_bytes()].concat(),
        };
        writer.frame(|body| header.put(body));
        writer
    }

    /// Returns `false`, and writes nothing, if the record is too large for a frame.
    pub(super) fn write(&mut self, time: Duration, record: &Record) -> bool {
        self.frame(|body| {
            (time.as_micros() as u64).put(body);
            record.put(body);
        })
    }

    pub(super) fn frame(&mut self, fill: impl FnOnce(&mut Vec<u8>)) -> bool {
        let start = self.bytes.len();
        self.bytes.extend([0; 4]);
        fill(&mut self.bytes);
        let (prefix, body) = self.bytes[start..].split_at_mut(4);
        let Ok(length) = u16::try_from(body.len()) else {
            self.bytes.truncate(start);
            return false;
        };
        prefix.copy_from_slice([length, !length].map(u16::to_le_bytes).as_flattened());
        self.checksum = continued(self.checksum, body);
        self.bytes.extend(self.checksum.to_le_bytes());
        true
    }
}

fn continued(checksum: u32, body: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(checksum);
    hasher.update(body);
    hasher.finalize()
}

#[derive(Debug)]
struct Frames<R> {
    source: R,
    /// Where the frame in hand starts, and where the next does.
    start: u64,
    end: u64,
    checksum: u32,
    bytes: Vec<u8>,
}

impl<R: Read> Frames<R> {
    /// Reads up to `count` bytes, and returns whether all were there.
    fn fill(&mut self, count: u64) -> io::Result<bool> {
        self.bytes.clear();
        let read = (self.source.by_ref().take(count)).read_to_end(&mut self.bytes)? as u64;
        self.end += read;
        Ok(read == count)
    }

    /// The next frame's body, unless the source ends first.
    fn next(&mut self) -> Result<Option<&[u8]>, ReadError> {
        self.start = self.end;
        self.fill(4)?;
        let [a, b, c, d] = self.bytes[..] else {
            return Ok(None);
        };
        // Without its complement, a damaged length could pass for a cut.
        let length = u16::from_le_bytes([a, b]);
        if length != !u16::from_le_bytes([c, d]) {
            return Err(self.damaged("a record's length is corrupt"));
        }
        if !self.fill(u64::from(length) + 4)? {
            return Ok(None);
        }
        let (body, stated) = self.bytes.split_at(length.into());
        self.checksum = continued(self.checksum, body);
        if stated != self.checksum.to_le_bytes() {
            return Err(self.damaged("a record fails its checksum"));
        }
        Ok(Some(body))
    }

    const fn damaged(&self, problem: &'static str) -> ReadError {
        let offset = self.start;
        ReadError::Damaged { offset, problem }
    }
}

/// Reads a recording from start to end, holding one record of at most 64 KiB at a time.
#[derive(Debug)]
pub struct Reader<R> {
    frames: Frames<R>,
    header: Header,
    is_whole: bool,
}

impl<R: Read> Reader<R> {
    /// Reads as far as the header. Give it a file through a [`BufReader`](io::BufReader).
    pub fn new(source: R) -> Result<Self, ReadError> {
        let mut frames = Frames {
            source,
            start: 0,
            end: 0,
            checksum: 0,
            bytes: Vec::new(),
        };
        frames.fill(SIGNATURE.len() as u64)?;
        if !SIGNATURE.starts_with(&frames.bytes) {
            return Err(ReadError::Signature);
        }
        frames.start = frames.end;
        frames.fill(2)?;
        match frames.bytes.first_chunk().copied().map(u16::from_le_bytes) {
            None => return Err(ReadError::NoHeader),
            Some(0) => return Err(frames.damaged("there is no format version 0")),
            Some(1..=FORMAT_VERSION) => {}
            Some(newer) => return Err(ReadError::Newer(newer)),
        }
        let header = Header::take(&mut frames.next()?.ok_or(ReadError::NoHeader)?);
        Ok(Self {
            header: header.ok_or(frames.damaged("the header is not valid"))?,
            frames,
            is_whole: false,
        })
    }

    /// What was played.
    pub const fn header(&self) -> &Header {
        &self.header
    }

    /// The next record and its time from the start, or `None` at the end or at a cut. After an
    /// error, nothing more can be read.
    pub fn next_record(&mut self) -> Result<Option<(Duration, Record)>, ReadError> {
        if self.is_whole {
            self.frames.start = self.frames.end;
            return match self.frames.fill(1)? {
                true => Err(self.frames.damaged("there are bytes after its end")),
                false => Ok(None),
            };
        }
        while let Some(mut body) = self.frames.next()? {
            let time = u64::take(&mut body).map(Duration::from_micros);
            if time.is_some() && body.first().is_some_and(|&kind| kind >= KINDS) {
                continue;
            }
            let record = time.zip(Record::take(&mut body));
            let record = record.ok_or(self.invalid_record())?;
            self.is_whole = matches!(record.1, Record::End);
            return Ok(Some(record));
        }
        Ok(None)
    }

    /// How the recording ends, once [`next_record`](Self::next_record) has given `None` or `error`.
    pub fn ending(&self, error: Option<ReadError>) -> Ending {
        match error {
            Some(error) => Ending::Unreadable(error),
            None if self.is_whole => Ending::Whole,
            None => Ending::Cut,
        }
    }

    /// The error for a last record whose frame is sound, but whose content no recorder writes.
    pub(super) const fn invalid_record(&self) -> ReadError {
        self.frames.damaged("a record's content is not valid")
    }
}
