//! Syntax that looks like a call but that only the binder can resolve, such as `CAST(a AS CHAR)`.
//!
//! The tree of an expression is sqlparser's, so we cannot add kinds of node to it. This file alone knows
//! how a special form is stored in that tree, and [`SpecialForm::of`] gives its parts back with types.

// The binder does not use this module yet.
#![allow(dead_code)]

use sqlparser::ast::{Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Value};

use super::operand::{call, string_literal};
use crate::error::Result;
use crate::types::Type;

/// A special form, with its parts borrowed from the syntax tree.
#[derive(Clone, Copy)]
pub enum SpecialForm<'a> {
    /// `CAST(value AS target)`, `CONVERT(value, target)` or `BINARY value`.
    Cast {
        value: &'a Expr,
        target: CastTarget<'a>,
    },
    /// `CONVERT(value USING charset)`, `CHAR(... USING charset)` or `_charset 'value'`.
    Charset { value: &'a Expr, charset: &'a str },
    /// `INTERVAL amount unit`. The unit is in lower case, as in `day` or `year_month`.
    Interval { amount: &'a Expr, unit: &'a str },
    /// `DATE 'text'`, `TIME 'text'` or `TIMESTAMP 'text'`, or an ODBC escape such as `{d 'text'}`.
    Temporal { kind: TemporalKind, text: &'a str },
    /// `DEFAULT` alone, as in `UPDATE t SET a = DEFAULT`.
    Default,
    /// `DEFAULT(column)`. The parser has not checked that the argument is a column.
    DefaultOf { column: &'a Expr },
}

/// The type in a cast, as it was written.
#[derive(Clone, Copy)]
pub struct CastTarget<'a>(&'a str);

impl CastTarget<'_> {
    /// Returns the type, or an error if CAST does not take it.
    pub fn resolve(self) -> Result<Type> {
        super::parse_cast_target(self.0)
    }
}

/// The keyword before a date or time literal.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TemporalKind {
    Date,
    Time,
    Timestamp,
}

impl TemporalKind {
    /// Returns the keyword in upper case.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Date => "DATE",
            Self::Time => "TIME",
            Self::Timestamp => "TIMESTAMP",
        }
    }
}

impl<'a> SpecialForm<'a> {
    /// Returns the special form that `expr` is, if it is one.
    ///
    /// Ask this before matching on the kind of `expr`: a special form may be stored as any kind of node.
    pub fn of(expr: &'a Expr) -> Option<Self> {
        let Expr::Function(call) = expr else {
            return None;
        };
        let FunctionArguments::List(list) = &call.args else {
            return None;
        };
        let argument = |index: usize| match list.args.get(index)? {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
            _ => None,
        };
        let string = |index: usize| match argument(index)? {
            Expr::Value(literal) => match &literal.value {
                Value::SingleQuotedString(text) => Some(text.as_str()),
                _ => None,
            },
            _ => None,
        };

        Some(match call.name.0.last()?.as_ident()?.value.as_str() {
            form::CAST => Self::Cast {
                value: argument(0)?,
                target: CastTarget(string(1)?),
            },
            form::CHARSET => Self::Charset {
                value: argument(0)?,
                charset: string(1)?,
            },
            form::INTERVAL => Self::Interval {
                amount: argument(0)?,
                unit: string(1)?,
            },
            form::TEMPORAL => Self::Temporal {
                kind: match string(1)? {
                    "date" => TemporalKind::Date,
                    "time" => TemporalKind::Time,
                    _ => TemporalKind::Timestamp,
                },
                text: string(0)?,
            },
            form::DEFAULT => match argument(0) {
                Some(column) => Self::DefaultOf { column },
                None => Self::Default,
            },
            _ => return None,
        })
    }
}

/// The names of the calls that stand for special syntax.
pub mod form {
    pub const CAST: &str = " cast";
    pub const CHARSET: &str = " charset";
    pub const INTERVAL: &str = " interval";
    pub const TEMPORAL: &str = " temporal";
    pub const DEFAULT: &str = " default";
}

pub fn cast(value: Expr, type_text: String) -> Expr {
    call(form::CAST, [value, string_literal(type_text)])
}

pub fn charset(value: Expr, charset: &str) -> Expr {
    call(form::CHARSET, [value, string_literal(charset)])
}

pub fn interval(amount: Expr, unit: &str) -> Expr {
    call(form::INTERVAL, [amount, string_literal(unit)])
}

pub fn temporal(kind: TemporalKind, text: String) -> Expr {
    call(
        form::TEMPORAL,
        [text, kind.keyword().to_lowercase()].map(string_literal),
    )
}

pub fn default() -> Expr {
    call(form::DEFAULT, [])
}

pub fn default_of(column: Expr) -> Expr {
    call(form::DEFAULT, [column])
}
