//! Adds rows to a table. Where a clash of unique keys is not an error, rows must act as if they came
//! one at a time; they are taken in the longest runs within which no two can affect each other.

use itertools::Itertools;

use super::rows::{Assigned, Place, RowMaker};
use crate::binder::Context;
use crate::catalog::{Editor, Index, Table};
use crate::error::{Result, bail, error};
use crate::expr::{Expr, evaluate};
use crate::parser::Target;
use crate::session::Run;
use crate::storage::RowId;
use crate::vector::{ABSENT, Batch, KeyTable, Vector};

/// What becomes of a row whose key is taken.
pub enum OnClash {
    Fail,
    Skip,
    Replace,
    Update(Updates),
}

/// Each column's position, and its value over the old row and then the new.
pub type Updates = Vec<(usize, Option<Expr>)>;

pub struct Writer<'m> {
    maker: &'m RowMaker,
    on_clash: OnClash,
    /// The partitions that the statement named, if it named any.
    allowed: Option<Vec<usize>>,
    editor: Editor,
    next_number: u64,
    first_number: Option<u64>,
    affected: u64,
}

fn key_values(index: &Index, rows: &Batch) -> Vec<Vector> {
    index
        .columns
        .iter()
        .map(|column| column.values(&rows.vectors))
        .collect()
}

impl<'m> Writer<'m> {
    pub fn new(maker: &'m RowMaker, target: Option<&Target>, updates: Updates) -> Result<Self> {
        let table = &maker.table;
        let on_clash = match target {
            _ if table.schema.unique_keys().next().is_none() => OnClash::Fail,
            _ if !updates.is_empty() => OnClash::Update(updates),
            Some(Target { replace: true, .. }) => OnClash::Replace,
            Some(Target { ignore: true, .. }) => OnClash::Skip,
            _ => OnClash::Fail,
        };
        let allowed = target
            .filter(|target| !target.partitions.is_empty())
            .map(|target| table.named(&target.partitions))
            .transpose()?;
        let (editor, next_number) = (Editor::new(Table::clone(table)), table.next_auto_increment);
        Ok(Self {
            maker,
            on_clash,
            allowed,
            editor,
            next_number,
            first_number: None,
            affected: 0,
        })
    }

    /// `given` holds the stored values of some columns. The others get their defaults. Any beyond
    /// the table's own are there for the updates to read.
    pub fn write(&mut self, given: Vec<Option<Vector>>, count: usize, place: Place) -> Result<()> {
        let columns = given.into_iter().enumerate().map(|(position, values)| {
            values.map_or_else(|| self.maker.default(position, count), Ok)
        });
        let mut rows = Batch::numbered(columns.collect::<Result<_>>()?, count);
        self.first_number = self
            .first_number
            .or(self.maker.number(&mut rows, &mut self.next_number)?);
        if let Some(passing) = self.maker.finish(&mut rows, place)? {
            rows = rows.take(&passing);
        }
        if self.allowed.is_some() || self.maker.ignore {
            rows = self.placeable(rows)?;
        }
        if let OnClash::Fail = self.on_clash {
            self.affected += rows.rows as u64;
            return self.append(rows);
        }
        let (mut start, mut reach) = (0, rows.rows);
        while start < rows.rows {
            let taken = self.write_run(rows.slice(start, reach.min(rows.rows - start)))?;
            (start, reach) = (start + taken, 2 * taken);
        }
        Ok(())
    }

    fn append(&mut self, mut rows: Batch) -> Result<()> {
        rows.vectors.truncate(self.maker.table.schema.columns.len());
        self.editor.append(Batch::numbered(rows.vectors, rows.rows))
    }

    fn placeable(&self, rows: Batch) -> Result<Batch> {
        let places = self.maker.table.schema.scheme.route(&rows)?;
        let fits = |place: &u32| {
            *place != ABSENT
                && self
                    .allowed
                    .as_ref()
                    .is_none_or(|allowed| allowed.binary_search(&(*place as usize)).is_ok())
        };
        match places.iter().find(|place| !fits(place)) {
            None => return Ok(rows),
            Some(&ABSENT) => self.maker.object(
                self.maker.ignore,
                error!(NoPartitionForValue, "Table has no partition for value"),
            )?,
            Some(_) => self.maker.object(
                self.maker.ignore,
                error!(
                    RowOutsideGivenPartitions,
                    "Found a row not matching the given partition set"
                ),
            )?,
        }
        Ok(rows.take(
            &places
                .iter()
                .positions(fits)
                .map(|row| row as u32)
                .collect_vec(),
        ))
    }

    /// For each row, the stored rows that have one of its keys, in the order of the keys.
    fn clashes(&self, rows: &Batch) -> Result<Vec<Vec<RowId>>> {
        let (table, mut clashes) = (self.editor.table(), vec![Vec::new(); rows.rows]);
        let places = table.schema.scheme.route(rows)?;
        if places.contains(&ABSENT) {
            bail!(NoPartitionForValue, "Table has no partition for value");
        }
        let by_partition =
            (0..rows.rows as u32).into_group_map_by(|&row| places[row as usize] as usize);
        for index in table.schema.unique_keys() {
            let values = key_values(index, rows);
            if table.schema.is_local(&index.columns) {
                for (&partition, own) in &by_partition {
                    let values = values.iter().map(|column| column.take(own)).collect_vec();
                    table.find(partition, &index.columns, &values, |at, id| {
                        clashes[own[at] as usize].push(id)
                    });
                }
            } else {
                (0..table.partitions.len()).for_each(|partition| {
                    table.find(partition, &index.columns, &values, |row, id| {
                        clashes[row].push(id)
                    })
                });
            }
        }
        Ok(clashes)
    }

    /// How many leading rows share no key, and no stored row that they clash with.
    fn independent(&self, rows: &Batch, clashes: &[Vec<RowId>]) -> usize {
        let schema = &self.maker.table.schema;
        let repeats = schema.unique_keys().filter_map(|index| {
            let values = key_values(index, rows);
            let (_, numbers) = KeyTable::of(
                index.columns.iter().map(|column| column.collation),
                &values,
                rows.rows,
            );
            let mut next = 0;
            let is_new = |number: u32| {
                let new = number == next;
                next += u32::from(new);
                new
            };
            numbers
                .into_iter()
                .map(is_new)
                .enumerate()
                .position(|(row, new)| !new && values.iter().all(|column| !column.is_null(row)))
        });
        let mut hit = foldhash::HashSet::default();
        let shared = clashes
            .iter()
            .position(|ids| ids.iter().unique().any(|id| !hit.insert(*id)));
        // An update of a key may make or undo a clash with any later row.
        let keyed = |position: usize| {
            let generated = |at: usize| schema.columns[at].generated.is_some();
            schema
                .unique_keys()
                .flat_map(|index| &index.columns)
                .any(|column| column.position == position || generated(column.position))
        };
        let rekeys = matches!(&self.on_clash, OnClash::Update(updates) if updates.iter().any(|(position, _)| keyed(*position)));
        let after_rekeying = clashes
            .iter()
            .position(|ids| rekeys && !ids.is_empty())
            .map(|row| row.max(1));
        repeats
            .chain(shared)
            .chain(after_rekeying)
            .min()
            .unwrap_or(rows.rows)
    }

    /// Writes some leading rows, at least one, and says how many.
    fn write_run(&mut self, rows: Batch) -> Result<usize> {
        let mut clashes = self.clashes(&rows)?;
        clashes.truncate(self.independent(&rows, &clashes));
        let (free, clashing): (Vec<u32>, Vec<u32>) =
            (0..clashes.len() as u32).partition(|&row| clashes[row as usize].is_empty());
        let (mut deleted, mut added) = (Vec::new(), vec![rows.take(&free)]);
        match &self.on_clash {
            OnClash::Replace => {
                (deleted, added) = (
                    clashes.iter().flatten().copied().unique().collect(),
                    vec![rows.slice(0, clashes.len())],
                )
            }
            OnClash::Update(updates) => {
                let ids = clashing
                    .iter()
                    .map(|&row| clashes[row as usize][0])
                    .collect_vec();
                if let Some(old) = self.editor.table().fetch(&ids) {
                    let both = Batch::numbered(
                        [old.vectors.clone(), rows.take(&clashing).vectors].concat(),
                        old.rows,
                    );
                    let value =
                        |value: &Expr| evaluate(value, &both).map(|values| (values, value.ty));
                    let assigned: Vec<Assigned> = updates
                        .iter()
                        .map(|(at, new)| Ok((*at, new.as_ref().map(value).transpose()?)))
                        .collect::<Result<_>>()?;
                    let (changed, new) = self.maker.updated(&old, &assigned)?;
                    deleted = changed.into_iter().map(|at| ids[at as usize]).collect();
                    added.push(new);
                }
            }
            _ if clashing.is_empty() => {}
            _ => self.maker.object(
                true,
                error!(
                    DuplicateEntry,
                    "{} rows with a duplicate key were skipped",
                    clashing.len()
                ),
            )?,
        }
        self.affected += (deleted.len() + added.iter().map(|rows| rows.rows).sum::<usize>()) as u64;
        self.editor.delete(deleted);
        added
            .into_iter()
            .filter(|rows| rows.rows > 0)
            .try_for_each(|rows| self.append(rows))?;
        self.editor.apply().map(|()| clashes.len())
    }

    pub fn into_table(self) -> Result<Table> {
        Ok(Table {
            next_auto_increment: self.next_number,
            ..self.editor.finish()?
        })
    }

    pub fn finish(self, run: &mut Run) -> Result<()> {
        let (maker, affected, first_number) = (self.maker, self.affected, self.first_number);
        let table = self.into_table()?;
        run.edit().put(table);
        maker
            .warnings
            .lock()
            .drain(..)
            .for_each(|warning| run.warn(warning));
        run.affected = Some(affected);
        run.session.last_insert_id = first_number.unwrap_or(run.session.last_insert_id);
        Ok(())
    }
}
