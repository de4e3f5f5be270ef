//! Binds reads of variables, and `@name := value` in a select list.
//!
//! A variable is normally bound as a constant: its value at the start of the statement. Assignment
//! is the exception, and the one thing in SQL that must run a row at a time:
//!
//! ```sql
//! SELECT name, @n := @n + 1 FROM t ORDER BY name;
//! ```
//!
//! An item that assigns a variable, or reads one that its select list assigns, is a *row-by-row
//! item*. Such items are evaluated after ORDER BY and LIMIT, in one task, for each row in turn.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use sqlparser::ast;

use super::block::{Clause, QueryBlock};
use super::{Binder, NamedExpr};
use crate::error::{Error, Result, bail};
use crate::expr::{Expr, Kernel, ScalarOp};
use crate::parser::Variable;
use crate::plan::{FrameEdge, Window, WindowCall, WindowColumn, WindowFunction};
use crate::types::Type;

/// The user variables that a running statement has assigned so far, each with its value as a
/// literal.
pub type AssignedVariables = Arc<Mutex<HashMap<String, Expr>>>;

/// The variables that a select list assigns, each with a type that holds all of its values.
pub(super) type VariableTypes = IndexMap<String, Type>;

/// The name of the kernel that reads an assigned variable.
const READ_KERNEL: &str = "variable";

/// The name of the kernel that assigns a variable.
const ASSIGN_KERNEL: &str = "assign";

/// The most times that a select list is bound in search of its variables' types.
const MAX_TYPING_ROUNDS: usize = 4;

impl QueryBlock {
    /// Whether `:=` may stand in the expression being bound.
    fn allows_assignment(&self) -> bool {
        self.clause == Clause::SelectList && !self.in_aggregate
    }
}

impl Binder<'_> {
    /// Binds a read of a user or system variable.
    pub(super) fn variable(&mut self, variable: &Variable) -> Result<Expr> {
        if let Variable::User(name) = variable {
            let block = self.block();
            if block.allows_assignment()
                && let Some(&ty) = block.assigned_variables.get(name)
            {
                return self.read_assigned(name.clone(), ty);
            }
            if self.row_by_row_variables.contains(name) {
                return Err(Error::unsupported(format!(
                    "reading @{name} outside the select list that assigns it"
                )));
            }
        }
        self.context.variable(variable)
    }

    /// Binds `target := value`.
    pub(super) fn variable_assignment(
        &mut self,
        target: &ast::Expr,
        value: &ast::Expr,
    ) -> Result<Expr> {
        let ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::Placeholder(target),
            ..
        }) = target
        else {
            return Err(misplaced_assignment());
        };
        let Variable::User(name) = Variable::named(target) else {
            bail!(
                Syntax,
                "You have an error in your SQL syntax: only a user variable can stand before ':='"
            );
        };
        if !self.block().allows_assignment() {
            return Err(misplaced_assignment());
        }

        // The variable's type must hold both the value that it had and the one that it gets.
        let value = self.expr(value)?;
        let previous = self.variable(&Variable::User(name.clone()))?;
        let ty = previous.ty.common_type(value.ty);
        self.block().assigned_variables.insert(name.clone(), ty);
        Ok(self.assign(name, value))
    }

    /// Makes an expression that reads the latest value of a variable, as the type `ty`.
    fn read_assigned(&self, name: String, ty: Type) -> Result<Expr> {
        let initial = self.context.variable(&Variable::User(name.clone()))?;
        let assigned = self.context.assigned_variables().clone();
        let kernel = Kernel::of(READ_KERNEL, ty.family(), move |_| {
            let latest = assigned.lock().get(&name).unwrap_or(&initial).clone();
            latest.cast(ty).evaluate_once()
        });
        Ok(row_by_row_call(kernel, Vec::new(), ty))
    }

    /// Makes an expression that stores `value` in a variable, and also returns it.
    fn assign(&self, name: String, value: Expr) -> Expr {
        let assigned = self.context.assigned_variables().clone();
        let ty = value.ty;
        let kernel = Kernel::of(ASSIGN_KERNEL, ty.family(), move |row| {
            let literal = Expr::literal(row.value(0), ty);
            assigned.lock().insert(name.clone(), literal);
            row.value(0)
        });
        row_by_row_call(kernel, vec![value], ty)
    }

    /// Runs `bind`, which binds a select list, until the types of the variables that the list
    /// assigns reach a fixed point. A list without `:=` is bound once.
    ///
    /// One pass is not enough, because a read may stand before the assignment. In `@n := @n + 0.5`,
    /// the first pass takes `@n` for a constant, and only then learns that it varies and what type
    /// it needs.
    pub(super) fn until_variable_types_settle<T>(
        &mut self,
        bind: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let earlier_subqueries = self.block().subqueries.len();
        let mut round = 1;
        loop {
            let types_before = self.block().assigned_variables.clone();
            let bound = bind(self)?;

            // A number whose type changes again after the first round becomes a DOUBLE. The scale
            // of a running product, for example, would otherwise grow without end.
            let block = self.block();
            let mut settled = true;
            for (name, ty) in &mut block.assigned_variables {
                let before = types_before.get(name);
                if before.is_none_or(|before| before.encoding() != ty.encoding()) {
                    settled = false;
                    if round > 1 && ty.is_number() {
                        *ty = Type::DOUBLE;
                    }
                }
            }
            if settled || round == MAX_TYPING_ROUNDS {
                return Ok(bound);
            }

            // The next round binds the list's subqueries again.
            block.subqueries.truncate(earlier_subqueries);
            round += 1;
        }
    }

    /// Moves the row-by-row items into a window operator, and leaves in their place the columns
    /// that the operator makes. Returns `None` if there are no such items.
    ///
    /// A window without PARTITION BY is used because it gives one task all the rows, in order.
    pub(super) fn defer_row_by_row_items(
        &mut self,
        items: &mut [NamedExpr],
        variables: &VariableTypes,
    ) -> Result<Option<Window>> {
        // The operator first resets each variable, so that a task that is run again starts from the
        // same values.
        let mut resets = Vec::new();
        for name in variables.keys() {
            let initial = self.context.variable(&Variable::User(name.clone()))?;
            resets.push(self.assign(name.clone(), initial));
        }

        // Each row-by-row item becomes one call of the operator.
        let mut calls = Vec::new();
        for item in items {
            if is_row_by_row(&item.value) {
                let ty = item.value.ty;
                let result = self.columns.add(ty);
                let call = WindowCall {
                    function: WindowFunction::Sequential {
                        initializers: resets.clone(),
                    },
                    args: vec![item.value.clone()],
                    frame: [FrameEdge::Unbounded, FrameEdge::Unbounded],
                    ty,
                };
                calls.push(WindowColumn { id: result, call });
                item.value = Expr::column(result, ty);
            }
        }
        if calls.is_empty() {
            return Ok(None);
        }

        // The rest of the statement can no longer take these variables for constants.
        self.row_by_row_variables.extend(variables.keys().cloned());
        Ok(Some(Window {
            top: None,
            partition: Vec::new(),
            order: Vec::new(),
            calls,
        }))
    }
}

/// Evaluates the row-by-row items of a SELECT that has one row and reads no columns, and replaces
/// them with their values. This lets the rest of the statement see the assignment in
/// `FROM t, (SELECT @n := 0) AS init`.
pub(super) fn assign_at_once(items: &mut [NamedExpr]) -> Result<()> {
    for item in items {
        if is_row_by_row(&item.value) {
            item.value = Expr::literal(item.value.evaluate_once()?, item.value.ty);
        }
    }
    Ok(())
}

/// Whether `expr` assigns a variable, or reads one that changes from row to row.
pub(super) fn is_row_by_row(expr: &Expr) -> bool {
    expr.any(&mut |part| match part.as_call() {
        Some((ScalarOp::Kernel(kernel), _)) => matches!(kernel.name, READ_KERNEL | ASSIGN_KERNEL),
        _ => false,
    })
}

/// Makes the error for a `:=` that could not run in order with the rest of its query.
pub(super) fn misplaced_assignment() -> Error {
    Error::unsupported(
        "':=' outside a select list, under DISTINCT, or in an item that another clause uses",
    )
}

/// Calls a kernel that must run for every row: also for a NULL argument, and never folded into a
/// constant.
fn row_by_row_call(mut kernel: Kernel, args: Vec<Expr>, ty: Type) -> Expr {
    kernel.strict = false;
    kernel.volatile = true;
    kernel.call(args, ty)
}
