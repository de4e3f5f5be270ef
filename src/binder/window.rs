//! Binds window functions and their OVER clauses. `window_frame` does the frames.
//!
//! A call is recorded in the innermost block, and stands in its expression as a new column. Calls
//! with the same PARTITION BY and ORDER BY share one window operator, whatever their frames.

use sqlparser::ast::{self, NamedWindowDefinition, NamedWindowExpr, WindowSpec, WindowType};

use super::call::Arguments;
use super::window_frame::DEFAULT_FRAME;
use super::{Binder, unsupported};
use crate::error::{Error, Result, bail};
use crate::expr::{ArithmeticOp, Expr};
use crate::plan::{SortKey, Window, WindowCall, WindowColumn, WindowFunction};
use crate::types::{Type, same_name};

impl Binder<'_> {
    /// Binds a call with OVER of a function that is not an aggregate, such as RANK or LAG.
    pub(super) fn window_function(
        &mut self,
        name: &str,
        call: &ast::Function,
        over: &WindowType,
    ) -> Result<Expr> {
        use WindowFunction as Function;

        let is_plain =
            matches!(&call.args, ast::FunctionArguments::List(list) if list.clauses.is_empty());
        if !is_plain || call.null_treatment == Some(ast::NullTreatment::IgnoreNulls) {
            return Err(unsupported(call));
        }
        let Arguments { values, star_count } = Arguments::of(call)?;
        let has_distinct = matches!(&call.args, ast::FunctionArguments::List(list) if list.duplicate_treatment.is_some());
        if star_count > 0 || has_distinct {
            bail!(
                Syntax,
                "You have an error in your SQL syntax: {name} is not an aggregate"
            );
        }
        let args = self.exprs(values)?;

        // Choose the function, the arguments that it evaluates for each row, and its result type.
        let (function, row_args, ty) = match (name, &args[..]) {
            ("row_number", []) => (Function::RowNumber, Vec::new(), Type::BIGINT),
            ("rank", []) => (Function::Rank, Vec::new(), Type::BIGINT),
            ("dense_rank", []) => (Function::DenseRank, Vec::new(), Type::BIGINT),
            ("percent_rank", []) => (Function::PercentRank, Vec::new(), Type::DOUBLE),
            ("cume_dist", []) => (Function::CumeDist, Vec::new(), Type::DOUBLE),
            ("ntile", [buckets]) => {
                let buckets = constant_integer(buckets, 1, name)? as usize;
                (Function::Ntile(buckets), Vec::new(), Type::BIGINT)
            }
            ("first_value", [value]) => (Function::NthValue(0), vec![value.clone()], value.ty),
            ("last_value", [value]) => (Function::LastValue, vec![value.clone()], value.ty),
            ("nth_value", [value, position]) => {
                let index = constant_integer(position, 1, name)? as usize - 1;
                (Function::NthValue(index), vec![value.clone()], value.ty)
            }
            ("lead" | "lag", [value, optional @ ..]) if optional.len() <= 2 => {
                let distance = match optional.first() {
                    Some(distance) => constant_integer(distance, 0, name)?,
                    None => 1,
                };
                let offset = if name == "lag" { -distance } else { distance };
                let ty = match optional.get(1) {
                    Some(default) => value.ty.common_type(default.ty),
                    None => value.ty,
                };
                let default = optional.get(1).cloned().unwrap_or(Expr::null(ty));
                let row_args = vec![value.clone().cast(ty), default.cast(ty)];
                (Function::Lead(offset), row_args, ty)
            }
            _ => bail!(
                Syntax,
                "You have an error in your SQL syntax: {name} with these arguments is not a window function"
            ),
        };
        self.call_over_window(function, row_args, ty, over)
    }

    /// Binds the OVER clause of a call whose arguments are already bound, and records the call.
    pub(super) fn call_over_window(
        &mut self,
        function: WindowFunction,
        args: Vec<Expr>,
        ty: Type,
        over: &WindowType,
    ) -> Result<Expr> {
        let spec = self.window_spec(over)?;
        let partition = self.exprs(&spec.partition_by)?;
        let order = self.sort_keys(&spec.order_by, &[])?;
        let call = WindowCall {
            function,
            args,
            frame: self.frame(&spec, &order)?,
            ty,
        };
        self.add_window_call(call, partition, order)
    }

    /// Binds `COUNT(DISTINCT value) OVER (PARTITION BY ...)` by way of two dense ranks.
    ///
    /// A row's dense ranks in ascending and in descending order of `value` add up to one more than
    /// the number of distinct values. That number includes NULL, which COUNT must leave out. This
    /// counts a whole partition, so the window can have no ORDER BY or frame.
    pub(super) fn count_distinct_over_window(
        &mut self,
        value: &Expr,
        over: &WindowType,
    ) -> Result<Expr> {
        let spec = self.window_spec(over)?;
        if !spec.order_by.is_empty() || spec.window_frame.is_some() {
            return Err(Error::unsupported(
                "COUNT(DISTINCT ...) over an ordered window",
            ));
        }
        let partition = self.exprs(&spec.partition_by)?;

        // Each of the calls is over the partition sorted by `value`.
        let ascending = SortKey {
            value: value.clone().into_sort_key(),
            descending: false,
        };
        let descending = SortKey {
            descending: true,
            ..ascending.clone()
        };
        let mut add_call = |function, args, key: &SortKey| {
            let call = WindowCall {
                function,
                args,
                frame: DEFAULT_FRAME,
                ty: Type::BIGINT,
            };
            self.add_window_call(call, partition.clone(), vec![key.clone()])
        };
        let rank_up = add_call(WindowFunction::DenseRank, Vec::new(), &ascending)?;
        let rank_down = add_call(WindowFunction::DenseRank, Vec::new(), &descending)?;

        // NULL sorts first, so the first row tells whether the partition has any.
        let is_null = value.clone().null_test();
        let has_null = add_call(WindowFunction::NthValue(0), vec![is_null], &ascending)?;

        let rank_sum = Expr::arithmetic(ArithmeticOp::Add, rank_up, rank_down);
        let excess = Expr::arithmetic(ArithmeticOp::Add, has_null, Expr::int(1));
        Ok(Expr::arithmetic(ArithmeticOp::Subtract, rank_sum, excess))
    }

    /// Records a call in the innermost block, and returns the column that will hold its result.
    fn add_window_call(
        &mut self,
        call: WindowCall,
        partition: Vec<Expr>,
        order: Vec<SortKey>,
    ) -> Result<Expr> {
        let result = self.columns.add(call.ty);
        let block = self.block();

        // A window function cannot read another one, or be an argument of an aggregate.
        let other_results = block.window_results();
        let sort_values = order.iter().map(|key| &key.value);
        let mut inputs = call.args.iter().chain(&partition).chain(sort_values);
        let is_nested = block.in_aggregate || inputs.any(|expr| expr.uses_any(&other_results));
        if is_nested || !block.clause.allows_window_functions() {
            bail!(
                InvalidWindowFunction,
                "You cannot use a window function in this context"
            );
        }

        // Join an operator that partitions and sorts in the same way, or else start a new one.
        let is_same = |window: &&mut Window| window.partition == partition && window.order == order;
        match block.windows.iter_mut().find(is_same) {
            Some(window) => window.calls.push(WindowColumn { id: result, call }),
            None => block.windows.push(Window {
                partition,
                order,
                calls: vec![WindowColumn { id: result, call }],
                top: None,
            }),
        }
        Ok(self.columns.expr(result))
    }

    /// Returns the full specification of an OVER clause, with any window that it names filled in.
    fn window_spec(&mut self, over: &WindowType) -> Result<WindowSpec> {
        let definitions = &self.block().named_windows;
        match over {
            WindowType::WindowSpec(spec) => with_inherited_parts(spec.clone(), definitions, 0),
            WindowType::NamedWindow(name) => named_window(name, definitions, 0),
        }
    }
}

/// Looks a window up in the WINDOW clause. `depth` counts the references followed so far. If there
/// are more of those than definitions, the definitions form a cycle.
fn named_window(
    name: &ast::Ident,
    definitions: &[NamedWindowDefinition],
    depth: usize,
) -> Result<WindowSpec> {
    let found = definitions
        .iter()
        .find(|NamedWindowDefinition(defined, _)| same_name(&defined.value, &name.value));
    match found {
        Some(NamedWindowDefinition(_, window)) if depth <= definitions.len() => match window {
            NamedWindowExpr::WindowSpec(spec) => {
                with_inherited_parts(spec.clone(), definitions, depth)
            }
            NamedWindowExpr::NamedWindow(other) => named_window(other, definitions, depth + 1),
        },
        _ => bail!(
            UnknownWindow,
            "Window name '{}' is not defined, or is defined by itself",
            name.value
        ),
    }
}

/// Completes a specification such as `(w ORDER BY a)` with the parts of the window that it names.
/// It may add an order if that window has none, and its own frame wins.
fn with_inherited_parts(
    mut spec: WindowSpec,
    definitions: &[NamedWindowDefinition],
    depth: usize,
) -> Result<WindowSpec> {
    let Some(name) = spec.window_name.take() else {
        return Ok(spec);
    };
    let base = named_window(&name, definitions, depth + 1)?;

    let changes_order = !spec.order_by.is_empty() && !base.order_by.is_empty();
    if !spec.partition_by.is_empty() || changes_order {
        bail!(
            WindowFrame,
            "A window cannot change the partitioning or the order of '{}'",
            name.value
        );
    }

    spec.partition_by = base.partition_by;
    spec.order_by.extend(base.order_by);
    spec.window_frame = spec.window_frame.or(base.window_frame);
    Ok(spec)
}

/// Evaluates an argument that must be a constant integer of at least `minimum`. `argument_of` names
/// what takes the argument, for the error.
pub(super) fn constant_integer(value: &Expr, minimum: i64, argument_of: &str) -> Result<i64> {
    if let Some(constant) = value.constant_value()
        && value.ty.is_integer()
        && let Some(number) = constant.as_i64()
        && number >= minimum
    {
        return Ok(number);
    }
    bail!(WrongArguments, "Incorrect arguments to {argument_of}")
}
