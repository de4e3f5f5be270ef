//! A set of locks, and whether it conflicts with another.
//!
//! A set is only a list until another transaction wants the same table. So a load of millions of rows
//! pays for no hash table as long as it is alone, much as InnoDB keeps its locks implicit.

use foldhash::HashSet;

use crate::catalog::{LockKey, LockRequest, TableId};

/// Lists that are no longer than this are searched without a hash table.
const MAX_SEARCHED_KEYS: usize = 32;

/// A list that is longer than this takes no key that it already has.
const MAX_UNCHECKED_KEYS: usize = 1 << 22;

/// The locks that a transaction holds, or that a statement wants.
#[derive(Default)]
pub struct LockSet {
    tables: Vec<TableLocks>,
}

struct TableLocks {
    table: TableId,
    /// The number of the statement that first locked anything in the table.
    first_statement: usize,
    is_whole: bool,
    exclusive: KeyList,
    shared: KeyList,
}

#[derive(Default)]
struct KeyList {
    keys: Vec<LockKey>,
    /// Where the keys of each statement but the first begin.
    later_statements: Vec<StatementStart>,
    /// This has the first `hashed_count` keys.
    hashed: HashSet<LockKey>,
    hashed_count: usize,
}

struct StatementStart {
    statement: usize,
    position: usize,
}

impl LockSet {
    /// Makes the set that a statement asks for. `statement` is its number in its transaction.
    pub fn new(request: LockRequest, statement: usize) -> Self {
        let list = |keys: Vec<LockKey>| KeyList {
            keys,
            ..KeyList::default()
        };
        let tables = request.tables.into_iter().map(|part| TableLocks {
            table: part.table,
            first_statement: statement,
            is_whole: part.is_whole,
            exclusive: list(part.exclusive),
            shared: list(part.shared),
        });
        Self {
            tables: tables.collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// Whether two transactions could not hold the two sets at once.
    pub fn conflicts_with(&mut self, other: &mut Self) -> bool {
        self.tables.iter_mut().any(|ours| {
            let theirs = other
                .tables
                .iter_mut()
                .find(|theirs| theirs.table == ours.table);
            theirs.is_some_and(|theirs| {
                ours.is_whole
                    || theirs.is_whole
                    || ours.exclusive.overlaps(&mut theirs.exclusive)
                    || ours.exclusive.overlaps(&mut theirs.shared)
                    || ours.shared.overlaps(&mut theirs.exclusive)
            })
        })
    }

    /// Adds the locks of a later statement.
    pub fn add(&mut self, granted: Self) {
        for new in granted.tables {
            let Some(held) = self.tables.iter_mut().find(|held| held.table == new.table) else {
                self.tables.push(new);
                continue;
            };
            held.is_whole |= new.is_whole;
            held.exclusive
                .append(new.exclusive.keys, new.first_statement);
            held.shared.append(new.shared.keys, new.first_statement);
        }
    }

    /// Whether any of the locks is from `statement` or a later one.
    pub fn has_any_from(&self, statement: usize) -> bool {
        self.tables.iter().any(|held| {
            let lists = [&held.exclusive, &held.shared];
            let mut latest = lists.iter().filter_map(|list| list.later_statements.last());
            held.first_statement >= statement || latest.any(|start| start.statement >= statement)
        })
    }

    /// Drops the locks of `statement` and of all later ones.
    pub fn release_from(&mut self, statement: usize) {
        self.tables.retain(|held| held.first_statement < statement);
        for held in &mut self.tables {
            held.exclusive.release_from(statement);
            held.shared.release_from(statement);
        }
    }

    pub fn exclusive_keys(&self, table: TableId) -> &[LockKey] {
        let held = self.tables.iter().find(|held| held.table == table);
        held.map_or(&[], |held| &held.exclusive.keys)
    }
}

impl KeyList {
    /// Looks each key of the shorter list up in the longer one.
    fn overlaps(&mut self, other: &mut Self) -> bool {
        if self.keys.len() < other.keys.len() {
            return other.overlaps(self);
        }
        if other.keys.is_empty() {
            return false;
        }
        if self.keys.len() <= MAX_SEARCHED_KEYS {
            return other.keys.iter().any(|key| self.keys.contains(key));
        }

        self.hash_all();
        other.keys.iter().any(|key| self.hashed.contains(key))
    }

    fn hash_all(&mut self) {
        self.hashed.extend(&self.keys[self.hashed_count..]);
        self.hashed_count = self.keys.len();
    }

    fn append(&mut self, mut keys: Vec<LockKey>, statement: usize) {
        if self.keys.len() > MAX_UNCHECKED_KEYS && !keys.is_empty() {
            self.hash_all();
            keys.retain(|key| !self.hashed.contains(key));
        }
        if keys.is_empty() {
            return;
        }
        self.later_statements.push(StatementStart {
            statement,
            position: self.keys.len(),
        });
        self.keys.extend(keys);
    }

    fn release_from(&mut self, statement: usize) {
        while let Some(start) = self
            .later_statements
            .pop_if(|start| start.statement >= statement)
        {
            self.keys.truncate(start.position);
        }

        // A dropped key may also be among those that are kept, so the hash table is made anew.
        if self.hashed_count > self.keys.len() {
            self.hashed.clear();
            self.hashed_count = 0;
        }
    }
}
