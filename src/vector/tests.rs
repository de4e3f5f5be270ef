//! Tests that a vector keeps its strings, and that a missing cast panics with a message that names
//! both families.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow::datatypes::i256;

use super::{Vector, VectorBuilder};
use crate::types::{Family, Value};

const FAMILIES: [Family; 3] = [Family::Exact, Family::Float, Family::Bytes];

fn value_of(family: Family) -> Value {
    match family {
        Family::Exact => Value::int(7),
        Family::Float => Value::Float(1.5),
        Family::Bytes => Value::text("seven"),
    }
}

/// Returns the message that `work` panics with, or `None` if it does not panic.
fn panic_message<T>(work: impl FnOnce() -> T) -> Option<String> {
    let payload = catch_unwind(AssertUnwindSafe(work)).err()?;
    Some(*payload.downcast().expect("the message is formatted"))
}

/// Asserts that `read` accepts a vector of `wanted`, and no other, even one that is all NULL.
fn assert_reads_only<T>(wanted: Family, read: impl Fn(&Vector) -> T) {
    for family in FAMILIES {
        let expected = (family != wanted).then(|| {
            format!(
                "a vector of the {family:?} family was read as {wanted:?}, so a cast is missing"
            )
        });
        for value in [value_of(family), Value::Null] {
            let vector = Vector::from_values(family, [&value]);
            assert_eq!(panic_message(|| read(&vector)), expected);
        }
    }
}

/// Asserts that `write`, which has a value of the family `value`, can make a vector of no other.
fn assert_writes_only<T>(value: Family, write: impl Fn(Family) -> T) {
    for vector in FAMILIES {
        let expected = (vector != value).then(|| {
            format!(
                "a value of the {value:?} family was put in a vector of {vector:?}, so a cast is missing"
            )
        });
        assert_eq!(panic_message(|| write(vector)), expected);
    }
}

#[test]
fn reading_a_vector_as_another_family_panics() {
    assert_reads_only(Family::Exact, |vector| vector.exact(0));
    assert_reads_only(Family::Exact, |vector| vector.clamped_i64s().len());
    assert_reads_only(Family::Exact, Vector::true_mask);
    assert_reads_only(Family::Float, |vector| vector.floats().len());
    assert_reads_only(Family::Bytes, |vector| vector.bytes(0).len());
    assert_reads_only(Family::Bytes, Vector::contiguous_strings);
}

#[test]
fn joining_parts_of_another_family_panics() {
    for family in FAMILIES {
        let first = Vector::constant(&value_of(family), family, 1);
        assert_reads_only(family, |part| Vector::concat(&[part], family));
        assert_reads_only(family, |part| Vector::concat(&[&first, part], family));
    }
}

#[test]
fn pushing_a_value_of_another_family_panics() {
    let builder = |family| VectorBuilder::new(family, 1);
    assert_writes_only(Family::Exact, |family| builder(family).push_int(7));
    assert_writes_only(Family::Exact, |family| {
        builder(family).push_exact(i256::MAX)
    });
    assert_writes_only(Family::Float, |family| builder(family).push_float(1.5));
    assert_writes_only(Family::Bytes, |family| builder(family).push_bytes(b"seven"));
    for source in FAMILIES {
        let vector = Vector::constant(&value_of(source), source, 1);
        assert_writes_only(source, |family| builder(family).push_from(&vector, 0));
    }
}

#[test]
fn a_constant_of_another_family_panics() {
    for source in FAMILIES {
        assert_writes_only(source, |family| {
            Vector::constant(&value_of(source), family, 2)
        });
    }
}

#[test]
fn null_suits_every_family() {
    for family in FAMILIES {
        let constant = Vector::constant(&Value::Null, family, 1);
        let built = Vector::from_values(family, [&Value::Null]);
        for vector in [constant, built] {
            assert_eq!(vector.family(), family);
            assert_eq!(vector.value(0), Value::Null);
        }
    }
}

#[test]
fn strings_of_every_length_read_back() {
    let text: Vec<u8> = (1..=255).cycle().take(3 << 20).collect();
    let lengths = (0..40).chain([3 << 20, 13, 3 << 20, 0]);
    let values: Vec<Value> = lengths.map(|length| Value::text(&text[..length])).collect();
    let vector = Vector::from_values(Family::Bytes, &values);
    assert!((0..values.len()).all(|row| vector.value(row) == values[row]));
}
