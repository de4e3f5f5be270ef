//! SUM, of exact numbers and of floating-point ones.

use arrow::datatypes::i256;

use super::states::{GroupStates, GroupedRows, fold_into_groups};
use crate::error::{Result, bail};
use crate::types::Family;
use crate::vector::{Data, NativeInt, Vector, VectorBuilder, simd_fold, with_ints};

/// The sums of integers or decimals. Each is kept in 64 bits, which is fast and nearly always enough.
/// What does not fit is carried into a second, 256-bit sum for that group.
#[derive(Default)]
pub struct ExactSums {
    sums: Vec<i64>,
    carried: Carried,
}

#[derive(Default)]
struct Carried(foldhash::HashMap<u32, i256>);

impl Carried {
    /// Overflow leaves the greatest value there is, which is out of range for any DECIMAL.
    fn add(&mut self, group: u32, value: i256) {
        let total = self.0.entry(group).or_default();
        *total = total.checked_add(value).unwrap_or(i256::MAX);
    }
}

impl ExactSums {
    /// Adds values that are stored in 64 bits or fewer.
    fn add_narrow<T: NativeInt>(&mut self, groups: &[u32], values: &[T]) {
        let sums = &mut self.sums[..];
        if sums.len() == 1 {
            self.carried.add(0, i256::from_i128(total(values)));
            return;
        }

        for (&group, value) in groups.iter().zip(values) {
            let sum = &mut sums[group as usize];
            match sum.checked_add(value.widen()) {
                Some(new_sum) => *sum = new_sum,
                None => {
                    self.carried.add(group, i256::from(*sum));
                    *sum = value.widen();
                }
            }
        }
    }

    /// Adds values that are stored as single bits, or in more than 64.
    fn add_other(&mut self, groups: &[u32], values: &Vector) {
        if let Some(narrow) = values.i64s() {
            return self.add_narrow(groups, &narrow);
        }
        for (row, &group) in groups.iter().enumerate() {
            self.carried.add(group, values.exact(row));
        }
    }
}

impl GroupStates for ExactSums {
    fn update(&mut self, rows: GroupedRows) {
        self.sums.resize(rows.group_count, 0);
        let argument = &rows.arguments[0];
        with_ints!(
            &argument.data,
            values => self.add_narrow(&rows.groups, values),
            _ => self.add_other(&rows.groups, argument)
        );
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        if self.carried.0.is_empty() {
            return Ok(Vector::from_i64s(self.sums));
        }

        let mut totals = VectorBuilder::new(Family::Exact, self.sums.len());
        for (group, &sum) in (0..).zip(&self.sums) {
            // A total that cannot be doubled is near the end of the range, where overflow leaves it.
            let carried = self.carried.0.get(&group).copied().unwrap_or_default();
            match carried.checked_add(i256::from(sum)) {
                Some(total) if total.checked_add(total).is_some() => totals.push_exact(total),
                _ => bail!(OutOfRange, "DECIMAL value is out of range in 'sum'"),
            }
        }
        Ok(totals.finish())
    }
}

/// The sum of one batch. The values' low and high 32 bits are summed apart, so neither sum can
/// overflow and the loop needs no check that would keep it from being vectorised.
fn total<T: NativeInt>(values: &[T]) -> i128 {
    let (low, high) = simd_fold(values, (0, 0), |(low, high), value| {
        (
            low + (value.widen() & 0xFFFF_FFFF),
            high + (value.widen() >> 32),
        )
    });
    (i128::from(high) << 32) + i128::from(low)
}

/// The sums of floating-point numbers.
#[derive(Default)]
pub struct FloatSums(Vec<f64>);

impl GroupStates for FloatSums {
    fn update(&mut self, rows: GroupedRows) {
        self.0.resize(rows.group_count, 0.0);
        fold_into_groups(
            &mut self.0,
            &rows.groups,
            rows.arguments[0].floats(),
            |sum, value| sum + value,
        );
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        if self.0.iter().any(|sum| !sum.is_finite()) {
            bail!(OutOfRange, "DOUBLE value is out of range in 'sum'");
        }
        Ok(Vector::new(Data::F64(self.0.into()), None))
    }
}
