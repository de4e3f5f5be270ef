//! Working out a text file's separator and header from its first rows.

use std::path::Path;

use itertools::Itertools;

use super::spelling;
use crate::error::Result;
use crate::files::text::{Blocks, Dialect, Syntax};
use crate::files::{Delimiters, has_extension, unreadable};

const SAMPLE_ROWS: usize = 200;

/// Of separators that fit equally well the last wins, as the least likely to be part of a value.
const SEPARATORS: [u8; 4] = *b",|;\t";

/// What people write among numbers for a missing one. It is no sign of a header.
const PLACEHOLDERS: [&str; 9] = ["", "-", "?", "\\N", "null", "none", "na", "n/a", "nan"];

#[derive(Debug)]
pub struct Layout {
    pub separator: u8,
    /// The records before the data: titles, blank rows and the header.
    pub skipped: u64,
    /// One for each field; empty where the file gives none.
    pub names: Vec<String>,
}

/// A row that is not blank.
struct Row {
    /// Its number among all records, from 0.
    record: u64,
    cells: Vec<String>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells up to the last that is filled.
    fn extent(&self) -> usize {
        self.cells
            .iter()
            .rposition(|cell| !cell.is_empty())
            .map_or(0, |last| last + 1)
    }

    /// Whether some cell is a word, above nothing but numbers, dates and the like.
    fn labels(&self, below: &[Row]) -> bool {
        self.count_labels(below) > 0
    }

    fn count_labels(&self, below: &[Row]) -> usize {
        let labels = self
            .cells
            .iter()
            .enumerate()
            .filter(|(_, cell)| is_word(cell))
            .filter(|&(at, _)| {
                let mut column = below.iter().filter_map(|row| row.cells.get(at));
                column.clone().any(|cell| is_value(cell)) && !column.any(|cell| is_word(cell))
            });
        labels.count()
    }

    /// Whether it labels too much to be a row of data with a word in place of a number.
    fn is_surely_header(&self, below: &[Row]) -> bool {
        let needed = if below.len() >= 10 {
            1
        } else {
            self.filled().min(2)
        };
        !self.has_values() && self.count_labels(below) >= needed
    }

    fn has_values(&self) -> bool {
        self.cells.iter().any(|cell| is_value(cell))
    }
}

/// Digits with a leading zero are text to a column, but are no more a name than a number is.
fn is_value(cell: &str) -> bool {
    let code = !cell.is_empty() && cell.bytes().all(|byte| byte.is_ascii_digit());
    code || spelling::ALL
        .iter()
        .any(|spelling| spelling.shape(cell.as_bytes()).is_some())
}

fn is_word(cell: &str) -> bool {
    let placeholder = PLACEHOLDERS
        .iter()
        .any(|placeholder| cell.eq_ignore_ascii_case(placeholder));
    !placeholder && !is_value(cell)
}

pub fn detect(path: &Path) -> Result<Layout> {
    let mut blocks = Blocks::open(path, &Delimiters::default())?;
    let head = blocks.head()?.to_vec();
    let usual = if has_extension(path, &["tsv", "tab"]) {
        b'\t'
    } else {
        b','
    };
    let (mut separator, mut rows, mut best) = (usual, sample(&head, blocks.ended(), usual)?, 1);
    for candidate in SEPARATORS {
        let split = sample(&head, blocks.ended(), candidate)?;
        if let (count, 2..) = commonest_width(&split)
            && count >= best
        {
            (separator, rows, best) = (candidate, split, count);
        }
    }
    let Some(first) = rows.first() else {
        let cause = if blocks.ended() {
            "it is empty"
        } else {
            "its first row is too long, or has an unclosed quote"
        };
        return Err(unreadable(path, cause));
    };
    let header = below_titles(&rows)
        .or_else(|| (!first.has_values() || first.labels(&rows[1..])).then_some(first));
    let after_header = header.map_or(&[][..], |header| {
        &rows[rows.partition_point(|row| row.record <= header.record)..]
    });
    if let [next, below @ ..] = after_header
        && next.is_surely_header(below)
    {
        let cause = format!(
            "its row {} looks like a header, and so does the one above: remove one, or use LOAD DATA with IGNORE n LINES",
            next.record + 1
        );
        return Err(unreadable(path, cause));
    }
    let (skipped, names) = match header {
        Some(header) => (header.record + 1, header.cells.clone()),
        None => (first.record, vec![String::new(); first.cells.len()]),
    };
    if names
        .iter()
        .any(|name| name.contains([char::REPLACEMENT_CHARACTER, '\0']))
    {
        let cause =
            "its header is not UTF-8: save the file as UTF-8, or use LOAD DATA with CHARACTER SET";
        return Err(unreadable(path, cause));
    }
    super::distinct_names(path, &names)?;
    Ok(Layout {
        separator,
        skipped,
        names,
    })
}

/// The first rows, split at `separator`. `complete` says whether `head` is the whole file.
fn sample(head: &[u8], complete: bool, separator: u8) -> Result<Vec<Row>> {
    let syntax = Syntax::new(&Delimiters::csv(separator), Dialect::Csv, 0, head)?;
    let (mut rows, mut next, mut record) = (Vec::new(), Some(0), 0);
    while let Some(start) = next.filter(|_| rows.len() < SAMPLE_ROWS) {
        let (mut cells, mut value) = (Vec::new(), Vec::new());
        next = syntax.record(head, start, |field| {
            value.clear();
            syntax.unescape(&field, head, &mut value);
            cells.push(String::from_utf8_lossy(&value).trim().to_owned());
        });
        let row = Row { record, cells };
        if row.filled() > 0 && (complete || next.is_some()) {
            rows.push(row);
        }
        record += 1;
    }
    Ok(rows)
}

/// How many rows have the commonest number of cells, and that number.
fn commonest_width(rows: &[Row]) -> (usize, usize) {
    let counts = rows.iter().map(|row| row.cells.len()).counts();
    counts
        .into_iter()
        .map(|(width, count)| (count, width))
        .max()
        .unwrap_or_default()
}

/// The header, if there are rows above it that can only be titles. In any doubt they are left to be
/// read as a header and data, where a row of the wrong length is an error and none is dropped.
fn below_titles(rows: &[Row]) -> Option<&Row> {
    let (_, width) = commonest_width(rows);
    let used = rows
        .iter()
        .filter(|row| row.cells.len() == width)
        .map(Row::extent)
        .max()?;
    let fits = |row: &Row| row.extent() == used && row.cells.len() <= width;
    let set_apart = |at: usize| rows[at].record > rows[at - 1].record + 1;
    let heads = |at: usize| !rows[at].has_values() && rows[at].labels(&rows[at + 1..]);
    let mut fitting = rows.iter().positions(fits);
    let first = fitting.next()?;
    // A title can have as many cells as the table by chance.
    let at = fitting
        .next()
        .filter(|&at| heads(at) && (set_apart(at) || rows[first].has_values()));
    let at = at.unwrap_or(first);
    let (titles, header) = (&rows[..at], &rows[at]);
    let lone_cells = titles.iter().all(|title| title.filled() == 1);
    let padded = titles.iter().all(|title| title.cells.len() == width);
    let obvious =
        !titles.is_empty() && (set_apart(at) || lone_cells && (used > 2 || at > 1 || padded));
    let unlike_data = titles
        .iter()
        .all(|title| title.filled() == 1 || !is_value(&title.cells[0]));
    let named = header.labels(&rows[at + 1..]) || obvious && !header.has_values();
    (at > 0 && named && unlike_data).then_some(header)
}
