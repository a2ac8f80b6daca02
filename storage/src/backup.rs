//! The backup file, which is the same for both databases.
//!
//! After the magic and a version come entries, each a tag, an id, a slot, a length and that many
//! bytes; then an end tag, and the SHA-256 of all before it. Integers are little-endian. Epochs are
//! left out, since they belong to the cluster that issued them.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use myriad_proto::limits::MAX_STASH_BYTES;
use ring::digest::{Context, SHA256, SHA256_OUTPUT_LEN};
use tempfile::NamedTempFile;

use crate::limits::MAX_RECORD_BYTES;
use crate::{Contents, Error};

const MAGIC: &[u8; 8] = b"MYRIADBK";
const VERSION: u32 = 1;
const END: u8 = 0;
pub(crate) const PLAYER: u8 = 1;
pub(crate) const OBJECT: u8 = 2;
const STASH: u8 = 3;

/// The fields of every [`Entry`]. Both dialects read this alike, and see one moment in it.
pub(crate) const ENTRIES_QUERY: &str = "
    SELECT 1, CAST(0 AS bigint), id, record FROM myriad_players WHERE record IS NOT NULL
    UNION ALL SELECT 2, slot, id, body FROM myriad_objects
    UNION ALL SELECT 3, 0, id, body FROM myriad_stashes WHERE length(body) > 0";

/// A player, an object or a stash.
pub(crate) struct Entry {
    pub(crate) tag: u8,
    /// Zero, except for an object.
    pub(crate) slot: i64,
    pub(crate) id: i64,
    pub(crate) bytes: Vec<u8>,
}

impl Entry {
    fn count_in(&self, contents: &mut Contents) {
        contents.players += u64::from(self.tag == PLAYER);
        contents.stashes += u64::from(self.tag == STASH);
        contents.objects += u64::from(self.tag == OBJECT);
        contents.bytes += self.bytes.len() as u64;
    }
}

fn fault(path: &Path, problem: impl Display) -> Error {
    Error::BackupFile(format!("{}: {problem}", path.display()))
}

fn folder_of(path: &Path) -> &Path {
    let folder = path.parent().filter(|folder| *folder != Path::new(""));
    folder.unwrap_or(Path::new("."))
}

pub(crate) struct Writer {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    digest: Context,
    contents: Contents,
}

impl Writer {
    pub(crate) fn create(path: &Path) -> Result<Self, Error> {
        if path.exists() {
            return Err(fault(path, "it exists, and a backup overwrites nothing"));
        }
        let file = NamedTempFile::new_in(folder_of(path)).map_err(|error| {
            fault(
                path,
                format_args!("cannot write in its folder: {}", error.kind()),
            )
        })?;
        let mut writer = Self {
            path: path.to_owned(),
            file: BufWriter::new(file),
            digest: Context::new(&SHA256),
            contents: Contents::default(),
        };
        writer.put(MAGIC)?;
        writer.put(&VERSION.to_le_bytes())?;
        Ok(writer)
    }

    pub(crate) fn write(&mut self, entry: &Entry) -> Result<(), Error> {
        entry.count_in(&mut self.contents);
        self.put(&[entry.tag])?;
        self.put(&entry.id.to_le_bytes())?;
        self.put(&(entry.slot as u32).to_le_bytes())?;
        self.put(&(entry.bytes.len() as u32).to_le_bytes())?;
        self.put(&entry.bytes)
    }

    pub(crate) fn finish(mut self) -> Result<Contents, Error> {
        self.put(&[END])?;
        let commit = || -> io::Result<()> {
            self.file.write_all(self.digest.finish().as_ref())?;
            let file = self.file.into_inner()?;
            file.as_file().sync_all()?;
            file.persist_noclobber(&self.path)?;
            File::open(folder_of(&self.path))?.sync_all()
        };
        commit().map_err(|error| fault(&self.path, error))?;
        Ok(self.contents)
    }

    fn put(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.digest.update(bytes);
        let written = self.file.write_all(bytes);
        written.map_err(|error| fault(&self.path, error))
    }
}

pub(crate) struct Reader {
    path: PathBuf,
    file: BufReader<File>,
    digest: Context,
}

impl Reader {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(|error| fault(path, error))?;
        let mut reader = Self {
            path: path.to_owned(),
            file: BufReader::new(file),
            digest: Context::new(&SHA256),
        };
        if reader.take()? != *MAGIC {
            return Err(fault(path, "not a file from `myriad storage backup`"));
        }
        match u32::from_le_bytes(reader.take()?) {
            VERSION => Ok(reader),
            found => Err(fault(
                path,
                format_args!("the backup has format {found}, and this program reads {VERSION}"),
            )),
        }
    }

    /// The next entry. It is `None` only at the end of a file whose checksum is right.
    pub(crate) fn next(&mut self) -> Result<Option<Entry>, Error> {
        let (tag, limit) = match self.take()? {
            [END] => return self.check_end().map(|()| None),
            [tag @ (PLAYER | OBJECT)] => (tag, MAX_RECORD_BYTES),
            [STASH] => (STASH, MAX_STASH_BYTES),
            _ => return Err(self.damaged("an entry is of no known kind")),
        };
        let id = i64::from_le_bytes(self.take()?);
        let slot = u32::from_le_bytes(self.take()?).into();
        let length = u32::from_le_bytes(self.take()?) as usize;
        if length > limit {
            return Err(self.damaged("an entry is longer than any record"));
        }
        let mut bytes = vec![0; length];
        self.fill(&mut bytes)?;
        Ok(Some(Entry {
            tag,
            slot,
            id,
            bytes,
        }))
    }

    pub(crate) fn verify(mut self) -> Result<Contents, Error> {
        let mut contents = Contents::default();
        while let Some(entry) = self.next()? {
            entry.count_in(&mut contents);
        }
        Ok(contents)
    }

    fn check_end(&mut self) -> Result<(), Error> {
        let computed = self.digest.clone().finish();
        if self.take::<SHA256_OUTPUT_LEN>()? != computed.as_ref() {
            return Err(self.damaged("its checksum is wrong"));
        }
        match self.file.fill_buf() {
            Ok([]) => Ok(()),
            Ok(_) => Err(self.damaged("there are bytes after its end")),
            Err(error) => Err(fault(&self.path, error)),
        }
    }

    fn damaged(&self, how: &str) -> Error {
        fault(&self.path, format_args!("the backup is damaged: {how}"))
    }

    fn take<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        let read = self.file.read_exact(bytes);
        read.map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => fault(&self.path, "the backup is cut off"),
            _ => fault(&self.path, error),
        })?;
        self.digest.update(bytes);
        Ok(())
    }
}
