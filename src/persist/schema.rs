//! A table's schema from the statement that would create it, with no session to depend on.

use crate::binder::{Assigned, Binder, Context, Listed};
use crate::catalog::{Catalog, Schema, Table};
use crate::error::{Error, Result, bail};
use crate::expr::Expr;
use crate::function::Environment;
use crate::parser::{self, Definition, Statement, Variable};
use crate::stack::on_large_stack;

struct Sessionless<'a> {
    catalog: &'a Catalog,
    environment: Environment,
    assigned: Assigned,
}

impl Context for Sessionless<'_> {
    fn catalog(&self) -> &Catalog {
        self.catalog
    }

    fn environment(&self) -> &Environment {
        &self.environment
    }

    fn variable(&self, _: &Variable) -> Result<Expr> {
        bail!(NotSupported, "its definition reads a variable")
    }

    fn assigned(&self) -> &Assigned {
        &self.assigned
    }

    fn system_table(&self, _: &str, _: &str) -> Result<Option<Listed>> {
        Ok(None)
    }

    fn warn(&self, _: Error) {}
}

pub fn define(catalog: &Catalog, database: &str, sql: &str) -> Result<Schema> {
    let now = chrono::Utc::now().timestamp_micros();
    let environment = Environment {
        now,
        database: Some(database.into()),
        ..Environment::default()
    };
    let context = Sessionless {
        catalog,
        environment,
        assigned: Assigned::default(),
    };
    on_large_stack(|| match parser::parse(sql)? {
        Statement::Define(Definition::CreateTable { name, table, .. }) => {
            Binder::new(&context, sql).define_table(database, &name.name, &table)
        }
        _ => Err(Error::internal("a table's definition does not read back")),
    })
}

/// Refuses a table that its definition would not give back. Once written, it would keep the file
/// from opening, or have its rows in the wrong partitions.
pub fn check(catalog: &Catalog, table: &Table) -> Result<()> {
    let reason = match define(catalog, &table.schema.database, &table.create_statement()) {
        Ok(schema) if stores_alike(&schema, &table.schema) => return Ok(()),
        Ok(_) => "its definition would mean something else in another session".into(),
        Err(error) => error.message().to_owned(),
    };
    Err(Error::unsupported(format!(
        "table '{}' in a database file: {reason}",
        table.schema.name
    )))
}

fn stores_alike(a: &Schema, b: &Schema) -> bool {
    let [a_types, b_types] = [a, b].map(|schema| schema.columns.iter().map(|column| column.ty));
    let [a_rules, b_rules] = [a, b].map(|schema| {
        let rules = schema
            .scheme
            .first
            .iter()
            .chain(schema.scheme.second.iter().map(AsRef::as_ref));
        rules.map(|rule| {
            (
                &rule.keys,
                rule.parts
                    .iter()
                    .map(|part| &part.bound)
                    .collect::<Vec<_>>(),
            )
        })
    });
    a_types.eq(b_types) && a_rules.eq(b_rules)
}
