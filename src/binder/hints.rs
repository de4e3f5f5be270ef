//! Binds optimizer hints, such as `/*+ parallel(4) leading(a b) */`, to the tables of their SELECT.
//!
//! A bad hint never fails the statement. It is kept with the reason why it is ignored.

use itertools::Itertools;
use sqlparser::ast::{TableIndexDirective, TableIndexHintType};

use super::Binder;
use super::scope::{Scope, ScopeTable};
use crate::parser::{WrittenHint, parse_hints};
use crate::plan::{Hint, HintKind, IndexHint, JoinStrategy, JoinTree, Side, TableRef};
use crate::types::same_name;

/// The greatest parallel degree, as in OceanBase.
pub const MAX_DEGREE: usize = 10_240;

/// Why a hint about indexes is not obeyed, unless the choice of an access path says that it is.
const UNREAD_INDEX: &str = "the plan cannot read what it names";

/// A bound part of a hint, or the reason why the hint is ignored, worded for the user.
type HintResult<T> = Result<T, String>;

impl Binder<'_> {
    /// Adds the hints in `comment` to those of the statement. They name tables of `scope`.
    pub(super) fn add_hints(&mut self, comment: &str, scope: &Scope) {
        for written in parse_hints(comment) {
            // A hint about joins starts out refused. The step that obeys it clears the refusal.
            let (kind, refusal) = match bind_hint(&written, scope) {
                Ok(kind @ HintKind::Parallel(_)) => (Some(kind), None),
                Ok(kind @ HintKind::Index(..)) => (Some(kind), Some(UNREAD_INDEX.into())),
                Ok(kind) => (Some(kind), Some("the plan has no join that it fits".into())),
                Err(reason) => (None, Some(reason)),
            };
            self.hints.0.push(Hint {
                text: written.text,
                kind,
                refusal,
            });
        }
    }

    /// Adds the USE INDEX, FORCE INDEX and IGNORE INDEX clauses of the one table in `scope`.
    pub(super) fn add_index_clauses(&mut self, clauses: &[TableIndexDirective], scope: &Scope) {
        for clause in clauses {
            let TableIndexDirective::MySql(clause) = clause else {
                continue;
            };
            let names: Vec<&str> = clause
                .index_names
                .iter()
                .map(|name| name.value.as_str())
                .collect();
            let bound = match (&clause.hint_type, scope.tables.first()) {
                (_, None) => Err("it follows no table".into()),
                (TableIndexHintType::Ignore, Some(table)) => {
                    index_hint(table, &names, IndexHint::Ignore)
                }
                (_, Some(table)) => index_hint(table, &names, IndexHint::Use),
            };
            self.hints.0.push(Hint {
                text: clause.to_string(),
                refusal: Some(
                    bound
                        .as_ref()
                        .err()
                        .map_or(UNREAD_INDEX, String::as_str)
                        .into(),
                ),
                kind: bound.ok(),
            });
        }
    }
}

/// Binds a hint that names some of a table's indexes. With no names, it is about the table itself.
fn index_hint(
    table: &ScopeTable,
    names: &[&str],
    make: fn(Vec<Option<usize>>) -> IndexHint,
) -> HintResult<HintKind> {
    let Some(stored) = &table.stored else {
        return Err(format!("{} is not a stored table", table.alias));
    };
    let mut indexes = Vec::new();
    for name in names {
        let mut known = stored.table.indexes.iter();
        let position = known.position(|index| same_name(index.name(), name));
        if position.is_none() && !same_name(name, "primary") {
            return Err(format!("{} has no index called {name}", table.alias));
        }
        indexes.push(position);
    }
    if names.is_empty() {
        indexes.push(None);
    }
    Ok(HintKind::Index(stored.row_id, make(indexes)))
}

fn scope_table<'a>(alias: &str, scope: &'a Scope) -> HintResult<&'a ScopeTable> {
    let columns = find_table(alias, scope)?;
    let table = scope.tables.iter().find(|table| table.columns == columns);
    Ok(table.expect("the columns are those of a table in scope"))
}

fn bind_hint(hint: &WrittenHint, scope: &Scope) -> HintResult<HintKind> {
    let Some(arguments) = &hint.arguments else {
        return Err("a parenthesis is not closed".into());
    };
    let arguments: Vec<&str> = arguments.iter().map(String::as_str).collect();

    match (hint.name.as_str(), &arguments[..]) {
        // A degree holds for the whole statement, so the tables that it names are only checked.
        ("parallel", [degree]) => parallel(degree),
        ("parallel", [table, degree]) => {
            find_table(table, scope)?;
            parallel(degree)
        }
        ("no_parallel", tables) => {
            find_tables(tables, scope)?;
            Ok(HintKind::Parallel(1))
        }

        ("ordered", []) => {
            let tables = scope.tables.iter().map(|table| table.columns.clone());
            Ok(HintKind::Order(tables.map(JoinTree::Table).collect()))
        }
        ("leading", [_, ..]) => {
            if !find_tables(&arguments, scope)?.iter().all_unique() {
                return Err("it names a table twice".into());
            }
            Ok(HintKind::Order(join_trees(&arguments, scope)?))
        }
        ("use_hash" | "use_nl", [_, ..]) => Ok(HintKind::Method {
            tables: find_tables(&arguments, scope)?,
            hash: hint.name == "use_hash",
        }),
        ("pq_distribute", [tables @ .., left, right]) if !tables.is_empty() => {
            let columns = find_tables(tables, scope)?.into_iter().flatten().collect();
            Ok(HintKind::Distribute(columns, strategy(left, right)?))
        }

        ("index", [table, names @ ..]) if !names.is_empty() => {
            index_hint(scope_table(table, scope)?, names, IndexHint::Use)
        }
        ("no_index", [table, names @ ..]) if !names.is_empty() => {
            index_hint(scope_table(table, scope)?, names, IndexHint::Ignore)
        }
        ("full", [table]) => index_hint(scope_table(table, scope)?, &[], IndexHint::Use),

        (
            "parallel" | "ordered" | "leading" | "use_hash" | "use_nl" | "pq_distribute" | "index"
            | "no_index" | "full",
            _,
        ) => Err("its arguments are wrong".into()),
        _ => Err("shoal has no such hint".into()),
    }
}

fn parallel(degree: &str) -> HintResult<HintKind> {
    match degree.parse() {
        Ok(degree @ 1..=MAX_DEGREE) => Ok(HintKind::Parallel(degree)),
        _ => Err(format!("the degree must be from 1 to {MAX_DEGREE}")),
    }
}

/// Finds a table by its alias. A plan knows a table by the set of its column ids.
fn find_table(alias: &str, scope: &Scope) -> HintResult<TableRef> {
    match scope.tables.iter().find(|table| *table.alias == *alias) {
        Some(table) => Ok(table.columns.clone()),
        None => Err(format!("this SELECT has no table '{alias}'")),
    }
}

/// Finds each table among a hint's arguments, and skips the parentheses.
fn find_tables(arguments: &[&str], scope: &Scope) -> HintResult<Vec<TableRef>> {
    arguments
        .iter()
        .filter(|argument| !matches!(**argument, "(" | ")"))
        .map(|alias| find_table(alias, scope))
        .collect()
}

/// Reads the arguments of `leading`. Parentheses make a subtree: `leading(a (b c))` joins `a` to
/// the join of `b` and `c`.
fn join_trees(arguments: &[&str], scope: &Scope) -> HintResult<Vec<JoinTree>> {
    // `current` is the list being read, and `enclosing` holds the unfinished lists around it.
    let mut current = Vec::new();
    let mut enclosing: Vec<Vec<JoinTree>> = Vec::new();

    for &argument in arguments {
        match argument {
            "(" => {
                if enclosing.len() >= scope.tables.len() {
                    return Err("it has too many parentheses".into());
                }
                enclosing.push(current);
                current = Vec::new();
            }
            ")" => {
                if current.is_empty() {
                    return Err("it has empty parentheses".into());
                }
                let subtree = JoinTree::Nested(current);
                current = enclosing.pop().ok_or("its parentheses do not pair")?;
                current.push(subtree);
            }
            alias => current.push(JoinTree::Table(find_table(alias, scope)?)),
        }
    }
    Ok(current)
}

/// Reads the two distribution methods of `pq_distribute`, one for each side of the join.
fn strategy(left: &str, right: &str) -> HintResult<JoinStrategy> {
    match (left, right) {
        ("none", "none" | "all") | ("all", "none") => Ok(JoinStrategy::InPlace),
        ("hash", "hash") => Ok(JoinStrategy::HashBoth),
        ("partition", "none") => Ok(JoinStrategy::Partition(Side::Left)),
        ("none", "partition") => Ok(JoinStrategy::Partition(Side::Right)),
        ("broadcast" | "bc2host", "none") => Ok(JoinStrategy::Broadcast(Side::Left)),
        ("none", "broadcast") => Ok(JoinStrategy::Broadcast(Side::Right)),
        ("hash", "none") => Ok(JoinStrategy::Hash(Side::Left)),
        ("none", "hash") => Ok(JoinStrategy::Hash(Side::Right)),
        ("local", "local") => Ok(JoinStrategy::Gather),
        _ => Err(format!(
            "'{left} {right}' is not a pair of methods that shoal has"
        )),
    }
}
