//! Environment variables that stand in for keys of the file.

use std::ffi::{OsStr, OsString};

use toml::Spanned;
use toml::de::{DeArray, DeTable, DeValue};

use super::Fault;

const PREFIX: &str = "MYRIAD_";
const SEPARATOR: &str = "__";

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Step {
    Position(usize),
    Key(String),
}

/// One variable, such as `MYRIAD_RELAY__0__LISTEN`.
#[derive(Debug)]
pub(super) struct Override {
    pub(super) variable: String,
    steps: Vec<Step>,
    value: OsString,
}

/// Kubernetes sets variables such as `MYRIAD_JOIN_PORT`, so only those with two steps count.
pub(crate) fn is_override(name: &OsStr) -> bool {
    let name = name.to_str().and_then(|name| name.strip_prefix(PREFIX));
    name.is_some_and(|name| name.contains(SEPARATOR))
}

/// The overrides among `variables`, in an order in which lists grow one entry at a time.
pub(super) fn among(variables: impl IntoIterator<Item = (OsString, OsString)>) -> Vec<Override> {
    let step = |word: &str| match word.parse() {
        Ok(position) => Step::Position(position),
        Err(_) => Step::Key(word.to_ascii_lowercase()),
    };
    let variables = variables.into_iter().filter(|(name, _)| is_override(name));
    let mut overrides = Vec::from_iter(variables.map(|(name, value)| {
        let variable = name.to_string_lossy().into_owned();
        Override {
            steps: variable[PREFIX.len()..]
                .split(SEPARATOR)
                .map(step)
                .collect(),
            variable,
            value,
        }
    }));
    overrides.sort_by(|a, b| a.steps.cmp(&b.steps));
    overrides
}

fn nowhere<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}

impl Override {
    /// The key, as errors spell it: `relay[0].listen`.
    pub(super) fn key(&self) -> String {
        let steps = self.steps.iter().map(|step| match step {
            Step::Position(position) => format!("[{position}]"),
            Step::Key(key) => format!(".{key}"),
        });
        String::from_iter(steps).trim_start_matches('.').to_owned()
    }

    /// Puts the value in the parsed file. An empty one takes the key out.
    pub(super) fn apply<'a>(&'a self, root: &mut DeValue<'a>) -> Result<(), Fault> {
        let text = self.value.to_str();
        let text = text.ok_or_else(|| Fault::at(self.key(), "the value is not UTF-8"))?;
        let value = DeValue::parse(text).map_or(DeValue::String(text.into()), Spanned::into_inner);
        let value = (!text.is_empty()).then_some(value);
        set(root, &self.steps, value).map_err(|problem| Fault::at(self.key(), problem))
    }
}

fn set<'a>(
    place: &mut DeValue<'a>,
    steps: &'a [Step],
    value: Option<DeValue<'a>>,
) -> Result<(), String> {
    let Some((step, rest)) = steps.split_first() else {
        *place = value.ok_or("an entry of a list cannot be empty; set the whole list")?;
        return Ok(());
    };
    let empty = || match rest.first() {
        Some(Step::Position(_)) => nowhere(DeValue::Array(DeArray::new())),
        _ => nowhere(DeValue::Table(DeTable::new())),
    };
    let inner = match (place, step) {
        (DeValue::Table(table), Step::Key(key)) => {
            if value.is_none() && (rest.is_empty() || !table.contains_key(key.as_str())) {
                table.remove(key.as_str());
                return Ok(());
            }
            table.entry(nowhere(key.into())).or_insert_with(empty)
        }
        (DeValue::Array(list), &Step::Position(position)) => {
            let length = list.len();
            if position == length {
                list.push(empty());
            }
            let gap = || format!("positions count from 0, and the next free one is {length}");
            list.get_mut(position).ok_or_else(gap)?
        }
        (DeValue::Array(_), Step::Key(key)) => {
            return Err(format!(
                "a position must come before `{key}`, as in RELAY__0__LISTEN"
            ));
        }
        (_, Step::Key(key)) => return Err(format!("what comes before `{key}` is not a table")),
        (_, Step::Position(at)) => return Err(format!("what comes before `{at}` is not a list")),
    };
    set(inner.get_mut(), rest, value)
}
