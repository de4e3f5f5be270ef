//! Date format strings such as `%Y-%m-%d`, compiled for both printing and parsing.

use super::week::WeekMode;
use crate::error::{Result, bail};

/// One element of a compiled format.
#[derive(Clone, Copy)]
pub enum FormatItem {
    /// A byte that stands for itself.
    Literal(u8),
    /// The character after a `%`.
    Specifier(u8),
}

/// Compiles a format. The shorthands `%T` and `%r` are expanded to the specifiers they stand for.
pub fn compile_format(format: &[u8]) -> Result<Vec<FormatItem>> {
    let mut items = Vec::new();
    let mut bytes = format.iter().copied();
    while let Some(byte) = bytes.next() {
        if byte != b'%' {
            items.push(FormatItem::Literal(byte));
            continue;
        }
        match bytes.next() {
            Some(b'T') => items.extend(compile_format(b"%H:%i:%s")?),
            Some(b'r') => items.extend(compile_format(b"%h:%i:%s %p")?),
            Some(letter) => items.push(FormatItem::Specifier(letter)),
            None => bail!(WrongArguments, "A date format cannot end in a lone %"),
        }
    }
    Ok(items)
}

/// How a specifier for a week, or for a week's year, numbers weeks.
pub fn week_mode(letter: u8) -> WeekMode {
    match letter {
        b'U' => WeekMode(0),
        b'u' => WeekMode(1),
        b'V' | b'X' => WeekMode(2),
        b'v' | b'x' => WeekMode::ISO,
        _ => unreachable!("only the specifiers U, u, V, v, X and x have a week mode"),
    }
}
