//! A thread with a runtime of its own.

use std::io;
use std::thread::JoinHandle;

use tokio::sync::oneshot;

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
