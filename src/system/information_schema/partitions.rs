//! `information_schema.partitions`, which describes how each table is partitioned.

use super::CATALOG_NAME;
use crate::catalog::{PartitionRule, Table};
use crate::system::SystemState;
use crate::system::table::{Null, SystemTable, TableRows, datetime, number, text};

/// Has a row for each physical partition. A table that is not partitioned has one row, in which the
/// columns about partitioning are NULL.
pub const PARTITIONS: SystemTable = SystemTable {
    name: "partitions",
    columns: &[
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("PARTITION_NAME"),
        text("SUBPARTITION_NAME"),
        number("PARTITION_ORDINAL_POSITION"),
        number("SUBPARTITION_ORDINAL_POSITION"),
        text("PARTITION_METHOD"),
        text("SUBPARTITION_METHOD"),
        text("PARTITION_EXPRESSION"),
        text("SUBPARTITION_EXPRESSION"),
        text("PARTITION_DESCRIPTION"),
        text("SUBPARTITION_DESCRIPTION"),
        number("TABLE_ROWS"),
        number("AVG_ROW_LENGTH"),
        number("DATA_LENGTH"),
        number("MAX_DATA_LENGTH"),
        number("INDEX_LENGTH"),
        number("DATA_FREE"),
        datetime("CREATE_TIME"),
        datetime("UPDATE_TIME"),
        datetime("CHECK_TIME"),
        number("CHECKSUM"),
        text("PARTITION_COMMENT"),
        text("NODEGROUP"),
        text("TABLESPACE_NAME"),
        text("SECONDARY_LOAD"),
    ],
    fill: fill_partitions,
};

fn fill_partitions(state: &SystemState, rows: &mut TableRows) {
    for table in state.catalog().tables() {
        for partition in 0..table.schema.scheme.names.len() {
            add_partition(table, partition, rows);
        }
    }
}

fn add_partition(table: &Table, partition: usize, rows: &mut TableRows) {
    let schema = &table.schema;
    let row_count = table.partitions[partition].rows();
    let bytes = table.partition_bytes(partition);

    // A global index has no share in any one of its table's partitions.
    let local_indexes = table.indexes.iter().filter(|index| !index.layout.is_global);
    let index_bytes: usize = local_indexes
        .map(|index| index.entries.partition_bytes(partition))
        .sum();

    // Find the rule of each level of partitioning, and the partition's position within it.
    let scheme = &schema.scheme;
    let (part, subpart) = scheme.level_positions(partition);
    let first: Option<&PartitionRule> = scheme.first_level.as_ref();
    let second: Option<&PartitionRule> = scheme.second_level.get(part).map(AsRef::as_ref);

    rows.add(&[
        &CATALOG_NAME,
        &schema.database,
        &schema.name,
        &first.map(|rule| rule.parts[part].name.as_str()),
        &subpart
            .is_some()
            .then_some(scheme.names[partition].as_str()),
        &first.is_some().then_some(part + 1),
        &subpart.map(|subpart| subpart + 1),
        &first.map(method),
        &second.map(method),
        &first.map(expression),
        &second.map(expression),
        &first.and_then(|rule| description(rule, part)),
        &second.and_then(|rule| description(rule, subpart?)),
        &row_count,
        &(bytes / row_count.max(1)),
        &bytes,
        &Null, // MAX_DATA_LENGTH
        &index_bytes,
        &Null, // DATA_FREE
        &Null, // CREATE_TIME
        &Null, // UPDATE_TIME
        &Null, // CHECK_TIME
        &Null, // CHECKSUM
        &Null, // PARTITION_COMMENT
        &Null, // NODEGROUP
        &Null, // TABLESPACE_NAME
        &Null, // SECONDARY_LOAD
    ]);
}

fn method(rule: &PartitionRule) -> String {
    rule.method.name().to_uppercase()
}

fn expression(rule: &PartitionRule) -> String {
    rule.keys_sql.replace('`', "")
}

/// Returns the bound or the list of values of one of a rule's parts, if it has either.
fn description(rule: &PartitionRule, part: usize) -> Option<String> {
    rule.values_text(&rule.parts[part])
}
