//! The formatters for framed tables, which the comfy-table crate draws.
//!
//! A [`FullTable`] prints every row, and is for scripts. A [`FittedTable`] prints what fits the
//! terminal, and is for the prompt.

use std::collections::VecDeque;
use std::num::NonZeroUsize;

use comfy_table::{
    Attribute, Cell, CellAlignment, ColumnConstraint, ContentArrangement, ContentLineStyle,
    LineStyle, Table, TableStyle, Width,
};
use shoal::ColumnKind;

use super::{FormatSettings, Formatter, Heading, Row};
use crate::shell::terminal::{self, clip, one_line};

const HORIZONTAL_RULE: LineStyle = LineStyle::new('+', '-', '+', '+');
const VERTICAL_BARS: ContentLineStyle = ContentLineStyle::new('|', '|', '|');
/// The `mysql` client's frame, without its top and bottom borders.
const OPEN_FRAME: TableStyle = TableStyle::new()
    .header_lines(VERTICAL_BARS)
    .header_separator(HORIZONTAL_RULE)
    .content_lines(VERTICAL_BARS);
/// The width of the spaces on both sides of a cell's text.
const PADDING: u16 = 2;
/// The width of the `|` between two cells.
const BORDER: u16 = 1;
/// A value's line is broken after this many bytes, because comfy-table counts widths in 16 bits.
const MAX_LINE_BYTES: usize = 30_000;

/// The memory that a [`FullTable`] gives to rows before it prints them.
const PAGE_BYTES: usize = 16 << 20;
/// An estimate of the memory that a cell needs besides its text.
const CELL_OVERHEAD_BYTES: usize = 320;

/// A [`FittedTable`] wraps text down to this width, which holds a DATETIME, before it hides
/// columns.
const MIN_WRAPPED_WIDTH: u16 = 19;
/// The lines of wrapped text that a [`FittedTable`] allows for each row of its limit.
const LINES_PER_ROW: usize = 5;

/// The text of each cell in a row, with `None` for NULL.
type CellTexts = Vec<Option<String>>;

/// Prints every row, one page at a time, inside a single frame.
///
/// Column widths are known only for the rows seen so far, so a column widens if a later page needs
/// it to. It never narrows.
pub struct FullTable {
    headings: Vec<Heading>,
    /// The rows that have not been printed yet.
    page: Table,
    /// The length of the longest value so far in each column. Every row is padded to the longest,
    /// so these give the size of a printed row.
    longest_bytes: Vec<usize>,
    /// The width of each column in the pages printed so far.
    widths: Vec<u16>,
    /// The frame of the current page. Only the first page has a top border, and only the last has a
    /// bottom border.
    frame: TableStyle,
}

impl FullTable {
    pub fn new(headings: Vec<Heading>, settings: FormatSettings) -> Self {
        Self {
            page: table_with_header(&headings, settings),
            longest_bytes: vec![0; headings.len()],
            widths: vec![0; headings.len()],
            frame: OPEN_FRAME.top_border(HORIZONTAL_RULE),
            headings,
        }
    }

    /// Writes the current page, and starts an empty one.
    fn write_page(&mut self, out: &mut Vec<u8>) {
        let needed_widths = self.page.column_max_content_widths();
        for (width, needed) in self.widths.iter_mut().zip(needed_widths) {
            *width = needed.max(*width);
        }
        self.page
            .set_constraints(self.widths.iter().map(|&width| at_least(width)));
        write_table(&mut self.page, self.frame, out);

        self.page = empty_table();
        self.frame = OPEN_FRAME;
    }
}

impl Formatter for FullTable {
    fn write_row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        let texts = cell_texts(&self.headings, row, usize::MAX);
        let mut row_bytes = 0;
        for (longest, text) in self.longest_bytes.iter_mut().zip(&texts) {
            *longest = text.as_ref().map_or(0, String::len).max(*longest);
            row_bytes += CELL_OVERHEAD_BYTES + *longest;
        }

        // The page is written before this row joins it, so that one wide value does not pad a whole
        // page.
        if self.page.row_count() * row_bytes > PAGE_BYTES {
            self.write_page(out);
        }
        self.page.add_row(styled_row(&self.headings, texts));
    }

    fn write_footer(&mut self, out: &mut Vec<u8>) {
        self.frame = self.frame.bottom_border(HORIZONTAL_RULE);
        self.write_page(out);
    }
}

/// Prints the first and last rows and the columns that fit the terminal, with a note of what it
/// left out. It prints nothing until the result ends.
pub struct FittedTable {
    headings: Vec<Heading>,
    settings: FormatSettings,
    max_rows: usize,
    terminal_width: u16,
    /// The rows at the start of the result. They take half of the limit, rounded up.
    first_rows: Vec<CellTexts>,
    /// The latest rows after those, which take the rest of the limit.
    last_rows: VecDeque<CellTexts>,
    /// The number of rows between the two.
    skipped_rows: usize,
}

impl FittedTable {
    pub fn new(headings: Vec<Heading>, settings: FormatSettings, max_rows: NonZeroUsize) -> Self {
        Self {
            headings,
            settings,
            max_rows: max_rows.get(),
            terminal_width: terminal::width(),
            first_rows: Vec::new(),
            last_rows: VecDeque::new(),
            skipped_rows: 0,
        }
    }

    fn has_all_first_rows(&self) -> bool {
        self.first_rows.len() == self.max_rows.div_ceil(2)
    }

    fn max_last_rows(&self) -> usize {
        self.max_rows / 2
    }

    /// Returns the number of lines of text that the shown rows share between them.
    fn max_lines(&self) -> usize {
        self.max_rows.saturating_mul(LINES_PER_ROW)
    }

    /// Takes the rows to show, with a row of `...` in place of those that were skipped.
    fn take_rows(&mut self) -> Vec<CellTexts> {
        let mut rows = std::mem::take(&mut self.first_rows);
        if self.skipped_rows > 0 {
            rows.push(vec![Some("...".into()); self.headings.len()]);
        }
        rows.extend(self.last_rows.drain(..));
        rows
    }

    /// Wraps the table's text to the terminal's width, and hides the columns on the right for which
    /// there is no room even then. Returns the number of columns that are shown.
    fn fit_columns(&self, table: &mut Table) -> usize {
        // The room becomes `None` at the first column that does not fit, and stays so.
        let mut room = Some(self.terminal_width.saturating_sub(BORDER));
        let mut constraints = Vec::new();
        for (heading, full_width) in self.headings.iter().zip(table.column_max_content_widths()) {
            // Numbers are never wrapped.
            let min_width = if heading.kind == ColumnKind::Number {
                full_width
            } else {
                full_width.min(MIN_WRAPPED_WIDTH)
            };
            room = room.and_then(|room| room.checked_sub(min_width + PADDING + BORDER));

            // The first column is shown even if it does not fit.
            if room.is_none() && !constraints.is_empty() {
                constraints.push(ColumnConstraint::Hidden);
            } else if min_width == full_width {
                constraints.push(ColumnConstraint::ContentWidth);
            } else {
                constraints.push(at_least(min_width));
            }
        }

        // comfy-table shares the spare width among the wrapped columns.
        table
            .set_constraints(constraints)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.terminal_width);
        table
            .column_iter()
            .filter(|column| !column.is_hidden())
            .count()
    }
}

impl Formatter for FittedTable {
    /// Once the first rows are in, only the end of each batch could be among the last rows.
    fn skip_rows(&mut self, remaining: usize) -> usize {
        if !self.has_all_first_rows() {
            return 0;
        }
        let skipped = remaining.saturating_sub(self.max_last_rows().max(1));
        self.skipped_rows += skipped;
        skipped
    }

    fn write_row(&mut self, row: &mut Row, _out: &mut Vec<u8>) {
        // No more of a value is kept than could be shown.
        let max_width = self.max_lines().saturating_mul(self.terminal_width.into());
        let texts = cell_texts(&self.headings, row, max_width);
        if !self.has_all_first_rows() {
            self.first_rows.push(texts);
            return;
        }

        self.last_rows.push_back(texts);
        if self.last_rows.len() > self.max_last_rows() {
            self.last_rows.pop_front();
            self.skipped_rows += 1;
        }
    }

    fn write_footer(&mut self, out: &mut Vec<u8>) {
        // The fewer the rows, the taller each may be.
        let shown_rows = self.first_rows.len() + self.last_rows.len();
        let max_height = self.max_lines() / shown_rows;
        let mut table = table_with_header(&self.headings, self.settings);
        for texts in self.take_rows() {
            let mut row = styled_row(&self.headings, texts);
            row.max_height(max_height);
            table.add_row(row);
        }

        // Draw the columns that fit.
        let shown_columns = self.fit_columns(&mut table);
        let frame = OPEN_FRAME
            .top_border(HORIZONTAL_RULE)
            .bottom_border(HORIZONTAL_RULE);
        write_table(&mut table, frame, out);

        // Say what is missing, and how to see it.
        if self.skipped_rows > 0 {
            let total = shown_rows + self.skipped_rows;
            let note = format!("{shown_rows} of {total} rows shown; `maxrows 0` shows all\n");
            out.extend(note.as_bytes());
        }
        let total = self.headings.len();
        if shown_columns < total {
            let note =
                format!("{shown_columns} of {total} columns shown; end with \\G to see all\n");
            out.extend(note.as_bytes());
        }
    }
}

fn empty_table() -> Table {
    let mut table = Table::new();
    if !*terminal::USES_COLOUR {
        table.force_no_tty();
    }
    table
}

/// Returns a table with no rows, and with the column names as its header unless they are turned
/// off.
fn table_with_header(headings: &[Heading], settings: FormatSettings) -> Table {
    let mut table = empty_table();
    if settings.column_names {
        table.set_header(headings.iter().map(|heading| {
            let name = break_long_lines(one_line(&heading.name));
            Cell::new_owned(name).add_attribute(Attribute::Bold)
        }));
    }
    table
}

/// Returns the text of each of a row's values, clipped to `max_width` terminal columns.
fn cell_texts(headings: &[Heading], row: &mut Row, max_width: usize) -> CellTexts {
    let mut texts = Vec::with_capacity(headings.len());
    for (column, heading) in headings.iter().enumerate() {
        let value = row.display_value(column, heading.kind);
        // A tab is spelt out, because it would push the frame out of line.
        let text = value.map(|value| clip(&value, max_width).replace('\t', "\\t"));
        texts.push(text.map(break_long_lines));
    }
    texts
}

/// Inserts newlines so that no line is longer than [`MAX_LINE_BYTES`].
fn break_long_lines(text: String) -> String {
    if text.len() <= MAX_LINE_BYTES {
        return text;
    }
    let mut broken = String::with_capacity(text.len());
    for mut line in text.split_inclusive('\n') {
        while line.len() > MAX_LINE_BYTES {
            let (head, tail) = line.split_at(line.floor_char_boundary(MAX_LINE_BYTES));
            broken.extend([head, "\n"]);
            line = tail;
        }
        broken += line;
    }
    broken
}

fn styled_row(headings: &[Heading], texts: CellTexts) -> comfy_table::Row {
    let cells = headings.iter().zip(texts);
    cells
        .map(|(heading, text)| styled_cell(text, heading.kind))
        .into()
}

/// Makes a cell. NULL is dimmed, and numbers are aligned to the right.
fn styled_cell(text: Option<String>, kind: ColumnKind) -> Cell {
    let cell = match text {
        Some(text) => Cell::new_owned(text),
        None => Cell::new("NULL").add_attribute(Attribute::Dim),
    };
    if kind == ColumnKind::Number {
        cell.set_alignment(CellAlignment::Right)
    } else {
        cell
    }
}

/// Returns the constraint that leaves a column room for text of this width.
fn at_least(width: u16) -> ColumnConstraint {
    ColumnConstraint::LowerBoundary(Width::Fixed(width + PADDING))
}

fn write_table(table: &mut Table, frame: TableStyle, out: &mut Vec<u8>) {
    for line in table.load_style(frame).lines() {
        out.extend(line.as_bytes());
        out.push(b'\n');
    }
}
