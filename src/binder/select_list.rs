//! Binds a select list: it expands each `*`, and names the result columns as MySQL does.

use std::cell::LazyCell;

use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind};

use super::scope::{Scope, ScopeColumn};
use super::{Binder, NamedExpr, last_identifier, unsupported};
use crate::error::{Result, bail};
use crate::parser::{byte_range, select_item_ranges};

/// The most columns in a result.
const MAX_ITEMS: usize = 4096;

/// The most characters in the name of a result column that has no alias.
const MAX_NAME_CHARS: usize = 255;

impl Binder<'_> {
    /// Binds the select list of the innermost block.
    pub(super) fn select_list(&mut self, select: &ast::Select) -> Result<Vec<NamedExpr>> {
        self.until_variable_types_settle(|binder| binder.select_list_once(select))
    }

    fn select_list_once(&mut self, select: &ast::Select) -> Result<Vec<NamedExpr>> {
        // An item such as `a +  1` is named by its text, exactly as written. Finding the texts
        // takes another scan of the SQL, so it waits until an item needs one.
        let sql = self.sql.clone();
        let start = byte_range(select.select_token.0.span).start;
        let item_ranges = LazyCell::new(|| select_item_ranges(&sql, start));

        // Each item joins the block as it is bound, since a later item's subquery may use its alias.
        self.block().items.clear();
        for (position, item) in select.projection.iter().enumerate() {
            let mut items = Vec::new();
            match item {
                SelectItem::ExprWithAlias { expr, alias } => items.push(NamedExpr {
                    name: alias.value.clone(),
                    value: self.expr(expr)?,
                }),
                SelectItem::UnnamedExpr(expr) => {
                    // A stored expression is bound without its text, so its items have no names.
                    let bytes = || item_ranges.get(position).cloned();
                    let text = || sql.get(bytes()?);
                    let name = simple_name(expr).or_else(text).unwrap_or_default();
                    let name: String = name.chars().take(MAX_NAME_CHARS).collect();
                    let value = self.expr(expr)?;
                    if self.view_edits.is_some()
                        && let Some(bytes) = bytes()
                    {
                        self.keep_item_name(bytes, &name);
                    }
                    items.push(NamedExpr { name, value });
                }
                SelectItem::Wildcard(_) => {
                    let columns = all_columns(&self.block().scope)?;
                    self.spell_out_star(item, &columns);
                    items.extend(columns.into_iter().map(as_item));
                }
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(table),
                    _,
                ) => {
                    let columns = table_columns(&self.block().scope, table)?;
                    self.spell_out_star(item, &columns);
                    items.extend(columns.into_iter().map(as_item));
                }
                other => return Err(unsupported(other)),
            }

            self.block().items.extend(items);
            if self.block().items.len() > MAX_ITEMS {
                bail!(
                    TooManyColumns,
                    "Too many columns: a result has at most {MAX_ITEMS}"
                );
            }
        }
        Ok(self.block().items.clone())
    }
}

/// Expands `*`.
fn all_columns(scope: &Scope) -> Result<Vec<ScopeColumn>> {
    if scope.tables.is_empty() {
        bail!(NoTablesUsed, "No tables used");
    }
    let columns = scope.columns.iter().filter(|column| !column.qualified_only);
    Ok(columns.cloned().collect())
}

/// Expands `table.*`.
fn table_columns(scope: &Scope, table: &ast::ObjectName) -> Result<Vec<ScopeColumn>> {
    let table = last_identifier(table).map_or("", |name| &name.value);
    let items: Vec<ScopeColumn> = scope
        .columns
        .iter()
        .filter(|column| column.is_in_table(table))
        .cloned()
        .collect();
    if items.is_empty() {
        bail!(UnknownTable, "Unknown table '{table}'");
    }
    Ok(items)
}

fn as_item(column: ScopeColumn) -> NamedExpr {
    NamedExpr {
        name: column.name,
        value: column.value,
    }
}

/// Returns the name of an item that is not named by its text: `t.a` and `(a)` are named `a`, and a
/// string is named by its contents.
fn simple_name(expr: &ast::Expr) -> Option<&str> {
    match expr {
        ast::Expr::Identifier(name) => Some(&name.value),
        ast::Expr::CompoundIdentifier(parts) => Some(&parts.last()?.value),
        ast::Expr::Nested(inner) => simple_name(inner),
        ast::Expr::Value(literal) => match &literal.value {
            ast::Value::SingleQuotedString(text) => Some(text),
            ast::Value::Null => Some("NULL"),
            _ => None,
        },
        _ => None,
    }
}
