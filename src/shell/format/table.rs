//! Framed tables: whole for scripts, and cut down to the terminal for the prompt.

use std::collections::VecDeque;

use comfy_table::{
    Attribute, Cell, CellAlignment, ColumnConstraint, ContentArrangement, ContentLineStyle,
    LineStyle, Table, TableStyle, Width,
};
use shoal::ColumnKind;

use super::{Heading, Layout, Row, Settings};
use crate::shell::terminal::{self, clip, one_line};

const RULE: LineStyle = LineStyle::new('+', '-', '+', '+');
const BARS: ContentLineStyle = ContentLineStyle::new('|', '|', '|');
const SIDES: TableStyle = TableStyle::new()
    .header_lines(BARS)
    .header_separator(RULE)
    .content_lines(BARS);
const PADDING: u16 = 2;
/// A longer line of a value goes on below: comfy-table counts widths in 16 bits.
const LINE_BYTES: usize = 30_000;

/// The memory that [`Whole`] gives to rows before it prints them, and what a cell costs beyond its text.
const PAGE_BYTES: usize = 16 << 20;
const CELL_BYTES: usize = 320;

/// [`Fitted`] wraps text down to this width, which holds a DATETIME, before it leaves columns out.
const NARROWEST: u16 = 19;
/// The lines of wrapped text that [`Fitted`] allows for each row of its limit.
const LINES_PER_ROW: usize = 5;

/// Every row, a page at a time. A column widens if a later page needs it to.
pub struct Whole {
    headings: Vec<Heading>,
    page: Table,
    /// The longest value so far in each column, in bytes: every row is padded to these.
    longest: Vec<usize>,
    widths: Vec<u16>,
    style: TableStyle,
}

impl Whole {
    pub fn new(headings: Vec<Heading>, settings: Settings) -> Self {
        let (page, widths) = (
            new_table(&headings, settings.column_names),
            vec![0; headings.len()],
        );
        Self {
            longest: vec![0; headings.len()],
            headings,
            page,
            widths,
            style: SIDES.top_border(RULE),
        }
    }

    fn print_page(&mut self, out: &mut Vec<u8>) {
        let mut page = std::mem::replace(&mut self.page, new_table(&self.headings, false));
        for (width, needed) in self.widths.iter_mut().zip(page.column_max_content_widths()) {
            *width = needed.max(*width);
        }
        page.set_constraints(self.widths.iter().map(|&width| at_least(width)));
        print(&mut page, std::mem::replace(&mut self.style, SIDES), out);
    }
}

impl Layout for Whole {
    fn row(&mut self, row: &mut Row, out: &mut Vec<u8>) {
        let values = values(&self.headings, row, usize::MAX);
        for (longest, value) in self.longest.iter_mut().zip(&values) {
            *longest = value.as_ref().map_or(0, String::len).max(*longest);
        }
        let row_bytes: usize = self
            .longest
            .iter()
            .map(|longest| CELL_BYTES + longest)
            .sum();
        if self.page.row_count() * row_bytes > PAGE_BYTES {
            self.print_page(out);
        }
        self.page.add_row(cells(&self.headings, values));
    }

    fn close(&mut self, out: &mut Vec<u8>) {
        self.style = self.style.bottom_border(RULE);
        self.print_page(out);
    }
}

/// The first and last rows, and the columns that fit the terminal, with a note of what is left out.
pub struct Fitted {
    headings: Vec<Heading>,
    settings: Settings,
    first: Vec<Vec<Option<String>>>,
    last: VecDeque<Vec<Option<String>>>,
    skipped: usize,
    width: u16,
}

impl Fitted {
    pub fn new(headings: Vec<Heading>, settings: Settings) -> Self {
        Self {
            headings,
            settings,
            first: Vec::new(),
            last: VecDeque::new(),
            skipped: 0,
            width: terminal::width(),
        }
    }

    fn has_first_rows(&self) -> bool {
        self.first.len() == self.settings.max_rows.div_ceil(2)
    }

    fn lines(&self) -> usize {
        self.settings.max_rows.saturating_mul(LINES_PER_ROW)
    }

    /// Hides the columns that there is no room for, and counts the rest.
    fn fit_columns(&self, table: &mut Table) -> usize {
        let mut room = Some(self.width.saturating_sub(1));
        let mut constraints = Vec::new();
        for (heading, width) in self.headings.iter().zip(table.column_max_content_widths()) {
            let least = if heading.kind == ColumnKind::Number {
                width
            } else {
                width.min(NARROWEST)
            };
            room = room.and_then(|room| room.checked_sub(least + PADDING + 1));
            constraints.push(match room {
                None if !constraints.is_empty() => ColumnConstraint::Hidden,
                _ if least == width => ColumnConstraint::ContentWidth,
                _ => at_least(least),
            });
        }
        table
            .set_constraints(constraints)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(self.width);
        table
            .column_iter()
            .filter(|column| !column.is_hidden())
            .count()
    }
}

impl Layout for Fitted {
    fn skip(&mut self, ahead: usize) -> usize {
        let kept = (self.settings.max_rows / 2).max(1);
        let unseen = if self.has_first_rows() {
            ahead.saturating_sub(kept)
        } else {
            0
        };
        self.skipped += unseen;
        unseen
    }

    fn row(&mut self, row: &mut Row, _: &mut Vec<u8>) {
        // No more of a value is kept than could be shown.
        let values = values(
            &self.headings,
            row,
            self.lines().saturating_mul(self.width.into()),
        );
        if !self.has_first_rows() {
            return self.first.push(values);
        }
        self.last.push_back(values);
        if self.last.len() > self.settings.max_rows / 2 {
            self.last.pop_front();
            self.skipped += 1;
        }
    }

    fn close(&mut self, out: &mut Vec<u8>) {
        let (rows, columns) = (self.first.len() + self.last.len(), self.headings.len());
        let height = self.lines() / rows;
        let gap = (self.skipped > 0).then(|| vec![Some("...".into()); columns]);
        let mut table = new_table(&self.headings, self.settings.column_names);
        for values in self.first.drain(..).chain(gap).chain(self.last.drain(..)) {
            let mut row = cells(&self.headings, values);
            row.max_height(height);
            table.add_row(row);
        }
        let shown = self.fit_columns(&mut table);
        print(&mut table, SIDES.top_border(RULE).bottom_border(RULE), out);
        if self.skipped > 0 {
            out.extend(
                format!(
                    "{rows} of {} rows shown; `maxrows 0` shows all\n",
                    rows + self.skipped
                )
                .bytes(),
            );
        }
        if shown < columns {
            out.extend(
                format!("{shown} of {columns} columns shown; end with \\G to see all\n").bytes(),
            );
        }
    }
}

fn new_table(headings: &[Heading], with_header: bool) -> Table {
    let mut table = Table::new();
    if !*terminal::COLOURED {
        table.force_no_tty();
    }
    if with_header {
        let names = headings
            .iter()
            .map(|heading| break_lines(one_line(&heading.name)));
        table.set_header(names.map(|name| Cell::new_owned(name).add_attribute(Attribute::Bold)));
    }
    table
}

/// A row's values, each cut to `columns`. A tab would break the frame.
fn values(headings: &[Heading], row: &mut Row, columns: usize) -> Vec<Option<String>> {
    let shown = |(column, heading): (usize, &Heading)| {
        Some(break_lines(
            clip(&row.shown(column, heading.kind)?, columns).replace('\t', "\\t"),
        ))
    };
    headings.iter().enumerate().map(shown).collect()
}

fn break_lines(text: String) -> String {
    if text.len() <= LINE_BYTES {
        return text;
    }
    let mut broken = String::with_capacity(text.len());
    for mut line in text.split_inclusive('\n') {
        while line.len() > LINE_BYTES {
            let (head, tail) = line.split_at(line.floor_char_boundary(LINE_BYTES));
            broken.extend([head, "\n"]);
            line = tail;
        }
        broken += line;
    }
    broken
}

fn cells(headings: &[Heading], values: Vec<Option<String>>) -> comfy_table::Row {
    let cell = |(heading, value): (&Heading, Option<String>)| {
        let cell = value.map_or_else(
            || Cell::new("NULL").add_attribute(Attribute::Dim),
            Cell::new_owned,
        );
        if heading.kind == ColumnKind::Number {
            cell.set_alignment(CellAlignment::Right)
        } else {
            cell
        }
    };
    headings.iter().zip(values).map(cell).into()
}

fn at_least(width: u16) -> ColumnConstraint {
    ColumnConstraint::LowerBoundary(Width::Fixed(width + PADDING))
}

fn print(table: &mut Table, style: TableStyle, out: &mut Vec<u8>) {
    for line in table.load_style(style).lines() {
        out.extend(line.as_bytes());
        out.push(b'\n');
    }
}
