//! Reads a recording from CSV.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use myriad_proto::WorldTime;

use super::{Sample, Trace};

const COLUMNS: [&str; 7] = ["t_ms", "player", "x", "y", "z", "yaw", "pitch"];

/// Spreadsheets separate cells with any of these, and the header shows which.
const SEPARATORS: [u8; 4] = *b",;\t|";

/// How many lines of titles and comments may come before the header.
const MAX_TITLE_LINES: usize = 50;

/// The largest time, either side of zero: Unix time in milliseconds is well inside it.
const MAX_MILLIS: f64 = 1e15;

/// Why a file is not a recording.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// The file cannot be read as text.
    #[error("cannot read the trace {} as UTF-8 text: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// No line names all the columns.
    #[error("a trace needs a header line with the columns {}", COLUMNS.join(","))]
    Header,
    /// A row that is not a sample.
    #[error("line {line} of the trace: {problem}")]
    Row {
        /// Counted from one.
        line: u64,
        /// What is wrong with it.
        problem: String,
    },
    /// Too few rows to show movement.
    #[error("a trace needs rows at two different times for at least one player")]
    TooShort,
}

fn reader(text: &str, separator: u8) -> csv::Reader<&[u8]> {
    let mut builder = csv::ReaderBuilder::new();
    builder
        .delimiter(separator)
        .has_headers(false)
        .flexible(true);
    builder.trim(csv::Trim::All).from_reader(text.as_bytes())
}

/// Where each of [`COLUMNS`] is, if this row is the header.
fn columns_in(row: &csv::StringRecord) -> Option<Vec<usize>> {
    let place = |name| row.iter().position(|cell| cell.eq_ignore_ascii_case(name));
    COLUMNS.into_iter().map(place).collect()
}

impl Trace {
    /// Reads a CSV file with the columns `t_ms`, `player`, `x`, `y`, `z`, `yaw` and `pitch`, in
    /// metres and degrees. Columns and rows may come in any order, and other columns are ignored.
    pub fn load(path: &Path) -> Result<Self, TraceError> {
        let text = std::fs::read_to_string(path).map_err(|cause| TraceError::File {
            path: path.into(),
            cause,
        })?;
        Self::parse(&text)
    }

    pub(super) fn parse(text: &str) -> Result<Self, TraceError> {
        let after_header = |separator| {
            let mut rows = reader(text, separator).into_records();
            let mut titles = rows.by_ref().take(MAX_TITLE_LINES).flatten();
            Some((separator, titles.find_map(|row| columns_in(&row))?, rows))
        };
        let found = SEPARATORS.into_iter().find_map(after_header);
        let (separator, columns, rows) = found.ok_or(TraceError::Header)?;
        let mut people = BTreeMap::<String, Vec<Sample>>::new();
        // Text in memory, with rows of any length, has no CSV errors.
        let rows: Vec<_> = rows.flatten().collect();
        let has_comma = |row: &csv::StringRecord| {
            let mut numbers = columns[2..].iter().filter_map(|&column| row.get(column));
            numbers.any(|cell| cell.contains(','))
        };
        let decimal_comma = separator == b';' && rows.iter().any(has_comma);
        for row in rows {
            let is_comment =
                row.get(0).is_some_and(|cell| cell.starts_with('#')) && columns[1] != 0;
            if is_comment
                || row.iter().all(str::is_empty)
                || columns_in(&row).as_ref() == Some(&columns)
            {
                continue;
            }
            let sample =
                sample_in(&row, &columns, decimal_comma).map_err(|problem| TraceError::Row {
                    line: row.position().map_or(0, csv::Position::line),
                    problem,
                })?;
            people
                .entry(row[columns[1]].into())
                .or_default()
                .push(sample);
        }
        let start = people.values().flatten().map(|sample| sample.time.0).min();
        for sample in people.values_mut().flatten() {
            sample.time.0 -= start.unwrap_or(0);
        }
        Self::new(people.into_values().collect()).ok_or(TraceError::TooShort)
    }
}

fn sample_in(
    row: &csv::StringRecord,
    columns: &[usize],
    decimal_comma: bool,
) -> Result<Sample, String> {
    let cell = |column: usize| {
        let cell = row.get(columns[column]).filter(|cell| !cell.is_empty());
        cell.ok_or_else(|| format!("`{}` is missing", COLUMNS[column]))
    };
    let number = |column: usize| {
        let text = cell(column)?;
        if decimal_comma && text.contains('.') {
            return Err(format!(
                "`{text}` has a point, but this file's decimals have commas; save it without thousands separators"
            ));
        }
        let parsed = match decimal_comma {
            true => text.replace(',', ".").parse::<f64>(),
            false => text.parse(),
        };
        let finite = parsed.ok().filter(|number| number.abs() <= MAX_MILLIS);
        finite.ok_or_else(|| {
            format!(
                "`{}` must be a plain number such as 12.5, not `{text}`",
                COLUMNS[column]
            )
        })
    };
    cell(1)?;
    let micros = (number(0)? * 1000.0).round() as i64 + (MAX_MILLIS * 1000.0) as i64;
    let recorded = [number(2)?, number(3)?, number(4)?, number(5)?, number(6)?];
    Sample::new(WorldTime(micros as u64), recorded)
        .ok_or_else(|| "positions are in metres, within 1,000 km of zero".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "t_ms,player,x,y,z,yaw,pitch\n0,7,1.5,0,2,90,-5\n40,7,1.75,0,2,91,-5\n";

    #[test]
    fn a_spreadsheets_copy_reads_as_the_clean_file_does() {
        let saved = "\u{feff}Match 3\r\n\r\nPlayer; T_MS;note;X;Y;Z;Yaw;Pitch\r\n\
            7;1040;\"a;b\";1,75;0;2;91;-5\r\n;;;;;;;\r\n7;1000;;1,5;0;2;90;-5\r\n";
        let clean = Trace::parse(CLEAN).unwrap();
        assert_eq!(clean.people[0][1].recorded, [1.75, 0.0, 2.0, 91.0, -5.0]);
        assert_eq!(Trace::parse(saved).unwrap(), clean);
    }

    #[test]
    fn a_bad_file_names_its_line_and_its_cause() {
        let error = |text: &str| Trace::parse(text).unwrap_err().to_string();
        assert_eq!(
            error(&CLEAN.replace("1.75", "NaN")),
            "line 3 of the trace: `x` must be a plain number such as 12.5, not `NaN`"
        );
        assert_eq!(
            error(&CLEAN.replace(",90,-5", ",90")),
            "line 2 of the trace: `pitch` is missing"
        );
        assert!(error(&CLEAN.replace("yaw", "heading")).contains("t_ms,player,x,y,z,yaw,pitch"));
        let grouped = "t_ms;player;x;y;z;yaw;pitch\n1.022;7;1,5;0;2;90;-5";
        assert!(error(grouped).contains("without thousands separators"));
        assert!(error(&CLEAN.replace("40,", "0,")).contains("two different times"));
    }
}
