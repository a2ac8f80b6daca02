//! What is wrong with a configuration, and where.

use std::path::Path;
use std::{fmt, io};

use toml::de::{DeTable, DeValue};

/// A problem with one key, such as `relay[1].listen`.
#[derive(Debug)]
pub(super) struct Fault {
    /// Empty if the text could not be parsed as far as a key.
    key: String,
    /// Where in the text, if the parser said.
    offset: Option<usize>,
    problem: String,
}

impl Fault {
    pub(super) fn at(key: impl Into<String>, problem: impl ToString) -> Self {
        Self {
            key: key.into(),
            offset: None,
            problem: problem.to_string(),
        }
    }

    /// From the check of a table that another crate defines, whose message quotes the key.
    pub(super) fn within(table: &str, problem: impl ToString) -> Self {
        let problem = problem.to_string();
        match problem.split('`').nth(1) {
            Some(key) => Self::at(format!("{table}.{key}"), &problem),
            None => Self::at(table, problem),
        }
    }
}

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Self {
        Self {
            offset: error.span().map(|span| span.start),
            ..Self::at("", error.message())
        }
    }
}

impl From<serde_path_to_error::Error<toml::de::Error>> for Fault {
    fn from(error: serde_path_to_error::Error<toml::de::Error>) -> Self {
        Self {
            key: error.path().to_string(),
            ..error.into_inner().into()
        }
    }
}

/// Reads `FILE:LINE: KEY: PROBLEM`. It never quotes the line, which may hold a secret.
#[derive(Debug)]
pub(crate) struct ConfigError(String);

impl ConfigError {
    pub(super) fn unreadable(path: &Path, error: &io::Error) -> Self {
        let path = path.display();
        Self(match error.kind() {
            io::ErrorKind::InvalidData => format!("{path} is not UTF-8 text; save it as UTF-8"),
            _ => format!("cannot read {path}: {error}"),
        })
    }

    pub(super) fn new(path: &Path, text: &str, fault: Fault) -> Self {
        let mut place = path.display().to_string();
        if let Some(offset) = fault.offset.or_else(|| offset_of(text, &fault.key)) {
            let breaks = text.bytes().take(offset).filter(|&byte| byte == b'\n');
            place += &format!(":{}", breaks.count() + 1);
        }
        if !fault.key.is_empty() {
            place += &format!(": {}", fault.key);
        }
        Self(format!("{place}: {}", fault.problem))
    }
}

/// Where `key` is written, or else the innermost table around it that is.
fn offset_of(text: &str, key: &str) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut offset) = (&root, None);
    for step in key.split(['.', '[']) {
        let index = step.strip_suffix(']').and_then(|n| n.parse::<usize>().ok());
        let Some(inner) = index.map_or_else(|| value.get(step), |index| value.get(index)) else {
            break;
        };
        (value, offset) = (inner.get_ref(), Some(inner.span().start));
    }
    offset
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ConfigError {}
