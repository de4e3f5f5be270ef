//! A design, which is a choice for each table, and the script that applies it.
//!
//! The script is in OceanBase's SQL. Its statements are in an order that OceanBase accepts, with
//! placement last, on lines of its own:
//!
//! 1. Each table that changes leaves its table group, which would forbid another partitioning.
//! 2. The tables are repartitioned.
//! 3. Tables start or stop being duplicate tables.
//! 4. Tables that can be joined partition-wise are put in new table groups.

use super::alter::{TableChange, alter_table, hash_method};
use super::candidates::{Candidates, ColumnRef};
use crate::catalog::PartitionMethod;
use crate::types::{quote, quote_name};

/// What becomes of one table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Choice {
    /// The table stays as it is.
    Keep,
    /// Every server gets a full copy.
    Duplicate,
    /// The table is partitioned by a hash of the column at this position.
    Hash(usize),
    /// The table is partitioned into equally full ranges of the column at this position.
    Range(usize),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Design {
    /// There is one choice for each of [`Candidates::tables`].
    pub choices: Vec<Choice>,
}

impl Design {
    /// The design that changes nothing.
    pub fn current(candidates: &Candidates) -> Self {
        Self {
            choices: vec![Choice::Keep; candidates.tables.len()],
        }
    }

    /// Writes the statements that turn the current design into this one.
    pub fn script(&self, candidates: &Candidates) -> String {
        let mut leaving_table_groups = Vec::new();
        let mut partitioning = Vec::new();
        let mut duplication = Vec::new();
        for (table, &choice) in candidates.tables.iter().zip(&self.choices) {
            if choice != Choice::Keep && table.schema.table_group.is_some() {
                leaving_table_groups.push(alter_table(&table.schema, "TABLEGROUP = ''"));
            }
            let change = TableChange::new(
                &candidates.catalog,
                table,
                choice,
                candidates.partition_count,
            );
            partitioning.extend(change.partitioning);
            duplication.extend(change.duplication);
        }

        let steps = [
            leaving_table_groups,
            partitioning,
            duplication,
            self.table_groups(candidates),
        ];
        steps.into_iter().flatten().map(|sql| sql + ";\n").collect()
    }

    /// Makes a table group of each set of tables that can be joined partition-wise. Without one, a
    /// real cluster may move the leaders of their matching partitions apart.
    fn table_groups(&self, candidates: &Candidates) -> Vec<String> {
        let is_hash_key =
            |column: &ColumnRef| self.choices[column.table] == Choice::Hash(column.position);
        let method_for = |column: &ColumnRef| {
            hash_method(&candidates.tables[column.table].schema, column.position)
        };

        let mut statements = Vec::new();
        for class in &candidates.equivalence_classes {
            // KEY and HASH send equal values to different partitions, so they cannot be mixed.
            for method in [PartitionMethod::Key, PartitionMethod::Hash] {
                let keys: Vec<ColumnRef> = class
                    .iter()
                    .copied()
                    .filter(|column| is_hash_key(column) && method_for(column) == method)
                    .collect();
                if keys.len() > 1 {
                    statements.extend(create_table_group(&keys, candidates));
                }
            }
        }
        statements
    }
}

/// Writes the statements that create one table group, and that put the tables of `keys` in it. It
/// is named after the first of them, as in `orders_by_customer_id`.
fn create_table_group(keys: &[ColumnRef], candidates: &Candidates) -> Vec<String> {
    let first_table = &candidates.tables[keys[0].table].schema;
    let first_column = &first_table.columns[keys[0].position];
    let name = format!("{}_by_{}", first_table.name, first_column.name).to_lowercase();

    let mut statements = vec![format!(
        "CREATE TABLEGROUP IF NOT EXISTS {} SHARDING = 'PARTITION'",
        quote_name(&name)
    )];
    let action = format!("TABLEGROUP = {}", quote(&name));
    for key in keys {
        statements.push(alter_table(&candidates.tables[key.table].schema, &action));
    }
    statements
}
