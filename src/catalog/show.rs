//! Writes definitions as SQL that both shoal and OceanBase can read back.
//!
//! SHOW CREATE prints this text, and the database file stores a table's definition as the same
//! text. So whatever a table's statement leaves out is lost when the database is reopened.

use itertools::Itertools;

use super::{
    DeclaredPartition, ForeignKey, Generation, Index, KeyKind, Namespace, PartitionBound,
    PartitionRule, PartitionScheme, ReferentialAction, Table, TableColumn, TableSchema, View,
};
use crate::types::{Collation, Type, Value, quote, quote_name};

/// A way to write the PARTITION BY clause of a table or an index, if it has one.
type PartitionSpelling = fn(&PartitionScheme) -> Option<String>;

impl Namespace {
    /// Writes the CREATE DATABASE statement for this database, which is called `name`.
    pub fn create_statement(&self, name: &str) -> String {
        let name = quote_name(name);
        let charset = self.collation.charset();
        let mut statement = format!("CREATE DATABASE {name} DEFAULT CHARACTER SET = {charset}");
        if !self.collation.is_default() {
            statement += &format!(" COLLATE = {}", self.collation.name());
        }
        statement
    }
}

impl View {
    /// Writes the CREATE VIEW statement for this view, which is called `name`.
    pub fn create_statement(&self, name: &str) -> String {
        let name = quote_name(name);
        let mut columns = self.columns.iter().map(|column| quote_name(column));
        let columns = columns.join(", ");
        format!("CREATE VIEW {name} ({columns}) AS {}", self.query)
    }
}

impl Table {
    /// Writes the CREATE TABLE statement for this table.
    pub fn create_statement(&self) -> String {
        self.create_statement_with(PartitionScheme::partition_by_clause)
    }

    /// Writes the same, with the caller's spelling of partitions.
    pub fn create_statement_with(&self, spelling: PartitionSpelling) -> String {
        self.write_statement(spelling, |index| index.definition(&self.schema, spelling))
    }

    /// Writes the same for the server's clients. Some parse it, as SQLAlchemy does, and would overlook
    /// an index whose line is not in MySQL's form.
    pub fn create_statement_for_clients(&self) -> String {
        self.write_statement(PartitionScheme::partition_by_clause, |index| {
            index.definition_for_clients(&self.schema)
        })
    }

    fn write_statement(
        &self,
        spelling: PartitionSpelling,
        write_index: impl Fn(&Index) -> String,
    ) -> String {
        let name = quote_name(&self.schema.name);
        let elements = table_elements(&self.schema, write_index).join(",\n  ");
        let options = self.table_options().join(" ");
        let mut statement = format!("CREATE TABLE {name} (\n  {elements}\n) {options}");
        if let Some(partitioning) = spelling(&self.schema.scheme) {
            statement += "\n ";
            statement += &partitioning;
        }
        statement
    }

    /// Writes the options that follow the closing parenthesis of CREATE TABLE.
    fn table_options(&self) -> Vec<String> {
        let schema = &self.schema;
        let mut options = Vec::new();
        if schema.columns.iter().any(|column| column.auto_increment) {
            options.push(format!("AUTO_INCREMENT = {}", self.next_auto_increment));
        }
        options.push(format!("DEFAULT CHARSET = {}", schema.collation.charset()));
        if !schema.collation.is_default() {
            options.push(format!("COLLATE = {}", schema.collation.name()));
        }
        if let Some(table_group) = &schema.table_group {
            options.push(format!("TABLEGROUP = {}", quote(table_group)));
        }
        if schema.duplicate {
            options.push("DUPLICATE_SCOPE = 'cluster'".into());
        }
        if !schema.comment.is_empty() {
            options.push(format!("COMMENT = {}", quote(&schema.comment)));
        }
        options
    }
}

/// Writes the items between the parentheses of CREATE TABLE: columns, indexes and then constraints.
fn table_elements(schema: &TableSchema, write_index: impl Fn(&Index) -> String) -> Vec<String> {
    let mut elements = Vec::new();
    for column in &schema.columns {
        elements.push(column.definition(schema.collation));
    }
    for index in &schema.indexes {
        elements.push(write_index(index));
    }
    for key in &schema.foreign_keys {
        elements.push(key.definition(schema));
    }
    for check in &schema.checks {
        let name = quote_name(&check.name);
        elements.push(format!("CONSTRAINT {name} CHECK ({})", check.condition));
    }
    elements
}

impl TableColumn {
    /// Writes the column's type as DESCRIBE shows it, such as `int(10) unsigned`.
    pub fn type_text(&self) -> String {
        if let Some(spatial) = self.spatial {
            return spatial.name().into();
        }

        // The width goes between the type's name and UNSIGNED, so that word is put back later.
        let full_name = self.ty.to_string();
        let name = full_name.trim_end_matches(" unsigned");
        let mut text = match self.ty {
            Type::Int { .. } => format!("{name}({})", self.display_width()),
            Type::Float { scale, .. } => match (self.width, scale) {
                (Some(width), Some(scale)) => format!("{name}({width},{scale})"),
                _ => name.into(),
            },
            Type::Year => "year(4)".into(),
            _ => name.into(),
        };

        if self.unsigned || matches!(self.ty, Type::Int { unsigned: true, .. }) {
            text += " unsigned";
        }
        if self.zerofill {
            text += " zerofill";
        }
        text
    }

    /// Returns the number of characters that ZEROFILL pads a number to. Unless the column declares
    /// a width, that is the type's digits, and a decimal's point or another type's sign.
    pub fn display_width(&self) -> u8 {
        if let Some(width) = self.width {
            return width;
        }
        match self.ty {
            Type::Decimal {
                precision, scale, ..
            } => precision + u8::from(scale > 0),
            ty => ty.whole_digits() + u8::from(!ty.is_unsigned()),
        }
    }

    /// Writes the column's ON UPDATE clause, if it has one.
    pub fn on_update_text(&self) -> Option<String> {
        if !self.on_update_current_timestamp {
            return None;
        }
        Some(match self.ty.scale() {
            0 => "ON UPDATE CURRENT_TIMESTAMP".into(),
            digits => format!("ON UPDATE CURRENT_TIMESTAMP({digits})"),
        })
    }

    /// Writes the column's line of CREATE TABLE.
    pub fn definition(&self, table_collation: Collation) -> String {
        let mut clauses = vec![quote_name(&self.name), self.type_text()];

        // JSON and binary types imply their collation. Others state one that is not the table's.
        let collation = self.ty.collation();
        let is_character_type =
            self.ty.is_string() && self.ty != Type::Json && collation != Collation::Binary;
        if is_character_type && collation != table_collation {
            let name = collation.name();
            clauses.push(format!("CHARACTER SET utf8mb4 COLLATE {name}"));
        }
        if let Some(Generation { sql, is_stored }) = &self.generated {
            let storage = if *is_stored { "STORED" } else { "VIRTUAL" };
            clauses.push(format!("GENERATED ALWAYS AS ({sql}) {storage}"));
        }

        // An ordinary nullable column defaults to NULL. Only a TIMESTAMP says that it is nullable.
        let may_default_to_null = self.nullable && self.generated.is_none() && !self.auto_increment;
        if !self.nullable {
            clauses.push("NOT NULL".into());
        } else if may_default_to_null && matches!(self.ty, Type::Timestamp(_)) {
            clauses.push("NULL".into());
        }
        if let Some(default) = &self.default {
            clauses.push(format!("DEFAULT {default}"));
        } else if may_default_to_null {
            clauses.push("DEFAULT NULL".into());
        }

        // The remaining attributes do not depend on each other.
        if let Some(srid) = self.spatial.and_then(|spatial| spatial.srid) {
            clauses.push(format!("/*!80003 SRID {srid} */"));
        }
        if let Some(on_update) = self.on_update_text() {
            clauses.push(on_update);
        }
        if self.auto_increment {
            clauses.push("AUTO_INCREMENT".into());
        }
        if !self.comment.is_empty() {
            clauses.push(format!("COMMENT {}", quote(&self.comment)));
        }
        clauses.join(" ")
    }
}

impl Index {
    /// Writes the index's line of CREATE TABLE.
    pub fn definition(&self, schema: &TableSchema, spelling: PartitionSpelling) -> String {
        let mut clauses = vec![self.heading(schema)];
        clauses.extend(self.options(schema, spelling));
        clauses.join(" ")
    }

    /// Writes the same on one line, without LOCAL, which is the default. Any other options are in a
    /// version comment, which servers run and clients' parsers skip.
    fn definition_for_clients(&self, schema: &TableSchema) -> String {
        let mut options = self.options(schema, PartitionScheme::partition_by_clause);
        options.retain(|option| option != "LOCAL");
        let heading = self.heading(schema);
        if options.is_empty() {
            return heading;
        }
        let options = options.join(" ").replace('\n', " ");
        format!("{heading} /*!50100 {options} */")
    }

    /// Writes the index's kind, name and columns.
    fn heading(&self, schema: &TableSchema) -> String {
        let mut columns = self.columns.iter().map(|column| {
            let name = quote_name(&schema.columns[column.position].name);
            match column.prefix {
                Some(length) => format!("{name}({length})"),
                None => name,
            }
        });
        let columns = columns.join(", ");
        let name = quote_name(&self.name);
        match self.kind {
            KeyKind::Primary => format!("PRIMARY KEY ({columns})"),
            KeyKind::Unique => format!("UNIQUE KEY {name} ({columns})"),
            KeyKind::NonUnique => format!("KEY {name} ({columns})"),
        }
    }

    fn options(&self, schema: &TableSchema, spelling: PartitionSpelling) -> Vec<String> {
        let mut clauses = Vec::new();
        if self.kind == KeyKind::Primary {
            return clauses;
        }

        // OceanBase reads no option after the partitioning.
        if !self.storing.is_empty() {
            clauses.push(format!("STORING ({})", column_list(schema, &self.storing)));
        }
        clauses.push(if self.global { "GLOBAL" } else { "LOCAL" }.into());
        if !self.visible {
            clauses.push("INVISIBLE".into());
        }
        clauses.extend(self.scheme.as_deref().and_then(spelling));
        clauses
    }
}

impl ForeignKey {
    /// Writes the key's line of CREATE TABLE. The parent's database is named only if it is not the
    /// child's, so that the two tables can be loaded into a database of another name.
    pub fn definition(&self, child: &TableSchema) -> String {
        if self.parent.database != child.database {
            return self.qualified_definition(child);
        }
        self.definition_with(child, &quote_name(&self.parent.name))
    }

    /// Writes the same with the parent's database, so that no current database can change its meaning.
    pub fn qualified_definition(&self, child: &TableSchema) -> String {
        let database = quote_name(&self.parent.database);
        self.definition_with(
            child,
            &format!("{database}.{}", quote_name(&self.parent.name)),
        )
    }

    fn definition_with(&self, child: &TableSchema, parent: &str) -> String {
        let mut text = format!(
            "CONSTRAINT {} FOREIGN KEY ({}) REFERENCES {parent} ({})",
            quote_name(&self.name),
            column_list(child, &self.columns),
            self.parent_columns
                .iter()
                .map(|name| quote_name(name))
                .join(", ")
        );
        for (event, action) in [("DELETE", self.on_delete), ("UPDATE", self.on_update)] {
            if action != ReferentialAction::Restrict {
                text += &format!(" ON {event} {}", action.name());
            }
        }
        text
    }
}

fn column_list(schema: &TableSchema, positions: &[usize]) -> String {
    let name_at = |&position: &usize| quote_name(&schema.columns[position].name);
    positions.iter().map(name_at).join(", ")
}

impl PartitionScheme {
    /// Writes the whole PARTITION BY clause, if the table is partitioned.
    pub fn partition_by_clause(&self) -> Option<String> {
        // The head names both levels, and has the template if there is one.
        let first = self.first_level.as_ref()?;
        let mut head = format!("partition by {}", first.heading());
        if let Some(second) = self.second_level.first() {
            head += &format!(" subpartition by {}", second.heading());
            if self.templated {
                head += &format!(" subpartition template {}", second.subpartition_list());
            }
        }

        // Without a template, each partition lists its own subpartitions.
        let mut partitions = Vec::new();
        for (position, part) in first.parts.iter().enumerate() {
            let mut text = first.part_definition("partition", part);
            if !self.templated
                && let Some(second) = self.second_level.get(position)
            {
                text += &format!(" {}", second.subpartition_list());
            }
            partitions.push(text);
        }
        Some(format!("{head}\n({})", partitions.join(",\n")))
    }
}

impl PartitionRule {
    /// Writes the method and the keys, such as `hash(id)`.
    pub fn heading(&self) -> String {
        format!("{}({})", self.method.name(), self.keys_sql)
    }

    /// Writes what is between the parentheses of a part's VALUES clause. A HASH or KEY part has
    /// none.
    pub fn values_text(&self, part: &DeclaredPartition) -> Option<String> {
        match &part.bound {
            PartitionBound::Hashed => None,
            PartitionBound::LessThan(limits) => {
                Some(self.row_text(limits.iter().map(Option::as_ref)))
            }
            PartitionBound::Listed(rows) => {
                Some(rows.iter().map(|row| self.list_item_text(row)).join(","))
            }
            PartitionBound::Default => Some("DEFAULT".into()),
        }
    }

    /// Writes one row of a `VALUES IN` list, in parentheses if it has several values.
    fn list_item_text(&self, row: &[Value]) -> String {
        let text = self.row_text(row.iter().map(Some));
        if row.len() > 1 {
            format!("({text})")
        } else {
            text
        }
    }

    /// Writes one value for each key, between commas. `None` stands for MAXVALUE.
    fn row_text<'a>(&self, values: impl Iterator<Item = Option<&'a Value>>) -> String {
        let mut texts = values.zip(&self.keys).map(|(value, key)| match value {
            Some(value) => value.to_sql(key.ty),
            None => "MAXVALUE".into(),
        });
        texts.join(",")
    }

    /// Writes the parts of a second-level rule, in parentheses.
    fn subpartition_list(&self) -> String {
        let definition = |part| self.part_definition("subpartition", part);
        format!("(\n{})", self.parts.iter().map(definition).join(",\n"))
    }

    /// Writes one part's definition. `keyword` is `partition` or `subpartition`.
    fn part_definition(&self, keyword: &str, part: &DeclaredPartition) -> String {
        let name = quote_name(&part.name);
        match self.values_text(part) {
            None => format!("{keyword} {name}"),
            Some(values) if self.method.is_range() => {
                format!("{keyword} {name} values less than ({values})")
            }
            Some(values) => format!("{keyword} {name} values in ({values})"),
        }
    }
}
