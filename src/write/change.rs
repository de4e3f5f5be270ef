//! UPDATE and DELETE.
//!
//! The binder turns either into a query that finds the ids of the rows to change and, for an
//! UPDATE, their new values. The whole result is collected before anything is written. An UPDATE
//! then deletes the old rows and adds the new ones, which also moves a row whose partition key
//! changes.

use std::sync::Arc;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use itertools::Itertools;

use super::foreign_keys::{finish_editors, open_editor};
use super::plan::changing;
use super::rows::{AssignedColumn, NewValues, RowMaker};
use super::{WriteContext, WriteSummary, output_types};
use crate::binder::{BoundChange, ChangedColumn, ChangedTable};
use crate::catalog::{TableEditor, TableId};
use crate::error::{Error, Result};
use crate::parser::Change;
use crate::plan::{JobGraph, WriteVerb};
use crate::storage::RowId;
use crate::types::{Family, Type};
use crate::vector::{Batch, Vector};

/// The whole result of the query that finds the rows to change.
struct Matches {
    batch: Batch,
    /// The type of each of the batch's columns.
    types: Vec<Type>,
}

/// Runs an UPDATE or a DELETE, of one table or of several.
pub fn update_or_delete(context: &mut dyn WriteContext, change: &Change) -> Result<WriteSummary> {
    let bound = context.binder().bind_change(change)?;
    let write = changing(change, &bound);
    let BoundChange { query, targets } = bound;
    let graph = context.plan(query, Some(write))?;
    run_change(context, &graph, &targets, change.ignore)
}

/// Runs the plan of an UPDATE or a DELETE, and changes the `targets` as its outputs say.
pub fn run_change(
    context: &mut dyn WriteContext,
    graph: &Arc<JobGraph>,
    targets: &[ChangedTable],
    ignore: bool,
) -> Result<WriteSummary> {
    let (_, write) = graph.write().expect("the plan is that of a write");
    let mut summary = WriteSummary::default();
    let Some(matches) = find_matches(context, graph)? else {
        return Ok(summary);
    };

    // A self-join can name one table under several aliases, but the table gets one new version.
    // The tables go in the statement's order, so that its errors and warnings are always the same.
    let mut by_table: IndexMap<TableId, Vec<&ChangedTable>, RandomState> = IndexMap::default();
    for target in targets {
        let aliases = by_table.entry(target.table.id).or_default();
        aliases.push(target);
    }
    let mut editors = Vec::new();
    for aliases in by_table.into_values() {
        let mut editor = open_editor(context, &aliases[0].table);
        let affected = match (write.verb, &aliases[..]) {
            (WriteVerb::Delete, _) => delete(&aliases, &matches, &mut editor)?,
            (_, [target]) => {
                let maker = RowMaker::for_statement(context, target.table.clone(), ignore)?;
                let affected = update(&maker, target, &matches, &mut editor, &mut summary)?;
                maker.report_warnings(context);
                affected
            }
            _ => {
                return Err(Error::unsupported("updating one table under two names"));
            }
        };
        summary.affected_rows += affected as u64;
        editor.apply()?;
        editors.push(editor);
    }
    finish_editors(context, editors)?;
    Ok(summary)
}

/// Runs the query. Returns `None` if it finds nothing.
fn find_matches(context: &mut dyn WriteContext, graph: &Arc<JobGraph>) -> Result<Option<Matches>> {
    let mut batches = Vec::new();
    context.execute(graph, &mut |vectors, rows| {
        batches.push(Batch::positional(vectors, rows));
        Ok(())
    })?;
    let types = output_types(graph);
    Ok(Batch::concat(&batches).map(|batch| Matches { batch, types }))
}

/// Deletes the rows that were matched under any of a table's aliases, and returns their number.
fn delete(aliases: &[&ChangedTable], matches: &Matches, editor: &mut TableEditor) -> Result<usize> {
    let id_columns = aliases
        .iter()
        .map(|alias| &matches.batch.vectors[alias.row_id_output])
        .collect_vec();
    let ids = DistinctIds::of(&Vector::concat(&id_columns, Family::Exact)).ids;
    let count = ids.len();
    editor.delete(ids)?;
    Ok(count)
}

/// Updates the matched rows of one table, and returns the number whose values really changed.
fn update(
    maker: &RowMaker,
    target: &ChangedTable,
    matches: &Matches,
    editor: &mut TableEditor,
    summary: &mut WriteSummary,
) -> Result<usize> {
    let DistinctIds { ids, first_rows } =
        DistinctIds::of(&matches.batch.vectors[target.row_id_output]);
    if ids.is_empty() {
        return Ok(0);
    }
    let old_rows = editor.fetch_for_update(&ids);

    // A row that a join matched several times takes its new values from the first match.
    let mut assigned = Vec::new();
    for &ChangedColumn { position, output } in &target.assignments {
        let values = match output {
            Some(output) => NewValues::Given {
                values: matches.batch.vectors[output].take(&first_rows),
                ty: matches.types[output],
            },
            None => NewValues::Default,
        };
        assigned.push(AssignedColumn { position, values });
    }

    // Replace the rows that changed.
    let updated = maker.update(&old_rows, &assigned)?;
    let count = updated.changed.len();
    summary.unchanged_rows += (ids.len() - count) as u64;
    updated.write(editor, &ids, &old_rows)?;
    Ok(count)
}

/// The row ids in a column of the query's result, each once and in ascending order. A join may find
/// a row many times, and an outer join may give NULL in place of an id.
struct DistinctIds {
    ids: Vec<RowId>,
    /// For each id, the first row of the result that has it.
    first_rows: Vec<u32>,
}

impl DistinctIds {
    fn of(column: &Vector) -> Self {
        let values = column.clamped_i64s();
        let (ids, first_rows) = (0..column.len())
            .filter(|&row| !column.is_null(row))
            .map(|row| (RowId(values[row]), row as u32))
            .sorted()
            .dedup_by(|(id, _), (next_id, _)| id == next_id)
            .unzip();
        Self { ids, first_rows }
    }
}
