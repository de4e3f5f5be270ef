//! Reads an SQL script, which is one connection.
//!
//! A comment such as `-- weight: 100`, on a line of its own, gives the weight of the next statement.
//! [`Script`] drops the comments between statements, so they are picked out of its input as it reads.

use std::cell::RefCell;
use std::io::{self, BufRead, BufReader, Read};

use super::action::Action;
use super::collector::Collector;
use super::connection::{Autocommit, Connection, Entry, Source};
use super::{MAX_WEIGHT, at_line};
use crate::error::{Result, bail, error};
use crate::scanner::{LexemeKind, Scanner, VersionComments};
use crate::script::{Script, ScriptStatement};

/// A weight comment is looked for in this many bytes at the start of a line.
const MAX_COMMENT_BYTES: usize = 1024;

pub fn read(input: &mut dyn BufRead, mut collector: Collector) -> Result<()> {
    let comments = RefCell::new(WeightComments::default());
    let mut script = Script::new(BufReader::new(Tap {
        input,
        comments: &comments,
    }));
    script.assume_utf8();

    let mut connection = Connection::new(Source::Script, Autocommit::On);
    while let Some(statement) = script.next() {
        let outcome = match statement {
            Ok(statement) => {
                let weight = comments.borrow_mut().take_for(&statement);
                run(&statement, weight, &mut connection, &mut collector)
            }
            Err(cause) => Err(error!(WrongArguments, "{cause}")),
        };
        outcome.map_err(|error| at_line(error, &collector.name, script.line()))?;
    }
    connection.finish(&mut collector);
    collector.finish();
    Ok(())
}

fn run(
    statement: &ScriptStatement,
    weight: Option<String>,
    connection: &mut Connection,
    collector: &mut Collector,
) -> Result<()> {
    let entry = Entry {
        sql: &statement.text,
        line: statement.line,
        weight: weight.as_deref().map(parse_weight).transpose()?,
    };

    let action = connection.action_of(entry.sql);
    let writes_file = match action {
        Action::WriteFile => true,
        Action::Execute => {
            let prepared = connection.expand(entry.sql);
            prepared.is_some_and(|sql| connection.action_of(&sql) == Action::WriteFile)
        }
        _ => false,
    };
    if writes_file {
        bail!(
            WrongArguments,
            "A workload runs once for each design, and so cannot write a file"
        );
    }
    connection.run(entry, action, collector);
    Ok(())
}

fn parse_weight(text: &str) -> Result<f64> {
    match text.parse() {
        Ok(weight) if (0.0..=MAX_WEIGHT).contains(&weight) => Ok(weight),
        _ => bail!(
            WrongArguments,
            "The weight '{text}' is not a number from 0 to {MAX_WEIGHT:e}"
        ),
    }
}

/// Passes its input on, and shows it to [`WeightComments`].
struct Tap<'a> {
    input: &'a mut dyn BufRead,
    comments: &'a RefCell<WeightComments>,
}

impl Read for Tap<'_> {
    /// Gives at most one line, so that the comments never run ahead of the script.
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let available = self.input.fill_buf()?;
        let line_length = memchr::memchr(b'\n', available).map_or(available.len(), |end| end + 1);
        let length = line_length.min(buffer.len());
        buffer[..length].copy_from_slice(&available[..length]);
        self.input.consume(length);
        self.comments.borrow_mut().watch(&buffer[..length]);
        Ok(length)
    }
}

/// The weight comments that have been read since the last statement.
#[derive(Default)]
struct WeightComments {
    found: Vec<WeightComment>,
    /// Whether only empty lines and line comments have followed the last of `found`.
    is_last_unused: bool,
    /// The start of the line that is being read.
    line: Vec<u8>,
    finished_lines: usize,
    /// The line on which the previous statement ends.
    previous_end: usize,
}

struct WeightComment {
    line: usize,
    value: String,
}

impl WeightComments {
    /// Takes in a line, or a part of one.
    fn watch(&mut self, bytes: &[u8]) {
        let room = MAX_COMMENT_BYTES - self.line.len();
        self.line.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if !bytes.ends_with(b"\n") {
            return;
        }
        self.finished_lines += 1;

        // Only the last of a run of comments counts, so a run of any length takes no memory.
        let line = String::from_utf8_lossy(&self.line);
        let line = line.trim_start_matches('\u{feff}').trim();
        let is_bare = line.is_empty() || leading_comment(line).is_some_and(|it| it.1.is_empty());
        if let Some(value) = weight_text(line) {
            if self.is_last_unused && is_bare {
                self.found.pop();
            }
            self.found.push(WeightComment {
                line: self.finished_lines,
                value: value.to_owned(),
            });
            self.is_last_unused = true;
        }
        self.is_last_unused &= is_bare;
        self.line.clear();
    }

    /// Returns the value of the last weight comment between the previous statement and this one.
    fn take_for(&mut self, statement: &ScriptStatement) -> Option<String> {
        let between = self.previous_end + 1..statement.line;
        self.previous_end = statement.line + statement.text.matches('\n').count();
        let mut found = std::mem::take(&mut self.found).into_iter();
        let comment = found.rfind(|comment| between.contains(&comment.line))?;
        Some(comment.value)
    }
}

/// Returns the `100` of a line such as `-- weight: 100` or `/* WEIGHT = 100 */`.
fn weight_text(line: &str) -> Option<&str> {
    let (comment, _) = leading_comment(line)?;
    let (label, value) = comment.split_once([':', '='])?;
    if !label.trim().eq_ignore_ascii_case("weight") {
        return None;
    }
    Some(value.trim())
}

/// Returns the text of the comment that `line` starts with, without its marks, and what follows it.
fn leading_comment(line: &str) -> Option<(&str, &str)> {
    let lexeme = Scanner::new(VersionComments::Skip).scan(line.as_bytes(), 0)?;
    if lexeme.kind != LexemeKind::Comment {
        return None;
    }

    let (comment, rest) = line.split_at(lexeme.end);
    let text = match comment.strip_prefix("/*") {
        Some(inside) if lexeme.unterminated => Some(inside),
        Some(inside) => inside.strip_suffix("*/"),
        None => comment.strip_prefix("--").or(comment.strip_prefix('#')),
    };
    Some((text?, rest))
}
