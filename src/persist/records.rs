//! Records of any length, each with a checksum, in one redb table.

use std::ops::RangeInclusive;

use itertools::Itertools;
use rayon::prelude::*;
use redb::{
    Database, ReadOnlyTable, ReadableDatabase, ReadableTable, StorageBackend, Table,
    TableDefinition,
};

use super::Fault;
use super::file::Gate;
use super::layout::{Content, FORMAT, Key};

/// Every format keeps this table as it is, so that any release can tell what it has been given.
const ABOUT: TableDefinition<&[u8], u64> = TableDefinition::new("shoal");
const FORMAT_KEY: &[u8] = b"format";

const PIECES: TableDefinition<u128, &[u8]> = TableDefinition::new("pieces");

/// redb rounds a page up to a power of two, so a piece leaves just enough room for its headers.
const PIECE_BYTES: usize = (256 << 10) - 256;

/// A record's length and checksum, which come before it in its first piece.
const HEADER_BYTES: usize = 12;

/// Each record is read once, so the cache is only for the tree above them.
const CACHE_BYTES: usize = 2 << 20;

/// How many records are encoded at once, on all cores, before they are written.
const GROUP: usize = 32;

/// A record to write or, with `None`, to remove.
pub type Change = (Key, Option<Content>);

pub struct Records {
    database: Database,
    gate: Gate,
}

impl Records {
    pub fn create(backend: impl StorageBackend, changes: Vec<Change>) -> Result<(), Fault> {
        let gate = Gate::new(backend);
        gate.release()?;
        let mut records = Self::over(gate)?;
        let transaction = records.database.begin_write()?;
        transaction.open_table(ABOUT)?.insert(FORMAT_KEY, FORMAT)?;
        transaction.commit()?;
        records.write(changes)?;
        records.database.compact(redb::CompactionMode::Balanced)?;
        Ok(records.database.close()?)
    }

    pub fn open(backend: impl StorageBackend) -> Result<Self, Fault> {
        let records = Self::over(Gate::new(backend))?;
        let format = records
            .database
            .begin_read()?
            .open_table(ABOUT)?
            .get(FORMAT_KEY)?
            .map(|own| own.value());
        match format {
            Some(FORMAT) => Ok(records),
            Some(format) if format > FORMAT => Err(Fault::Newer(format)),
            _ => Err(Fault::Foreign),
        }
    }

    fn over(gate: Gate) -> Result<Self, Fault> {
        // Unless it checks its pages first, redb trusts a damaged one and may panic.
        let database = Database::builder()
            .set_cache_size(CACHE_BYTES)
            .set_check_integrity_on_open(true)
            .create_with_backend(gate.clone())?;
        Ok(Self { database, gate })
    }

    pub fn reader(&self) -> Result<Reader, Fault> {
        Ok(Reader(self.database.begin_read()?.open_table(PIECES)?))
    }

    /// Makes all the changes in one durable transaction.
    pub fn write(&self, changes: Vec<Change>) -> Result<(), Fault> {
        self.gate.release()?;
        let mut transaction = self.database.begin_write()?;
        // With one phase, redb would take damage to the last commit for a crash, and undo it silently.
        transaction.set_two_phase_commit(true);
        let mut table = transaction.open_table(PIECES)?;
        for group in &changes.into_iter().chunks(GROUP) {
            let encode =
                |(key, content): Change| Ok((key, content.map(Content::into_bytes).transpose()?));
            let encoded: Result<Vec<_>, Fault> = group
                .collect_vec()
                .into_par_iter()
                .with_min_len(4)
                .map(encode)
                .collect();
            encoded?
                .into_iter()
                .try_for_each(|(key, bytes)| replace(&mut table, key, bytes))?;
        }
        drop(table);
        Ok(transaction.commit()?)
    }
}

/// Writes a record's pieces, and removes any that are left of the one before.
fn replace(table: &mut Table<u128, &[u8]>, key: Key, bytes: Option<Vec<u8>>) -> Result<(), Fault> {
    let mut next = key.piece(0);
    if let Some(bytes) = bytes {
        let (head, tail) = bytes.split_at(bytes.len().min(PIECE_BYTES));
        let (length, checksum) = (bytes.len() as u64, crc32fast::hash(&bytes));
        let first = [&length.to_le_bytes()[..], &checksum.to_le_bytes(), head].concat();
        for piece in std::iter::once(&first[..]).chain(tail.chunks(PIECE_BYTES)) {
            table.insert(next, piece)?;
            next += 1;
        }
    }
    while table.remove(next)?.is_some() {
        next += 1;
    }
    Ok(())
}

pub struct Reader(ReadOnlyTable<u128, &'static [u8]>);

impl Reader {
    pub fn get(&self, key: Key) -> Result<Vec<u8>, Fault> {
        let record = self.range(key..=key)?.pop();
        record
            .map(|(_, bytes)| bytes)
            .ok_or_else(|| Fault::damaged("a record is missing"))
    }

    /// The records with these keys, in order.
    pub fn range(&self, keys: RangeInclusive<Key>) -> Result<Vec<(Key, Vec<u8>)>, Fault> {
        let wrong = || Fault::damaged("a record does not match its checksum");
        let mut pieces = self
            .0
            .range(keys.start().piece(0)..=keys.end().piece(u32::MAX))?;
        let mut records = Vec::new();
        while let Some((key, first)) = pieces.next().transpose()? {
            let (header, head) = first
                .value()
                .split_first_chunk::<HEADER_BYTES>()
                .ok_or_else(wrong)?;
            let [length @ .., a, b, c, d] = *header;
            let length = usize::try_from(u64::from_le_bytes(length)).map_err(|_| wrong())?;
            let (mut bytes, mut checksum) = (Vec::new(), crc32fast::Hasher::new());
            bytes
                .try_reserve_exact(length)
                .map_err(|error| Fault::Other(error.to_string()))?;
            checksum.update(head);
            bytes.extend_from_slice(head);
            while bytes.len() < length {
                let (_, piece) = pieces.next().ok_or_else(wrong)??;
                checksum.update(piece.value());
                bytes.extend_from_slice(piece.value());
            }
            if checksum.finalize() != u32::from_le_bytes([a, b, c, d]) {
                return Err(wrong());
            }
            records.push((Key::of_piece(key.value()), bytes));
        }
        Ok(records)
    }
}
