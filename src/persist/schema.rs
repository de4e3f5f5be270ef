//! Rebuilds a table's schema from its `CREATE TABLE` statement, which is what the file stores.
//!
//! No session exists while a file is being opened, so the statement must mean the same without one.

use crate::binder::{AssignedVariables, Binder, Context, PlanLimits, SystemTableContents};
use crate::catalog::{Catalog, PartitionRule, Table, TableSchema};
use crate::error::{Error, Result, bail};
use crate::expr::Expr;
use crate::files::FileTable;
use crate::function::Environment;
use crate::parser::{self, Definition, Statement, Variable};
use crate::stack::on_large_stack;

/// What the binder sees in place of a session: a catalog, and no variables or system tables.
struct SessionlessContext<'a> {
    catalog: &'a Catalog,
    environment: Environment,
    assigned: AssignedVariables,
}

impl Context for SessionlessContext<'_> {
    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn environment(&self) -> &Environment {
        &self.environment
    }

    fn variable(&self, _: &Variable) -> Result<Expr> {
        bail!(NotSupported, "its definition reads a variable")
    }

    fn assigned_variables(&self) -> &AssignedVariables {
        &self.assigned
    }

    fn system_table(&self, _: &str, _: &str) -> Result<Option<SystemTableContents>> {
        Ok(None)
    }

    fn open_files(&self, _: &str) -> Result<FileTable> {
        bail!(NotSupported, "its definition reads a file")
    }

    fn plan_limits(&self) -> Result<PlanLimits> {
        bail!(NotSupported, "its definition reads a variable")
    }

    fn warn(&self, _: Error) {}
}

/// Parses and binds `sql`, the `CREATE TABLE` statement of a table in `database`.
pub fn from_sql(catalog: &Catalog, database: &str, sql: &str) -> Result<TableSchema> {
    let environment = Environment {
        now: chrono::Utc::now().timestamp_micros(),
        database: Some(database.into()),
        ..Environment::default()
    };
    let context = SessionlessContext {
        catalog,
        environment,
        assigned: AssignedVariables::default(),
    };
    on_large_stack(|| match parser::parse(sql)? {
        Statement::Define(Definition::CreateTable { name, table, .. }) => {
            Binder::new(&context, sql).define_table(database, &name.name, &table)
        }
        _ => Err(Error::internal("a table's definition does not read back")),
    })
}

/// Refuses a table whose schema could not be rebuilt from its `CREATE TABLE` statement. Once it was
/// written, such a table would keep the file from opening, or have its rows in the wrong partitions.
pub fn check_round_trip(catalog: &Catalog, table: &Table) -> Result<()> {
    let reason = match from_sql(catalog, &table.schema.database, &table.create_statement()) {
        Ok(rebuilt) if stores_rows_alike(&rebuilt, &table.schema) => return Ok(()),
        Ok(_) => "its definition would mean something else in another session".to_owned(),
        Err(error) => error.message().to_owned(),
    };
    Err(Error::unsupported(format!(
        "table '{}' in a database file: {reason}",
        table.schema.name
    )))
}

/// Whether two schemas have the same column types, and send each row and each index entry to the same
/// partition.
fn stores_rows_alike(a: &TableSchema, b: &TableSchema) -> bool {
    let a_types = a.columns.iter().map(|column| column.ty);
    let b_types = b.columns.iter().map(|column| column.ty);
    let a_rules = partition_rules(a);
    let b_rules = partition_rules(b);
    a_types.eq(b_types)
        && a_rules.len() == b_rules.len()
        && std::iter::zip(a_rules, b_rules).all(|(a, b)| routes_rows_alike(a, b))
}

/// The rules for a table's partitions and subpartitions, and then those of its global indexes.
fn partition_rules(schema: &TableSchema) -> Vec<&PartitionRule> {
    let index_schemes = schema.indexes.iter().flat_map(|index| &index.scheme);
    let mut rules = Vec::new();
    for scheme in std::iter::once(&schema.scheme).chain(index_schemes) {
        rules.extend(&scheme.first_level);
        rules.extend(scheme.second_level.iter().map(AsRef::as_ref));
    }
    rules
}

fn routes_rows_alike(a: &PartitionRule, b: &PartitionRule) -> bool {
    let a_bounds = a.parts.iter().map(|part| &part.bound);
    let b_bounds = b.parts.iter().map(|part| &part.bound);
    a.keys == b.keys && a_bounds.eq(b_bounds)
}
