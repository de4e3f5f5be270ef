//! The tables of `information_schema` that describe indexes and constraints.

use super::CATALOG_NAME;
use crate::catalog::{Index, KeyKind, Relation, TableSchema};
use crate::system::SystemState;
use crate::system::table::{Null, SystemTable, TableRows, number, text};

/// Has a row for each column of each index. SHOW INDEX reads it.
pub const STATISTICS: SystemTable = SystemTable {
    name: "statistics",
    columns: &[
        text("TABLE_CATALOG"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        number("NON_UNIQUE"),
        text("INDEX_SCHEMA"),
        text("INDEX_NAME"),
        number("SEQ_IN_INDEX"),
        text("COLUMN_NAME"),
        text("COLLATION"),
        number("CARDINALITY"),
        number("SUB_PART"),
        text("PACKED"),
        text("NULLABLE"),
        text("INDEX_TYPE"),
        text("COMMENT"),
        text("INDEX_COMMENT"),
        text("IS_VISIBLE"),
        text("EXPRESSION"),
    ],
    fill: fill_statistics,
};

fn fill_statistics(state: &SystemState, rows: &mut TableRows) {
    for named in state.wanted_relations() {
        let Relation::Table(table) = named.relation else {
            continue;
        };
        for index in &table.schema.indexes {
            add_index(&table.schema, index, rows);
        }
    }
}

fn add_index(schema: &TableSchema, index: &Index, rows: &mut TableRows) {
    let non_unique = usize::from(index.kind == KeyKind::NonUnique);
    for (ordinal, part) in (1_usize..).zip(&index.columns) {
        let column = &schema.columns[part.position];
        rows.add(&[
            &CATALOG_NAME,
            &schema.database,
            &schema.name,
            &non_unique,
            &schema.database,
            &index.name,
            &ordinal,
            &column.name,
            &"A",  // COLLATION, which here means the order: ascending
            &Null, // CARDINALITY
            &part.prefix,
            &Null, // PACKED
            &if column.nullable { "YES" } else { "" },
            &"BTREE",
            &"VALID", // COMMENT
            &"",      // INDEX_COMMENT
            &if index.visible { "YES" } else { "NO" },
            &Null, // EXPRESSION
        ]);
    }
}

/// Has a row for each column of each primary, unique or foreign key.
pub const KEY_COLUMN_USAGE: SystemTable = SystemTable {
    name: "key_column_usage",
    columns: &[
        text("CONSTRAINT_SCHEMA"),
        text("CONSTRAINT_NAME"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("COLUMN_NAME"),
        number("ORDINAL_POSITION"),
        text("REFERENCED_TABLE_NAME"),
        text("REFERENCED_COLUMN_NAME"),
        text("REFERENCED_TABLE_SCHEMA"),
        number("POSITION_IN_UNIQUE_CONSTRAINT"),
        text("CONSTRAINT_CATALOG"),
        text("TABLE_CATALOG"),
    ],
    fill: fill_key_column_usage,
};

fn fill_key_column_usage(state: &SystemState, rows: &mut TableRows) {
    for table in state.catalog().tables() {
        let schema = &table.schema;
        for index in schema.unique_keys() {
            for (ordinal, part) in (1_usize..).zip(&index.columns) {
                rows.add(&[
                    &schema.database,
                    &index.name,
                    &schema.database,
                    &schema.name,
                    &schema.columns[part.position].name,
                    &ordinal,
                    &Null,
                    &Null,
                    &Null,
                    &Null,
                    &CATALOG_NAME,
                    &CATALOG_NAME,
                ]);
            }
        }
        for key in &schema.foreign_keys {
            let pairs = key.columns.iter().zip(&key.parent_columns);
            for (ordinal, (&position, parent_column)) in (1_usize..).zip(pairs) {
                rows.add(&[
                    &schema.database,
                    &key.name,
                    &schema.database,
                    &schema.name,
                    &schema.columns[position].name,
                    &ordinal,
                    &key.parent.name,
                    parent_column,
                    &key.parent.database,
                    &ordinal,
                    &CATALOG_NAME,
                    &CATALOG_NAME,
                ]);
            }
        }
    }
}

/// Has a row for each foreign key.
pub const REFERENTIAL_CONSTRAINTS: SystemTable = SystemTable {
    name: "referential_constraints",
    columns: &[
        text("CONSTRAINT_CATALOG"),
        text("CONSTRAINT_SCHEMA"),
        text("CONSTRAINT_NAME"),
        text("UNIQUE_CONSTRAINT_CATALOG"),
        text("UNIQUE_CONSTRAINT_SCHEMA"),
        text("UNIQUE_CONSTRAINT_NAME"),
        text("MATCH_OPTION"),
        text("UPDATE_RULE"),
        text("DELETE_RULE"),
        text("TABLE_NAME"),
        text("REFERENCED_TABLE_NAME"),
    ],
    fill: fill_referential_constraints,
};

fn fill_referential_constraints(state: &SystemState, rows: &mut TableRows) {
    let catalog = state.catalog();
    for table in catalog.tables() {
        for key in &table.schema.foreign_keys {
            let parent = catalog.table(&key.parent.database, &key.parent.name).ok();
            let parent_index = parent.and_then(|parent| {
                let positions = parent.schema.column_positions(&key.parent_columns)?;
                parent.schema.index_on(&positions)
            });
            rows.add(&[
                &CATALOG_NAME,
                &table.schema.database,
                &key.name,
                &CATALOG_NAME,
                &key.parent.database,
                &parent_index.map(|index| index.name.as_str()),
                &"NONE",
                &key.on_update.name(),
                &key.on_delete.name(),
                &table.schema.name,
                &key.parent.name,
            ]);
        }
    }
}

/// Has a row for each primary key, unique key, foreign key and CHECK constraint.
pub const TABLE_CONSTRAINTS: SystemTable = SystemTable {
    name: "table_constraints",
    columns: &[
        text("CONSTRAINT_SCHEMA"),
        text("CONSTRAINT_NAME"),
        text("TABLE_SCHEMA"),
        text("TABLE_NAME"),
        text("CONSTRAINT_TYPE"),
        text("ENFORCED"),
        text("CONSTRAINT_CATALOG"),
    ],
    fill: fill_table_constraints,
};

fn fill_table_constraints(state: &SystemState, rows: &mut TableRows) {
    for table in state.catalog().tables() {
        let schema = &table.schema;
        for index in schema.unique_keys() {
            let is_primary = index.kind == KeyKind::Primary;
            let kind = if is_primary { "PRIMARY KEY" } else { "UNIQUE" };
            add_constraint(schema, &index.name, kind, rows);
        }
        for key in &schema.foreign_keys {
            add_constraint(schema, &key.name, "FOREIGN KEY", rows);
        }
        for check in &schema.checks {
            add_constraint(schema, &check.name, "CHECK", rows);
        }
    }
}

fn add_constraint(schema: &TableSchema, name: &str, kind: &str, rows: &mut TableRows) {
    let database = &schema.database;
    rows.add(&[
        database,
        &name,
        database,
        &schema.name,
        &kind,
        &"YES",
        &CATALOG_NAME,
    ]);
}

/// Has a row for each CHECK constraint.
pub const CHECK_CONSTRAINTS: SystemTable = SystemTable {
    name: "check_constraints",
    columns: &[
        text("CONSTRAINT_CATALOG"),
        text("CONSTRAINT_SCHEMA"),
        text("CONSTRAINT_NAME"),
        text("CHECK_CLAUSE"),
    ],
    fill: fill_check_constraints,
};

fn fill_check_constraints(state: &SystemState, rows: &mut TableRows) {
    for table in state.catalog().tables() {
        for check in &table.schema.checks {
            let clause = format!("({})", check.condition);
            rows.add(&[&CATALOG_NAME, &table.schema.database, &check.name, &clause]);
        }
    }
}
