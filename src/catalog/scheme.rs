//! A table's whole partitioning, which decides the partition that each row belongs in. Inserts,
//! pruning and PKEY exchanges all ask here, so they cannot disagree.
//!
//! A table has up to two levels, each with a rule (see `rule`). Rows are stored in *physical
//! partitions*, which are the leaves, numbered through the whole table:
//!
//! ```text
//! first level      p0              p1
//!                /    \        /   |   \
//! second level  sp0   sp1    sp0  sp1  sp2
//! physical       0     1      2    3    4
//! ```

use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::PartitionRule;
use crate::error::Result;
use crate::expr::{Expr, ExprKind, evaluate_all};
use crate::types::{CollationOrigin, Type, same_name};
use crate::vector::{ABSENT, Batch, ColumnId, Vector};

/// OceanBase's limit on the partitions of one table, which counts subpartitions.
pub const MAX_PARTITIONS: usize = 8192;

/// How a table is divided into physical partitions.
#[derive(Debug)]
pub struct PartitionScheme {
    /// The PARTITION BY rule. A table without one has a single physical partition, `p0`.
    pub first_level: Option<PartitionRule>,
    /// The SUBPARTITION BY rule of each first-level part, or none if there is no second level. All
    /// have the same method and keys, but their parts may differ.
    pub second_level: Vec<Arc<PartitionRule>>,
    /// Whether the second level came from a template, so that all its rules are the same.
    pub templated: bool,
    /// The positions of the columns that either level reads, in the order of their first use.
    pub columns: Vec<usize>,
    /// The name of each physical partition.
    pub names: Vec<String>,
    /// The first physical partition of each first-level part, followed by the number of them all.
    starts: Vec<usize>,
}

impl PartitionScheme {
    pub fn new(
        first: Option<PartitionRule>,
        second: Vec<Arc<PartitionRule>>,
        templated: bool,
    ) -> Self {
        let mut scheme = Self {
            first_level: first,
            second_level: second,
            templated,
            columns: Vec::new(),
            names: Vec::new(),
            starts: vec![0],
        };
        let mut columns = Vec::new();
        for key in scheme.keys() {
            add_column_positions(key, &mut columns);
        }
        scheme.columns = columns;
        scheme.list_physical_partitions();
        scheme
    }

    /// The scheme of a table that has one partition.
    pub fn unpartitioned() -> Self {
        Self::new(None, Vec::new(), false)
    }

    /// Returns the same partitioning for rows that have each column at another position.
    pub fn with_positions(&self, new_position: impl Fn(usize) -> usize) -> Self {
        let moved = |rule: &PartitionRule| {
            let mut keys = rule.keys.clone();
            for key in &mut keys {
                key.substitute(|id, ty| {
                    let position = new_position(id.0 as usize);
                    Some(Expr::column(ColumnId(position as u32), ty))
                });
            }
            PartitionRule::new(rule.method, keys, rule.keys_sql.clone(), rule.parts.clone())
        };
        let second = self.second_level.iter().map(|rule| Arc::new(moved(rule)));
        let first = self.first_level.as_ref().map(moved);
        Self::new(first, second.collect(), self.templated)
    }

    /// Names a subpartition that a template makes. The template's names recur under every partition,
    /// so each is qualified: `p1` and `a` make `p1sa`.
    pub fn templated_name(partition: &str, subpartition: &str) -> String {
        format!("{partition}s{subpartition}")
    }

    /// Fills in `names` and `starts`.
    fn list_physical_partitions(&mut self) {
        let Some(first) = &self.first_level else {
            self.names.push("p0".into());
            self.starts.push(1);
            return;
        };

        for (position, part) in first.parts.iter().enumerate() {
            if let Some(second) = self.second_level.get(position) {
                for subpart in &second.parts {
                    let name = if self.templated {
                        Self::templated_name(&part.name, &subpart.name)
                    } else {
                        subpart.name.clone()
                    };
                    self.names.push(name);
                }
            } else {
                self.names.push(part.name.clone());
            }
            self.starts.push(self.names.len());
        }
    }

    /// Lists the key expressions of the first level, and then those of the second.
    fn keys(&self) -> impl Iterator<Item = &Expr> {
        let second = self.second_level.first().map(Arc::as_ref);
        self.first_level
            .iter()
            .chain(second)
            .flat_map(|rule| &rule.keys)
    }

    /// Returns the number of physical partitions.
    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// Returns the physical partitions of the first-level part at position `part`.
    pub fn partitions_under(&self, part: usize) -> Range<usize> {
        self.starts[part]..self.starts[part + 1]
    }

    /// Returns a physical partition's position in the first level, and in the second if there is
    /// one.
    pub fn level_positions(&self, partition: usize) -> (usize, Option<usize>) {
        let part = self.starts.partition_point(|&start| start <= partition) - 1;
        if self.second_level.is_empty() {
            (part, None)
        } else {
            (part, Some(partition - self.starts[part]))
        }
    }

    /// Returns a label such as `p1` or `p1sp0`, as EXPLAIN and the trace show a physical partition.
    /// It is made of positions, whatever the partition's name is.
    pub fn label(&self, partition: usize) -> String {
        match self.level_positions(partition) {
            (part, Some(subpart)) => format!("p{part}sp{subpart}"),
            (part, None) => format!("p{part}"),
        }
    }

    /// Returns the physical partitions that a partition's or a subpartition's name stands for.
    pub fn partitions_named(&self, name: &str) -> Option<Range<usize>> {
        let is_wanted = |candidate: &String| same_name(candidate, name);
        if let Some(first) = &self.first_level
            && let Some(part) = first.parts.iter().position(|part| is_wanted(&part.name))
        {
            return Some(self.partitions_under(part));
        }
        let partition = self.names.iter().position(is_wanted)?;
        Some(partition..partition + 1)
    }

    /// Returns each row's physical partition, or [`ABSENT`] for a row that no partition holds. The
    /// column ids of `batch` are positions in the table.
    pub fn route(&self, batch: &Batch) -> Result<Vec<u32>> {
        // Without a second level, the first level's parts are the physical partitions.
        let Some(first) = &self.first_level else {
            return Ok(vec![0; batch.rows]);
        };
        let mut destinations = first.route(batch)?;
        let Some(any_second) = self.second_level.first() else {
            return Ok(destinations);
        };

        // Collect the rows for each second-level rule. Under a template, one rule serves them all.
        let keys = evaluate_all(&any_second.keys, batch)?;
        let rule_of = |&row: &u32| {
            if self.templated {
                0
            } else {
                destinations[row as usize] as usize
            }
        };
        let rows_by_rule = (0..batch.rows as u32)
            .filter(|&row| destinations[row as usize] != ABSENT)
            .into_group_map_by(rule_of);

        // Route each rule's rows, and replace their first-level parts with physical partitions.
        for (rule, rows) in rows_by_rule {
            let keys: Vec<Vector> = keys.iter().map(|key| key.take(&rows)).collect();
            let subparts = self.second_level[rule].route_keys(&keys, rows.len());
            for (&row, subpart) in rows.iter().zip(subparts) {
                let destination = &mut destinations[row as usize];
                *destination = if subpart == ABSENT {
                    ABSENT
                } else {
                    self.starts[*destination as usize] as u32 + subpart
                };
            }
        }
        Ok(destinations)
    }

    /// Whether rows that are equal in the partitioning columns always share a partition.
    ///
    /// A function of a string may break this. `'a'` equals `'a '`, but their LENGTHs differ.
    pub fn respects_equality(&self) -> bool {
        let is_function_of_string = |key: &Expr| {
            key.as_column().is_none()
                && key.any(&mut |node| node.as_column().is_some() && node.ty.is_string())
        };
        !self.keys().any(is_function_of_string)
    }

    /// Whether equal values in the two schemes' `columns`, taken in order, go to the physical
    /// partition with the same number. A partition-wise join needs this.
    pub fn routes_like(&self, other: &Self) -> bool {
        if std::ptr::eq(self, other) {
            return true;
        }
        let route_alike = |rule: &PartitionRule, other_rule: &PartitionRule| {
            rule.has_same_bounds(other_rule)
                && self.normalized_keys(rule) == other.normalized_keys(other_rule)
        };

        // The first levels must agree.
        let Some((first, other_first)) = self.first_level.as_ref().zip(other.first_level.as_ref())
        else {
            return false;
        };
        if !route_alike(first, other_first) || self.second_level.len() != other.second_level.len() {
            return false;
        }

        // So must each pair of second-level rules. Between two templates, one pair stands for all.
        let distinct_pairs = if self.templated && other.templated {
            1
        } else {
            self.second_level.len()
        };
        let pairs = self.second_level.iter().zip(&other.second_level);
        pairs
            .take(distinct_pairs)
            .all(|(rule, other_rule)| route_alike(rule, other_rule))
    }

    /// Returns the keys of one of this scheme's rules, without what makes no difference to routing.
    /// Columns are numbered by their place in `columns`, and types lose their widths and lengths.
    fn normalized_keys(&self, rule: &PartitionRule) -> Vec<Expr> {
        let mut keys = rule.keys.clone();
        for key in &mut keys {
            key.rewrite(&mut |node| {
                if let ExprKind::Column(id) = &mut node.kind {
                    *id = self.normalized_column(*id);
                }
                node.ty = normalized_type(node.ty);
            });
        }
        keys
    }

    fn normalized_column(&self, id: ColumnId) -> ColumnId {
        let place = self
            .columns
            .iter()
            .position(|&position| position == id.0 as usize)
            .expect("a scheme lists every column that its keys read");
        ColumnId(place as u32)
    }
}

/// Returns one type for all those whose equal values are routed alike.
fn normalized_type(ty: Type) -> Type {
    match ty {
        Type::Int { .. } => Type::BIGINT,
        Type::Decimal { scale, .. } => Type::decimal(1, scale),
        Type::DateTime(_) => Type::DateTime(6),
        Type::Text(text) => Type::text(text.collation, CollationOrigin::Column),
        _ => ty,
    }
}

/// Adds the positions of the columns that `key` reads, from left to right and without repeats.
fn add_column_positions(key: &Expr, positions: &mut Vec<usize>) {
    if let Some(id) = key.as_column()
        && !positions.contains(&(id.0 as usize))
    {
        positions.push(id.0 as usize);
    }
    for arg in key.args() {
        add_column_positions(arg, positions);
    }
}
