//! Query blocks, and the resolution of column names through them.
//!
//! A query block is one SELECT, without the subqueries nested in it. The binder keeps a stack of
//! the blocks that enclose the expression being bound. A name is looked up from the innermost block
//! outwards, and a name found in an outer block makes the subquery correlated.
//!
//! A block also collects what its expressions need from the plan. `SUM(x) + 1` cannot be evaluated
//! from one row, so binding it records the call `SUM(x)` in the block under a new column id, say
//! `#7`, and returns `#7 + 1`. Window functions and subqueries are handled in the same way.
//! [`Binder::select`] afterwards adds the operators that produce those columns.

use itertools::Itertools;
use sqlparser::ast::{self, Ident};

use super::scope::{Ambiguous, Qualifier, Scope};
use super::subquery::Subquery;
use super::user_variables::VariableTypes;
use super::{Binder, NamedExpr};
use crate::catalog::suggest_nearest_name;
use crate::error::{Result, error};
use crate::expr::{ColumnSet, Expr};
use crate::parser::byte_range;
use crate::plan::{AggregateColumn, Window};
use crate::types::{Type, same_name};
use crate::vector::ColumnId;

/// The clause that an expression stands in. It decides which names and functions are allowed.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Clause {
    On,
    Where,
    GroupBy,
    Having,
    OrderBy,
    SelectList,
    /// Any other place, such as a row of VALUES, a column's default or the SET of an UPDATE.
    #[default]
    Other,
}

impl Clause {
    /// Returns the clause's name in MySQL's error messages.
    pub fn name(self) -> &'static str {
        match self {
            Self::On => "on clause",
            Self::Where => "where clause",
            Self::GroupBy => "group statement",
            Self::Having => "having clause",
            Self::OrderBy => "order clause",
            Self::SelectList | Self::Other => "field list",
        }
    }

    /// Whether the clause is evaluated after grouping, and so may use aggregates.
    pub fn allows_aggregates(self) -> bool {
        matches!(self, Self::SelectList | Self::Having | Self::OrderBy)
    }

    /// Whether the clause is evaluated after the window functions, and so may use them.
    pub fn allows_window_functions(self) -> bool {
        matches!(self, Self::SelectList | Self::OrderBy)
    }
}

/// A SELECT that is being bound. An expression outside any SELECT, an ON clause and a derived
/// table each get a block too, which says what names they see.
#[derive(Default)]
pub(super) struct QueryBlock {
    // The names that expressions can use.
    pub scope: Scope,
    /// The items of the select list that have been bound so far.
    pub items: Vec<NamedExpr>,
    /// The expressions of GROUP BY that have been bound so far.
    pub group_keys: Vec<Expr>,
    /// The definitions in the WINDOW clause.
    pub named_windows: Vec<ast::NamedWindowDefinition>,

    // The place of the expression being bound.
    pub clause: Clause,
    /// Whether the expression is an argument of an aggregate.
    pub in_aggregate: bool,

    // What the expressions bound so far need from the plan.
    /// Each aggregate call, with the column that stands for its result.
    pub aggregates: Vec<AggregateColumn>,
    pub grouping_calls: Vec<GroupingCall>,
    /// The window function calls, gathered by their PARTITION BY and ORDER BY.
    pub windows: Vec<Window>,
    /// The subqueries that are not yet joined to the plan, in the order in which they were bound.
    pub subqueries: Vec<Subquery>,
    /// The user variables that the select list assigns with `:=`.
    pub assigned_variables: VariableTypes,
}

/// A call of `GROUPING(key)`, which tells a ROLLUP's totals from its ordinary rows.
pub(super) struct GroupingCall {
    /// The column that stands for the call's result.
    pub result: ColumnId,
    pub key: Expr,
}

impl QueryBlock {
    pub fn new(scope: Scope, clause: Clause) -> Self {
        Self {
            scope,
            clause,
            ..Self::default()
        }
    }

    /// Whether the column comes from this block's FROM clause, or is one of its aggregates.
    pub fn provides(&self, id: ColumnId) -> bool {
        let tables = &self.scope.tables;
        tables.iter().any(|table| table.columns.contains(&id))
            || self.aggregates.iter().any(|aggregate| aggregate.id == id)
    }

    /// Returns the columns that stand for the results of this block's window functions.
    pub fn window_results(&self) -> ColumnSet {
        let calls = self.windows.iter().flat_map(|window| &window.calls);
        calls.map(|call| call.id).collect()
    }

    /// Whether any of `columns` stands for an aggregate or a window function of this block.
    pub fn has_aggregate_or_window_among(&self, columns: &ColumnSet) -> bool {
        let mut aggregates = self.aggregates.iter();
        aggregates.any(|aggregate| columns.contains(&aggregate.id))
            || !self.window_results().is_disjoint(columns)
    }

    /// Finds the select-list item with this name. Several items may share the name if they have
    /// the same value, as in `SELECT a, a`.
    pub fn find_item(&self, name: &str) -> Result<Option<&Expr>, Ambiguous> {
        let mut matches = self
            .items
            .iter()
            .filter(|item| same_name(&item.name, name))
            .map(|item| &item.value);
        let first = matches.next();
        if matches.any(|other| Some(other) != first) {
            return Err(Ambiguous);
        }
        Ok(first)
    }

    /// Resolves a column reference in this block alone. `from_subquery` says that the reference
    /// stands in a subquery of this block.
    fn resolve(
        &self,
        qualifier: Qualifier,
        name: &str,
        from_subquery: bool,
    ) -> Result<Option<&Expr>, Ambiguous> {
        let column = self.scope.find(qualifier, name);
        let column = column.map(|found| found.map(|column| &column.value));

        // A column of FROM usually wins over a select-list alias. In HAVING, outside any aggregate,
        // it wins only if it is a group key.
        let aliases_first = self.clause == Clause::Having && !self.in_aggregate;
        if let Ok(Some(value)) = column
            && (!aliases_first || self.group_keys.contains(value))
        {
            return Ok(Some(value));
        }

        // Only a bare name can be an alias. An alias also settles a name that is ambiguous in FROM.
        // Within the select list, only a subquery can use one.
        let sees_aliases = self.clause != Clause::SelectList || from_subquery;
        if let Qualifier::Written([]) = qualifier
            && sees_aliases
            && let Some(value) = self.find_item(name)?
        {
            return Ok(Some(value));
        }

        // HAVING sees another column of FROM only if the select list or GROUP BY mentions it, so
        // `SELECT a FROM t HAVING b > 0` fails. A subquery in HAVING sees all the columns.
        let visible = |value: &&Expr| from_subquery || self.is_selected_or_grouped(value);
        Ok(column?.filter(visible))
    }

    /// Whether `column` appears anywhere in the select list or in GROUP BY.
    fn is_selected_or_grouped(&self, column: &Expr) -> bool {
        let selected = self.items.iter().map(|item| &item.value);
        selected
            .chain(&self.group_keys)
            .any(|value| value.any(&mut |part| part == column))
    }
}

impl Binder<'_> {
    /// Runs `bind` with `block` as the innermost block. Afterwards `block` holds whatever the
    /// expressions that were bound have recorded in it.
    pub(super) fn in_block<T>(
        &mut self,
        block: &mut QueryBlock,
        bind: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        self.blocks.push(std::mem::take(block));
        let result = bind(self);
        *block = self.blocks.pop().expect("the block was pushed above");
        result
    }

    /// Returns the innermost block.
    pub(super) fn block(&mut self) -> &mut QueryBlock {
        self.blocks
            .last_mut()
            .expect("expressions are bound within a block")
    }

    /// Binds a column reference: `name`, `table.name` or `database.table.name`.
    pub(super) fn column(&mut self, parts: &[Ident]) -> Result<Expr> {
        match parts.split_last() {
            Some((name, qualifier)) => self.qualified_column(Qualifier::Written(qualifier), name),
            // `SourceColumn` makes a reference of no parts if its table and name are both empty.
            None => Ok(Expr::null(Type::Null)),
        }
    }

    /// Binds a column reference to the nearest enclosing block that knows the name.
    pub(super) fn qualified_column(&mut self, qualifier: Qualifier, name: &Ident) -> Result<Expr> {
        let clause = self.block().clause.name();
        let start = match qualifier {
            Qualifier::Written(parts) => byte_range(parts.first().unwrap_or(name).span).start,
            Qualifier::NewRow => 0,
        };
        let span = start..byte_range(name.span).end;

        // Search from the innermost block outwards.
        for (distance, block) in self.blocks.iter().rev().enumerate() {
            match block.resolve(qualifier, &name.value, distance > 0) {
                Ok(Some(value))
                    if block.clause == Clause::SelectList
                        && block.has_aggregate_or_window_among(&value.columns()) =>
                {
                    let error = error!(
                        IllegalReference,
                        "Reference '{}' not supported (reference to group function)", name.value
                    );
                    return Err(error.with_span(span));
                }
                Ok(Some(value)) => return Ok(value.clone()),
                Ok(None) => {}
                Err(Ambiguous) => {
                    let text = reference_text(qualifier, name);
                    let error = error!(AmbiguousColumn, "Column '{text}' in {clause} is ambiguous");
                    return Err(error.with_span(span));
                }
            }
        }

        // No block knows the name, so suggest a similar one.
        let text = reference_text(qualifier, name);
        let error = error!(UnknownColumn, "Unknown column '{text}' in '{clause}'");
        let columns = self.blocks.iter().flat_map(|block| &block.scope.columns);
        let known = columns.map(|column| column.name.as_str());
        Err(suggest_nearest_name(error, &name.value, known).with_span(span))
    }
}

/// Writes a column reference for an error message.
fn reference_text(qualifier: Qualifier, name: &Ident) -> String {
    match qualifier {
        Qualifier::Written(parts) => parts.iter().chain([name]).map(|part| &part.value).join("."),
        Qualifier::NewRow => name.value.clone(),
    }
}
