//! The kinds of system variable, and the values that each kind accepts.
//!
//! SET turns whatever value it is given into text, and the variable's kind parses that text. So
//! `SET autocommit = 1` and `SET autocommit = 'on'` store the same literal.

use itertools::Itertools;

use crate::error::{Error, Result, bail, error};
use crate::expr::Expr;
use crate::optimizer::PASSES;
use crate::types::{Type, Value, temporal};

/// The SQL modes that would change what a statement means. SET accepts them, because a dump sets them
/// around triggers and routines, but a statement that one of them could change then fails.
pub const UNSUPPORTED_SQL_MODES: &[&str] = &[
    "ANSI",
    "ANSI_QUOTES",
    "PIPES_AS_CONCAT",
    "NO_BACKSLASH_ESCAPES",
    "HIGH_NOT_PRECEDENCE",
    "REAL_AS_FLOAT",
    "ORACLE",
    "DB2",
    "MAXDB",
    "MSSQL",
    "POSTGRESQL",
    "EMPTY_STRING_IS_NULL",
    "SIMULTANEOUS_ASSIGNMENT",
    "PAD_CHAR_TO_FULL_LENGTH",
    "NO_UNSIGNED_SUBTRACTION",
    "ALLOW_INVALID_DATES",
    "TIME_TRUNCATE_FRACTIONAL",
];

const SECONDS_IN_A_YEAR: i128 = 365 * 24 * 60 * 60;

/// Says which values a variable accepts, and how it stores them.
#[derive(Clone, Copy)]
pub enum Kind {
    /// ON or OFF, stored as 1 or 0.
    Switch,
    /// An integer from `min` to `max`, inclusive.
    Integer { min: i64, max: i64 },
    /// A timeout in seconds. One under a second or over a year is taken for the nearer of those.
    Seconds,
    /// A positive number of bytes, which may be written with a unit, as in `'512M'`.
    Size,
    /// A double from 0 to 1.
    Fraction,
    /// A time zone: an offset such as `'+08:00'`, or UTC, GMT or SYSTEM.
    Zone,
    /// A comma-separated list of SQL modes, stored in upper case.
    SqlMode,
    /// A comma-separated list of the optimizer's optional passes.
    Passes,
    /// One of these words, stored in lower case.
    OneOf(&'static [&'static str]),
    /// Any value. Dumps and drivers set the variable, so it is kept, but it changes nothing.
    Ignored,
    /// Another value would change answers, and shoal has only the default. SET warns, and keeps that.
    Fixed,
    /// The variable cannot be set.
    ReadOnly,
}

impl Kind {
    /// Returns the literal that `SET name = text` stores, or the reason why SET must fail.
    pub fn check_assignment(self, name: &str, text: &str) -> Result<Expr> {
        if let Self::ReadOnly = self {
            bail!(
                ReadOnlyVariable,
                "Variable '{name}' is a read only variable"
            );
        }
        self.parse(text).ok_or_else(|| self.wrong_value(name, text))
    }

    /// Parses a value into the literal that is stored. Returns `None` if the value is not valid.
    pub fn parse(self, text: &str) -> Option<Expr> {
        match self {
            Self::Switch => match text.to_uppercase().as_str() {
                "0" | "OFF" | "FALSE" => Some(Expr::int(0)),
                "1" | "ON" | "TRUE" => Some(Expr::int(1)),
                _ => None,
            },
            Self::Integer { min, max } => {
                let number: i64 = text.parse().ok()?;
                (min..=max).contains(&number).then(|| Expr::int(number))
            }
            Self::Seconds => {
                let seconds: i128 = text.parse().ok()?;
                Some(Expr::int(seconds.clamp(1, SECONDS_IN_A_YEAR) as i64))
            }
            Self::Size => parse_size(text).map(Expr::int),
            Self::Fraction => {
                let fraction: f64 = text.parse().ok()?;
                let literal = Expr::literal(Value::Float(fraction), Type::DOUBLE);
                (0.0..=1.0).contains(&fraction).then_some(literal)
            }
            Self::Zone => parse_time_zone(text),
            Self::SqlMode => Some(Expr::text(&list_items(&text.to_uppercase()).join(","))),
            Self::Passes => parse_passes(text),
            Self::OneOf(words) => {
                let word = words.iter().find(|word| word.eq_ignore_ascii_case(text))?;
                Some(Expr::text(word))
            }
            Self::Ignored | Self::Fixed | Self::ReadOnly => match text.parse() {
                Ok(number) => Some(Expr::int(number)),
                Err(_) => Some(Expr::text(text)),
            },
        }
    }

    /// Makes the error for a value that does not parse, with advice on what would.
    fn wrong_value(self, name: &str, text: &str) -> Error {
        let advice = match self {
            Self::Zone => {
                return error!(
                    UnknownTimeZone,
                    "Unknown or incorrect time zone: '{text}'; give an offset such as '+08:00'"
                );
            }
            Self::Integer { min, max } => format!("; it is from {min} to {max}"),
            Self::Seconds => "; give a number of seconds".into(),
            Self::Size => "; give a size such as '512M'".into(),
            Self::Fraction => "; it is from 0 to 1".into(),
            Self::Passes => format!("; the passes are {}", optional_passes().join(", ")),
            Self::OneOf(words) => format!("; it is {}", words.join(" or ")),
            Self::Switch | Self::SqlMode | Self::Ignored | Self::Fixed | Self::ReadOnly => {
                String::new()
            }
        };
        error!(
            WrongVariableValue,
            "Variable '{name}' can't be set to the value of '{text}'{advice}"
        )
    }
}

/// Parses a size such as `1000`, `512M` or `1.5GiB` into bytes. The units are powers of 1024.
fn parse_size(text: &str) -> Option<i64> {
    let text = text.to_uppercase();
    let number = text.trim_end_matches(['B', 'I', 'K', 'M', 'G', 'T']);
    let power = match text[number.len()..].chars().next() {
        None | Some('B') => 0,
        Some('K') => 1,
        Some('M') => 2,
        Some('G') => 3,
        Some('T') => 4,
        Some(_) => return None,
    };
    let bytes = number.trim().parse::<f64>().ok()? * 1024_f64.powi(power);
    (bytes >= 1.0).then_some(bytes as i64)
}

fn parse_time_zone(text: &str) -> Option<Expr> {
    if text.to_uppercase() == "SYSTEM" {
        return Some(Expr::text("SYSTEM"));
    }
    temporal::parse_zone(text.as_bytes())?;
    Some(Expr::text(text))
}

/// Parses a list of optimizer passes, and spells each as the optimizer does.
fn parse_passes(text: &str) -> Option<Expr> {
    let mut passes = Vec::new();
    for item in list_items(&text.to_uppercase()) {
        passes.push(optional_passes().find(|name| name.eq_ignore_ascii_case(item))?);
    }
    Some(Expr::text(&passes.join(",")))
}

/// Lists the names of the optimizer passes that may be disabled.
fn optional_passes() -> impl Iterator<Item = &'static str> {
    PASSES
        .iter()
        .filter(|pass| pass.optional)
        .map(|pass| pass.name)
}

/// Splits a comma-separated list, dropping spaces around items and items that are empty.
fn list_items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}
