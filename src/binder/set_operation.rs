//! Binds UNION, INTERSECT and EXCEPT.
//!
//! Only UNION ALL has an operator of its own. UNION adds an aggregate that removes duplicates,
//! INTERSECT is a semi join, and EXCEPT is an anti join.

use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::{Binder, BoundQuery, NamedExpr};
use crate::error::{Result, bail};
use crate::expr::{Comparison, Expr};
use crate::plan::{ColumnInfo, ColumnName, Join, JoinKind, Operator, OutputColumn, Plan, Union};
use crate::types::Type;

/// A chain of UNION and UNION ALL, flattened. A body that is no UNION is a chain of one operand.
pub(super) struct UnionChain<'a> {
    /// The operands, from left to right.
    pub operands: Vec<&'a SetExpr>,
    /// How many of the first operands have their duplicates removed together. A UNION removes the
    /// duplicates of everything to its left, so in `a UNION ALL b UNION c UNION ALL d` this is 3.
    pub distinct_count: usize,
}

impl<'a> UnionChain<'a> {
    pub fn of(mut body: &'a SetExpr) -> Self {
        // The tree leans left, so this walk meets the operands from right to left.
        let mut operands = Vec::new();
        let mut after_last_distinct = None;
        while let SetExpr::SetOperation {
            left,
            op: SetOperator::Union,
            set_quantifier,
            right,
        } = body
        {
            if *set_quantifier != SetQuantifier::All && after_last_distinct.is_none() {
                after_last_distinct = Some(operands.len());
            }
            operands.push(&**right);
            body = left;
        }
        operands.push(body);
        operands.reverse();

        let distinct_count = after_last_distinct.map_or(0, |after| operands.len() - after);
        Self {
            operands,
            distinct_count,
        }
    }
}

impl Binder<'_> {
    pub(super) fn union_chain(&mut self, chain: &UnionChain) -> Result<BoundQuery> {
        let mut operands = Vec::new();
        for operand in &chain.operands {
            operands.push(self.query_body(operand)?);
        }
        self.union(operands, chain.distinct_count)
    }

    /// Unites the operands, and removes the duplicates among the first `distinct_count` of them.
    pub(super) fn union(
        &mut self,
        mut operands: Vec<BoundQuery>,
        distinct_count: usize,
    ) -> Result<BoundQuery> {
        if distinct_count > 0 {
            let mut first = self.union_all(operands.drain(..distinct_count).collect())?;
            first.plan = self.distinct(first.plan, &first.outputs, &[]);
            operands.insert(0, first);
        }
        self.union_all(operands)
    }

    /// Unites one or more operands. The result takes its column names from the first.
    pub(super) fn union_all(&mut self, mut operands: Vec<BoundQuery>) -> Result<BoundQuery> {
        if operands.len() == 1 {
            return Ok(operands.remove(0));
        }
        let types = self.common_types(&operands)?;
        let outputs = self.add_union_outputs(&operands[0], &types);
        let union = self.union_into(&outputs, &operands, &types);
        let inputs = operands.into_iter().map(|operand| operand.plan).collect();
        Ok(BoundQuery {
            plan: Plan::new(Operator::Union(union), inputs),
            outputs,
        })
    }

    /// Binds INTERSECT if `kind` is a semi join, or EXCEPT if it is an anti join. The distinct rows
    /// of the left operand are joined to the right one on all columns, and NULL matches NULL.
    pub(super) fn intersect_or_except(
        &mut self,
        left: &SetExpr,
        right: &SetExpr,
        kind: JoinKind,
    ) -> Result<BoundQuery> {
        let operands = [self.query_body(left)?, self.query_body(right)?];
        let types = self.common_types(&operands)?;
        let [left, right] = operands;

        // The left rows become the result, so they take exactly the common types.
        let mut items = Vec::new();
        for (position, value) in self.cast_outputs(&left, &types).into_iter().enumerate() {
            items.push(NamedExpr {
                name: left.outputs[position].name.clone(),
                value: value.cast_exactly(types[position]),
            });
        }
        let left = self.project(left.plan, items);

        // Compare each pair of columns with `<=>`.
        let left_values = self.cast_outputs(&left, &types);
        let right_values = self.cast_outputs(&right, &types);
        let conditions = std::iter::zip(left_values, right_values)
            .map(|(left, right)| Expr::compare(Comparison::NullSafeEq, left, right))
            .collect();

        let distinct_left = self.distinct(left.plan, &left.outputs, &[]);
        Ok(BoundQuery {
            plan: distinct_left.join(right.plan, Join::new(kind, conditions)),
            outputs: left.outputs,
        })
    }

    /// Returns, for each column, a type that holds its values from all the operands. It fails if
    /// the operands differ in their number of columns.
    pub(super) fn common_types(&self, operands: &[BoundQuery]) -> Result<Vec<Type>> {
        let mut types = vec![Type::Null; operands[0].outputs.len()];
        for operand in operands {
            if operand.outputs.len() != types.len() {
                bail!(
                    DifferentColumnCounts,
                    "The used SELECT statements have a different number of columns"
                );
            }
            for (ty, output) in types.iter_mut().zip(&operand.outputs) {
                *ty = ty.common_type(self.columns[output.id].ty);
            }
        }
        Ok(types)
    }

    /// Makes the result columns of a union, with these types and the names of its first operand.
    pub(super) fn add_union_outputs(
        &mut self,
        first: &BoundQuery,
        types: &[Type],
    ) -> Vec<OutputColumn> {
        let mut outputs = Vec::new();
        for (output, &ty) in first.outputs.iter().zip(types) {
            let name = output.name.clone();
            let id = self.columns.push(ColumnInfo {
                ty,
                name: Some(ColumnName {
                    table: "union".into(),
                    column: name.clone(),
                }),
                source: None,
            });
            outputs.push(OutputColumn { name, id });
        }
        outputs
    }

    /// Describes how each operand fills `outputs`, whose types are `types`.
    pub(super) fn union_into(
        &self,
        outputs: &[OutputColumn],
        operands: &[BoundQuery],
        types: &[Type],
    ) -> Union {
        let sources = operands
            .iter()
            .map(|operand| self.cast_outputs(operand, types));
        Union {
            columns: outputs.iter().map(|output| output.id).collect(),
            sources: sources.collect(),
        }
    }

    /// Returns the result columns of `operand`, each cast to its type in `types`.
    fn cast_outputs(&self, operand: &BoundQuery, types: &[Type]) -> Vec<Expr> {
        std::iter::zip(&operand.outputs, types)
            .map(|(output, &ty)| self.columns.expr(output.id).cast(ty))
            .collect()
    }
}
