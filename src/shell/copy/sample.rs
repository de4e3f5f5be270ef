//! Chooses the rows for `pull --sample`, in such a way that the copied tables still join.
//!
//! One table is sampled by a hash of its key. A table that refers to it, directly or through other
//! tables, keeps the rows that refer to kept rows. Every other table is copied whole, so a
//! reference to it cannot dangle. The choice for each table is a WHERE condition, which the server
//! evaluates:
//!
//! ```sql
//! -- orders, at 20%
//! CRC32(CONCAT_WS(',', CAST(`order_id` AS BINARY))) % 1000000 < 200000
//! -- payments
//! ((`order_id`) IN (SELECT `order_id` FROM `shop`.`orders` WHERE CRC32(...) % 1000000 < 200000))
//! ```

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;

use super::references::{self, Reference};
use super::rows::{self, ALL_ROWS};
use super::schema::{Schema, Table};
use super::statistics::SourceSize;
use crate::shell::backend::Connection;
use crate::shell::diagnostic::warn;
use crate::shell::terminal::{one_line, write_stderr};
use crate::shell::token::quote_name;

/// Rows are hashed into this many buckets, of which a sample keeps the first few.
const HASH_BUCKETS: f64 = 1e6;

// These are the flags of `shoal pull` that ask for a sample.
#[derive(Args)]
#[command(next_help_heading = "Sample")]
pub struct SampleOptions {
    /// Copy only this share of one table, such as 10%, and only the rows that refer to the copied
    /// ones
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    sample: Option<f64>,

    /// The table to sample [default: the largest table that another one refers to]
    #[arg(long, value_name = "TABLE", requires = "sample")]
    by: Option<String>,

    /// Also follow this reference, if no foreign key or column name reveals it; may be repeated
    #[arg(long, value_name = "CHILD.COLUMN=PARENT.COLUMN", requires = "sample")]
    join: Vec<String>,
}

/// Parses a percentage such as `10%`. The sign is required, since `0.5` could mean a half.
fn parse_percentage(text: &str) -> Result<f64> {
    text.strip_suffix('%')
        .and_then(|digits| digits.parse().ok())
        .filter(|percent| (0.0..=100.0).contains(percent))
        .context("expected a percentage from 0% to 100%, including the % sign")
}

impl SampleOptions {
    /// The share of the sampled table's rows to copy, if a sample is asked for.
    pub fn share(&self) -> Option<f64> {
        self.sample.map(|percent| percent / 100.0)
    }

    /// Returns, for each of the schema's tables, the condition that the rows to copy meet. A table
    /// that is copied whole has none.
    pub fn conditions(
        &self,
        source: &mut dyn Connection,
        schema: &Schema,
        sizes: &[SourceSize],
    ) -> Result<Vec<Option<String>>> {
        let tables = &schema.tables;
        let Some(percent) = self.sample else {
            return Ok(vec![None; tables.len()]);
        };
        if tables.is_empty() {
            return Ok(Vec::new());
        }

        // Choose the table to sample.
        let references = references::find(source, schema, &self.join)?;
        let sampled = match &self.by {
            Some(name) => schema.table_position(name)?,
            None => largest_parent(source, tables, &references)?,
        };
        let name = one_line(&tables[sampled].name);
        write_stderr(&format!("Sampling {percent}% of {name}\n"));

        // Derive the other tables' conditions from that table's.
        let mut propagation = Propagation {
            tables,
            references: &references,
            conditions: vec![None; tables.len()],
            visited: vec![false; tables.len()],
        };
        propagation.conditions[sampled] = Some(hash_condition(&tables[sampled], percent));
        propagation.visited[sampled] = true;
        for table in 0..tables.len() {
            propagation.visit(table);
        }

        propagation.warn_of_unfollowed(sampled, sizes);
        Ok(propagation.conditions)
    }
}

/// Returns the position of the largest table that another refers to. If there are no references, it
/// returns that of the largest table of all.
fn largest_parent(
    source: &mut dyn Connection,
    tables: &[Table],
    references: &[Reference],
) -> Result<usize> {
    let mut largest = 0;
    let mut most_rows = 0;
    for (position, table) in tables.iter().enumerate() {
        let is_parent = references
            .iter()
            .any(|reference| reference.parent == position);
        if !is_parent && !references.is_empty() {
            continue;
        }
        let row_count = rows::count(source, table, ALL_ROWS)?;
        if row_count >= most_rows {
            largest = position;
            most_rows = row_count;
        }
    }
    Ok(largest)
}

/// Returns a condition that keeps about `percent` of a table's rows, by a hash of the primary key,
/// or of all the columns if there is none. Every pull takes the same rows, and a larger sample
/// contains a smaller one.
fn hash_condition(table: &Table, percent: f64) -> String {
    let key_columns: Vec<&String> = if table.primary_key.is_empty() {
        table.columns.iter().map(|column| &column.name).collect()
    } else {
        table.primary_key.iter().collect()
    };
    let key = key_columns
        .iter()
        .map(|name| format!("CAST({} AS BINARY)", quote_name(name)))
        .join(", ");
    let kept_buckets = (percent / 100.0 * HASH_BUCKETS).round();
    format!("CRC32(CONCAT_WS(',', {key})) % {HASH_BUCKETS} < {kept_buckets}")
}

/// Carries the sampled table's condition to the tables that refer to it, by a depth-first search
/// from children to parents.
struct Propagation<'a> {
    tables: &'a [Table],
    references: &'a [Reference],
    /// The condition of each table. It is `None` if the table is copied whole or is not yet
    /// decided.
    conditions: Vec<Option<String>>,
    visited: Vec<bool>,
}

impl Propagation<'_> {
    /// Decides a table's condition, after those of its parents. A reference that closes a cycle is
    /// not followed, because its parent has been visited but has no condition yet.
    fn visit(&mut self, table: usize) {
        if self.visited[table] {
            return;
        }
        self.visited[table] = true;

        let mut terms = Vec::new();
        for reference in self
            .references
            .iter()
            .filter(|reference| reference.child == table)
        {
            self.visit(reference.parent);
            if let Some(parent_condition) = &self.conditions[reference.parent] {
                self.announce(reference);
                terms.push(self.child_condition(reference, parent_condition));
            }
        }
        if !terms.is_empty() {
            self.conditions[table] = Some(terms.join(" AND "));
        }
    }

    /// Warns of each large table that is copied whole, and of a large sampled one that nothing follows.
    fn warn_of_unfollowed(&self, sampled: usize, sizes: &[SourceSize]) {
        let sampled_name = &self.tables[sampled].name;
        let is_alone = self.conditions.iter().flatten().count() == 1;
        if is_alone && self.tables.len() > 1 && sizes[sampled].is_large() {
            warn(&format!(
                "no table is known to refer to '{sampled_name}', so it is sampled alone; --join adds a reference"
            ));
        }

        for (position, (table, size)) in self.tables.iter().zip(sizes).enumerate() {
            if self.conditions[position].is_some() || !size.is_large() {
                continue;
            }
            let is_needed = |reference: &Reference| {
                reference.parent == position && self.conditions[reference.child].is_some()
            };
            let reason = if self.references.iter().any(is_needed) {
                "sampled rows refer to it; --by samples it instead".into()
            } else {
                format!("no known reference leads from it to '{sampled_name}'; --join adds one")
            };
            warn(&format!(
                "'{}' has {} and is copied whole, since {reason}",
                table.name,
                size.describe()
            ));
        }
    }

    /// Tells the user that the sample follows a reference.
    fn announce(&self, reference: &Reference) {
        let child = &self.tables[reference.child].name;
        let parent = &self.tables[reference.parent].name;
        let equalities = reference
            .columns
            .iter()
            .map(|pair| format!("{child}.{} = {parent}.{}", pair.child, pair.parent))
            .join(" AND ");
        write_stderr(&format!("  following {}\n", one_line(&equalities)));
    }

    /// Returns the condition that a child's row refers to a kept row of the parent, or to no row.
    fn child_condition(&self, reference: &Reference, parent_condition: &str) -> String {
        // A row with a NULL in the reference refers to no row.
        let child = &self.tables[reference.child];
        let mut null_checks = String::new();
        for pair in &reference.columns {
            if child
                .column(&pair.child)
                .is_some_and(|column| column.is_nullable)
            {
                null_checks += &format!("{} IS NULL OR ", quote_name(&pair.child));
            }
        }

        let pairs = &reference.columns;
        let child_columns = pairs.iter().map(|pair| quote_name(&pair.child)).join(", ");
        let parent_columns = pairs.iter().map(|pair| quote_name(&pair.parent)).join(", ");
        let parent = &self.tables[reference.parent].qualified_name;
        let kept_keys = format!("SELECT {parent_columns} FROM {parent} WHERE {parent_condition}");
        format!("({null_checks}({child_columns}) IN ({kept_keys}))")
    }
}
