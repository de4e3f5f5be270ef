//! A plan that can be given other values, and another version of its table.
//!
//! Each expression that had a value is built anew, by the constructor that the binder uses. If the result
//! has another form or type than the first time, the template does not fit, and the statement is planned
//! as usual. Rows are never kept: a template does not even refer to its table's.

use std::ops::Bound::Included;
use std::sync::Arc;

use itertools::Itertools;

use super::text::{Outline, Verb};
use crate::binder::{ChangedColumn, ChangedTable};
use crate::catalog::{Catalog, DeclaredStatistics, Table, TableSchema};
use crate::expr::{ArithmeticOp, Comparison, Expr};
use crate::plan::{JobGraph, KeySelection, Operator, Plan, Projection, Scan};
use crate::storage::KeyRange;
use crate::types::same_name;
use crate::vector::{ABSENT, Batch, ColumnId, Vector};

pub struct Template {
    pub verb: Verb,
    /// The plan, whose one job is a scan under the few operators that [`Parts`] allows.
    graph: JobGraph,
    schema: Arc<TableSchema>,
    /// The table's size when its statistics were begun. Once they are begun again, so is the planning.
    measured_rows: usize,
    declared: Option<Arc<DeclaredStatistics>>,
    assignments: Vec<Assignment>,
    /// For each of the statement's comparisons, its position among the scan's filters.
    filters: Vec<usize>,
}

struct Assignment {
    /// The column's position in the table.
    position: usize,
    operator: Option<ArithmeticOp>,
}

impl Template {
    /// Makes a template of the plan that a statement has just run, if it is simple enough.
    pub fn new(
        outline: &Outline,
        graph: &JobGraph,
        current_database: Option<&str>,
    ) -> Option<Self> {
        let [job] = &graph.jobs[..] else {
            return None;
        };
        let parts = Parts::of(&job.plan)?;
        let scan = parts.scan;

        // The statement must name the table itself, and not a view of it.
        let schema = &scan.table.schema;
        let database = outline.database.or(current_database)?;
        if !same_name(database, &schema.database) || !same_name(outline.table, &schema.name) {
            return None;
        }

        // Each comparison must still be a filter, and each assignment a computed column of its own.
        let filter_of = |&(name, comparison): &(&str, Comparison)| {
            let position = schema.column_position(name)?;
            let form = (scan.id_of(position)?, comparison);

            // Other bounds would call for other partitions.
            let is_in_partition_key = scan.store().partition_key().contains(&position);
            if comparison != Comparison::Eq && is_in_partition_key {
                return None;
            }
            let mut filters = scan.filters.iter();
            filters.position(|filter| form_of(filter) == Some(form))
        };
        let filters: Vec<usize> = outline
            .compared
            .iter()
            .map(filter_of)
            .collect::<Option<_>>()?;
        let mut assignments = Vec::new();
        for assigned in &outline.assigned {
            assignments.push(Assignment {
                position: schema.column_position(assigned.column)?,
                operator: assigned.operator,
            });
        }
        let is_one_to_one = filters.len() == scan.filters.len()
            && filters.iter().all_unique()
            && assignments.len() == parts.projections.len()
            && assignments
                .iter()
                .map(|assignment| assignment.position)
                .all_unique();
        if !is_one_to_one || !has_one_range(scan) {
            return None;
        }

        let empty_table = Arc::new(Table::new((**schema).clone(), scan.table.homes.to_vec(), 0));
        let mut graph = graph.clone();
        if outline.verb == Verb::Select && !reads_only_columns(&mut graph.jobs[0].plan) {
            return None;
        }
        graph.logical_plan = Arc::default();
        Arc::make_mut(&mut graph.columns).replace_sources(&empty_table);
        set_table(&mut graph.jobs[0].plan, &empty_table);
        Some(Self {
            verb: outline.verb,
            graph,
            schema: schema.clone(),
            measured_rows: scan.table.measured_rows(),
            declared: scan.table.declared().cloned(),
            assignments,
            filters,
        })
    }

    /// Returns the plan for these values on the catalog's version of the table. It is not yet routed.
    pub fn fill(&self, values: &[Expr], catalog: &Catalog) -> Option<JobGraph> {
        let table = catalog
            .table(&self.schema.database, &self.schema.name)
            .ok()?;
        if !Arc::ptr_eq(&table.schema, &self.schema)
            || table.measured_rows() != self.measured_rows
            || table.declared() != self.declared.as_ref()
        {
            return None;
        }
        let mut graph = self.graph.clone();
        let mut plan = &mut graph.jobs[0].plan;
        set_table(plan, table);

        let (assigned, compared) = values.split_at(self.assignments.len());
        loop {
            match &mut plan.operator {
                Operator::Scan(scan) => break self.fill_scan(scan, compared)?,
                Operator::Compute(projections) => self.fill_projections(projections, assigned)?,
                _ => {}
            }
            plan = &mut plan.inputs[0];
        }
        Some(graph)
    }

    fn fill_projections(&self, projections: &mut [Projection], values: &[Expr]) -> Option<()> {
        for ((projection, assignment), value) in
            projections.iter_mut().zip(&self.assignments).zip(values)
        {
            let mut new = value.clone();
            if let Some(operator) = assignment.operator {
                // Any other operand would need a cast that watches for the statement's warnings.
                let ty = self.schema.columns[assignment.position].ty;
                if !ty.is_number() || !value.ty.is_number() {
                    return None;
                }
                let column = Expr::column(*projection.value.columns().first()?, ty);
                new = Expr::arithmetic(operator, column, new);
            }
            if new.ty != projection.value.ty {
                return None;
            }
            projection.value = new;
        }
        Some(())
    }

    fn fill_scan(&self, scan: &mut Scan, values: &[Expr]) -> Option<()> {
        for (&position, value) in self.filters.iter().zip(values) {
            let column = scan.filters[position].args()[0].clone();
            let form = form_of(&scan.filters[position]);
            let (_, comparison) = form?;
            let filter = Expr::compare(comparison, column, value.clone());
            if form_of(&filter) != form {
                return None;
            }

            // EXPLAIN's notes have copies of the filters.
            let copies = scan
                .path
                .range_conditions
                .iter_mut()
                .chain(&mut scan.pruning.used);
            for copy in copies.filter(|copy| form_of(copy) == form) {
                *copy = filter.clone();
            }
            scan.filters[position] = filter;
        }

        // The values give the keys to search for, and their partition.
        let mut keys = std::mem::take(&mut scan.path.keys);
        if let KeySelection::Ranges(ranges) = &mut keys {
            fill_range(&mut ranges[0], scan)?;
        }
        scan.path.keys = keys;
        if !scan.pruning.used.is_empty() {
            scan.partitions = vec![partition_of_key(scan)?];
        }
        Some(())
    }

    /// Says how an UPDATE or a DELETE finds what it needs among the outputs of a filled plan.
    pub fn changed_table(&self, scan: &Scan) -> ChangedTable {
        let changed_column = |(number, assignment): (usize, &Assignment)| ChangedColumn {
            position: assignment.position,
            output: Some(1 + number),
        };
        ChangedTable {
            table: scan.table.clone(),
            scan: scan.identity,
            row_id_output: 0,
            assignments: self
                .assignments
                .iter()
                .enumerate()
                .map(changed_column)
                .collect(),
        }
    }
}

/// The operators of a plan that has nothing else but a write, or a lock, sorts and aggregates.
struct Parts<'a> {
    scan: &'a Scan,
    projections: &'a [Projection],
}

impl<'a> Parts<'a> {
    fn of(mut plan: &'a Plan) -> Option<Self> {
        let mut projections: &[Projection] = &[];
        let is_write = matches!(plan.operator, Operator::Write(_));
        if is_write || matches!(plan.operator, Operator::Lock(_)) {
            plan = &plan.inputs[0];
        }
        if let (Operator::Compute(computed), true) = (&plan.operator, is_write) {
            projections = computed;
            plan = &plan.inputs[0];
        }
        while !is_write && matches!(plan.operator, Operator::Sort(_) | Operator::Aggregate(_)) {
            plan = &plan.inputs[0];
        }
        match &plan.operator {
            Operator::Scan(scan) => Some(Self { scan, projections }),
            _ => None,
        }
    }
}

/// Whether the operators above the scan have no constant, which might be another the next time.
fn reads_only_columns(mut plan: &mut Plan) -> bool {
    while !plan.inputs.is_empty() {
        let mut exprs = plan.operator.exprs_mut();
        if exprs.any(|expr| expr.as_column().is_none()) {
            return false;
        }
        plan = &mut plan.inputs[0];
    }
    true
}

/// The column and the comparison of a filter such as `id = 7`.
fn form_of(filter: &Expr) -> Option<(ColumnId, Comparison)> {
    let (comparison, column, value) = filter.as_comparison()?;
    if value.as_literal()?.is_null() {
        return None;
    }
    Some((column.as_column()?, comparison))
}

/// Gives a range the values of the scan's filters.
fn fill_range(range: &mut KeyRange, scan: &Scan) -> Option<()> {
    let mut key = scan.store().sort_key();
    for (value, column) in range.equal.iter_mut().zip(&mut key) {
        *value = scan.constant_at(column.position)?.clone();
    }
    if range.has_bounds() {
        let id = scan.id_of(key.next()?.position)?;
        let bound = |comparison: Comparison| {
            let mut filters = scan.filters.iter();
            let filter = filters.find(|filter| form_of(filter) == Some((id, comparison)))?;
            Some(Included(filter.args()[1].as_literal()?.clone()))
        };
        range.low = bound(Comparison::Ge)?;
        range.high = bound(Comparison::Le)?;
    }
    Some(())
}

/// Whether a scan searches one range that its filters spell out, in partitions that are either all there
/// are, or the one that its filters fix. How wide a range is decides whether an index is worth its cost,
/// so only the table's own key may have bounds.
fn has_one_range(scan: &Scan) -> bool {
    let KeySelection::Ranges(ranges) = &scan.path.keys else {
        return false;
    };
    let [range] = &ranges[..] else {
        return false;
    };
    let mut refilled = range.clone();
    let is_spelled_out = fill_range(&mut refilled, scan).is_some() && refilled == *range;
    let has_plain_bounds = !range.has_bounds() || scan.path.index.is_none();

    let has_plain_partitions = if scan.pruning.used.is_empty() {
        scan.partitions.len() == scan.partitioned_table().partition_count()
    } else {
        partition_of_key(scan).is_some_and(|partition| scan.partitions == [partition])
    };
    is_spelled_out && has_plain_bounds && has_plain_partitions
}

fn partition_of_key(scan: &Scan) -> Option<usize> {
    let store = scan.store();
    if !store.stored().schema.scheme.respects_equality() {
        return None;
    }
    let mut key = Vec::new();
    for position in store.partition_key() {
        let family = scan.table.schema.columns[position].ty.family();
        let values = Vector::constant(scan.constant_at(position)?, family, 1);
        key.push((ColumnId(position as u32), values));
    }
    let partition = store.route(&Batch::new(key, 1)).ok()?[0];
    (partition != ABSENT).then_some(partition as usize)
}

fn set_table(plan: &mut Plan, table: &Arc<Table>) {
    plan.rewrite(&mut |plan| match &mut plan.operator {
        Operator::Scan(scan) => {
            scan.statistics = table.statistics();
            scan.table = table.clone();
        }
        Operator::Write(write) => write.targets[0].table = table.clone(),
        Operator::Lock(locks) => locks.tables[0].table = table.clone(),
        _ => {}
    });
}
