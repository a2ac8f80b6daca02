//! One server in a process of its own.

use std::io::Write;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use anyhow::{Context, bail};
use myriad_net::testbed::Namespace;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use crate::config::{Config, Server, is_override};

/// How long a server has to stop by itself before it is killed.
const STOP_TIMEOUT: Duration = Duration::from_secs(3);

/// This program again, with a role's command. The child stops when its standard input ends, so it
/// does not outlive this process even if that is killed.
pub(crate) struct Child {
    pub(crate) entry: Server,
    process: tokio::process::Child,
}

impl Child {
    /// Returns once the server is listening.
    pub(crate) async fn start(
        config: &Config,
        entry: Server,
        namespace: Option<&Namespace>,
    ) -> anyhow::Result<Self> {
        // Readable only by this user, and removed as soon as the child has read it.
        let mut file = tempfile::Builder::new()
            .prefix("myriad-")
            .suffix(".toml")
            .tempfile()?;
        file.write_all(toml::to_string(config)?.as_bytes())?;
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args([&entry.role().command(), "--config"])
            .arg(file.path())
            .args(["--id", &entry.id().to_string(), "--stop-with-stdin"])
            .args(crate::logging::flags_for_children())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // Ctrl-C is for the parent, which drains the bots before it stops the servers.
            .process_group(0)
            .kill_on_drop(true);
        // The file has them already, and has since been given this cluster's own addresses.
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_override(name)) {
            command.env_remove(name);
        }
        if let Some(namespace) = namespace {
            namespace.command(command.as_std_mut());
        }
        let mut process = command
            .spawn()
            .with_context(|| format!("cannot start {entry}"))?;
        let mut output = BufReader::new(process.stdout.take().expect("it is piped")).lines();
        while let Some(line) = output.next_line().await? {
            let Ok(entry) = serde_json::from_str(&line) else {
                eprintln!("{line}");
                continue;
            };
            // Whatever a game prints must not fill the pipe, nor mix with the report.
            tokio::spawn(async move {
                while let Ok(Some(line)) = output.next_line().await {
                    eprintln!("{line}");
                }
            });
            return Ok(Self { entry, process });
        }
        bail!("{entry} did not start ({})", process.wait().await?)
    }

    pub(crate) fn process_id(&self) -> u32 {
        self.process.id().unwrap_or_default()
    }

    /// How it ended, if it has.
    pub(crate) fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.try_wait().ok()?
    }

    pub(crate) async fn stop(mut self) {
        // Waiting closes its standard input.
        if tokio::time::timeout(STOP_TIMEOUT, self.process.wait())
            .await
            .is_err()
        {
            let _ = self.process.kill().await;
        }
    }
}
