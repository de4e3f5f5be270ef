//! Tables of text in OceanBase's frame, and figures as people read them.

use itertools::Itertools;
use unicode_width::UnicodeWidthStr;

/// Text on one line, with nothing in it that a terminal would obey.
pub fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

/// The first row is the header. Every column is left-aligned, and at least as wide as `least` says.
pub fn grid(rows: &[Vec<String>], least: &[usize]) -> String {
    let rows = rows.iter().map(|row| row.iter().map(|cell| one_line(cell)).collect_vec()).collect_vec();
    let width =
        |at: usize| rows.iter().map(|row| row[at].width()).chain(least.get(at).copied()).max().unwrap_or(0);
    let widths = (0..rows[0].len()).map(width).collect_vec();
    let line = |row: &Vec<String>| {
        format!(
            "|{}|\n",
            row.iter()
                .zip(&widths)
                .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width())))
                .join("|")
        )
    };
    let rule = |mark: &str| mark.repeat(widths.iter().sum::<usize>() + widths.len() + 1) + "\n";
    [rule("="), line(&rows[0]), rule("-"), rows[1..].iter().map(line).collect(), rule("=")].concat()
}

pub fn header(names: &str) -> Vec<String> {
    names.split('|').map(Into::into).collect()
}

pub fn bytes(count: usize) -> String {
    match count {
        ..1000 => format!("{count} B"),
        ..1_000_000 => format!("{:.1} kB", count as f64 / 1e3),
        ..1_000_000_000 => format!("{:.1} MB", count as f64 / 1e6),
        _ => format!("{:.2} GB", count as f64 / 1e9),
    }
}

pub fn time(micros: u64) -> String {
    match micros {
        ..1000 => format!("{micros} us"),
        ..1_000_000 => format!("{:.1} ms", micros as f64 / 1e3),
        _ => format!("{:.2} s", micros as f64 / 1e6),
    }
}

/// `1 task`, `2 tasks`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
