//! Recordings.

use myriad_client::recording::{Reader, RecordingOptions, Replay};
use myriad_client::{Client, Options};
use myriad_game::Game;
use myriad_proto::InputNumber;
use myriad_proto::fields::Value;
use myriad_proto::session::{Origin, ServerMessage, Stretch};
use myriad_shooter::{Input, Shooter, State};

use crate::Target;
use crate::cluster::{self, PLAYER_SERVER, SETUP, START};

/// After the signature and the version.
const FIRST_FRAME: usize = 10;

pub struct Recording;

impl Target for Recording {
    fn seeds() -> Vec<Vec<u8>> {
        let ((welcome, _, secret), setup) = (cluster::log_in(0, 1), SETUP.clone());
        let client = Client::new(
            START,
            setup,
            Options::default(),
            &welcome,
            PLAYER_SERVER,
            &secret,
        );
        let mut client = client.unwrap();
        client.start_recording(START, &welcome, RecordingOptions::default());
        let mut file = client.take_recorded();
        let header_end = file.len();

        // Input 1, of 10 ms, with no key held.
        let packed = [0; Input::BYTES];
        let input = [
            &[0, 0, 1, 0x90, 0x4e, packed.len() as u8],
            &packed[..],
            &[0],
        ]
        .concat();
        file.extend([&[input.len() as u8, 0, 0, 0], &input[..], &[0; 4]].concat());
        let mut state = vec![0; State::BYTES];
        Shooter.spawn(SETUP.level(), 1).pack(&mut state);
        client.handle_message(ServerMessage::Stretch(Box::new(Stretch {
            origin: Origin::Start,
            state,
            first: InputNumber(1),
            checksums: vec![0],
        })));
        file.extend(client.stop_recording());

        // Every kind of record, for mutations to borrow from.
        let sample = include_bytes!("../../../client/src/recording/version-1.rec");
        let records = &sample[FIRST_FRAME + 8 + usize::from(sample[FIRST_FRAME])..];
        vec![[&file[..header_end], records].concat(), file]
    }

    fn run(input: &[u8]) -> bool {
        let file = mended(input);
        let replay = Reader::new(&file[..]).map(|reader| Replay::run(&SETUP, reader));
        let Ok(Ok(replay)) = replay else {
            return false;
        };
        assert!(replay.inputs.checked + replay.inputs.skipped <= replay.inputs.recorded);
        true
    }
}

/// With each frame's complement and checksum made right, so that mutations reach what is inside.
fn mended(input: &[u8]) -> Vec<u8> {
    let (mut file, mut checksum) = (input.to_vec(), crc32fast::Hasher::new());
    let mut rest = file.get_mut(FIRST_FRAME..).unwrap_or_default();
    while let Some(&[low, high]) = rest.first_chunk() {
        let end = 4 + usize::from(u16::from_le_bytes([low, high]));
        let Some(frame) = rest.split_off_mut(..end + 4) else {
            break;
        };
        frame[2..4].copy_from_slice(&[!low, !high]);
        checksum.update(&frame[4..end]);
        frame[end..].copy_from_slice(&checksum.clone().finalize().to_le_bytes());
    }
    file
}
