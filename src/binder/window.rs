//! Window functions and their frames.

use sqlparser::ast::{
    self, NamedWindowExpr, WindowFrameBound, WindowFrameUnits, WindowSpec, WindowType,
};

use super::expression::arguments;
use super::scope::Clause;
use super::{Binder, unsupported};
use crate::error::{Result, bail, error};
use crate::expr::{Arithmetic, ColumnSet, Expr};
use crate::plan::{FrameEdge, SortKey, Window, WindowCall, WindowFunction};
use crate::types::{Type, same_name};

fn whole_number(value: &Expr, least: i64, place: &str) -> Result<i64> {
    let number = value
        .constant()
        .filter(|_| value.ty.is_integer())
        .and_then(|value| value.as_i64());
    number
        .filter(|&number| number >= least)
        .ok_or_else(|| error!(WrongArguments, "Incorrect arguments to {place}"))
}

impl Binder<'_> {
    pub(super) fn window_function(
        &mut self,
        name: &str,
        call: &ast::Function,
        over: &WindowType,
    ) -> Result<Expr> {
        let plain =
            matches!(&call.args, ast::FunctionArguments::List(list) if list.clauses.is_empty());
        if !plain || call.null_treatment == Some(ast::NullTreatment::IgnoreNulls) {
            return Err(unsupported(call));
        }
        let args = self.exprs(arguments(call)?.into_iter().flatten())?;
        let (function, args, ty) = match (name, &args[..]) {
            ("row_number", []) => (WindowFunction::RowNumber, args, Type::BIGINT),
            ("rank", []) => (WindowFunction::Rank, args, Type::BIGINT),
            ("dense_rank", []) => (WindowFunction::DenseRank, args, Type::BIGINT),
            ("percent_rank", []) => (WindowFunction::PercentRank, args, Type::DOUBLE),
            ("cume_dist", []) => (WindowFunction::CumeDist, args, Type::DOUBLE),
            ("ntile", [count]) => (
                WindowFunction::Ntile(whole_number(count, 1, name)? as usize),
                Vec::new(),
                Type::BIGINT,
            ),
            ("first_value", [value]) => (WindowFunction::Nth(0), args.clone(), value.ty),
            ("last_value", [value]) => (WindowFunction::Last, args.clone(), value.ty),
            ("nth_value", [value, place]) => (
                WindowFunction::Nth(whole_number(place, 1, name)? as usize - 1),
                vec![value.clone()],
                value.ty,
            ),
            ("lead" | "lag", [value, rest @ ..]) if rest.len() <= 2 => {
                let distance = rest
                    .first()
                    .map_or(Ok(1), |distance| whole_number(distance, 0, name))?;
                let otherwise = rest.get(1).cloned().unwrap_or(Expr::null(value.ty));
                let ty = value.ty.merge(otherwise.ty);
                let function =
                    WindowFunction::Shift(if name == "lag" { -distance } else { distance });
                (
                    function,
                    vec![value.clone().cast(ty), otherwise.cast(ty)],
                    ty,
                )
            }
            _ => bail!(
                Syntax,
                "You have an error in your SQL syntax: {name} with these arguments is not a window function"
            ),
        };
        self.add_window_call(function, args, ty, over)
    }

    pub(super) fn add_window_call(
        &mut self,
        function: WindowFunction,
        args: Vec<Expr>,
        ty: Type,
        over: &WindowType,
    ) -> Result<Expr> {
        let spec = self.spec(over)?;
        let (partition, order) = (
            self.exprs(&spec.partition_by)?,
            self.sort_keys(&spec.order_by, &[])?,
        );
        let frame = match &spec.window_frame {
            None => [FrameEdge::Unbounded, FrameEdge::Peers],
            Some(frame) => {
                let end = frame
                    .end_bound
                    .as_ref()
                    .unwrap_or(&WindowFrameBound::CurrentRow);
                if frame.start_bound == WindowFrameBound::Following(None)
                    || *end == WindowFrameBound::Preceding(None)
                {
                    bail!(
                        WindowFrame,
                        "A frame cannot start at UNBOUNDED FOLLOWING or end at UNBOUNDED PRECEDING"
                    );
                }
                [
                    self.edge(frame.units, &frame.start_bound, &spec, &order)?,
                    self.edge(frame.units, end, &spec, &order)?,
                ]
            }
        };
        self.place_call(
            WindowCall {
                function,
                args,
                frame,
                ty,
            },
            partition,
            order,
        )
    }

    /// `COUNT(DISTINCT value) OVER (PARTITION BY ...)`. A row's dense ranks from the two ends add up
    /// to one more than the number of values, counting NULL.
    pub(super) fn distinct_count(&mut self, value: Expr, over: &WindowType) -> Result<Expr> {
        let spec = self.spec(over)?;
        if !spec.order_by.is_empty() || spec.window_frame.is_some() {
            return Err(crate::error::Error::unsupported(
                "COUNT(DISTINCT ...) over an ordered window",
            ));
        }
        let partition = self.exprs(&spec.partition_by)?;
        let mut call = |function, args, descending| {
            let call = WindowCall {
                function,
                args,
                frame: [FrameEdge::Unbounded, FrameEdge::Peers],
                ty: Type::BIGINT,
            };
            let key = SortKey {
                value: value.clone().into_sort_key(),
                descending,
            };
            self.place_call(call, partition.clone(), vec![key])
        };
        let up = call(WindowFunction::DenseRank, Vec::new(), false)?;
        let down = call(WindowFunction::DenseRank, Vec::new(), true)?;
        // NULL sorts first.
        let nulls = call(
            WindowFunction::Nth(0),
            vec![value.clone().null_test()],
            false,
        )?;
        let sum = Expr::arithmetic(Arithmetic::Add, up, down);
        Ok(Expr::arithmetic(
            Arithmetic::Subtract,
            sum,
            Expr::arithmetic(Arithmetic::Add, nulls, Expr::int(1)),
        ))
    }

    fn place_call(
        &mut self,
        call: WindowCall,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
    ) -> Result<Expr> {
        let ty = call.ty;
        let (id, level) = (self.columns.add(ty), self.level());
        let others: ColumnSet = level
            .windows
            .iter()
            .flat_map(|window| &window.calls)
            .map(|(id, _)| *id)
            .collect();
        let nested = call
            .args
            .iter()
            .chain(&partition)
            .chain(order.iter().map(|key| &key.value))
            .any(|expr| expr.uses_any(&others));
        if nested || level.in_aggregate || !matches!(level.clause, Clause::Select | Clause::Order) {
            bail!(
                InvalidWindowFunction,
                "You cannot use a window function in this context"
            );
        }
        let call = (id, call);
        match level
            .windows
            .iter_mut()
            .find(|window| window.partition == partition && window.order == order)
        {
            Some(window) => window.calls.push(call),
            None => level.windows.push(Window {
                partition,
                order,
                calls: vec![call],
            }),
        }
        Ok(Expr::column(id, ty))
    }

    fn spec(&mut self, over: &WindowType) -> Result<WindowSpec> {
        match over {
            WindowType::WindowSpec(spec) => self.whole_spec(spec.clone(), 0),
            WindowType::NamedWindow(name) => self.named_spec(name, 0),
        }
    }

    fn named_spec(&mut self, name: &ast::Ident, depth: usize) -> Result<WindowSpec> {
        let windows = &self.level().named_windows;
        let found = windows
            .iter()
            .find(|window| same_name(&window.0.value, &name.value))
            .filter(|_| depth <= windows.len());
        match found.map(|window| window.1.clone()) {
            Some(NamedWindowExpr::WindowSpec(spec)) => self.whole_spec(spec, depth),
            Some(NamedWindowExpr::NamedWindow(other)) => self.named_spec(&other, depth + 1),
            None => {
                bail!(
                    UnknownWindow,
                    "Window name '{}' is not defined, or is defined by itself",
                    name.value
                )
            }
        }
    }

    /// With what it inherits from the window that it names.
    fn whole_spec(&mut self, mut spec: WindowSpec, depth: usize) -> Result<WindowSpec> {
        if let Some(name) = spec.window_name.take() {
            let base = self.named_spec(&name, depth + 1)?;
            if !spec.partition_by.is_empty()
                || (!spec.order_by.is_empty() && !base.order_by.is_empty())
            {
                bail!(
                    WindowFrame,
                    "A window cannot change the partitioning or the order of '{}'",
                    name.value
                );
            }
            spec.partition_by = base.partition_by;
            spec.order_by.extend(base.order_by);
            spec.window_frame = spec.window_frame.or(base.window_frame);
        }
        Ok(spec)
    }

    fn edge(
        &mut self,
        units: WindowFrameUnits,
        bound: &WindowFrameBound,
        spec: &WindowSpec,
        order: &[SortKey],
    ) -> Result<FrameEdge> {
        let rows = units == WindowFrameUnits::Rows;
        let (offset, following) = match bound {
            WindowFrameBound::CurrentRow => {
                return Ok(if rows {
                    FrameEdge::Rows(0)
                } else {
                    FrameEdge::Peers
                });
            }
            WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None) => {
                return Ok(FrameEdge::Unbounded);
            }
            WindowFrameBound::Preceding(Some(offset)) => (offset, false),
            WindowFrameBound::Following(Some(offset)) => (offset, true),
        };
        if rows {
            let count = whole_number(&self.expr(offset)?, 0, "a frame")?;
            return Ok(FrameEdge::Rows(if following { count } else { -count }));
        }
        let ([written], [key]) = (&spec.order_by[..], order) else {
            bail!(
                WindowFrame,
                "A RANGE frame with an offset needs exactly one ORDER BY expression"
            );
        };
        let interval = super::expression::as_call(offset)
            .filter(|(name, _)| *name == crate::parser::form::INTERVAL);
        let amount = self.expr(interval.as_ref().map_or(offset, |(_, args)| args[0]))?;
        let negative = Expr::compare(crate::expr::Comparison::Lt, amount, Expr::int(0)).constant();
        let suits = if interval.is_some() {
            key.value.ty.is_temporal()
        } else {
            key.value.ty.is_number()
        };
        if !suits || negative != Some(crate::types::Value::int(0)) {
            bail!(
                WindowFrame,
                "A RANGE frame's offset is a constant number for numbers, or an INTERVAL for dates"
            );
        }
        let op = if following == key.descending {
            ast::BinaryOperator::Minus
        } else {
            ast::BinaryOperator::Plus
        };
        let reach = match interval {
            Some(_) => self.expr(&ast::Expr::BinaryOp {
                left: Box::new(written.expr.clone()),
                op,
                right: offset.clone(),
            })?,
            None => {
                // As a decimal, an unsigned key can pass below zero.
                let ty = if key.value.ty.is_integer() {
                    Type::decimal(20, 0)
                } else {
                    key.value.ty
                };
                let op = if op == ast::BinaryOperator::Minus {
                    Arithmetic::Subtract
                } else {
                    Arithmetic::Add
                };
                Expr::arithmetic(op, key.value.clone().retype(ty), self.expr(offset)?)
            }
        };
        let (key, reach) = Expr::comparable(key.value.clone(), reach);
        Ok(FrameEdge::Value(key, reach))
    }
}
