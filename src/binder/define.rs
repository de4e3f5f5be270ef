//! Checks a table's definition, and makes its schema.

use std::sync::Arc;

use super::{Binder, Context, RowScope};
use crate::catalog::{Check, Column, Index, KeyKind, Schema, Scheme};
use crate::error::{Error, Result, bail, error};
use crate::expr::{CastMode, Expr, convert};
use crate::parser::{ColumnDefinition, KeyDefinition, TableDefinition};
use crate::storage::KeyColumn;
use crate::types::{Collation, Members, Text, TextForm, Type, quote, same_name};
use crate::vector::Vector;

const MAX_COLUMNS: usize = 4096;

/// Our collation for a collation's or a character set's name, with a warning if it only comes near.
pub fn collation_named(name: &str, context: &dyn Context) -> Result<Collation> {
    let collation = Collation::nearest(name).ok_or_else(|| {
        error!(
            UnknownCollation,
            "Unknown collation or character set: '{name}'"
        )
    })?;
    let own = name
        .to_lowercase()
        .replace("utf8mb3", "utf8")
        .replace("utf8mb4", "utf8");
    if !matches!(
        own.as_str(),
        "utf8" | "utf8_general_ci" | "utf8_bin" | "binary"
    ) {
        context.warn(error!(
            NotSupported,
            "{} is treated as {}",
            name.to_lowercase(),
            collation.name()
        ));
    }
    Ok(collation)
}

pub(super) fn check_distinct_columns<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    match names
        .into_iter()
        .find(|name| !seen.insert(name.to_lowercase()))
    {
        Some(name) => bail!(DuplicateColumn, "Duplicate column name '{name}'"),
        None => Ok(()),
    }
}

impl Binder<'_> {
    pub fn define_table(
        &mut self,
        database: &str,
        name: &str,
        definition: &TableDefinition,
    ) -> Result<Schema> {
        match definition.columns.len() {
            0 => bail!(NoColumns, "A table must have at least 1 column"),
            1..=MAX_COLUMNS => check_distinct_columns(
                definition.columns.iter().map(|column| column.name.as_str()),
            )?,
            _ => bail!(
                TooManyColumns,
                "Too many columns: a table has at most {MAX_COLUMNS}"
            ),
        }
        let options = &definition.options;
        let collation = match &options.collation {
            Some(name) => collation_named(name, self.context)?,
            None => self.context.catalog().database(database)?.collation,
        };
        let mut schema = Schema {
            database: database.into(),
            name: name.into(),
            columns: definition
                .columns
                .iter()
                .map(|column| self.define_column(column, collation))
                .collect::<Result<_>>()?,
            indexes: Vec::new(),
            checks: Vec::new(),
            scheme: Arc::new(Scheme::new(None, Vec::new(), false)),
            collation,
            comment: options.comment.clone().unwrap_or_default(),
            table_group: options
                .table_group
                .clone()
                .filter(|group| !group.is_empty()),
            duplicate: options.duplicate.unwrap_or(false),
        };
        definition
            .keys
            .iter()
            .try_for_each(|key| add_index(&mut schema, key))?;
        schema.indexes.sort_by_key(|index| index.kind);
        self.check_expressions(&mut schema, &definition.checks)?;
        if let Some(partitioning) = &definition.partitioning {
            schema.scheme = Arc::new(self.define_scheme(&schema, partitioning)?);
        }
        if let Some(index) = schema
            .unique_keys()
            .find(|index| !index.global && !schema.is_local(&index.columns))
        {
            let (key, advice) = if index.kind == KeyKind::Primary {
                ("PRIMARY KEY", "")
            } else {
                ("UNIQUE INDEX", ", unless it is GLOBAL")
            };
            bail!(
                KeyLacksPartitionColumn,
                "A {key} must include all columns in the table's partitioning function{advice}"
            );
        }
        if schema
            .columns
            .iter()
            .filter(|column| column.auto_increment)
            .count()
            > 1
        {
            bail!(
                WrongAutoKey,
                "Incorrect table definition; there can be only one auto column"
            );
        }
        for feature in &definition.unhonoured {
            self.context
                .warn(error!(NotSupported, "{feature} are accepted and not kept"));
        }
        Ok(schema)
    }

    fn define_column(
        &mut self,
        column: &ColumnDefinition,
        table_collation: Collation,
    ) -> Result<Column> {
        let declared = &column.ty;
        let collation = declared
            .collation
            .as_ref()
            .map_or(Ok(table_collation), |name| {
                collation_named(name, self.context)
            })?;
        let ty = match declared.ty {
            Type::Text(text) if text.collation != Collation::Binary => {
                Type::Text(Text { collation, ..text })
            }
            Type::Enum(members) => Type::Enum(Members::intern(members.names.clone(), collation)),
            Type::Set(members) => Type::Set(Members::intern(members.names.clone(), collation)),
            ty => ty,
        };
        if column.auto_increment && !matches!(ty, Type::Int { .. }) {
            bail!(
                WrongColumnSpecifier,
                "Incorrect column specifier for column '{}'",
                column.name
            );
        }
        let invalid = || {
            error!(
                InvalidDefault,
                "Invalid default value for '{}'", column.name
            )
        };
        let default = column
            .default
            .as_ref()
            .map(|text| self.default_text(text, ty).ok_or_else(invalid))
            .transpose()?;
        let null_default = default.as_deref() == Some("NULL");
        if (null_default && column.not_null)
            || (column.auto_increment && default.is_some() && !null_default)
        {
            return Err(invalid());
        }
        Ok(Column {
            name: column.name.clone(),
            ty,
            width: declared.width,
            unsigned: declared.unsigned,
            zerofill: declared.zerofill,
            nullable: !column.not_null && !column.auto_increment,
            default: default.filter(|_| !null_default),
            auto_increment: column.auto_increment,
            touched_on_update: column.touched_on_update,
            generated: column.generated.clone(),
            comment: column.comment.clone(),
        })
    }

    /// A default as the catalog keeps it: a literal in the column's own type, or a call as written.
    fn default_text(&mut self, text: &str, ty: Type) -> Option<String> {
        let value = self
            .bind_stored_expression(text, &RowScope::default())
            .ok()?;
        let given = Vector::constant(&value.value().ok()?, value.ty.family(), 1);
        let (stored, None) = convert(&given, value.ty, ty, CastMode::Store).ok()? else {
            return None;
        };
        let lower = text.to_lowercase();
        Some(match stored.value(0) {
            _ if lower.starts_with('(') => text.into(),
            _ if ["current_", "now", "local"]
                .iter()
                .any(|clock| lower.starts_with(clock)) =>
            {
                text.to_uppercase()
                    .replace("NOW", "CURRENT_TIMESTAMP")
                    .replace("()", "")
            }
            value if ty.is_number() && !value.is_null() && !matches!(ty, Type::Bit(_)) => {
                quote(&value.display(ty))
            }
            value => value.sql(ty),
        })
    }

    fn check_expressions(
        &mut self,
        schema: &mut Schema,
        checks: &[(Option<String>, String)],
    ) -> Result<()> {
        let row = RowScope::of(
            &schema.name,
            schema
                .columns
                .iter()
                .map(|column| (column.name.as_str(), column.ty)),
            0,
        );
        let mut steady = |text: &str| match self.bind_stored_expression(text, &row)? {
            value if value.is_volatile() => Err(Error::unsupported(
                "a function that is not deterministic in a table's definition",
            )),
            value => Ok::<Expr, Error>(value),
        };
        for (position, column) in schema.columns.iter().enumerate() {
            let Some((text, _)) = &column.generated else {
                continue;
            };
            let later = |id: &crate::vector::ColumnId| {
                id.0 as usize >= position && schema.columns[id.0 as usize].generated.is_some()
            };
            if steady(text)?.columns().iter().any(later) {
                bail!(
                    GeneratedColumnDependency,
                    "Generated column '{}' can refer only to generated columns defined prior to it",
                    column.name
                );
            }
        }
        for (number, (name, condition)) in checks.iter().enumerate() {
            steady(condition)?;
            let name = name
                .clone()
                .unwrap_or_else(|| format!("{}_chk_{}", schema.name, number + 1));
            schema.checks.push(Check {
                name,
                condition: condition.clone(),
            });
        }
        Ok(())
    }
}

fn add_index(schema: &mut Schema, key: &KeyDefinition) -> Result<()> {
    check_distinct_columns(key.columns.iter().map(|(name, _)| name.as_str()))?;
    let primary = key.kind == KeyKind::Primary;
    let mut columns = Vec::new();
    for (name, prefix) in &key.columns {
        let position = schema.position(name).ok_or_else(|| {
            error!(
                NoSuchKeyColumn,
                "Key column '{name}' doesn't exist in table"
            )
        })?;
        let column = &mut schema.columns[position];
        let large = matches!(
            column.ty,
            Type::Json
                | Type::Text(Text {
                    form: TextForm::Lob,
                    ..
                })
        );
        if prefix.map_or(large, |length| {
            length == 0 || !matches!(column.ty, Type::Text(_))
        }) {
            bail!(
                WrongKeyColumn,
                "The used storage engine can't index column '{name}' that way"
            );
        }
        column.nullable &= !primary;
        columns.push(KeyColumn {
            position,
            collation: column.ty.collation(),
            prefix: prefix.map(|length| length as usize),
        });
    }
    let taken = |name: &str| {
        schema
            .indexes
            .iter()
            .any(|index| same_name(&index.name, name))
    };
    let name = match &key.name {
        _ if primary && taken("PRIMARY") => {
            bail!(MultiplePrimaryKeys, "Multiple primary key defined")
        }
        _ if primary => "PRIMARY".into(),
        Some(name) if taken(name) || same_name(name, "PRIMARY") => {
            bail!(DuplicateKeyName, "Duplicate key name '{name}'")
        }
        Some(name) => name.clone(),
        None => {
            let stem = &schema.columns[columns[0].position].name;
            std::iter::once(stem.clone())
                .chain((2..).map(|n| format!("{stem}_{n}")))
                .find(|name| !taken(name))
                .unwrap_or_default()
        }
    };
    schema.indexes.push(Index {
        name,
        kind: key.kind,
        columns,
        global: !primary && key.global == Some(true),
    });
    Ok(())
}
