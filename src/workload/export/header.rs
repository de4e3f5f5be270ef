//! Finds the row of column names in a saved result, and tells from it what was saved, and how.

use std::borrow::Cow;

use crate::error::{Result, bail};

/// The header is looked for in this many lines.
const MAX_HEADER_LINE: usize = 100;

/// One of these marks a row as a header. The first three hold SQL.
const TELLING_COLUMNS: [(&str, View); 4] = [
    ("QUERY_SQL", View::Audit),
    ("QUERY_SAMPLE_TEXT", View::Digests),
    ("DIGEST_TEXT", View::Digests),
    ("COUNT_STAR", View::Digests),
];

/// So do two of these, which lets a message name the column that is missing.
const OTHER_DIGEST_COLUMNS: &[&str] = &["SCHEMA_NAME", "DIGEST", "SUM_TIMER_WAIT", "FIRST_SEEN"];
const OTHER_AUDIT_COLUMNS: &[&str] = &[
    "SID",
    "TX_ID",
    "TRANSACTION_HASH",
    "REQUEST_TIME",
    "DB_NAME",
    "SQL_ID",
    "SVR_IP",
    "RET_CODE",
    "ELAPSED_TIME",
];

/// These start SQL, whose later lines may be lists of names that look like a header.
const SQL_STARTS: &[&str] = &[
    "SELECT", "WITH", "INSERT", "REPLACE", "UPDATE", "DELETE", "CREATE", "ALTER", "PREPARE",
];

/// What was saved.
#[derive(Clone, Copy)]
pub enum View {
    /// `performance_schema.events_statements_summary_by_digest`
    Digests,
    /// `GV$OB_SQL_AUDIT`
    Audit,
}

pub enum Layout {
    /// Tabs and backslash escapes, as from `mysql -B`.
    Batch,
    Csv {
        delimiter: u8,
    },
    /// The client's table. `border` is its line of dashes.
    Boxed {
        border: Vec<u8>,
    },
    /// What `\G` prints. Each label ends at the offset `colon`.
    Vertical {
        colon: usize,
    },
}

pub struct Header {
    pub view: View,
    pub(super) layout: Layout,
    /// The line after which the rows start.
    pub(super) line: usize,
    /// The names, in upper case.
    columns: Vec<String>,
}

impl Header {
    fn new(layout: Layout, line: usize, columns: Vec<String>) -> Option<Self> {
        let has = |name: &str| columns.iter().any(|column| column == name);
        let has_two_of = |names: &[&str]| names.iter().filter(|name| has(name)).count() >= 2;
        let view = match TELLING_COLUMNS.iter().find(|(name, _)| has(name)) {
            Some(&(_, view)) => view,
            None if has_two_of(OTHER_DIGEST_COLUMNS) => View::Digests,
            None if has_two_of(OTHER_AUDIT_COLUMNS) => View::Audit,
            None => return None,
        };
        Some(Self {
            view,
            layout,
            line,
            columns,
        })
    }

    pub fn find(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|name| name == column)
    }

    /// Checks that the export has at least one of `columns`. `name` is what messages call the file.
    pub fn require(&self, columns: &[&str], name: &str) -> Result<()> {
        if columns.iter().any(|column| self.find(column).is_some()) {
            return Ok(());
        }
        let view = match self.view {
            View::Digests => "events_statements_summary_by_digest",
            View::Audit => "GV$OB_SQL_AUDIT",
        };
        bail!(
            BadFile,
            "An export of {view} needs the column {} (in {name} at line {})",
            columns.join(" or "),
            self.line
        );
    }

    pub(super) fn width(&self) -> usize {
        self.columns.len()
    }

    /// Returns the position of the column that is most likely to hold SQL.
    pub(super) fn sql_column(&self) -> usize {
        let found = TELLING_COLUMNS.iter().find_map(|(name, _)| self.find(name));
        found.unwrap_or(0)
    }

    pub(super) fn has_at(&self, position: usize, label: &[u8]) -> bool {
        let column = self.columns.get(position);
        column.is_some_and(|column| *column == column_name(label))
    }

    /// Whether a row is the header again, as it is where several exports have been joined.
    pub(super) fn is_repeated_by(&self, cells: &[Cow<[u8]>]) -> bool {
        let mut cells = cells.iter().enumerate();
        cells.all(|(position, cell)| self.has_at(position, cell))
    }
}

/// Looks for a header among a file's first lines, which may be a title, empty rows or the query.
#[derive(Default)]
pub struct HeaderSearch {
    is_in_sql: bool,
}

impl HeaderSearch {
    /// Returns the header that is at `lines[position]`, if any. It must be given each position in turn.
    pub fn look_at(&mut self, lines: &[&[u8]], position: usize) -> Option<Header> {
        let line = lines[position];
        let number = position + 1;
        if number > MAX_HEADER_LINE {
            return None;
        }

        if is_row_marker(line) {
            return vertical_header(&lines[number..], number);
        }
        if let Some(&border) = lines[..position].last().filter(|above| is_border(above)) {
            let inside = line.strip_prefix(b"|")?.strip_suffix(b"|")?;
            let border = border.to_vec();
            return Header::new(Layout::Boxed { border }, number, split_names(inside, b'|'));
        }

        // Follow any SQL. `mysql -v` puts dashes around a query, and no semicolon after it.
        let text = line.trim_ascii();
        let first_word = text.split(|byte| !byte.is_ascii_alphabetic()).next()?;
        let starts_sql = |verb: &&str| first_word.eq_ignore_ascii_case(verb.as_bytes());
        let is_sql = self.is_in_sql
            || SQL_STARTS.iter().any(starts_sql)
            || text.starts_with(b"/*")
            || text.starts_with(b"(");
        let ends_sql = text.ends_with(b";") || text.ends_with(b"*/") || text.starts_with(b"-----");
        self.is_in_sql = is_sql && !ends_sql;
        if text.starts_with(b"--") || text.starts_with(b"# ") || text.ends_with(b"\\G") {
            return None;
        }

        // The delimiter is whichever gives the most columns. Tabs win a tie.
        let delimiters = [b',', b';', b'\t'].into_iter();
        let delimiter = delimiters.max_by_key(|&it| split_names(line, it).len())?;
        let layout = if delimiter == b'\t' && !text.starts_with(b"\"") {
            Layout::Batch
        } else {
            Layout::Csv { delimiter }
        };

        // A line such as `mysql> SELECT sid, query_sql, db_name` has the names too.
        let columns = split_names(line, delimiter);
        let is_typed = |name: &String| name.contains("SELECT ") || name.starts_with("->");
        if columns.iter().any(is_typed) {
            return None;
        }

        // A title may start as SQL does, but SQL seldom has names with no spaces between them.
        let is_tight =
            columns.len() > 1 && !line.contains(&b' ') && !columns.contains(&String::new());
        if is_sql && !is_tight {
            return None;
        }
        Header::new(layout, number, columns)
    }
}

/// Reads the names from the labels of the first row, which are all aligned at their colons.
fn vertical_header(first_row: &[&[u8]], marker_line: usize) -> Option<Header> {
    let colon = memchr::memchr(b':', first_row.first()?)?;
    let lines = first_row.iter().take_while(|line| !is_row_marker(line));
    let labels = lines.filter_map(|line| split_label(line, colon));
    let columns = labels.map(|(label, _)| column_name(label)).collect();
    Header::new(Layout::Vertical { colon }, marker_line, columns)
}

/// Splits `  NAME: value`, if the line has a label that ends at the offset `colon`.
pub fn split_label(line: &[u8], colon: usize) -> Option<(&[u8], &[u8])> {
    let (label, rest) = line.split_at_checked(colon)?;
    let label = label.trim_ascii_start();
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_()*.".contains(byte);
    let value = match rest {
        [b':'] => &[],
        [b':', b' ', value @ ..] => value,
        _ => return None,
    };
    if label.is_empty() || !label.iter().all(is_in_name) {
        return None;
    }
    Some((label, value))
}

/// Whether it is a line such as `*** 1. row ***`.
pub fn is_row_marker(line: &[u8]) -> bool {
    line.starts_with(b"***") && memchr::memmem::find(line, b". row ***").is_some()
}

/// Whether it is a line such as `+----+--+`.
pub fn is_border(line: &[u8]) -> bool {
    line.starts_with(b"+-") && line.iter().all(|byte| matches!(byte, b'+' | b'-'))
}

fn split_names(line: &[u8], delimiter: u8) -> Vec<String> {
    let mut is_quoted = false;
    let ends_cell = |&byte: &u8| {
        is_quoted ^= byte == b'"';
        byte == delimiter && !is_quoted
    };
    line.split(ends_cell).map(column_name).collect()
}

fn column_name(cell: &[u8]) -> String {
    let name = String::from_utf8_lossy(cell.trim_ascii());
    let name = name.trim_matches(['"', '`', '\'', '\u{feff}']);
    name.to_ascii_uppercase()
}
