//! The statements to design for, and how often each runs.

use crate::error::{Error, Result, bail, error};
use crate::parser::{self, Destination, Statement};
use crate::script::{Script, ScriptStatement};

pub struct Workload(pub Vec<Step>);

pub struct Step {
    pub sql: String,
    pub line: usize,
    pub weight: f64,
    /// It is a USE or a SET, on which the plans of later statements depend.
    pub prepares: bool,
}

pub fn statements(script: &str) -> impl Iterator<Item = Result<ScriptStatement>> {
    Script::new(script.as_bytes())
        .map(|read| read.map_err(|cause| error!(WrongArguments, "{cause}")))
}

impl Workload {
    pub fn read(text: &str) -> Result<Self> {
        let (lines, mut steps, mut passed) = (text.lines().collect::<Vec<_>>(), Vec::new(), 0);
        for statement in statements(text) {
            let ScriptStatement {
                text: sql, line, ..
            } = statement?;
            let mut step = Step {
                weight: 1.0,
                prepares: false,
                line,
                sql,
            };
            let above = lines.get(passed..line - 1).unwrap_or_default();
            passed = line - 1 + step.sql.lines().count();
            step.understand(above).map_err(|error| step.blame(error))?;
            steps.push(step);
        }
        Ok(Self(steps))
    }
}

impl Step {
    /// `above` holds the lines between the statement before and this one.
    fn understand(&mut self, above: &[&str]) -> Result<()> {
        if let Some(written) = above.iter().rev().find_map(|line| weight_in(line)) {
            let weight = written
                .parse()
                .ok()
                .filter(|weight| (0.0..=1e15).contains(weight));
            self.weight = weight.ok_or_else(|| {
                error!(
                    WrongArguments,
                    "The weight '{written}' is not a count of runs"
                )
            })?;
        }
        self.prepares = match parser::parse(&self.sql)? {
            Statement::Query(_, Some(Destination::File(..))) => {
                bail!(
                    WrongArguments,
                    "A workload runs once for each design, and so cannot write a file"
                )
            }
            statement => matches!(statement, Statement::Use(_) | Statement::Set(_)),
        };
        Ok(())
    }

    pub fn blame(&self, error: Error) -> Error {
        error.with_suffix(format!(
            " (in the workload's statement at line {})",
            self.line
        ))
    }
}

fn weight_in(line: &str) -> Option<&str> {
    let line = line.trim_start_matches('\u{feff}').trim();
    let comment = ["--", "#", "/*"]
        .iter()
        .find_map(|opening| line.strip_prefix(opening))?;
    let (label, value) = comment.trim_end_matches("*/").split_once([':', '='])?;
    label
        .trim()
        .eq_ignore_ascii_case("weight")
        .then_some(value.trim())
}
