//! The join graph: a tree of joins taken apart into its relations and the conditions between them.
//!
//! `join_order` asks the graph which sets of relations may be joined ([`JoinGraph::link`]) and how
//! many rows a set gives ([`JoinGraph::rows`]), and then has it build the order that it chose.
//!
//! Inner joins may be reordered freely. An outer, semi, anti or mark join may not, so its other
//! side stays one *dependent* relation, which can join only once all that it reads is there.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::estimate::{
    JoinedKey, distinct_values, join_selectivity, rows_per_kept_row, selectivity, unfiltered_rows,
};
use super::filters::inline;
use super::relation_set::RelationSet;
use crate::expr::{ColumnSet, Comparison, Expr};
use crate::plan::{Join, JoinKind, Operator, Plan, Projection, QueryColumns, Side};
use crate::vector::ColumnId;

/// Row estimates are capped here, so that sums of costs stay finite.
pub const MAX_ROWS: f64 = 1e100;

/// Factors are kept above this, so that they can be divided by and have a logarithm.
const MIN_FACTOR: f64 = 1e-9;

#[derive(Default)]
pub struct JoinGraph {
    relations: Vec<Relation>,
    /// The equalities between relations, as sets of expressions that are all equal. With `a = b` and
    /// `b = c`, the relations of `a` and `c` can be joined directly.
    classes: Vec<EquivalenceClass>,
    /// All other conditions that have yet to be placed in a plan.
    conditions: Vec<Condition>,
    /// The computations that were inside the tree, innermost first. They go back on top of it.
    computations: Vec<Vec<Projection>>,
    composite_keys: Vec<CompositeKey>,
}

/// A leaf of the tree of joins: a table, or any plan that cannot be taken apart.
struct Relation {
    plan: Plan,
    columns: ColumnSet,
    /// For a dependent relation, the join that brings it in. The relation is that join's right input.
    dependent_join: Option<Join>,
    /// The other relations that `dependent_join` reads, which must be joined first.
    prerequisites: RelationSet,
    /// The relations that share an equivalence class with this one.
    neighbours: RelationSet,
    /// What joining this relation multiplies a set's rows by, before any condition is applied.
    row_factor: f64,
}

/// The members are in ascending order of their distinct values.
type EquivalenceClass = Vec<ClassMember>;

struct ClassMember {
    expr: Expr,
    /// The one relation that `expr` reads.
    relation: usize,
    distinct_values: f64,
}

struct Condition {
    expr: Expr,
    reads: RelationSet,
    selectivity: f64,
}

/// Two relations that are joined on several columns, which are probably not independent.
struct CompositeKey {
    /// The relations, in ascending order.
    relations: [usize; 2],
    /// What to multiply the join's rows by, to undo the assumption of independence.
    correction: f64,
}

/// What would join two sets of relations, from the best kind to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Link {
    /// An equality allows a hash join.
    Equality,
    /// Some other condition needs a nested loop.
    Condition,
    /// Nothing ties them, so they make a cross product.
    Cross,
}

/// The plan that joins a set of relations.
pub struct Subplan {
    pub relations: RelationSet,
    pub plan: Plan,
}

/// Whether `plan` is the top of a tree of joins that can be taken apart.
fn is_join_tree(plan: &Plan) -> bool {
    // Reordering would change how often a volatile expression is evaluated.
    if plan.operator.exprs().any(Expr::is_pinned) {
        return false;
    }
    match &plan.operator {
        Operator::Join(join) => join.kind != JoinKind::Full,
        Operator::Filter(_) | Operator::Compute(_) => is_join_tree(&plan.inputs[0]),
        _ => false,
    }
}

fn count_relations(plan: &Plan) -> usize {
    if !is_join_tree(plan) {
        return 1;
    }
    if let Operator::Join(join) = &plan.operator
        && let Some(kept) = join.kind.kept_side()
    {
        return 1 + count_relations(plan.input(kept));
    }
    plan.inputs.iter().map(count_relations).sum()
}

/// Building the graph.
impl JoinGraph {
    /// Takes `plan` apart. It gives `None` if `plan` is no tree of joins, has too many relations, or
    /// has a condition that cannot be separated from a computation inside the tree.
    ///
    /// `prepare` is called with each relation's own plan, and must leave it estimated.
    pub fn new(
        plan: &Plan,
        columns: &QueryColumns,
        prepare: &mut dyn FnMut(&mut Plan),
    ) -> Option<Self> {
        if !is_join_tree(plan) || count_relations(plan) > RelationSet::CAPACITY {
            return None;
        }
        let mut graph = Self::default();
        let mut conditions = Vec::new();
        graph.take_apart(plan.clone(), &mut conditions);

        // The computations will move above all the joins, so no condition may read their columns.
        let dependent_joins = graph
            .relations
            .iter_mut()
            .flat_map(|relation| &mut relation.dependent_join);
        let their_conditions =
            dependent_joins.flat_map(|join| join.conditions.iter_mut().chain(&mut join.null_aware));
        for condition in their_conditions.chain(&mut conditions) {
            for projections in graph.computations.iter().rev() {
                *condition = inline(condition, projections)?;
            }
        }

        // Work out, once, the figures from which any set's rows are estimated.
        for relation in &mut graph.relations {
            prepare(&mut relation.plan);
        }
        for condition in conditions {
            graph.add_condition(condition, columns);
        }
        graph.allow_for_key_ranges();
        graph.connect_relations();
        graph.weigh_relations(columns);
        Some(graph)
    }

    /// Adds the relations of `plan` to the graph, and its filters and join conditions to `conditions`.
    fn take_apart(&mut self, mut plan: Plan, conditions: &mut Vec<Expr>) {
        if !is_join_tree(&plan) {
            return self.add_relation(plan, None);
        }

        let mut inputs = std::mem::take(&mut plan.inputs);
        match plan.operator {
            // Only the kept side of an outer, semi, anti or mark join is taken further apart.
            Operator::Join(join) if let Some(kept) = join.kind.kept_side() => {
                self.take_apart(inputs.remove(kept.index()), conditions);
                let keeping_left = if kept == Side::Left {
                    join
                } else {
                    join.flipped()
                };
                self.add_relation(inputs.remove(0), Some(keeping_left));
            }
            Operator::Filter(found)
            | Operator::Join(Join {
                conditions: found, ..
            }) => {
                for input in inputs {
                    self.take_apart(input, conditions);
                }
                conditions.extend(found);
            }
            Operator::Compute(projections) => {
                self.take_apart(inputs.remove(0), conditions);
                self.computations.push(projections);
            }
            _ => unreachable!("a tree of joins has only joins, filters and computations"),
        }
    }

    fn add_relation(&mut self, plan: Plan, dependent_join: Option<Join>) {
        let mut columns = plan.columns();
        if let Some(Join {
            kind: JoinKind::Mark(_, mark),
            ..
        }) = dependent_join
        {
            columns.insert(mark);
        }
        self.relations.push(Relation {
            plan,
            columns,
            dependent_join,
            prerequisites: RelationSet::EMPTY,
            neighbours: RelationSet::EMPTY,
            row_factor: 1.0,
        });
    }

    fn relations_read_by(&self, expr: &Expr) -> RelationSet {
        let owner = |id: ColumnId| {
            self.relations
                .iter()
                .position(|relation| relation.columns.contains(&id))
        };
        expr.columns().into_iter().filter_map(owner).collect()
    }

    /// The one relation that `expr` reads, unless that is a dependent one.
    fn sole_relation(&self, expr: &Expr) -> Option<usize> {
        let relation = self.relations_read_by(expr).only_member()?;
        self.relations[relation]
            .dependent_join
            .is_none()
            .then_some(relation)
    }

    /// Files an equality between two relations under an equivalence class, and anything else as it is.
    fn add_condition(&mut self, condition: Expr, columns: &QueryColumns) {
        if let Some((Comparison::Eq, left, right)) = condition.as_comparison()
            && let Some(left_relation) = self.sole_relation(left)
            && let Some(right_relation) = self.sole_relation(right)
            && left_relation != right_relation
        {
            let mut class = EquivalenceClass::new();
            self.merge_into_class(&mut class, left, left_relation, columns);
            self.merge_into_class(&mut class, right, right_relation, columns);
            class.sort_by(|a, b| a.distinct_values.total_cmp(&b.distinct_values));
            self.classes.push(class);
            return;
        }

        let reads = self.relations_read_by(&condition);

        // The relations may have been filtered by what the condition implies, which it would then count
        // again. So it is taken to leave at least one of the combinations of their rows.
        let combinations: f64 = reads
            .members()
            .map(|relation| self.relations[relation].plan.rows())
            .product();
        let selectivity = selectivity(&condition).max(1.0 / combinations.max(1.0));
        self.conditions.push(Condition {
            expr: condition,
            reads,
            selectivity,
        });
    }

    /// Adds `expr` to a new class, along with all that an existing class says is equal to it.
    fn merge_into_class(
        &mut self,
        class: &mut EquivalenceClass,
        expr: &Expr,
        relation: usize,
        columns: &QueryColumns,
    ) {
        let has_expr = |class: &EquivalenceClass| class.iter().any(|member| member.expr == *expr);
        if let Some(existing) = self.classes.iter().position(has_expr) {
            class.extend(self.classes.remove(existing));
        } else if !has_expr(class) {
            let distinct_values = distinct_values(expr, &self.relations[relation].plan, columns);
            class.push(ClassMember {
                expr: expr.clone(),
                relation,
                distinct_values,
            });
        }
    }

    /// Corrects each member's distinct values for the range of keys that its class's narrowest one has.
    fn allow_for_key_ranges(&mut self) {
        for class in &mut self.classes {
            let key_of = |number: usize| JoinedKey {
                expr: &class[number].expr,
                plan: &self.relations[class[number].relation].plan,
                distinct_values: class[number].distinct_values,
            };
            let corrected: Vec<f64> = (0..class.len())
                .map(|number| key_of(number).values_against(&key_of(0)))
                .collect();
            for (member, distinct_values) in class.iter_mut().zip(corrected) {
                member.distinct_values = distinct_values;
            }
            class.sort_by(|a, b| a.distinct_values.total_cmp(&b.distinct_values));
        }
    }

    /// Finds the pairs of relations that equalities tie together. They become neighbours, and a pair
    /// that is tied on several columns gets a correction to its estimate.
    fn connect_relations(&mut self) {
        // For each pair, list the distinct values of each class that it shares. An equality keeps one
        // pair of rows in that many, going by the side that has more.
        let mut shared_classes: BTreeMap<[usize; 2], Vec<f64>> = BTreeMap::new();
        for class in &self.classes {
            for [a, b] in class.iter().array_combinations() {
                if a.relation != b.relation {
                    let pair = [a.relation.min(b.relation), a.relation.max(b.relation)];
                    let distinct_values = a.distinct_values.max(b.distinct_values);
                    shared_classes
                        .entry(pair)
                        .or_default()
                        .push(distinct_values);
                }
            }
        }

        for ([first, second], distinct_values) in shared_classes {
            self.relations[first].neighbours.insert(second);
            self.relations[second].neighbours.insert(first);

            // `rows` divides by each class's values in turn, as if the columns were independent. But
            // a key of 1,000 parts and 100 suppliers has only 4,000 values if its table has 4,000
            // rows, and dividing by 100,000 would be 25 times too much. The correction gives that back.
            let if_independent: f64 = distinct_values.iter().product();
            let first_rows = unfiltered_rows(&self.relations[first].plan);
            let second_rows = unfiltered_rows(&self.relations[second].plan);
            let at_most = first_rows.min(second_rows);
            if distinct_values.len() > 1 && if_independent > at_most {
                let correction = if_independent / at_most;
                self.composite_keys.push(CompositeKey {
                    relations: [first, second],
                    correction,
                });
            }
        }
    }

    /// Sets each relation's `row_factor`, and each dependent relation's `prerequisites`.
    fn weigh_relations(&mut self, columns: &QueryColumns) {
        for number in 0..self.relations.len() {
            let relation = &self.relations[number];

            // An ordinary relation multiplies a set's rows by its own, as in a cross product. The
            // classes and conditions then cut that down.
            let Some(join) = &relation.dependent_join else {
                self.relations[number].row_factor = relation.plan.rows().max(MIN_FACTOR);
                continue;
            };

            // A dependent relation's conditions stay in its join, so its factor must include them:
            // it is the rows that the join gives for each row that it keeps. The kept side is not
            // built yet, so the first relation that the join reads stands in for it.
            let read = join
                .predicates()
                .flat_map(|condition| self.relations_read_by(condition).members());
            let prerequisites: RelationSet = read.filter(|&other| other != number).collect();

            // A join may read no other relation, as with `LEFT JOIN b ON b.x = 1`. Its selectivity then
            // does not depend on the kept side, so any relation will do.
            let stand_in = prerequisites.members().next().unwrap_or(0);
            let kept = &self.relations[stand_in].plan;
            let matches =
                relation.plan.rows() * join_selectivity(join, [kept, &relation.plan], columns);
            let row_factor = rows_per_kept_row(join.kind, matches);

            self.relations[number].prerequisites = prerequisites;
            self.relations[number].row_factor = row_factor.max(MIN_FACTOR);
        }
    }
}

/// What the search for an order asks.
impl JoinGraph {
    pub fn relation_count(&self) -> usize {
        self.relations.len()
    }

    /// The relation that has any of these columns.
    pub fn relation_with(&self, columns: &ColumnSet) -> Option<usize> {
        self.relations
            .iter()
            .position(|relation| !relation.columns.is_disjoint(columns))
    }

    /// The estimated rows when all of `set` is joined, which is the same for every order.
    pub fn rows(&self, set: RelationSet) -> f64 {
        if let Some(only) = set.only_member() {
            return self.relations[only].plan.rows();
        }

        // Start from the cross product. The factors are added as logarithms, since the product of
        // many tables' rows overflows.
        let mut log_rows = 0.0;
        for relation in set.members() {
            log_rows += self.relations[relation].row_factor.ln();
        }

        // In each class, every member but the one with the fewest values must equal that one.
        for class in &self.classes {
            let present = class.iter().filter(|member| set.contains(member.relation));
            for member in present.skip(1) {
                log_rows += (1.0 / member.distinct_values).ln();
            }
        }
        for condition in &self.conditions {
            if condition.reads.is_subset(set) {
                log_rows += condition.selectivity.ln();
            }
        }

        // Several relations may share one composite key, and their pairs then overlap. So each relation
        // takes at most one correction, from a pair in which it has the higher number.
        let mut corrected = RelationSet::EMPTY;
        for key in &self.composite_keys {
            let [first, second] = key.relations;
            if set.contains(first) && set.contains(second) && !corrected.contains(second) {
                corrected.insert(second);
                log_rows += key.correction.ln();
            }
        }
        log_rows.exp().clamp(1.0, MAX_ROWS)
    }

    /// What would join two sets, or `None` if joining them now would change the answer.
    pub fn link(&self, a: RelationSet, b: RelationSet) -> Option<Link> {
        // A dependent relation joins by itself, to a set that has all its prerequisites.
        let is_ready = match (self.as_dependent(a), self.as_dependent(b)) {
            (None, None) => return Some(self.inner_link(a, b)),
            (Some(dependent), None) => dependent.prerequisites.is_subset(b),
            (None, Some(dependent)) => dependent.prerequisites.is_subset(a),
            (Some(_), Some(_)) => false,
        };
        is_ready.then_some(Link::Equality)
    }

    fn inner_link(&self, a: RelationSet, b: RelationSet) -> Link {
        if a.members()
            .any(|relation| self.relations[relation].neighbours.overlaps(b))
        {
            return Link::Equality;
        }

        let mut best = Link::Cross;
        for Condition { expr, reads, .. } in &self.conditions {
            if reads.overlaps(a) && reads.overlaps(b) && reads.is_subset(a | b) {
                let link = match expr.as_comparison() {
                    Some((Comparison::Eq | Comparison::NullSafeEq, ..)) => Link::Equality,
                    _ => Link::Condition,
                };
                best = best.min(link);
            }
        }
        best
    }

    pub fn relation_plan(&self, relation: usize) -> &Plan {
        &self.relations[relation].plan
    }

    /// The pairs of plain columns, one of `a` and one of `b`, that joining the two sets would equate.
    pub fn equated_columns(&self, a: RelationSet, b: RelationSet) -> Vec<[ColumnId; 2]> {
        let mut pairs = Vec::new();
        for class in &self.classes {
            let columns_in = |set: RelationSet| {
                let members = class
                    .iter()
                    .filter(move |member| set.contains(member.relation));
                members.filter_map(|member| member.expr.as_column())
            };
            pairs.extend(
                columns_in(a)
                    .cartesian_product(columns_in(b))
                    .map(<[ColumnId; 2]>::from),
            );
        }

        // A dependent relation's equalities are in its join.
        let dependents = [a, b].into_iter().filter_map(|set| self.as_dependent(set));
        for condition in dependents
            .flat_map(|relation| &relation.dependent_join)
            .flat_map(|join| &join.conditions)
        {
            if let Some((Comparison::Eq, left, right)) = condition.as_comparison()
                && let Some(x) = left.as_column()
                && let Some(y) = right.as_column()
            {
                let is_in_order = self.relations_read_by(left).is_subset(a);
                pairs.push(if is_in_order { [x, y] } else { [y, x] });
            }
        }
        pairs
    }

    /// The dependent relation that is all of `set`, if it is one.
    fn as_dependent(&self, set: RelationSet) -> Option<&Relation> {
        let relation = &self.relations[set.only_member()?];
        relation.dependent_join.is_some().then_some(relation)
    }
}

/// Putting a plan together again. Each condition goes to the first place that has all it reads.
impl JoinGraph {
    /// Takes one relation's plan out of the graph, with the conditions that read only that relation.
    pub fn take_relation(&mut self, number: usize) -> Subplan {
        let relations = RelationSet::single(number);
        let mut conditions = Vec::new();
        if self.relations[number].dependent_join.is_none() {
            conditions = self.take_conditions(relations);

            // A join uses one member of a class from each side, so the others are equated here.
            for class in &self.classes {
                let members = class.iter().filter(|member| member.relation == number);
                for (a, b) in members.tuple_windows() {
                    conditions.push(Expr::compare(
                        Comparison::Eq,
                        a.expr.clone(),
                        b.expr.clone(),
                    ));
                }
            }
        }
        Subplan {
            relations,
            plan: self.relations[number].plan.take().filter(conditions),
        }
    }

    /// Joins two subplans, which together are estimated to give `rows`.
    pub fn join(&mut self, left: Subplan, right: Subplan, rows: f64) -> Subplan {
        let relations = left.relations | right.relations;
        let ready = self.take_conditions(relations);

        // A dependent relation brings its own join, and other conditions go in a filter above that.
        let join_of = |set: RelationSet| self.as_dependent(set)?.dependent_join.clone();
        let dependent_join =
            join_of(right.relations).or_else(|| Some(join_of(left.relations)?.flipped()));
        if let Some(join) = dependent_join {
            let passing_share: f64 = ready.iter().map(selectivity).product();
            let mut plan = left.plan.join(right.plan, join);
            plan.estimated_rows = Some(rows / passing_share.max(MIN_FACTOR));
            return Subplan {
                relations,
                plan: plan.filter(ready),
            };
        }

        // An inner join has an equality for each class that has a member on both sides.
        let mut conditions = Vec::new();
        for class in &self.classes {
            let member_in =
                |set: RelationSet| class.iter().find(|member| set.contains(member.relation));
            if let Some(a) = member_in(left.relations)
                && let Some(b) = member_in(right.relations)
            {
                conditions.push(Expr::compare(
                    Comparison::Eq,
                    a.expr.clone(),
                    b.expr.clone(),
                ));
            }
        }
        conditions.extend(ready);
        let mut plan = left
            .plan
            .join(right.plan, Join::new(JoinKind::Inner, conditions));
        plan.estimated_rows = Some(rows);
        Subplan { relations, plan }
    }

    /// Puts the tree's computations on top of the plan that joins all of its relations.
    pub fn finish(self, joined: Subplan) -> Plan {
        self.computations
            .into_iter()
            .fold(joined.plan, Plan::compute)
    }

    fn take_conditions(&mut self, available: RelationSet) -> Vec<Expr> {
        let ready = self
            .conditions
            .extract_if(.., |condition| condition.reads.is_subset(available));
        ready.map(|condition| condition.expr).collect()
    }
}
