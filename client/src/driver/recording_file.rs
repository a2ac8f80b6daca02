//! Writes a recording on a thread of its own, so that no frame waits for a disk.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use myriad_game::Game;

use crate::Client;

/// Where a [recording](crate::recording) goes.
///
/// While a write is slow, records wait in the client, which drops them past its limit. When a write
/// fails, the recording stops and play goes on. Whatever was written can be replayed.
#[derive(Debug)]
pub struct RecordingFile {
    /// It holds one piece while the client records, and then the last.
    pieces: Sender<Vec<u8>>,
    is_busy: Arc<AtomicBool>,
    thread: JoinHandle<io::Result<()>>,
}

impl RecordingFile {
    /// Creates the file, or empties it. The error names the path.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let named = |error: io::Error| {
            let path = path.as_ref().display();
            io::Error::new(error.kind(), format!("cannot record to {path}: {error}"))
        };
        File::create(&path).and_then(Self::new).map_err(named)
    }

    /// Writes to `sink` instead, such as a compressor or an upload.
    pub fn new(mut sink: impl Write + Send + 'static) -> io::Result<Self> {
        let (pieces, queue) = mpsc::channel::<Vec<u8>>();
        let is_busy = Arc::new(AtomicBool::new(false));
        let busy = is_busy.clone();
        let write = move || {
            for piece in queue {
                sink.write_all(&piece)?;
                busy.store(false, Relaxed);
            }
            sink.flush()
        };
        let thread = std::thread::Builder::new().name("recording".into());
        Ok(Self {
            pieces,
            is_busy,
            thread: thread.spawn(write)?,
        })
    }

    /// Passes on what `client` has recorded, without waiting. Call it once a frame.
    pub fn drain<G: Game>(&mut self, client: &mut Client<G>) {
        if self.thread.is_finished() {
            client.stop_recording();
        } else if !self.is_busy.load(Relaxed) {
            self.send(client.take_recorded());
        }
    }

    /// Ends `client`'s recording, and passes on the rest without waiting.
    pub fn stop<G: Game>(self, client: &mut Client<G>) -> ClosingFile {
        self.send(client.stop_recording());
        ClosingFile(self.thread)
    }

    fn send(&self, piece: Vec<u8>) {
        if !piece.is_empty() {
            self.is_busy.store(true, Relaxed);
            // A thread that has ended keeps its error for `ClosingFile::wait`.
            let _ = self.pieces.send(piece);
        }
    }
}

/// A recording whose last bytes are being written. A process that exits first cuts it off.
#[derive(Debug)]
pub struct ClosingFile(JoinHandle<io::Result<()>>);

impl ClosingFile {
    /// Blocks until all is written, or returns the error that ended the recording.
    pub fn wait(self) -> io::Result<()> {
        let panicked = |_| Err(io::Error::other("the recording's sink panicked"));
        self.0.join().unwrap_or_else(panicked)
    }
}
