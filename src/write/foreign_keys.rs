//! Enforces foreign keys, once a statement has made its own changes.
//!
//! The actions come first: CASCADE and SET NULL change child rows, whose changes may set off further
//! actions. The checks come last, as they do in OceanBase, so the order of a statement's rows does not
//! matter: `INSERT INTO tree VALUES (3, 2), (2, NULL)` gives row 3 a parent that follows it.
//!
//! A child takes a shared lock on the key that it refers to, and a parent that gives up a key takes an
//! exclusive one. Two transactions therefore cannot make an orphan between them.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use super::WriteContext;
use super::key_search::Keys;
use super::rows::{AssignedColumn, NewValues, RowMaker};
use crate::catalog::{
    ForeignKey, KeyScope, LockKey, ReferentialAction, RowChange, Table, TableEditor, TableSchema,
    WriteScope, columns_at,
};
use crate::error::{Error, Result, bail, error};
use crate::expr::{CastMode, convert, rows_that_differ};
use crate::storage::{KeyColumn, RowId};
use crate::types::{Type, Value};
use crate::vector::{Batch, Vector};

/// The most cascading updates that may follow from each other, as in MySQL. A cycle of them might
/// never end. Deletes need no limit, since they run out of rows.
const MAX_CASCADE_DEPTH: usize = 15;

/// Returns an editor for `table` that keeps the changes which its foreign keys, and those that refer to
/// it, need to know of.
pub fn open_editor(context: &dyn WriteContext, table: &Table) -> TableEditor {
    let mut editor = TableEditor::new(table.clone(), context.write_scope());
    if !context.variables().foreign_key_checks() {
        return editor;
    }
    let own_keys = table.schema.foreign_keys.iter();
    let mut watched = own_keys.flat_map(|key| key.columns.clone()).collect_vec();
    for reference in references_to(context, &table.schema) {
        if reference.child.qualified_name() == reference.key().parent {
            watched.extend(identifying_columns(&table.schema));
        }
        watched.extend(reference.parent_positions);
    }
    editor.watch(watched.into_iter().unique().collect());
    editor
}

/// Puts the editors' tables in the statement's catalog, and enforces the foreign keys.
pub fn finish_editors(context: &mut dyn WriteContext, editors: Vec<TableEditor>) -> Result<()> {
    let mut enforcer = Enforcer {
        context,
        edits: VecDeque::new(),
        checks: Vec::new(),
    };
    for editor in editors {
        enforcer.keep(editor, 0)?;
    }
    while let Some(edit) = enforcer.edits.pop_front() {
        enforcer.context.check_interrupt()?;
        enforcer.follow(&edit)?;
    }
    for check in std::mem::take(&mut enforcer.checks) {
        enforcer.check(&check)?;
    }
    Ok(())
}

/// Fails unless each row of `child` has a parent under `key`, which ALTER TABLE has just added. The
/// statement locks both tables whole.
pub fn check_existing_rows(
    context: &dyn WriteContext,
    child: &TableSchema,
    key: &ForeignKey,
) -> Result<()> {
    let catalog = context.catalog();
    let table = catalog.table(&child.database, &child.name)?;
    let parent = catalog.table(&key.parent.database, &key.parent.name)?;
    let number = child.foreign_keys.iter().position(|own| own == key);
    let reference = number.and_then(|number| Reference::new(&table.schema, number, &parent.schema));
    let reference = reference.expect("the key has been checked against its parent");

    let scope = context.write_scope();
    for segment in table.partitions.iter().flat_map(|rows| &rows.segments) {
        context.check_interrupt()?;
        let values = columns_at(&segment.batch(), key.columns.iter().copied());
        let keys = Keys::new(table, &key.columns, &values);
        if let Some(orphan) = reference.find_orphan(parent, &keys, &scope)? {
            bail!(
                ParentKeysNotFound,
                "cannot validate ({}.{}) - parent keys not found: {}",
                child.database,
                key.name,
                describe_orphan(child, key, &keys, orphan)
            );
        }
    }
    Ok(())
}

/// A foreign key, with the positions of the columns that it refers to.
#[derive(Clone)]
struct Reference {
    child: Arc<TableSchema>,
    /// The key's position among the child's.
    number: usize,
    parent_positions: Vec<usize>,
    /// The type of each of the key's columns in the child, and then in the parent.
    types: Vec<(Type, Type)>,
}

impl Reference {
    /// It gives `None` if the parent lacks a column, which the definitions see to it that it does not.
    fn new(child: &Arc<TableSchema>, number: usize, parent: &TableSchema) -> Option<Self> {
        let key = &child.foreign_keys[number];
        let parent_positions = parent.column_positions(&key.parent_columns)?;
        let child_types = key.columns.iter().map(|&at| child.columns[at].ty);
        let parent_types = parent_positions.iter().map(|&at| parent.columns[at].ty);
        Some(Self {
            child: child.clone(),
            number,
            types: child_types.zip(parent_types).collect(),
            parent_positions,
        })
    }

    /// Returns keys of the child as the parent stores them.
    fn for_parent(&self, values: &[Vector]) -> Result<Recast> {
        Recast::new(values, self.types.iter().copied())
    }

    /// Returns keys of the parent as the child stores them.
    fn for_child(&self, values: &[Vector]) -> Result<Recast> {
        Recast::new(
            values,
            self.types.iter().map(|&(child, parent)| (parent, child)),
        )
    }

    /// Returns the number of the first of the child's `keys` that `parent` has no row for.
    fn find_orphan(
        &self,
        parent: &Table,
        keys: &Keys,
        scope: &WriteScope,
    ) -> Result<Option<usize>> {
        let recast = self.for_parent(&keys.values)?;
        let wanted = Keys::new(parent, &self.parent_positions, &recast.values);
        let mut is_found = vec![false; keys.count()];
        for found in wanted.of_rows(parent, &wanted.find_rows(parent, scope)?) {
            let row = wanted.first_rows[found as usize];
            is_found[recast.rows[row as usize] as usize] = true;
        }
        Ok(is_found.iter().position(|is_found| !is_found))
    }

    fn key(&self) -> &ForeignKey {
        &self.child.foreign_keys[self.number]
    }
}

/// Keys in the encoding of the other end of a foreign key. That is another only for decimals of
/// different scales, and for an ENUM or a SET with different members.
struct Recast {
    values: Vec<Vector>,
    /// The rows that `values` came from. A key that the other end cannot hold is left out.
    rows: Vec<u32>,
}

impl Recast {
    /// `types` has each column's present type, and the one that it is to have.
    fn new(values: &[Vector], types: impl Iterator<Item = (Type, Type)>) -> Result<Self> {
        let count = values[0].len();
        let mut converted = values.to_vec();
        let mut is_exact = vec![true; count];
        for (column, (from, to)) in converted.iter_mut().zip(types) {
            if from == to || !matches!(from, Type::Decimal { .. } | Type::Enum(_) | Type::Set(_)) {
                continue;
            }
            let (there, _) = convert(column, from, to, CastMode::Store)?;
            let (back, _) = convert(&there, to, from, CastMode::Store)?;
            for row in rows_that_differ([(&*column, &back)].into_iter(), count) {
                is_exact[row as usize] = false;
            }
            *column = there;
        }

        let rows = (0..count as u32)
            .filter(|&row| is_exact[row as usize])
            .collect_vec();
        if rows.len() < count {
            converted = converted.iter().map(|column| column.take(&rows)).collect();
        }
        Ok(Self {
            values: converted,
            rows,
        })
    }
}

fn references_to(context: &dyn WriteContext, parent: &TableSchema) -> Vec<Reference> {
    let mut references = Vec::new();
    for child in context.catalog().children_of(parent) {
        for (number, key) in child.schema.foreign_keys.iter().enumerate() {
            if key.parent.database == parent.database && key.parent.name == parent.name {
                references.extend(Reference::new(&child.schema, number, parent));
            }
        }
    }
    references
}

/// Changes to one table whose consequences have yet to be followed.
struct Edit {
    schema: Arc<TableSchema>,
    changes: Vec<RowChange>,
    /// The number of cascading updates that have led to them.
    depth: usize,
}

/// Something that must hold once all the actions are done.
enum Check {
    /// No child has these values, which its parent has given up.
    NoChild(Reference, Vec<Vector>),
    /// Each of these values of the child's foreign key at this position has a parent.
    HasParent(Arc<TableSchema>, usize, Vec<Vector>),
}

struct Enforcer<'a> {
    context: &'a mut dyn WriteContext,
    edits: VecDeque<Edit>,
    checks: Vec<Check>,
}

impl Enforcer<'_> {
    fn keep(&mut self, mut editor: TableEditor, depth: usize) -> Result<()> {
        let changes = editor.take_history();
        let table = editor.finish()?;
        for (_, run) in &changes.into_iter().chunk_by(|change| change.run) {
            self.edits.push_back(Edit {
                schema: table.schema.clone(),
                changes: run.collect(),
                depth,
            });
        }
        self.context.keep_table(table);
        Ok(())
    }

    fn table(&self, schema: &TableSchema) -> Result<Arc<Table>> {
        let table = self
            .context
            .catalog()
            .table(&schema.database, &schema.name)?;
        Ok(table.clone())
    }

    /// Carries out the actions that an edit calls for, and notes what has to be checked.
    fn follow(&mut self, edit: &Edit) -> Result<()> {
        // As a child, the table must have a parent for each key that is new in a row.
        for (number, key) in edit.schema.foreign_keys.iter().enumerate() {
            let changes = KeyChanges::of(&edit.changes, &key.columns);
            let given = changes
                .inserted
                .into_iter()
                .chain(changes.updated_to)
                .collect_vec();
            if let Some(values) = Batch::concat(&given) {
                self.checks.push(Check::HasParent(
                    edit.schema.clone(),
                    number,
                    values.vectors,
                ));
            }
        }

        // As a parent, it has given up the keys of deleted rows, and the old ones of updated rows.
        for reference in references_to(self.context, &edit.schema) {
            let changes = KeyChanges::of(&edit.changes, &reference.parent_positions);
            if let Some(deleted) = Batch::concat(&changes.deleted) {
                self.give_up(edit, &reference, deleted.vectors, None)?;
            }
            if let Some(old) = Batch::concat(&changes.updated_from) {
                let new = Batch::concat(&changes.updated_to);
                self.give_up(edit, &reference, old.vectors, new)?;
            }
        }
        Ok(())
    }

    /// Deals with the children of the parent's keys `old`, which have become `new` or are gone.
    fn give_up(
        &mut self,
        edit: &Edit,
        reference: &Reference,
        old: Vec<Vector>,
        new: Option<Batch>,
    ) -> Result<()> {
        let parent = self.table(&edit.schema)?;
        let scope = self.context.write_scope();
        let locks = reference_locks(&parent, &reference.parent_positions, &old);
        scope.log().locks.on(parent.id).exclusive.extend(locks);

        let key = reference.key();
        let action = if new.is_some() {
            key.on_update
        } else {
            key.on_delete
        };

        // As in OceanBase and MySQL, an update does not cascade within one table.
        let old = reference.for_child(&old)?;
        let is_own_table = reference.child.qualified_name() == key.parent;
        let cascades_update = new.is_some() && action == ReferentialAction::Cascade;
        let restricts = matches!(
            action,
            ReferentialAction::Restrict | ReferentialAction::NoAction
        );
        if restricts || (cascades_update && is_own_table) {
            self.checks
                .push(Check::NoChild(reference.clone(), old.values));
            return Ok(());
        }

        let child = self.table(&reference.child)?;
        let keys = Keys::new(&child, &key.columns, &old.values);
        let mut ids = keys.find_rows(&child, &scope)?;
        if is_own_table {
            // The rows that REPLACE has just written are children of the new parent, and not of the old.
            let written = inserted_rows(edit, &child, &scope)?;
            ids.retain(|id| !written.contains(id));
        }
        if ids.is_empty() {
            return Ok(());
        }
        let depth = edit.depth + usize::from(cascades_update);
        if depth > MAX_CASCADE_DEPTH {
            bail!(
                CascadeTooDeep,
                "Foreign key cascade update exceeds max depth of {MAX_CASCADE_DEPTH}."
            );
        }

        let mut editor = open_editor(self.context, &child);
        match (action, new) {
            (ReferentialAction::Cascade, None) => editor.delete(ids)?,
            (ReferentialAction::Cascade, Some(new)) => {
                let key_of_row = keys.of_rows(&child, &ids).into_iter();
                let parent_rows = key_of_row
                    .map(|key| old.rows[keys.first_rows[key as usize] as usize])
                    .collect_vec();
                let types = reference.types.iter().map(|&(_, parent)| parent);
                let values = new.take(&parent_rows).vectors.into_iter().zip(types);
                self.update_children(&mut editor, &child, key, &ids, values.collect())?;
            }
            _ => {
                let null = (
                    Vector::constant(&Value::Null, Type::Null.family(), ids.len()),
                    Type::Null,
                );
                self.update_children(
                    &mut editor,
                    &child,
                    key,
                    &ids,
                    vec![null; key.columns.len()],
                )?;
            }
        }
        self.keep(editor, depth)
    }

    /// Gives the columns of a foreign key new values, each with its type, in some rows of the child.
    fn update_children(
        &self,
        editor: &mut TableEditor,
        child: &Arc<Table>,
        key: &ForeignKey,
        ids: &[RowId],
        new_values: Vec<(Vector, Type)>,
    ) -> Result<()> {
        let mut assigned = Vec::new();
        for (&position, (values, ty)) in key.columns.iter().zip(new_values) {
            let values = match ty {
                // A stored TIMESTAMP is in UTC already, and must not be moved there again.
                Type::Timestamp(_) => NewValues::Stored(values),
                _ => NewValues::Given { values, ty },
            };
            assigned.push(AssignedColumn { position, values });
        }
        let old_rows = editor.fetch_for_update(ids);
        let updated = RowMaker::new(self.context, child.clone())?.update(&old_rows, &assigned)?;
        updated.write(editor, ids, &old_rows)
    }

    fn check(&self, check: &Check) -> Result<()> {
        let scope = self.context.write_scope();
        match check {
            Check::NoChild(reference, values) => {
                let child = self.table(&reference.child)?;
                let keys = Keys::new(&child, &reference.key().columns, values);
                if !keys.find_rows(&child, &scope)?.is_empty() {
                    bail!(
                        RowIsReferenced,
                        "Cannot delete or update a parent row: a foreign key constraint fails ({})",
                        describe(&child.schema, reference.key())
                    );
                }
                Ok(())
            }
            Check::HasParent(child, number, values) => self.check_parents(child, *number, values),
        }
    }

    fn check_parents(
        &self,
        child: &Arc<TableSchema>,
        number: usize,
        values: &[Vector],
    ) -> Result<()> {
        // A key that has a NULL in it needs no parent.
        let key = &child.foreign_keys[number];
        let keys = Keys::new(&*self.table(child)?, &key.columns, values);
        if keys.count() == 0 {
            return Ok(());
        }

        // The parent table is missing if it was dropped, or never created, with the checks off.
        let catalog = self.context.catalog();
        let parent = catalog.table(&key.parent.database, &key.parent.name).ok();
        let reference = parent.and_then(|parent| Reference::new(child, number, &parent.schema));
        let Some((parent, reference)) = parent.zip(reference) else {
            return Err(orphan_error(child, key, &keys, 0));
        };

        let scope = self.context.write_scope();
        let wanted = reference.for_parent(&keys.values)?;
        let locks = reference_locks(parent, &reference.parent_positions, &wanted.values);
        scope.log().locks.on(parent.id).shared.extend(locks);
        match reference.find_orphan(parent, &keys, &scope)? {
            Some(orphan) => Err(orphan_error(child, key, &keys, orphan)),
            None => Ok(()),
        }
    }
}

/// The values that some changes took from and gave to the columns of one key.
#[derive(Default)]
struct KeyChanges {
    inserted: Vec<Batch>,
    deleted: Vec<Batch>,
    /// These two have a row for each updated row whose key really changed.
    updated_from: Vec<Batch>,
    updated_to: Vec<Batch>,
}

impl KeyChanges {
    fn of(changes: &[RowChange], positions: &[usize]) -> Self {
        let key_of = |rows: &Batch| {
            Batch::positional(columns_at(rows, positions.iter().copied()), rows.rows)
        };
        let mut all = Self::default();
        for change in changes {
            match (
                change.old.as_ref().map(key_of),
                change.new.as_ref().map(key_of),
            ) {
                (Some(old), Some(new)) => {
                    let changed = rows_that_differ(old.vectors.iter().zip(&new.vectors), old.rows);
                    if !changed.is_empty() {
                        all.updated_from.push(old.take(&changed));
                        all.updated_to.push(new.take(&changed));
                    }
                }
                (old, new) => {
                    all.deleted.extend(old);
                    all.inserted.extend(new);
                }
            }
        }
        all
    }
}

/// Returns the positions of the columns of a table's first unique key, if it has one.
fn identifying_columns(schema: &TableSchema) -> Vec<usize> {
    let columns = schema
        .unique_keys()
        .take(1)
        .flat_map(|index| &index.columns);
    columns.map(|column| column.position).collect()
}

/// Finds the rows that an edit has inserted into `table`, which refers to itself.
fn inserted_rows(edit: &Edit, table: &Table, scope: &WriteScope) -> Result<HashSet<RowId>> {
    let positions = identifying_columns(&table.schema);
    if positions.is_empty() {
        return Ok(HashSet::default());
    }
    let Some(inserted) = Batch::concat(&KeyChanges::of(&edit.changes, &positions).inserted) else {
        return Ok(HashSet::default());
    };
    let keys = Keys::new(table, &positions, &inserted.vectors);
    Ok(keys.find_rows(table, scope)?.into_iter().collect())
}

fn reference_locks(parent: &Table, positions: &[usize], values: &[Vector]) -> Vec<LockKey> {
    let key_column = |&position: &usize| KeyColumn {
        position,
        collation: parent.schema.columns[position].ty.collation(),
        prefix: None,
    };
    KeyScope::Reference.locks(&positions.iter().map(key_column).collect_vec(), values)
}

fn orphan_error(child: &TableSchema, key: &ForeignKey, keys: &Keys, orphan: usize) -> Error {
    error!(
        NoReferencedRow,
        "Cannot add or update a child row: a foreign key constraint fails ({}): {}",
        describe(child, key),
        describe_orphan(child, key, keys, orphan)
    )
}

fn describe_orphan(child: &TableSchema, key: &ForeignKey, keys: &Keys, orphan: usize) -> String {
    let types = key
        .columns
        .iter()
        .map(|&position| child.columns[position].ty);
    let values = keys.values.iter().zip(types);
    let shown = values
        .map(|(values, ty)| values.value(orphan).display(ty))
        .join(", ");
    format!("{} has no row with ({shown})", key.parent.name)
}

fn describe(child: &TableSchema, key: &ForeignKey) -> String {
    format!(
        "`{}`.`{}`, CONSTRAINT `{}`",
        child.database, child.name, key.name
    )
}
