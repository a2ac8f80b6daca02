//! Tables of numbers in CSV, as spreadsheets and scripts save them: traces, and the command line's rays.

use csv::StringRecord;

/// The header shows which of these separates the cells.
const SEPARATORS: [u8; 5] = *b",;\t| ";

/// How many rows of titles and comments may come before the header.
const MAX_TITLE_ROWS: usize = 50;

/// The ways to write the unit of a length.
pub const METRES: &[&str] = &["m", "metres", "meters"];

/// A column that a table must have.
#[derive(Clone, Copy, Debug)]
pub struct Column {
    /// Case, spaces and punctuation may differ in a header.
    pub name: &'static str,
    /// What a header may give as its unit, after the name or in a row below. `None` for text.
    pub units: Option<&'static [&'static str]>,
}

/// A row that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct RowError {
    /// Counted from one.
    pub line: u64,
    /// What is wrong with it.
    pub problem: String,
}

/// Text whose layout is known.
#[derive(Debug)]
pub struct Table<'a> {
    text: &'a str,
    columns: &'a [Column],
    separator: u8,
    /// The place in a row of each of `columns`.
    places: Vec<usize>,
    /// The header, and how many rows come before it.
    header: Option<(StringRecord, usize)>,
}

/// One row of data. Cells are named by their place in the columns that were asked for.
#[derive(Debug)]
pub struct Row<'a> {
    table: &'a Table<'a>,
    cells: &'a StringRecord,
    has_decimal_commas: bool,
}

impl<'a> Table<'a> {
    /// Finds the header, or else returns the names that the likeliest row lacks.
    pub fn with_header(text: &'a str, columns: &'a [Column]) -> Result<Self, Vec<&'static str>> {
        let mut fewest = Vec::from_iter(columns.iter().map(|column| column.name));
        for separator in SEPARATORS {
            let top = records(text, separator).take(MAX_TITLE_ROWS);
            let above_data = top.take_while(|row| numbers_in(row) < columns.len());
            for (index, row) in above_data.enumerate() {
                let (mut places, mut missing) = (Vec::new(), Vec::new());
                for column in columns {
                    match row.iter().position(|cell| column.is_named(cell)) {
                        Some(place) => places.push(place),
                        None => missing.push(column.name),
                    }
                }
                if missing.is_empty() {
                    return Ok(Self {
                        text,
                        columns,
                        separator,
                        places,
                        header: Some((row, index)),
                    });
                }
                fewest = std::cmp::min_by_key(fewest, missing, Vec::len);
            }
        }
        Err(fewest)
    }

    /// A table whose first columns are `columns`.
    pub fn without_header(text: &'a str, columns: &'a [Column]) -> Self {
        let splits = |&separator: &u8| {
            let mut top = records(text, separator).take(MAX_TITLE_ROWS);
            top.any(|row| numbers_in(&row) >= columns.len())
        };
        // Decimal commas split a row too, so the comma is the last resort.
        let separator = SEPARATORS.into_iter().rfind(splits).unwrap_or(b',');
        Self {
            text,
            columns,
            separator,
            places: Vec::from_iter(0..columns.len()),
            header: None,
        }
    }

    /// Gives `take` each row of data in turn, until one is refused.
    pub fn read(&self, mut take: impl FnMut(Row) -> Result<(), String>) -> Result<(), RowError> {
        if let Some((header, _)) = &self.header {
            let names = |column: &Column| header.iter().filter(|c| column.is_named(c)).count();
            if let Some(Column { name, .. }) = self.columns.iter().find(|c| names(c) > 1) {
                return Err(self.error(header, format!("two columns are called `{name}`")));
            }
        }
        self.check_quotes()?;
        let has_decimal_commas = self.data().any(|row| self.shows_decimal_comma(&row));
        self.data().try_for_each(|cells| {
            let row = Row {
                table: self,
                cells: &cells,
                has_decimal_commas,
            };
            let taken = self.check_width(&cells).and_then(|()| take(row));
            taken.map_err(|problem| self.error(&cells, problem))
        })
    }

    fn data(&self) -> impl Iterator<Item = StringRecord> {
        let above = self.header.as_ref().map_or(0, |(_, above)| above + 1);
        let mut rows = records(self.text, self.separator).skip(above).peekable();
        rows.next_if(|row| self.header.is_some() && self.gives_units(row));
        rows.filter(|row| {
            !(row.iter().all(str::is_empty) || self.is_comment(row) || self.repeats_header(row))
        })
    }

    fn cells<'r>(&self, row: &'r StringRecord) -> impl Iterator<Item = (&Column, &'r str)> {
        let cells = self.places.iter().map(|&at| row.get(at).unwrap_or(""));
        self.columns.iter().zip(cells)
    }

    /// A full row is data if its `#` begins a name, or a spreadsheet's `#N/A` or `####`.
    fn is_comment(&self, row: &StringRecord) -> bool {
        let Some(rest) = row[0].strip_prefix('#') else {
            return false;
        };
        let first = self.columns.iter().zip(&self.places).find(|c| *c.1 == 0);
        let is_data = match first {
            Some((Column { units: Some(_), .. }, _)) => {
                rest.starts_with(|next: char| next == '#' || next.is_ascii_uppercase())
            }
            _ => !rest.starts_with(' '),
        };
        !is_data || row.len() < self.columns.len()
    }

    /// As where files were joined.
    fn repeats_header(&self, row: &StringRecord) -> bool {
        self.header.is_some() && self.cells(row).all(|(column, cell)| column.is_named(cell))
    }

    /// Whether it holds only the right units, and signs such as `°` and `-`.
    fn gives_units(&self, row: &StringRecord) -> bool {
        self.cells(row).all(|(column, cell)| {
            let (cell, units) = (letters(cell), column.units.unwrap_or(&[]));
            cell.is_empty() || units.contains(&cell.as_str())
        })
    }

    /// `1,200` may be thousands, except among semicolons, which go with decimal commas.
    fn shows_decimal_comma(&self, row: &StringRecord) -> bool {
        let numbers = self.cells(row).filter(|(column, _)| column.units.is_some());
        let mut split = numbers.filter_map(|(_, cell)| cell.rsplit_once(','));
        split.any(|(whole, rest)| {
            let is_group = rest.len() == 3 && !whole.trim_start_matches('-').starts_with('0');
            !rest.contains('.') && (self.separator == b';' || !is_group)
        })
    }

    /// A note may span lines, but one whose quote is left open would hide the rows after it.
    fn check_quotes(&self) -> Result<(), RowError> {
        if !self.text.contains('"') {
            return Ok(());
        }
        let numbers = self.columns.iter().filter(|c| c.units.is_some()).count();
        let hides_row = |cell: &str| {
            let (_, later_lines) = cell.split_once(['\r', '\n']).unwrap_or_default();
            !later_lines.is_empty()
                && records(later_lines, self.separator).any(|row| numbers_in(&row) >= numbers)
        };
        match records(self.text, self.separator).find(|row| row.iter().any(hides_row)) {
            Some(row) => Err(self.error(&row, "a quote is not closed".into())),
            None => Ok(()),
        }
    }

    /// An unquoted comma in a number would shift the cells after it into the wrong columns.
    fn check_width(&self, row: &StringRecord) -> Result<(), String> {
        let width = (self.header.as_ref()).map_or(row.len(), |(header, _)| header.len());
        match row.iter().skip(width).find(|cell| !cell.is_empty()) {
            Some(extra) => Err(format!(
                "`{extra:.40}` lies beyond the header's {width} columns; does a number have a comma?"
            )),
            None => Ok(()),
        }
    }

    /// The reader places a row before the line ends and blank lines that lead up to it.
    fn error(&self, row: &StringRecord, problem: String) -> RowError {
        let from = row.position().map_or(0, |at| at.byte() as usize);
        let rest = self.text[from..].trim_start_matches(['\r', '\n']);
        let before = self.text[..self.text.len() - rest.len()].replace("\r\n", "\n");
        let line = before.matches(['\r', '\n']).count() as u64 + 1;
        RowError { line, problem }
    }
}

impl Row<'_> {
    /// A cell that is not empty.
    pub fn text(&self, column: usize) -> Result<&str, String> {
        let cell = self.cells.get(self.table.places[column]);
        let cell = cell.filter(|cell| !cell.is_empty());
        cell.ok_or_else(|| format!("`{}` is missing", self.table.columns[column].name))
    }

    /// A finite number.
    pub fn number(&self, column: usize) -> Result<f64, String> {
        let (cell, name) = (self.text(column)?, self.table.columns[column].name);
        if self.has_decimal_commas && cell.contains('.') {
            return Err(format!(
                "`{name}` is `{cell:.40}`, but this file's decimals have commas; \
                 save it without thousands separators"
            ));
        }
        parse(cell, self.has_decimal_commas).ok_or_else(|| {
            format!("`{name}` must be a plain number such as 12.5, not `{cell:.40}`")
        })
    }
}

impl Column {
    fn is_named(&self, cell: &str) -> bool {
        let (cell, units) = (letters(cell), self.units.unwrap_or(&[]));
        let rest = cell.strip_prefix(&letters(self.name));
        rest.is_some_and(|rest| rest.is_empty() || units.contains(&rest))
    }
}

fn letters(text: &str) -> String {
    let letters = text.chars().filter(|letter| letter.is_alphanumeric());
    letters.flat_map(char::to_lowercase).collect()
}

/// Swedish, Norwegian and Finnish settings write a minus as U+2212.
fn parse(cell: &str, has_decimal_comma: bool) -> Option<f64> {
    let mark = if has_decimal_comma { "." } else { "," };
    let respelled = || cell.replace('\u{2212}', "-").replace(',', mark).parse();
    let number: f64 = cell.parse().or_else(|_| respelled()).ok()?;
    number.is_finite().then_some(number)
}

fn numbers_in(row: &StringRecord) -> usize {
    let is_number = |cell: &&str| !cell.ends_with(',') && parse(cell, true).is_some();
    row.iter().filter(is_number).count()
}

/// Reading can't fail: the text is in memory and valid, and rows may have any length.
fn records(text: &str, separator: u8) -> impl Iterator<Item = StringRecord> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    // Spaces may pad as well as separate, and NumPy sets a `#` before its header.
    let is_cell = |cell: &&str| !cell.is_empty();
    let rows = reader.into_records().flatten();
    rows.filter_map(move |row| {
        if separator != b' ' {
            return Some(row);
        }
        let mut cells = StringRecord::new();
        let mut words = row.iter().filter(is_cell).map(str::to_owned);
        let first = words.next()?;
        cells.push_field(&match first.as_str() {
            "#" => format!("# {}", words.next().unwrap_or_default()),
            _ => first,
        });
        cells.extend(words);
        cells.set_position(row.position().cloned());
        Some(cells)
    })
}
