//! Reads the text of a statement that the plan cache may serve, without parsing it.
//!
//! These are the statements that it takes. A *value* is a number, a plain string or a marker (`?`).
//!
//! ```text
//! SELECT [DISTINCT] columns FROM table WHERE conditions [ORDER BY columns] [FOR UPDATE]
//! UPDATE table SET column = [column +] value, ... WHERE conditions
//! DELETE FROM table WHERE conditions
//! ```
//!
//! The conditions are `column = value` or `column BETWEEN value AND value`, joined by AND. A SELECT's
//! columns may be in [`AGGREGATES`].

use std::ops::Range;

use crate::binder::{Context, plain_literal};
use crate::expr::{ArithmeticOp, Comparison, Expr};
use crate::scanner::{LexemeKind, Scanner, VersionComments};

/// A longer statement is not looked at.
const MAX_STATEMENT_BYTES: usize = 2048;

const AGGREGATES: [&str; 5] = ["count", "sum", "avg", "min", "max"];

/// A statement's text without its values, and those values.
pub struct SplitText {
    pub key: String,
    pub values: Vec<Expr>,
}

impl SplitText {
    /// Gives `None` for any statement that has more than names, values and a few symbols in it.
    pub fn of(sql: &str, context: &dyn Context) -> Option<Self> {
        let start = sql.get(.."select".len())?;
        let is_verb = |verb: &&str| start.eq_ignore_ascii_case(verb);
        if sql.len() > MAX_STATEMENT_BYTES || !["select", "update", "delete"].iter().any(is_verb) {
            return None;
        }

        let mut key = String::with_capacity(sql.len());
        let mut values = Vec::new();
        let mut copied = 0;
        for (kind, Range { start, end }) in lexemes(sql) {
            let text = &sql[start..end];
            let value = match kind {
                LexemeKind::Word | LexemeKind::QuotedName => continue,
                LexemeKind::Symbol
                    if matches!(text, "=" | "," | "." | "*" | "+" | "-" | "(" | ")") =>
                {
                    continue;
                }
                LexemeKind::Symbol if text == "?" => context.parameter(start)?,
                LexemeKind::Number | LexemeKind::String { .. } => plain_literal(text)?,
                _ => return None,
            };
            values.push(value);
            key.push_str(&sql[copied..start]);
            key.push('?');
            copied = end;
        }
        key.push_str(&sql[copied..]);
        Some(Self { key, values })
    }
}

fn lexemes(sql: &str) -> impl Iterator<Item = (LexemeKind, Range<usize>)> {
    let all = Scanner::new(VersionComments::ReadUpTo(u32::MAX)).lexemes(sql.as_bytes());
    let meaningful = all.filter(|lexeme| lexeme.kind != LexemeKind::Space);
    meaningful.map(|lexeme| (lexeme.kind, lexeme.range()))
}

/// What a statement does with each of its values.
pub struct Outline<'a> {
    pub verb: Verb,
    pub database: Option<&'a str>,
    pub table: &'a str,
    /// The first values are assigned, and the rest are compared with the columns in `compared`.
    pub assigned: Vec<Assigned<'a>>,
    pub compared: Vec<(&'a str, Comparison)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verb {
    Select,
    Update,
    Delete,
}

pub struct Assigned<'a> {
    pub column: &'a str,
    /// With an operator, the value is added to the column's old value, or is taken from it.
    pub operator: Option<ArithmeticOp>,
}

impl<'a> Outline<'a> {
    /// Reads the key of a [`SplitText`]. A SELECT's list is passed over, as its plan shows what that is.
    pub fn of(key: &'a str) -> Option<Self> {
        let tokens: Vec<&str> = lexemes(key).map(|(_, range)| &key[range]).collect();
        let mut tokens = Tokens(&tokens);
        let verb = if tokens.eat("update") {
            Verb::Update
        } else if tokens.eat("delete") && tokens.eat("from") {
            Verb::Delete
        } else if tokens.eat("select") {
            while !tokens.eat("from") {
                tokens.pass_over_selected()?;
            }
            Verb::Select
        } else {
            return None;
        };
        let (database, table) = tokens.qualified_name()?;

        let mut assigned = Vec::new();
        if verb == Verb::Update {
            tokens.expect("set")?;
            assigned = tokens.list(",", Tokens::assignment)?;
        }
        tokens.expect("where")?;
        let compared = tokens.list("and", Tokens::comparisons)?.concat();
        if verb == Verb::Select && tokens.eat("order") {
            tokens.expect("by")?;
            tokens.list(",", Tokens::sort_key)?;
        }
        if verb == Verb::Select && tokens.eat("for") {
            tokens.expect("update")?;
        }
        tokens.0.is_empty().then_some(Self {
            verb,
            database,
            table,
            assigned,
            compared,
        })
    }
}

/// The tokens that have yet to be read.
struct Tokens<'t, 'a>(&'t [&'a str]);

impl<'a> Tokens<'_, 'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.0.split_off_first().copied()
    }

    fn eat(&mut self, wanted: &str) -> bool {
        let is_next = self
            .0
            .first()
            .is_some_and(|next| next.eq_ignore_ascii_case(wanted));
        if is_next {
            self.next();
        }
        is_next
    }

    fn expect(&mut self, wanted: &str) -> Option<()> {
        self.eat(wanted).then_some(())
    }

    fn list<T>(&mut self, separator: &str, item: fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(separator) {
            items.push(item(self)?);
        }
        Some(items)
    }

    /// Reads `name` or `qualifier.name`.
    fn qualified_name(&mut self) -> Option<(Option<&'a str>, &'a str)> {
        let first = self.name()?;
        if self.eat(".") {
            return Some((Some(first), self.name()?));
        }
        Some((None, first))
    }

    fn name(&mut self) -> Option<&'a str> {
        let token = self.next().filter(|&token| token != "?")?;
        Some(token.trim_matches('`'))
    }

    /// Passes over one token of a SELECT's list, or over a whole aggregate of a column.
    fn pass_over_selected(&mut self) -> Option<()> {
        let token = self.next().filter(|token| !matches!(*token, "?" | "("))?;
        if !self.eat("(") {
            return Some(());
        }
        AGGREGATES
            .iter()
            .find(|name| token.eq_ignore_ascii_case(name))?;
        self.qualified_name()?;
        self.expect(")")
    }

    /// Reads a condition, and returns how each of its values is compared with its column.
    fn comparisons(&mut self) -> Option<Vec<(&'a str, Comparison)>> {
        let (_, column) = self.qualified_name()?;
        if self.eat("=") {
            self.expect("?")?;
            return Some(vec![(column, Comparison::Eq)]);
        }
        for token in ["between", "?", "and", "?"] {
            self.expect(token)?;
        }
        Some(vec![(column, Comparison::Ge), (column, Comparison::Le)])
    }

    fn sort_key(&mut self) -> Option<()> {
        self.qualified_name()?;
        if !self.eat("asc") {
            self.eat("desc");
        }
        Some(())
    }

    fn assignment(&mut self) -> Option<Assigned<'a>> {
        let (_, column) = self.qualified_name()?;
        self.expect("=")?;
        if self.eat("?") {
            let operator = None;
            return Some(Assigned { column, operator });
        }

        let (_, operand) = self.qualified_name()?;
        let operator = match self.next()? {
            "+" => ArithmeticOp::Add,
            "-" => ArithmeticOp::Subtract,
            _ => return None,
        };
        self.expect("?")?;
        let operator = Some(operator);
        (operand == column).then_some(Assigned { column, operator })
    }
}
