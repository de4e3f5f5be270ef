//! A design, and the statements that apply it. They are in the forms and the order that OceanBase
//! accepts, with placement last, on lines of its own.

use itertools::Itertools;

use super::clues::Clues;
use crate::catalog::{Index, KeyKind, PartitionMethod, Table, TableSchema};
use crate::storage::KeyColumn;
use crate::types::{quote, quote_name, same_name};
use crate::vector::{SortColumn, sort_order};

/// What becomes of one table. A number is a column's position.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Choice {
    Keep,
    Duplicate,
    Hash(usize),
    Range(usize),
}

/// A choice for each of [`Clues::tables`].
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Design(pub Vec<Choice>);

impl Design {
    pub fn script(&self, clues: &Clues) -> String {
        let changes = clues
            .tables
            .iter()
            .zip(&self.0)
            .map(|(table, choice)| choice.change(table, clues.partitions));
        let (divisions, placements): (Vec<_>, Vec<_>) = changes
            .map(|change| (change.division, change.placement))
            .unzip();
        let ungrouped = clues
            .tables
            .iter()
            .zip(&self.0)
            .filter(|(table, choice)| {
                **choice != Choice::Keep && table.schema.table_group.is_some()
            })
            .map(|(table, _)| alter(&table.schema, "TABLEGROUP = ''"));
        ungrouped
            .chain(divisions.concat())
            .chain(placements.concat())
            .chain(self.groups(clues))
            .map(|sql| sql + ";\n")
            .collect()
    }

    /// A table group for each set of tables that join partition-wise. Without one, a real cluster
    /// may move their leaders apart.
    fn groups(&self, clues: &Clues) -> Vec<String> {
        let mut statements = Vec::new();
        for family in &clues.families {
            let members = family
                .iter()
                .filter(|&&(at, position)| self.0[at] == Choice::Hash(position));
            let members = members.map(|&(at, position)| (&clues.tables[at].schema, position));
            let by_method = members
                .into_group_map_by(|(schema, position)| schema.columns[*position].ty.is_integer());
            for (_, members) in by_method
                .into_iter()
                .sorted_by_key(|(integer, _)| *integer)
                .filter(|(_, own)| own.len() > 1)
            {
                let (first, position) = members[0];
                let name =
                    format!("{}_by_{}", first.name, first.columns[position].name).to_lowercase();
                statements.push(format!(
                    "CREATE TABLEGROUP IF NOT EXISTS {} SHARDING = 'PARTITION'",
                    quote_name(&name)
                ));
                statements.extend(
                    members.iter().map(|(schema, _)| {
                        alter(schema, &format!("TABLEGROUP = {}", quote(&name)))
                    }),
                );
            }
        }
        statements
    }
}

/// The statements for one table.
#[derive(Default)]
pub struct Change {
    pub division: Vec<String>,
    pub placement: Vec<String>,
}

impl Choice {
    pub fn change(self, table: &std::sync::Arc<Table>, partitions: usize) -> Change {
        let schema = &*table.schema;
        let name = |position: usize| quote_name(&schema.columns[position].name);
        let division = match self {
            Self::Keep => return Change::default(),
            // A task's scan reads one partition, so only an undivided copy serves every task.
            Self::Duplicate if schema.scheme.len() > 1 => {
                let key = schema
                    .scheme
                    .columns
                    .iter()
                    .map(|&position| name(position))
                    .join(", ");
                vec![alter(
                    schema,
                    &format!("PARTITION BY KEY({key}) PARTITIONS 1"),
                )]
            }
            Self::Duplicate => Vec::new(),
            Self::Hash(position) if is_hashed_by(schema, position, partitions) => Vec::new(),
            Self::Hash(position) => {
                let method = if schema.columns[position].ty.is_integer() {
                    "HASH"
                } else {
                    "KEY"
                };
                repartition(
                    schema,
                    position,
                    &format!("{method}({}) PARTITIONS {partitions}", name(position)),
                )
            }
            Self::Range(position) => {
                let limits = quantiles(table, position, partitions)
                    .into_iter()
                    .chain(["MAXVALUE".into()]);
                let mut parts = limits
                    .enumerate()
                    .map(|(at, limit)| format!("\n  PARTITION p{at} VALUES LESS THAN ({limit})"));
                repartition(
                    schema,
                    position,
                    &format!("RANGE COLUMNS({}) ({})", name(position), parts.join(",")),
                )
            }
        };
        let scope = if self == Self::Duplicate {
            "DUPLICATE_SCOPE = 'cluster'"
        } else {
            "DUPLICATE_SCOPE = 'none'"
        };
        let placement =
            (schema.duplicate != (self == Self::Duplicate)).then(|| alter(schema, scope));
        Change {
            division,
            placement: placement.into_iter().collect(),
        }
    }
}

fn alter(schema: &TableSchema, action: &str) -> String {
    format!(
        "ALTER TABLE {}.{} {action}",
        quote_name(&schema.database),
        quote_name(&schema.name)
    )
}

fn is_hashed_by(schema: &TableSchema, position: usize, partitions: usize) -> bool {
    let method = if schema.columns[position].ty.is_integer() {
        PartitionMethod::Hash
    } else {
        PartitionMethod::Key
    };
    let plain = schema
        .scheme
        .first_level
        .iter()
        .any(|rule| rule.method == method && rule.keys[0].as_column().is_some());
    plain
        && schema.scheme.second_level.is_empty()
        && schema.scheme.columns == [position]
        && schema.scheme.len() == partitions
}

/// The primary key and every LOCAL unique key must hold the partition key. A primary key that lacks
/// it is widened, and what any such key enforced is kept by a GLOBAL index.
fn repartition(schema: &TableSchema, position: usize, clause: &str) -> Vec<String> {
    let lacks = |index: &&Index| {
        !index
            .columns
            .iter()
            .any(|key| key.position == position && key.prefix.is_none())
    };
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for index in schema
        .unique_keys()
        .filter(lacks)
        .filter(|index| index.kind == KeyKind::Primary || !index.global)
    {
        let columns = index
            .columns
            .iter()
            .map(|key| key_text(schema, key))
            .join(", ");
        let name = if index.kind == KeyKind::Primary {
            let added = quote_name(&schema.columns[position].name);
            before.push(format!(
                "DROP PRIMARY KEY, ADD PRIMARY KEY ({columns}, {added})"
            ));
            unused_index_name(schema)
        } else {
            before.push(format!("DROP INDEX {}", quote_name(&index.name)));
            index.name.clone()
        };
        after.push(format!(
            "ADD UNIQUE INDEX {} ({columns}) GLOBAL",
            quote_name(&name)
        ));
    }
    let actions = before
        .into_iter()
        .chain([format!("PARTITION BY {clause}")])
        .chain(after);
    actions.map(|action| alter(schema, &action)).collect()
}

fn key_text(schema: &TableSchema, key: &KeyColumn) -> String {
    let prefix = key
        .prefix
        .map(|length| format!("({length})"))
        .unwrap_or_default();
    quote_name(&schema.columns[key.position].name) + &prefix
}

fn unused_index_name(schema: &TableSchema) -> String {
    let mut name = String::from("uk_former_primary");
    while schema
        .indexes
        .iter()
        .any(|index| same_name(&index.name, &name))
    {
        name.push('_');
    }
    name
}

/// The values, as SQL, that cut a sample of the column into `parts` equal shares.
fn quantiles(table: &std::sync::Arc<Table>, position: usize, parts: usize) -> Vec<String> {
    let statistics = table.statistics();
    let Some(sample) = statistics.sample() else {
        return Vec::new();
    };
    let (values, ty) = (
        &*sample.columns[position],
        table.schema.columns[position].ty,
    );
    let order = sort_order(
        &[SortColumn {
            values: values.clone(),
            collation: ty.collation(),
            descending: false,
        }],
        sample.rows,
    );
    let cuts = (1..parts).map(|part| values.value(order[part * sample.rows / parts] as usize));
    cuts.filter(|value| !value.is_null())
        .dedup()
        .map(|value| value.to_sql(ty))
        .collect()
}
