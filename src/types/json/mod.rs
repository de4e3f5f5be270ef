//! Parsing, printing and ordering JSON documents.
//!
//! A JSON value is stored as text in MySQL's *normal form*, which is also how it prints. An
//! object's keys are sorted by length and then by bytes, and one space follows each comma and colon:
//! `{"b": 1, "aa": [2.0, null]}`.
//!
//! This file works on documents as trees. `stream` does the two commonest jobs without making one.

mod stream;

use itertools::Itertools;
pub use serde_json::Value as Json;

use super::{Type, number};

pub use stream::{TextCursor, needs_escape, normalise};

/// Parses JSON text from a user, in which every number becomes a 64-bit integer or a double. It
/// returns `None` if the text is invalid or a number is too large for a double.
pub fn parse(text: &[u8]) -> Option<Json> {
    let mut document = parse_stored(text)?;
    normalise_numbers(&mut document)?;
    Some(document)
}

/// Replaces each number in `document` by a 64-bit integer, or failing that by a double.
fn normalise_numbers(document: &mut Json) -> Option<()> {
    match document {
        Json::Array(items) => {
            for item in items {
                normalise_numbers(item)?;
            }
        }
        Json::Object(object) => {
            for value in object.values_mut() {
                normalise_numbers(value)?;
            }
        }
        Json::Number(number) => *document = normalise_number(number)?,
        Json::Null | Json::Bool(_) | Json::String(_) => {}
    }
    Some(())
}

fn normalise_number(number: &serde_json::Number) -> Option<Json> {
    if let Some(signed) = number.as_i64() {
        return Some(Json::from(signed));
    }
    if let Some(unsigned) = number.as_u64() {
        return Some(Json::from(unsigned));
    }
    from_float(number.as_f64()?)
}

/// Converts a double to a JSON number. Its text always has a point or an exponent, so that it reads
/// back as a double.
pub fn from_float(value: f64) -> Option<Json> {
    let mut text = Vec::new();
    number::write_float(value, Type::DOUBLE, &mut text);
    if !text.iter().any(|byte| matches!(byte, b'.' | b'e')) {
        text.extend_from_slice(b".0");
    }
    parse_stored(&text)
}

/// Parses a stored value of the JSON type. Numbers stay as they are written, so one that came from
/// a DECIMAL keeps its digits.
pub fn parse_stored(text: &[u8]) -> Option<Json> {
    serde_json::from_slice(text).ok()
}

/// Returns an object's members in MySQL's order: shorter keys first, and then by bytes.
pub fn sorted_members(
    object: &serde_json::Map<String, Json>,
) -> impl Iterator<Item = (&String, &Json)> {
    object.iter().sorted_by_key(|&(key, _)| (key.len(), key))
}

/// Appends a document's text in normal form.
pub fn write(document: &Json, out: &mut Vec<u8>) {
    match document {
        Json::Array(items) => write_array(items, out),
        Json::Object(object) => write_object(object, out),
        // The normal form has no plus sign in an exponent.
        Json::Number(number) => out.extend(number.as_str().bytes().filter(|&byte| byte != b'+')),
        Json::String(text) => write_string(text, out),
        Json::Null | Json::Bool(_) => out.extend(document.to_string().bytes()),
    }
}

fn write_array(items: &[Json], out: &mut Vec<u8>) {
    out.push(b'[');
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            out.extend_from_slice(b", ");
        }
        write(item, out);
    }
    out.push(b']');
}

fn write_object(object: &serde_json::Map<String, Json>, out: &mut Vec<u8>) {
    out.push(b'{');
    for (position, (key, value)) in sorted_members(object).enumerate() {
        if position > 0 {
            out.extend_from_slice(b", ");
        }
        write_string(key, out);
        out.extend_from_slice(b": ");
        write(value, out);
    }
    out.push(b'}');
}

/// Appends `text` as a JSON string, with its quotes and escapes.
pub fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("writing to a Vec cannot fail");
}

/// The marker bytes of a sort key. Each value starts with the marker of its kind, so the kinds sort
/// in this order.
#[repr(u8)]
enum SortMarker {
    /// This ends a string or an array. It is the least, so a prefix sorts before a longer value.
    End = 0,
    Null,
    Number,
    String,
    Object,
    Array,
    Bool,
}

/// Appends a document's sort key: bytes that compare as the documents do, first by kind and then by
/// value. Arrays compare item by item, and objects compare by their text.
pub fn write_sort_key(document: &Json, out: &mut Vec<u8>) {
    match document {
        Json::Null => out.push(SortMarker::Null as u8),
        Json::Number(number) => {
            out.push(SortMarker::Number as u8);
            write_number_sort_key(number, out);
        }
        Json::String(text) => {
            out.push(SortMarker::String as u8);
            out.extend_from_slice(text.as_bytes());
            out.push(SortMarker::End as u8);
        }
        Json::Object(object) => {
            out.push(SortMarker::Object as u8);
            write_object(object, out);
        }
        Json::Array(items) => {
            out.push(SortMarker::Array as u8);
            for item in items {
                write_sort_key(item, out);
            }
            out.push(SortMarker::End as u8);
        }
        Json::Bool(value) => out.extend([SortMarker::Bool as u8, u8::from(*value)]),
    }
}

/// Appends ten bytes that sort as the numbers do.
fn write_number_sort_key(number: &serde_json::Number, out: &mut Vec<u8>) {
    const SIGN_BIT: u64 = 1 << 63;
    const ERROR_BIAS: i128 = 0x8000;

    // A double's bits sort as unsigned bytes once those of a negative number are inverted and the
    // sign bit of any other is set. Adding zero turns -0 into 0.
    let nearest = number.as_f64().unwrap_or_default() + 0.0;
    let bits = if nearest < 0.0 {
        !nearest.to_bits()
    } else {
        nearest.to_bits() | SIGN_BIT
    };
    out.extend(bits.to_be_bytes());

    // Long integers can round to the same double, so the rounding error breaks the tie.
    let error = number.as_i128().map_or(0, |exact| exact - nearest as i128);
    out.extend(((error + ERROR_BIAS) as u16).to_be_bytes());
}
