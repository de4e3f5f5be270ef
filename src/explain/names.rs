//! What to call each column: its table and name, or else the expression that makes it.

use itertools::Itertools;

use super::outline::Line;
use crate::expr::Expr;
use crate::plan::{
    AggregateCall, Join, JoinKind, Operator, Projection, QueryColumns, SortKey, WindowFunction,
};
use crate::vector::ColumnId;

/// A made-up name is cut here, or names that are made from names would double at each step.
const MAX_NAME: usize = 160;

pub struct Names<'a> {
    columns: &'a QueryColumns,
    made: foldhash::HashMap<ColumnId, String>,
}

impl<'a> Names<'a> {
    pub fn new(columns: &'a QueryColumns, lines: &[Line]) -> Self {
        let mut names = Self {
            columns,
            made: Default::default(),
        };
        for plan in lines.iter().rev().flat_map(|line| {
            [line.plan]
                .into_iter()
                .chain(line.above.iter().rev().copied())
        }) {
            for (id, text) in names.definitions(&plan.operator) {
                let cut = text.floor_char_boundary(MAX_NAME);
                names.made.entry(id).or_insert_with(|| {
                    if cut < text.len() {
                        format!("{}...", &text[..cut])
                    } else {
                        text
                    }
                });
            }
        }
        names
    }

    fn definitions(&self, operator: &Operator) -> Vec<(ColumnId, String)> {
        let values = |defined: &[Projection]| {
            defined
                .iter()
                .map(|p| (p.id, self.operand(&p.value)))
                .collect_vec()
        };
        match operator {
            Operator::Compute(defined) => values(defined),
            Operator::Aggregate(aggregate) => [
                values(&aggregate.keys),
                aggregate
                    .calls
                    .iter()
                    .map(|c| (c.id, self.call(&c.call)))
                    .collect(),
            ]
            .concat(),
            Operator::Window(window) => window
                .calls
                .iter()
                .map(|c| (c.id, self.window_call(&c.call.function, &c.call.args)))
                .collect(),
            Operator::Join(Join {
                kind: JoinKind::Mark(_, mark),
                ..
            }) => vec![(*mark, "matched".into())],
            Operator::Values(values) => values
                .rows
                .ids
                .iter()
                .map(|&id| (id, values.name.clone()))
                .collect(),
            _ => Vec::new(),
        }
    }

    pub fn column(&self, id: ColumnId) -> String {
        match &self.columns[id].name {
            Some(name) => format!("{}.{}", name.table, name.column),
            None => self
                .made
                .get(&id)
                .cloned()
                .unwrap_or_else(|| format!("#{}", id.0)),
        }
    }

    pub fn expr(&self, expr: &Expr) -> String {
        expr.display(&|id| self.column(id))
    }

    /// In parentheses if it would be misread inside another expression.
    fn operand(&self, expr: &Expr) -> String {
        let infix = expr.is_condition()
            || matches!(
                expr.as_call(),
                Some((crate::expr::ScalarOp::Arithmetic(_), _))
            );
        if infix {
            format!("({})", self.expr(expr))
        } else {
            self.expr(expr)
        }
    }

    pub fn sort_key(&self, key: &SortKey) -> String {
        format!(
            "{}{}",
            self.expr(&key.value),
            if key.descending { " DESC" } else { "" }
        )
    }

    pub fn call(&self, call: &AggregateCall) -> String {
        let args = if call.args.is_empty() {
            "*".into()
        } else {
            call.args.iter().map(|arg| self.expr(arg)).join(", ")
        };
        format!(
            "{}({}{args})",
            call.function.name(),
            if call.distinct { "DISTINCT " } else { "" }
        )
    }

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
        format!(
            "{name}({}) OVER ()",
            args.iter().take(1).map(|arg| self.expr(arg)).join("")
        )
    }
}
