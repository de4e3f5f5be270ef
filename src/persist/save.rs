//! Finds the records in which two catalogs differ. A catalog shares with the one before it all that
//! did not change, so comparing addresses is enough.

use std::sync::Arc;

use foldhash::HashMap;
use itertools::{EitherOrBoth, Itertools};

use super::layout::{Content, Id, Key};
use super::records::Change;
use crate::catalog::{Catalog, Namespace, Relation, Table};
use crate::storage::{Partition, Segment};

/// A table or a view that is not the same in two catalogs.
struct Difference<'a> {
    database: &'a str,
    name: &'a str,
    old: Option<&'a Relation>,
    new: Option<&'a Relation>,
}

impl<'a> Difference<'a> {
    fn between(old: &'a Catalog, new: &'a Catalog) -> impl Iterator<Item = Self> {
        let relations =
            |side: Option<&'a Arc<Namespace>>| side.into_iter().flat_map(|own| &own.relations);
        pair_up(&old.databases, &new.databases, Arc::ptr_eq).flat_map(
            move |(database, old, new)| {
                let changed = pair_up(relations(old), relations(new), |a, b| match (a, b) {
                    (Relation::Table(a), Relation::Table(b)) => Arc::ptr_eq(a, b),
                    (Relation::View(a), Relation::View(b)) => Arc::ptr_eq(a, b),
                    _ => false,
                });
                changed.map(move |(name, old, new)| Self {
                    database,
                    name,
                    old,
                    new,
                })
            },
        )
    }

    fn tables(&self) -> [Option<&'a Table>; 2] {
        [self.old, self.new].map(|side| match side {
            Some(Relation::Table(table)) => Some(&**table),
            _ => None,
        })
    }

    /// Whether anything changed but a table's rows.
    fn redefines(&self) -> bool {
        let [Some(old), Some(new)] = self.tables() else {
            return true;
        };
        !Arc::ptr_eq(&old.schema, &new.schema) || !Arc::ptr_eq(&old.homes, &new.homes)
    }
}

/// The names, from two sorted lists, whose values are not the `same` in both.
fn pair_up<'a, T: 'a>(
    old: impl IntoIterator<Item = (&'a Arc<str>, &'a T)>,
    new: impl IntoIterator<Item = (&'a Arc<str>, &'a T)>,
    same: fn(&T, &T) -> bool,
) -> impl Iterator<Item = (&'a str, Option<&'a T>, Option<&'a T>)> {
    old.into_iter()
        .merge_join_by(new, |a, b| a.0.cmp(b.0))
        .filter_map(move |pair| match pair {
            EitherOrBoth::Left((name, old)) => Some((&**name, Some(old), None)),
            EitherOrBoth::Right((name, new)) => Some((&**name, None, Some(new))),
            EitherOrBoth::Both((name, old), (_, new)) => {
                (!same(old, new)).then_some((&**name, Some(old), Some(new)))
            }
        })
}

/// The tables of `new` whose definitions have yet to be written.
pub fn redefined<'a>(old: &'a Catalog, new: &'a Catalog) -> impl Iterator<Item = &'a Table> {
    Difference::between(old, new)
        .filter(Difference::redefines)
        .filter_map(|changed| changed.tables()[1])
}

/// Where a chunk or a bitmap lies in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Address {
    Chunk(usize),
    Bitmap {
        buffer: usize,
        offset: usize,
        len: usize,
    },
}

fn addresses(segment: &Segment) -> (Address, Option<Address>) {
    let live = segment.live.as_ref().map(|live| Address::Bitmap {
        buffer: live.values().as_ptr().addr(),
        offset: live.offset(),
        len: live.len(),
    });
    (Address::Chunk(Arc::as_ptr(&segment.chunk).addr()), live)
}

/// The ids under which the file holds the parts of a catalog.
#[derive(Default)]
pub struct Directory {
    relations: HashMap<(String, String), Id>,
    /// Each blob's id and how many segments use it, so that one which moves is not written again.
    blobs: HashMap<Address, (Id, usize)>,
    last_id: Id,
}

impl Directory {
    pub fn found_relation(&mut self, database: String, name: String, id: Id) {
        self.relations.insert((database, name), id);
        self.last_id = self.last_id.max(id);
    }

    pub fn found_segment(&mut self, segment: &Segment, [chunk_id, live_id]: [Id; 2]) {
        let (chunk, live) = addresses(segment);
        for (address, id) in live
            .map(|live| (live, live_id))
            .into_iter()
            .chain([(chunk, chunk_id)])
        {
            self.blobs.entry(address).or_insert((id, 0)).1 += 1;
            self.last_id = self.last_id.max(id);
        }
    }

    /// What turns a file that holds `old` into one that holds `new`. The directory then describes that.
    pub fn changes(&mut self, old: &Catalog, new: &Catalog) -> Vec<Change> {
        let (mut changes, mut replaced) = (Vec::new(), Vec::new());
        let [before, after] = [old, new].map(|own| {
            own.databases
                .iter()
                .map(|(name, database)| (name, database.collation))
        });
        if !before.eq(after) || old.table_groups != new.table_groups {
            changes.push((Key::ROOT, Some(Content::root(new))));
        }
        for difference in Difference::between(old, new) {
            replaced.extend(self.change_relation(&difference, &mut changes));
        }
        // Only now is it known which blobs have found no other place.
        for (chunk, live) in replaced
            .iter()
            .flat_map(|partition| &partition.segments)
            .map(addresses)
        {
            changes.extend(
                live.into_iter()
                    .chain([chunk])
                    .filter_map(|address| self.release(address)),
            );
        }
        changes
    }

    /// Gives back the old partitions that the relation no longer has.
    fn change_relation<'a>(
        &mut self,
        difference: &Difference<'a>,
        changes: &mut Vec<Change>,
    ) -> Vec<&'a Partition> {
        let Difference { database, name, .. } = *difference;
        let path = (database.to_owned(), name.to_owned());
        let id = self
            .relations
            .remove(&path)
            .unwrap_or_else(|| self.next_id());
        self.relations.extend(difference.new.map(|_| (path, id)));
        if difference.redefines() {
            changes.push((
                Key::relation(id),
                difference
                    .new
                    .map(|new| Content::relation(database, name, new)),
            ));
        }
        let [old, new] = difference
            .tables()
            .map(|table| table.map(|table| table.next_auto_increment));
        if old != new {
            changes.push((
                Key::auto_increment(id),
                new.map(|next| Content::numbers([next])),
            ));
        }
        let [old, new] = difference
            .tables()
            .map(|table| table.map_or(&[][..], |table| &table.partitions));
        let mut replaced = Vec::new();
        for (index, pair) in old.iter().zip_longest(new).enumerate() {
            if matches!(pair, EitherOrBoth::Both(old, new) if Arc::ptr_eq(old, new)) {
                continue;
            }
            let (old, new) = pair.left_and_right();
            let [old, new] =
                [old, new].map(|side| side.map(Arc::as_ref).filter(|own| !own.segments.is_empty()));
            if old.or(new).is_some() {
                let list = new.map(|partition| self.retain_all(partition, changes));
                changes.push((Key::partition(id, index), list));
            }
            replaced.extend(old);
        }
        replaced
    }

    /// Gives the partition's record.
    fn retain_all(&mut self, partition: &Partition, changes: &mut Vec<Change>) -> Content {
        Content::numbers(partition.segments.iter().flat_map(|segment| {
            let (chunk, live) = addresses(segment);
            let chunk = self.retain(chunk, || Content::Chunk(segment.chunk.clone()), changes);
            let live = live.zip(segment.live.as_ref());
            [
                chunk,
                live.map_or(0, |(address, live)| {
                    self.retain(address, || Content::bitmap(live), changes)
                }),
            ]
        }))
    }

    fn retain(
        &mut self,
        address: Address,
        content: impl FnOnce() -> Content,
        changes: &mut Vec<Change>,
    ) -> Id {
        let (id, uses) = self
            .blobs
            .get(&address)
            .copied()
            .unwrap_or_else(|| (self.next_id(), 0));
        if uses == 0 {
            changes.push((Key::blob(id), Some(content())));
        }
        self.blobs.insert(address, (id, uses + 1));
        id
    }

    /// Gives the blob's removal if that was its last use.
    fn release(&mut self, address: Address) -> Option<Change> {
        let (id, uses) = self.blobs.remove(&address)?;
        self.blobs
            .extend((uses > 1).then_some((address, (id, uses - 1))));
        (uses == 1).then_some((Key::blob(id), None))
    }

    fn next_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }
}
