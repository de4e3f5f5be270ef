//! The tables of `sys` and `information_schema`, which are made when they are read.

mod information_schema;
mod sys;

use super::Run;
use crate::binder::{Assigned, Context, Listed};
use crate::catalog::{Catalog, suggest};
use crate::error::{Error, Result, error};
use crate::expr::Expr;
use crate::function::Environment;
use crate::parser::Variable;
use crate::types::{Collation, Origin, Type, Value};
use crate::vector::{Batch, Builder, ColumnId};

pub const DATABASES: [&str; 2] = ["information_schema", "sys"];

struct SystemTable {
    name: &'static str,
    /// Names between spaces. One that ends in `#` is a number, and the others are text.
    columns: &'static str,
    fill: fn(&Run, &mut Filling),
}

/// A system table's columns as its rows are added.
struct Filling {
    columns: Vec<Builder>,
    rows: usize,
}

impl Filling {
    fn add(&mut self, row: &[&dyn Cell]) {
        debug_assert_eq!(row.len(), self.columns.len());
        self.columns
            .iter_mut()
            .zip(row)
            .for_each(|(column, cell)| column.push(&cell.value()));
        self.rows += 1;
    }
}

trait Cell {
    fn value(&self) -> Value;
}

const NULL: Option<usize> = None;

macro_rules! cells {
    ($($native:ty: |$own:ident| $value:expr;)+) => {$(
        impl Cell for $native {
            fn value(&self) -> Value {
                let $own = self;
                $value
            }
        }
    )+};
}

cells! {
    &str: |text| Value::text(text);
    String: |text| Value::text(text);
    usize: |number| Value::int(*number as u64);
    u64: |number| Value::int(*number);
}

impl<T: Cell> Cell for Option<T> {
    fn value(&self) -> Value {
        self.as_ref().map_or(Value::Null, Cell::value)
    }
}

impl SystemTable {
    fn columns(&self) -> impl Iterator<Item = (&'static str, Type)> {
        let text = Type::text(Collation::GeneralCi, Origin::Column);
        self.columns.split(' ').map(move |name| {
            name.strip_suffix('#')
                .map_or((name, text), |name| (name, Type::BIGINT))
        })
    }
}

fn tables_of(database: &str) -> &'static [SystemTable] {
    match database {
        "sys" => sys::TABLES,
        "information_schema" => information_schema::TABLES,
        _ => &[],
    }
}

/// `None` if `database` is not one of [`DATABASES`].
pub fn table(run: &Run, database: &str, name: &str) -> Result<Option<Listed>> {
    let tables = tables_of(database);
    let Some(table) = tables.iter().find(|table| table.name == name) else {
        let missing = || {
            suggest(
                error!(NoSuchTable, "Table '{database}.{name}' doesn't exist"),
                name,
                tables.iter().map(|table| table.name),
            )
        };
        return if tables.is_empty() {
            Ok(None)
        } else {
            Err(missing())
        };
    };
    let mut filling = Filling {
        columns: table
            .columns()
            .map(|(_, ty)| Builder::new(ty.family(), 0))
            .collect(),
        rows: 0,
    };
    (table.fill)(run, &mut filling);
    Ok(Some((
        table.columns().collect(),
        Batch::numbered(
            filling.columns.into_iter().map(Builder::finish).collect(),
            filling.rows,
        ),
    )))
}

/// A statement's context in which system tables are empty, for binding a view only to learn its
/// columns. A view over `information_schema.columns` would otherwise list itself for ever.
struct Unfilled<'a>(&'a Run<'a>);

impl Context for Unfilled<'_> {
    fn catalog(&self) -> &Catalog {
        self.0.catalog()
    }

    fn environment(&self) -> &Environment {
        self.0.environment()
    }

    fn variable(&self, variable: &Variable) -> Result<Expr> {
        self.0.variable(variable)
    }

    fn assigned(&self) -> &Assigned {
        self.0.assigned()
    }

    fn system_table(&self, database: &str, name: &str) -> Result<Option<Listed>> {
        let table = tables_of(database).iter().find(|table| table.name == name);
        Ok(table.map(|table| {
            (
                table.columns().collect(),
                Batch::nulls(table.columns().map(|(_, ty)| (ColumnId(0), ty)), 0),
            )
        }))
    }

    fn warn(&self, _: Error) {}
}
