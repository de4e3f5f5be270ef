//! Reads a workload: the statements to design for, and how often each runs.
//!
//! A workload is an SQL script. A comment such as `-- weight: 100`, on a line of its own, gives the
//! weight of the next statement.

use crate::error::{Error, Result, bail, error};
use crate::parser::{self, Destination, Statement};
use crate::scanner::{LexemeKind, Scanner, VersionComments};
use crate::script::{Script, ScriptStatement};

/// The weight of a statement that has no weight comment.
const DEFAULT_WEIGHT: f64 = 1.0;

/// Weights are limited so that the weighted totals stay finite.
const MAX_WEIGHT: f64 = 1e15;

pub struct Workload {
    pub statements: Vec<WorkloadStatement>,
}

pub struct WorkloadStatement {
    pub sql: String,
    /// The line on which the statement starts, counted from 1.
    pub line: usize,
    /// How often the statement runs, relative to the others.
    pub weight: f64,
    /// Whether it is a USE or a SET, on which the plans of later statements depend.
    pub changes_settings: bool,
}

impl Workload {
    pub fn parse(text: &str) -> Result<Self> {
        let lines: Vec<&str> = text.lines().collect();
        let mut lines_consumed = 0;

        let mut statements = Vec::new();
        for statement in split_script(text) {
            let statement = statement?;

            // Splitting drops the comments between statements, so the weight is looked for in the
            // text. No line is in between if the previous statement ends on this one's first line.
            let line = statement.line;
            let lines_between = lines.get(lines_consumed..line - 1).unwrap_or_default();
            lines_consumed = line - 1 + statement.text.lines().count();

            let parsed = WorkloadStatement::parse(statement, lines_between);
            statements.push(parsed.map_err(|error| at_workload_line(error, line))?);
        }
        Ok(Self { statements })
    }
}

impl WorkloadStatement {
    fn parse(statement: ScriptStatement, lines_above: &[&str]) -> Result<Self> {
        let weight = find_weight(lines_above)?;

        let parsed = parser::parse(&statement.text)?;
        if matches!(parsed, Statement::Query(_, Some(Destination::File(..)))) {
            bail!(
                WrongArguments,
                "A workload runs once for each design, and so cannot write a file"
            );
        }

        Ok(Self {
            sql: statement.text,
            line: statement.line,
            weight,
            changes_settings: matches!(parsed, Statement::Use(_) | Statement::Set(_)),
        })
    }
}

/// Splits a workload, or a design's script, into its statements.
pub fn split_script(script: &str) -> impl Iterator<Item = Result<ScriptStatement>> {
    let mut script = Script::new(script.as_bytes());
    script.assume_utf8();
    script.map(|statement| statement.map_err(|cause| error!(WrongArguments, "{cause}")))
}

/// Adds to an error the line of the workload's statement that caused it.
pub fn at_workload_line(error: Error, line: usize) -> Error {
    error.with_suffix(format!(" (in the workload's statement at line {line})"))
}

/// Returns the weight that the lines above a statement give it. The last weight comment counts.
fn find_weight(lines: &[&str]) -> Result<f64> {
    let Some(text) = lines.iter().rev().find_map(|line| weight_text(line)) else {
        return Ok(DEFAULT_WEIGHT);
    };
    match text.parse() {
        Ok(weight) if (0.0..=MAX_WEIGHT).contains(&weight) => Ok(weight),
        _ => bail!(
            WrongArguments,
            "The weight '{text}' is not a number from 0 to {MAX_WEIGHT:e}"
        ),
    }
}

/// Returns the `100` of a line such as `-- weight: 100` or `/* WEIGHT = 100 */`.
fn weight_text(line: &str) -> Option<&str> {
    // A file's first line may start with a byte order mark.
    let line = line.trim_start_matches('\u{feff}').trim();
    let (label, value) = leading_comment(line)?.split_once([':', '='])?;
    if !label.trim().eq_ignore_ascii_case("weight") {
        return None;
    }
    Some(value.trim())
}

/// Returns the text of the comment that `line` starts with, without the comment's marks.
fn leading_comment(line: &str) -> Option<&str> {
    let lexeme = Scanner::new(VersionComments::Skip).scan(line.as_bytes(), 0)?;
    if lexeme.kind != LexemeKind::Comment {
        return None;
    }

    let comment = &line[lexeme.range()];
    match comment.strip_prefix("/*") {
        Some(inside) if lexeme.unterminated => Some(inside),
        Some(inside) => inside.strip_suffix("*/"),
        None => comment.strip_prefix("--").or(comment.strip_prefix('#')),
    }
}
