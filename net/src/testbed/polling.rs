//! Makes a veth end receive as a card does: in batches, and on the receiver's CPU.
//!
//! Left alone, veth runs the whole receive path inside the sender's system call, and a benchmark
//! would charge the server's kernel work to the load.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::null;
use std::time::Duration;
use std::{fs, io};

use super::{End, Namespace, TestbedError};
use crate::interface::Interface;
use crate::sys::check;
use crate::thread::pin_task;

impl Namespace {
    /// Gives `end`'s receive path kernel threads of its own on `cpu`, which poll every `period`
    /// while packets keep coming. Returns their ids, for [`cpu_time`](crate::thread::cpu_time).
    /// Attaching or detaching an XDP program may replace them: call this afterwards.
    pub fn poll_on(
        &self,
        end: &End,
        cpu: usize,
        period: Duration,
    ) -> Result<Vec<u32>, TestbedError> {
        let name = &end.interface;
        let configure = || {
            // veth only has a NAPI context with this on, or with an XDP program.
            Interface::find(name)?.enable_receive_offload()?;
            let sysfs = mount_sysfs()?;
            let device = format!("/proc/self/fd/{}/class/net/{name}", sysfs.as_raw_fd());
            fs::write(
                format!("{device}/gro_flush_timeout"),
                period.as_nanos().to_string(),
            )?;
            fs::write(format!("{device}/napi_defer_hard_irqs"), "4")?;
            fs::write(format!("{device}/threaded"), "1")?;
            let threads = tasks_named(&format!("napi/{name}-"))?;
            threads
                .iter()
                .try_for_each(|&thread| take_cpu(thread, cpu))?;
            match threads.is_empty() {
                true => Err(io::Error::other("they are not in /proc")),
                false => Ok(threads),
            }
        };
        self.run(configure)?.map_err(TestbedError::Polling)
    }
}

/// Like the software interrupt that it stands for, the thread goes before any process.
fn take_cpu(thread: u32, cpu: usize) -> io::Result<()> {
    pin_task(thread, cpu)?;
    let lowest = libc::sched_param { sched_priority: 1 };
    // SAFETY: the kernel only reads the parameter.
    check(unsafe { libc::sched_setscheduler(thread as i32, libc::SCHED_FIFO, &lowest) }).map(drop)
}

/// The calling thread's view of sysfs, mounted nowhere and gone with the descriptor.
fn mount_sysfs() -> io::Result<OwnedFd> {
    const CLOSE_ON_EXEC: u32 = 1;
    const CREATE: u32 = 6;
    // SAFETY: the only pointers are a C string and nulls, and each new descriptor gets one owner.
    unsafe {
        let own = |result| check(result).map(|fd| OwnedFd::from_raw_fd(fd as i32));
        let context = own(libc::syscall(
            libc::SYS_fsopen,
            c"sysfs".as_ptr(),
            CLOSE_ON_EXEC,
        ))?;
        let (fd, none) = (context.as_raw_fd(), null::<u8>());
        check(libc::syscall(libc::SYS_fsconfig, fd, CREATE, none, none, 0))?;
        own(libc::syscall(libc::SYS_fsmount, fd, CLOSE_ON_EXEC, 0))
    }
}

fn tasks_named(prefix: &str) -> io::Result<Vec<u32>> {
    let matching = |entry: fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let name = fs::read_to_string(entry.path().join("comm")).ok()?;
        name.starts_with(prefix).then_some(id)
    };
    Ok(fs::read_dir("/proc")?
        .flatten()
        .filter_map(matching)
        .collect())
}
