//! `@name := value` in a select list. It is the one thing in SQL that runs a row at a time: the items
//! that assign or read such a variable are worked out in turn, after ORDER BY and LIMIT, in one task.
//!
//! Any other read of a variable is a constant from the start of the statement.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use sqlparser::ast;

use super::Binder;

use crate::error::{Error, Result, bail};
use crate::expr::{Expr, Kernel, Op};
use crate::parser::Variable;
use crate::plan::{FrameEdge, Window, WindowCall, WindowFunction};
use crate::types::Type;

/// The user variables that a statement has assigned so far, each as a literal.
pub type Assigned = Arc<Mutex<HashMap<String, Expr>>>;

/// The variables that a select list assigns, each with a type that holds all of its values.
pub type VariableTypes = IndexMap<String, Type>;

const READ: &str = "variable";
const ASSIGN: &str = "assign";

pub fn misplaced() -> Error {
    Error::unsupported(
        "':=' outside a select list, under DISTINCT, or in an item that another clause uses",
    )
}

/// Whether it assigns a variable, or reads one that changes from row to row.
pub fn is_sequential(expr: &Expr) -> bool {
    expr.any(&mut |part| matches!(part.as_call(), Some((Op::Kernel(own), _)) if [READ, ASSIGN].contains(&own.name)))
}

fn sequential(mut kernel: Kernel, args: Vec<Expr>, ty: Type) -> Expr {
    (kernel.strict, kernel.volatile) = (false, true);
    kernel.call(args, ty)
}

impl Binder<'_> {
    pub(super) fn variable(&mut self, variable: &Variable) -> Result<Expr> {
        let Variable::User(name) = variable else {
            return self.context.variable(variable);
        };
        let level = self.level();
        if let Some(&ty) = level.assigned.get(name).filter(|_| level.may_assign()) {
            let (assigned, name, start) = (
                self.context.assigned().clone(),
                name.clone(),
                self.context.variable(variable)?,
            );
            let read = move || {
                assigned
                    .lock()
                    .get(&name)
                    .unwrap_or(&start)
                    .clone()
                    .cast(ty)
                    .value()
            };
            return Ok(sequential(
                Kernel::of(READ, ty.family(), move |_| read()),
                Vec::new(),
                ty,
            ));
        } else if self.changing.contains(name) {
            return Err(Error::unsupported(format!(
                "reading @{name} outside the select list that assigns it"
            )));
        }
        self.context.variable(variable)
    }

    pub(super) fn assignment(&mut self, target: &ast::Expr, value: &ast::Expr) -> Result<Expr> {
        let ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::Placeholder(name),
            ..
        }) = target
        else {
            return Err(misplaced());
        };
        let Variable::User(name) = Variable::named(name) else {
            bail!(
                Syntax,
                "You have an error in your SQL syntax: only a user variable can stand before ':='"
            );
        };
        if !self.level().may_assign() {
            return Err(misplaced());
        }
        let (value, start) = (
            self.expr(value)?,
            self.variable(&Variable::User(name.clone()))?,
        );
        self.level()
            .assigned
            .insert(name.clone(), start.ty.merge(value.ty));
        Ok(self.store(name, value))
    }

    fn store(&self, name: String, value: Expr) -> Expr {
        let (assigned, ty) = (self.context.assigned().clone(), value.ty);
        let kernel = Kernel::of(ASSIGN, ty.family(), move |row| {
            assigned
                .lock()
                .insert(name.clone(), Expr::literal(row.value(0), ty));
            row.value(0)
        });
        sequential(kernel, vec![value], ty)
    }

    /// Binds a select list again while it finds out what its variables hold, as a read may stand
    /// before the assignment.
    pub(super) fn with_variables<T>(&mut self, bind: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let (subqueries, mut round) = (self.level().subqueries.len(), 0);
        loop {
            let (before, bound) = (self.level().assigned.clone(), bind(self)?);
            let level = self.level();
            let mut settled = true;
            for (name, ty) in &mut level.assigned {
                if before
                    .get(name)
                    .is_none_or(|known| known.encoding() != ty.encoding())
                {
                    settled = false;
                    // Such as a running product, whose scale would grow without end.
                    *ty = if round > 0 && ty.is_number() {
                        Type::DOUBLE
                    } else {
                        *ty
                    };
                }
            }
            if settled || round == 3 {
                return Ok(bound);
            }
            level.subqueries.truncate(subqueries);
            round += 1;
        }
    }

    /// For a SELECT of one row and no columns, such as `(SELECT @n := 0)`: its assignments take effect
    /// at once, so that the rest of the statement sees them.
    pub(super) fn assign_now<'e>(values: impl Iterator<Item = &'e mut Expr>) -> Result<()> {
        values
            .filter(|value| is_sequential(value))
            .try_for_each(|value| {
                *value = Expr::literal(value.value()?, value.ty);
                Ok(())
            })
    }

    /// Moves the sequential items into a window, which gives one task all the rows in their order.
    pub(super) fn in_turn<'e>(
        &mut self,
        values: impl Iterator<Item = &'e mut Expr>,
        variables: &VariableTypes,
    ) -> Result<Option<Window>> {
        // A task that runs again must start from the same values.
        let start = |name: &String| {
            Ok(self.store(
                name.clone(),
                self.context.variable(&Variable::User(name.clone()))?,
            ))
        };
        let function = WindowFunction::InTurn(variables.keys().map(start).collect::<Result<_>>()?);
        let calls = values.filter(|value| is_sequential(value)).map(|value| {
            let (id, ty, frame) = (
                self.columns.add(value.ty),
                value.ty,
                [FrameEdge::Unbounded, FrameEdge::Unbounded],
            );
            let args = vec![std::mem::replace(value, Expr::column(id, ty))];
            (
                id,
                WindowCall {
                    function: function.clone(),
                    args,
                    frame,
                    ty,
                },
            )
        });
        let calls: Vec<_> = calls.collect();
        if calls.is_empty() {
            return Ok(None);
        }
        self.changing.extend(variables.keys().cloned());
        Ok(Some(Window {
            partition: Vec::new(),
            order: Vec::new(),
            calls,
        }))
    }
}
