//! Checks a table's definition, and makes the schema that the catalog stores. `partitioning` does
//! the PARTITION BY clause, and `index` and `foreign_key` do the keys.
//!
//! Defaults, generated columns and checks stay in the schema as text. They are bound here to find
//! their errors, and bound again by each statement that uses them.

use std::sync::Arc;

use super::{Binder, Context, RowScope};
use crate::catalog::{
    CheckConstraint, Generation, KeyKind, PartitionScheme, TableColumn, TableSchema,
};
use crate::error::{Error, Result, bail, error};
use crate::expr::{CastMode, Expr, convert};
use crate::parser::{ColumnDefinition, TableDefinition};
use crate::types::{Collation, Members, TextForm, TextType, Type, quote};
use crate::vector::Vector;

/// The most columns in a table.
const MAX_COLUMNS: usize = 4096;

/// How the defaults that read the clock begin, such as `NOW()` and `CURRENT_TIMESTAMP`.
const CLOCK_PREFIXES: [&str; 3] = ["current_", "now", "local"];

impl Binder<'_> {
    /// Checks the definition of the table `database.name`, and returns its schema.
    pub fn define_table(
        &mut self,
        database: &str,
        name: &str,
        definition: &TableDefinition,
    ) -> Result<TableSchema> {
        check_column_list(&definition.columns)?;

        // A column inherits its collation from the table, and the table from its database.
        let options = &definition.options;
        let collation = match &options.collation {
            Some(name) => collation_named(name, self.context)?,
            None => self.context.catalog().database(database)?.collation,
        };
        let declared = definition.columns.iter();
        let declared = declared.map(|column| (column.name.as_str(), column.ty.ty));
        let declared_row = RowScope::for_table(name, declared, 0);
        let mut columns = Vec::new();
        for column in &definition.columns {
            let column = self.without_dependent_default(column, &declared_row);
            columns.push(self.define_column(&column, collation)?);
        }

        // Start from a schema with no keys, checks or partitions.
        let mut schema = TableSchema {
            database: database.into(),
            name: name.into(),
            columns,
            indexes: Vec::new(),
            discarded_indexes: definition.discarded_keys.clone(),
            checks: Vec::new(),
            foreign_keys: Vec::new(),
            scheme: Arc::new(PartitionScheme::new(None, Vec::new(), false)),
            collation,
            comment: options.comment.clone().unwrap_or_default(),
            table_group: options.table_group.clone().filter(|name| !name.is_empty()),
            duplicate: options.duplicate.unwrap_or(false),
        };

        // Add the parts that refer to the columns.
        self.add_indexes(&mut schema, &definition.keys)?;
        self.add_foreign_keys(&mut schema, &definition.foreign_keys)?;
        let row = RowScope::for_schema(&schema, 0);
        self.check_generated_columns(&schema, &row)?;
        self.add_checks(&mut schema, definition, &row)?;
        if let Some(partitioning) = &definition.partitioning {
            schema.scheme = Arc::new(self.define_scheme(&schema, partitioning)?);
        }

        // Check the rules that concern the table as a whole.
        check_unique_keys_cover_partition_key(&schema)?;
        let auto_columns = schema.columns.iter().filter(|column| column.auto_increment);
        if auto_columns.count() > 1 {
            bail!(
                WrongAutoKey,
                "Incorrect table definition; there can be only one auto column"
            );
        }
        let partitioning = definition.partitioning.iter();
        let partitioning_warnings = partitioning.flat_map(|clause| &clause.warnings);
        let warnings = definition.warnings.iter().chain(&options.warnings);
        for warning in warnings.chain(partitioning_warnings) {
            self.context.warn(warning.clone());
        }
        Ok(schema)
    }

    /// Copies a column's definition, but leaves out a default that reads other columns of `row`.
    fn without_dependent_default(
        &mut self,
        column: &ColumnDefinition,
        row: &RowScope,
    ) -> ColumnDefinition {
        let mut column = column.clone();
        if let Some(text) = &column.default
            && let Ok(default) = self.bind_stored_expression(text, row)
            && !default.columns().is_empty()
        {
            let feature = "defaults that read other columns";
            self.context.warn(Error::not_kept(feature));
            self.context.warn(Error::refused_by_oceanbase(feature));
            column.default = None;
        }
        column
    }

    fn define_column(
        &mut self,
        column: &ColumnDefinition,
        table_collation: Collation,
    ) -> Result<TableColumn> {
        let declared = &column.ty;
        let collation = match &declared.collation {
            Some(name) => collation_named(name, self.context)?,
            None => table_collation,
        };
        let ty = with_collation(declared.ty, collation);
        if column.auto_increment && !matches!(ty, Type::Int { .. }) {
            bail!(
                WrongColumnSpecifier,
                "Incorrect column specifier for column '{}'",
                column.name
            );
        }

        Ok(TableColumn {
            name: column.name.clone(),
            ty,
            width: declared.width,
            unsigned: declared.unsigned,
            zerofill: declared.zerofill,
            spatial: declared.spatial,
            nullable: !column.not_null && !column.auto_increment,
            default: self.define_default(column, ty)?,
            auto_increment: column.auto_increment,
            on_update_current_timestamp: column.on_update_now,
            generated: column.generated.clone(),
            comment: column.comment.clone(),
        })
    }

    /// Checks a column's DEFAULT, and returns the text that the catalog keeps. `DEFAULT NULL` is
    /// kept as no default.
    fn define_default(&mut self, column: &ColumnDefinition, ty: Type) -> Result<Option<String>> {
        let Some(written) = &column.default else {
            return Ok(None);
        };
        let invalid = || {
            error!(
                InvalidDefault,
                "Invalid default value for '{}'", column.name
            )
        };
        let text = self.normalize_default(written, ty).ok_or_else(invalid)?;

        if text == "NULL" {
            if column.not_null {
                return Err(invalid());
            }
            return Ok(None);
        }
        if column.auto_increment {
            return Err(invalid());
        }
        Ok(Some(text))
    }

    /// Rewrites a default in its standard form. Returns `None` if the default cannot be evaluated,
    /// or if its value cannot be stored in a column of type `ty`.
    fn normalize_default(&mut self, text: &str, ty: Type) -> Option<String> {
        let expr = self
            .bind_stored_expression(text, &RowScope::default())
            .ok()?;
        let value = Vector::constant(&expr.evaluate_once().ok()?, expr.ty.family(), 1);
        let (stored, conversion_error) = convert(&value, expr.ty, ty, CastMode::Store).ok()?;
        if conversion_error.is_some() {
            return None;
        }

        // An expression in parentheses or a call of the clock is kept, and not its present value.
        if text.starts_with('(') {
            return Some(text.into());
        }
        let lower = text.to_lowercase();
        if CLOCK_PREFIXES
            .iter()
            .any(|prefix| lower.starts_with(prefix))
        {
            let upper = text.to_uppercase();
            return Some(upper.replace("NOW", "CURRENT_TIMESTAMP").replace("()", ""));
        }

        // MariaDB writes other calls without parentheses too, as in `DEFAULT uuid()`.
        if text.ends_with(')') {
            let feature = "a function as a default, unless it is in parentheses";
            self.context.warn(Error::refused_by_oceanbase(feature));
            return Some(format!("({text})"));
        }

        // Anything else becomes a literal of the column's type. A number is quoted, as in MySQL.
        let value = stored.value(0);
        if ty.is_number() && !value.is_null() && !matches!(ty, Type::Bit(_)) {
            return Some(quote(&value.display(ty)));
        }
        Some(value.to_sql(ty))
    }

    /// Checks that the generated columns can be computed one after another, from left to right.
    fn check_generated_columns(&mut self, schema: &TableSchema, row: &RowScope) -> Result<()> {
        for (position, column) in schema.columns.iter().enumerate() {
            let Some(Generation { sql: text, .. }) = &column.generated else {
                continue;
            };
            for id in self.deterministic_expression(text, row)?.columns() {
                let read = id.0 as usize;
                if read >= position && schema.columns[read].generated.is_some() {
                    bail!(
                        GeneratedColumnDependency,
                        "Generated column '{}' can refer only to generated columns defined prior to it",
                        column.name
                    );
                }
            }
        }
        Ok(())
    }

    /// Adds the CHECK constraints. One that has no name is named by its position, as `t_chk_1`,
    /// or by the next number that is free.
    fn add_checks(
        &mut self,
        schema: &mut TableSchema,
        definition: &TableDefinition,
        row: &RowScope,
    ) -> Result<()> {
        for (position, (name, condition)) in definition.checks.iter().enumerate() {
            self.deterministic_expression(condition, row)?;
            let is_taken = |name: &String| {
                let given = definition.checks.iter().flat_map(|(given, _)| given);
                let made = schema.checks.iter().map(|check| &check.name);
                given.chain(made).any(|taken| taken == name)
            };
            let name = match name {
                Some(name) => name.clone(),
                None => (position + 1..)
                    .map(|number| format!("{}_chk_{number}", schema.name))
                    .find(|name| !is_taken(name))
                    .expect("some number is free"),
            };
            schema.checks.push(CheckConstraint {
                name,
                condition: condition.clone(),
            });
        }
        Ok(())
    }

    /// Binds the expression of a generated column or a check, which may not be volatile.
    fn deterministic_expression(&mut self, text: &str, row: &RowScope) -> Result<Expr> {
        let value = self.bind_stored_expression(text, row)?;
        if value.is_volatile() {
            return Err(Error::unsupported(
                "a function that is not deterministic in a table's definition",
            ));
        }
        Ok(value)
    }
}

/// Returns shoal's nearest collation to the named collation or character set. It adds a warning if
/// the two are not the same.
pub fn collation_named(name: &str, context: &dyn Context) -> Result<Collation> {
    let Some(collation) = Collation::nearest(name) else {
        bail!(
            UnknownCollation,
            "Unknown collation or character set: '{name}'"
        );
    };

    if Collation::named(name).is_none() {
        context.warn(error!(
            NotSupported,
            "{} is treated as {}",
            name.to_lowercase(),
            collation.name()
        ));
    } else if collation == Collation::Unicode520Ci {
        context.warn(error!(
            NotSupported,
            "{} compares by a later version of Unicode, in which a few more letters are equal",
            collation.name()
        ));
    }
    Ok(collation)
}

/// Gives a string, ENUM or SET type its collation. A binary string stays binary.
fn with_collation(ty: Type, collation: Collation) -> Type {
    match ty {
        Type::Text(text) if text.collation != Collation::Binary => {
            Type::Text(TextType { collation, ..text })
        }
        Type::Enum(members) => Type::Enum(Members::intern(members.names.clone(), collation)),
        Type::Set(members) => Type::Set(Members::intern(members.names.clone(), collation)),
        other => other,
    }
}

fn check_column_list(columns: &[ColumnDefinition]) -> Result<()> {
    if columns.is_empty() {
        bail!(NoColumns, "A table must have at least 1 column");
    }
    if columns.len() > MAX_COLUMNS {
        bail!(
            TooManyColumns,
            "Too many columns: a table has at most {MAX_COLUMNS}"
        );
    }
    check_distinct_columns(columns.iter().map(|column| column.name.as_str()))
}

/// Fails if two column names are the same, ignoring case.
pub(super) fn check_distinct_columns<'a>(names: impl IntoIterator<Item = &'a str>) -> Result<()> {
    let mut seen = foldhash::HashSet::default();
    for name in names {
        if !seen.insert(name.to_lowercase()) {
            bail!(DuplicateColumn, "Duplicate column name '{name}'");
        }
    }
    Ok(())
}

/// Checks that each unique key can be enforced within one partition, unless it is GLOBAL.
fn check_unique_keys_cover_partition_key(schema: &TableSchema) -> Result<()> {
    for index in schema.unique_keys() {
        if index.global || schema.is_partition_local(&index.columns) {
            continue;
        }
        if index.kind == KeyKind::Primary {
            bail!(
                KeyLacksPartitionColumn,
                "A PRIMARY KEY must include all columns in the table's partitioning function"
            );
        }
        bail!(
            KeyLacksPartitionColumn,
            "A UNIQUE INDEX must include all columns in the table's partitioning function, unless it is GLOBAL"
        );
    }
    Ok(())
}

/// Whether the type is JSON, or one of the TEXT and BLOB types.
pub(super) fn is_large_object(ty: Type) -> bool {
    match ty {
        Type::Json => true,
        Type::Text(text) => text.form == TextForm::Lob,
        _ => false,
    }
}
