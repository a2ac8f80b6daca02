//! The client's side of a recording: starting, feeding, draining and stopping it.

use myriad_game::Game;
use myriad_proto::session::{InputRecord, Welcome, state_checksum};
use myriad_proto::token::Seat;
use myriad_proto::{InputNumber, WorldTime};

use super::Client;
use crate::recording::{Recorder, RecordingOptions};

impl<G: Game> Client<G> {
    /// Starts a [recording](crate::recording), in place of any other. `welcome` is the one that
    /// this client was made with. The recording goes on across moves to other servers.
    ///
    /// The file is what [`take_recorded`](Self::take_recorded) returns each time, and then what
    /// [`stop_recording`](Self::stop_recording) does.
    pub fn start_recording(
        &mut self,
        now: WorldTime,
        welcome: &Welcome,
        options: RecordingOptions,
    ) {
        let world_time = self.world_time().max(welcome.now);
        let recorder = Recorder::new(now, world_time, &self.setup, welcome, options);
        self.recorder = Some(Box::new(recorder));
    }

    /// The recording's next bytes, which are whole records. Take them a few times a second, or only
    /// when the disk is ready: past [a limit](RecordingOptions::buffer_bytes), records are dropped.
    pub fn take_recorded(&mut self) -> Vec<u8> {
        (self.recorder.as_mut()).map_or_else(Vec::new, |recorder| recorder.take())
    }

    /// Ends the recording, if there is one, and returns its last bytes.
    pub fn stop_recording(&mut self) -> Vec<u8> {
        (self.recorder.take()).map_or_else(Vec::new, |recorder| recorder.finish())
    }

    /// Whether it is recording.
    pub const fn is_recording(&self) -> bool {
        self.recorder.is_some()
    }

    #[cold]
    pub(super) fn record_frame(&mut self, now: WorldTime) {
        let has_avatar = self.seat == Seat::Player && self.is_playing();
        let own = has_avatar.then(|| self.setup.game().pose(self.prediction.predicted()));
        let camera = self.pose().position;
        if let Some(recorder) = &mut self.recorder {
            recorder.frame(now, own, camera, self.view.as_deref());
        }
    }

    #[cold]
    pub(super) fn record_input(
        &mut self,
        number: InputNumber,
        record: &InputRecord<G::Input>,
        after: &G::State,
        actions: &[G::Action],
    ) {
        let (Some(recorder), setup) = (&mut self.recorder, &self.setup) else {
            return;
        };
        let checksum = state_checksum(after, self.state_bytes);
        let colliders = self.colliders.newest();
        recorder.colliders(colliders);
        recorder.input(number, record, self.options.predict.then_some(checksum));
        for ray in actions.iter().filter_map(|it| setup.game().shot(it)) {
            let ray = setup.surroundings(colliders).clip(ray);
            let view = self.view.as_deref();
            recorder.shot((number, record.seen), ray, setup.rig(), view);
        }
    }
}
