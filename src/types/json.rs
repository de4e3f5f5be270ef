//! JSON documents in MySQL's normal form, and their order.

use itertools::Itertools;
pub use serde_json::Value as Json;

use super::{Type, number};

/// Reads a user's text, where every number is a 64-bit integer or a double.
pub fn parse(text: &[u8]) -> Option<Json> {
    fn normalise(document: &mut Json) -> Option<()> {
        match document {
            Json::Array(items) => items.iter_mut().try_for_each(normalise)?,
            Json::Object(object) => object.values_mut().try_for_each(normalise)?,
            Json::Number(value) => {
                let whole = value
                    .as_i64()
                    .map(Json::from)
                    .or(value.as_u64().map(Json::from));
                *document = whole.or_else(|| from_float(value.as_f64()?))?;
            }
            _ => {}
        }
        Some(())
    }
    let mut document = read(text)?;
    normalise(&mut document).map(|()| document)
}

/// A double, which shows a point or an exponent so that it reads back as one.
pub fn from_float(value: f64) -> Option<Json> {
    let mut text = Vec::new();
    number::write_float(value, Type::DOUBLE, &mut text);
    if !text.iter().any(|c| b".e".contains(c)) {
        text.extend_from_slice(b".0");
    }
    read(&text)
}

/// Reads a value of the JSON type. A number that came from a DECIMAL keeps its digits.
pub fn read(text: &[u8]) -> Option<Json> {
    serde_json::from_slice(text).ok()
}

/// An object's members as MySQL keeps them: shorter keys first, then by bytes.
pub fn members(object: &serde_json::Map<String, Json>) -> impl Iterator<Item = (&String, &Json)> {
    object.iter().sorted_by_key(|&(key, _)| (key.len(), key))
}

pub fn write(document: &Json, out: &mut Vec<u8>) {
    match document {
        Json::Array(items) => {
            out.push(b'[');
            for (at, item) in items.iter().enumerate() {
                out.extend_from_slice(if at == 0 { b"" } else { b", " });
                write(item, out);
            }
            out.push(b']');
        }
        Json::Object(object) => {
            out.push(b'{');
            for (at, (key, item)) in members(object).enumerate() {
                out.extend_from_slice(if at == 0 { b"" } else { b", " });
                write_string(key, out);
                out.extend_from_slice(b": ");
                write(item, out);
            }
            out.push(b'}');
        }
        Json::Number(value) => out.extend(value.as_str().bytes().filter(|&c| c != b'+')),
        Json::String(text) => write_string(text, out),
        scalar => out.extend(scalar.to_string().bytes()),
    }
}

pub fn write_string(text: &str, out: &mut Vec<u8>) {
    // Writing to a vector cannot fail.
    let _ = serde_json::to_writer(out, text);
}

/// Appends bytes that sort as the documents do: first by kind, then by value.
pub fn write_sort_key(document: &Json, out: &mut Vec<u8>) {
    match document {
        Json::Null => out.push(1),
        Json::Number(value) => {
            let near = value.as_f64().unwrap_or_default() + 0.0;
            let bits = if near < 0.0 {
                !near.to_bits()
            } else {
                near.to_bits() | 1 << 63
            };
            // What a double loses of a long integer breaks the tie.
            let rest = value.as_i128().map_or(0, |exact| exact - near as i128);
            out.push(2);
            out.extend(
                bits.to_be_bytes()
                    .into_iter()
                    .chain(((rest + 0x8000) as u16).to_be_bytes()),
            );
        }
        Json::String(text) => out.extend([3].into_iter().chain(text.bytes()).chain([0])),
        Json::Object(_) => {
            out.push(4);
            write(document, out);
        }
        Json::Array(items) => {
            out.push(5);
            items.iter().for_each(|item| write_sort_key(item, out));
            out.push(0);
        }
        Json::Bool(value) => out.extend([6, u8::from(*value)]),
    }
}
