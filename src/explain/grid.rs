//! Tables of text, in the frame that OceanBase's EXPLAIN uses.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

use super::wording::one_line;

/// A table whose columns are all left-aligned.
pub struct Grid {
    pub headings: Vec<String>,
    /// Each row has a cell for every heading.
    pub rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new(headings: &[&str]) -> Self {
        Self {
            headings: headings.iter().map(ToString::to_string).collect(),
            rows: Vec::new(),
        }
    }

    pub fn push(&mut self, row: Vec<String>) {
        assert_eq!(row.len(), self.headings.len(), "a row must fill the grid");
        self.rows.push(row);
    }

    /// Draws the table, with each column as wide as its widest cell.
    pub fn render(&self) -> String {
        self.render_with_widths(&[])
    }

    /// Draws the table, with its first columns at least as wide as `least_widths` says.
    pub fn render_with_widths(&self, least_widths: &[usize]) -> String {
        let printable = |cells: &Vec<String>| cells.iter().map(|cell| one_line(cell)).collect_vec();
        let headings = printable(&self.headings);
        let rows = self.rows.iter().map(printable).collect_vec();

        // Widths are in a terminal's columns, where a Chinese character takes two.
        let mut widths = Vec::new();
        for (column, heading) in headings.iter().enumerate() {
            let least_width = least_widths.get(column).copied().unwrap_or(0);
            let cell_widths = rows.iter().map(|row| row[column].width());
            widths.push(cell_widths.fold(heading.width().max(least_width), usize::max));
        }

        let full_width = widths.iter().sum::<usize>() + widths.len() + 1;
        let rule = |mark: &str| mark.repeat(full_width) + "\n";
        let mut text = rule("=");
        text += &render_row(&headings, &widths);
        text += &rule("-");
        for row in &rows {
            text += &render_row(row, &widths);
        }
        text + &rule("=")
    }
}

fn render_row(cells: &[String], widths: &[usize]) -> String {
    let mut line = String::from("|");
    for (cell, width) in cells.iter().zip(widths) {
        line += cell;
        line += &" ".repeat(width - cell.width());
        line += "|";
    }
    line + "\n"
}
