//! Syntax that looks like a call but that only the binder can resolve, such as `CAST(a AS CHAR)`.
//!
//! The tree of an expression is sqlparser's, so each special form is stored as the node of that tree
//! that is nearest to it. This file alone knows which, and [`SpecialForm::of`] gives the parts back.

use sqlparser::ast::{
    self, CastKind, DataType, DateTimeField, Expr, FunctionArg, FunctionArgExpr, FunctionArguments,
    Ident, ObjectName, TimezoneInfo, Value,
};
use sqlparser::tokenizer::Span;

use super::lexer::byte_range;
use super::operand::{call, string_literal};
use crate::error::Result;
use crate::types::Type;

/// `DEFAULT` is stored as a call of this name. It is a reserved word, so no function can have it.
const DEFAULT_KEYWORD: &str = "DEFAULT";

/// JSON_VALUE with clauses is stored as a call of this name, which no unquoted word can be.
const JSON_VALUE_WITH_CLAUSES: &str = "json_value with clauses";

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
    /// `JSON_VALUE(document, path ...)` with at least one clause.
    JsonValue(JsonValueCall<'a>),
    /// `?` in a prepared statement, which is known by its byte offset in the text.
    Parameter { offset: usize },
}

/// The parts of a call of JSON_VALUE. A fallback of `None` stands for ERROR.
#[derive(Clone, Copy)]
pub struct JsonValueCall<'a> {
    pub document: &'a Expr,
    pub path: &'a Expr,
    pub returning: Option<CastTarget<'a>>,
    pub on_empty: Option<&'a Expr>,
    pub on_error: Option<&'a Expr>,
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
    pub fn of(expr: &'a Expr) -> Option<Self> {
        match expr {
            Expr::Cast {
                kind: CastKind::Cast,
                expr: value,
                data_type: DataType::Custom(type_text, _),
                ..
            } => Some(Self::Cast {
                value,
                target: CastTarget(unquoted_word(type_text)?),
            }),
            Expr::Convert {
                expr: value,
                charset: Some(charset),
                ..
            } => Some(Self::Charset {
                value,
                charset: unquoted_word(charset)?,
            }),
            Expr::Interval(ast::Interval {
                value,
                leading_field: Some(DateTimeField::Custom(unit)),
                ..
            }) => Some(Self::Interval {
                amount: value,
                unit: &unit.value,
            }),
            Expr::Value(literal) if matches!(&literal.value, Value::Placeholder(name) if name == "?") => {
                Some(Self::Parameter {
                    offset: byte_range(literal.span).start,
                })
            }
            Expr::TypedString(literal) => Self::temporal(literal),
            Expr::Function(call) if unquoted_word(&call.name) == Some(DEFAULT_KEYWORD) => {
                Self::default_call(call)
            }
            Expr::Function(call) if unquoted_word(&call.name) == Some(JSON_VALUE_WITH_CLAUSES) => {
                Self::json_value(call)
            }
            _ => None,
        }
    }

    fn temporal(literal: &'a ast::TypedString) -> Option<Self> {
        let kind = match literal.data_type {
            DataType::Date => TemporalKind::Date,
            DataType::Time(..) => TemporalKind::Time,
            DataType::Timestamp(..) => TemporalKind::Timestamp,
            _ => return None,
        };
        let Value::SingleQuotedString(text) = &literal.value.value else {
            return None;
        };
        Some(Self::Temporal { kind, text })
    }

    fn json_value(call: &'a ast::Function) -> Option<Self> {
        let FunctionArguments::List(list) = &call.args else {
            return None;
        };
        let argument = |position: usize| match list.args.get(position)? {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value),
            _ => None,
        };
        let is_given = |fallback: &&'a Expr| !matches!(Self::of(fallback), Some(Self::Default));
        let Expr::Value(literal) = argument(2)? else {
            return None;
        };
        let Value::SingleQuotedString(type_text) = &literal.value else {
            return None;
        };
        Some(Self::JsonValue(JsonValueCall {
            document: argument(0)?,
            path: argument(1)?,
            returning: (!type_text.is_empty()).then_some(CastTarget(type_text)),
            on_empty: argument(3).filter(is_given),
            on_error: argument(4).filter(is_given),
        }))
    }

    fn default_call(call: &'a ast::Function) -> Option<Self> {
        let FunctionArguments::List(list) = &call.args else {
            return None;
        };
        match &list.args[..] {
            [] => Some(Self::Default),
            [FunctionArg::Unnamed(FunctionArgExpr::Expr(column))] => {
                Some(Self::DefaultOf { column })
            }
            _ => None,
        }
    }
}

/// Returns the text of a name that has one part and no quotes.
fn unquoted_word(name: &ObjectName) -> Option<&str> {
    let [part] = &name.0[..] else {
        return None;
    };
    let word = part.as_ident().filter(|word| word.quote_style.is_none())?;
    Some(&word.value)
}

/// The type is kept as it was written, since sqlparser's types cannot hold all of MySQL's.
pub fn cast(value: Expr, type_text: String) -> Expr {
    Expr::Cast {
        kind: CastKind::Cast,
        expr: Box::new(value),
        data_type: DataType::Custom(Ident::new(type_text).into(), Vec::new()),
        format: None,
    }
}

pub fn charset(value: Expr, charset: &str) -> Expr {
    Expr::Convert {
        is_try: false,
        expr: Box::new(value),
        data_type: None,
        charset: Some(Ident::new(charset).into()),
        target_before_value: false,
        styles: Vec::new(),
    }
}

pub fn interval(amount: Expr, unit: &str) -> Expr {
    Expr::Interval(ast::Interval {
        value: Box::new(amount),
        leading_field: Some(DateTimeField::Custom(Ident::new(unit))),
        leading_precision: None,
        last_field: None,
        fractional_seconds_precision: None,
    })
}

pub fn temporal(kind: TemporalKind, text: String) -> Expr {
    let data_type = match kind {
        TemporalKind::Date => DataType::Date,
        TemporalKind::Time => DataType::Time(None, TimezoneInfo::None),
        TemporalKind::Timestamp => DataType::Timestamp(None, TimezoneInfo::None),
    };
    Expr::TypedString(ast::TypedString {
        data_type,
        value: Value::SingleQuotedString(text).into(),
        uses_odbc_syntax: false,
    })
}

pub fn default() -> Expr {
    call(DEFAULT_KEYWORD, [])
}

pub fn default_of(column: Expr) -> Expr {
    call(DEFAULT_KEYWORD, [column])
}

pub fn parameter(span: Span) -> Expr {
    Expr::Value(Value::Placeholder("?".into()).with_span(span))
}

/// `arguments` are the document and the path, and `returning` is a type's text or empty. A fallback
/// of `None`, for ERROR, is stored as a bare DEFAULT, which is not a value.
pub fn json_value(
    mut arguments: Vec<Expr>,
    returning: String,
    on_empty: Option<Expr>,
    on_error: Option<Expr>,
) -> Expr {
    arguments.push(string_literal(returning));
    arguments.push(on_empty.unwrap_or_else(default));
    arguments.push(on_error.unwrap_or_else(default));
    call(JSON_VALUE_WITH_CLAUSES, arguments)
}
