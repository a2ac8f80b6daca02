//! A thread with a runtime of its own.

use std::io;
use std::thread::JoinHandle;

use tokio::sync::oneshot;

/// How many tasks run before sockets and timers are looked at again. Every stream's batch comes
/// just before a frame closes, and all that have come should be read first.
const TASKS_BETWEEN_POLLS: u32 = 1024;

/// Dropping it ends the runtime's tasks, and waits for the thread.
pub(super) struct Thread(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Thread {
    /// Runs `start` on a new thread and waits for it. The tasks that it spawned go on.
    pub(super) fn spawn<T: Send + 'static>(
        name: &str,
        start: impl AsyncFnOnce() -> T + Send + 'static,
    ) -> io::Result<(Self, T)> {
        let (stop, stopped) = oneshot::channel::<()>();
        let (started, outcome) = std::sync::mpsc::channel();
        let run = move || {
            let mut builder = tokio::runtime::Builder::new_current_thread();
            builder.event_interval(TASKS_BETWEEN_POLLS);
            match builder.enable_all().build() {
                Ok(runtime) => runtime.block_on(async {
                    let _ = started.send(Ok(start().await));
                    let _ = stopped.await;
                }),
                Err(error) => _ = started.send(Err(error)),
            }
        };
        let thread = std::thread::Builder::new().name(name.into()).spawn(run)?;
        let thread = Self(Some((stop, thread)));
        Ok((thread, outcome.recv().map_err(io::Error::other)??))
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
