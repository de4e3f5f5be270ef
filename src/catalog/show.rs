//! Definitions as SQL that both shoal and OceanBase read back. It is also their stored form.

use itertools::Itertools;

use super::{Bound, Column, Index, KeyKind, Namespace, Part, Rule, Schema, Scheme, Table, View};
use crate::types::{Collation, Type, Value, quote, quote_name};

impl Table {
    pub fn create_statement(&self) -> String {
        let schema = &self.schema;
        let columns = schema
            .columns
            .iter()
            .map(|column| column.definition(schema.collation));
        let indexes = schema.indexes.iter().map(|index| index.definition(schema));
        let checks = schema.checks.iter().map(|check| {
            format!(
                "CONSTRAINT {} CHECK ({})",
                quote_name(&check.name),
                check.condition
            )
        });
        let counts = schema.columns.iter().any(|column| column.auto_increment);
        let options = [
            counts.then(|| format!("AUTO_INCREMENT = {}", self.next_auto_increment)),
            Some(format!("DEFAULT CHARSET = {}", schema.collation.charset())),
            (schema.collation == Collation::Bin)
                .then(|| format!("COLLATE = {}", schema.collation.name())),
            schema
                .table_group
                .as_ref()
                .map(|group| format!("TABLEGROUP = {}", quote(group))),
            schema
                .duplicate
                .then(|| "DUPLICATE_SCOPE = 'cluster'".into()),
            (!schema.comment.is_empty()).then(|| format!("COMMENT = {}", quote(&schema.comment))),
        ];
        format!(
            "CREATE TABLE {} (\n  {}\n) {}{}",
            quote_name(&schema.name),
            columns.chain(indexes).chain(checks).join(",\n  "),
            options.iter().flatten().join(" "),
            schema
                .scheme
                .clause()
                .map(|clause| format!("\n {clause}"))
                .unwrap_or_default(),
        )
    }
}

impl Namespace {
    pub fn create_statement(&self, name: &str) -> String {
        let collate = if self.collation == Collation::Bin {
            " COLLATE = utf8mb4_bin"
        } else {
            ""
        };
        format!(
            "CREATE DATABASE {} DEFAULT CHARACTER SET = {}{collate}",
            quote_name(name),
            self.collation.charset()
        )
    }
}

impl View {
    pub fn create_statement(&self, name: &str) -> String {
        let columns = self
            .columns
            .iter()
            .map(|column| quote_name(column))
            .join(", ");
        format!(
            "CREATE VIEW {} ({columns}) AS {}",
            quote_name(name),
            self.query
        )
    }
}

impl Column {
    /// The type as DESCRIBE shows it.
    pub fn type_text(&self) -> String {
        let plain = self.ty.to_string();
        let name = plain.trim_end_matches(" unsigned");
        let sized = match (self.ty, self.width) {
            (Type::Int { .. }, _) => format!("{name}({})", self.display_width()),
            (
                Type::Float {
                    scale: Some(scale), ..
                },
                Some(width),
            ) => format!("{name}({width},{scale})"),
            (Type::Year, _) => "year(4)".into(),
            _ => name.into(),
        };
        let unsigned = self.unsigned || matches!(self.ty, Type::Int { unsigned: true, .. });
        format!(
            "{sized}{}{}",
            if unsigned { " unsigned" } else { "" },
            if self.zerofill { " zerofill" } else { "" }
        )
    }

    /// The characters that ZEROFILL pads a number to.
    pub fn display_width(&self) -> u8 {
        self.width.unwrap_or(match self.ty {
            Type::Decimal {
                precision, scale, ..
            } => precision + u8::from(scale > 0),
            ty => ty.whole_digits() + u8::from(!ty.is_unsigned()),
        })
    }

    pub fn on_update_text(&self) -> Option<String> {
        let digits = Some(self.ty.scale())
            .filter(|&digits| digits > 0)
            .map(|digits| format!("({digits})"));
        self.touched_on_update
            .then(|| format!("ON UPDATE CURRENT_TIMESTAMP{}", digits.unwrap_or_default()))
    }

    fn definition(&self, table_collation: Collation) -> String {
        let collation = self.ty.collation();
        let collated =
            self.ty.is_string() && self.ty != Type::Json && collation != Collation::Binary;
        let implied_null = self.nullable && self.generated.is_none() && !self.auto_increment;
        let parts = [
            Some(format!("{} {}", quote_name(&self.name), self.type_text())),
            (collated && collation != table_collation)
                .then(|| format!("CHARACTER SET utf8mb4 COLLATE {}", collation.name())),
            self.generated.as_ref().map(|(value, stored)| {
                format!(
                    "GENERATED ALWAYS AS ({value}) {}",
                    if *stored { "STORED" } else { "VIRTUAL" }
                )
            }),
            (!self.nullable).then(|| "NOT NULL".into()),
            (implied_null && matches!(self.ty, Type::Timestamp(_))).then(|| "NULL".into()),
            self.default
                .as_deref()
                .or(implied_null.then_some("NULL"))
                .map(|value| format!("DEFAULT {value}")),
            self.on_update_text(),
            self.auto_increment.then(|| "AUTO_INCREMENT".into()),
            (!self.comment.is_empty()).then(|| format!("COMMENT {}", quote(&self.comment))),
        ];
        parts.iter().flatten().join(" ")
    }
}

impl Index {
    fn definition(&self, schema: &Schema) -> String {
        let columns = self.columns.iter().map(|column| {
            let prefix = column
                .prefix
                .map(|length| format!("({length})"))
                .unwrap_or_default();
            quote_name(&schema.columns[column.position].name) + &prefix
        });
        let (name, columns) = (quote_name(&self.name), columns.format(", "));
        let scope = if self.global { "GLOBAL" } else { "LOCAL" };
        match self.kind {
            KeyKind::Primary => format!("PRIMARY KEY ({columns})"),
            KeyKind::Unique => format!("UNIQUE KEY {name} ({columns}) {scope}"),
            KeyKind::Plain => format!("KEY {name} ({columns}) {scope}"),
        }
    }
}

impl Scheme {
    /// The whole PARTITION BY clause.
    pub fn clause(&self) -> Option<String> {
        let first = self.first.as_ref()?;
        let subparts = |rule: &Rule| {
            format!(
                " (\n{})",
                rule.parts
                    .iter()
                    .map(|part| rule.part_text("subpartition", part))
                    .join(",\n")
            )
        };
        let mut clause = format!("partition by {}", first.heading());
        if let Some(second) = self.second.first() {
            clause += &format!(" subpartition by {}", second.heading());
            if self.templated {
                clause += &format!(" subpartition template{}", subparts(second));
            }
        }
        let mut parts = first.parts.iter().enumerate().map(|(at, part)| {
            let own = self
                .second
                .get(at)
                .filter(|_| !self.templated)
                .map(|rule| subparts(rule));
            first.part_text("partition", part) + &own.unwrap_or_default()
        });
        Some(format!("{clause}\n({})", parts.join(",\n")))
    }
}

impl Rule {
    /// `hash(id)`.
    pub fn heading(&self) -> String {
        format!("{}({})", self.method.name(), self.text)
    }

    /// A part's bound or list.
    pub fn values_text(&self, part: &Part) -> Option<String> {
        let row = |values: &mut dyn Iterator<Item = Option<&Value>>| {
            values
                .zip(&self.keys)
                .map(|(value, key)| value.map_or("MAXVALUE".into(), |value| value.sql(key.ty)))
                .join(",")
        };
        let listed = |values: &Vec<Value>| match row(&mut values.iter().map(Some)) {
            text if values.len() > 1 => format!("({text})"),
            text => text,
        };
        match &part.bound {
            Bound::Hashed => None,
            Bound::Below(bound) => Some(row(&mut bound.iter().map(Option::as_ref))),
            Bound::Listed(rows) => Some(rows.iter().map(listed).join(",")),
            Bound::Default => Some("DEFAULT".into()),
        }
    }

    fn part_text(&self, word: &str, part: &Part) -> String {
        let relation = if self.method.is_range() {
            "less than"
        } else {
            "in"
        };
        let values = self
            .values_text(part)
            .map(|values| format!(" values {relation} ({values})"));
        format!(
            "{word} {}{}",
            quote_name(&part.name),
            values.unwrap_or_default()
        )
    }
}
