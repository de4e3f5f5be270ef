//! MIN and MAX.

use std::cmp::Ordering;

use super::states::{GroupStates, GroupedRows, fold_into_groups};
use crate::error::Result;
use crate::types::{Type, Value};
use crate::vector::{Data, Vector, compare_string};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extreme {
    Least,
    Greatest,
}

/// The extremes of integers, decimals or dates. They are kept in 64 bits until a value comes that
/// needs more, and as general values from then on.
pub struct ExactExtremes {
    extreme: Extreme,
    ty: Type,
    /// A group that has had no row holds [`Self::initial`].
    narrow: Vec<i64>,
    /// Once this is set, it replaces `narrow`.
    wide: Option<ValueExtremes>,
}

impl ExactExtremes {
    pub fn new(extreme: Extreme, ty: Type) -> Self {
        Self {
            extreme,
            ty,
            narrow: Vec::new(),
            wide: None,
        }
    }

    /// The state that any other value improves on.
    fn initial(&self) -> i64 {
        match self.extreme {
            Extreme::Least => i64::MAX,
            Extreme::Greatest => i64::MIN,
        }
    }

    /// Adds the rows if they all fit the narrow states, and returns whether they did. The initial
    /// value itself does not fit, since it could not be told from a group with no rows.
    fn update_narrow(&mut self, rows: &GroupedRows) -> bool {
        let initial = self.initial();
        let Some(values) = rows.arguments[0].i64s() else {
            return false;
        };
        if !rows.arguments[0].is_narrow() && values.contains(&initial) {
            return false;
        }

        self.narrow.resize(rows.group_count, initial);
        match self.extreme {
            Extreme::Least => fold_into_groups(&mut self.narrow, &rows.groups, &values, i64::min),
            Extreme::Greatest => {
                fold_into_groups(&mut self.narrow, &rows.groups, &values, i64::max)
            }
        }
        true
    }

    fn widened(&self) -> ValueExtremes {
        let as_value = |&state: &i64| {
            if state == self.initial() {
                Value::Null
            } else {
                Value::int(state)
            }
        };
        ValueExtremes {
            best: self.narrow.iter().map(as_value).collect(),
            ..ValueExtremes::new(self.extreme, self.ty)
        }
    }
}

impl GroupStates for ExactExtremes {
    fn update(&mut self, rows: GroupedRows) {
        if let Some(wide) = &mut self.wide {
            wide.update(rows);
        } else if !self.update_narrow(&rows) {
            let mut wide = self.widened();
            wide.update(rows);
            self.wide = Some(wide);
        }
    }

    fn extra_memory(&self) -> usize {
        self.wide.as_ref().map_or(0, ValueExtremes::extra_memory)
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        match self.wide {
            Some(wide) => Box::new(wide).finish(),
            None => Ok(Vector::from_i64s(self.narrow)),
        }
    }
}

/// The extremes of doubles. A group that has had no row holds an infinity.
pub struct FloatExtremes {
    extreme: Extreme,
    best: Vec<f64>,
}

impl FloatExtremes {
    pub fn new(extreme: Extreme) -> Self {
        Self {
            extreme,
            best: Vec::new(),
        }
    }
}

impl GroupStates for FloatExtremes {
    fn update(&mut self, rows: GroupedRows) {
        let values = rows.arguments[0].floats();
        let best = &mut self.best;
        match self.extreme {
            Extreme::Least => {
                best.resize(rows.group_count, f64::INFINITY);
                fold_into_groups(best, &rows.groups, values, |a, b| if b < a { b } else { a });
            }
            Extreme::Greatest => {
                best.resize(rows.group_count, f64::NEG_INFINITY);
                fold_into_groups(best, &rows.groups, values, |a, b| if b > a { b } else { a });
            }
        }
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        // The caller makes those groups NULL, but no infinity may lie even under a NULL.
        let finite = |value: f64| if value.is_finite() { value } else { 0.0 };
        Ok(Vector::new(
            Data::F64(self.best.into_iter().map(finite).collect()),
            None,
        ))
    }
}

/// The extremes of values of any type, compared one at a time.
pub struct ValueExtremes {
    extreme: Extreme,
    ty: Type,
    /// A group that has had no row holds NULL.
    best: Vec<Value>,
    /// The total length of the strings in `best`.
    string_bytes: usize,
}

impl ValueExtremes {
    pub fn new(extreme: Extreme, ty: Type) -> Self {
        Self {
            extreme,
            ty,
            best: Vec::new(),
            string_bytes: 0,
        }
    }
}

impl GroupStates for ValueExtremes {
    fn update(&mut self, rows: GroupedRows) {
        self.best.resize(rows.group_count, Value::Null);
        let values = &rows.arguments[0];
        let collation = self.ty.collation();
        let better = match self.extreme {
            Extreme::Least => Ordering::Less,
            Extreme::Greatest => Ordering::Greater,
        };
        let string_length = |value: &Value| value.as_bytes().map_or(0, <[u8]>::len);

        for (row, &group) in rows.groups.iter().enumerate() {
            // A string is compared where it lies, and copied only if it wins.
            let best = &mut self.best[group as usize];
            let order = match &*best {
                Value::Null => better,
                Value::Bytes(text) => match &values.data {
                    Data::Bytes(strings) => compare_string(strings, row, text, collation),
                    _ => collation.compare(values.bytes(row), text),
                },
                number => values.value(row).compare(number, collation),
            };
            if order == better {
                self.string_bytes -= string_length(best);
                *best = values.value(row);
                self.string_bytes += string_length(best);
            }
        }
    }

    fn extra_memory(&self) -> usize {
        size_of::<Value>() * self.best.len() + self.string_bytes
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        Ok(Vector::from_values(self.ty.family(), &self.best))
    }
}
