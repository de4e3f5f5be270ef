//! Scopes: the tables and columns that a FROM clause offers to expressions.
//!
//! A scope answers for one FROM clause only. `block` extends the search for a name to select-list
//! aliases and enclosing queries.

use std::sync::Arc;

use sqlparser::ast::Ident;

use crate::catalog::Table;
use crate::error::{Result, bail};
use crate::expr::{ColumnSet, Expr};
use crate::types::same_name;
use crate::vector::ColumnId;

/// The names that a FROM clause, or a part of one, provides.
#[derive(Clone, Default)]
pub(super) struct Scope {
    /// The columns, in the order in which `*` lists them.
    pub columns: Vec<ScopeColumn>,
    /// The tables, in the order in which they are written.
    pub tables: Vec<ScopeTable>,
}

/// A column name, and the expression that it stands for.
#[derive(Clone)]
pub(super) struct ScopeColumn {
    /// The alias of the column's table. There is none for the column that USING makes of two, or for
    /// an INSERT's new row that has no alias.
    pub table: Option<Arc<str>>,
    pub name: String,
    /// The value is usually a plain column. It can be more, such as a TIMESTAMP column shifted to
    /// the session's time zone.
    pub value: Expr,
    /// Whether only a qualified name reaches the column, and `*` leaves it out. `USING (k)` does
    /// this to the `k` of both tables.
    pub qualified_only: bool,
    /// Whether the column belongs to the row that an INSERT tried to add, which ON DUPLICATE KEY
    /// UPDATE reads as `VALUES(name)`.
    pub in_new_row: bool,
}

/// A table, view, file, CTE or derived table in a FROM clause.
#[derive(Clone)]
pub(super) struct ScopeTable {
    /// The name by which the query refers to the table.
    pub alias: Arc<str>,
    /// Whether the query gave that name. It need give none to a derived table.
    pub is_named: bool,
    /// The database of a stored table, a view or a system table. The other kinds have none.
    pub database: Option<String>,
    pub columns: ColumnSet,
    /// Only a stored table has this, and so only a stored table can be changed.
    pub stored: Option<StoredTable>,
}

/// What UPDATE and DELETE need to know about a table in order to change it.
#[derive(Clone)]
pub(super) struct StoredTable {
    pub table: Arc<Table>,
    /// The hidden column in which the scan gives each row's id.
    pub row_id: ColumnId,
}

/// The part of a column reference that says where to look for the name.
#[derive(Clone, Copy)]
pub(super) enum Qualifier<'a> {
    /// The identifiers written before the name: none, a table, or a database and a table.
    Written(&'a [Ident]),
    /// The reference is `VALUES(name)`, which reads the row that an INSERT tried to add.
    NewRow,
}

impl Qualifier<'_> {
    /// The qualifier of a bare name.
    pub const NONE: Self = Self::Written(&[]);
}

/// The error of a lookup that found several columns. The caller words the message.
pub(super) struct Ambiguous;

impl ScopeColumn {
    /// Makes an ordinary column, which its bare name reaches.
    pub fn new(table: Option<Arc<str>>, name: String, value: Expr) -> Self {
        Self {
            table,
            name,
            value,
            qualified_only: false,
            in_new_row: false,
        }
    }

    /// Whether the column's table goes by `alias`.
    pub fn is_in_table(&self, alias: &str) -> bool {
        self.table
            .as_deref()
            .is_some_and(|table| same_name(table, alias))
    }
}

impl ScopeTable {
    /// Whether one FROM clause cannot hold both tables. Two tables may share a name only if they
    /// are in different databases.
    fn clashes_with(&self, other: &Self) -> bool {
        let in_different_databases =
            self.database.is_some() && other.database.is_some() && self.database != other.database;
        self.alias == other.alias && !in_different_databases
    }

    fn is_in_database(&self, name: &str) -> bool {
        self.database
            .as_deref()
            .is_some_and(|database| same_name(database, name))
    }
}

impl Scope {
    /// Finds the one column that a reference means, if there is any.
    pub fn find(
        &self,
        qualifier: Qualifier,
        name: &str,
    ) -> Result<Option<&ScopeColumn>, Ambiguous> {
        let mut matches = self
            .columns
            .iter()
            .filter(|column| same_name(&column.name, name) && self.reaches(qualifier, column));
        let first = matches.next();
        if matches.next().is_some() {
            return Err(Ambiguous);
        }
        Ok(first)
    }

    /// Whether a reference matches at least one column.
    pub fn has_column(&self, qualifier: Qualifier, name: &str) -> bool {
        !matches!(self.find(qualifier, name), Ok(None))
    }

    /// Whether a reference with this qualifier can mean `column`.
    fn reaches(&self, qualifier: Qualifier, column: &ScopeColumn) -> bool {
        match qualifier {
            Qualifier::Written([]) => !column.qualified_only,
            Qualifier::Written([table]) => column.is_in_table(&table.value),
            Qualifier::Written([database, table]) => {
                column.is_in_table(&table.value)
                    && self.tables.iter().any(|table| {
                        table.is_in_database(&database.value)
                            && column.value.uses_any(&table.columns)
                    })
            }
            Qualifier::Written(_) => false,
            Qualifier::NewRow => column.in_new_row,
        }
    }

    /// Appends the tables and columns of `other`. It fails if two tables would have the same name.
    pub fn extend(&mut self, other: Self) -> Result<()> {
        for added in &other.tables {
            if self.tables.iter().any(|table| table.clashes_with(added)) {
                bail!(DuplicateAlias, "Not unique table/alias: '{}'", added.alias);
            }
        }
        self.columns.extend(other.columns);
        self.tables.extend(other.tables);
        Ok(())
    }
}
