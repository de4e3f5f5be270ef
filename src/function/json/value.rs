//! Small operations on a parsed JSON value, which several functions share.

use crate::types::json::{self, Json};

/// A value's text in normal form.
pub fn to_text(value: &Json) -> Vec<u8> {
    let mut text = Vec::new();
    json::write(value, &mut text);
    text
}

/// An array's items. Any other value counts as an array of one item, which MySQL calls
/// autowrapping.
pub fn as_items(value: &Json) -> &[Json] {
    match value {
        Json::Array(items) => items,
        other => std::slice::from_ref(other),
    }
}

/// Does as [`as_items`], but takes ownership.
pub fn into_items(value: Json) -> Vec<Json> {
    match value {
        Json::Array(items) => items,
        other => vec![other],
    }
}

/// The values directly inside an array or an object, in the order in which they print.
pub fn children(value: &Json) -> Vec<&Json> {
    match value {
        Json::Array(items) => items.iter().collect(),
        Json::Object(object) => json::sorted_members(object)
            .map(|(_, value)| value)
            .collect(),
        _ => Vec::new(),
    }
}
