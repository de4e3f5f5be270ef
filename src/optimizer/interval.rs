//! Intervals of values, and how a monotonic function maps them. Partition pruning reasons with these.

use std::cmp::Ordering;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::date_gaps::{self, Step};
use crate::expr::{ArithmeticOp, CastMode, Expr, ScalarOp};
use crate::types::temporal::{self, MAX_DATE, ZERO_DATE};
use crate::types::{Collation, Type, Value};

/// The values between two bounds. NULL counts as the least value, as it does in a RANGE partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Interval {
    pub low: Bound<Value>,
    pub high: Bound<Value>,
}

impl Interval {
    /// Every value, and NULL.
    pub const ALL: Self = Self {
        low: Unbounded,
        high: Unbounded,
    };

    pub fn point(value: &Value) -> Self {
        Self {
            low: Included(value.clone()),
            high: Included(value.clone()),
        }
    }

    /// The values between two bounds, which never include NULL.
    ///
    /// An integer bound is made inclusive, so that `> 9` and `< 10` are seen to have nothing in common.
    pub fn between(low: Bound<Value>, high: Bound<Value>) -> Self {
        let low = match low {
            Unbounded => Excluded(Value::Null),
            bounded => made_inclusive(bounded, 1),
        };
        Self {
            low,
            high: made_inclusive(high, -1),
        }
    }

    /// The values that are in both intervals, or `None` if there are none.
    pub fn intersect(&self, other: &Self, collation: Collation) -> Option<Self> {
        let low = tighter(&self.low, &other.low, Ordering::Greater, collation);
        let high = tighter(&self.high, &other.high, Ordering::Less, collation);

        if let Some(low_value) = value_of(low)
            && let Some(high_value) = value_of(high)
        {
            let is_empty = match low_value.compare(high_value, collation) {
                Ordering::Less => false,
                Ordering::Equal => matches!(low, Excluded(_)) || matches!(high, Excluded(_)),
                Ordering::Greater => true,
            };
            if is_empty {
                return None;
            }
        }
        Some(Self {
            low: low.clone(),
            high: high.clone(),
        })
    }

    pub fn contains(&self, value: &Value, collation: Collation) -> bool {
        self.intersect(&Self::point(value), collation).is_some()
    }

    /// Lists the interval's values, if it is one value or at most `limit` integers.
    pub fn values(&self, collation: Collation, limit: usize) -> Option<Vec<Value>> {
        let Self {
            low: Included(low),
            high: Included(high),
        } = &Self::between(self.low.clone(), self.high.clone())
        else {
            return None;
        };
        if low.compare(high, collation).is_eq() {
            return Some(vec![low.clone()]);
        }

        let low = low.as_i128()?;
        let high = high.as_i128()?;
        if low.abs_diff(high) >= limit as u128 {
            return None;
        }
        Some((low..=high).map(Value::int).collect())
    }

    /// An interval that holds the result of a monotonic `function` of `column` for each value of this
    /// one, unless [a partly zero date makes it NULL](Self::has_date_with_null_image).
    pub fn image(&self, function: &Expr, column: &Expr) -> Self {
        let map_bound = |bound: &Bound<Value>, inward: Step| {
            let result =
                value_of(bound).and_then(|value| apply_near(function, column, value, inward));
            result.map_or(Unbounded, Included)
        };
        Self {
            low: map_bound(&self.low, Step::Up),
            high: map_bound(&self.high, Step::Down),
        }
    }

    /// Whether the interval may have a partly zero date for which `function` of `column` is NULL. Under
    /// `RANGE (TO_DAYS(d))`, 2024-06-00 lies with the NULLs, far from the days on either side of it.
    pub fn has_date_with_null_image(&self, function: &Expr, column: &Expr) -> bool {
        let ty = column.ty;
        if !date_gaps::allows_partly_zero(ty) {
            return false;
        }
        let date_at = |bound| date_gaps::date_of(value_of(bound)?, ty);
        let first = date_at(&self.low).unwrap_or(ZERO_DATE);
        let last = date_at(&self.high).unwrap_or(MAX_DATE);

        // A function that has a result for a date with neither month nor day has one for the others.
        let sample = temporal::pack_date(2000, 0, 0) * temporal::units_per_day(ty);
        date_gaps::spans_partly_zero(first, last) && apply(function, &Value::int(sample)).is_none()
    }

    /// The values of `column` for which a monotonic `function` of it lies in this interval. For
    /// `YEAR(d) = 2024`, that is the dates of 2024. Each end is found by binary search.
    pub fn preimage(&self, function: &Expr, column: &Expr) -> Option<Self> {
        let (mut least, greatest) = column.ty.range()?;
        if column.ty.has_date() {
            // Most functions are NULL for the zero date, and some are for the whole year 0.
            least = i128::from(temporal::pack_date(1, 1, 1) * temporal::units_per_day(column.ty));
        }
        let first_reaching =
            |bound: Bound<Value>| first_reaching(function, column, bound, least, greatest);

        // If even the least searched value is inside, the values that were not searched may be too.
        let first_inside = first_reaching(self.low.clone())?;
        let low = if first_inside > least {
            Included(Value::int(first_inside))
        } else {
            Unbounded
        };

        // The interval ends just before the first value whose result is beyond it.
        let high = match self.high.clone() {
            Included(last) => Excluded(Value::int(first_reaching(Excluded(last))?)),
            Excluded(beyond) => Excluded(Value::int(first_reaching(Included(beyond))?)),
            Unbounded => Unbounded,
        };
        Some(Self::between(low, high))
    }
}

fn value_of(bound: &Bound<Value>) -> Option<&Value> {
    match bound {
        Included(value) | Excluded(value) => Some(value),
        Unbounded => None,
    }
}

/// Turns an exclusive integer bound into the inclusive one that is `step` further in.
fn made_inclusive(bound: Bound<Value>, step: i128) -> Bound<Value> {
    if let Excluded(value) = &bound
        && let Some(next) = value
            .as_i128()
            .and_then(|integer| integer.checked_add(step))
    {
        return Included(Value::int(next));
    }
    bound
}

/// The bound that allows less. `inward` is how a tighter bound's value compares with a looser one's.
fn tighter<'a>(
    a: &'a Bound<Value>,
    b: &'a Bound<Value>,
    inward: Ordering,
    collation: Collation,
) -> &'a Bound<Value> {
    let Some(b_value) = value_of(b) else {
        return a;
    };
    let Some(a_value) = value_of(a) else {
        return b;
    };
    let a_is_tighter = match a_value.compare(b_value, collation) {
        Ordering::Equal => matches!(a, Excluded(_)),
        order => order == inward,
    };
    if a_is_tighter { a } else { b }
}

/// The first integer from `least` to `greatest` for which a monotonic `function` satisfies the lower
/// bound, or `greatest + 1` if none does. It gives `None` if it meets a NULL or an error.
fn first_reaching(
    function: &Expr,
    column: &Expr,
    bound: Bound<Value>,
    least: i128,
    greatest: i128,
) -> Option<i128> {
    let wanted = Interval {
        low: bound,
        high: Unbounded,
    };
    let mut low = least;
    let mut high = greatest + 1;
    while low < high {
        let middle = low.midpoint(high).min(high - 1);
        let result = apply_near(function, column, &Value::int(middle), Step::Down)?;
        if wanted.contains(&result, function.ty.collation()) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Some(low)
}

/// Works like [`apply`], but passes over the gaps between days. If `column` cannot hold `value`, or it
/// is a partly zero date that gives NULL, the next value in the direction of `step` stands in for it.
fn apply_near(function: &Expr, column: &Expr, value: &Value, step: Step) -> Option<Value> {
    let mut value = value.clone();
    loop {
        if date_gaps::is_storable(&value, column.ty)
            && let Some(result) = apply(function, &value)
        {
            return Some(result);
        }
        value = date_gaps::step_through_gap(&value, column.ty, step)?;
    }
}

/// The result of a function of one column for `value`, unless that is NULL or an error.
fn apply(function: &Expr, value: &Value) -> Option<Value> {
    let mut applied = function.clone();
    applied.substitute(|_, ty| Some(Expr::literal(value.clone(), ty)));
    applied.constant_value().filter(|result| !result.is_null())
}

/// The column of which `expr` is a monotonic function: one that never falls as the column rises.
pub fn monotonic_column(expr: &Expr) -> Option<&Expr> {
    let Some((op, args)) = expr.as_call() else {
        return expr.as_column().is_some().then_some(expr);
    };

    // Exactly one argument may vary.
    let mut varying = args.iter().filter(|arg| arg.as_literal().is_none());
    let operand = varying.next()?;
    if varying.next().is_some() {
        return None;
    }

    let right_constant = args
        .get(1)
        .and_then(Expr::as_literal)
        .and_then(Value::as_i128);
    let is_monotonic = match op {
        ScalarOp::Kernel(kernel) => kernel.monotonic,
        ScalarOp::Cast(mode) => {
            // Rounding can carry the end of a month past the next month's day 0.
            let rounds = expr.ty != Type::Date && expr.ty.scale() < operand.ty.scale();
            let between_dates = operand.ty.has_date() && expr.ty.has_date() && !rounds;
            let between_numbers = operand.ty.is_exact_number() && expr.ty.is_number();
            between_dates || (between_numbers && *mode == CastMode::Implicit)
        }
        ScalarOp::Arithmetic(ArithmeticOp::Add) => true,
        ScalarOp::Arithmetic(ArithmeticOp::Subtract) => right_constant.is_some(),
        ScalarOp::Arithmetic(
            ArithmeticOp::Multiply | ArithmeticOp::Divide | ArithmeticOp::IntegerDivide,
        ) => right_constant.is_some_and(|constant| constant > 0),
        _ => false,
    };
    if !is_monotonic {
        return None;
    }
    monotonic_column(operand)
}

/// Whether `expr` moves a TIMESTAMP to the session's time zone. That is no function in the user's eyes.
pub fn is_zone_shift(expr: &Expr) -> bool {
    match expr.as_call() {
        Some((ScalarOp::Kernel(kernel), [stored, _])) => {
            kernel.monotonic && matches!(stored.ty, Type::Timestamp(_)) && expr.ty == stored.ty
        }
        _ => false,
    }
}
