//! Operators and calls.

use sqlparser::ast::{
    self, BinaryOperator, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator,
};

use super::literal::{hex_literal, number_literal, temporal_literal};
use super::subquery::Use;
use super::{Binder, collation_named, unsupported};
use crate::catalog::suggest;
use crate::error::{Code, Result, bail, error};
use crate::expr::{Arithmetic, CastMode, Comparison, Expr};
use crate::function;
use crate::parser::{self, MAX_NESTING, Variable, bytes_of, form};
use crate::types::{Collation, Origin, Type};

/// The most parts in an expression. BETWEEN and its like repeat an operand, so nesting them doubles it.
const MAX_PARTS: usize = 1_000_000;

pub fn comparison(op: &BinaryOperator) -> Option<Comparison> {
    Some(match op {
        BinaryOperator::Eq => Comparison::Eq,
        BinaryOperator::NotEq => Comparison::Ne,
        BinaryOperator::Lt => Comparison::Lt,
        BinaryOperator::LtEq => Comparison::Le,
        BinaryOperator::Gt => Comparison::Gt,
        BinaryOperator::GtEq => Comparison::Ge,
        BinaryOperator::Spaceship => Comparison::NullSafeEq,
        _ => return None,
    })
}

/// The operands of a chain of one operator, without recursion: the chain may be very long.
pub fn chain<'a>(expr: &'a ast::Expr, connective: &BinaryOperator) -> Vec<&'a ast::Expr> {
    let (mut operands, mut open) = (Vec::new(), vec![expr]);
    while let Some(next) = open.pop() {
        match next {
            ast::Expr::BinaryOp { left, op, right } if op == connective => {
                open.extend([&**right, &**left])
            }
            ast::Expr::Nested(inner) => open.push(inner),
            operand => operands.push(operand),
        }
    }
    operands
}

/// Rows compare column by column: all for equality, and up to the first difference for order.
pub fn compare_rows(op: Comparison, left: Vec<Expr>, right: Vec<Expr>) -> Result<Expr> {
    if left.len() != right.len() || (left.len() > MAX_NESTING && op.mirrored() != op) {
        bail!(
            OperandColumns,
            "Operand should contain {} column(s)",
            left.len().min(MAX_NESTING)
        );
    }
    let mut pairs = left.into_iter().zip(right);
    let strict = if matches!(op, Comparison::Lt | Comparison::Le) {
        Comparison::Lt
    } else {
        Comparison::Gt
    };
    Ok(match op {
        Comparison::Eq | Comparison::NullSafeEq => {
            Expr::and(pairs.map(|(a, b)| Expr::compare(op, a, b)).collect())
        }
        Comparison::Ne => Expr::or(pairs.map(|(a, b)| Expr::compare(op, a, b)).collect()),
        _ => {
            let last = pairs
                .next_back()
                .map_or(Expr::bool(true), |(a, b)| Expr::compare(op, a, b));
            pairs.rfold(last, |later, (a, b)| {
                let tie = Expr::and(vec![
                    Expr::compare(Comparison::Eq, a.clone(), b.clone()),
                    later,
                ]);
                Expr::or(vec![Expr::compare(strict, a, b), tie])
            })
        }
    })
}

/// A call's arguments; `None` stands for `*`.
pub fn arguments(call: &ast::Function) -> Result<Vec<Option<&ast::Expr>>> {
    let FunctionArguments::List(list) = &call.args else {
        return Err(unsupported(call));
    };
    let each = list.args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Ok(Some(value)),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => Ok(None),
        other => Err(unsupported(other)),
    });
    each.collect()
}

/// The name and arguments of a call.
pub fn as_call(expr: &ast::Expr) -> Option<(&str, Vec<&ast::Expr>)> {
    let ast::Expr::Function(call) = expr else {
        return None;
    };
    Some((
        &call.name.0.last()?.as_ident()?.value,
        arguments(call).ok()?.into_iter().collect::<Option<_>>()?,
    ))
}

fn text_of(expr: &Expr) -> String {
    expr.as_literal()
        .map(|value| value.display(expr.ty))
        .unwrap_or_default()
}

fn negated_if(negated: bool, condition: Expr) -> Expr {
    if negated {
        condition.negated()
    } else {
        condition
    }
}

impl Binder<'_> {
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        if self.depth > 4 * MAX_NESTING {
            bail!(
                TooDeep,
                "An expression has a chain of more than {} operators",
                4 * MAX_NESTING
            );
        }
        self.depth += 1;
        let bound = self.unfolded(expr);
        self.depth -= 1;
        let bound = bound?;
        let repeats =
            !matches!(expr, ast::Expr::BinaryOp { .. } | ast::Expr::Nested(_)) || self.depth == 0;
        if repeats && bound.size() > MAX_PARTS {
            bail!(TooDeep, "An expression has more than {MAX_PARTS} parts");
        }
        Ok(
            if bound.args().iter().all(|arg| arg.as_literal().is_some()) {
                bound.folded()
            } else {
                bound
            },
        )
    }

    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// An operand that may have several columns.
    pub(super) fn row(&mut self, expr: &ast::Expr) -> Result<Vec<Expr>> {
        match expr {
            ast::Expr::Tuple(items) => self.exprs(items),
            ast::Expr::Subquery(query) => self.scalar_subquery(query),
            ast::Expr::Nested(inner) => self.row(inner),
            single => Ok(vec![self.expr(single)?]),
        }
    }

    fn unfolded(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as Ast;
        if let Some(test) = self.subquery_test(expr, Use::Value)? {
            return Ok(test);
        }
        Ok(match expr {
            Ast::Identifier(name) => self.column(std::slice::from_ref(name))?,
            Ast::CompoundIdentifier(parts) => self.column(parts)?,
            Ast::Nested(inner) => self.expr(inner)?,
            Ast::Value(value) => self
                .literal(&value.value)
                .map_err(|error| error.at(bytes_of(value.span)))?,
            Ast::BinaryOp {
                op: op @ BinaryOperator::And,
                ..
            } => Expr::and(self.exprs(chain(expr, op))?),
            Ast::BinaryOp {
                op: op @ BinaryOperator::Or,
                ..
            } => Expr::or(self.exprs(chain(expr, op))?),
            Ast::BinaryOp { left, op, right } => self.binary(left, op, right)?,
            Ast::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            } => self.expr(expr)?.negated(),
            Ast::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } => self.expr(expr)?.minus(),
            Ast::UnaryOp {
                op: UnaryOperator::Plus,
                expr,
            } => self.expr(expr)?,
            Ast::UnaryOp {
                op: UnaryOperator::BitwiseNot,
                expr,
            } => self.call("~", [&**expr])?,
            Ast::IsNull(inner) | Ast::IsUnknown(inner) => self.expr(inner)?.null_test(),
            Ast::IsNotNull(inner) | Ast::IsNotUnknown(inner) => {
                self.expr(inner)?.null_test().negated()
            }
            Ast::IsTrue(inner) => self.expr(inner)?.true_test(),
            Ast::IsNotTrue(inner) => self.expr(inner)?.true_test().negated(),
            Ast::IsFalse(inner) => self.expr(inner)?.negated().true_test(),
            Ast::IsNotFalse(inner) => self.expr(inner)?.negated().true_test().negated(),
            Ast::In {
                expr,
                target: ast::InTarget::List(items),
                negated,
                ..
            } => negated_if(*negated, self.in_list(expr, items)?),
            Ast::Between {
                expr,
                negated,
                low,
                high,
            } => negated_if(
                *negated,
                self.expr(expr)?.between(self.expr(low)?, self.expr(high)?),
            ),
            Ast::Like {
                negated,
                any: false,
                expr,
                pattern,
                escape_char,
            } => {
                let escape = escape_char
                    .as_ref()
                    .map(|escape| self.expr(escape))
                    .transpose()?;
                let escape = match escape
                    .as_ref()
                    .map(text_of)
                    .unwrap_or_default()
                    .chars()
                    .collect::<Vec<_>>()[..]
                {
                    [] => '\\',
                    [only] => only,
                    _ => bail!(WrongArguments, "Incorrect arguments to ESCAPE"),
                };
                negated_if(*negated, self.expr(expr)?.like(self.expr(pattern)?, escape))
            }
            Ast::RLike {
                negated,
                expr,
                pattern,
                ..
            } => negated_if(*negated, self.call("regexp_like", [&**expr, pattern])?),
            Ast::MemberOf(member) => self.call("member of", [&*member.value, &member.array])?,
            Ast::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref())?,
            Ast::Collate { expr, collation } => {
                let collation = collation_named(
                    collation.to_string().trim_matches(['`', '\'']),
                    self.context,
                )?;
                self.expr(expr)?
                    .into_text()
                    .retype(Type::text(collation, Origin::Collate))
            }
            Ast::Function(call) => self.function(call)?,
            Ast::Subquery(_) | Ast::Tuple(_) => match <[Expr; 1]>::try_from(self.row(expr)?) {
                Ok([only]) => only,
                Err(_) => bail!(OperandColumns, "Operand should contain 1 column(s)"),
            },
            other => return Err(unsupported(other)),
        })
    }

    fn literal(&mut self, value: &ast::Value) -> Result<Expr> {
        Ok(match value {
            ast::Value::Number(digits, _) => number_literal(digits)?,
            ast::Value::SingleQuotedString(text) => Expr::text(text),
            ast::Value::HexStringLiteral(digits) => hex_literal(digits),
            ast::Value::Boolean(value) => Expr::bool(*value),
            ast::Value::Null => Expr::null(Type::Null),
            // LOAD DATA reads fields into variables, which are then columns.
            ast::Value::Placeholder(name) => match self.level().scope.find(&[], name) {
                Ok(Some(field)) => field.value.clone(),
                _ => self.variable(&Variable::named(name))?,
            },
            other => return Err(unsupported(other)),
        })
    }

    fn binary(&mut self, left: &ast::Expr, op: &BinaryOperator, right: &ast::Expr) -> Result<Expr> {
        if let Some(comparison) = comparison(op) {
            return compare_rows(comparison, self.row(left)?, self.row(right)?);
        }
        let interval = |side| {
            as_call(side)
                .filter(|(name, _)| *name == form::INTERVAL)
                .map(|(_, args)| args)
        };
        let arithmetic = match (op, interval(left), interval(right)) {
            (BinaryOperator::Plus, Some(step), None) => {
                return self.call("date_add", [right].into_iter().chain(step));
            }
            (BinaryOperator::Plus, None, Some(step)) => {
                return self.call("date_add", [left].into_iter().chain(step));
            }
            (BinaryOperator::Minus, None, Some(step)) => {
                return self.call("date_sub", [left].into_iter().chain(step));
            }
            (BinaryOperator::Plus, ..) => Arithmetic::Add,
            (BinaryOperator::Minus, ..) => Arithmetic::Subtract,
            (BinaryOperator::Multiply, ..) => Arithmetic::Multiply,
            (BinaryOperator::Divide, ..) => Arithmetic::Divide,
            (BinaryOperator::Modulo, ..) => Arithmetic::Modulo,
            (BinaryOperator::Custom(_), ..) => Arithmetic::IntegerDivide,
            (BinaryOperator::Arrow, ..) => return self.call("json_extract", [left, right]),
            (BinaryOperator::LongArrow, ..) => {
                let found = self.call("json_extract", [left, right])?;
                return self.builtin("json_unquote", vec![found]);
            }
            (BinaryOperator::Assignment, ..) => return self.assignment(left, right),
            _ => return self.call(&op.to_string().to_lowercase(), [left, right]),
        };
        Ok(Expr::arithmetic(
            arithmetic,
            self.expr(left)?,
            self.expr(right)?,
        ))
    }

    fn in_list(&mut self, subject: &ast::Expr, items: &[ast::Expr]) -> Result<Expr> {
        match <[Expr; 1]>::try_from(self.row(subject)?) {
            Ok([single]) => Ok(single.in_list(self.exprs(items)?)),
            Err(row) => {
                let tests = items
                    .iter()
                    .map(|item| compare_rows(Comparison::Eq, row.clone(), self.row(item)?));
                Ok(Expr::or(tests.collect::<Result<_>>()?))
            }
        }
    }

    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        branches: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;
        let branches = branches.iter().map(|branch| {
            let when = self.expr(&branch.condition)?;
            let when = operand.iter().fold(when, |when, operand| {
                Expr::compare(Comparison::Eq, operand.clone(), when)
            });
            Ok((when, self.expr(&branch.result)?))
        });
        let branches = branches.collect::<Result<_>>()?;
        Ok(Expr::case(
            branches,
            otherwise.map_or(Ok(Expr::null(Type::Null)), |value| self.expr(value))?,
        ))
    }

    fn call<'e>(
        &mut self,
        name: &str,
        args: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Expr> {
        let args = self.exprs(args)?;
        self.builtin(name, args)
    }

    pub(super) fn builtin(&self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        function::bind(name, args, self.context.environment()).map_err(|error| match error.kind() {
            Code::DoesNotExist => {
                let functions = function::FAMILIES
                    .iter()
                    .flat_map(|(_, functions)| *functions);
                let names = functions
                    .flat_map(|function| function.names)
                    .chain(super::aggregate::NAMES);
                suggest(error, name, names.copied())
            }
            _ => error,
        })
    }

    fn function(&mut self, call: &ast::Function) -> Result<Expr> {
        let ident = call
            .name
            .0
            .last()
            .and_then(ast::ObjectNamePart::as_ident)
            .ok_or_else(|| unsupported(call))?;
        let span = Some(bytes_of(ident.span)).filter(|span| !span.is_empty());
        self.named_function(&ident.value.to_lowercase(), call)
            .map_err(|error| error.at(span))
    }

    fn named_function(&mut self, name: &str, call: &ast::Function) -> Result<Expr> {
        if super::aggregate::NAMES.contains(&name) {
            return self.aggregate(name, call);
        } else if let Some(over) = &call.over {
            return self.window_function(name, call, over);
        }
        let plain = matches!(&call.args, FunctionArguments::List(list) if list.duplicate_treatment.is_none() && list.clauses.is_empty());
        let Some(mut args) = arguments(call)?
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .filter(|_| plain)
        else {
            bail!(
                Syntax,
                "You have an error in your SQL syntax: {name} is not an aggregate"
            );
        };
        if matches!(name, "date_add" | "date_sub" | "adddate" | "subdate")
            && let Some((form::INTERVAL, step)) = args.get(1).and_then(|arg| as_call(arg))
        {
            args.splice(1..2, step);
        } else if matches!(name, "date_add" | "date_sub") || name == form::INTERVAL {
            bail!(
                Syntax,
                "You have an error in your SQL syntax: an INTERVAL is added to a date, or taken from one"
            );
        }
        match (name, &args[..]) {
            ("values", [ast::Expr::Identifier(column)]) => {
                self.column(&[ast::Ident::new(super::change::NEW_ROW), column.clone()])
            }
            ("grouping", [key]) => self.grouping(key),
            ("any_value", [value]) => self.expr(value),
            (form::DEFAULT, [column]) => self.default_of(column),
            (form::DEFAULT, _) => Err(error!(
                Syntax,
                "You have an error in your SQL syntax: DEFAULT stands only for a column's value"
            )),
            (form::CAST | form::CHARSET | form::TEMPORAL, [value, detail]) => {
                let (value, detail) = (self.expr(value)?, text_of(&self.expr(detail)?));
                self.conversion(name, value, &detail)
            }
            _ => self.call(name, args),
        }
    }

    fn conversion(&mut self, name: &str, value: Expr, detail: &str) -> Result<Expr> {
        Ok(match name {
            form::TEMPORAL => temporal_literal(&text_of(&value), detail)?,
            form::CHARSET => {
                let collation = Collation::nearest(detail)
                    .ok_or_else(|| error!(UnknownCollation, "Unknown character set: '{detail}'"))?;
                if !Collation::is_utf8(detail) {
                    self.context.warn(error!(
                        NotSupported,
                        "text in {detail} is kept, compared and sorted as utf8mb4"
                    ));
                }
                let origin = if value.as_literal().is_some() {
                    Origin::Literal
                } else {
                    Origin::Column
                };
                value
                    .into_text()
                    .cast_as(Type::text(collation, origin), CastMode::Explicit)
            }
            _ => match parser::parse_cast_target(detail)? {
                Type::Json if !value.ty.is_string() => value.into_json(),
                ty => value.cast_as(ty, CastMode::Explicit),
            },
        })
    }
}
