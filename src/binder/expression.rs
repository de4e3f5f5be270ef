//! Binds scalar expressions and their operators. `call` does function calls, and `literal` does
//! constants.
//!
//! The constructors of [`Expr`] apply MySQL's conversion rules and insert the casts, so this file
//! mostly maps each kind of syntax to its constructor.

use sqlparser::ast::{self, BinaryOperator, UnaryOperator};

use super::block::Clause;
use super::literal::literal;
use super::scope::Qualifier;
use super::subquery::SubqueryPredicate;
use super::{Binder, collation_named, unsupported};
use crate::error::{Result, bail};
use crate::expr::{ArithmeticOp, Comparison, Expr, ScalarOp};
use crate::parser::{MAX_NESTING, SpecialForm, Variable, byte_range};
use crate::types::{CollationOrigin, Type, Value, temporal};

/// The greatest depth of an expression. The parser limits nesting, but it reads a chain such as
/// `1 + 1 + ...` in a loop, and the tree of that chain is as deep as the chain is long.
const MAX_DEPTH: usize = 4 * MAX_NESTING;

/// The most nodes in a bound expression. BETWEEN and its like repeat an operand, so each level of
/// nesting them doubles the size.
const MAX_NODES: usize = 1_000_000;

impl Binder<'_> {
    /// Binds an expression in the innermost block. An operation on literals is folded.
    pub(super) fn expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        if self.expression_depth > MAX_DEPTH {
            bail!(
                TooDeep,
                "An expression has a chain of more than {MAX_DEPTH} operators"
            );
        }
        self.expression_depth += 1;
        let result = self.unfolded_expr(expr);
        self.expression_depth -= 1;
        let mut bound = result?;

        // Counting the nodes at each link of a long chain of operators would take quadratic time,
        // so those are counted only at the top of the expression.
        let is_link = matches!(expr, ast::Expr::BinaryOp { .. } | ast::Expr::Nested(_));
        if (!is_link || self.expression_depth == 0) && bound.size() > MAX_NODES {
            bail!(TooDeep, "An expression has more than {MAX_NODES} parts");
        }

        if !is_link && bound.is_volatile() {
            self.has_volatile_calls = true;
        }
        if self.has_volatile_calls {
            bound = bound.drawing_once();
        }
        if matches!(expr, ast::Expr::IsNull(_) | ast::Expr::Function(_)) {
            bound = self.matching_zero_date(bound);
        }

        if bound.args().iter().all(|arg| arg.as_literal().is_some()) {
            return Ok(bound.folded());
        }
        Ok(bound)
    }

    /// Applies a rule that MySQL keeps for ODBC's sake: in WHERE, `d IS NULL` also finds the zero date
    /// if `d` is a table's DATE or DATETIME column that is NOT NULL. Any other `test` is unchanged.
    fn matching_zero_date(&mut self, test: Expr) -> Expr {
        let Some((ScalarOp::IsNull, [tested])) = test.as_call() else {
            return test;
        };
        let zero = match tested.ty {
            Type::Date => temporal::ZERO_DATE,
            Type::DateTime(_) => temporal::ZERO_DATETIME,
            _ => return test,
        };
        if self.block().clause != Clause::Where || !self.is_stored_not_null(tested) {
            return test;
        }

        let zero = Expr::literal(Value::int(zero), tested.ty);
        let is_zero = Expr::compare(Comparison::Eq, tested.clone(), zero);
        Expr::or(vec![test, is_zero])
    }

    /// Whether `value` is a NOT NULL column of a stored table that is named in an enclosing FROM.
    fn is_stored_not_null(&self, value: &Expr) -> bool {
        let Some(id) = value.as_column() else {
            return false;
        };
        let mut tables = self.blocks.iter().flat_map(|block| &block.scope.tables);
        if !tables.any(|table| table.stored.is_some() && table.columns.contains(&id)) {
            return false;
        }
        let source = self.columns[id].source.as_ref();
        source.is_some_and(|source| !source.table.schema.columns[source.position].nullable)
    }

    /// Binds each of `exprs`, in order.
    pub(super) fn exprs<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ast::Expr>,
    ) -> Result<Vec<Expr>> {
        exprs.into_iter().map(|expr| self.expr(expr)).collect()
    }

    /// Binds an operand that may have several columns, such as either side of
    /// `(a, b) = (SELECT x, y FROM t)`.
    pub(super) fn row_operand(&mut self, expr: &ast::Expr) -> Result<Vec<Expr>> {
        match expr {
            ast::Expr::Tuple(items) => self.exprs(items),
            ast::Expr::Subquery(query) => self.scalar_subquery(query),
            ast::Expr::Nested(inner) => self.row_operand(inner),
            single => self.exprs([single]),
        }
    }

    /// Binds the top node of an expression. Its operands are bound through [`Self::expr`].
    fn unfolded_expr(&mut self, expr: &ast::Expr) -> Result<Expr> {
        use ast::Expr as Ast;

        if let Some(form) = SpecialForm::of(expr) {
            return self.special_form(form);
        }
        if let Some(predicate) = SubqueryPredicate::of(expr)? {
            return self.mark_join(&predicate);
        }

        Ok(match expr {
            // Names, constants and calls.
            Ast::Identifier(name) => self.column(std::slice::from_ref(name))?,
            Ast::CompoundIdentifier(parts) => self.column(parts)?,
            Ast::Value(value) => self
                .literal_or_variable(&value.value)
                .map_err(|error| error.with_span(byte_range(value.span)))?,
            Ast::Function(call) => self.function_call(call)?,

            // Parentheses around one value.
            Ast::Nested(inner) => self.expr(inner)?,
            Ast::Subquery(_) | Ast::Tuple(_) => {
                let Ok([value]) = <[Expr; 1]>::try_from(self.row_operand(expr)?) else {
                    bail!(OperandColumns, "Operand should contain 1 column(s)");
                };
                value
            }

            // Operators.
            Ast::BinaryOp { left, op, right } => match op {
                BinaryOperator::And => Expr::and(self.exprs(chain_operands(expr, op))?),
                BinaryOperator::Or => Expr::or(self.exprs(chain_operands(expr, op))?),
                _ => self.binary_operator(left, op, right)?,
            },
            Ast::UnaryOp { op, expr: operand } => match op {
                UnaryOperator::Not => self.expr(operand)?.negated(),
                UnaryOperator::Minus => self.expr(operand)?.unary_minus(),
                UnaryOperator::Plus => self.expr(operand)?,
                UnaryOperator::BitwiseNot => self.call_builtin("~", [&**operand])?,
                _ => return Err(unsupported(expr)),
            },
            Ast::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref())?,
            Ast::Collate { expr, collation } => self.collate(expr, collation)?,

            // The IS tests.
            Ast::IsNull(inner) | Ast::IsUnknown(inner) => self.expr(inner)?.null_test(),
            Ast::IsNotNull(inner) | Ast::IsNotUnknown(inner) => {
                self.expr(inner)?.null_test().negated()
            }
            Ast::IsTrue(inner) => self.expr(inner)?.true_test(),
            Ast::IsNotTrue(inner) => self.expr(inner)?.true_test().negated(),
            Ast::IsFalse(inner) => self.expr(inner)?.negated().true_test(),
            Ast::IsNotFalse(inner) => self.expr(inner)?.negated().true_test().negated(),

            // The other predicates.
            Ast::In {
                expr,
                target: ast::InTarget::List(items),
                negated,
                ..
            } => negate_if(*negated, self.in_list(expr, items)?),
            Ast::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let between = self.expr(expr)?.between(self.expr(low)?, self.expr(high)?);
                negate_if(*negated, between)
            }
            Ast::Like {
                negated,
                any: false,
                expr,
                pattern,
                escape_char,
            } => {
                let escape = self.like_escape(escape_char.as_deref())?;
                negate_if(*negated, self.expr(expr)?.like(self.expr(pattern)?, escape))
            }
            Ast::RLike {
                negated,
                expr,
                pattern,
                ..
            } => negate_if(
                *negated,
                self.call_builtin("regexp_like", [&**expr, pattern])?,
            ),
            Ast::MemberOf(member) => {
                self.call_builtin("member of", [&*member.value, &member.array])?
            }

            other => return Err(unsupported(other)),
        })
    }

    /// Binds a constant, or a variable, which the parser gives as a placeholder.
    fn literal_or_variable(&mut self, value: &ast::Value) -> Result<Expr> {
        let ast::Value::Placeholder(name) = value else {
            return literal(value);
        };
        // LOAD DATA can read a field into `@name`, which its SET clause then sees as a column.
        if let Ok(Some(field)) = self.block().scope.find(Qualifier::NONE, name) {
            return Ok(field.value.clone());
        }
        self.variable(&Variable::named(name))
    }

    /// Binds any binary operator but AND and OR.
    fn binary_operator(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Expr> {
        if let Some(comparison) = comparison_of(op) {
            return compare_rows(
                comparison,
                self.row_operand(left)?,
                self.row_operand(right)?,
            );
        }
        if let Some(shifted_date) = self.date_arithmetic(left, op, right)? {
            return Ok(shifted_date);
        }
        if let Some(arithmetic) = arithmetic_of(op) {
            return Ok(Expr::arithmetic(
                arithmetic,
                self.expr(left)?,
                self.expr(right)?,
            ));
        }

        match op {
            BinaryOperator::Assignment => self.variable_assignment(left, right),
            BinaryOperator::Arrow => self.call_builtin("json_extract", [left, right]),
            BinaryOperator::LongArrow => {
                let extracted = self.call_builtin("json_extract", [left, right])?;
                self.builtin("json_unquote", vec![extracted])
            }
            // The rest, such as `|` and XOR, are functions that are named after their operator.
            _ => self.call_builtin(&op.to_string().to_lowercase(), [left, right]),
        }
    }

    /// Binds `date + INTERVAL ...`, `INTERVAL ... + date` or `date - INTERVAL ...`. Returns `None`
    /// for any other operation.
    fn date_arithmetic(
        &mut self,
        left: &ast::Expr,
        op: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Option<Expr>> {
        let (function, date, interval) = match (Interval::of(left), op, Interval::of(right)) {
            (Some(interval), BinaryOperator::Plus, None) => ("date_add", right, interval),
            (None, BinaryOperator::Plus, Some(interval)) => ("date_add", left, interval),
            (None, BinaryOperator::Minus, Some(interval)) => ("date_sub", left, interval),
            _ => return Ok(None),
        };
        let args = self.date_and_interval(date, interval)?;
        self.builtin(function, args).map(Some)
    }

    /// Binds the three arguments of DATE_ADD and its like: the date, the amount and the unit.
    pub(super) fn date_and_interval(
        &mut self,
        date: &ast::Expr,
        interval: Interval,
    ) -> Result<Vec<Expr>> {
        let date = self.expr(date)?;
        let amount = self.expr(interval.amount)?;
        Ok(vec![date, amount, Expr::text(interval.unit)])
    }

    /// Binds `operand IN (items)`.
    fn in_list(&mut self, operand: &ast::Expr, items: &[ast::Expr]) -> Result<Expr> {
        let mut row = self.row_operand(operand)?;
        if row.len() == 1 {
            return Ok(row.remove(0).in_list(self.exprs(items)?));
        }

        // `(a, b) IN ((1, 2), (3, 4))` is an OR of row comparisons.
        let mut alternatives = Vec::new();
        for item in items {
            let item = self.row_operand(item)?;
            alternatives.push(compare_rows(Comparison::Eq, row.clone(), item)?);
        }
        Ok(Expr::or(alternatives))
    }

    /// Returns the escape character of LIKE. It is a backslash unless ESCAPE gives another.
    fn like_escape(&mut self, escape: Option<&ast::Expr>) -> Result<char> {
        let mut text = String::new();
        if let Some(escape) = escape {
            let escape = self.expr(escape)?;
            let Some(value) = escape.constant_value() else {
                bail!(WrongArguments, "Incorrect arguments to ESCAPE");
            };
            if !value.is_null() {
                text = value.display(escape.ty);
            }
        }
        if text.chars().count() > 1 {
            bail!(WrongArguments, "Incorrect arguments to ESCAPE");
        }
        Ok(text.chars().next().unwrap_or('\\'))
    }

    /// Binds CASE. `CASE x WHEN 1 ...` is bound as `CASE WHEN x = 1 ...`.
    fn case(
        &mut self,
        operand: Option<&ast::Expr>,
        whens: &[ast::CaseWhen],
        otherwise: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let operand = operand.map(|operand| self.expr(operand)).transpose()?;

        let mut branches = Vec::new();
        for when in whens {
            let mut condition = self.expr(&when.condition)?;
            if let Some(operand) = &operand {
                condition = Expr::compare(Comparison::Eq, operand.clone(), condition);
            }
            branches.push((condition, self.expr(&when.result)?));
        }

        let otherwise = match otherwise {
            Some(value) => self.expr(value)?,
            None => Expr::null(Type::Null),
        };
        Ok(Expr::case(branches, otherwise))
    }

    /// Binds `value COLLATE collation`.
    fn collate(&mut self, value: &ast::Expr, collation: &ast::ObjectName) -> Result<Expr> {
        let written = collation.to_string();
        let collation = collation_named(written.trim_matches(['`', '\'']), self.context)?;
        let text = self.expr(value)?.into_text();
        Ok(text.cast_exactly(Type::text(collation, CollationOrigin::Collate)))
    }
}

/// The parts of `INTERVAL amount unit`. An interval is no value of its own: it is bound together
/// with the date that it shifts.
#[derive(Clone, Copy)]
pub(super) struct Interval<'a> {
    pub amount: &'a ast::Expr,
    unit: &'a str,
}

impl<'a> Interval<'a> {
    pub fn of(expr: &'a ast::Expr) -> Option<Self> {
        match SpecialForm::of(expr)? {
            SpecialForm::Interval { amount, unit } => Some(Self { amount, unit }),
            _ => None,
        }
    }
}

pub(super) fn comparison_of(op: &BinaryOperator) -> Option<Comparison> {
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

fn arithmetic_of(op: &BinaryOperator) -> Option<ArithmeticOp> {
    Some(match op {
        BinaryOperator::Plus => ArithmeticOp::Add,
        BinaryOperator::Minus => ArithmeticOp::Subtract,
        BinaryOperator::Multiply => ArithmeticOp::Multiply,
        BinaryOperator::Divide => ArithmeticOp::Divide,
        BinaryOperator::Modulo => ArithmeticOp::Modulo,
        // DIV is the only custom operator that the parser gives.
        BinaryOperator::Custom(_) => ArithmeticOp::IntegerDivide,
        _ => return None,
    })
}

/// Flattens a chain of one operator, such as `a AND (b AND c)`, into its operands from left to
/// right. It uses no recursion, because the chain may be very long.
pub(super) fn chain_operands<'a>(
    expr: &'a ast::Expr,
    operator: &BinaryOperator,
) -> Vec<&'a ast::Expr> {
    let mut operands = Vec::new();
    let mut pending = vec![expr];
    while let Some(next) = pending.pop() {
        match next {
            ast::Expr::BinaryOp { left, op, right } if op == operator => {
                pending.push(right);
                pending.push(left);
            }
            ast::Expr::Nested(inner) => pending.push(inner),
            operand => operands.push(operand),
        }
    }
    operands
}

/// Compares two rows, by expanding the comparison into comparisons of their columns. A single value
/// is a row of one column.
pub(super) fn compare_rows(op: Comparison, left: Vec<Expr>, right: Vec<Expr>) -> Result<Expr> {
    // `<` and its like nest one level deeper for each column, so their rows are limited in width.
    let is_symmetric = op.mirrored() == op;
    if left.len() != right.len() || (left.len() > MAX_NESTING && !is_symmetric) {
        let expected = left.len().min(MAX_NESTING);
        bail!(
            OperandColumns,
            "Operand should contain {expected} column(s)"
        );
    }

    // Rows are equal if all their columns are, and unequal if any column is.
    let pairs = left.into_iter().zip(right);
    let compare = |(left, right)| Expr::compare(op, left, right);
    Ok(match op {
        Comparison::Eq | Comparison::NullSafeEq => Expr::and(pairs.map(compare).collect()),
        Comparison::Ne => Expr::or(pairs.map(compare).collect()),
        Comparison::Lt | Comparison::Le => compare_in_order(op, Comparison::Lt, pairs.collect()),
        Comparison::Gt | Comparison::Ge => compare_in_order(op, Comparison::Gt, pairs.collect()),
    })
}

/// Compares rows lexicographically, so that the first difference decides: `(a, b) <= (x, y)` is
/// `a < x OR (a = x AND b <= y)`. `strict_op` is `op` without its "or equal".
fn compare_in_order(op: Comparison, strict_op: Comparison, mut pairs: Vec<(Expr, Expr)>) -> Expr {
    let Some((left, right)) = pairs.pop() else {
        return Expr::bool(true);
    };
    let mut result = Expr::compare(op, left, right);
    while let Some((left, right)) = pairs.pop() {
        let equal = Expr::compare(Comparison::Eq, left.clone(), right.clone());
        let decided_later = Expr::and(vec![equal, result]);
        result = Expr::or(vec![Expr::compare(strict_op, left, right), decided_later]);
    }
    result
}

fn negate_if(negated: bool, condition: Expr) -> Expr {
    if negated {
        condition.negated()
    } else {
        condition
    }
}
