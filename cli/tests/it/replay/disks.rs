//! Disks that stall or fill up.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use myriad_client::Options;
use myriad_client::driver::RecordingFile;
use myriad_client::recording::{Ending, RecordingOptions};

use super::arena::Arena;
use super::{SHOOTER, replay};

/// It stalls while its bytes are locked, and is full at its size.
#[derive(Clone)]
struct Disk(Arc<Mutex<Vec<u8>>>, usize);

impl Write for Disk {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut held = self.0.lock().unwrap();
        match self.1 - held.len() {
            0 => Err(io::ErrorKind::StorageFull.into()),
            room => held.write(&bytes[..bytes.len().min(room)]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn start(size: usize, options: RecordingOptions) -> (Arena, Disk, RecordingFile) {
    let (mut arena, disk) = (
        Arena::new(Options::default(), |_| {}),
        Disk(Arc::default(), size),
    );
    arena.record(options);
    (arena, disk.clone(), RecordingFile::new(disk).unwrap())
}

fn play(arena: &mut Arena, file: &mut RecordingFile, frames: u32) {
    for _ in 0..frames {
        arena.play(10);
        file.drain(arena.hero());
        std::thread::sleep(std::time::Duration::from_micros(500));
    }
}

#[test]
fn a_stalled_disk_holds_up_no_frame_and_leaves_a_gap_after_which_checking_goes_on() {
    let mut options = RecordingOptions::default();
    options.buffer_bytes = 4000;
    let (mut arena, disk, mut file) = start(usize::MAX, options);
    let stall = disk.0.lock().unwrap();
    play(&mut arena, &mut file, 200);
    drop(stall);
    let made_in_stall = arena.hero().statistics().inputs_made;
    play(&mut arena, &mut file, 300);
    file.stop(arena.hero()).wait().unwrap();

    let found = replay(&SHOOTER, &disk.0.lock().unwrap());
    assert!(matches!(found.ending, Ending::Whole) && found.difference.is_none());
    assert!(found.dropped > 100 && made_in_stall > 150);
    assert!(found.inputs.checked > 100, "{:?}", found.inputs);
    assert_eq!(found.inputs.skipped, 0);
}

#[test]
fn a_full_disk_ends_the_recording_and_not_the_game_and_what_was_written_plays() {
    let (mut arena, disk, mut file) = start(8000, RecordingOptions::default());
    crate::process::eventually(|| {
        play(&mut arena, &mut file, 20);
        (!arena.hero().is_recording()).then_some(())
    });
    let applied = arena.applied.len();
    play(&mut arena, &mut file, 30);
    assert!(arena.applied.len() > applied + 20);
    let error = file.stop(arena.hero()).wait().unwrap_err();
    assert_eq!(error.kind(), io::ErrorKind::StorageFull);

    let found = replay(&SHOOTER, &disk.0.lock().unwrap());
    assert!(matches!(found.ending, Ending::Cut) && found.difference.is_none());
    assert!(found.inputs.checked > 20);
}
