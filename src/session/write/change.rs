//! UPDATE and DELETE. A query finds the rows and their new values; the old rows are then deleted
//! and the new ones added, which is how an update moves a row to another partition.

use itertools::Itertools;

use super::RowMaker;
use super::rows::Assigned;
use crate::binder::{ChangedTable, Context};
use crate::catalog::{Editor, Table};
use crate::error::{Error, Result};
use crate::parser::{Action, Change};
use crate::session::Run;
use crate::session::query::output_types;
use crate::storage::RowId;
use crate::types::Type;
use crate::vector::{Batch, Vector};

/// The ids in a column, once each, and the rows that have them. A join may find a row many times,
/// or pad it with NULL.
fn distinct_ids(ids: &Vector) -> (Vec<RowId>, Vec<u32>) {
    let values = ids.clamped();
    (0..ids.len())
        .filter(|&row| !ids.is_null(row))
        .map(|row| (RowId(values[row]), row as u32))
        .sorted()
        .dedup_by(|a, b| a.0 == b.0)
        .unzip()
}

impl Run<'_> {
    pub(in crate::session) fn change(&mut self, change: &Change) -> Result<()> {
        self.begin_write()?;
        let (query, targets) = self.binder().bind_change(change)?;
        let (graph, mut batches, mut affected) = (self.plan(query)?, Vec::new(), 0);
        self.execute(&graph, &mut |vectors, rows| {
            batches.push(Batch::numbered(vectors, rows));
            Ok(())
        })?;
        let types = output_types(&graph).collect_vec();
        let Some(found) = Batch::concat(&batches) else {
            return Ok(());
        };
        for same_table in targets
            .iter()
            .into_group_map_by(|target| std::sync::Arc::as_ptr(&target.table))
            .into_values()
        {
            let mut editor = Editor::new(Table::clone(&same_table[0].table));
            affected += match (&change.action, &same_table[..]) {
                (Action::Update(_), [target]) => {
                    self.update(target, &found, &types, change.ignore, &mut editor)?
                }
                (Action::Update(_), _) => {
                    return Err(Error::unsupported("updating one table under two names"));
                }
                (Action::Delete(_), _) => {
                    let columns = same_table
                        .iter()
                        .map(|target| &found.vectors[target.row_id])
                        .collect_vec();
                    let (ids, _) = distinct_ids(&Vector::concat(&columns, Type::BIGINT.family()));
                    let count = ids.len();
                    editor.delete(ids);
                    count
                }
            };
            let table = editor.finish()?;
            self.edit().put(table);
        }
        self.affected = Some(affected as u64);
        Ok(())
    }

    fn update(
        &self,
        target: &ChangedTable,
        found: &Batch,
        types: &[Type],
        ignore: bool,
        editor: &mut Editor,
    ) -> Result<usize> {
        let (maker, (ids, rows)) = (
            RowMaker::new(self, target.table.clone(), ignore)?,
            distinct_ids(&found.vectors[target.row_id]),
        );
        let Some(old) = target.table.fetch(&ids) else {
            return Ok(0);
        };
        let value = |output: usize| (found.vectors[output].take(&rows), types[output]);
        let assigned: Vec<Assigned> = target
            .assignments
            .iter()
            .map(|&(position, output)| (position, output.map(value)))
            .collect();
        let (changed, new) = maker.updated(&old, &assigned)?;
        editor.delete(changed.iter().map(|&at| ids[at as usize]).collect());
        if new.rows > 0 {
            editor.append(new)?;
        }
        maker
            .warnings
            .into_inner()
            .into_iter()
            .for_each(|warning| self.warn(warning));
        Ok(changed.len())
    }
}
