//! `myriad keys`.

use std::io::Write;
use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use myriad_net::tls::{Credentials, DEFAULT_DAYS, KeyFiles, KeyKind, Role, RotationStep};

use crate::failure::Failure;
use crate::keys::KeyFolder;

const KINDS: [(&str, KeyKind); 4] = [
    ("ca", KeyKind::Authority),
    ("token", KeyKind::Token),
    ("ticket", KeyKind::Ticket),
    ("studio", KeyKind::Studio),
];

const STEPS: [(&str, RotationStep); 3] = [
    ("add", RotationStep::Add),
    ("switch", RotationStep::Switch),
    ("retire", RotationStep::Retire),
];

/// Parses one of the names into its value.
pub(super) fn one_of<T: Copy + Send + Sync + 'static>(
    choices: impl IntoIterator<Item = (&'static str, T)>,
) -> impl TypedValueParser<Value = T> {
    let choices = Vec::from_iter(choices);
    PossibleValuesParser::new(choices.iter().map(|choice| choice.0)).map(move |name| {
        let chosen = choices.iter().find(|choice| choice.0 == name);
        chosen.expect("the parser takes only these").1
    })
}

#[derive(clap::Args)]
pub(crate) struct Lifetime {
    /// How long new certificates last.
    #[arg(long, value_name = "N", default_value_t = DEFAULT_DAYS)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=3650))]
    days: u16,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make the authority and every key, with a folder for each role. Nothing is overwritten.
    Init {
        /// Where they go.
        dir: PathBuf,
        /// A name or an IP address at which the studio's backend reaches the join servers.
        #[arg(long = "host", value_name = "HOST")]
        hosts: Vec<String>,
        #[command(flatten)]
        lifetime: Lifetime,
    },
    /// Add a folder: for one host, one person, or an etcd or PostgreSQL server.
    Issue {
        /// The folder that `init` made.
        dir: PathBuf,
        /// What its holder may do.
        #[arg(value_parser = one_of(Role::ALL.map(|role| (role.name(), role))))]
        role: Role,
        /// The new folder's name [default: the role's].
        #[arg(long)]
        name: Option<String>,
        /// A name or an IP address to put in the certificate.
        #[arg(long = "host", value_name = "HOST")]
        hosts: Vec<String>,
        #[command(flatten)]
        lifetime: Lifetime,
    },
    /// Give every folder a new certificate.
    Renew {
        /// The folder that `init` made.
        dir: PathBuf,
        #[command(flatten)]
        lifetime: Lifetime,
    },
    /// Replace a key while people play. Copy the folders to their hosts after each step.
    Rotate {
        /// The folder that `init` made.
        dir: PathBuf,
        /// Which key.
        #[arg(value_parser = one_of(KINDS))]
        key: KeyKind,
        /// In this order: accept a new key, use it, and refuse the old one.
        #[arg(value_parser = one_of(STEPS))]
        step: RotationStep,
        #[command(flatten)]
        lifetime: Lifetime,
    },
    /// List the folders, with their fingerprints and expiry, and the rotations under way.
    Show {
        /// The folder that `init` made.
        dir: PathBuf,
    },
}

pub(crate) fn run(command: Command) -> Result<(), Failure> {
    let listing = change(command).and_then(|folder| list(&folder));
    let listing = listing.map_err(Failure::input)?;
    Ok(std::io::stdout().write_all(listing.as_bytes())?)
}

fn change(command: Command) -> Result<KeyFolder> {
    match command {
        Command::Init {
            dir,
            hosts,
            lifetime,
        } => KeyFolder::create(&dir, &hosts, lifetime.days),
        Command::Issue {
            dir,
            role,
            name,
            hosts,
            lifetime,
        } => {
            let (folder, name) = (KeyFolder::open(&dir)?, name.as_deref());
            folder.issue(name.unwrap_or(role.name()), role, &hosts, lifetime.days)?;
            Ok(folder)
        }
        Command::Renew { dir, lifetime } => {
            let folder = KeyFolder::open(&dir)?;
            folder.renew(lifetime.days).map(|()| folder)
        }
        Command::Rotate {
            dir,
            key,
            step,
            lifetime,
        } => {
            let mut folder = KeyFolder::open(&dir)?;
            folder.rotate(key, step, lifetime.days).map(|()| folder)
        }
        Command::Show { dir } => KeyFolder::open(&dir),
    }
}

fn list(folder: &KeyFolder) -> Result<String> {
    let mut rows = vec![["FOLDER", "ROLE", "KEYS", "EXPIRES", "HOSTS"].map(String::from)];
    let mut notes = String::new();
    for holder in folder.holders()? {
        let (path, role) = (holder.path.display().to_string(), holder.role);
        let files = KeyFiles::read(&holder.path, role);
        let fingerprint = files.as_ref().map(KeyFiles::fingerprint);
        let fingerprint = fingerprint.unwrap_or_default();
        let (mut expires, mut hosts) = Default::default();
        if let Some(facts) = holder.certificate {
            (expires, hosts) = (days_until(facts.expires), facts.hosts.join(" "));
            if let Err(error) = files.and_then(|files| Credentials::new(role, files)) {
                notes += &format!("{path} cannot be used: {error}\n");
            }
        }
        rows.push([path, role.to_string(), fingerprint, expires, hosts]);
    }
    for (key, kind) in KINDS {
        let awaited = folder.keyring().awaited(kind);
        if let Some((step, _)) = STEPS.iter().find(|step| Some(step.1) == awaited) {
            notes += &format!(
                "The {key} key is being rotated. Once every host has these files, run `{step}`.\n"
            );
        }
    }
    Ok(crate::table::align(&rows) + &notes)
}

pub(super) fn days_until(time: SystemTime) -> String {
    match time.duration_since(SystemTime::now()) {
        Ok(left) => format!("in {:.0} d", left.as_secs_f64() / 86_400.0),
        Err(_) => "expired".to_owned(),
    }
}
