//! Turns one column of an INSERT's VALUES list into a vector of stored values.
//!
//! The values of a column need not have one type: `VALUES (1), ('2'), (DEFAULT)` has an integer, a
//! string and a default. Conversion works on whole vectors, so the values are sorted into a bucket
//! for each type, each bucket is converted at once, and the results are put back in row order.

use indexmap::IndexMap;
use itertools::Itertools;

use super::WriteContext;
use super::rows::{RowMaker, row_number};
use crate::binder::number_literal;
use crate::error::{Error, Result};
use crate::expr::Expr;
use crate::parser::InsertValue;
use crate::types::Type;
use crate::vector::{Vector, VectorBuilder};

/// Converts `values`, one for each row, to the type of the table's column at `position`.
pub fn values_column<'c>(
    context: &mut dyn WriteContext,
    maker: &RowMaker,
    position: usize,
    values: impl Iterator<Item = &'c InsertValue>,
) -> Result<Vector> {
    // MariaDB dumps the values of generated columns. Outside strict mode they are computed anew.
    let column = &maker.table.schema.columns[position];
    let discards_values = column.generated.is_some() && !context.variables().strict_mode();

    // Digits that are read as text give a DECIMAL or DOUBLE column the same value as a number
    // would, which saves finding a type for each of them.
    let ty = column.ty;
    let digits_as_text = ty.is_number() && !ty.is_integer();

    // Sort the values into buckets.
    let mut buckets = Buckets::default();
    for value in values {
        match value {
            InsertValue::Default => buckets.add_row(BucketKey::Default).push_null(),
            _ if discards_values => {
                let feature = "values for generated columns, which shoal computes anew";
                context.warn(Error::refused_by_oceanbase(feature));
                buckets.add_row(BucketKey::Default).push_null();
            }
            InsertValue::Null => buckets.add_row(BucketKey::Typed(Type::Null)).push_null(),
            InsertValue::Int(value) => buckets
                .add_row(BucketKey::Typed(Type::BIGINT))
                .push_int(*value),
            InsertValue::Text(text) => buckets.add_text(text),
            InsertValue::Decimal(digits) if digits_as_text => buckets.add_text(digits),
            InsertValue::Decimal(digits) => buckets.add_literal(&number_literal(digits)?),
            InsertValue::Other(value) => buckets.add_literal(&context.evaluate(value)?),
        }
    }
    buckets.into_column(maker, position)
}

/// What the values in one bucket have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum BucketKey {
    /// They are all the keyword DEFAULT.
    Default,
    /// They are values of this type.
    Typed(Type),
}

struct Bucket {
    values: VectorBuilder,
    /// The row of the VALUES list that each value came from.
    rows: Vec<u32>,
}

/// The values of one column, sorted by type.
#[derive(Default)]
struct Buckets {
    /// The buckets, in the order in which their first values appeared.
    buckets: IndexMap<BucketKey, Bucket, foldhash::fast::RandomState>,
    row_count: u32,
}

impl Buckets {
    /// Assigns the next row to a bucket. The caller must push its value to the returned builder.
    fn add_row(&mut self, key: BucketKey) -> &mut VectorBuilder {
        let bucket = self.buckets.entry(key).or_insert_with(|| {
            let ty = match key {
                BucketKey::Default => Type::Null,
                BucketKey::Typed(ty) => ty,
            };
            Bucket {
                values: VectorBuilder::new(ty.family(), 0),
                rows: Vec::new(),
            }
        });
        bucket.rows.push(self.row_count);
        self.row_count += 1;
        &mut bucket.values
    }

    fn add_text(&mut self, text: &str) {
        self.add_row(BucketKey::Typed(Type::TEXT))
            .push_bytes(text.as_bytes());
    }

    fn add_literal(&mut self, literal: &Expr) {
        let value = literal
            .as_literal()
            .expect("a value of VALUES evaluates to a literal");
        self.add_row(BucketKey::Typed(literal.ty)).push(value);
    }

    /// Converts each bucket for the column at `position`, and returns the values in row order.
    fn into_column(mut self, maker: &RowMaker, position: usize) -> Result<Vector> {
        let convert = |(key, Bucket { values, rows }): (BucketKey, Bucket)| match key {
            BucketKey::Default => maker.default_values(position, rows.len()),
            BucketKey::Typed(ty) => {
                maker.check_writable(position)?;
                let locate = |index: usize| row_number(rows[index] as usize);
                maker.coerce(position, &values.finish(), ty, &locate)
            }
        };

        // A single bucket is already in row order.
        if self.buckets.len() == 1
            && let Some(only) = self.buckets.pop()
        {
            return convert(only);
        }

        // Note where each row's value will be once the buckets are laid end to end.
        let mut sources = vec![0; self.row_count as usize];
        let rows_by_bucket = self.buckets.values().flat_map(|bucket| &bucket.rows);
        for (&row, source) in rows_by_bucket.zip(0..) {
            sources[row as usize] = source;
        }

        let parts: Vec<Vector> = self.buckets.into_iter().map(convert).try_collect()?;
        let family = maker.table.schema.columns[position].ty.family();
        Ok(Vector::concat(&parts.iter().collect_vec(), family).take(&sources))
    }
}
