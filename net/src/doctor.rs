//! Checks whether a host is fit for a player server. Nothing is changed, and nothing is sent.

use std::fs;
use std::io;
use std::time::Duration;

use nix::sys::resource::{Resource, getrlimit};
use socket2::{Socket, Type};

use crate::interface::{Interface, XdpFeatures};
use crate::udp::socket::BUFFER_BYTES;
use crate::udp::xdp::xsk::LOCKED_BYTES;

/// The first with the coarse clock that the XDP program reads.
const OLDEST_KERNEL: (u32, u32) = (5, 11);

/// Servers stamp states with their own clocks, so an error between them moves targets in a rewind.
const MAX_CLOCK_ERROR: Duration = Duration::from_millis(1);

const CAP_NET_ADMIN: u32 = 12;
const CAP_NET_RAW: u32 = 13;
const CAP_IPC_LOCK: u32 = 14;
const CAP_SYS_ADMIN: u32 = 21;
const CAP_PERFMON: u32 = 38;
const CAP_BPF: u32 = 39;

/// How much a finding matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grade {
    /// Nothing to do.
    Good,
    /// The server runs, but would run better.
    Advice,
    /// XDP cannot be used. Plain sockets can.
    BlocksXdp,
}

/// One thing that was looked at.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Check {
    /// What it is about, in a word.
    pub subject: &'static str,
    /// What was found.
    pub finding: String,
    /// How much that matters.
    pub grade: Grade,
    /// What to do, unless the grade is good.
    pub remedy: Option<String>,
}

impl Check {
    fn new(subject: &'static str, finding: impl Into<String>) -> Self {
        Self {
            subject,
            finding: finding.into(),
            grade: Grade::Good,
            remedy: None,
        }
    }

    /// The first complaint stands.
    fn unless(mut self, is_well: bool, grade: Grade, remedy: impl Into<String>) -> Self {
        if !is_well && self.grade == Grade::Good {
            (self.grade, self.remedy) = (grade, Some(remedy.into()));
        }
        self
    }
}

/// Examines this host and one of its interfaces: by default, that of the default route.
pub fn examine(interface: Option<&str>) -> Vec<Check> {
    let capabilities = effective_capabilities().unwrap_or(0);
    let name = interface.map(str::to_owned).or_else(default_interface);
    let interface = name.as_deref().and_then(|name| Interface::find(name).ok());
    let queue_count = interface.as_ref().map_or(1, Interface::receive_queues);
    let lock_limit = getrlimit(Resource::RLIMIT_MEMLOCK).map_or(0, |(soft, _)| soft);
    let buffer_limit = |name| setting(&format!("/proc/sys/net/core/{name}")).parse().ok();

    let mut checks = vec![kernel(&setting("/proc/sys/kernel/osrelease"), has_af_xdp())];
    match &interface {
        Some(interface) => checks.extend([
            driver(
                &interface.name,
                &interface.driver().unwrap_or_default(),
                interface.xdp_features().ok(),
            ),
            mtu(&interface.name, interface.mtu().unwrap_or(0)),
            queues(
                &interface.name,
                queue_count,
                std::thread::available_parallelism().map_or(1, usize::from),
            ),
        ]),
        None => {
            let finding = name.map_or("no default route".into(), |name| {
                format!("no interface `{name}`")
            });
            let remedy = "name one that `ip link` lists";
            checks.push(Check::new("driver", finding).unless(false, Grade::BlocksXdp, remedy));
        }
    }
    checks.extend([
        privileges(capabilities),
        locked_memory(capabilities, lock_limit, queue_count),
        buffers(
            capabilities,
            buffer_limit("rmem_max").min(buffer_limit("wmem_max")),
        ),
        clock(clock_error()),
        clock_source(&setting(
            "/sys/devices/system/clocksource/clocksource0/current_clocksource",
        )),
    ]);
    checks
}

fn setting(path: &str) -> String {
    fs::read_to_string(path)
        .unwrap_or_default()
        .trim()
        .to_owned()
}

fn effective_capabilities() -> Option<u64> {
    let status = setting("/proc/thread-self/status");
    let bits = status
        .lines()
        .find_map(|line| line.strip_prefix("CapEff:"))?;
    u64::from_str_radix(bits.trim(), 16).ok()
}

fn default_interface() -> Option<String> {
    setting("/proc/thread-self/net/route")
        .lines()
        .find_map(|line| {
            let mut columns = line.split_whitespace();
            let (name, destination) = (columns.next()?, columns.next()?);
            (destination == "00000000").then(|| name.to_owned())
        })
}

/// A kernel that has it refuses the unprivileged with another error.
fn has_af_xdp() -> bool {
    let refusal = Socket::new(libc::AF_XDP.into(), Type::RAW, None).err();
    refusal.as_ref().and_then(io::Error::raw_os_error) != Some(libc::EAFNOSUPPORT)
}

/// The kernel's estimate, or `None` if nothing disciplines the clock.
fn clock_error() -> Option<Duration> {
    // SAFETY: zero is valid for this C structure, and with no mode set the call only reads.
    let (state, report) = unsafe {
        let mut report: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut report), report)
    };
    (0..libc::TIME_ERROR)
        .contains(&state)
        .then(|| Duration::from_micros(report.esterror as u64))
}

fn kernel(release: &str, has_af_xdp: bool) -> Check {
    let mut numbers = release
        .split(['.', '-'])
        .map(|part| part.parse().unwrap_or(0));
    let version = (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0));
    let with = if has_af_xdp { "with" } else { "without" };
    Check::new("kernel", format!("Linux {release}, {with} AF_XDP"))
        .unless(
            version >= OLDEST_KERNEL,
            Grade::BlocksXdp,
            "use Linux 5.11 or newer",
        )
        .unless(
            has_af_xdp,
            Grade::BlocksXdp,
            "use a kernel built with CONFIG_XDP_SOCKETS",
        )
}

fn driver(interface: &str, driver: &str, features: Option<XdpFeatures>) -> Check {
    let check = |finding| Check::new("driver", format!("{interface} ({driver}) {finding}"));
    match features {
        Some(XdpFeatures::ZeroCopy) => check("has native XDP and zero-copy"),
        Some(XdpFeatures::Native) => check("has native XDP, in copy mode").unless(
            false,
            Grade::Advice,
            "for zero-copy, use a card such as one driven by ice, i40e or mlx5_core",
        ),
        Some(XdpFeatures::None) => check("has no native XDP").unless(
            false,
            Grade::BlocksXdp,
            "choose another interface, ask for generic XDP, or use sockets",
        ),
        None => check("may or may not have XDP").unless(
            false,
            Grade::Advice,
            "only Linux 6.3 and newer can say; start a server with XDP to find out",
        ),
    }
}

fn mtu(interface: &str, bytes: u32) -> Check {
    let remedy = format!("ip link set {interface} mtu 1500");
    Check::new("mtu", format!("{bytes} bytes"))
        // Most drivers need a whole frame in one page, and zero-copy needs it in one of ours.
        .unless((1280..=3498).contains(&bytes), Grade::BlocksXdp, &remedy)
        .unless(bytes <= 1766, Grade::Advice, remedy)
}

fn queues(interface: &str, queues: usize, cpus: usize) -> Check {
    let remedy =
        format!("XDP takes a worker for each queue: ethtool -L {interface} combined {cpus}");
    Check::new("queues", format!("{queues} for receiving, and {cpus} CPUs")).unless(
        (cpus / 2..=cpus).contains(&queues),
        Grade::Advice,
        remedy,
    )
}

fn has(capabilities: u64, capability: u32) -> bool {
    capabilities >> capability & 1 != 0
}

fn privileges(capabilities: u64) -> Check {
    let has = |capability| has(capabilities, capability);
    let needs = [
        ("CAP_BPF", has(CAP_BPF) || has(CAP_SYS_ADMIN)),
        // Without it the verifier applies stricter rules, and refuses the program.
        ("CAP_PERFMON", has(CAP_PERFMON) || has(CAP_SYS_ADMIN)),
        ("CAP_NET_ADMIN", has(CAP_NET_ADMIN)),
        ("CAP_NET_RAW", has(CAP_NET_RAW)),
    ];
    let missing: Vec<_> = needs
        .iter()
        .filter(|need| !need.1)
        .map(|need| need.0)
        .collect();
    match missing.is_empty() {
        true => Check::new("privileges", "enough for XDP"),
        false => Check::new("privileges", format!("missing {}", missing.join(", "))).unless(
            false,
            Grade::BlocksXdp,
            "run as root, or: setcap cap_bpf,cap_perfmon,cap_net_admin,cap_net_raw,cap_ipc_lock+ep PROGRAM",
        ),
    }
}

fn locked_memory(capabilities: u64, limit_bytes: u64, queues: usize) -> Check {
    let needed_kib = (LOCKED_BYTES * queues as u64) >> 10;
    if has(capabilities, CAP_IPC_LOCK) || limit_bytes == libc::RLIM_INFINITY {
        return Check::new(
            "memlock",
            format!("XDP locks {needed_kib} KiB, under no limit"),
        );
    }
    let limit_kib = limit_bytes >> 10;
    Check::new(
        "memlock",
        format!("XDP locks {needed_kib} KiB, of {limit_kib} allowed"),
    )
    .unless(
        needed_kib <= limit_kib,
        Grade::BlocksXdp,
        format!("grant CAP_IPC_LOCK, or: ulimit -l {needed_kib}"),
    )
}

fn buffers(capabilities: u64, limit_bytes: Option<usize>) -> Check {
    let granted = match has(capabilities, CAP_NET_ADMIN) {
        true => BUFFER_BYTES,
        false => limit_bytes.unwrap_or(0).min(BUFFER_BYTES),
    };
    Check::new("buffers", format!("{} KiB a socket", granted >> 10)).unless(
        granted == BUFFER_BYTES,
        Grade::Advice,
        format!("sysctl -w net.core.rmem_max={BUFFER_BYTES} net.core.wmem_max={BUFFER_BYTES}"),
    )
}

fn clock(error: Option<Duration>) -> Check {
    let finding = error.map_or("not synchronised".into(), |error| {
        format!("synchronised to about {error:?}")
    });
    Check::new("clock", finding).unless(
        error.is_some_and(|error| error <= MAX_CLOCK_ERROR),
        Grade::Advice,
        "on several hosts, run chrony or PTP against one nearby source, to within 1 ms",
    )
}

fn clock_source(name: &str) -> Check {
    Check::new("clocksource", name).unless(
        !["hpet", "acpi_pm", "xen", "jiffies"].contains(&name),
        Grade::Advice,
        "reading this one is slow; boot with clocksource=tsc",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_gets_its_grade_and_its_remedy() {
        let (advice, blocks) = (Grade::Advice, Grade::BlocksXdp);
        for (check, grade, remedy) in [
            (kernel("5.4.0-150-generic", true), blocks, "5.11"),
            (kernel("6.1.0", false), blocks, "CONFIG_XDP_SOCKETS"),
            (
                driver("eth0", "e1000", Some(XdpFeatures::None)),
                blocks,
                "generic",
            ),
            (mtu("eth0", 9001), blocks, "ip link set eth0 mtu 1500"),
            (
                queues("eth0", 63, 16),
                advice,
                "ethtool -L eth0 combined 16",
            ),
            (privileges(0x3000), blocks, "setcap"),
            (privileges(0x80_0000_3000), blocks, "cap_perfmon"),
            (locked_memory(0, 8 << 20, 4), blocks, "ulimit -l 32768"),
            (buffers(0, Some(212_992)), advice, "rmem_max=4194304"),
            (clock(None), advice, "chrony"),
            (clock(Some(Duration::from_millis(8))), advice, "chrony"),
            (clock_source("hpet"), advice, "tsc"),
        ] {
            assert_eq!(check.grade, grade, "{check:?}");
            assert!(check.remedy.as_ref().unwrap().contains(remedy), "{check:?}");
        }
    }

    #[test]
    fn a_fit_host_gets_no_complaint() {
        for check in [
            kernel("6.1.0-18-amd64", true),
            driver("eth0", "ice", Some(XdpFeatures::ZeroCopy)),
            mtu("eth0", 1500),
            queues("eth0", 14, 16),
            privileges(0xc0_0000_3000),
            locked_memory(0x4000, 0, 4),
            buffers(0, Some(16 << 20)),
            clock(Some(Duration::from_micros(40))),
            clock_source("tsc"),
        ] {
            assert_eq!(
                (check.grade, &check.remedy),
                (Grade::Good, &None),
                "{check:?}"
            );
        }
    }
}
