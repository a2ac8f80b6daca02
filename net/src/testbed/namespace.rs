//! A network namespace that lives as long as something refers to it.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use nix::sched::{CloneFlags, setns, unshare};

use super::TestbedError;

/// A network namespace. A socket stays in the one where it was made, whichever thread uses it.
#[derive(Clone, Debug)]
pub struct Namespace(Arc<File>);

/// Runs `work` on a thread of its own, whose namespaces can change without harm.
fn on_new_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Namespace {
    pub(super) fn new() -> Result<Self, TestbedError> {
        let file = on_new_thread(|| {
            unshare(CloneFlags::CLONE_NEWNET)?;
            File::open("/proc/thread-self/ns/net")
        });
        Ok(Self(Arc::new(file.map_err(TestbedError::Namespace)?)))
    }

    /// Moves the calling thread in, for good. Threads and processes that it starts are inside too.
    pub fn enter(&self) -> Result<(), TestbedError> {
        setns(&*self.0, CloneFlags::CLONE_NEWNET)
            .map_err(|code| TestbedError::Namespace(code.into()))
    }

    /// Runs `work` on a new thread inside, and waits for it.
    pub fn run<T: Send>(&self, work: impl FnOnce() -> T + Send) -> Result<T, TestbedError> {
        on_new_thread(|| self.enter().map(|()| work()))
    }

    /// Makes `command` start inside. The child is killed when the thread that spawns it ends, so that
    /// it cannot keep the namespace alive.
    pub fn command<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let namespace = self.0.clone();
        let enter = move || {
            nix::sys::prctl::set_pdeathsig(nix::sys::signal::SIGKILL)?;
            Ok(setns(&*namespace, CloneFlags::CLONE_NEWNET)?)
        };
        // SAFETY: between fork and exec this makes two system calls, and neither allocates nor locks.
        unsafe { command.pre_exec(enter) }
    }

    /// Runs `ip` commands inside, one a line.
    pub fn ip(&self, script: &str) -> Result<(), TestbedError> {
        let run = || -> io::Result<_> {
            let mut command = Command::new("ip");
            command
                .args(["-batch", "-"])
                .stdin(Stdio::piped())
                .stderr(Stdio::piped());
            let mut child = self.command(&mut command).spawn()?;
            let written = child
                .stdin
                .take()
                .map(|mut input| input.write_all(script.as_bytes()));
            let output = child.wait_with_output()?;
            match output.status.success() {
                true => written.transpose(),
                false => Err(io::Error::other(
                    String::from_utf8_lossy(&output.stderr).trim(),
                )),
            }
        };
        run()
            .map(drop)
            .map_err(|error| TestbedError::Ip(error.to_string()))
    }

    /// How another process can name it, while this one lives.
    pub(super) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}
