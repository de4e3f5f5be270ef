//! Joins the tables of a FROM clause, from left to right, as they are written. The optimizer
//! chooses the real order. `from` binds each table.

use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableFactor};

use super::block::{Clause, QueryBlock};
use super::from::FromItem;
use super::scope::{Qualifier, Scope, ScopeColumn};
use super::subquery::{Subquery, join_subqueries};
use super::{Binder, last_identifier, unsupported};
use crate::error::{Error, Result, bail};
use crate::expr::{Comparison, Expr};
use crate::plan::{Join, JoinKind, Plan, Side};
use crate::types::same_name;

/// The most tables in one FROM clause.
const MAX_TABLES: usize = 128;

impl Binder<'_> {
    /// Binds a FROM clause. Each comma in it is a cross join.
    pub(super) fn from(&mut self, chains: &[ast::TableWithJoins]) -> Result<FromItem> {
        let Some((first, rest)) = chains.split_first() else {
            return Ok(FromItem::default());
        };
        let mut left = self.join_chain(first, None)?;
        for chain in rest {
            let right = self.join_chain(chain, Some(&left.scope))?;
            let mut join = Join::new(JoinKind::Inner, Vec::new());
            join.lateral = is_lateral(&chain.relation)
                || chain.joins.iter().any(|join| is_lateral(&join.relation));
            left = self.join(left, right, join, &JoinConstraint::None)?;
        }
        Ok(left)
    }

    /// Binds `a JOIN b ... JOIN c ...`. `before_comma` holds the tables that stand before the chain
    /// in the FROM clause. A LATERAL table may read those, and the tables that it is joined to.
    pub(super) fn join_chain(
        &mut self,
        chain: &ast::TableWithJoins,
        before_comma: Option<&Scope>,
    ) -> Result<FromItem> {
        let mut left = self.table_factor(&chain.relation, before_comma.as_slice())?;
        for written in &chain.joins {
            let (kind, constraint) = kind_and_constraint(written)?;
            let mut join = Join::new(kind, Vec::new());

            // The right side of a RIGHT or FULL JOIN gives rows even when there is no left row, so
            // it cannot read the left side.
            join.lateral = is_lateral(&written.relation) && !kind.keeps_unmatched(Side::Right);
            let mut preceding = Vec::from_iter(before_comma);
            if join.lateral {
                preceding.push(&left.scope);
            }

            let right = self.table_factor(&written.relation, &preceding)?;
            if *constraint == JoinConstraint::Natural {
                let names = using_names(constraint, &left.scope, &right.scope);
                self.spell_out_natural(written, &names)?;
            }
            left = self.join(left, right, join, constraint)?;
        }
        Ok(left)
    }

    /// Joins two bound items. `join` has no conditions yet: they come from `constraint`.
    fn join(
        &mut self,
        left: FromItem,
        right: FromItem,
        mut join: Join,
        constraint: &JoinConstraint,
    ) -> Result<FromItem> {
        let using = using_names(constraint, &left.scope, &right.scope);

        // The join offers the names of both sides.
        let left_width = left.scope.columns.len();
        let mut scope = left.scope;
        scope.extend(right.scope)?;
        if scope.tables.len() > MAX_TABLES {
            bail!(
                TooManyTables,
                "Too many tables: a join has at most {MAX_TABLES}"
            );
        }

        // USING and NATURAL equate the columns that they name. A cross join names none.
        let JoinConstraint::On(condition) = constraint else {
            join.conditions = merge_using_columns(&mut scope, left_width, &using, join.kind)?;
            let plan = left.plan.join(right.plan, join);
            return Ok(FromItem { plan, scope });
        };

        // ON sees the two sides and the enclosing queries, but no other table of this FROM clause.
        let mut block = QueryBlock::new(scope, Clause::On);
        let conditions = self.in_block(&mut block, |binder| binder.conjuncts(condition))?;
        let plan = if block.subqueries.is_empty() {
            join.conditions = conditions;
            left.plan.join(right.plan, join)
        } else {
            join_on_subqueries(left.plan, right.plan, join, conditions, block.subqueries)?
        };
        Ok(FromItem {
            plan,
            scope: block.scope,
        })
    }
}

fn is_lateral(factor: &TableFactor) -> bool {
    matches!(factor, TableFactor::Derived { lateral: true, .. })
}

fn kind_and_constraint(join: &ast::Join) -> Result<(JoinKind, &JoinConstraint)> {
    use JoinOperator as Op;
    Ok(match &join.join_operator {
        Op::Join(on) | Op::Inner(on) | Op::CrossJoin(on) | Op::StraightJoin(on) => {
            (JoinKind::Inner, on)
        }
        Op::Left(on) | Op::LeftOuter(on) => (JoinKind::Outer(Side::Left), on),
        Op::Right(on) | Op::RightOuter(on) => (JoinKind::Outer(Side::Right), on),
        Op::FullOuter(on) => (JoinKind::Full, on),
        _ => return Err(unsupported(join)),
    })
}

/// Plans a join whose ON clause has subqueries. They may read both sides, so they are joined to
/// the candidate pairs of rows, and the conditions then choose among those pairs.
fn join_on_subqueries(
    left: Plan,
    right: Plan,
    join: Join,
    conditions: Vec<Expr>,
    subqueries: Vec<Subquery>,
) -> Result<Plan> {
    match join.kind {
        // For an inner join, ON means the same as WHERE.
        JoinKind::Inner => {
            let pairs = left.join(right, join);
            Ok(join_subqueries(pairs, subqueries).filter(conditions))
        }

        // An outer join must keep the rows that have no match, so `a LEFT JOIN b ON c` becomes
        // `a LEFT JOIN LATERAL (SELECT * FROM b WHERE c) ON TRUE`.
        JoinKind::Outer(side) => {
            let (preserved, nullable) = match side {
                Side::Left => (left, right),
                Side::Right => (right, left),
            };
            let matches = join_subqueries(nullable, subqueries).filter(conditions);
            let mut outer_join = Join::new(JoinKind::Outer(Side::Left), Vec::new());
            outer_join.lateral = true;
            Ok(preserved.join(matches, outer_join))
        }

        _ => Err(Error::unsupported(
            "a subquery in the ON clause of a FULL JOIN",
        )),
    }
}

/// Returns the column names that a join equates: those that USING lists, or for a NATURAL join
/// those that both sides have.
fn using_names(constraint: &JoinConstraint, left: &Scope, right: &Scope) -> Vec<String> {
    match constraint {
        JoinConstraint::Using(names) => names
            .iter()
            .filter_map(last_identifier)
            .map(|name| name.value.clone())
            .collect(),
        JoinConstraint::Natural => left
            .columns
            .iter()
            .filter(|column| {
                !column.qualified_only && right.has_column(Qualifier::NONE, &column.name)
            })
            .map(|column| column.name.clone())
            .collect(),
        _ => Vec::new(),
    }
}

/// Applies `USING (names)` to the scope of a join, and returns the join's equalities. The first
/// `left_width` columns of the scope are the left side's.
///
/// Each pair of columns becomes one, so `SELECT * FROM a JOIN b USING (k)` shows `k` once. The two
/// originals can still be read as `a.k` and `b.k`.
fn merge_using_columns(
    scope: &mut Scope,
    left_width: usize,
    names: &[String],
    kind: JoinKind,
) -> Result<Vec<Expr>> {
    let mut merged = Vec::new();
    let mut conditions = Vec::new();
    let (left_columns, right_columns) = scope.columns.split_at_mut(left_width);
    for name in names {
        let left = hide_using_column(left_columns, name)?;
        let right = hide_using_column(right_columns, name)?;
        conditions.push(Expr::compare(
            Comparison::Eq,
            left.value.clone(),
            right.value.clone(),
        ));

        // The merged column takes its value from a side that the join has not padded with NULL.
        let value = match kind {
            JoinKind::Outer(Side::Right) => right.value,
            JoinKind::Full => Expr::coalesce(vec![left.value, right.value]),
            _ => left.value,
        };
        merged.push(ScopeColumn::new(None, left.name, value));
    }

    // `*` lists the merged columns first. In a RIGHT JOIN, the right side's columns come next.
    if kind == JoinKind::Outer(Side::Right) && !names.is_empty() {
        scope.columns.rotate_left(left_width);
    }
    scope.columns.splice(..0, merged);
    Ok(conditions)
}

/// Finds the one column of a join's side that USING names, hides it from bare names, and returns a
/// copy of it.
fn hide_using_column(columns: &mut [ScopeColumn], name: &str) -> Result<ScopeColumn> {
    let mut matches = columns
        .iter_mut()
        .filter(|column| !column.qualified_only && same_name(&column.name, name));
    let Some(column) = matches.next() else {
        bail!(UnknownColumn, "Unknown column '{name}' in 'from clause'");
    };
    if matches.next().is_some() {
        bail!(
            AmbiguousColumn,
            "Column '{name}' in from clause is ambiguous"
        );
    }
    column.qualified_only = true;
    Ok(column.clone())
}
