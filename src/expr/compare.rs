//! Comparisons and IN lists.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use arrow::buffer::{BooleanBuffer, NullBuffer};

use crate::types::{Collation, Family, Type, Value};
use crate::vector::{ABSENT, Data, KeyTable, Narrow, Vector, mask_of, mask_of_pairs, with_ints};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    NullSafeEq,
}

impl Comparison {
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

    /// The comparison that holds when this one is false.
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

    /// The same test with its operands exchanged.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Lt => Self::Gt,
            Self::Le => Self::Ge,
            Self::Gt => Self::Lt,
            Self::Ge => Self::Le,
            same => same,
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

fn compare_slices<T: Copy + PartialOrd>(
    comparison: Comparison,
    left: &[T],
    right: &[T],
) -> BooleanBuffer {
    match comparison {
        Comparison::Eq | Comparison::NullSafeEq => mask_of_pairs(left, right, |a, b| a == b),
        Comparison::Lt => mask_of_pairs(left, right, |a, b| a < b),
        Comparison::Gt => compare_slices(Comparison::Lt, right, left),
        _ => !&compare_slices(comparison.opposite(), left, right),
    }
}

pub fn compare_vectors(
    comparison: Comparison,
    left: &Vector,
    right: &Vector,
    collation: Collation,
) -> Vector {
    let each = |order: &dyn Fn(usize) -> Ordering| {
        BooleanBuffer::collect_bool(left.len(), |row| comparison.holds(order(row)))
    };
    let holds = match (&left.data, &right.data) {
        (Data::I16(a), Data::I16(b)) => compare_slices(comparison, a, b),
        (Data::I32(a), Data::I32(b)) => compare_slices(comparison, a, b),
        (Data::F64(a), Data::F64(b)) => compare_slices(comparison, a, b),
        _ if left.family() == Family::Bytes => {
            each(&|row| collation.compare(left.bytes(row), right.bytes(row)))
        }
        _ => match (left.i64s(), right.i64s()) {
            (Some(a), Some(b)) => compare_slices(comparison, &a, &b),
            _ => each(&|row| left.exact(row).cmp(&right.exact(row))),
        },
    };
    match NullBuffer::union(left.nulls.as_ref(), right.nulls.as_ref()) {
        Some(both) if comparison == Comparison::NullSafeEq => {
            let neither = left
                .nulls
                .as_ref()
                .zip(right.nulls.as_ref())
                .map(|(a, b)| !&(a.inner() | b.inner()));
            let equal = &holds & both.inner();
            Vector::from_bools(neither.map_or(equal.clone(), |neither| &equal | &neither))
        }
        nulls => Vector::new(Data::Bool(holds), nulls),
    }
}

/// Tests integers in their stored width, so that narrow columns fill the widest registers.
fn within<T: Narrow>(values: &[T], least: i128, greatest: i128) -> BooleanBuffer {
    let (least, greatest) = (least.max(T::LEAST.into()), greatest.min(T::GREATEST.into()));
    if least > greatest {
        return BooleanBuffer::new_unset(values.len());
    }
    let (least, greatest) = (T::cut(least as i64), T::cut(greatest as i64));
    mask_of(values, |value| (value >= least) & (value <= greatest))
}

pub(super) fn compare_with_constant(
    comparison: Comparison,
    left: &Vector,
    constant: &Value,
    ty: Type,
) -> Vector {
    let general = || {
        compare_vectors(
            comparison,
            left,
            &Vector::constant(constant, ty.family(), left.len()),
            ty.collation(),
        )
    };
    let Some(constant) = constant.as_i64().map(i128::from) else {
        return general();
    };
    let (least, greatest) = match comparison {
        Comparison::Eq | Comparison::Ne => (constant, constant),
        Comparison::Lt => (i128::MIN, constant - 1),
        Comparison::Le => (i128::MIN, constant),
        Comparison::Gt => (constant + 1, i128::MAX),
        Comparison::Ge => (constant, i128::MAX),
        Comparison::NullSafeEq => return general(),
    };
    let inside =
        with_ints!(&left.data, values => within(values, least, greatest), _ => return general());
    Vector::new(
        Data::Bool(if comparison == Comparison::Ne {
            !&inside
        } else {
            inside
        }),
        left.nulls.clone(),
    )
}

/// The constants of an IN list, with a table to find them in.
#[derive(Debug)]
pub struct InList {
    pub values: Vec<Value>,
    has_null: bool,
    table: KeyTable,
}

impl InList {
    pub fn new(values: Vec<Value>, ty: Type) -> Self {
        let (table, _) = KeyTable::of(
            [ty.collation()],
            &[Vector::from_values(ty.family(), &values)],
            values.len(),
        );
        Self {
            has_null: values.iter().any(Value::is_null),
            values,
            table,
        }
    }

    pub(super) fn contains(&self, operand: &Vector) -> Vector {
        let found = mask_of(
            &self
                .table
                .find(std::slice::from_ref(operand), operand.len()),
            |n| n != ABSENT,
        );
        let unknown = self.has_null.then(|| NullBuffer::new(found.clone()));
        Vector::new(Data::Bool(found), unknown).with_nulls(operand.nulls.as_ref())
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
