//! Runs comparisons and IN lists on vectors. Both operands always have one encoding, and the
//! result has one bit for each row.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::types::{Collation, Family, Type, Value};
use crate::vector::{
    ABSENT, Data, KeyTable, NativeInt, Vector, compare_string, mask_of, mask_of_pairs,
    prefetch_strings, rows_in_mask, with_ints,
};

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    /// `<=>`, under which NULL equals NULL and the result is never NULL.
    NullSafeEq,
}

impl Comparison {
    /// Whether the comparison is true of a left operand that has this `order` to the right one.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Eq | Self::NullSafeEq => order.is_eq(),
            Self::Ne => order.is_ne(),
            Self::Lt => order.is_lt(),
            Self::Le => order.is_le(),
            Self::Gt => order.is_gt(),
            Self::Ge => order.is_ge(),
        }
    }

    /// Returns the comparison that holds when this one is false, if neither operand is NULL.
    pub fn opposite(self) -> Self {
        match self {
            Self::Eq | Self::NullSafeEq => Self::Ne,
            Self::Ne => Self::Eq,
            Self::Lt => Self::Ge,
            Self::Le => Self::Gt,
            Self::Gt => Self::Le,
            Self::Ge => Self::Lt,
        }
    }

    /// Returns the same test for exchanged operands: `a < b` is `b > a`.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            Self::Eq | Self::Ne | Self::NullSafeEq => self,
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Eq => "=",
            Self::Ne => "!=",
            Self::Lt => "<",
            Self::Le => "<=",
            Self::Gt => ">",
            Self::Ge => ">=",
            Self::NullSafeEq => "<=>",
        }
    }
}

/// Compares two vectors of one encoding, row by row. `collation` matters only to strings.
pub fn compare_vectors(
    comparison: Comparison,
    left: &Vector,
    right: &Vector,
    collation: Collation,
) -> Vector {
    let holds = compare_ignoring_nulls(comparison, left, right, collation);
    let nulls = NullBuffer::union(left.nulls.as_ref(), right.nulls.as_ref());

    // Under `<=>`, two values match if both are present and equal, or if both are NULL.
    if comparison == Comparison::NullSafeEq
        && let Some(both_present) = &nulls
    {
        let mut matched = &holds & both_present.inner();
        if let Some(left_present) = &left.nulls
            && let Some(right_present) = &right.nulls
        {
            let both_null = !&(left_present.inner() | right_present.inner());
            matched = &matched | &both_null;
        }
        return Vector::from_bools(matched);
    }
    Vector::new(Data::Bool(holds), nulls)
}

/// Compares the stored values, including the arbitrary ones that lie under NULLs.
fn compare_ignoring_nulls(
    comparison: Comparison,
    left: &Vector,
    right: &Vector,
    collation: Collation,
) -> BooleanBuffer {
    // Numbers of the same common width are compared as they are stored.
    match (&left.data, &right.data) {
        (Data::I16(a), Data::I16(b)) => return compare_slices(comparison, a, b),
        (Data::I32(a), Data::I32(b)) => return compare_slices(comparison, a, b),
        (Data::F64(a), Data::F64(b)) => return compare_slices(comparison, a, b),
        _ => {}
    }

    // Other integers are widened to 64 bits. Strings and wider numbers go one row at a time.
    let row_by_row = |order: &dyn Fn(usize) -> Ordering| {
        BooleanBuffer::collect_bool(left.len(), |row| comparison.holds(order(row)))
    };
    if left.family() == Family::Bytes {
        row_by_row(&|row| collation.compare(left.bytes(row), right.bytes(row)))
    } else if let Some(a) = left.i64s()
        && let Some(b) = right.i64s()
    {
        compare_slices(comparison, &a, &b)
    } else {
        row_by_row(&|row| left.exact(row).cmp(&right.exact(row)))
    }
}

/// Compares numbers with only two loops, `==` and `<`. The other operators exchange the operands
/// or invert the result, which is sound because SQL has no NaN.
fn compare_slices<T: Copy + PartialOrd>(
    comparison: Comparison,
    left: &[T],
    right: &[T],
) -> BooleanBuffer {
    match comparison {
        Comparison::Eq | Comparison::NullSafeEq => mask_of_pairs(left, right, |a, b| a == b),
        Comparison::Lt => mask_of_pairs(left, right, |a, b| a < b),
        Comparison::Gt => compare_slices(Comparison::Lt, right, left),
        Comparison::Ne | Comparison::Le | Comparison::Ge => {
            !&compare_slices(comparison.opposite(), left, right)
        }
    }
}

/// Compares each value of `left`, whose type is `ty`, with a constant of the same encoding.
pub(super) fn compare_with_constant(
    comparison: Comparison,
    left: &Vector,
    constant: &Value,
    ty: Type,
) -> Vector {
    if let Some(holds) = compare_with_integer(comparison, left, constant) {
        return Vector::new(Data::Bool(holds), left.nulls.clone());
    }
    if let (Data::Bytes(strings), Value::Bytes(constant)) = (&left.data, constant)
        && comparison != Comparison::NullSafeEq
    {
        prefetch_strings(strings);
        let collation = ty.collation();
        let holds = BooleanBuffer::collect_bool(left.len(), |row| {
            comparison.holds(compare_string(strings, row, constant, collation))
        });
        return Vector::new(Data::Bool(holds), left.nulls.clone());
    }
    let right = Vector::constant(constant, ty.family(), left.len());
    compare_vectors(comparison, left, &right, ty.collation())
}

/// Runs a comparison as a range test, with no vector for the constant. Returns `None` for `<=>`,
/// and unless both sides are held as integers of up to 64 bits.
fn compare_with_integer(
    comparison: Comparison,
    left: &Vector,
    constant: &Value,
) -> Option<BooleanBuffer> {
    let constant = i128::from(constant.as_i64()?);
    let (least, greatest) = match comparison {
        Comparison::Eq | Comparison::Ne => (constant, constant),
        Comparison::Lt => (i128::MIN, constant - 1),
        Comparison::Le => (i128::MIN, constant),
        Comparison::Gt => (constant + 1, i128::MAX),
        Comparison::Ge => (constant, i128::MAX),
        Comparison::NullSafeEq => return None,
    };

    let inside =
        with_ints!(&left.data, values => within(values, least, greatest), _ => return None);
    if comparison == Comparison::Ne {
        Some(!&inside)
    } else {
        Some(inside)
    }
}

/// Marks the values from `least` to `greatest`, inclusive. They are tested in their stored width,
/// so that a narrow column fits more rows into each SIMD register.
fn within<T: NativeInt>(values: &[T], least: i128, greatest: i128) -> BooleanBuffer {
    let least = least.max(T::LEAST.into());
    let greatest = greatest.min(T::GREATEST.into());
    if least > greatest {
        return BooleanBuffer::new_unset(values.len());
    }
    let least = T::truncate_from(least as i64);
    let greatest = T::truncate_from(greatest as i64);
    mask_of(values, |value| (value >= least) & (value <= greatest))
}

/// The constants of an IN list, with a key table to find them in.
#[derive(Debug)]
pub struct InList {
    pub values: Vec<Value>,
    has_null: bool,
    table: KeyTable,
}

impl InList {
    /// Makes a list of `values`, which have the encoding of `ty`.
    pub fn new(values: Vec<Value>, ty: Type) -> Self {
        let keys = Vector::from_values(ty.family(), &values);
        let (table, _) = KeyTable::build([ty.collation()], &[keys], values.len());
        Self {
            has_null: values.iter().any(Value::is_null),
            values,
            table,
        }
    }

    /// Computes `operand IN (list)` for each row.
    pub(super) fn contains(&self, operand: &Vector) -> Vector {
        let keys = std::slice::from_ref(operand);
        let key_numbers = self.table.find(keys, operand.len());
        let found = mask_of(&key_numbers, |number| number != ABSENT);

        // A NULL in the list makes every miss unknown: `2 IN (1, NULL)` is NULL.
        let nulls = self.has_null.then(|| NullBuffer::new(found.clone()));
        Vector::new(Data::Bool(found), nulls).with_nulls(operand.nulls.as_ref())
    }
}

impl PartialEq for InList {
    fn eq(&self, other: &Self) -> bool {
        self.values == other.values
    }
}

impl Eq for InList {}

impl Hash for InList {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.values.hash(state);
    }
}

/// Lists the rows in which any of some pairs of columns differ. NULL equals NULL, and strings compare
/// as bytes, so a change from 'a' to 'A' counts under every collation.
pub fn rows_that_differ<'a>(
    pairs: impl Iterator<Item = (&'a Vector, &'a Vector)>,
    rows: usize,
) -> Vec<u32> {
    // Comparing vectors has a cost of its own, which one row does not repay.
    if rows == 1 {
        let mut pairs = pairs;
        let differs = pairs.any(|(before, after)| before.value(0) != after.value(0));
        return if differs { vec![0] } else { Vec::new() };
    }

    let mut unchanged = BooleanBuffer::new_set(rows);
    for (before, after) in pairs {
        let equal = compare_vectors(Comparison::NullSafeEq, before, after, Collation::Binary);
        unchanged = &unchanged & &equal.true_mask();
    }
    rows_in_mask(&!&unchanged)
}
