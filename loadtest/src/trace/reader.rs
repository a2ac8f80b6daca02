//! Reads a recording from CSV.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use myriad_proto::WorldTime;

use super::{Sample, Trace};
use crate::table::{Column, METRES, Row, RowError, Table};

const DEGREES: &[&str] = &["deg", "degrees"];

#[rustfmt::skip]
const COLUMNS: [Column; 7] = [
    Column { name: "t_ms", units: Some(&["ms"]) },
    Column { name: "player", units: None },
    Column { name: "x", units: Some(METRES) },
    Column { name: "y", units: Some(METRES) },
    Column { name: "z", units: Some(METRES) },
    Column { name: "yaw", units: Some(DEGREES) },
    Column { name: "pitch", units: Some(DEGREES) },
];

/// The largest time, either side of zero: Unix time in milliseconds is well inside it.
const MAX_MILLIS: f64 = 1e15;

/// Why a file is not a recording.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TraceError {
    /// The file cannot be read.
    #[error("cannot read the trace {}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong.
        cause: std::io::Error,
    },
    /// No line names all the columns.
    #[error(
        "the trace has no column {}; it needs a header line with {}, in metres and degrees",
        missing.join(", "),
        COLUMNS.map(|column| column.name).join(",")
    )]
    Header {
        /// The columns that the likeliest line lacks.
        missing: Vec<&'static str>,
    },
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

impl Trace {
    /// Reads a CSV file with the columns `t_ms`, `player`, `x`, `y`, `z`, `yaw` and `pitch`, in
    /// metres and degrees. Columns and rows may come in any order, and other columns are ignored.
    pub fn load(path: &Path) -> Result<Self, TraceError> {
        let bytes = std::fs::read(path).map_err(|cause| TraceError::File {
            path: path.into(),
            cause,
        })?;
        Self::parse(&encoding_rs::UTF_8.decode(&bytes).0)
    }

    pub(super) fn parse(text: &str) -> Result<Self, TraceError> {
        let table = Table::with_header(text, &COLUMNS);
        let table = table.map_err(|missing| TraceError::Header { missing })?;
        let mut people = BTreeMap::<String, Vec<Sample>>::new();
        let read = table.read(|row| {
            let person = people.entry(player_in(&row)?.to_owned()).or_default();
            person.push(sample_in(&row)?);
            Ok(())
        });
        read.map_err(|RowError { line, problem }| TraceError::Row { line, problem })?;
        let start = people.values().flatten().map(|sample| sample.time.0).min();
        for sample in people.values_mut().flatten() {
            sample.time.0 -= start.unwrap_or(0);
        }
        Self::new(people.into_values().collect()).ok_or(TraceError::TooShort)
    }
}

/// Names that lost their letters in decoding could no longer tell people apart.
fn player_in<'a>(row: &'a Row) -> Result<&'a str, String> {
    match row.text(1)? {
        name if name.contains(char::REPLACEMENT_CHARACTER) => {
            Err("`player` is not UTF-8 text; save the file as UTF-8".into())
        }
        name => Ok(name),
    }
}

fn sample_in(row: &Row) -> Result<Sample, String> {
    let number = |column| match row.number(column)? {
        number if number.abs() <= MAX_MILLIS => Ok(number),
        _ => Err(format!("`{}` is over {MAX_MILLIS:e}", COLUMNS[column].name)),
    };
    let micros = (number(0)? * 1000.0).round() as i64 + (MAX_MILLIS * 1000.0) as i64;
    let recorded = [number(2)?, number(3)?, number(4)?, number(5)?, number(6)?];
    Sample::new(WorldTime(micros as u64), recorded)
        .ok_or_else(|| "positions are in metres, within 1,000 km of zero".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "t_ms,player,x,y,z,yaw,pitch\n0,7,1.5,0,2,90,-5\n40,7,1.75,0,2,91,-5\n";

    /// With a further column, which only the first row fills.
    fn noted(note: &str) -> String {
        let text = CLEAN.replace("pitch", "pitch,note");
        text.replacen("-5\n", &format!("-5,{note}\n"), 1)
    }

    fn load(bytes: impl AsRef<[u8]>) -> Result<Trace, TraceError> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Trace::load(file.path())
    }

    #[test]
    fn every_way_to_save_a_trace_reads_as_the_clean_file_does() {
        let clean = load(CLEAN).unwrap();
        assert_eq!(clean.people[0][1].recorded, [1.75, 0.0, 2.0, 91.0, -5.0]);
        let header = |header| CLEAN.replace("t_ms,player,x,y,z,yaw,pitch", header);
        let tabs = CLEAN.replace(',', "\t");
        let unicode_text = format!("\u{feff}{}", tabs.replace('.', ","));
        let copies: [Vec<u8>; _] = [
            "\u{feff}Match 3\r\n\r\nPlayer; T_MS;note;X;Y;Z;Yaw;Pitch\r\n\
             7;1040;\"a;b\";1,75;0;2;91;-5\r\n;;;;;;;\r\n7;1000;;1,5;0;2;90;-5\r\n"
                .into(),
            Vec::from_iter(unicode_text.encode_utf16().flat_map(u16::to_le_bytes)),
            [b"Caf\xe9 match\n", CLEAN.as_bytes()].concat(),
            CLEAN
                .replace("1.5", "\"1,5\"")
                .replace("1.75", "\"1,75\"")
                .into(),
            CLEAN.replace('-', "\u{2212}").into(),
            CLEAN.replace('\n', "\r").into(),
            noted("\"two lines,\nof 6, 7\"").into(),
            format!("# {}", CLEAN.replace(',', "   ")).into(),
            format!("{CLEAN}#80,7,9,9,9,9,9\n\u{feff}{CLEAN}").into(),
            header("T (ms),Player,x [m],y_m,z,yaw °,Pitch (deg)").into(),
            header("t_ms,player,x,y,z,yaw,pitch\nms,-,m,m,m,°,°").into(),
            "player,t_ms,x,y,z,yaw,pitch\n#1,0,1.5,0,2,90,-5\n#1,40,1.75,0,2,91,-5".into(),
        ];
        for copy in copies {
            let read = load(&copy).map_err(|error| error.to_string());
            assert_eq!(read.as_ref(), Ok(&clean), "{}", copy.escape_ascii());
        }
    }

    #[test]
    fn a_bad_file_names_its_line_and_its_cause() {
        let grouped = "t_ms;player;x;y;z;yaw;pitch\n1.022;7;1,5;0;2;90;-5";
        for (text, cause) in [
            (
                CLEAN.replace("1.75", "NaN").replace('\n', "\r\n"),
                "line 3 of the trace: `x` must be a plain number such as 12.5, not `NaN`",
            ),
            (
                CLEAN.replace(",90,-5", ",90"),
                "line 2 of the trace: `pitch` is missing",
            ),
            (CLEAN.replace("yaw", "heading"), "no column yaw; it needs"),
            (CLEAN.replace(",x,", ",x (cm),"), "no column x; it needs"),
            (
                CLEAN.replace("pitch", "pitch\nms,,cm,cm,cm,,"),
                "line 2 of the trace",
            ),
            (
                CLEAN.replace("pitch", "pitch,X"),
                "two columns are called `x`",
            ),
            (
                CLEAN.replace('.', ","),
                "line 2 of the trace: `-5` lies beyond",
            ),
            (CLEAN.replace("40,", "\"1,040\","), "not `1,040`"),
            (CLEAN.replace("40,", "#REF!,"), "not `#REF!`"),
            (CLEAN.replace("40,", "4e18,"), "`t_ms` is over 1e15"),
            (CLEAN.replace(",7,", ",\u{fffd},"), "save the file as UTF-8"),
            (format!("{CLEAN}-,-,-,-,-,-,-"), "line 4 of the trace"),
            (
                noted("\"6 feet tall"),
                "line 2 of the trace: a quote is not closed",
            ),
            (grouped.into(), "without thousands separators"),
            (CLEAN.replace("40,", "0,"), "two different times"),
        ] {
            let message = load(&text).unwrap_err().to_string();
            assert!(message.contains(cause), "{message:?} lacks {cause:?}");
        }
    }
}
