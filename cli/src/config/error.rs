//! What is wrong with a configuration, and where.

use std::path::Path;
use std::{fmt, io};

use toml::de::{DeTable, DeValue};

use super::Override;

const BACKSLASH: &str = "a backslash in double quotes is an escape; write paths with /";

/// A problem with one key, such as `relay[1].listen`.
#[derive(Debug, PartialEq)]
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

    /// For text that was decoded with replacements.
    pub(super) fn not_unicode(text: &str) -> Self {
        Self {
            offset: text.find(char::REPLACEMENT_CHARACTER),
            ..Self::at("", "this is not UTF-8 text; save the file as UTF-8")
        }
    }

    /// For text that is not TOML.
    pub(super) fn syntax(text: &str, error: toml::de::Error) -> Self {
        let hint = stray_character(text, &error);
        let mut fault = Self::from(error);
        fault
            .problem
            .extend(hint.into_iter().flat_map(|hint| ["; ", hint]));
        fault
    }

    /// Whether the variable gave the key its value.
    pub(super) fn is_under(&self, variable: &Override) -> bool {
        contains(&variable.key(), &self.key)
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

/// What an editor, a web page or a habit from Windows left on the line of a syntax error. The parser
/// says only what it expected there.
pub(crate) fn stray_character(text: &str, error: &toml::de::Error) -> Option<&'static str> {
    let at = error.span()?.start;
    let start = text.get(..at)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next()?;
    let code = line.split('#').next()?;
    code.chars().find_map(|character| match character {
        '‘' | '’' | '“' | '”' | '„' => {
            Some("the line has curly quotes; type straight ones")
        }
        '\u{a0}' | '\u{202f}' | '\u{3000}' => {
            Some("the line has a no-break or wide space; type a plain one")
        }
        '\u{200b}' | '\u{feff}' => Some("the line has an invisible character; type it again"),
        '–' | '\u{2212}' => Some("the line has a dash; type a minus as -"),
        '\\' => Some(BACKSLASH),
        _ => None,
    })
}

/// `"maps\town.obj"` is sound TOML, with a tab in it. Only PostgreSQL's pairs may span lines.
pub(super) fn check_escapes(root: &DeTable) -> Result<(), Fault> {
    for (table, entries) in root {
        for (key, value) in entries.get_ref().as_table().into_iter().flatten() {
            let text = value.get_ref().as_str().unwrap_or_default();
            if text.contains(char::is_control) && key.get_ref() != "postgres" {
                let key = format!("{}.{}", table.get_ref(), key.get_ref());
                let problem = format!("this has a control character; {BACKSLASH}");
                return Err(Fault::at(key, problem));
            }
        }
    }
    Ok(())
}

impl From<toml::de::Error> for Fault {
    fn from(error: toml::de::Error) -> Self {
        Self {
            // What the environment sets has no place in the text.
            offset: error
                .span()
                .filter(|span| *span != (0..0))
                .map(|span| span.start),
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

/// Reads `FILE:LINE: KEY: PROBLEM` or `VARIABLE: KEY: PROBLEM`. It never quotes the line, which may
/// hold a secret.
#[derive(Debug)]
pub(crate) struct ConfigError(String);

impl ConfigError {
    pub(super) fn unreadable(path: &Path, error: &io::Error) -> Self {
        Self(format!("cannot read {}: {error}", path.display()))
    }

    /// For a fault that the file alone does not have.
    pub(super) fn overridden(
        path: &Path,
        text: &str,
        mut fault: Fault,
        overrides: &[Override],
    ) -> Self {
        let culprit = overrides
            .iter()
            .rfind(|variable| fault.is_under(variable))
            .or_else(|| {
                let mut inside = overrides.iter().filter(|o| contains(&fault.key, &o.key()));
                inside.next().filter(|_| inside.next().is_none())
            });
        if let Some(Override { variable, .. }) = culprit {
            return Self(format!("{variable}: {}: {}", fault.key, fault.problem));
        }
        let variables = Vec::from_iter(overrides.iter().map(|o| o.variable.as_str()));
        fault.problem += &format!(" (the environment sets {})", variables.join(", "));
        Self::new(path, text, fault)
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

/// Whether `key` is `outer`, or lies inside it.
fn contains(outer: &str, key: &str) -> bool {
    let rest = key.strip_prefix(outer);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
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
