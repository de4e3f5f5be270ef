//! The general way to decorrelate, after Neumann and Kemper's "Unnesting Arbitrary Queries": join
//! the subquery's leaves to the distinct outer values, and carry those up through every operator.

use itertools::Itertools;

use super::decorrelate::fill_empty_groups;
use crate::error::{Error, Result, bail};
use crate::expr::{ColumnSet, Comparison, Expr, Kind};
use crate::plan::{
    Columns, FrameEdge, Join, JoinKind, Limit, Operator, Plan, Side, Window, WindowCall,
    WindowFunction,
};
use crate::types::Type;
use crate::vector::ColumnId;

/// The most operators that one subquery may copy. Nesting multiplies the copies.
const MAX_COPIED: usize = 5000;

pub struct Domain<'a> {
    /// A plan that has every outer value, and perhaps more.
    source: Plan,
    outer: &'a ColumnSet,
    columns: &'a mut Columns,
    copied: usize,
}

/// The columns that hold the outer values in some plan's rows, in the order of `Domain::outer`.
type Carried = Vec<ColumnId>;

/// The least part of `plan` that has all values of the `needed` columns.
fn narrowed(plan: &Plan, needed: &ColumnSet) -> Plan {
    let has_all = |input: &Plan| input.columns().is_superset(needed);
    match &plan.operator {
        Operator::Filter(conditions) => {
            let input = narrowed(&plan.inputs[0], needed);
            let known = input.columns();
            input.filter(
                conditions
                    .iter()
                    .filter(|test| test.uses_only(&known) && !test.is_volatile())
                    .cloned()
                    .collect(),
            )
        }
        Operator::Compute(_) if has_all(&plan.inputs[0]) => narrowed(&plan.inputs[0], needed),
        Operator::Join(join) => {
            let side = Side::BOTH
                .into_iter()
                .find(|&side| !join.kind.pads(side) && has_all(&plan.inputs[side.index()]));
            side.map_or_else(
                || plan.clone(),
                |side| narrowed(&plan.inputs[side.index()], needed),
            )
        }
        _ => plan.clone(),
    }
}

impl<'a> Domain<'a> {
    pub fn new(left: &Plan, outer: &'a ColumnSet, columns: &'a mut Columns) -> Self {
        Self {
            source: narrowed(left, outer),
            outer,
            columns,
            copied: 0,
        }
    }

    pub fn detach(mut self, subquery: Plan, padded: bool) -> Result<(Plan, Vec<Expr>)> {
        let (plan, carried) = self.push(subquery, padded)?;
        Ok((
            plan,
            self.equalities(&self.outer.iter().copied().collect_vec(), &carried),
        ))
    }

    /// Strings count as bytes: the subquery may tell 'a' from 'A' though they are equal.
    fn value(&self, id: ColumnId) -> Expr {
        self.columns.expr(id).into_identity()
    }

    fn equalities(&self, a: &[ColumnId], b: &[ColumnId]) -> Vec<Expr> {
        a.iter()
            .zip(b)
            .map(|(&a, &b)| Expr::compare(Comparison::NullSafeEq, self.value(a), self.value(b)))
            .collect()
    }

    fn copies(&mut self, ids: &[ColumnId]) -> Vec<(ColumnId, Expr)> {
        ids.iter()
            .map(|&id| self.value(id))
            .collect_vec()
            .into_iter()
            .map(|value| (self.columns.add_for(&value), value))
            .collect()
    }

    fn distinct_values(&mut self) -> Result<(Plan, Carried)> {
        self.source.visit(&mut |_| self.copied += 1);
        if self.copied > MAX_COPIED {
            bail!(TooDeep, "The correlated subqueries nest too deep");
        }
        let keys = self.copies(&self.outer.iter().copied().collect_vec());
        let carried = keys.iter().map(|(id, _)| *id).collect();
        Ok((self.source.clone().aggregate(keys, Vec::new()), carried))
    }

    /// Makes `operator` read the carried columns in place of the outer ones.
    fn redirect(&self, operator: &mut Operator, carried: &[ColumnId]) {
        for expr in operator.exprs_mut() {
            expr.rewrite(&mut |part| {
                if let Some(at) = self
                    .outer
                    .iter()
                    .position(|&id| part.as_column() == Some(id))
                {
                    part.kind = Kind::Column(carried[at]);
                }
            });
        }
    }

    fn push_input(&mut self, plan: &mut Plan, at: usize) -> Result<Carried> {
        let carried;
        (plan.inputs[at], carried) = self.push(plan.inputs[at].take(), false)?;
        Ok(carried)
    }

    fn push(&mut self, mut plan: Plan, padded: bool) -> Result<(Plan, Carried)> {
        if plan.outer_columns().is_disjoint(self.outer) {
            let (values, carried) = self.distinct_values()?;
            return Ok((
                values.join(plan, Join::new(JoinKind::Inner, Vec::new())),
                carried,
            ));
        }
        match &plan.operator {
            Operator::Join(join) => return self.push_join(join.kind, plan),
            Operator::Union(_) => return self.push_union(plan),
            Operator::Limit(limit) => return self.push_limit(*limit, plan.inputs.remove(0)),
            Operator::Recursion(_) => {
                return Err(Error::unsupported(
                    "a recursive CTE that reads an enclosing query's columns",
                ));
            }
            _ => {}
        }
        let carried = self.push_input(&mut plan, 0)?;
        self.redirect(&mut plan.operator, &carried);
        match &mut plan.operator {
            Operator::Window(window) => window
                .partition
                .extend(carried.iter().map(|&id| self.value(id))),
            Operator::Aggregate(aggregate) => {
                let scalar = aggregate.always_gives_a_row() && !padded;
                aggregate
                    .keys
                    .extend(carried.iter().map(|&id| (id, self.value(id))));
                if scalar {
                    let (defaults, (values, all)) = (
                        fill_empty_groups(aggregate, self.columns),
                        self.distinct_values()?,
                    );
                    let join =
                        Join::new(JoinKind::Outer(Side::Left), self.equalities(&all, &carried));
                    return Ok((values.join(plan, join).compute(defaults), all));
                }
            }
            _ => {}
        }
        Ok((plan, carried))
    }

    fn push_join(&mut self, kind: JoinKind, mut plan: Plan) -> Result<(Plan, Carried)> {
        // A side that is kept needs the values itself. The other needs them only if it reads them.
        let reads = |side: Side| {
            kind.tracks(side)
                || !plan.inputs[side.index()]
                    .outer_columns()
                    .is_disjoint(self.outer)
        };
        let sides = match Side::BOTH
            .into_iter()
            .filter(|&side| reads(side))
            .collect_vec()
        {
            none if none.is_empty() => vec![Side::Left],
            sides => sides,
        };
        let mut each: Vec<Carried> = sides
            .iter()
            .map(|side| self.push_input(&mut plan, side.index()))
            .try_collect()?;
        self.redirect(&mut plan.operator, &each[0]);
        if let (Operator::Join(join), [a, b]) = (&mut plan.operator, &each[..]) {
            join.conditions.extend(self.equalities(a, b));
            if kind == JoinKind::Full {
                let either = a
                    .iter()
                    .zip(b)
                    .map(|(&a, &b)| Expr::coalesce(vec![self.value(a), self.value(b)]))
                    .collect_vec();
                let either = either
                    .into_iter()
                    .map(|value| (self.columns.add(value.ty), value))
                    .collect_vec();
                let carried = either.iter().map(|(id, _)| *id).collect();
                return Ok((plan.compute(either), carried));
            }
        }
        Ok((
            plan,
            each.swap_remove(
                sides
                    .iter()
                    .position(|&side| kind.tracks(side))
                    .unwrap_or(0),
            ),
        ))
    }

    fn push_union(&mut self, mut plan: Plan) -> Result<(Plan, Carried)> {
        let each: Vec<Carried> = (0..plan.inputs.len())
            .map(|at| self.push_input(&mut plan, at))
            .try_collect()?;
        let carried = self
            .copies(&each[0])
            .into_iter()
            .map(|(id, _)| id)
            .collect_vec();
        if let Operator::Union(union) = &mut plan.operator {
            union.columns.extend(&carried);
            union
                .sources
                .iter_mut()
                .zip(each)
                .for_each(|(source, own)| source.extend(own.into_iter().map(|id| self.value(id))));
        }
        Ok((plan, carried))
    }

    /// A limit for each outer value is a filter on a row number.
    fn push_limit(&mut self, limit: Limit, input: Plan) -> Result<(Plan, Carried)> {
        let (mut input, carried) = self.push(input, false)?;
        let mut order = Vec::new();
        if let Operator::Sort(sort) = input.operator {
            (order, input) = (sort.keys, input.inputs.remove(0));
        }
        let (number, frame) = (
            self.columns.add(Type::BIGINT),
            [FrameEdge::Unbounded, FrameEdge::Unbounded],
        );
        let call = WindowCall {
            function: WindowFunction::RowNumber,
            args: Vec::new(),
            frame,
            ty: Type::BIGINT,
        };
        let window = Window {
            partition: carried.iter().map(|&id| self.value(id)).collect(),
            order,
            calls: vec![(number, call)],
        };
        let edges = [
            (Comparison::Gt, limit.offset),
            (Comparison::Le, limit.offset.saturating_add(limit.count)),
        ];
        let tests = edges.map(|(op, edge)| {
            Expr::compare(
                op,
                self.columns.expr(number),
                Expr::int(edge.try_into().unwrap_or(i64::MAX)),
            )
        });
        Ok((
            input.then(Operator::Window(window)).filter(tests.into()),
            carried,
        ))
    }
}
