//! The parsed statements. The queries and expressions inside them are sqlparser's trees.
//!
//! Nothing here has been checked against the catalog. The parts of a table's definition are in
//! `definition.rs`.

use std::ops::Range;

use sqlparser::ast::{Expr, Ident, OrderByExpr, Query, TableWithJoins, With};

use super::definition::{Alteration, TableDefinition, TableOptions};
use crate::error::Error;
use crate::files::Delimiters;

/// One statement of SQL.
pub enum Statement {
    /// A query, and its INTO clause if it has one.
    Query(Box<Query>, Option<Destination>),
    Explain(ExplainStyle, Box<Statement>),
    /// INSERT or REPLACE.
    Insert(Box<Insert>),
    /// UPDATE or DELETE.
    Change(Box<Change>),
    /// LOAD DATA.
    Load(Box<Load>),
    Define(Definition),
    /// USE, with the database's name in lower case.
    Use(String),
    /// SET, with each variable and its new value. `None` stands for DEFAULT.
    Set(Vec<(Variable, Option<Expr>)>),
    Show(Show),
    Transaction(TransactionCommand),
    /// ANALYZE TABLE.
    Analyze(Vec<TableName>),
    Call(Call),
    Do(Vec<Expr>),
    /// ALTER SYSTEM, with the number of the server that the command is for.
    AlterSystem(usize, ServerCommand),
    /// KILL, with the id of the session.
    Kill(KillScope, Box<Expr>),
    Prepared(PreparedCommand),
    /// `EXECUTE name USING variables`. All the names are in lower case.
    Execute {
        name: String,
        variables: Vec<String>,
    },
    /// CREATE FUNCTION, of which only the name is read. It is in lower case.
    CreateFunction(String),
    DropFunction(String),
    /// A statement that is accepted so that a dump loads, but is not carried out.
    Ignored(IgnoredFeature),
    /// A statement that has nothing to do here and needs no warning, such as LOCK TABLES.
    NoOp,
}

/// What KILL ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum KillScope {
    Query,
    Connection,
}

/// A statement that makes or drops a prepared statement, whose name is in lower case.
pub enum PreparedCommand {
    /// `PREPARE name FROM text`. The text is a string or a user variable.
    Prepare {
        name: String,
        text: Box<Expr>,
    },
    Deallocate(String),
}

/// A DDL statement, which changes the catalog.
pub enum Definition {
    CreateDatabase {
        name: String,
        if_not_exists: bool,
        options: TableOptions,
    },
    AlterDatabase {
        /// This is `None` for the current database.
        name: Option<String>,
        options: TableOptions,
    },
    DropDatabase {
        name: String,
        if_exists: bool,
    },
    CreateTable {
        name: TableName,
        if_not_exists: bool,
        table: Box<TableDefinition>,
        /// The query of `CREATE TABLE ... AS SELECT`.
        query: Option<Box<Query>>,
    },
    /// `CREATE TABLE name LIKE model`.
    CreateTableLike {
        name: TableName,
        if_not_exists: bool,
        model: TableName,
    },
    /// CREATE VIEW or ALTER VIEW.
    CreateView {
        name: TableName,
        /// Whether a view of that name is replaced.
        replace: bool,
        /// The names given to the view's columns, if any were.
        columns: Vec<String>,
        /// The query's text. In a dumped view it may be the error for syntax that shoal lacks.
        query: Result<String, Error>,
        /// Whether the view has a DEFINER clause, as each in a dump has. A server accepted it, so a
        /// function that shoal does not know is no typing mistake.
        is_dumped: bool,
    },
    /// DROP TABLE or DROP VIEW.
    Drop {
        names: Vec<TableName>,
        if_exists: bool,
        /// Whether the names are of views, and not of tables.
        views: bool,
    },
    /// ALTER TABLE. CREATE INDEX and DROP INDEX are read as this too.
    Alter(TableName, Vec<Alteration>),
    /// RENAME TABLE, with each old name and its new one.
    Rename(Vec<(TableName, TableName)>),
    Truncate(TableName),
    CreateTableGroup {
        name: String,
        if_not_exists: bool,
        /// The value of the SHARDING option, as it was written.
        sharding: Option<String>,
    },
    DropTableGroup {
        name: String,
        if_exists: bool,
    },
    /// `ALTER TABLEGROUP name ADD tables`.
    AddToTableGroup(String, Vec<TableName>),
    /// `ALTER SYSTEM REBALANCE`.
    Rebalance,
}

/// The name of a table or a view. It is in lower case, as OceanBase keeps such names.
#[derive(Clone, Debug)]
pub struct TableName {
    pub database: Option<String>,
    pub name: String,
    /// The bytes of the statement that hold the name, for an error to point at.
    pub span: Option<Range<usize>>,
}

/// Where `SELECT ... INTO` puts its rows.
pub enum Destination {
    /// User variables, named without their at sign.
    Variables(Vec<String>),
    /// The path and format of an OUTFILE.
    File(String, Delimiters),
}

/// A CALL. All its names are in lower case.
pub struct Call {
    /// The package or the database that the procedure is in.
    pub qualifier: Option<String>,
    pub name: String,
    pub arguments: Vec<CallArgument>,
}

pub struct CallArgument {
    /// The parameter's name, if the argument is written `name => value`.
    pub parameter: Option<String>,
    pub value: Expr,
}

/// The options of EXPLAIN.
#[derive(Clone, Copy, Default)]
pub struct ExplainStyle {
    pub analyze: bool,
    pub detail: ExplainDetail,
    /// Whether `FORMAT = JSON` was given.
    pub json: bool,
}

/// How much EXPLAIN shows, from the least to the most.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum ExplainDetail {
    Basic,
    #[default]
    Normal,
    Extended,
}

/// `column = value` in a SET clause.
#[derive(Clone)]
pub struct Assignment {
    /// The column's name, after any qualifiers.
    pub column: Vec<Ident>,
    pub value: Expr,
}

/// An INSERT or a REPLACE.
pub struct Insert {
    pub target: InsertTarget,
    /// The column list, if one was written. It may be empty.
    pub columns: Option<Vec<String>>,
    pub rows: InsertRows,
    /// The name of the new row in `VALUES (...) AS alias`, in lower case.
    pub alias: Option<String>,
    /// The names of the new row's columns in `AS alias (a, b)`.
    pub column_aliases: Vec<String>,
    /// The assignments of ON DUPLICATE KEY UPDATE.
    pub on_duplicate: Vec<Assignment>,
}

/// The table that INSERT or LOAD DATA adds rows to, and what to do with rows that do not fit.
pub struct InsertTarget {
    /// The text of the statement's hints, unless they were moved to its SELECT.
    pub hints: String,
    pub table: TableName,
    /// The names in `PARTITION (p0, p1)`.
    pub partitions: Vec<String>,
    pub ignore: bool,
    pub replace: bool,
}

/// What a [`Statement::Ignored`] asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IgnoredFeature {
    Triggers,
    Events,
    /// Stored procedures and functions.
    Routines,
    FullTextAndSpatialIndexes,
    TransactionModes,
    /// The statements with which a dump sets up a replica.
    Replication,
}

impl IgnoredFeature {
    /// The feature's name in a warning, which is a plural.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Triggers => "triggers",
            Self::Events => "events",
            Self::Routines => "stored routines",
            Self::FullTextAndSpatialIndexes => "full-text and spatial indexes",
            Self::TransactionModes => "other transaction modes",
            Self::Replication => "replication settings",
        }
    }
}

/// Where the rows of an INSERT come from.
pub enum InsertRows {
    /// A VALUES list, or the one row of `INSERT ... SET`.
    Values {
        /// The number of values in each row.
        width: usize,
        /// The number of rows. The values cannot tell it if the width is 0, as in `VALUES (), ()`.
        rows: usize,
        /// All the values, row after row.
        values: Vec<InsertValue>,
    },
    Query(Box<Query>),
}

/// A value in a VALUES list. Literals have small variants of their own, because a dump holds millions
/// and a node of sqlparser's tree takes hundreds of bytes.
pub enum InsertValue {
    Null,
    Default,
    Int(i64),
    /// Digits with a point, and perhaps a minus sign.
    Decimal(Box<str>),
    Text(Box<str>),
    /// Any other expression.
    Other(Box<Expr>),
}

/// An UPDATE or a DELETE.
pub struct Change {
    pub with: Option<With>,
    pub action: ChangeAction,
    /// The text of the statement's hints.
    pub hints: String,
    pub ignore: bool,
    /// The tables that are read, which include those that are changed.
    pub from: Vec<TableWithJoins>,
    /// The WHERE condition.
    pub filter: Option<Expr>,
    pub order: Vec<OrderByExpr>,
    pub limit: Option<Expr>,
}

/// What a [`Change`] does to the rows that it finds.
pub enum ChangeAction {
    Update(Vec<Assignment>),
    /// The tables to delete from. The list is empty in `DELETE FROM t`, which has only one table.
    Delete(Vec<TableName>),
}

/// A LOAD DATA statement.
pub struct Load {
    pub path: String,
    /// Whether the file is the client's.
    pub is_local: bool,
    pub target: InsertTarget,
    pub delimiters: Delimiters,
    /// The count in `IGNORE n LINES`.
    pub skipped_lines: u64,
    /// Where each field of a line goes: to a column, or to a variable, which keeps its at sign.
    pub fields: Vec<String>,
    pub assignments: Vec<Assignment>,
}

/// A user variable or a system variable, named in lower case and without at signs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Variable {
    User(String),
    Session(String),
    Global(String),
}

impl Variable {
    /// Reads `@a`, `@@a` or `@@scope.a`.
    pub fn named(text: &str) -> Self {
        let Some(name) = text.strip_prefix("@@") else {
            return Self::User(text[1..].into());
        };
        match name.split_once('.') {
            Some(("global", name)) => Self::Global(name.into()),
            Some(("session" | "local", name)) => Self::Session(name.into()),
            _ => Self::Session(name.into()),
        }
    }
}

/// A SHOW statement.
pub enum Show {
    List(Listing, Option<ShowFilter>),
    /// SHOW CREATE TABLE or SHOW CREATE VIEW.
    CreateTable(TableName),
    CreateDatabase {
        name: String,
        if_not_exists: bool,
    },
    Trace {
        /// The id after FOR. Without one, it is the session's last query.
        query: Option<u64>,
        format: TraceFormat,
        /// The path in its INTO OUTFILE clause.
        path: Option<String>,
    },
}

/// The FORMAT of SHOW TRACE.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TraceFormat {
    Text,
    /// `FORMAT = JSON`, which is Chrome's trace format.
    Chrome,
    Html,
}

/// A SHOW statement that lists things, and so takes LIKE or WHERE.
pub enum Listing {
    Databases,
    Tables {
        database: Option<String>,
        full: bool,
    },
    TableStatus {
        database: Option<String>,
    },
    Columns {
        table: TableName,
        full: bool,
    },
    Indexes(TableName),
    Variables {
        global: bool,
    },
    ProcessList {
        full: bool,
    },
    TableGroups,
    Collations,
    CharacterSets,
    Engines,
    Plugins,
    Status,
    Grants,
    Privileges,
    Triggers {
        database: Option<String>,
    },
    Events {
        database: Option<String>,
    },
    /// SHOW PROCEDURE STATUS or SHOW FUNCTION STATUS.
    Routines,
    Warnings,
    Errors,
}

/// The clause that chooses the rows of a [`Listing`].
pub enum ShowFilter {
    /// The pattern.
    Like(String),
    /// The condition's text.
    Where(String),
}

/// A statement that controls a transaction. The strings are names of savepoints.
pub enum TransactionCommand {
    /// Without READ ONLY or READ WRITE, the session's setting decides.
    Begin {
        read_only: Option<bool>,
        /// Whether it says WITH CONSISTENT SNAPSHOT.
        pins_snapshot: bool,
    },
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    Release(String),
}

/// What ALTER SYSTEM tells a server to do.
pub enum ServerCommand {
    Stop,
    Start,
    /// Adds this many microseconds to each of the server's tasks.
    Delay(u64),
}
