//! Derives the columns of `CREATE TABLE ... SELECT` from the query's outputs.

use std::sync::Arc;

use crate::catalog::{Table, TableColumn, TableSchema, fit_row};
use crate::parser::{ColumnDefinition, DeclaredType, TableDefinition};
use crate::plan::{JobGraph, JoinKind, Operator, Query};
use crate::types::{Collation, CollationOrigin, TextForm, TextType, Type, same_name};

/// The length of a column that is made from a string expression with no length of its own.
const MAX_VARCHAR_LENGTH: u32 = 262_144;

/// For each of a query's outputs, returns the table column that it copies unchanged, if there is
/// one. The new column inherits that column's attributes, NOT NULL among them, so no output counts
/// as a copy if the query has an operator that might add NULLs.
pub fn copied_columns(query: &Query) -> Vec<Option<TableColumn>> {
    let mut may_add_nulls = false;
    query.plan.visit(&mut |plan| {
        may_add_nulls |= match &plan.operator {
            Operator::Join(join) => matches!(join.kind, JoinKind::Outer(_) | JoinKind::Full),
            Operator::Aggregate(_) | Operator::Union(_) | Operator::Recursion(_) => true,
            _ => false,
        };
    });
    if may_add_nulls {
        return vec![None; query.outputs.len()];
    }

    let copied = query.outputs.iter().map(|output| {
        let source = query.columns[output.id].source.as_ref()?;
        Some(source.table.schema.columns[source.position].clone())
    });
    copied.collect()
}

/// Adds a column to `definition` for each of the query's outputs. `copied` is the result of
/// [`copied_columns`].
///
/// Declared columns that the query lacks come first. An output with the name of a declared column
/// takes that column's definition. So `CREATE TABLE t (b TEXT, c INT) SELECT 1 a, 2 b` has the
/// columns `c`, `a` and `b`, and `b` is TEXT.
pub fn add_query_columns(
    definition: &mut TableDefinition,
    graph: &JobGraph,
    copied: Vec<Option<TableColumn>>,
) {
    let declared = &mut definition.columns;
    let mut selected = Vec::new();
    for (output, copied) in graph.outputs.iter().zip(copied) {
        let name = &output.name;
        let declaration = declared
            .iter()
            .position(|column| same_name(&column.name, name));
        selected.push(match (declaration, copied) {
            (Some(position), _) => declared.remove(position),
            (None, Some(source)) => copy_of_column(name, source),
            (None, None) => column_for_expression(name, graph.columns[output.id].ty),
        });
    }
    declared.extend(selected);
}

/// Shortens the strings of a table that has just been filled, if its row is wider than OceanBase
/// allows. The `declared` columns keep the types that the statement gave them.
pub fn fit_query_columns(table: &Table, declared: &[String]) -> Table {
    let mut schema = TableSchema::clone(&table.schema);
    let is_declared = |name: &str| declared.iter().any(|other| same_name(other, name));
    let adjustable: Vec<usize> = (0..schema.columns.len())
        .filter(|&position| !is_declared(&schema.columns[position].name))
        .collect();

    let mut fitted = table.clone();
    if fit_row(&mut schema, table, &adjustable) {
        fitted.schema = Arc::new(schema);
    }
    fitted
}

/// Defines a column like `source`, but without AUTO_INCREMENT, ON UPDATE or a generating
/// expression.
fn copy_of_column(name: &str, source: TableColumn) -> ColumnDefinition {
    let ty = DeclaredType {
        ty: source.ty,
        collation: Some(source.ty.collation().name().into()),
        width: source.width,
        unsigned: source.unsigned,
        zerofill: source.zerofill,
        spatial: source.spatial,
    };
    ColumnDefinition {
        not_null: !source.nullable,
        default: source.default,
        comment: source.comment,
        ..ColumnDefinition::new(name.into(), ty)
    }
}

/// Defines a nullable column for the values of an expression of type `ty`.
fn column_for_expression(name: &str, ty: Type) -> ColumnDefinition {
    let ty = storable_type(ty);
    let declared = DeclaredType {
        ty,
        collation: Some(ty.collation().name().into()),
        width: None,
        unsigned: false,
        zerofill: false,
        spatial: None,
    };
    ColumnDefinition::new(name.into(), declared)
}

/// Returns the nearest type to an expression's that a column can be declared with.
fn storable_type(ty: Type) -> Type {
    match ty {
        Type::Null => Type::Text(TextType {
            collation: Collation::GeneralCi,
            length: MAX_VARCHAR_LENGTH,
            form: TextForm::Varying,
            origin: CollationOrigin::Column,
        }),
        Type::Text(mut text) => {
            text.origin = CollationOrigin::Column;
            if text.form != TextForm::Lob {
                text.length = text.length.min(MAX_VARCHAR_LENGTH);
            }
            Type::Text(text)
        }

        // A column keeps no hidden digits of a quotient, and no fixed scale of a float.
        Type::Decimal {
            precision, scale, ..
        } => Type::Decimal {
            precision,
            scale,
            hidden: 0,
        },
        Type::Float { single, .. } => Type::Float {
            single,
            scale: None,
        },
        other => other,
    }
}
