//! Detects a text file's separator and header from its first rows, by heuristics.
//!
//! A file may have title rows, then a header, then data:
//!
//! ```text
//! Sales report;;      a title
//! id;price;day        the header
//! 1;0,25;25.12.2024   data
//! ```
//!
//! The rules rest on telling two kinds of cell apart. A *value* is a number, a date or the like, and
//! a *word* is other text. A word above a column of values is a *label*, which is the sign of a
//! header. So is a date above a column of numbers, and a run of years above other numbers.

use std::path::Path;

use itertools::Itertools;

use super::columns::check_column_count;
use super::dates::parse_likely_year;
use super::value_format::{ValueFormat, is_date};
use crate::error::Result;
use crate::files::text::{BlockReader, Dialect, Syntax};
use crate::files::{Delimiters, has_extension, read_error};

/// How many rows are examined, not counting blank ones.
const SAMPLE_ROWS: usize = 200;

/// Of separators that fit equally well the last one wins, as the least likely to be part of a value.
const SEPARATORS: [u8; 4] = *b",|;\t";

/// What people write among numbers for a missing one. Such a cell is neither a word nor a value.
const PLACEHOLDERS: [&str; 9] = ["", "-", "?", "\\N", "null", "none", "na", "n/a", "nan"];

/// Above at least this many rows, a single label is enough to make a row surely a header.
const ROWS_TO_TRUST_ONE_LABEL: usize = 10;

#[derive(Debug)]
pub struct FileLayout {
    pub separator: u8,
    /// How many records come before the data: titles, blank rows and the header.
    pub records_before_data: u64,
    /// A name for each field, which is empty where the file gives none.
    pub names: Vec<String>,
    /// Why the layout may be wrong, if there is a reason to think so.
    pub doubt: Option<String>,
}

pub fn detect(path: &Path) -> Result<FileLayout> {
    let head = Head::read(path)?;
    let Sample { separator, rows } = best_sample(path, &head)?;
    if rows.is_empty() {
        let cause = if head.is_whole_file {
            "it is empty"
        } else {
            "its first row is too long, or has an unclosed quote"
        };
        return Err(read_error(path, cause));
    }

    let layout = match find_header(&rows) {
        Some(header) => {
            refuse_second_header(path, &rows[header + 1..])?;
            FileLayout {
                separator,
                records_before_data: rows[header].record + 1,
                names: rows[header].cells.clone(),
                doubt: None,
            }
        }
        None => FileLayout {
            separator,
            records_before_data: rows[0].record,
            names: vec![String::new(); rows[0].cells.len()],
            doubt: doubt_about_first_row(&rows),
        },
    };

    // Invalid bytes were read as U+FFFD, and NULs are what UTF-16 with no byte order mark looks like.
    let is_misencoded = |name: &String| name.contains([char::REPLACEMENT_CHARACTER, '\0']);
    if layout.names.iter().any(is_misencoded) {
        let cause =
            "its header is not UTF-8: save the file as UTF-8, or use LOAD DATA with CHARACTER SET";
        return Err(read_error(path, cause));
    }
    check_column_count(path, layout.names.len())?;
    Ok(layout)
}

/// The start of a file.
struct Head {
    text: Vec<u8>,
    is_whole_file: bool,
}

/// The first rows of a file, as one separator splits them.
struct Sample {
    separator: u8,
    rows: Vec<Row>,
}

impl Head {
    fn read(path: &Path) -> Result<Self> {
        let mut reader = BlockReader::open(path, &Delimiters::default())?;
        let text = reader.read_head()?.to_vec();
        let is_whole_file = reader.reached_end();
        Ok(Self {
            text,
            is_whole_file,
        })
    }

    fn sample(&self, separator: u8) -> Result<Sample> {
        // The number of fields is not known yet, and scanning CSV does not need it.
        let syntax = Syntax::new(&Delimiters::csv(separator), Dialect::Csv, 0, &self.text)?;
        let mut rows = Vec::new();
        let mut record = 0;
        let mut next_start = Some(0);
        while rows.len() < SAMPLE_ROWS
            && let Some(start) = next_start
        {
            let mut cells = Vec::new();
            let mut value = Vec::new();
            next_start = syntax.scan_record(&self.text, start, |field| {
                value.clear();
                syntax.unescape(&field, &self.text, &mut value);
                cells.push(String::from_utf8_lossy(&value).trim().to_owned());
            });

            // Leave out blank rows, and a last row that may go on beyond the head.
            let row = Row { record, cells };
            let is_complete = self.is_whole_file || next_start.is_some();
            if row.filled_cells() > 0 && is_complete {
                rows.push(row);
            }
            record += 1;
        }
        Ok(Sample { separator, rows })
    }
}

/// Splits the head with the separator that gives the most rows of one width, of at least two cells.
/// If none does, the file has a single column, and its extension chooses the separator.
fn best_sample(path: &Path, head: &Head) -> Result<Sample> {
    let is_tsv = has_extension(path, &["tsv", "tab"]);
    let mut best = head.sample(if is_tsv { b'\t' } else { b',' })?;
    let mut best_row_count = 1;
    for separator in SEPARATORS {
        let sample = head.sample(separator)?;
        let commonest = commonest_width(&sample.rows);
        if commonest.width >= 2 && commonest.row_count >= best_row_count {
            best = sample;
            best_row_count = commonest.row_count;
        }
    }
    Ok(best)
}

/// A number of cells, and how many rows have it.
#[derive(Default)]
struct WidthFrequency {
    width: usize,
    row_count: usize,
}

/// Finds the commonest number of cells in a row. The greater width wins a tie.
fn commonest_width(rows: &[Row]) -> WidthFrequency {
    let row_counts = rows.iter().map(|row| row.cells.len()).counts();
    row_counts
        .into_iter()
        .map(|(width, row_count)| WidthFrequency { width, row_count })
        .max_by_key(|frequency| (frequency.row_count, frequency.width))
        .unwrap_or_default()
}

/// Finds the position of the header among `rows`, which must not be empty.
fn find_header(rows: &[Row]) -> Option<usize> {
    if let Some(header) = find_header_below_titles(rows) {
        return Some(header);
    }
    let first_is_header = !rows[0].has_values() || has_labels(rows, 0);
    first_is_header.then_some(0)
}

/// Finds the position of the header, if there are rows above it that can only be titles.
///
/// In any doubt it returns `None`. Those rows are then read as a header and data, where a row of the
/// wrong width is an error, so no row is ever dropped silently.
fn find_header_below_titles(rows: &[Row]) -> Option<usize> {
    // Measure the table. Its rows have `width` cells, of which the last few may always be empty.
    let width = commonest_width(rows).width;
    let table_rows = rows.iter().filter(|row| row.cells.len() == width);
    let used_width = table_rows.map(Row::used_width).max()?;

    // The header is the first row that is as wide as the table. But a title can be that wide by
    // chance. So the second such row wins if it looks like a header, and either follows a blank row
    // or is below a row that has values.
    let spans_table = |row: &Row| row.used_width() == used_width && row.cells.len() <= width;
    let mut spanning = rows.iter().positions(spans_table);
    let mut header = spanning.next()?;
    if let Some(second) = spanning.next()
        && !rows[second].has_values()
        && has_labels(rows, second)
        && (follows_blank_row(rows, second) || rows[header].has_values())
    {
        header = second;
    }

    // A row that has several cells and starts with a value may be data, so it is no title.
    let titles = &rows[..header];
    let may_be_data = |title: &Row| title.filled_cells() != 1 && is_value(&title.cells[0]);
    if titles.is_empty() || titles.iter().any(may_be_data) {
        return None;
    }
    if has_labels(rows, header) {
        return Some(header);
    }

    // With no label to go by, as in a table of only text, the titles must be obvious by their shape.
    let are_single_cells = titles.iter().all(|title| title.filled_cells() == 1);
    let are_padded = titles.iter().all(|title| title.cells.len() == width);
    let are_obvious = follows_blank_row(rows, header)
        || (are_single_cells && (used_width > 2 || titles.len() > 1 || are_padded));
    (are_obvious && !rows[header].has_values()).then_some(header)
}

/// Refuses a file in which the row after the header is surely a header too.
fn refuse_second_header(path: &Path, after_header: &[Row]) -> Result<()> {
    if let [next, below @ ..] = after_header
        && next.is_surely_header(below)
    {
        let cause = format!(
            "its row {} looks like a header, and so does the one above: remove one, or use LOAD DATA with IGNORE n LINES",
            next.record + 1
        );
        return Err(read_error(path, cause));
    }
    Ok(())
}

/// Whether the row at `position` has a label for the rows below it.
fn has_labels(rows: &[Row], position: usize) -> bool {
    let row = &rows[position];
    let below = &rows[position + 1..];
    row.count_labels(below) > 0 || row.has_date_label(below) || is_run(&row.year_labels(below))
}

/// Whether there are several `years`, and they count up or down by one.
fn is_run(years: &[i64]) -> bool {
    let steps = years.iter().tuple_windows().map(|(year, next)| next - year);
    matches!(steps.dedup().collect_vec()[..], [1 | -1])
}

/// Words the doubt about a first row that is taken for data, but could be a header of years.
fn doubt_about_first_row(rows: &[Row]) -> Option<String> {
    let year = *rows[0].year_labels(&rows[1..]).first()?;
    Some(format!(
        "the first row is read as data, though its {year} could be a year that names a column. \
         If the row is a header, give that column a name with a letter in it"
    ))
}

/// Whether `column` has some value in these rows, and no word, and all its values pass `test`.
fn has_only_values(rows: &[Row], column: usize, test: impl Fn(&str) -> bool) -> bool {
    let cells = rows.iter().filter_map(|row| row.cells.get(column));
    let mut filled = cells.filter(|cell| !is_placeholder(cell)).peekable();
    filled.peek().is_some() && filled.all(|cell| is_value(cell) && test(cell))
}

/// Whether the file has a blank row just above the row at `position`, which must not be the first.
fn follows_blank_row(rows: &[Row], position: usize) -> bool {
    rows[position].record > rows[position - 1].record + 1
}

/// A row that is not blank.
struct Row {
    /// The row's number among all records, blank ones included, counting from 0.
    record: u64,
    /// The text of each field, unquoted and trimmed.
    cells: Vec<String>,
}

impl Row {
    fn filled_cells(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells up to the last one that is filled.
    fn used_width(&self) -> usize {
        let last_filled = self.cells.iter().rposition(|cell| !cell.is_empty());
        last_filled.map_or(0, |position| position + 1)
    }

    fn has_values(&self) -> bool {
        self.cells.iter().any(|cell| is_value(cell))
    }

    /// Counts the cells that are a word above some values and no other word.
    fn count_labels(&self, below: &[Row]) -> usize {
        let cells = self.cells.iter().enumerate();
        cells
            .filter(|(column, cell)| is_word(cell) && has_only_values(below, *column, |_| true))
            .count()
    }

    /// Whether some cell is a date above values that are not dates.
    fn has_date_label(&self, below: &[Row]) -> bool {
        let mut cells = self.cells.iter().enumerate();
        cells.any(|(column, cell)| {
            is_date(cell) && has_only_values(below, column, |cell| !is_date(cell))
        })
    }

    /// Lists the row's values if each is a year above values that are not years, and otherwise nothing.
    fn year_labels(&self, below: &[Row]) -> Vec<i64> {
        let year_of = |cell: &str| parse_likely_year(cell.as_bytes());
        let mut years = Vec::new();
        for (column, cell) in self.cells.iter().enumerate() {
            if !is_value(cell) {
                continue;
            }
            match year_of(cell) {
                Some(year) if has_only_values(below, column, |cell| year_of(cell).is_none()) => {
                    years.push(year)
                }
                _ => return Vec::new(),
            }
        }
        years
    }

    /// Whether the row has too many labels to be a row of data with a word in place of a number.
    fn is_surely_header(&self, below: &[Row]) -> bool {
        let needed = if below.len() >= ROWS_TO_TRUST_ONE_LABEL {
            1
        } else {
            self.filled_cells().min(2)
        };
        !self.has_values() && self.count_labels(below) >= needed
    }
}

/// Whether a cell is a number, a date or the like. Digits with a leading zero count too: a column of
/// them is text, but they are no more a name than a number is.
fn is_value(cell: &str) -> bool {
    let is_digits = !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
    let is_read_by = |format: &ValueFormat| format.summarize(cell.as_bytes()).is_some();
    is_digits || ValueFormat::ALL.iter().any(is_read_by)
}

fn is_word(cell: &str) -> bool {
    !is_placeholder(cell) && !is_value(cell)
}

fn is_placeholder(cell: &str) -> bool {
    PLACEHOLDERS
        .iter()
        .any(|placeholder| cell.eq_ignore_ascii_case(placeholder))
}
