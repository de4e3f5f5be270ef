//! The statements. Queries and expressions inside them are sqlparser's trees.

use std::ops::Range;

use sqlparser::ast::{Expr, Ident, OrderByExpr, Query, TableWithJoins, With};

use super::definition::{Alteration, TableDefinition};
use crate::files::Delimiters;

pub enum Statement {
    Query(Box<Query>, Option<Destination>),
    Explain(ExplainStyle, Box<Statement>),
    Insert(Box<Insert>),
    /// UPDATE or DELETE.
    Change(Box<Change>),
    Load(Box<Load>),
    Define(Definition),
    Use(String),
    Set(Vec<(Variable, Option<Expr>)>),
    Show(Show),
    Transaction(Transaction),
    Analyze(Vec<TableName>),
    Call(String, Vec<Expr>),
    Do(Vec<Expr>),
    Server(usize, ServerCommand),
    /// Accepted so that a dump loads, and not honoured: it names the feature.
    Unhonoured(&'static str),
    /// A statement with nothing to do here, such as LOCK TABLES.
    Nothing,
}

/// A statement that changes the catalog.
pub enum Definition {
    CreateDatabase {
        name: String,
        if_absent: bool,
        collation: Option<String>,
    },
    DropDatabase {
        name: String,
        if_exists: bool,
    },
    CreateTable {
        name: TableName,
        if_absent: bool,
        table: Box<TableDefinition>,
        query: Option<Box<Query>>,
    },
    CreateTableLike {
        name: TableName,
        if_absent: bool,
        model: TableName,
    },
    CreateView {
        name: TableName,
        replace: bool,
        columns: Vec<String>,
        query: String,
    },
    Drop {
        names: Vec<TableName>,
        if_exists: bool,
        views: bool,
    },
    Alter(TableName, Vec<Alteration>),
    Rename(Vec<(TableName, TableName)>),
    Truncate(TableName),
    CreateTableGroup {
        name: String,
        if_absent: bool,
        sharding: Option<String>,
    },
    DropTableGroup {
        name: String,
        if_exists: bool,
    },
    AddToTableGroup(String, Vec<TableName>),
}

/// In lower case, as OceanBase keeps the names of databases and tables.
#[derive(Clone, Debug)]
pub struct TableName {
    pub database: Option<String>,
    pub name: String,
    pub span: Option<Range<usize>>,
}

pub enum Destination {
    Variables(Vec<String>),
    File(String, Delimiters),
}

#[derive(Clone, Copy, Default)]
pub struct ExplainStyle {
    pub analyze: bool,
    pub detail: Detail,
    pub json: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Detail {
    Basic,
    #[default]
    Usual,
    Extended,
}

/// `column = value`, where the column may be qualified.
#[derive(Clone)]
pub struct Assignment {
    pub column: Vec<Ident>,
    pub value: Expr,
}

pub struct Insert {
    pub target: Target,
    pub columns: Option<Vec<String>>,
    pub rows: InsertRows,
    /// From `VALUES (...) AS alias`.
    pub alias: Option<String>,
    /// From `AS alias (a, b)`.
    pub renamed: Vec<String>,
    pub on_duplicate: Vec<Assignment>,
}

/// The table that rows are added to, and what to do with those that do not fit.
pub struct Target {
    /// Hints that no SELECT has taken.
    pub hints: String,
    pub table: TableName,
    pub partitions: Vec<String>,
    pub ignore: bool,
    pub replace: bool,
}

pub enum InsertRows {
    Values {
        width: usize,
        rows: usize,
        cells: Vec<Cell>,
    },
    Query(Box<Query>),
}

/// A value in a VALUES list. Dumps hold millions, and a syntax tree's node is 328 bytes.
pub enum Cell {
    Null,
    Default,
    Int(i64),
    /// Digits with a point.
    Decimal(Box<str>),
    Text(Box<str>),
    Other(Box<Expr>),
}

pub struct Change {
    pub with: Option<With>,
    pub action: Action,
    pub hints: String,
    pub ignore: bool,
    pub from: Vec<TableWithJoins>,
    pub filter: Option<Expr>,
    pub order: Vec<OrderByExpr>,
    pub limit: Option<u64>,
}

pub enum Action {
    Update(Vec<Assignment>),
    /// The tables to delete from; none means the only one.
    Delete(Vec<TableName>),
}

pub struct Load {
    pub path: String,
    pub target: Target,
    pub delimiters: Delimiters,
    pub skipped_lines: u64,
    /// Columns, or variables with their at sign.
    pub fields: Vec<String>,
    pub assignments: Vec<Assignment>,
}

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

pub enum Show {
    List(Listing, Option<ShowFilter>),
    CreateTable(TableName),
    CreateDatabase(String),
    Trace(TraceFormat, Option<String>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TraceFormat {
    Text,
    Chrome,
    Html,
}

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
    TableGroups,
    Warnings,
}

pub enum ShowFilter {
    Like(String),
    /// The condition's text.
    Where(String),
}

pub enum Transaction {
    Begin { read_only: bool },
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    Release(String),
}

pub enum ServerCommand {
    Stop,
    Start,
    /// Adds this many microseconds to each of its tasks.
    Delay(u64),
}
