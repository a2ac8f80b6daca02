//! A CSV file of rays.

use anyhow::{Context, Result, bail, ensure};
use csv::StringRecord;
use myriad_proto::glam::DVec3;

const COLUMNS: [&str; 6] = ["ox", "oy", "oz", "dx", "dy", "dz"];

/// A header is looked for in this many rows, below any title.
const HEADER_ROWS: usize = 20;

#[derive(Debug, PartialEq)]
pub(super) struct Ray {
    pub origin: DVec3,
    /// Its longest component is ±1, so that its length neither overflows nor vanishes.
    pub direction: DVec3,
}

/// Where a table keeps its numbers.
struct Layout {
    delimiter: u8,
    /// The rows before the first ray: a title and the header.
    skipped: usize,
    /// The place in a row of each of [`COLUMNS`].
    columns: [usize; 6],
    /// How many columns the header has.
    width: Option<usize>,
}

/// Every ray, or the first fault. Blank rows and `#` comments are not rays.
pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Ray>> {
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!text.trim().is_empty(), "the file is empty");
    let layout = Layout::of(&text);
    let rows = rows(&text, layout.delimiter).skip(layout.skipped);
    rows.filter(|row| row.iter().any(|cell| !cell.is_empty()) && !is_comment(row))
        .map(|row| {
            let ray = layout.ray(&row);
            ray.with_context(|| format!("line {}", line_of(&row, &text)))
        })
        .collect()
}

/// Reading can't fail: the text is in memory and valid, and rows may have any length.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = StringRecord> {
    csv::ReaderBuilder::new()
        .delimiter(delimiter)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes())
        .into_records()
        .flatten()
}

/// A full row is data even if it starts with `#`, as a spreadsheet's `#N/A` does.
fn is_comment(row: &StringRecord) -> bool {
    row[0].starts_with('#') && row.len() < COLUMNS.len()
}

fn looks_like_a_ray(row: &StringRecord) -> bool {
    let numbers = row.iter().filter(|cell| cell.parse::<f64>().is_ok());
    numbers.count() >= COLUMNS.len()
}

/// The reader places a row before the line ends and blank lines that lead up to it.
fn line_of(row: &StringRecord, text: &str) -> usize {
    let from = row
        .position()
        .map_or(0, |position| position.byte() as usize);
    let start = text.len() - text[from..].trim_start_matches(['\r', '\n']).len();
    let before = text[..start].replace("\r\n", "\n");
    before.matches(['\r', '\n']).count() + 1
}

impl Layout {
    /// The header's layout. With no header, the first six columns are the ray.
    fn of(text: &str) -> Self {
        let delimiters = [b',', b';', b'\t'];
        let by_header = delimiters.into_iter().find_map(|delimiter| {
            let top = rows(text, delimiter).take(HEADER_ROWS);
            let mut above_rays = top.take_while(|row| !looks_like_a_ray(row)).enumerate();
            above_rays.find_map(|(index, row)| {
                named_columns(&row).map(|columns| Self {
                    delimiter,
                    skipped: index + 1,
                    columns,
                    width: Some(row.len()),
                })
            })
        });
        by_header.unwrap_or_else(|| {
            // Decimal commas can split a row six ways too, so the comma is the last resort.
            let splits = |&d: &u8| rows(text, d).take(HEADER_ROWS).any(|row| row.len() >= 6);
            Self {
                delimiter: delimiters.into_iter().rfind(splits).unwrap_or(b','),
                skipped: 0,
                columns: [0, 1, 2, 3, 4, 5],
                width: None,
            }
        })
    }

    fn ray(&self, row: &StringRecord) -> Result<Ray> {
        if let Some(width) = self.width
            && let Some(extra) = row.iter().skip(width).find(|cell| !cell.is_empty())
        {
            bail!("`{extra:.40}` lies beyond the header's {width} columns");
        }
        let mut numbers = [0.0; 6];
        for ((number, name), column) in numbers.iter_mut().zip(COLUMNS).zip(self.columns) {
            let Some(cell) = row.get(column).filter(|cell| !cell.is_empty()) else {
                bail!("{name} is missing; a ray is {}", COLUMNS.join(","));
            };
            *number = self.number(cell).with_context(|| {
                let hint = match self.width {
                    None => "; a header, if there is one, must name ox,oy,oz,dx,dy,dz",
                    Some(_) => "",
                };
                format!("{name} is `{cell:.40}`, not a finite number such as -1234.5{hint}")
            })?;
        }
        let (origin, direction) = (
            DVec3::from_slice(&numbers),
            DVec3::from_slice(&numbers[3..]),
        );
        ensure!(direction != DVec3::ZERO, "the direction is 0,0,0");
        Ok(Ray {
            origin,
            direction: direction / direction.abs().max_element(),
        })
    }

    /// Spreadsheets separate with semicolons where the comma is the decimal mark.
    fn number(&self, cell: &str) -> Option<f64> {
        let number = match self.delimiter {
            b';' => cell.replace(',', ".").parse(),
            _ => cell.parse(),
        };
        number.ok().filter(|number: &f64| number.is_finite())
    }
}

/// Where a header has each of [`COLUMNS`]. NumPy starts its headers with `#`.
fn named_columns(row: &StringRecord) -> Option<[usize; 6]> {
    let names = || row.iter().map(|cell| cell.trim_start_matches(['#', ' ']));
    let found = COLUMNS.map(|column| names().position(|name| name.eq_ignore_ascii_case(column)));
    found
        .iter()
        .all(Option::is_some)
        .then(|| found.map(Option::unwrap_or_default))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_one_ray_gives_that_ray() {
        for text in [
            "1.5,2,3,0,-4,2",
            "1.5,2,3,0,-4e-300,2e-300,99\n",
            "\u{feff}ox,oy,oz,dx,dy,dz,distance\r\n1.5,2,3,0,-4,2,\r\n,,,,,,\r\n",
            "Rays of May\n\n OX, OY, OZ, DX, DY, DZ\n\n\"1.5\", 2, +3, 0, -4, 2,\n# end",
            "id,dx,dy,dz,ox,oy,oz\nfirst,0,-4,2,1.5,2,3\n",
            "# ox,oy,oz,dx,dy,dz\n1.5,2,3,0,-4,2\n",
            "ox\toy\toz\tdx\tdy\tdz\r1.5\t2\t3\t0\t-4\t2\r",
            "1,5;2,0;3,0;0,0;-4,0;2,0\n",
        ] {
            let expected = Ray {
                origin: DVec3::new(1.5, 2.0, 3.0),
                direction: DVec3::new(0.0, -1.0, 0.5),
            };
            assert_eq!(parse(text.as_bytes()).unwrap(), [expected], "{text:?}");
        }
    }

    #[test]
    fn a_bad_row_is_refused_with_its_line_and_value() {
        for (text, cause) in [
            (
                "0,0,0,1,0,0\r\n\r\n0,two,0,1,0,0\r\n",
                "line 3: oy is `two`",
            ),
            ("0,0,0,1,0,0\n#N/A,0,0,1,0,0", "line 2: ox is `#N/A`"),
            ("\n", "the file is empty"),
            ("0,0,0,1,0,NaN", "line 1: dz is `NaN`"),
            ("0,0,0,1,0,0\n0,0,0,1,0\n", "line 2: dz is missing"),
            ("1,2,3,0,-0,0", "line 1: the direction is 0,0,0"),
            ("x,y,z,u,v,w\n0,0,0,1,0,0", "must name ox,oy,oz,dx,dy,dz"),
            ("0,0,0,1,0,0\nox,oy,oz,dx,dy,dz\n", "line 2: ox is `ox`"),
            (
                "ox,oy,oz,dx,dy,dz\n1,5,0,0,1,0,7",
                "line 2: `7` lies beyond",
            ),
        ] {
            let message = format!("{:#}", parse(text.as_bytes()).unwrap_err());
            assert!(message.contains(cause), "{message:?} lacks {cause:?}");
        }
    }
}
