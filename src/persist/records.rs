//! Records of any length, each with a checksum, in one redb table.
//!
//! A record is cut into pieces, which are stored under consecutive keys. The first piece starts
//! with a [`Header`].

use std::ops::RangeInclusive;

use rayon::prelude::*;
use redb::{
    Database, ReadOnlyTable, ReadableDatabase, ReadableTable, StorageBackend, Table,
    TableDefinition,
};

use super::FileError;
use super::deferred::DeferredStorage;
use super::layout::{Content, FORMAT, RecordKey};

/// The table that holds the format's number. Every format keeps it as it is, so that any release
/// can tell what it has been given.
const FORMAT_TABLE: TableDefinition<&[u8], u64> = TableDefinition::new("shoal");
const FORMAT_KEY: &[u8] = b"format";

const PIECES_TABLE: TableDefinition<u128, &[u8]> = TableDefinition::new("pieces");

/// The most bytes of a record in one piece. redb rounds a page's size up to a power of two, so a
/// piece is smaller than one by just enough to leave room for headers.
const PIECE_BYTES: usize = (256 << 10) - 256;

/// The size of redb's cache. Each record is read only once, so the cache is just for the inner
/// pages of the B-tree.
const CACHE_BYTES: usize = 2 << 20;

/// How many records are encoded at a time, on all cores, before they are written.
const RECORDS_PER_ROUND: usize = 32;

/// A round also ends once its chunks have this many bytes of strings.
const STRING_BYTES_PER_ROUND: usize = 128 << 20;

/// The fewest records that are worth handing to another thread to encode.
const MIN_RECORDS_PER_THREAD: usize = 4;

/// A record to write or to remove.
pub struct Change {
    pub key: RecordKey,
    /// The record's new content, or `None` to remove it.
    pub content: Option<Content>,
}

/// A record whose checksum has been verified.
pub struct Record {
    pub key: RecordKey,
    pub bytes: Vec<u8>,
}

/// The redb database that holds the records.
pub struct RecordStore {
    database: Database,
    storage: DeferredStorage,
    /// The format of the records. The first write to an older one brings them all up to date.
    pub format: u64,
}

impl RecordStore {
    /// Writes a new database with the records in `changes`, and closes it.
    pub fn create(backend: impl StorageBackend, changes: Vec<Change>) -> Result<(), FileError> {
        let storage = DeferredStorage::new(backend);
        storage.release()?;
        let mut store = Self::open_redb(storage)?;

        let transaction = store.database.begin_write()?;
        transaction
            .open_table(FORMAT_TABLE)?
            .insert(FORMAT_KEY, FORMAT)?;
        transaction.commit()?;

        store.write(changes)?;
        store.database.compact(redb::CompactionMode::Balanced)?;
        Ok(store.database.close()?)
    }

    /// Opens an existing database, if this release can read its format.
    pub fn open(backend: impl StorageBackend) -> Result<Self, FileError> {
        let store = Self::open_redb(DeferredStorage::new(backend))?;
        match store.stored_format()? {
            Some(format @ 1..=FORMAT) => Ok(Self { format, ..store }),
            Some(format) if format > FORMAT => Err(FileError::NewerFormat(format)),
            _ => Err(FileError::NotADatabase),
        }
    }

    fn open_redb(storage: DeferredStorage) -> Result<Self, FileError> {
        // Unless it checks its pages first, redb trusts a damaged one and may panic.
        let database = Database::builder()
            .set_cache_size(CACHE_BYTES)
            .set_check_integrity_on_open(true)
            .create_with_backend(storage.clone())?;
        Ok(Self {
            database,
            storage,
            format: FORMAT,
        })
    }

    fn stored_format(&self) -> Result<Option<u64>, FileError> {
        let table = self.database.begin_read()?.open_table(FORMAT_TABLE)?;
        Ok(table.get(FORMAT_KEY)?.map(|entry| entry.value()))
    }

    pub fn reader(&self) -> Result<RecordReader, FileError> {
        let pieces = self.database.begin_read()?.open_table(PIECES_TABLE)?;
        Ok(RecordReader { pieces })
    }

    /// Makes all the changes in one durable transaction.
    pub fn write(&mut self, changes: Vec<Change>) -> Result<(), FileError> {
        self.storage.release()?;

        // With a one-phase commit, redb would take later damage to this commit for a crash in the
        // middle of it, and would silently undo it.
        let mut transaction = self.database.begin_write()?;
        transaction.set_two_phase_commit(true);

        // Compressing chunks is done in parallel, a few at a time so as to bound its memory.
        let mut pieces = transaction.open_table(PIECES_TABLE)?;
        for round in into_rounds(changes) {
            let encoded: Vec<EncodedChange> = round
                .into_par_iter()
                .with_min_len(MIN_RECORDS_PER_THREAD)
                .map(EncodedChange::new)
                .collect::<Result<_, FileError>>()?;
            for change in encoded {
                change.apply(&mut pieces)?;
            }
        }

        drop(pieces);
        if self.format != FORMAT {
            transaction
                .open_table(FORMAT_TABLE)?
                .insert(FORMAT_KEY, FORMAT)?;
        }
        transaction.commit()?;
        self.format = FORMAT;
        Ok(())
    }
}

/// Cuts changes into the groups that are encoded together.
fn into_rounds(changes: Vec<Change>) -> Vec<Vec<Change>> {
    let mut rounds = Vec::new();
    let mut round = Vec::new();
    let mut string_bytes = 0;
    for change in changes {
        if let Some(Content::Chunk { chunk, .. }) = &change.content {
            string_bytes += chunk.string_bytes();
        }
        round.push(change);
        if round.len() == RECORDS_PER_ROUND || string_bytes >= STRING_BYTES_PER_ROUND {
            rounds.push(std::mem::take(&mut round));
            string_bytes = 0;
        }
    }
    rounds.push(round);
    rounds
}

/// A [`Change`] whose content has been turned into bytes.
struct EncodedChange {
    key: RecordKey,
    bytes: Option<Vec<u8>>,
}

impl EncodedChange {
    fn new(change: Change) -> Result<Self, FileError> {
        Ok(Self {
            key: change.key,
            bytes: change.content.map(Content::into_bytes).transpose()?,
        })
    }

    fn apply(self, pieces: &mut Table<u128, &[u8]>) -> Result<(), FileError> {
        // Write the new record's pieces over the old ones.
        let mut piece_key = self.key.piece_key(0);
        if let Some(bytes) = self.bytes {
            let (head, tail) = bytes.split_at(bytes.len().min(PIECE_BYTES));
            let first_piece = Header::of(&bytes).followed_by(head);
            pieces.insert(piece_key, &first_piece[..])?;
            piece_key += 1;
            for piece in tail.chunks(PIECE_BYTES) {
                pieces.insert(piece_key, piece)?;
                piece_key += 1;
            }
        }

        // Remove whatever pieces of the old record are left.
        while pieces.remove(piece_key)?.is_some() {
            piece_key += 1;
        }
        Ok(())
    }
}

/// The twelve bytes that come before a record in its first piece.
struct Header {
    length: u64,
    /// The CRC-32 of the whole record.
    checksum: u32,
}

impl Header {
    fn of(record: &[u8]) -> Self {
        Self {
            length: record.len() as u64,
            checksum: crc32fast::hash(record),
        }
    }

    /// Makes a first piece from this header and the start of its record.
    fn followed_by(&self, head: &[u8]) -> Vec<u8> {
        let length = self.length.to_le_bytes();
        let checksum = self.checksum.to_le_bytes();
        [&length[..], &checksum[..], head].concat()
    }

    /// Splits a first piece into its header and the start of its record.
    fn split_from(piece: &[u8]) -> Option<(Self, &[u8])> {
        let (length, rest) = piece.split_first_chunk()?;
        let (checksum, head) = rest.split_first_chunk()?;
        let header = Self {
            length: u64::from_le_bytes(*length),
            checksum: u32::from_le_bytes(*checksum),
        };
        Some((header, head))
    }
}

/// Reads records from one snapshot of the file. Several threads may share it.
pub struct RecordReader {
    pieces: ReadOnlyTable<u128, &'static [u8]>,
}

impl RecordReader {
    /// Reads a record that must exist.
    pub fn get(&self, key: RecordKey) -> Result<Vec<u8>, FileError> {
        match self.range(key..=key)?.pop() {
            Some(record) => Ok(record.bytes),
            None => Err(FileError::damaged("a record is missing")),
        }
    }

    /// Reads the records whose keys are in `keys`, in order of key.
    pub fn range(&self, keys: RangeInclusive<RecordKey>) -> Result<Vec<Record>, FileError> {
        let mismatch = || FileError::damaged("a record does not match its checksum");
        let piece_keys = keys.start().piece_key(0)..=keys.end().piece_key(u32::MAX);
        let mut pieces = self.pieces.range(piece_keys)?;
        let mut records = Vec::new();
        while let Some((piece_key, first_piece)) = pieces.next().transpose()? {
            // The length has not been verified yet, so an absurd one must not abort the process.
            let (header, head) = Header::split_from(first_piece.value()).ok_or_else(mismatch)?;
            let length = usize::try_from(header.length).map_err(|_| mismatch())?;
            let mut bytes = Vec::new();
            bytes
                .try_reserve_exact(length)
                .map_err(|error| FileError::Other(error.to_string()))?;

            // Join the pieces, and compute the checksum while each is in the processor's cache.
            let mut hasher = crc32fast::Hasher::new();
            hasher.update(head);
            bytes.extend_from_slice(head);
            while bytes.len() < length {
                let (_, piece) = pieces.next().ok_or_else(mismatch)??;
                hasher.update(piece.value());
                bytes.extend_from_slice(piece.value());
            }
            if hasher.finalize() != header.checksum {
                return Err(mismatch());
            }

            let key = RecordKey::from_piece_key(piece_key.value());
            records.push(Record { key, bytes });
        }
        Ok(records)
    }
}
