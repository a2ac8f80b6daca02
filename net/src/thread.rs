//! Placing threads on CPUs, and reading the CPU time that they use.

use std::io;
use std::time::Duration;

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::time::{ClockId, clock_getcpuclockid};
use nix::unistd::Pid;

/// The CPUs on which the calling thread may run.
pub fn allowed_cpus() -> io::Result<Vec<usize>> {
    let set = sched_getaffinity(Pid::from_raw(0))?;
    Ok((0..CpuSet::count())
        .filter(|&cpu| set.is_set(cpu) == Ok(true))
        .collect())
}

/// Keeps the calling thread, and those that it starts afterwards, on one CPU.
pub fn pin_to(cpu: usize) -> io::Result<()> {
    pin_task(0, cpu)
}

pub(crate) fn pin_task(task: u32, cpu: usize) -> io::Result<()> {
    let mut set = CpuSet::new();
    set.set(cpu)?;
    Ok(sched_setaffinity(Pid::from_raw(task as i32), &set)?)
}

/// The CPU time of all of a process's threads, or of a kernel thread.
pub fn cpu_time(process: u32) -> io::Result<Duration> {
    let clock: ClockId = clock_getcpuclockid(Pid::from_raw(process as i32))?;
    Ok(clock.now()?.into())
}

/// The CPU time of the calling thread.
pub fn own_cpu_time() -> io::Result<Duration> {
    Ok(ClockId::CLOCK_THREAD_CPUTIME_ID.now()?.into())
}
