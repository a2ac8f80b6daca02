//! Why XDP cannot be had, and what to do about it.

use std::error::Error;
use std::io;
use std::net::IpAddr;

/// Why XDP cannot be used. Each message names its remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum XdpError {
    /// The cargo feature is off.
    #[error("this build has no XDP; build with the cargo feature `xdp`, or use sockets")]
    NotBuilt,
    /// No interface has that name.
    #[error("there is no network interface `{0}`; `ip link` lists them")]
    NoInterface(String),
    /// Some queue would have no worker, or some worker no queue.
    #[error(
        "XDP takes one worker for each receive queue, and {interface} has {queues}, not {workers}; \
         change the number of workers, or run `ethtool -L {interface} combined {workers}`"
    )]
    Queues {
        /// The interface's name.
        interface: String,
        /// Its receive queues.
        queues: usize,
        /// The workers asked for.
        workers: usize,
    },
    /// No packet for the listener would cross the interface.
    #[error(
        "{interface} has no address that matches {address}; listen on one that \
         `ip address show {interface}` lists"
    )]
    Address {
        /// The interface's name.
        interface: String,
        /// The listener's address.
        address: IpAddr,
    },
    /// The kernel refused.
    #[error("cannot {action} on {interface}: {cause}; {remedy}")]
    Kernel {
        /// What was tried.
        action: &'static str,
        /// The interface's name.
        interface: String,
        /// What the kernel said.
        cause: String,
        /// What to do.
        remedy: &'static str,
    },
}

/// A step of the set-up.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "xdp"), allow(dead_code))]
pub(super) enum Step {
    Addresses,
    Load,
    Socket,
    Attach,
    Admit,
}

impl Step {
    pub(super) fn failed(self, interface: &str, error: &(dyn Error + 'static)) -> XdpError {
        let cause = std::iter::successors(Some(error), |&error| error.source())
            .find_map(|error| error.downcast_ref::<io::Error>());
        XdpError::Kernel {
            action: match self {
                Self::Addresses => "list the addresses",
                Self::Load => "load the XDP program",
                Self::Socket => "open an AF_XDP socket",
                Self::Attach => "attach the XDP program",
                Self::Admit => "admit a connection to the XDP program",
            },
            interface: interface.to_owned(),
            cause: cause.map_or_else(|| error.to_string(), ToString::to_string),
            remedy: self.remedy(cause.and_then(io::Error::raw_os_error).unwrap_or(0)),
        }
    }

    fn remedy(self, code: i32) -> &'static str {
        match (self, code) {
            (_, libc::EPERM) | (Self::Load, libc::EACCES) => {
                "run as root, or grant CAP_BPF, CAP_PERFMON, CAP_NET_ADMIN, CAP_NET_RAW and CAP_IPC_LOCK"
            }
            (Self::Socket, libc::ENOBUFS | libc::ENOMEM) => {
                "grant CAP_IPC_LOCK, or raise `ulimit -l` to 8 MiB for each queue"
            }
            (Self::Socket, libc::EAFNOSUPPORT) => "use a kernel built with CONFIG_XDP_SOCKETS",
            (Self::Socket | Self::Attach, libc::EBUSY | libc::EEXIST) => {
                "another program is using XDP there; stop it, or choose another interface"
            }
            (Self::Attach, libc::EOPNOTSUPP) => {
                "the driver has no native XDP; ask for generic XDP, or use sockets"
            }
            (Self::Attach, _) => {
                "set the MTU to 1500, turn off `lro` with ethtool, and use Linux 5.11 or newer"
            }
            (Self::Admit, _) => "raise the limit on connections",
            _ => "use Linux 5.11 or newer; `myriad doctor` checks this host",
        }
    }
}
