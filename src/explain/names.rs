//! What EXPLAIN calls each column. A plan knows columns only by id, so a table's column is shown by
//! its table and name, and a computed one by the expression that makes it.

use itertools::Itertools;

use super::outline::Line;
use crate::expr::{Expr, ScalarOp};
use crate::plan::{
    Aggregate, AggregateCall, JobGraph, JoinKind, Operator, Projection, QueryColumns, SortKey,
    WindowFunction,
};
use crate::vector::ColumnId;

/// A computed column's name is cut to this many bytes. Otherwise a chain of columns that each use
/// the one before twice would double its names at every step.
const MAX_NAME_BYTES: usize = 160;

pub struct Names<'a> {
    columns: &'a QueryColumns,
    computed: foldhash::HashMap<ColumnId, String>,
}

impl<'a> Names<'a> {
    pub fn new(graph: &'a JobGraph, lines: &[Line]) -> Self {
        let mut names = Self {
            columns: &graph.columns,
            computed: foldhash::HashMap::default(),
        };

        // A name is made of the names below it, so the walk follows the rows: job by job, and from
        // the leaves up.
        for job in graph.jobs_in_finishing_order() {
            for &operator in graph.jobs[job].operators().iter().rev() {
                for step in lines[operator].steps() {
                    names.define_columns_of(&step.operator);
                }
            }
        }
        names
    }

    pub fn column(&self, id: ColumnId) -> String {
        if let Some(name) = &self.columns[id].name {
            return format!("{}.{}", name.table, name.column);
        }
        match self.computed.get(&id) {
            Some(name) => name.clone(),
            None => format!("#{}", id.0),
        }
    }

    pub fn expr(&self, expr: &Expr) -> String {
        expr.display(&|id| self.column(id))
    }

    pub fn sort_key(&self, key: &SortKey) -> String {
        let direction = if key.descending { " DESC" } else { "" };
        self.expr(&key.value) + direction
    }

    pub fn call(&self, call: &AggregateCall) -> String {
        let distinct = if call.distinct { "DISTINCT " } else { "" };
        let args = if call.args.is_empty() {
            "*".into()
        } else {
            call.args.iter().map(|arg| self.expr(arg)).join(", ")
        };
        format!("{}({distinct}{args})", call.function.name())
    }

    fn define_groups(&mut self, aggregate: &Aggregate) {
        self.define_projections(&aggregate.keys);
        for call in &aggregate.calls {
            self.define(call.id, self.call(&call.call));
        }
    }

    /// Names the columns that an operator computes.
    fn define_columns_of(&mut self, operator: &Operator) {
        match operator {
            Operator::Compute(projections) => self.define_projections(projections),
            Operator::Aggregate(aggregate) => self.define_groups(aggregate),
            Operator::Rollup(rollup) => {
                self.define_groups(&rollup.finest);
                self.define(rollup.length, "rollup_keys".into());
            }
            Operator::Window(window) => {
                for call in &window.calls {
                    let name = self.window_call(&call.call.function, &call.call.args);
                    self.define(call.id, name);
                }
            }
            Operator::Join(join) => {
                if let JoinKind::Mark(_, mark) = join.kind {
                    self.define(mark, "matched".into());
                }
            }
            Operator::TempTableAccess(access) => {
                for column in &access.columns {
                    self.define(column.id, self.column(column.source));
                }
            }
            Operator::Values(values) => {
                for &id in values.rows.ids.iter() {
                    self.define(id, values.name.clone());
                }
            }
            _ => {}
        }
    }

    fn define_projections(&mut self, projections: &[Projection]) {
        for projection in projections {
            self.define(projection.id, self.operand(&projection.value));
        }
    }

    /// Names a column, unless an operator further down has named it already.
    fn define(&mut self, id: ColumnId, mut name: String) {
        if name.len() > MAX_NAME_BYTES {
            name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
            name += "...";
        }
        self.computed.entry(id).or_insert(name);
    }

    /// Spells an expression, in parentheses if it would be misread inside another.
    fn operand(&self, expr: &Expr) -> String {
        let is_arithmetic = matches!(expr.as_call(), Some((ScalarOp::Arithmetic(_), _)));
        if is_arithmetic || expr.is_condition() {
            format!("({})", self.expr(expr))
        } else {
            self.expr(expr)
        }
    }

    /// Spells a window function with its first argument. Its window is among the operator's details.
    fn window_call(&self, function: &WindowFunction, args: &[Expr]) -> String {
        let name = match function {
            WindowFunction::RowNumber => "row_number",
            WindowFunction::Rank => "rank",
            WindowFunction::DenseRank => "dense_rank",
            WindowFunction::PercentRank => "percent_rank",
            WindowFunction::CumeDist => "cume_dist",
            WindowFunction::Ntile(_) => "ntile",
            WindowFunction::Lead(..0) => "lag",
            WindowFunction::Lead(_) => "lead",
            WindowFunction::NthValue(0) => "first_value",
            WindowFunction::NthValue(_) => "nth_value",
            WindowFunction::LastValue => "last_value",
            WindowFunction::Sequential { .. } => "in_turn",
            WindowFunction::Aggregate(function) => function.name(),
        };
        let argument = args.first().map(|arg| self.expr(arg)).unwrap_or_default();
        format!("{name}({argument}) OVER ()")
    }
}
