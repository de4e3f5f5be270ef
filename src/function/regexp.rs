//! Regular expressions. They match anywhere in the text, and ignore case if its collation does.

use fancy_regex::{Captures, ParseError, Regex};

use super::Param::{self, Int, Text};
use super::string::{Charset, append};
use super::{Call, Function, Prepared, function};
use crate::error::{Error, Result, bail, error};
use crate::expr::{Expr, Row};
use crate::types::{Collation, Type};

pub const FUNCTIONS: &[Function] = &[
    function(
        &["regexp_like"],
        2..=3,
        "(text, pattern[, flags]): whether it matches; also `REGEXP`",
        |call| {
            let (call, pattern) = prepare(call, &[Text], 2)?;
            call.returning(Type::BOOL, move |row| {
                pattern.get(row)?.is_match(&*row.text(0)).map_err(failure)
            })
        },
    ),
    function(
        &["regexp_substr"],
        2..=5,
        "(text, pattern[, start[, n[, flags]]]): the nth match",
        |call| {
            let (call, pattern) = prepare(call, &[Text, Text, Int, Int, Text], 4)?;
            let ty = call.text_type();
            call.writing(ty, move |row, out| {
                if row.int_or(3, 1) < 1 {
                    bail!(
                        WrongArguments,
                        "Incorrect arguments to regexp_substr: matches count from 1"
                    );
                }
                let found = nth_match(&*pattern.get(row)?, row)?;
                Ok(found
                    .filter(|(_, matched)| !matched.is_empty())
                    .map(|(_, matched)| out.extend(matched.bytes())))
            })
        },
    ),
    function(
        &["regexp_instr"],
        2..=6,
        "(text, pattern[, start[, n[, end[, flags]]]]): where the nth match begins, or ends if end is 1",
        |call| {
            let (call, pattern) = prepare(call, &[Text, Text, Int, Int, Int, Text], 5)?;
            call.returning(Type::BIGINT, move |row| {
                let end @ 0..=1 = row.int_or(4, 0) else {
                    bail!(
                        WrongArguments,
                        "Incorrect arguments to regexp_instr: the return option is 0 or 1"
                    )
                };
                let found = nth_match(&*pattern.get(row)?, row)?;
                Ok(found.map_or(0, |(start, matched)| {
                    start + end * matched.chars().count() as i64
                }))
            })
        },
    ),
    function(
        &["regexp_replace"],
        2..=6,
        "(text, pattern[, new[, start[, n[, flags]]]]): with all, or the nth, replaced; `$1` is a group",
        |call| {
            let (call, pattern) = prepare(call, &[Text, Text, Text, Int, Int, Text], 5)?;
            let ty = Type::common_text([call.args[0].ty]);
            call.writing(ty, move |row, out| replace(&*pattern.get(row)?, row, out))
        },
    ),
];

/// Moves the flags and the collation into the pattern, so that one argument decides the program.
fn prepare<'a>(
    call: Call<'a>,
    params: &[Param],
    flags_at: usize,
) -> Result<(Call<'a>, Prepared<Regex>)> {
    let mut call = call.taking(params);
    let loose =
        Type::common_text([call.args[0].ty, call.args[1].ty]).collation() == Collation::GeneralCi;
    let mut parts = vec![call.args.remove(1), Expr::bool(loose)];
    parts.extend(call.args.drain((flags_at - 1).min(call.args.len())..));
    let flagged =
        Call::new("regexp_pattern", parts, call.environment).returning(Type::TEXT, with_flags)?;
    call.args.insert(1, flagged.folded());
    let pattern = Prepared::new(&call, 1, compile)?;
    Ok((call, pattern))
}

fn with_flags(row: Row) -> Result<String> {
    let (mut loose, mut modes) = (row.int(1) != 0, String::new());
    for flag in if row.count() > 2 { row.bytes(2) } else { &[] } {
        match flag {
            b'c' | b'i' => loose = *flag == b'i',
            b'm' => modes += "(?m)",
            b'n' => modes += "(?s)",
            b'u' => {}
            _ => {
                bail!(
                    WrongArguments,
                    "Incorrect arguments to a regular expression: flags are c, i, m, n, u"
                )
            }
        }
    }
    if row.bytes(0).is_empty() {
        bail!(Regexp, "A regular expression cannot be empty");
    }
    Ok(format!(
        "{}{modes}{}",
        if loose { "(?i)" } else { "" },
        row.text(0)
    ))
}

/// In MySQL these classes cover all of Unicode, and in the regex crate only ASCII.
const CLASSES: [(&str, &str); 7] = [
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:alnum:]", r"\p{Alphabetic}\d"),
    ("[:digit:]", r"\d"),
    ("[:lower:]", r"\p{Lowercase}"),
    ("[:upper:]", r"\p{Uppercase}"),
    ("[:punct:]", r"\p{Punctuation}"),
    ("[:space:]", r"\s"),
];

fn compile(source: &[u8]) -> Result<Regex> {
    let source = String::from_utf8_lossy(source).into_owned();
    let widen =
        |source: String, (name, class): &(&str, &str)| source.replace(name, &format!("[{class}]"));
    Regex::new(&CLASSES.iter().fold(source, widen)).map_err(failure)
}

fn failure(error: fancy_regex::Error) -> Error {
    match error {
        fancy_regex::Error::ParseError(_, ParseError::UnclosedOpenParen) => {
            error!(
                RegexpParenthesis,
                "Unmatched parenthesis in regular expression"
            )
        }
        fancy_regex::Error::ParseError(_, ParseError::InvalidClass) => {
            error!(RegexpBracket, "Unmatched bracket in regular expression")
        }
        fancy_regex::Error::ParseError(_, reason) => {
            error!(Regexp, "Invalid regular expression: {reason}")
        }
        other => error!(Regexp, "Regular expression failed: {other}"),
    }
}

/// The byte at which the character in argument `at`, or else the first, begins.
fn start(text: &str, row: Row, at: usize) -> Result<usize> {
    match row.int_or(at, 1) {
        ..1 => bail!(
            WrongArguments,
            "Incorrect arguments to a regular expression: positions count from 1"
        ),
        start if start == 1 || text.is_empty() => Ok(0),
        start if start - 1 > Charset::Utf8.count(text.as_bytes()) => {
            bail!(
                Regexp,
                "Position {start} is beyond the text in a regular expression search"
            )
        }
        start => Ok(Charset::Utf8.split(text.as_bytes(), start - 1).0.len()),
    }
}

/// The matches from byte `from` on. Unlike the crate's iterator, it finds an empty match that
/// touches the one before, as MySQL does.
fn matches<'a>(
    pattern: &'a Regex,
    text: &'a str,
    from: usize,
) -> impl Iterator<Item = Result<Captures<'a, str>>> {
    let mut next = Some(from);
    std::iter::from_fn(move || {
        let found = pattern
            .captures_from_pos(text, next.take()?)
            .map_err(failure)
            .transpose()?;
        if let Some(whole) = found.as_ref().ok().and_then(|groups| groups.get(0)) {
            next = match whole.as_str() {
                "" => text[whole.end()..]
                    .chars()
                    .next()
                    .map(|c| whole.end() + c.len_utf8()),
                _ => Some(whole.end()),
            };
        }
        Some(found)
    })
}

/// The position and text of the match that arguments 2 and 3 ask for.
fn nth_match(pattern: &Regex, row: Row) -> Result<Option<(i64, String)>> {
    let text = row.text(0);
    let passed = (row.int_or(3, 1).max(1) - 1) as usize;
    let found =
        itertools::process_results(matches(pattern, &text, start(&text, row, 2)?), |mut all| {
            all.nth(passed)
        })?;
    let whole = found.and_then(|groups| groups.get(0));
    Ok(whole.map(|whole| {
        (
            text[..whole.start()].chars().count() as i64 + 1,
            whole.as_str().to_owned(),
        )
    }))
}

fn replace(pattern: &Regex, row: Row, out: &mut Vec<u8>) -> Result<()> {
    let (text, only) = (row.text(0), row.int_or(4, 0));
    if only < 0 {
        bail!(
            WrongArguments,
            "Incorrect arguments to regexp_replace: matches count from 1"
        );
    }
    let template = if row.count() > 2 { row.bytes(2) } else { &[] };
    let mut copied = 0;
    for (number, groups) in (1..).zip(matches(pattern, &text, start(&text, row, 3)?)) {
        let groups = groups?;
        if let Some(whole) = groups
            .get(0)
            .filter(|_| !text.is_empty() && (only == 0 || only == number))
        {
            append(out, text[copied..whole.start()].as_bytes(), 1)?;
            expand(template, &groups, out)?;
            copied = whole.end();
        }
    }
    append(out, text[copied..].as_bytes(), 1)
}

/// Writes a replacement, in which `$n` is a group and a backslash makes the next character plain.
fn expand(mut template: &[u8], groups: &Captures<str>, out: &mut Vec<u8>) -> Result<()> {
    loop {
        template = match template {
            [] | [b'\\'] => return Ok(()),
            [b'$', rest @ ..] => {
                // The number takes as many digits as still name a group.
                let numbers =
                    rest.iter()
                        .map_while(|&c| char::from(c).to_digit(10))
                        .scan(0, |n, digit| {
                            *n = *n * 10 + digit as usize;
                            (*n < groups.len()).then_some(*n)
                        });
                let Some((digits, number)) = (1..).zip(numbers).last() else {
                    bail!(
                        Regexp,
                        "A `$` in a replacement must be followed by a group's number"
                    )
                };
                append(
                    out,
                    groups
                        .get(number)
                        .map_or("", |group| group.as_str())
                        .as_bytes(),
                    1,
                )?;
                &rest[digits..]
            }
            [b'\\', plain, rest @ ..] | [plain, rest @ ..] => {
                out.push(*plain);
                rest
            }
        }
    }
}
