//! Finds the tables and views that differ between two catalogs, without looking at their rows.

use std::sync::Arc;

use itertools::{EitherOrBoth, Itertools};

use crate::catalog::{Catalog, Namespace, Relation, Table};

/// Whether a commit left one part of the catalog (a database, a table, a partition, ...) as it was.
///
/// The catalog is copy-on-write. A statement copies the parts that it changes, and shares all the
/// others with the previous catalog. So a part that is the same allocation in both is unchanged,
/// and nothing inside it needs to be compared. The converse does not hold: a part that was copied
/// counts as changed even if its contents are equal, which costs only a needless write.
pub fn is_unchanged<T: ?Sized>(old: &Arc<T>, new: &Arc<T>) -> bool {
    Arc::ptr_eq(old, new)
}

/// A table or a view that was created, changed or dropped.
pub struct RelationDiff<'a> {
    pub database: &'a str,
    pub name: &'a str,
    old: Option<&'a Relation>,
    pub new: Option<&'a Relation>,
}

impl<'a> RelationDiff<'a> {
    /// The table that had this name, unless there was none or it was a view.
    pub fn old_table(&self) -> Option<&'a Table> {
        self.old.and_then(as_table)
    }

    /// The table that has this name, unless there is none or it is a view.
    pub fn new_table(&self) -> Option<&'a Table> {
        self.new.and_then(as_table)
    }

    /// Whether anything changed besides a table's rows and its `AUTO_INCREMENT` counter.
    pub fn changes_definition(&self) -> bool {
        match (self.old_table(), self.new_table()) {
            (Some(old), Some(new)) => {
                let mut stores = old.stores().zip(new.stores());
                !is_unchanged(&old.schema, &new.schema)
                    || old.declared() != new.declared()
                    || stores
                        .any(|(old, new)| !is_unchanged(&old.stored().homes, &new.stored().homes))
            }
            _ => true,
        }
    }
}

/// The relations that differ between two catalogs, in order of database and then of name.
pub fn changed_relations<'a>(old: &'a Catalog, new: &'a Catalog) -> Vec<RelationDiff<'a>> {
    let mut diffs = Vec::new();
    for database in changed_entries(&old.databases, &new.databases, is_unchanged) {
        let old_relations = relations_of(database.old);
        let new_relations = relations_of(database.new);
        for relation in changed_entries(old_relations, new_relations, is_relation_unchanged) {
            diffs.push(RelationDiff {
                database: database.name,
                name: relation.name,
                old: relation.old,
                new: relation.new,
            });
        }
    }
    diffs
}

/// The tables of `new` whose definitions a commit has to write.
pub fn redefined_tables<'a>(old: &'a Catalog, new: &'a Catalog) -> impl Iterator<Item = &'a Table> {
    changed_relations(old, new)
        .into_iter()
        .filter(RelationDiff::changes_definition)
        .filter_map(|diff| diff.new_table())
}

/// An entry that differs between two maps. A side is `None` if that map lacks the name.
struct EntryDiff<'a, T> {
    name: &'a str,
    old: Option<&'a T>,
    new: Option<&'a T>,
}

/// Finds the entries that differ between two maps, by a merge join on their sorted names.
fn changed_entries<'a, T: 'a>(
    old: impl IntoIterator<Item = (&'a Arc<str>, &'a T)>,
    new: impl IntoIterator<Item = (&'a Arc<str>, &'a T)>,
    is_same: fn(&T, &T) -> bool,
) -> impl Iterator<Item = EntryDiff<'a, T>> {
    let diff = |name: &'a Arc<str>, old, new| Some(EntryDiff { name, old, new });
    old.into_iter()
        .merge_join_by(new, |(old_name, _), (new_name, _)| old_name.cmp(new_name))
        .filter_map(move |entries| match entries {
            EitherOrBoth::Left((name, old)) => diff(name, Some(old), None),
            EitherOrBoth::Right((name, new)) => diff(name, None, Some(new)),
            EitherOrBoth::Both((_, old), (_, new)) if is_same(old, new) => None,
            EitherOrBoth::Both((name, old), (_, new)) => diff(name, Some(old), Some(new)),
        })
}

/// The relations of a database. One that does not exist has none.
fn relations_of(database: Option<&Arc<Namespace>>) -> impl Iterator<Item = (&Arc<str>, &Relation)> {
    database
        .into_iter()
        .flat_map(|database| &database.relations)
}

fn is_relation_unchanged(old: &Relation, new: &Relation) -> bool {
    match (old, new) {
        (Relation::Table(old), Relation::Table(new)) => is_unchanged(old, new),
        (Relation::View(old), Relation::View(new)) => is_unchanged(old, new),
        _ => false,
    }
}

fn as_table(relation: &Relation) -> Option<&Table> {
    match relation {
        Relation::Table(table) => Some(table),
        Relation::View(_) => None,
    }
}
