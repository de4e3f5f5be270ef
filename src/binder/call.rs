//! Binds function calls, and the special forms that look like calls, such as CAST.
//!
//! A call is an aggregate (`aggregate`), a window function (`window`), one of a few functions that
//! only the binder can resolve, or else a scalar function of [`crate::function`].

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::aggregate::SqlAggregate;
use super::expression::Interval;
use super::literal::temporal_literal;
use super::scope::Qualifier;
use super::{Binder, Discarded, RowScope, last_identifier, unsupported};
use crate::catalog::suggest_nearest_name;
use crate::error::{Code, Error, Result, bail, error};
use crate::expr::{CastMode, Expr};
use crate::function;
use crate::parser::{JsonValueCall, SpecialForm, byte_range};
use crate::plan::ColumnSource;
use crate::types::{Charset, Collation, CollationOrigin, Type};

/// The arguments of a call, as they are written.
pub(super) struct Arguments<'a> {
    /// The arguments that are expressions.
    pub values: Vec<&'a ast::Expr>,
    /// How many arguments are `*`, as in `COUNT(*)`.
    pub star_count: usize,
}

impl<'a> Arguments<'a> {
    pub fn of(call: &'a ast::Function) -> Result<Self> {
        let FunctionArguments::List(list) = &call.args else {
            return Err(unsupported(call));
        };
        let mut values = Vec::new();
        let mut star_count = 0;
        for arg in &list.args {
            match arg {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => values.push(value),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => star_count += 1,
                other => return Err(unsupported(other)),
            }
        }
        Ok(Self { values, star_count })
    }
}

/// A call whose arguments are all expressions, for code that inspects syntax without binding it.
pub(super) struct PlainCall<'a> {
    /// The function's name, in the case in which it is written.
    pub name: &'a str,
    pub args: Vec<&'a ast::Expr>,
}

impl<'a> PlainCall<'a> {
    /// Returns the call that `expr` is, if it is one. A special form is not.
    pub fn of(expr: &'a ast::Expr) -> Option<Self> {
        let ast::Expr::Function(call) = expr else {
            return None;
        };
        let arguments = Arguments::of(call).ok()?;
        if arguments.star_count > 0 || SpecialForm::of(expr).is_some() {
            return None;
        }
        Some(Self {
            name: &last_identifier(&call.name)?.value,
            args: arguments.values,
        })
    }
}

impl Binder<'_> {
    /// Binds a call. An error that has no more exact position points at the function's name.
    pub(super) fn function_call(&mut self, call: &ast::Function) -> Result<Expr> {
        let ident = last_identifier(&call.name).ok_or_else(|| unsupported(call))?;
        let name = ident.value.to_lowercase();

        let result = if let Some(aggregate) = SqlAggregate::named(&name) {
            self.aggregate_call(aggregate, &name, call)
        } else if let Some(over) = &call.over {
            self.window_function(&name, call, over)
        } else {
            self.scalar_call(&name, call)
        };

        // A name that the parser has supplied, such as `locate` for POSITION(... IN ...), has no span.
        let span = byte_range(ident.span);
        if span.is_empty() {
            return result;
        }
        result.map_err(|error| error.with_span(span))
    }

    /// Binds a call that is neither an aggregate nor a window function.
    fn scalar_call(&mut self, name: &str, call: &ast::Function) -> Result<Expr> {
        // Only an aggregate takes `*`, DISTINCT, or a clause such as ORDER BY.
        let Arguments { values, star_count } = Arguments::of(call)?;
        let has_clauses = match &call.args {
            FunctionArguments::List(list) => {
                list.duplicate_treatment.is_some() || !list.clauses.is_empty()
            }
            _ => false,
        };
        if star_count > 0 || has_clauses {
            bail!(
                Syntax,
                "You have an error in your SQL syntax: {name} is not an aggregate"
            );
        }

        match (name, &values[..]) {
            // DATE_ADD and DATE_SUB need an INTERVAL. ADDDATE and SUBDATE also have a form without.
            ("date_add" | "date_sub" | "adddate" | "subdate", [date, second, rest @ ..])
                if let Some(interval) = Interval::of(second) =>
            {
                let mut args = self.date_and_interval(date, interval)?;
                args.extend(self.exprs(rest.iter().copied())?);
                self.builtin(name, args)
            }
            ("date_add" | "date_sub", _) | ("adddate" | "subdate", [_, _, _]) => {
                Err(misplaced_interval())
            }

            ("values", [ast::Expr::Identifier(column)]) => {
                self.qualified_column(Qualifier::NewRow, column)
            }
            ("grouping", [key]) => self.grouping_call(key),
            // A column that is not a group key already takes any one of its values.
            ("any_value", [value]) => self.expr(value),
            _ => self.call_builtin(name, values),
        }
    }

    /// Binds `args`, and calls the scalar function `name` on them.
    pub(super) fn call_builtin<'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Expr> {
        let args = self.exprs(args)?;
        self.builtin(name, args)
    }

    /// Calls the scalar function `name` on arguments that are already bound. If there is no such
    /// function, the error suggests a similar name.
    pub(super) fn builtin(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        match function::bind(name, args, self.context.environment()) {
            Err(error) if error.kind() == Code::DoesNotExist => {
                if self
                    .context
                    .has_discarded(&Discarded::Function(name.into()))
                {
                    bail!(
                        DiscardedFunction,
                        "FUNCTION {name} does not exist: stored routines are accepted and not kept"
                    );
                }
                let scalars = function::FAMILIES
                    .iter()
                    .flat_map(|(_, functions)| *functions);
                let scalar_names = scalars.flat_map(|function| function.names).copied();
                Err(suggest_nearest_name(
                    error,
                    name,
                    scalar_names.chain(SqlAggregate::names()),
                ))
            }
            result => result,
        }
    }

    /// Binds a special form that stands where a value is expected.
    pub(super) fn special_form(&mut self, form: SpecialForm) -> Result<Expr> {
        match form {
            SpecialForm::Cast { value, target } => {
                let value = self.expr(value)?;
                Ok(explicit_cast(value, target.resolve()?))
            }
            SpecialForm::Charset { value, charset } => self.convert_to_charset(value, charset),
            SpecialForm::Temporal { kind, text } => {
                temporal_literal(kind, text, self.context.environment())
            }
            SpecialForm::DefaultOf { column } => self.default_of(column),
            SpecialForm::JsonValue(call) => self.json_value(call),
            SpecialForm::Parameter { offset } => self.parameter(offset),

            // Where these two are allowed, the enclosing syntax binds them.
            SpecialForm::Interval { .. } => Err(misplaced_interval()),
            SpecialForm::Default => bail!(
                Syntax,
                "You have an error in your SQL syntax: DEFAULT stands only for a column's value"
            ),
        }
    }

    fn json_value(&mut self, call: JsonValueCall) -> Result<Expr> {
        let document = self.expr(call.document)?;
        let path = self.expr(call.path)?;
        let clauses = function::JsonValueClauses {
            returning: call.returning.map(|target| target.resolve()).transpose()?,
            on_empty: call.on_empty.map(|value| self.expr(value)).transpose()?,
            on_error: call.on_error.map(|value| self.expr(value)).transpose()?,
        };
        function::json_value(document, path, clauses, self.context.environment())
    }

    /// Binds the marker (`?`) at the byte `offset`, as the literal that it was given.
    pub(super) fn parameter(&self, offset: usize) -> Result<Expr> {
        self.context.parameter(offset).ok_or_else(|| {
            error!(
                Syntax,
                "You have an error in your SQL syntax: only a prepared statement may have '?'"
            )
            .with_span(offset..offset + 1)
        })
    }

    /// Binds `CONVERT(value USING charset)`. Text is always held as UTF-8, so a character set only
    /// chooses a collation, and decodes a binary literal.
    fn convert_to_charset(&mut self, value: &ast::Expr, charset: &str) -> Result<Expr> {
        let mut value = self.expr(value)?;
        let Some(collation) = Collation::nearest(charset) else {
            bail!(UnknownCollation, "Unknown character set: '{charset}'");
        };
        if Charset::named(charset) != Some(Charset::Utf8) {
            self.context.warn(error!(
                NotSupported,
                "text in {charset} is kept, compared and sorted as utf8mb4"
            ));
        }

        // The bytes of a literal such as `_gbk x'D5C5'` are in the character set that is named.
        if value.ty.collation() == Collation::Binary
            && let Some(bytes) = value.as_literal().and_then(|literal| literal.as_bytes())
            && let Some(Charset::Encoded(encoding)) = Charset::named(charset)
        {
            let Some(text) = encoding.decode_without_bom_handling_and_without_replacement(bytes)
            else {
                bail!(
                    WrongValue,
                    "Incorrect {charset} value: x'{}'",
                    hex::encode(bytes)
                );
            };
            value = Expr::text(&text);
        }

        let origin = match value.as_literal() {
            Some(_) => CollationOrigin::Literal,
            None => CollationOrigin::Column,
        };
        let ty = Type::text(collation, origin);
        Ok(value.into_text().cast_as(ty, CastMode::Explicit))
    }

    /// Binds `DEFAULT(column)`.
    fn default_of(&mut self, column: &ast::Expr) -> Result<Expr> {
        // Find the stored column. The ids of a `RowScope` are not in `self.columns`.
        let source = match self.expr(column)?.columns().first() {
            Some(&id) if (id.0 as usize) < self.columns.len() => self.columns[id].source.clone(),
            _ => None,
        };
        let Some(ColumnSource { table, position }) = source else {
            return Err(Error::unsupported(
                "DEFAULT() of anything but a table's column in a query",
            ));
        };

        let column = &table.schema.columns[position];
        match &column.default {
            Some(text) => {
                let default = self.bind_stored_expression(text, &RowScope::default())?;
                Ok(default.cast_exactly(column.ty))
            }
            None if column.nullable => Ok(Expr::null(column.ty)),
            None => bail!(
                NoDefault,
                "Field '{}' doesn't have a default value",
                column.name
            ),
        }
    }
}

/// Applies `CAST(value AS ty)`. A cast to JSON parses a string, and wraps any other value.
fn explicit_cast(value: Expr, ty: Type) -> Expr {
    if ty == Type::Json && !value.ty.is_string() {
        return value.into_json();
    }
    value.cast_as(ty, CastMode::Explicit)
}

fn misplaced_interval() -> Error {
    error!(
        Syntax,
        "You have an error in your SQL syntax: an INTERVAL is added to a date, or taken from one"
    )
}
