//! The two functions that merge JSON documents. Both work through their arguments from the left.

use super::value::into_items;
use super::{cast_documents, read_document};
use crate::error::Result;
use crate::expr::{Expr, KernelRow};
use crate::function::Call;
use crate::types::Type;
use crate::types::json::Json;

pub fn json_merge_preserve(call: Call) -> Result<Expr> {
    let positions = 0..call.args.len();
    cast_documents(call, positions)?.returning(Type::Json, |row| {
        let mut merged = read_document(row, 0)?;
        for position in 1..row.count() {
            merged = merge_preserving(merged, read_document(row, position)?);
        }
        Ok(merged)
    })
}

/// Merges two objects key by key. Any other two values are concatenated as arrays.
fn merge_preserving(left: Json, right: Json) -> Json {
    match (left, right) {
        (Json::Object(mut merged), Json::Object(additions)) => {
            for (key, addition) in additions {
                let value = match merged.remove(&key) {
                    Some(existing) => merge_preserving(existing, addition),
                    None => addition,
                };
                merged.insert(key, value);
            }
            Json::Object(merged)
        }
        (left, right) => {
            let mut items = into_items(left);
            items.extend(into_items(right));
            Json::Array(items)
        }
    }
}

/// A NULL argument makes the result unknown, but only until a patch that is not an object replaces
/// it entirely. So `JSON_MERGE_PATCH(NULL, '{}')` is NULL, and `JSON_MERGE_PATCH(NULL, '1')` is 1.
pub fn json_merge_patch(call: Call) -> Result<Expr> {
    let positions = 0..call.args.len();
    let call = cast_documents(call, positions)?.accept_nulls();
    call.returning(Type::Json, |row| {
        let mut merged = read_unless_null(row, 0)?;
        for position in 1..row.count() {
            merged = match read_unless_null(row, position)? {
                Some(patch) if patch.is_object() => merged.map(|target| apply_patch(target, patch)),
                replacement => replacement,
            };
        }
        Ok(merged)
    })
}

fn read_unless_null(row: KernelRow, position: usize) -> Result<Option<Json>> {
    if row.is_null(position) {
        return Ok(None);
    }
    read_document(row, position).map(Some)
}

/// Applies a JSON Merge Patch, as RFC 7396 defines it. A patch that is an object changes the target
/// member by member, where `null` removes a member. Any other patch replaces the target.
fn apply_patch(target: Json, patch: Json) -> Json {
    let Json::Object(changes) = patch else {
        return patch;
    };
    let mut object = match target {
        Json::Object(object) => object,
        _ => serde_json::Map::new(),
    };
    for (key, change) in changes {
        let existing = object.remove(&key).unwrap_or(Json::Null);
        if !change.is_null() {
            object.insert(key, apply_patch(existing, change));
        }
    }
    Json::Object(object)
}
