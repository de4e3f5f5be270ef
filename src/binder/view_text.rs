//! Rewrites a view's query so that it names the columns which it would otherwise find anew at each
//! use. `SELECT * FROM a NATURAL JOIN b` becomes `SELECT a.k, a.x, b.y FROM a JOIN b USING (k)`, and
//! so means the same after the tables are altered. The rest of the text stays as it was written.

use std::collections::BTreeMap;
use std::ops::Range;

use itertools::Itertools;
use sqlparser::ast::{self, SelectItem, SetExpr, Spanned};

use super::Binder;
use super::scope::{Scope, ScopeColumn};
use crate::catalog::View;
use crate::error::{Error, Result};
use crate::parser::{TableName, byte_range, natural_join_at};
use crate::types::{quote_name, same_name};

/// The changes to make to a query's text.
pub(super) struct TextEdits {
    /// They are kept by the offset at which each starts. A part of a query may be bound more than once,
    /// and then makes the same change again.
    replacements: BTreeMap<usize, Replacement>,
    /// The database that the view is in.
    home: String,
}

struct Replacement {
    /// The end of the bytes that are replaced.
    end: usize,
    text: String,
}

impl TextEdits {
    fn replace(&mut self, bytes: Range<usize>, text: String) {
        let end = bytes.end;
        self.replacements
            .insert(bytes.start, Replacement { end, text });
    }

    fn apply(&self, sql: &str) -> String {
        let mut edited = String::new();
        let mut copied = 0;
        for (&start, replacement) in &self.replacements {
            edited += &sql[copied..start];
            edited += &replacement.text;
            copied = replacement.end;
        }
        edited + &sql[copied..]
    }
}

impl Binder<'_> {
    /// Checks a view's query, and returns the view with its columns spelled out. If the view has no
    /// column names yet, it gets those of the query's outputs. `home` is the database that it is in.
    pub fn spell_out_view(mut self, view: &View, home: &str) -> Result<View> {
        self.view_edits = Some(TextEdits {
            replacements: BTreeMap::new(),
            home: home.into(),
        });
        let bound = self.view_query(view).map_err(Error::without_span)?;
        let edits = self.view_edits.expect("the edits stay while binding");

        let mut columns = view.columns.clone();
        if columns.is_empty() {
            columns.extend(bound.outputs.into_iter().map(|output| output.name));
        }
        Ok(View {
            columns,
            query: edits.apply(&view.query),
            default_database: view.default_database.clone(),
        })
    }

    /// Returns the edits so far, if the text being bound is that of a view being spelled out.
    fn edits(&mut self) -> Option<&mut TextEdits> {
        if !self.open_views.is_empty() {
            return None;
        }
        self.view_edits.as_mut()
    }

    /// Spells out the database in which `name` was found, unless it is the view's own. A dump creates
    /// each view with that one as the current database.
    pub(super) fn spell_out_database(&mut self, name: &TableName, database: &str) {
        if name.database.is_none()
            && let Some(bytes) = &name.span
            && let Some(edits) = self.edits()
            && edits.home != database
        {
            edits.replace(
                bytes.start..bytes.start,
                format!("{}.", quote_name(database)),
            );
        }
    }

    /// Spells out the select item `star`, which stands for `columns` of the innermost block.
    pub(super) fn spell_out_star(&mut self, star: &SelectItem, columns: &[ScopeColumn]) {
        if self.edits().is_none() {
            return;
        }
        let scope = &self.block().scope;
        let list = columns.iter().map(|column| select_item(scope, column));
        let list = list.collect_vec().join(", ");
        if let Some(bytes) = star_bytes(star)
            && let Some(edits) = self.edits()
        {
            edits.replace(bytes, list);
        }
    }

    /// Leaves the stars of an EXISTS subquery as they are, since they read no column.
    pub(super) fn keep_stars_of(&mut self, query: &ast::Query) {
        if let SetExpr::Select(select) = &*query.body
            && let Some(edits) = self.edits()
        {
            for bytes in select.projection.iter().filter_map(star_bytes) {
                edits.replacements.remove(&bytes.start);
            }
        }
    }

    /// Gives the select item at `bytes` the alias `name` if its text, by which it is named, is edited.
    pub(super) fn keep_item_name(&mut self, bytes: Range<usize>, name: &str) {
        if let Some(edits) = self.edits()
            && edits.replacements.range(bytes.clone()).next().is_some()
        {
            edits.replace(bytes.end..bytes.end, format!(" AS {}", quote_name(name)));
        }
    }

    /// Spells out a NATURAL join, which equates the columns called `names`.
    pub(super) fn spell_out_natural(&mut self, join: &ast::Join, names: &[String]) -> Result<()> {
        let sql = self.sql.clone();
        let Some(edits) = self.edits() else {
            return Ok(());
        };
        let place = natural_join_at(&sql, byte_range(join.relation.span()).start)?;
        let condition = if names.is_empty() {
            " ON TRUE".into()
        } else {
            let mut names = names.iter().map(|name| quote_name(name));
            format!(" USING ({})", names.join(", "))
        };
        edits.replace(place.keyword, String::new());
        edits.replace(place.end..place.end, condition);
        Ok(())
    }
}

/// Returns the bytes of a select item that is `*` or `table.*`.
fn star_bytes(item: &SelectItem) -> Option<Range<usize>> {
    match item {
        SelectItem::Wildcard(options) => Some(byte_range(options.wildcard_token.0.span)),
        SelectItem::QualifiedWildcard(table, options) => {
            Some(byte_range(table.span()).start..byte_range(options.wildcard_token.0.span).end)
        }
        _ => None,
    }
}

/// Writes a select item that reads `column`, and has its name.
fn select_item(scope: &Scope, column: &ScopeColumn) -> String {
    if column.table.is_some() {
        return reference(scope, column);
    }

    // The column that USING makes of two is one of them, or after a FULL JOIN either of them.
    let read = column.value.columns();
    let sources = scope.columns.iter().filter(|source| {
        source.table.is_some()
            && same_name(&source.name, &column.name)
            && source.value.uses_any(&read)
    });
    let sources = sources.map(|source| reference(scope, source)).collect_vec();
    let name = quote_name(&column.name);
    match &sources[..] {
        [only] => only.clone(),
        _ if sources.is_empty() || sources.contains(&name) => name,
        _ => format!("COALESCE({}) AS {name}", sources.join(", ")),
    }
}

/// Writes the name of a table's column, with the qualifiers that tell it from all others.
fn reference(scope: &Scope, column: &ScopeColumn) -> String {
    let name = quote_name(&column.name);
    let tables = scope.tables.iter();
    let namesakes = tables.filter(|table| column.is_in_table(&table.alias));
    let namesakes = namesakes.collect_vec();
    let mut candidates = namesakes.iter();
    let table = candidates.find(|table| column.value.uses_any(&table.columns));

    // A derived table may have no name, and two tables of different databases may share one.
    let Some(table) = table.filter(|table| table.is_named) else {
        return name;
    };
    let qualified = format!("{}.{name}", quote_name(&table.alias));
    match &table.database {
        Some(database) if namesakes.len() > 1 => format!("{}.{qualified}", quote_name(database)),
        _ => qualified,
    }
}
