//! INSERT and REPLACE, and the rewriting of a table's rows for ALTER TABLE.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;

use super::rows::zero;
use super::writer::Updates;
use super::{RowMaker, Writer};
use crate::binder::{RowScope, number_literal};
use crate::catalog::{Schema, Table, suggest};
use crate::error::{Code, Result, bail, error};
use crate::expr::{ColumnSet, Expr, evaluate};
use crate::parser::{Cell, Insert, InsertRows, Target};
use crate::plan::JobGraph;
use crate::session::Run;
use crate::session::query::output_types;
use crate::storage::Partition;
use crate::types::Type;
use crate::vector::{Builder, ColumnId, Vector};

/// The positions of the named columns; of all, if none is named.
pub fn positions(schema: &Schema, names: Option<&[String]>) -> Result<Vec<usize>> {
    let Some(names) = names else {
        return Ok((0..schema.columns.len()).collect());
    };
    let position = |name: &String| {
        let known = schema.columns.iter().map(|column| column.name.as_str());
        schema.position(name).ok_or_else(|| {
            suggest(
                error!(UnknownColumn, "Unknown column '{name}' in 'field list'"),
                name,
                known,
            )
        })
    };
    let positions: Vec<usize> = names.iter().map(position).collect::<Result<_>>()?;
    match positions.iter().duplicates().next() {
        Some(&twice) => {
            bail!(
                ColumnSpecifiedTwice,
                "Column '{}' specified twice",
                schema.columns[twice].name
            )
        }
        None => Ok(positions),
    }
}

fn check_width(columns: usize, values: usize) -> Result<()> {
    if columns != values {
        bail!(
            ValueCount,
            "Column count doesn't match value count at row 1"
        );
    }
    Ok(())
}

impl Run<'_> {
    pub(in crate::session) fn insert(&mut self, mut insert: Insert) -> Result<()> {
        self.begin_write()?;
        self.refuse_hints(&insert.target);
        let maker = RowMaker::new(
            self,
            self.table(&insert.target.table)?,
            insert.target.ignore,
        )?;
        let (updates, carried) = self.updates(&maker, &mut insert)?;
        let (
            Insert {
                target,
                columns,
                rows,
                ..
            },
            schema,
        ) = (insert, &maker.table.schema);
        let mut writer = Writer::new(&maker, Some(&target), updates)?;
        match rows {
            InsertRows::Values { width, rows, cells } => {
                let positions =
                    positions(schema, columns.as_deref().or((width == 0).then_some(&[])))?;
                check_width(positions.len(), width)?;
                let mut given = vec![None; schema.columns.len()];
                for (at, &position) in positions.iter().enumerate() {
                    given[position] = Some(self.listed_column(
                        &maker,
                        position,
                        cells.iter().skip(at).step_by(width),
                    )?);
                }
                drop(cells);
                writer.write(given, rows, &|row| format!("row {}", row + 1))?;
            }
            InsertRows::Query(query) => {
                let graph = self.plan(self.binder().bind_query(&query)?)?;
                self.write_selected(&maker, &mut writer, columns.as_deref(), &graph, carried)?;
            }
        }
        writer.finish(self)
    }

    /// Binds ON DUPLICATE KEY UPDATE. The columns that it reads from the query's tables are added to
    /// the query's outputs, and counted.
    fn updates(&self, maker: &RowMaker, insert: &mut Insert) -> Result<(Updates, usize)> {
        if insert.on_duplicate.is_empty() {
            return Ok((Vec::new(), 0));
        }
        let (schema, alias) = (&maker.table.schema, insert.alias.as_deref());
        let new = schema
            .columns
            .iter()
            .map(|column| (column.name.as_str(), column.ty));
        let mut scope = maker
            .scope
            .clone()
            .with_new_row(alias, new, self.environment.zone);
        if let Some(alias) = alias.filter(|_| !insert.renamed.is_empty()) {
            let positions = positions(schema, insert.columns.as_deref())?;
            check_width(positions.len(), insert.renamed.len())?;
            positions
                .into_iter()
                .zip(&insert.renamed)
                .for_each(|(at, name)| scope.rename_new(alias, at, name));
        }
        let bind = |mut scope: RowScope| -> Result<Updates> {
            let each = insert.on_duplicate.iter();
            each.map(|set| self.binder().bind_assignment(set, &maker.table, &mut scope))
                .collect()
        };
        let InsertRows::Query(query) = &mut insert.rows else {
            return Ok((bind(scope)?, 0));
        };
        let (offered, mut trial) = (self.binder().source_columns(query)?, scope.clone());
        let ids = offered
            .iter()
            .map(|column| trial.add_source(column))
            .collect_vec();
        let read: ColumnSet = bind(trial)?
            .iter()
            .flat_map(|(_, value)| value)
            .flat_map(Expr::columns)
            .collect();
        let carried = offered
            .iter()
            .zip(ids)
            .filter(|(_, id)| read.contains(id))
            .collect_vec();
        for (column, _) in &carried {
            column.add_to(query);
            scope.add_source(column);
        }
        Ok((bind(scope)?, carried.len()))
    }

    pub(in crate::session) fn insert_selected(
        &mut self,
        target: Target,
        columns: Vec<String>,
        graph: &Arc<JobGraph>,
    ) -> Result<()> {
        let maker = RowMaker::new(self, self.table(&target.table)?, false)?;
        let mut writer = Writer::new(&maker, None, Vec::new())?;
        self.write_selected(&maker, &mut writer, Some(&columns), graph, 0)?;
        writer.finish(self)
    }

    fn write_selected(
        &mut self,
        maker: &RowMaker,
        writer: &mut Writer,
        columns: Option<&[String]>,
        graph: &Arc<JobGraph>,
        carried: usize,
    ) -> Result<()> {
        let (positions, mut before) = (positions(&maker.table.schema, columns)?, 0);
        check_width(positions.len(), graph.outputs.len() - carried)?;
        positions
            .iter()
            .try_for_each(|&position| maker.check_writable(position))?;
        let written = self.execute(graph, &mut |vectors, rows| {
            let (mut given, place) = (
                vec![None; maker.table.schema.columns.len()],
                |row: usize| format!("row {}", before + row + 1),
            );
            for ((&position, values), ty) in positions.iter().zip(&vectors).zip(output_types(graph))
            {
                given[position] = Some(maker.store(position, values, ty, &place)?);
            }
            given.extend(vectors.into_iter().skip(positions.len()).map(Some));
            writer.write(given, rows, &place)?;
            before += rows;
            Ok(())
        });
        written.map(drop)
    }

    /// One column of a VALUES list. Its values are converted together, a type at a time.
    fn listed_column<'c>(
        &mut self,
        maker: &RowMaker,
        position: usize,
        cells: impl Iterator<Item = &'c Cell>,
    ) -> Result<Vector> {
        let column = &maker.table.schema.columns[position];
        let mut by_type: IndexMap<Option<Type>, (Builder, Vec<u32>), foldhash::fast::RandomState> =
            IndexMap::default();
        for (cell, row) in cells.zip(0..) {
            // Digits read as text give the same decimal or double, with no type of their own to find.
            let value = match cell {
                Cell::Decimal(digits) if !column.ty.is_number() || column.ty.is_integer() => {
                    Some(number_literal(digits)?)
                }
                Cell::Other(value) => Some(self.evaluate(value)?),
                _ => None,
            };
            let ty = match (cell, &value) {
                (_, Some(value)) => Some(value.ty),
                (Cell::Default, _) => None,
                (Cell::Null, _) => Some(Type::Null),
                (Cell::Int(_), _) => Some(Type::BIGINT),
                _ => Some(Type::TEXT),
            };
            let (values, rows) = by_type.entry(ty).or_insert_with(|| {
                (
                    Builder::new(ty.unwrap_or(Type::Null).family(), 0),
                    Vec::new(),
                )
            });
            match (cell, value.as_ref().and_then(Expr::as_literal)) {
                (_, Some(value)) => values.push(value),
                (Cell::Int(value), _) => values.push_int(*value),
                (Cell::Text(text) | Cell::Decimal(text), _) => values.push_bytes(text.as_bytes()),
                _ => values.push_null(),
            }
            rows.push(row);
        }
        let (mut parts, mut sources) = (
            Vec::new(),
            vec![0; by_type.values().map(|(_, rows)| rows.len()).sum()],
        );
        by_type
            .values()
            .flat_map(|(_, rows)| rows)
            .zip(0..)
            .for_each(|(&row, source)| sources[row as usize] = source);
        for (ty, (values, rows)) in by_type {
            parts.push(match ty {
                None => maker.default(position, rows.len())?,
                Some(ty) => {
                    maker.check_writable(position)?;
                    maker.store(position, &values.finish(), ty, &|at| {
                        format!("row {}", rows[at] + 1)
                    })?
                }
            });
        }
        let all = Vector::concat(&parts.iter().collect_vec(), column.ty.family());
        Ok(if parts.len() == 1 {
            all
        } else {
            all.take(&sources)
        })
    }

    /// Fills the empty `table` from the `old` one's partitions. `origins` gives each column's old position.
    pub(in crate::session) fn rewrite(
        &self,
        table: Table,
        old: &Schema,
        source: &[Arc<Partition>],
        origins: &[Option<usize>],
    ) -> Result<Table> {
        let maker = RowMaker::new(self, Arc::new(table), false)?;
        let (mut writer, place) = (Writer::new(&maker, None, Vec::new())?, |_| {
            "an existing row".to_owned()
        });
        for rows in source
            .iter()
            .flat_map(|partition| &partition.segments)
            .map(|segment| segment.batch())
        {
            self.limits.check()?;
            let columns = maker
                .table
                .schema
                .columns
                .iter()
                .zip(origins)
                .enumerate()
                .map(|(position, (column, origin))| match *origin {
                    _ if column.generated.is_some() => Ok(None),
                    Some(at) if old.columns[at].ty == column.ty && !column.unsigned => {
                        Ok(Some(rows.vectors[at].clone()))
                    }
                    Some(at) => {
                        let value = crate::binder::as_seen(
                            ColumnId(at as u32),
                            old.columns[at].ty,
                            self.environment.zone,
                        );
                        maker
                            .store(position, &evaluate(&value, &rows)?, value.ty, &place)
                            .map(Some)
                    }
                    None if column.nullable
                        || column.default.is_some()
                        || column.auto_increment =>
                    {
                        Ok(None)
                    }
                    None => Ok(Some(Vector::constant(
                        &zero(column.ty),
                        column.ty.family(),
                        rows.rows,
                    ))),
                });
            writer
                .write(columns.collect::<Result<_>>()?, rows.rows, &place)
                .map_err(|error| match error.kind() {
                    Code::BadNull => error!(
                        InvalidNull,
                        "Invalid use of NULL value: {}",
                        error.message()
                    ),
                    _ => error,
                })?;
        }
        writer.into_table()
    }
}
