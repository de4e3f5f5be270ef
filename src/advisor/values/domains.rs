//! Domains: the sets of columns that hold the same kind of value, such as all those that name a customer.
//!
//! Tables that are hashed by columns of one domain can lie together, and a transaction that has no
//! values of its own gets one value for each domain. Many schemas declare no foreign keys, so there are
//! four kinds of evidence that two columns share a domain:
//!
//! 1. A foreign key links them.
//! 2. A join equates them.
//! 3. One is named after the other, as `orders.customer_id` is after `customers.id`.
//! 4. Transactions give them equal values, more often than chance would.
//!
//! A wrong link does little harm. It only proposes a design, which is then judged by the real values.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use itertools::Itertools;

use super::outline::Outline;
use crate::advisor::tables::{ColumnRef, Tables};

/// Two columns must be equal in this share of the transactions that have both.
const MIN_EQUAL_SHARE: f64 = 0.6;

/// Their equal values must be less likely than this to be a coincidence.
const MAX_COINCIDENCE: f64 = 1.0 / 8.0;

/// A value that more columns of a transaction have than this is a common one, such as 0 or 1.
const MAX_EQUAL_COLUMNS: usize = 32;

/// A domain is known by the least of its columns.
pub type DomainId = ColumnRef;

/// A partition of the columns into domains. A column that is not listed is a domain by itself.
#[derive(Default)]
pub struct Domains {
    domain_of: HashMap<ColumnRef, DomainId>,
    members: HashMap<DomainId, BTreeSet<ColumnRef>>,
}

impl Domains {
    /// Finds the domains from the schema, and from the statements of some transactions.
    pub fn infer(tables: &Tables, transactions: &[&[Outline]]) -> Self {
        let mut domains = Self::default();
        domains.link_foreign_keys(tables);
        for outline in transactions.iter().copied().flatten() {
            for join in &outline.joins {
                domains.link(tables, join.sides[0].column, join.sides[1].column);
            }
        }
        domains.link_by_names(tables);
        domains.link_equal_values(tables, transactions);
        domains
    }

    pub fn of(&self, column: ColumnRef) -> DomainId {
        self.domain_of.get(&column).copied().unwrap_or(column)
    }

    /// Whether some other column is in the same domain.
    pub fn is_linked(&self, column: ColumnRef) -> bool {
        self.domain_of.contains_key(&column)
    }

    /// Lists the columns of the domain that `column` is in.
    pub fn members(&self, column: ColumnRef) -> Vec<ColumnRef> {
        match self.members.get(&self.of(column)) {
            Some(members) => members.iter().copied().collect(),
            None => vec![column],
        }
    }

    /// Merges the domains of two columns, if their values are stored alike and could be a key.
    pub fn link(&mut self, tables: &Tables, a: ColumnRef, b: ColumnRef) {
        let are_alike = tables.column(a).ty.encoding() == tables.column(b).ty.encoding();
        if self.of(a) == self.of(b)
            || !are_alike
            || !tables.is_hashable(a)
            || !tables.is_hashable(b)
        {
            return;
        }
        let merged: BTreeSet<ColumnRef> = [a, b]
            .into_iter()
            .flat_map(|column| self.members(column))
            .collect();
        self.members.remove(&self.of(a));
        self.members.remove(&self.of(b));

        let id = self.of(a).min(self.of(b));
        for &column in &merged {
            self.domain_of.insert(column, id);
        }
        self.members.insert(id, merged);
    }

    fn link_foreign_keys(&mut self, tables: &Tables) {
        for table in 0..tables.len() {
            for key in &tables[table].schema.foreign_keys {
                let Some(parent) = tables.find(&key.parent.database, &key.parent.name) else {
                    continue;
                };
                let referenced = tables[parent].schema.column_positions(&key.parent_columns);
                for (&position, &parent_position) in
                    key.columns.iter().zip(referenced.iter().flatten())
                {
                    let parent_column = ColumnRef {
                        table: parent,
                        position: parent_position,
                    };
                    self.link(tables, ColumnRef { table, position }, parent_column);
                }
            }
        }
    }

    /// Links each column to the key that its name, or the end of its name, stands for.
    fn link_by_names(&mut self, tables: &Tables) {
        // A column of a primary key goes by its own name, unless that is only `id`. Those come first, so
        // that `store_id` means the key of `stores`, though it is in other tables' keys too.
        let mut keys = Vec::new();
        for table in 0..tables.len() {
            let parts = tables[table].schema.primary_key().iter();
            keys.extend(parts.map(|part| ColumnRef {
                table,
                position: part.position,
            }));
        }
        keys.sort_by_key(|&column| words(&tables.column(column).name) != "id");
        let mut named: HashMap<(&str, String), ColumnRef> = HashMap::default();
        for column in keys {
            let schema = &tables[column.table].schema;
            for name in names_of_key(&schema.name, &words(&tables.column(column).name)) {
                named.entry((&schema.database, name)).or_insert(column);
            }
        }

        for table in 0..tables.len() {
            let database = tables[table].schema.database.as_str();
            for column in tables.columns_of(table) {
                let name = words(&tables.column(column).name);
                let word_starts = name.match_indices('_').map(|(offset, _)| offset + 1);
                let endings = word_starts
                    .map(|start| &name[start..])
                    .filter(|ending| ending.contains('_'));
                for ending in [name.as_str()].into_iter().chain(endings) {
                    match named.get(&(database, ending.to_owned())) {
                        Some(&key) if key.table != table || ending == name => {
                            self.link(tables, column, key)
                        }
                        _ => {}
                    }
                }

                // Columns such as `tenant_id` belong together even if no table has that key.
                if name.ends_with("_id") {
                    named.entry((database, name)).or_insert(column);
                }
            }
        }
    }

    /// Links the columns that transactions give equal literals.
    fn link_equal_values(&mut self, tables: &Tables, transactions: &[&[Outline]]) {
        // Take each column's first value in each transaction.
        let mut values_of: BTreeMap<ColumnRef, BTreeMap<usize, &str>> = BTreeMap::new();
        let mut pairs = BTreeSet::new();
        for (number, outlines) in transactions.iter().enumerate() {
            let mut columns_with: HashMap<&str, Vec<ColumnRef>> = HashMap::default();
            for outline in outlines.iter() {
                for slot in outline.slots.iter().filter(|slot| !slot.is_marker) {
                    let Some((used, _)) = slot.identifies() else {
                        continue;
                    };
                    let value = outline.text_of(slot).trim_matches(['\'', '"']);
                    let values = values_of.entry(used.column).or_default();
                    if tables.is_hashable(used.column) && !values.contains_key(&number) {
                        values.insert(number, value);
                        columns_with.entry(value).or_default().push(used.column);
                    }
                }
            }
            for columns in columns_with
                .values()
                .filter(|columns| columns.len() <= MAX_EQUAL_COLUMNS)
            {
                for (place, &a) in columns.iter().enumerate() {
                    pairs.extend(columns[..place].iter().map(|&b| (a.min(b), a.max(b))));
                }
            }
        }

        for (a, b) in pairs {
            if self.of(a) != self.of(b)
                && is_more_than_chance(&values_of[&a], &values_of[&b], || {
                    tables.distinct_values(a).max(tables.distinct_values(b))
                })
                && !self.share_a_table(a, b)
            {
                self.link(tables, a, b);
            }
        }
    }

    /// Whether some table has a column in each of two domains, which shows that they are two.
    fn share_a_table(&self, a: ColumnRef, b: ColumnRef) -> bool {
        let others = self.members(b);
        let members = self.members(a);
        members
            .iter()
            .any(|column| others.iter().any(|other| other.table == column.table))
    }
}

/// Whether two columns' values, by the numbers of their transactions, are equal too often for chance.
fn is_more_than_chance(
    a: &BTreeMap<usize, &str>,
    b: &BTreeMap<usize, &str>,
    distinct_values: impl Fn() -> f64,
) -> bool {
    let both = a
        .iter()
        .filter_map(|(number, value)| Some((value, b.get(number)?)));
    let both = both.collect_vec();
    let equal = both.iter().filter(|(a, b)| a == b).collect_vec();
    let equal_share = equal.len() as f64 / both.len() as f64;
    if equal_share < MIN_EQUAL_SHARE {
        return false;
    }

    // Two constants that happen to be the same are one coincidence, however often they are seen.
    let equal_values = equal.iter().unique().count();
    let trials = if equal_values > 1 { equal.len() } else { 1 };
    let chance = 1.0 / distinct_values().max(equal_values as f64);
    equal_share > (1.0 + chance) / 2.0 && chance.powi(trials as i32) <= MAX_COINCIDENCE
}

/// Writes a name in lower case with underscores between its words, as `customer_id` for `customerId`.
fn words(name: &str) -> String {
    let mut words = String::new();
    let mut follows_lower_case = false;
    for character in name.chars() {
        if follows_lower_case && character.is_uppercase() {
            words.push('_');
        }
        follows_lower_case = character.is_lowercase();
        words.extend(character.to_lowercase());
    }
    words
}

/// Lists the names by which other tables may refer to a column of a table's primary key.
fn names_of_key(table: &str, column: &str) -> Vec<String> {
    if column != "id" {
        return vec![column.into()];
    }

    // The table's name may be a plural, and may have a prefix, as `auth_user` and `t_order` do.
    let mut nouns = vec![table.to_owned()];
    nouns.extend(table.strip_suffix("ies").map(|stem| format!("{stem}y")));
    nouns.extend(
        ["s", "es"]
            .iter()
            .filter_map(|ending| Some(table.strip_suffix(ending)?.to_owned())),
    );
    let unprefixed = nouns
        .iter()
        .filter_map(|noun| Some(noun.split_once('_')?.1.to_owned()));
    let unprefixed = unprefixed.collect_vec();
    nouns
        .iter()
        .chain(&unprefixed)
        .map(|noun| format!("{noun}_id"))
        .collect()
}
