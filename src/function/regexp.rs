//! Regular expressions, which are run by the `fancy_regex` crate.
//!
//! A pattern matches anywhere in the text. It ignores case if the collation does, unless a flag
//! says otherwise.
//!
//! The crate cannot be stopped within a search. So the statement's [`Interrupt`] is checked between
//! searches, and a long text is searched on a thread that the statement can abandon.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use fancy_regex::{Captures, Match, ParseError, Regex};

use super::Param::{Int, Text};
use super::string::{Charset, append};
use super::{Call, Function, Prepared};
use crate::error::{Error, Result, bail, error};
use crate::expr::{Expr, Interrupt, KernelRow};
use crate::types::Type;
use crate::vector::Vector;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["regexp_like"],
        arity: 2..=3,
        help: "(text, pattern[, flags]): whether the pattern matches anywhere; also written `text REGEXP pattern`",
        bind: regexp_like,
    },
    Function {
        names: &["regexp_substr"],
        arity: 2..=5,
        help: "(text, pattern[, start[, n[, flags]]]): the text of the nth match; NULL if there is none",
        bind: regexp_substr,
    },
    Function {
        names: &["regexp_instr"],
        arity: 2..=6,
        help: "(text, pattern[, start[, n[, end[, flags]]]]): the position of the nth match, or the position after it if end is 1; 0 if there is none",
        bind: regexp_instr,
    },
    Function {
        names: &["regexp_replace"],
        arity: 2..=6,
        help: "(text, pattern[, new[, start[, n[, flags]]]]): the text with every match, or only the nth, replaced by new, in which `$1` is the first capture group",
        bind: regexp_replace,
    },
];

/// The pattern is the second argument of every function here.
const PATTERN: usize = 1;

/// A search may take time that is quadratic in its text. From this length on, that can be long enough
/// to notice.
const LONG_TEXT_BYTES: usize = 8 << 10;

/// Reading the clock takes as long as a short search, so it is done for one row in this many.
const ROWS_PER_CHECK: usize = 16;

/// A copy of a regex must warm up again, which only this many rows repay.
const MIN_ROWS_FOR_COPY: usize = 512;

/// POSIX classes and their Unicode equivalents. In MySQL these classes cover all of Unicode, but in
/// the regex crate they cover only ASCII.
const POSIX_CLASSES: [(&str, &str); 7] = [
    ("[:alpha:]", r"\p{Alphabetic}"),
    ("[:alnum:]", r"\p{Alphabetic}\d"),
    ("[:digit:]", r"\d"),
    ("[:lower:]", r"\p{Lowercase}"),
    ("[:upper:]", r"\p{Uppercase}"),
    ("[:punct:]", r"\p{Punctuation}"),
    ("[:space:]", r"\s"),
];

fn regexp_like(call: Call) -> Result<Expr> {
    let (mut call, pattern) = prepare_pattern(call.cast_args(&[Text]), 2)?;
    if let Some(regex) = pattern.regex.constant().cloned() {
        let interrupt = pattern.interrupt.clone();
        call = call
            .vectorised(move |arguments| match_batch(&regex, arguments.strings(0)?, &interrupt));
    }
    call.returning(Type::BOOL, move |row| {
        pattern.search(row, |search| search.is_match())
    })
}

/// The vector form of REGEXP_LIKE. Threads that share a regex contend for its scratch space, so this uses
/// a copy. It leaves long texts, errors and interrupts to the kernel.
fn match_batch(regex: &Regex, texts: &Vector, interrupt: &Interrupt) -> Option<Vector> {
    if texts.len() < MIN_ROWS_FOR_COPY {
        return None;
    }
    let regex = regex.clone();
    let mut matched = BooleanBufferBuilder::new(texts.len());
    for row in 0..texts.len() {
        let text = texts.bytes(row);
        if text.len() >= LONG_TEXT_BYTES
            || (row.is_multiple_of(ROWS_PER_CHECK) && interrupt.check().is_err())
        {
            return None;
        }
        matched.append(regex.is_match(str::from_utf8(text).ok()?).ok()?);
    }
    Some(Vector::from_bools(matched.finish()))
}

/// An empty match gives NULL, as no match does.
fn regexp_substr(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Text, Text, Int, Int, Text]);
    let (call, pattern) = prepare_pattern(call, 4)?;
    let ty = call.common_text_type();
    call.writing(ty, move |row, out| {
        if row.int_or(3, 1) < 1 {
            bail!(
                WrongArguments,
                "Incorrect arguments to regexp_substr: matches count from 1"
            );
        }
        match pattern.nth_match(row)? {
            Some(found) if !found.is_empty() => {
                out.extend_from_slice(row.text(0)[found].as_bytes());
                Ok(Some(()))
            }
            _ => Ok(None),
        }
    })
}

fn regexp_instr(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Text, Text, Int, Int, Int, Text]);
    let (call, pattern) = prepare_pattern(call, 5)?;
    call.returning(Type::BIGINT, move |row| {
        let wants_end = match row.int_or(4, 0) {
            0 => false,
            1 => true,
            _ => bail!(
                WrongArguments,
                "Incorrect arguments to regexp_instr: the return option is 0 or 1"
            ),
        };
        let Some(found) = pattern.nth_match(row)? else {
            return Ok(0);
        };
        let offset = if wants_end { found.end } else { found.start };
        Ok(row.text(0)[..offset].chars().count() as i64 + 1)
    })
}

fn regexp_replace(call: Call) -> Result<Expr> {
    let call = call.cast_args(&[Text, Text, Text, Int, Int, Text]);
    let (call, pattern) = prepare_pattern(call, 5)?;
    let ty = Type::common_text([call.args[0].ty]);
    call.writing(ty, move |row, out| {
        let template = if row.count() > 2 {
            row.bytes(2).to_vec()
        } else {
            Vec::new()
        };
        let start = row.int_or(3, 1);
        let wanted = row.int_or(4, 0);
        let replaced = pattern.search(row, move |search| {
            replace_matches(search, &template, start, wanted)
        })?;
        append(out, &replaced)
    })
}

/// A call's pattern, and what stops its searches.
struct Pattern {
    regex: Prepared<Regex>,
    interrupt: Interrupt,
}

impl Pattern {
    /// Runs `work` on the pattern and the text of one row.
    fn search<T: Send + 'static>(
        &self,
        row: KernelRow,
        work: impl FnOnce(Search) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let regex = self.regex.get(row)?;
        let text = row.text(0);
        if row.number().is_multiple_of(ROWS_PER_CHECK) || text.len() >= LONG_TEXT_BYTES {
            self.interrupt.check()?;
        }
        if text.len() < LONG_TEXT_BYTES {
            return work(Search {
                regex: &regex,
                text: &text,
                interrupt: &self.interrupt,
            });
        }

        let regex = Arc::clone(&regex);
        let text = text.into_owned();
        let interrupt = self.interrupt.clone();
        self.interrupt.abandon_if_fired(move || {
            work(Search {
                regex: &regex,
                text: &text,
                interrupt: &interrupt,
            })
        })
    }

    /// Finds the bytes that REGEXP_SUBSTR or REGEXP_INSTR asks for with its `start` and `n` arguments.
    fn nth_match(&self, row: KernelRow) -> Result<Option<Range<usize>>> {
        let start = row.int_or(2, 1);
        let mut remaining = row.int_or(3, 1).max(1);
        self.search(row, move |search| {
            let mut matcher = Matcher::new(search, start)?;
            while let Some(captures) = matcher.next_match()? {
                remaining -= 1;
                if remaining == 0 {
                    return Ok(Some(whole_match(&captures).range()));
                }
            }
            Ok(None)
        })
    }
}

/// One text, and the pattern to look for in it.
#[derive(Clone, Copy)]
struct Search<'a> {
    regex: &'a Regex,
    text: &'a str,
    interrupt: &'a Interrupt,
}

impl<'a> Search<'a> {
    fn is_match(self) -> Result<bool> {
        self.regex.is_match(self.text).map_err(regex_error)
    }

    fn captures_from(self, offset: usize) -> Result<Option<Captures<'a, str>>> {
        self.interrupt.check()?;
        self.regex
            .captures_from_pos(self.text, offset)
            .map_err(regex_error)
    }
}

/// Folds the collation and the optional flags, which are the last argument, into the pattern. That
/// one argument then decides the compiled regex, so it can be the key of a [`Prepared`].
fn prepare_pattern(mut call: Call, flags_position: usize) -> Result<(Call, Pattern)> {
    let collation = Type::common_text([call.args[0].ty, call.args[PATTERN].ty]).collation();
    let ignore_case = collation.ignores_case();
    let flags = if call.args.len() > flags_position {
        call.args.pop()
    } else {
        None
    };

    // The pattern becomes an inner call of `regexp_pattern(pattern, ignore_case[, flags])`.
    let mut inner_args = vec![call.args.remove(PATTERN), Expr::bool(ignore_case)];
    inner_args.extend(flags);
    let inner_call = Call::new("regexp_pattern", inner_args, call.environment);
    let full_pattern = inner_call.returning(Type::TEXT, pattern_with_flags)?;
    call.args.insert(PATTERN, full_pattern.folded());

    let pattern = Pattern {
        regex: Prepared::new(&call, PATTERN, compile)?,
        interrupt: call.environment.interrupt.clone(),
    };
    Ok((call, pattern))
}

/// The kernel of `regexp_pattern`. It writes MySQL's flags as inline flags before the pattern, so
/// that `'a.b'` with the flags `'in'` becomes `(?i)(?s)a.b`.
fn pattern_with_flags(row: KernelRow) -> Result<String> {
    let mut ignore_case = row.int(1) != 0;
    let mut modes = String::new();
    let flags = if row.count() > 2 { row.bytes(2) } else { &[] };
    for flag in flags {
        match flag {
            b'c' => ignore_case = false,
            b'i' => ignore_case = true,
            b'm' => modes += "(?m)",
            b'n' => modes += "(?s)",
            // This flag asks for Unix line endings only, which is already the crate's rule.
            b'u' => {}
            _ => bail!(
                WrongArguments,
                "Incorrect arguments to a regular expression: flags are c, i, m, n, u"
            ),
        }
    }

    if row.bytes(0).is_empty() {
        bail!(Regexp, "A regular expression cannot be empty");
    }
    let case_mode = if ignore_case { "(?i)" } else { "" };
    Ok(format!("{case_mode}{modes}{}", row.text(0)))
}

fn compile(source: &[u8]) -> Result<Regex> {
    let mut source = String::from_utf8_lossy(source).into_owned();
    for (posix, unicode) in POSIX_CLASSES {
        source = source.replace(posix, &format!("[{unicode}]"));
    }
    Regex::new(&source).map_err(regex_error)
}

/// Converts the crate's error, from compiling or from matching, to ours.
fn regex_error(error: fancy_regex::Error) -> Error {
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

/// The byte offset of the character at position `start`, which counts from 1.
fn start_offset(text: &str, start: i64) -> Result<usize> {
    if start < 1 {
        bail!(
            WrongArguments,
            "Incorrect arguments to a regular expression: positions count from 1"
        );
    }
    if start == 1 || text.is_empty() {
        return Ok(0);
    }
    if start - 1 > Charset::Utf8.count(text.as_bytes()) {
        bail!(
            Regexp,
            "Position {start} is beyond the text in a regular expression search"
        );
    }
    let (skipped, _) = Charset::Utf8.split(text.as_bytes(), start - 1);
    Ok(skipped.len())
}

/// Finds the successive matches of a pattern. Unlike the crate's iterators, it also finds an empty
/// match that directly follows another match, as MySQL does.
struct Matcher<'a> {
    search: Search<'a>,
    /// The byte at which the next search starts, or `None` once the text is used up.
    next_offset: Option<usize>,
}

impl<'a> Matcher<'a> {
    /// Starts at the character at position `start`, which counts from 1.
    fn new(search: Search<'a>, start: i64) -> Result<Self> {
        Ok(Self {
            search,
            next_offset: Some(start_offset(search.text, start)?),
        })
    }

    fn next_match(&mut self) -> Result<Option<Captures<'a, str>>> {
        let Some(offset) = self.next_offset.take() else {
            return Ok(None);
        };
        let Some(captures) = self.search.captures_from(offset)? else {
            return Ok(None);
        };

        // After an empty match, step over one character, or the same match would be found again.
        let whole = whole_match(&captures);
        self.next_offset = if whole.as_str().is_empty() {
            let following = self.search.text[whole.end()..].chars().next();
            following.map(|c| whole.end() + c.len_utf8())
        } else {
            Some(whole.end())
        };
        Ok(Some(captures))
    }
}

fn whole_match<'a>(captures: &Captures<'a, str>) -> Match<'a> {
    captures.get(0).expect("capture group 0 is the whole match")
}

/// Makes the result of REGEXP_REPLACE. A `wanted` of 0 replaces every match. An empty text stays
/// empty, even if the pattern matches it.
fn replace_matches(search: Search, template: &[u8], start: i64, wanted: i64) -> Result<Vec<u8>> {
    if wanted < 0 {
        bail!(
            WrongArguments,
            "Incorrect arguments to regexp_replace: matches count from 1"
        );
    }

    // Copy the text up to each wanted match, and then the replacement for that match.
    let text = search.text;
    let mut out = Vec::with_capacity(text.len());
    let mut matcher = Matcher::new(search, start)?;
    let mut copied_to = 0;
    let mut occurrence = 0;
    while let Some(captures) = matcher.next_match()? {
        occurrence += 1;
        if !text.is_empty() && (wanted == 0 || wanted == occurrence) {
            let whole = whole_match(&captures);
            append(&mut out, &text.as_bytes()[copied_to..whole.start()])?;
            expand_template(template, &captures, &mut out)?;
            copied_to = whole.end();
        }
    }
    append(&mut out, &text.as_bytes()[copied_to..])?;
    Ok(out)
}

/// Writes a replacement, in which `$n` is a capture group and a backslash escapes the next byte.
fn expand_template(mut template: &[u8], captures: &Captures<str>, out: &mut Vec<u8>) -> Result<()> {
    loop {
        match template {
            [] | [b'\\'] => return Ok(()),
            [b'$', after_dollar @ ..] => {
                let (number, rest) = split_capture_number(after_dollar, captures.len())?;
                // A capture group that took no part in the match is empty.
                let captured = captures.get(number).map_or("", |found| found.as_str());
                append(out, captured.as_bytes())?;
                template = rest;
            }
            [b'\\', literal, rest @ ..] | [literal, rest @ ..] => {
                out.push(*literal);
                template = rest;
            }
        }
    }
}

/// Splits the number of a capture group from the start of `text`. It takes as many digits as still
/// name one, so with two capture groups `$12` is the first of them followed by `2`.
fn split_capture_number(text: &[u8], capture_count: usize) -> Result<(usize, &[u8])> {
    let mut number = 0;
    let mut length = 0;
    for digit in text.iter().take_while(|byte| byte.is_ascii_digit()) {
        let longer = number * 10 + usize::from(digit - b'0');
        if longer >= capture_count {
            break;
        }
        number = longer;
        length += 1;
    }
    if length == 0 {
        bail!(
            Regexp,
            "A `$` in a replacement must be followed by a group's number"
        );
    }
    Ok((number, &text[length..]))
}
