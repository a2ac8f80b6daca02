//! The conventions of Linux system calls.

use std::io;
use std::os::fd::{AsFd, AsRawFd};

/// Turns a system call's negative result into its error.
pub(crate) fn check(result: impl TryInto<usize>) -> io::Result<usize> {
    result.try_into().map_err(|_| io::Error::last_os_error())
}

/// `setsockopt`, for the options that socket2 lacks.
pub(crate) fn set_option<T>(socket: impl AsFd, level: i32, name: i32, value: &T) -> io::Result<()> {
    let (fd, size) = (socket.as_fd().as_raw_fd(), size_of::<T>() as u32);
    // SAFETY: the kernel only reads, and `value` is `size` bytes long.
    check(unsafe { libc::setsockopt(fd, level, name, (&raw const *value).cast(), size) }).map(drop)
}

/// `getsockopt`, for a value made of plain numbers. What an older kernel leaves out is zero.
pub(crate) fn option<const WORDS: usize, T: Default + Copy + Into<u64>>(
    socket: impl AsFd,
    level: i32,
    name: i32,
) -> io::Result<[T; WORDS]> {
    let mut value = [T::default(); WORDS];
    let (fd, mut size) = (socket.as_fd().as_raw_fd(), size_of_val(&value) as u32);
    // SAFETY: the kernel writes at most `size` bytes, and callers choose integers for `T`.
    check(unsafe { libc::getsockopt(fd, level, name, value.as_mut_ptr().cast(), &mut size) })?;
    Ok(value)
}
