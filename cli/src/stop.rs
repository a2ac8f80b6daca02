//! The ways in which a process is asked to stop.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

/// Catches SIGTERM and SIGINT from the moment that it is made.
pub(crate) struct Stop {
    terminate: Signal,
    interrupt: Signal,
    hangup: Option<Signal>,
}

impl Stop {
    pub(crate) fn new() -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: None,
        })
    }

    /// Catches SIGHUP too, unless the process was started to ignore it, as by `nohup`.
    pub(crate) fn with_hangup() -> io::Result<Self> {
        let kind = SignalKind::hangup();
        Ok(Self {
            hangup: (is_ignored(kind) == Some(false))
                .then(|| signal(kind))
                .transpose()?,
            ..Self::new()?
        })
    }

    pub(crate) async fn signalled(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
            Some(()) = async { self.hangup.as_mut()?.recv().await } => {}
        }
    }
}

fn is_ignored(kind: SignalKind) -> Option<bool> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status
        .lines()
        .find_map(|line| line.strip_prefix("SigIgn:"))?;
    let mask = u128::from_str_radix(mask.trim(), 16).ok()?;
    Some(mask >> (kind.as_raw_value() - 1) & 1 == 1)
}

/// Completes when standard input ends, as a pipe does however the process at its other end dies.
pub(crate) async fn end_of_input() {
    let (ended, end) = oneshot::channel::<()>();
    // Not tokio's own stdin, whose blocked read would keep the runtime from shutting down.
    std::thread::spawn(move || {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        drop(ended);
    });
    let _ = end.await;
}
