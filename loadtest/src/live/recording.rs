//! Records one bot of a test.

use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use myriad_client::Client;
use myriad_client::driver::{ClosingFile, RecordingFile, local_time};
use myriad_client::recording::RecordingOptions;
use myriad_game::Game;
use myriad_proto::session::Welcome;

/// The [recording](myriad_client::recording) of a test's first bot. The default records nothing, and
/// clones share the file.
#[derive(Clone, Debug, Default)]
pub struct BotRecording(Option<Arc<Mutex<Stage>>>);

#[derive(Debug, Default)]
enum Stage {
    Waiting(RecordingFile),
    Running(RecordingFile),
    Closing(ClosingFile),
    #[default]
    Over,
}

impl BotRecording {
    /// Creates the file, if there is a path.
    pub fn create(path: Option<&Path>) -> io::Result<Self> {
        let file = path.map(RecordingFile::create).transpose()?;
        Ok(Self(file.map(|file| Arc::new(Stage::Waiting(file).into()))))
    }

    /// Once the test is over, waits until the file is written.
    pub fn wait(&self) -> io::Result<()> {
        let mut written = Ok(());
        self.advance(|stage| {
            written = match stage {
                Stage::Waiting(_) => Err(io::Error::other("no bot played")),
                Stage::Closing(file) => file.wait(),
                Stage::Running(_) | Stage::Over => Ok(()),
            };
            Stage::Over
        });
        written.map_err(|error| io::Error::other(format!("the recording failed: {error}")))
    }

    /// Follows the bot's first client, once a frame.
    pub(super) fn follow<G: Game>(&self, client: &mut Client<G>, welcome: &Welcome) {
        self.advance(|stage| match stage {
            Stage::Waiting(file) => {
                client.start_recording(local_time(), welcome, RecordingOptions::default());
                Stage::Running(file)
            }
            Stage::Running(mut file) => {
                file.drain(client);
                Stage::Running(file)
            }
            later => later,
        });
    }

    pub(super) fn stop<G: Game>(&self, client: &mut Client<G>) {
        self.advance(|stage| match stage {
            Stage::Running(file) => Stage::Closing(file.stop(client)),
            other => other,
        });
    }

    fn advance(&self, next: impl FnOnce(Stage) -> Stage) {
        if let Some(stage) = &self.0 {
            let mut stage = stage.lock().unwrap_or_else(PoisonError::into_inner);
            *stage = next(std::mem::take(&mut stage));
        }
    }
}
