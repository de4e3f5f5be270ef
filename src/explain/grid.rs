//! Tables of text in OceanBase's frame, and figures as people read them.

use itertools::Itertools;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Text on one line, with nothing in it that a terminal would obey.
pub fn one_line(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { ' ' } else { c })
        .collect()
}

/// The first row is the header. Every column is left-aligned, and at least as wide as `least` says.
pub fn grid(rows: &[Vec<String>], least: &[usize]) -> String {
    let rows = rows
        .iter()
        .map(|row| row.iter().map(|cell| one_line(cell)).collect_vec())
        .collect_vec();
    let width = |at: usize| {
        rows.iter()
            .map(|row| row[at].width())
            .chain(least.get(at).copied())
            .max()
            .unwrap_or(0)
    };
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
    [
        rule("="),
        line(&rows[0]),
        rule("-"),
        rows[1..].iter().map(line).collect(),
        rule("="),
    ]
    .concat()
}

/// `names` has the headings, with `|` between them.
pub fn table(names: &str, rows: impl IntoIterator<Item = Vec<String>>) -> String {
    grid(&[header(names)].into_iter().chain(rows).collect_vec(), &[])
}

/// Text cut to `width` columns, after a comma if it is a list.
pub fn shortened(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let mut used = " ...".len();
    let end = text.find(|c: char| {
        used += c.width().unwrap_or(1);
        used > width
    });
    let kept = &text[..end.unwrap_or(text.len())];
    format!(
        "{} ...",
        kept.rfind(',').map_or(kept, |comma| &kept[..=comma])
    )
}

pub fn header(names: &str) -> Vec<String> {
    names.split('|').map(Into::into).collect()
}

pub fn bytes(count: usize) -> String {
    match count {
        ..1000 => format!("{count} B"),
        1000..1_000_000 => format!("{:.1} kB", count as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", count as f64 / 1e6),
        _ => format!("{:.2} GB", count as f64 / 1e9),
    }
}

pub fn time(micros: u64) -> String {
    match micros {
        ..1000 => format!("{micros} us"),
        1000..1_000_000 => format!("{:.1} ms", micros as f64 / 1e3),
        _ => format!("{:.2} s", micros as f64 / 1e6),
    }
}

/// `1 task`, `2 tasks`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Positions with their runs folded, as in `p[0-2], p5`.
pub fn folded(prefix: &str, positions: impl Iterator<Item = usize>) -> String {
    let positions = positions.collect_vec();
    let each = positions.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{prefix}[{first}-{last}]"),
        _ => format!("{prefix}{}", run[0]),
    });
    each.format(", ").to_string()
}
