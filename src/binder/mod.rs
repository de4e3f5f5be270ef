//! The binder turns a syntax tree into a logical plan. It resolves each name to a query-wide
//! column id, gives each value its type, and reports the errors that need no rows to be found.
//!
//! The plan follows the text literally: tables are joined in the order written, and WHERE is a
//! filter above the joins. Views and CTEs are expanded where they are used, and each subquery
//! becomes a lateral join. Making that plan fast is the optimizer's job.
//!
//! Start reading at [`Binder::select`]. Every file adds methods to the one [`Binder`] type.
//!
//! | Files | What they bind |
//! |---|---|
//! | `query`, `cte`, `set_operation` | what surrounds a SELECT: WITH, UNION, INTERSECT, EXCEPT |
//! | `select` | one SELECT, clause by clause |
//! | `from`, `join`, `select_list`, `group_by`, `order_by`, `hints`, `locking` | the clauses of a SELECT |
//! | `scope`, `block` | column names, by way of the FROM clause and the enclosing SELECTs |
//! | `expression`, `call`, `literal` | scalar expressions |
//! | `aggregate`, `window`, `window_frame`, `subquery`, `user_variables`, `volatile` | expressions that need an operator of their own |
//! | `change`, `row` | the rows that UPDATE and DELETE choose; expressions over a single row |
//! | `view_text` | a new view's query, whose stars it spells out |
//! | `define`, `partitioning`, `partition_function` | table definitions |

mod aggregate;
mod block;
mod call;
mod change;
mod cte;
mod define;
mod expression;
mod foreign_key;
mod from;
mod group_by;
mod hints;
mod index;
mod join;
mod literal;
mod locking;
mod order_by;
mod partition_function;
mod partitioning;
mod query;
mod row;
mod scope;
mod select;
mod select_list;
mod set_operation;
mod subquery;
mod user_variables;
mod view_text;
mod volatile;
mod window;
mod window_frame;

use std::fmt::Display;
use std::rc::Rc;

use foldhash::HashSet;
use sqlparser::ast;
use sqlparser::tokenizer::Span;

use crate::catalog::{Catalog, LockKey, Table};
use crate::error::{Error, Result, bail, error};
use crate::expr::Expr;
use crate::files::FileTable;
use crate::function::Environment;
use crate::parser::{TableName, Variable};
use crate::plan::{Hints, OutputColumn, Plan, Projection, Query, QueryColumns};
use crate::types::Type;
use crate::vector::Batch;
use block::QueryBlock;
use cte::Cte;
use from::ViewName;
use query::first_select;
use subquery::join_subqueries;
use view_text::TextEdits;

pub use change::{BoundChange, ChangedColumn, ChangedTable};
pub use define::collation_named;
pub use from::column_in_zone;
pub use hints::MAX_DEGREE;
pub use literal::{number_literal, plain_literal};
pub use query::{calculates_found_rows, outermost_query};
pub use row::{BoundAssignment, RowScope};
pub use user_variables::AssignedVariables;

/// The most query blocks in a statement, once its views and CTEs are expanded. Each use of a view
/// or a CTE is bound anew, so a short statement can stand for exponentially many blocks.
const MAX_BLOCKS: usize = 10_000;

/// The most characters of unsupported syntax that an error message quotes.
const MAX_QUOTED_CHARS: usize = 60;

/// A system table as it is at one moment.
pub struct SystemTableContents {
    /// The name and the type of each column.
    pub columns: Vec<(&'static str, Type)>,
    pub rows: Batch,
}

/// What the binder needs from the session that runs the statement.
pub trait Context {
    fn catalog(&self) -> &Catalog;

    /// Returns the session state that functions read, such as the current database and time zone.
    fn environment(&self) -> &Environment;

    /// Returns the value of a user or system variable, as a literal.
    fn variable(&self, variable: &Variable) -> Result<Expr>;

    /// Returns the place where `@name := value` stores its values while the statement runs.
    fn assigned_variables(&self) -> &AssignedVariables;

    /// Makes the rows of a system table. Returns `None` if `database` is an ordinary database.
    fn system_table(&self, database: &str, name: &str) -> Result<Option<SystemTableContents>>;

    /// Opens the files that match `pattern`, to learn their columns.
    fn open_files(&self, pattern: &str) -> Result<FileTable>;

    /// Returns the session's limits that are compiled into a plan.
    fn plan_limits(&self) -> Result<PlanLimits>;

    /// Adds a warning to the statement.
    fn warn(&self, warning: Error);

    /// Returns the value of the marker (`?`) at the byte `offset`, as a literal. Only a prepared
    /// statement has any.
    fn parameter(&self, _offset: usize) -> Option<Expr> {
        None
    }

    /// Returns the locks that other transactions have on a table's rows at this moment.
    fn keys_locked_by_others(&self, _table: &Table) -> HashSet<LockKey> {
        HashSet::default()
    }

    /// Whether the session has accepted the definition of `object` without keeping it.
    fn has_discarded(&self, _object: &Discarded) -> bool {
        false
    }
}

/// Something that a query may name, and whose definition is accepted only so that a dump loads.
#[derive(PartialEq, Eq, Hash)]
pub enum Discarded {
    /// A stored function, in any database.
    Function(String),
    /// A view that needs such a function.
    View { database: String, name: String },
}

/// The system variables whose values become part of a plan.
pub struct PlanLimits {
    /// The most bytes in a result of GROUP_CONCAT.
    pub group_concat_max_len: usize,
    /// The most rounds of a recursive CTE.
    pub cte_max_recursion_depth: usize,
}

/// The state of binding one statement.
pub struct Binder<'a> {
    context: &'a dyn Context,
    /// The text being bound, from which result columns take their names. Inside a view, this is
    /// the view's text.
    sql: Rc<str>,
    /// The database of unqualified table names. A view brings its own.
    database: Option<String>,
    /// Every column made so far. A `ColumnId` is a position in this list.
    columns: QueryColumns,
    hints: Hints,
    /// The query blocks that enclose the expression being bound, innermost last.
    blocks: Vec<QueryBlock>,
    /// The CTEs in scope, in the order of their definitions.
    ctes: Vec<Cte>,
    /// The views being expanded, outermost first. They reveal a view that contains itself.
    open_views: Vec<ViewName>,
    /// The user variables that the SELECTs bound so far assign row by row.
    row_by_row_variables: Vec<String>,
    /// How many expressions enclose the one being bound.
    expression_depth: usize,
    /// Whether any expression so far has been volatile. Until one is, none needs checking for copies.
    has_volatile_calls: bool,
    /// How many query blocks have been bound, which [`MAX_BLOCKS`] limits.
    block_count: usize,
    /// The changes to the text of the view that is being defined, if one is.
    view_edits: Option<TextEdits>,
    /// The statement's first SELECT, which alone may have SQL_CALC_FOUND_ROWS.
    first_select: Option<Span>,
}

/// A bound query or subquery: a plan, and the columns of that plan which form the result.
struct BoundQuery {
    plan: Plan,
    outputs: Vec<OutputColumn>,
}

/// A bound expression with the name of its result column, such as an item of a select list.
#[derive(Clone)]
struct NamedExpr {
    name: String,
    value: Expr,
}

impl NamedExpr {
    /// Wraps a value whose column is only ever found by its position.
    fn unnamed(value: Expr) -> Self {
        Self {
            name: String::new(),
            value,
        }
    }
}

impl<'a> Binder<'a> {
    /// Makes a binder for syntax that was parsed from `sql`.
    pub fn new(context: &'a dyn Context, sql: &str) -> Self {
        Self {
            context,
            sql: sql.into(),
            database: context.environment().database.clone(),
            columns: QueryColumns::default(),
            hints: Hints::default(),
            blocks: Vec::new(),
            ctes: Vec::new(),
            open_views: Vec::new(),
            row_by_row_variables: Vec::new(),
            expression_depth: 0,
            has_volatile_calls: false,
            block_count: 0,
            view_edits: None,
            first_select: None,
        }
    }

    /// Binds a whole query.
    pub fn bind_query(mut self, query: &ast::Query) -> Result<Query> {
        self.first_select = first_select(query).map(|select| select.select_token.0.span);
        let bound = self.query(query)?;
        Ok(self.finish(bound))
    }

    /// Binds a lone expression as the query `SELECT value`, so that it may hold subqueries.
    pub fn bind_value(mut self, value: &ast::Expr) -> Result<Query> {
        let mut block = QueryBlock::default();
        let value = self.in_block(&mut block, |binder| binder.expr(value))?;
        let plan = join_subqueries(Plan::default(), block.subqueries);
        let bound = self.project(plan, vec![NamedExpr::unnamed(value)]);
        Ok(self.finish(bound))
    }

    /// Adds the statement's columns and hints to its outermost query.
    fn finish(self, bound: BoundQuery) -> Query {
        Query {
            plan: bound.plan,
            temp_tables: Vec::new(),
            rules: Default::default(),
            outputs: bound.outputs,
            columns: self.columns,
            hints: self.hints,
        }
    }

    /// Makes `items` the result of `plan`. An item that is already a column of the plan is used as
    /// it is. The others are computed into new columns, and equal items share one.
    fn project(&mut self, plan: Plan, mut items: Vec<NamedExpr>) -> BoundQuery {
        let values = items.iter_mut().map(|item| &mut item.value).collect();
        let plan = self.compute_repeated_calls(plan, values);

        let mut computed: Vec<Projection> = Vec::new();
        let mut outputs = Vec::new();

        for NamedExpr { name, value } in items {
            // A column of an enclosing query is copied, or an outer join to this query could not
            // make it NULL.
            let id = if let Some(id) = value.as_column()
                && !self.blocks.iter().any(|block| block.provides(id))
            {
                id
            } else if let Some(earlier) = computed.iter().find(|earlier| earlier.value == value) {
                earlier.id
            } else {
                let id = self.columns.add_for(&value);
                computed.push(Projection { id, value });
                id
            };
            outputs.push(OutputColumn { name, id });
        }

        BoundQuery {
            plan: plan.compute(computed),
            outputs,
        }
    }

    /// Returns an expression that reads each of `outputs`.
    fn output_exprs(&self, outputs: &[OutputColumn]) -> Vec<Expr> {
        outputs
            .iter()
            .map(|output| self.columns.expr(output.id))
            .collect()
    }

    /// Counts one more query block, and fails if the statement has too many.
    fn count_block(&mut self) -> Result<()> {
        self.block_count += 1;
        if self.block_count > MAX_BLOCKS {
            bail!(
                TooManyTables,
                "The statement has more than {MAX_BLOCKS} SELECTs, with its views and CTEs written out"
            );
        }
        Ok(())
    }
}

/// Returns the database that a table's name refers to: the one that it names, or else `current`.
pub fn database_of<'a>(name: &'a TableName, current: Option<&'a str>) -> Result<&'a str> {
    name.database
        .as_deref()
        .or(current)
        .ok_or_else(|| error!(NoDatabaseSelected, "No database selected"))
}

/// Returns the last part of a dotted name, such as `t` of `db.t`.
fn last_identifier(name: &ast::ObjectName) -> Option<&ast::Ident> {
    name.0.last()?.as_ident()
}

/// Makes the error for syntax that sqlparser accepts and shoal does not run.
fn unsupported(syntax: &impl Display) -> Error {
    let start: String = syntax.to_string().chars().take(MAX_QUOTED_CHARS).collect();
    Error::unsupported(format!("'{start}'"))
}
