//! Works out which records a commit has to write and to remove.
//!
//! Chunks and deletion bitmaps, together called blobs, never change once they are made. Each is
//! written once under an id, and is reference-counted by the segments that use it. A blob that only
//! moves, as when its table is renamed, is therefore not written again.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use foldhash::HashMap;

use super::diff::{self, RelationDiff, is_unchanged};
use super::layout::{Content, Id, RecordKey, SegmentIds};
use super::records::Change;
use crate::catalog::{Catalog, Table, TableSchema};
use crate::storage::{Chunk, Partition, Segment};

/// The ids under which the file holds the parts of a catalog.
#[derive(Default)]
pub struct Directory {
    relations: HashMap<QualifiedName, Id>,
    blobs: HashMap<BlobAddress, StoredBlob>,
    /// The highest id that has been given out. Relations and blobs share one sequence.
    last_id: Id,
}

#[derive(PartialEq, Eq, Hash)]
struct QualifiedName {
    database: String,
    name: String,
}

/// Identifies a blob by where it is in memory, which is valid for as long as the blob is alive.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum BlobAddress {
    Chunk(usize),
    Bitmap {
        buffer: usize,
        offset: usize,
        len: usize,
    },
}

impl BlobAddress {
    fn of_chunk(chunk: &Arc<Chunk>) -> Self {
        Self::Chunk(Arc::as_ptr(chunk).addr())
    }

    fn of_bitmap(bitmap: &BooleanBuffer) -> Self {
        Self::Bitmap {
            buffer: bitmap.values().as_ptr().addr(),
            offset: bitmap.offset(),
            len: bitmap.len(),
        }
    }
}

struct StoredBlob {
    id: Id,
    /// How many segments use the blob.
    references: usize,
}

impl Directory {
    /// Notes the id of a relation that was read from the file.
    pub fn register_relation(&mut self, database: String, name: String, id: Id) {
        self.relations.insert(QualifiedName { database, name }, id);
        self.last_id = self.last_id.max(id);
    }

    /// Notes the ids of a segment that was read from the file.
    pub fn register_segment(&mut self, segment: &Segment, ids: SegmentIds) {
        self.register_blob(BlobAddress::of_chunk(&segment.chunk), ids.chunk);
        if let Some(bitmap) = &segment.live
            && let Some(id) = ids.bitmap
        {
            self.register_blob(BlobAddress::of_bitmap(bitmap), id);
        }
    }

    fn register_blob(&mut self, address: BlobAddress, id: Id) {
        let unreferenced = StoredBlob { id, references: 0 };
        self.blobs.entry(address).or_insert(unreferenced).references += 1;
        self.last_id = self.last_id.max(id);
    }

    /// Returns the changes that turn a file that holds `old` into one that holds `new`, and updates
    /// the directory to describe the file as it will then be.
    pub fn advance(&mut self, old: &Catalog, new: &Catalog) -> Vec<Change> {
        let mut commit = Commit {
            directory: self,
            changes: Vec::new(),
            replaced: Vec::new(),
        };
        if !has_same_root(old, new) {
            commit.set(RecordKey::ROOT, Some(Content::root(new)));
        }
        for diff in diff::changed_relations(old, new) {
            commit.save_relation(&diff);
        }
        commit.finish()
    }

    fn next_id(&mut self) -> Id {
        self.last_id += 1;
        self.last_id
    }
}

/// Collects the changes of one commit.
struct Commit<'a> {
    directory: &'a mut Directory,
    changes: Vec<Change>,
    /// The old versions of the partitions that changed. Their blobs have yet to be released.
    replaced: Vec<&'a Partition>,
}

impl<'a> Commit<'a> {
    /// Writes a record, or removes it if `content` is `None`.
    fn set(&mut self, key: RecordKey, content: Option<Content>) {
        self.changes.push(Change { key, content });
    }

    fn save_relation(&mut self, diff: &RelationDiff<'a>) {
        let id = self.relation_id(diff);
        if diff.changes_definition() {
            let definition = diff
                .new
                .map(|relation| Content::relation(diff.database, diff.name, relation));
            self.set(RecordKey::relation(id), definition);
        }

        let old_counter = diff.old_table().map(|table| table.next_auto_increment);
        let new_counter = diff.new_table().map(|table| table.next_auto_increment);
        if old_counter != new_counter {
            let counter = new_counter.map(Content::auto_increment);
            self.set(RecordKey::auto_increment(id), counter);
        }

        let old_partitions = partitions_of(diff.old_table());
        let new_partitions = partitions_of(diff.new_table());
        for number in 0..old_partitions.len().max(new_partitions.len()) {
            let key = RecordKey::partition(id, number);
            self.save_partition(
                key,
                old_partitions.get(number).map(|&(_, partition)| partition),
                new_partitions.get(number).map(|&(_, partition)| partition),
                new_partitions.get(number).map(|&(schema, _)| schema),
            );
        }
    }

    /// Returns the id of the relation's records. A name gets an id when it first appears, and keeps
    /// it until a commit leaves no relation with that name.
    fn relation_id(&mut self, diff: &RelationDiff) -> Id {
        let name = QualifiedName {
            database: diff.database.to_owned(),
            name: diff.name.to_owned(),
        };
        let id = match self.directory.relations.remove(&name) {
            Some(id) => id,
            None => self.directory.next_id(),
        };
        if diff.new.is_some() {
            self.directory.relations.insert(name, id);
        }
        id
    }

    fn save_partition(
        &mut self,
        key: RecordKey,
        old: Option<&'a Arc<Partition>>,
        new: Option<&Arc<Partition>>,
        schema: Option<&Arc<TableSchema>>,
    ) {
        if let Some(old) = old
            && let Some(new) = new
            && is_unchanged(old, new)
        {
            return;
        }

        // An empty partition has no record, just like one that does not exist.
        let old = old.filter(|partition| !partition.segments.is_empty());
        let new = new.filter(|partition| !partition.segments.is_empty());
        if let Some(new) = new
            && let Some(schema) = schema
        {
            let mut segments = Vec::with_capacity(new.segments.len());
            for segment in &new.segments {
                segments.push(self.retain_segment(segment, schema));
            }
            self.set(key, Some(Content::partition(&segments)));
        } else if old.is_some() {
            self.set(key, None);
        }

        if let Some(old) = old {
            self.replaced.push(old);
        }
    }

    fn retain_segment(&mut self, segment: &Segment, schema: &Arc<TableSchema>) -> SegmentIds {
        let address = BlobAddress::of_chunk(&segment.chunk);
        let chunk = self.retain_blob(address, || Content::Chunk {
            chunk: segment.chunk.clone(),
            schema: schema.clone(),
        });
        let mut bitmap = None;
        if let Some(live) = &segment.live {
            let address = BlobAddress::of_bitmap(live);
            bitmap = Some(self.retain_blob(address, || Content::bitmap(live)));
        }
        SegmentIds { chunk, bitmap }
    }

    /// Adds a reference to a blob and returns its id. The blob is written if the file lacks it.
    fn retain_blob(&mut self, address: BlobAddress, content: impl FnOnce() -> Content) -> Id {
        if let Some(blob) = self.directory.blobs.get_mut(&address) {
            blob.references += 1;
            return blob.id;
        }
        let id = self.directory.next_id();
        let blob = StoredBlob { id, references: 1 };
        self.directory.blobs.insert(address, blob);
        self.set(RecordKey::blob(id), Some(content()));
        id
    }

    /// Drops a reference to a blob, and removes the blob from the file if that was the last.
    fn release_blob(&mut self, address: BlobAddress) {
        // After a failed write the directory describes a catalog that was never committed, so it
        // may lack the blob. The changes are then refused anyway.
        let Some(blob) = self.directory.blobs.get_mut(&address) else {
            return;
        };
        blob.references -= 1;
        if blob.references == 0 {
            let key = RecordKey::blob(blob.id);
            self.directory.blobs.remove(&address);
            self.set(key, None);
        }
    }

    /// Releases the blobs of the replaced partitions. This comes last, after every new reference
    /// has been counted, so that a blob that moved to another partition is not removed.
    fn finish(mut self) -> Vec<Change> {
        let replaced = std::mem::take(&mut self.replaced);
        for segment in replaced.iter().flat_map(|partition| &partition.segments) {
            if let Some(live) = &segment.live {
                self.release_blob(BlobAddress::of_bitmap(live));
            }
            self.release_blob(BlobAddress::of_chunk(&segment.chunk));
        }
        self.changes
    }
}

/// Whether two catalogs agree on all that the root record holds.
fn has_same_root(old: &Catalog, new: &Catalog) -> bool {
    let same_names = old.databases.keys().eq(new.databases.keys());
    let mut pairs = old.databases.values().zip(new.databases.values());
    let same_collations = pairs.all(|(old, new)| old.collation == new.collation);
    same_names && same_collations && old.table_groups == new.table_groups
}

/// Lists the partitions of a table and then of each index, with the schema of the rows in each.
fn partitions_of(table: Option<&Table>) -> Vec<(&Arc<TableSchema>, &Arc<Partition>)> {
    let mut partitions = Vec::new();
    for store in table.iter().flat_map(|table| table.stores()) {
        let stored = store.stored();
        partitions.extend(
            stored
                .partitions
                .iter()
                .map(|partition| (&stored.schema, partition)),
        );
    }
    partitions
}
