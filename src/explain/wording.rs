//! Figures, lists and users' text, spelled as people read them.

use itertools::Itertools;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Returns `text` on one line, with nothing in it that a terminal would obey.
pub fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Cuts `text` to `width` columns of a terminal. A list is cut after a comma, so that no item is
/// shown in part.
pub fn shortened(text: &str, width: usize) -> String {
    const ELLIPSIS: &str = " ...";
    if text.width() <= width {
        return text.into();
    }

    let mut kept = String::new();
    let mut used_width = ELLIPSIS.len();
    for character in text.chars() {
        used_width += character.width().unwrap_or(1);
        if used_width > width {
            break;
        }
        kept.push(character);
    }

    if let Some(comma) = kept.rfind(',') {
        kept.truncate(comma + 1);
    }
    kept + ELLIPSIS
}

/// Spells a number of bytes in decimal units, as in `12.9 kB`.
pub fn bytes(count: usize) -> String {
    match count {
        ..1000 => format!("{count} B"),
        1000..1_000_000 => format!("{:.1} kB", count as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", count as f64 / 1e6),
        _ if count as f64 >= 1e12 => format!("{:.2} TB", count as f64 / 1e12),
        _ => format!("{:.2} GB", count as f64 / 1e9),
    }
}

/// Spells a duration, as in `7.4 ms`.
pub fn time(micros: u64) -> String {
    match micros {
        ..1000 => format!("{micros} us"),
        1000..1_000_000 => format!("{:.1} ms", micros as f64 / 1e3),
        _ => format!("{:.2} s", micros as f64 / 1e6),
    }
}

/// Spells a count with its noun, as in `1 task` and `2 tasks`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}

/// Spells a name's possessive, as in `t1's` and `orders'`.
pub fn possessive(name: &str) -> String {
    let ending = if name.ends_with('s') { "'" } else { "'s" };
    format!("{name}{ending}")
}

/// Lists ascending numbers with each run folded into a range, as in `p[0-2], p5`.
pub fn ranges(prefix: &str, numbers: &[usize]) -> String {
    let runs = numbers.chunk_by(|earlier, later| earlier + 1 == *later);
    runs.map(|run| match run {
        [first, .., last] => format!("{prefix}[{first}-{last}]"),
        _ => format!("{prefix}{}", run[0]),
    })
    .join(", ")
}
