//! Gives a transaction its values.
//!
//! A marker (`?`) needs a value. A literal has one, but one sample's literals may be lucky: two accounts
//! that happen to share a server make every transfer look local. So such a transaction is also run with
//! other keys. Either way the values are drawn from the data, a row at a time, so that they name rows
//! which exist, and values that are equal within the transaction stay equal:
//!
//! - Equal literals of one [domain](domains) get the same new value.
//! - All markers of one domain get the same value, until a statement is repeated. The repeat is taken to
//!   be about another row, which differs in the last column of the key.
//! - The first new value of a domain after an INSERT has generated one is taken to be that one.
//!
//! | Module | Job |
//! |---|---|
//! | `tokens`, `outline` | finding a statement's values, and their columns |
//! | `domains` | the columns that hold the same kind of value |
//! | `rows` | drawing rows from the data |
//! | this file | choosing a transaction's values |

mod domains;
mod outline;
mod rows;
mod tokens;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::tables::{ColumnRef, Tables};
use crate::error::Result;
use outline::Slot;
use rows::Condition;

pub use domains::{DomainId, Domains};
pub use outline::{Outline, Role, UsedColumn};
pub use rows::RowSource;

/// A literal is drawn anew if its column is a key, or has at least this many values. One of a column
/// with fewer, such as a status, is part of what the statement means.
const MIN_REDRAWN_VALUES: f64 = 100.0;

/// A range whose bounds are markers is taken to hold this share of the column's values.
const RANGE_SHARE: f64 = 0.02;

/// This is the value of the marker in `LIMIT ?`.
const ROW_COUNT: &str = "10";

/// A repeated statement gets this many draws in which to find another row.
const MAX_DRAWS: usize = 8;

/// A statement that has all its values.
pub struct FilledStatement {
    pub sql: String,
    /// The id that an INSERT has to generate, because later statements use it.
    pub insert_id: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Literals {
    Kept,
    Redrawn,
}

/// Stands for one value throughout a transaction.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Identity {
    domain: DomainId,
    source: Source,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Source {
    Literal(String),
    /// A marker, with the times that its domain has been renewed and its place in a list.
    Marker {
        generation: usize,
        item: usize,
    },
}

/// Chooses the values of one transaction.
pub struct Filler<'a, 'r> {
    tables: &'a Tables,
    domains: &'a Domains,
    rows: &'a mut RowSource<'r>,
    literals: Literals,
    values: HashMap<Identity, Rc<str>>,
    used: HashSet<(DomainId, Rc<str>)>,
    generations: HashMap<DomainId, usize>,
    /// The rows that statements have been about, by what they did and which values named the row.
    visited: HashSet<(String, Vec<Identity>)>,
    /// For each domain, the INSERTs whose generated ids no statement has used yet.
    unclaimed_ids: HashMap<DomainId, VecDeque<usize>>,
    filled: Vec<FilledStatement>,
}

/// Whether a transaction has any value that could be drawn.
pub fn can_vary(outlines: &[Outline], tables: &Tables, domains: &Domains) -> bool {
    let mut slots = outlines.iter().flat_map(|outline| &outline.slots);
    slots.any(|slot| {
        slot.identifies()
            .is_some_and(|(used, _)| slot.is_marker || is_key(used.column, tables, domains))
    })
}

fn is_key(column: ColumnRef, tables: &Tables, domains: &Domains) -> bool {
    tables.is_hashable(column)
        && (domains.is_linked(column)
            || tables.is_in_unique_key(column)
            || tables.distinct_values(column) >= MIN_REDRAWN_VALUES)
}

impl<'a, 'r> Filler<'a, 'r> {
    pub fn new(
        tables: &'a Tables,
        domains: &'a Domains,
        rows: &'a mut RowSource<'r>,
        literals: Literals,
    ) -> Self {
        Self {
            tables,
            domains,
            rows,
            literals,
            values: HashMap::default(),
            used: HashSet::default(),
            generations: HashMap::default(),
            visited: HashSet::default(),
            unclaimed_ids: HashMap::default(),
            filled: Vec::new(),
        }
    }

    pub fn fill(mut self, outlines: &[Outline]) -> Result<Vec<FilledStatement>> {
        for outline in outlines {
            self.renew_if_repeated(outline);
            let sql = self.fill_statement(outline)?;
            if let Some(column) = outline.generated_column(self.tables) {
                self.expect_new_id(self.domains.of(column));
            }
            self.filled.push(FilledStatement {
                sql,
                insert_id: None,
            });
        }
        Ok(self.filled)
    }

    /// Notes that the present statement generates a value of `domain`.
    fn expect_new_id(&mut self, domain: DomainId) {
        *self.generations.entry(domain).or_default() += 1;
        let inserts = self.unclaimed_ids.entry(domain).or_default();
        inserts.push_back(self.filled.len());
    }

    fn identity_of(&self, outline: &Outline, slot: &Slot) -> Option<Identity> {
        let (used, row) = slot.identifies()?;
        let domain = self.domains.of(used.column);
        if !slot.is_marker {
            let literal = outline.text_of(slot).trim_matches(['\'', '"']);
            let source = Source::Literal(literal.into());
            return Some(Identity { domain, source });
        }

        // The rows of one INSERT share their parent, and differ in the rest of the key.
        let is_shared = matches!(slot.role, Role::Inserted(_))
            && self.domains.is_linked(used.column)
            && self.last_key_column(outline) != Some(used.column);
        let source = Source::Marker {
            generation: self.generations.get(&domain).copied().unwrap_or(0),
            item: if is_shared { 0 } else { row },
        };
        Some(Identity { domain, source })
    }

    /// Returns the last column of the first table's primary key that the statement has a marker for, or
    /// else the last of any other columns.
    fn last_key_column(&self, outline: &Outline) -> Option<ColumnRef> {
        let table = outline.tables.first()?.table;
        let key = self.tables[table].schema.primary_key();
        let markers = outline.slots.iter().filter(|slot| slot.is_marker);
        let identifying = markers.filter_map(Slot::identifies);
        let first_row = identifying.take_while(|(_, row)| *row == 0);
        let columns = first_row.map(|(used, _)| used.column);
        columns
            .filter(|column| column.table == table)
            .max_by_key(|column| {
                let place_in_key = key.iter().position(|part| part.position == column.position);
                (place_in_key, self.domains.is_linked(*column))
            })
    }

    /// Moves on to another row, if the statement would do again what an earlier one has done.
    fn renew_if_repeated(&mut self, outline: &Outline) {
        let Some(column) = self.last_key_column(outline) else {
            return;
        };

        // Two UPDATEs of the same columns do the same, even if one adds and the other subtracts.
        let action = if outline.assigned.is_empty() {
            outline.sql.clone()
        } else {
            format!("{:?}", outline.assigned)
        };
        let is_naming = |slot: &&Slot| {
            matches!(slot.role, Role::Equal(_))
                || slot.column.is_some_and(|used| used.column == column)
        };
        let row_of = |filler: &Self| {
            let slots = outline.slots.iter().filter(is_naming);
            let identities = slots.filter_map(|slot| filler.identity_of(outline, slot));
            (action.clone(), identities.collect_vec())
        };
        if !self.visited.insert(row_of(self)) {
            *self.generations.entry(self.domains.of(column)).or_default() += 1;
            self.visited.insert(row_of(self));
        }
    }

    fn fill_statement(&mut self, outline: &Outline) -> Result<String> {
        // Group the slots by the row that they are values of.
        let mut slots_by_row: BTreeMap<(usize, usize), Vec<usize>> = BTreeMap::new();
        for (number, slot) in outline.slots.iter().enumerate() {
            match (slot.role, slot.column) {
                (Role::Equal(row) | Role::Inserted(row), Some(used)) => {
                    slots_by_row
                        .entry((used.table_use, row))
                        .or_default()
                        .push(number);
                }

                // An UPDATE that set a column to its own value would seem to cost nothing.
                (Role::Typical, Some(used)) => {
                    let row = if outline.changes_all_it_assigns()
                        && outline.assigned.contains(&used.column)
                    {
                        usize::MAX
                    } else {
                        0
                    };
                    slots_by_row
                        .entry((used.table_use, row))
                        .or_default()
                        .push(number);
                }
                _ => {}
            }
        }
        let mut chosen = vec![None; outline.slots.len()];
        for slots in slots_by_row.values() {
            self.choose_row(outline, slots, &mut chosen)?;
        }

        // Write the text anew, with a value for every marker.
        let mut sql = String::new();
        let mut copied = 0;
        for (slot, chosen) in outline.slots.iter().zip(chosen) {
            let value = match chosen {
                Some(value) => value,
                None if slot.is_marker => self.value_for_role(outline, slot),
                None => continue,
            };
            sql += &outline.sql[copied..slot.range.start];
            match &slot.function {
                Some(function) => sql += &format!("{function}({value})"),
                None => sql += &value,
            }
            copied = slot.range.end;
        }
        Ok(sql + &outline.sql[copied..])
    }

    /// Chooses the values of `slots`, which are all of one row.
    fn choose_row(
        &mut self,
        outline: &Outline,
        slots: &[usize],
        chosen: &mut [Option<Rc<str>>],
    ) -> Result<()> {
        // The values that the transaction has already say which rows will do.
        let mut conditions: Vec<Condition> = Vec::new();
        let mut open: Vec<(usize, ColumnRef)> = Vec::new();
        for &number in slots {
            let slot = &outline.slots[number];
            let column = slot.column.expect("the slot is of a row").column;
            let identity = self.identity_of(outline, slot);
            let is_redrawn = self.literals == Literals::Redrawn
                && identity.is_some()
                && is_key(column, self.tables, self.domains);
            if !slot.is_marker && !is_redrawn {
                if let Some(identity) = identity {
                    self.bind(identity, outline.text_of(slot).into());
                }
                continue;
            }
            match identity.and_then(|identity| self.values.get(&identity)) {
                Some(value) => {
                    conditions.push((column, value.clone()));
                    chosen[number] = Some(value.clone());
                }
                None => open.push((number, column)),
            }
        }
        let Some(&(_, ColumnRef { table, .. })) = open.first() else {
            return Ok(());
        };

        // Draw a row, and again if it has a NULL where the statement looks for a value, or is a row
        // that the transaction has had. The first columns of the key are the last to be given up.
        let key = self.tables[table].schema.primary_key();
        conditions.sort_by_key(|(column, _)| {
            let place_in_key = key.iter().position(|part| part.position == column.position);
            place_in_key.unwrap_or(key.len())
        });
        let wanted = open.iter().map(|&(_, column)| column).collect_vec();
        let mut row = Vec::new();
        let is_new_row = matches!(outline.slots[open[0].0].role, Role::Inserted(_));
        for draw in 0..MAX_DRAWS {
            // Few rows may fit. A new row needs none that does, but must not repeat a key.
            if is_new_row && draw == MAX_DRAWS / 2 {
                conditions.clear();
            }
            row = self.rows.draw(table, &wanted, &conditions)?;
            let is_unwanted = |(&(number, column), value): (&(usize, ColumnRef), &Rc<str>)| {
                let is_sought = matches!(outline.slots[number].role, Role::Equal(_));
                (is_sought && &**value == "NULL")
                    || (self.tables.is_in_unique_key(column) && self.has_had(column, value))
            };
            if !open.iter().zip(&row).any(is_unwanted) {
                break;
            }
        }

        for (&(number, _), value) in open.iter().zip(row) {
            chosen[number] = Some(match self.identity_of(outline, &outline.slots[number]) {
                Some(identity) => self.bind(identity, value),
                None => value,
            });
        }
        Ok(())
    }

    fn has_had(&self, column: ColumnRef, value: &Rc<str>) -> bool {
        self.used
            .contains(&(self.domains.of(column), value.clone()))
    }

    /// Gives `identity` its value, unless it has one, and returns what it then has.
    fn bind(&mut self, identity: Identity, value: Rc<str>) -> Rc<str> {
        if let Some(known) = self.values.get(&identity) {
            return known.clone();
        }
        let inserts = self.unclaimed_ids.get_mut(&identity.domain);
        if let Some(insert) = inserts.and_then(VecDeque::pop_front) {
            self.filled[insert].insert_id = value.trim_matches('\'').parse().ok();
        }
        self.used.insert((identity.domain, value.clone()));
        self.values.insert(identity, value.clone());
        value
    }

    /// Chooses the value of a marker that names no row. A range takes the greatest values, which are
    /// mostly the newest, unless it has only an upper bound.
    fn value_for_role(&mut self, outline: &Outline, slot: &Slot) -> Rc<str> {
        let is_lower_bound =
            |other: &Slot| other.role == Role::LowerBound && other.column == slot.column;
        match (slot.role, slot.column) {
            (Role::LowerBound, Some(used)) => self.rows.quantile(used.column, 1.0 - RANGE_SHARE),
            (Role::UpperBound, Some(used)) if outline.slots.iter().any(is_lower_bound) => {
                self.rows.quantile(used.column, 1.0)
            }
            (Role::UpperBound, Some(used)) => self.rows.quantile(used.column, RANGE_SHARE),
            (Role::RowCount, _) => ROW_COUNT.into(),
            (Role::Offset, _) => "0".into(),
            _ => "1".into(),
        }
    }
}
