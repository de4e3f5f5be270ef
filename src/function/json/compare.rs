//! The functions that compare two JSON documents: JSON_CONTAINS, JSON_OVERLAPS and MEMBER OF.

use foldhash::HashSet;
use itertools::Itertools;

use super::path::Path;
use super::value::as_items;
use super::{cast_documents, follow_optional_path, prepare_paths, read_document};
use crate::error::Result;
use crate::expr::Expr;
use crate::function::Call;
use crate::types::Type;
use crate::types::json::{self, Json};

pub fn json_contains(call: Call) -> Result<Expr> {
    let call = cast_documents(call, [0, 1])?;
    let (call, paths) = prepare_paths(call, [2], Path::parse_single)?;
    call.returning(Type::BOOL, move |row| {
        let document = read_document(row, 0)?;
        let candidate = read_document(row, 1)?;
        let target = follow_optional_path(&document, row, &paths)?;
        Ok(target.map(|target| contains(target, &candidate)))
    })
}

pub fn json_overlaps(call: Call) -> Result<Expr> {
    cast_documents(call, [0, 1])?.returning(Type::BOOL, |row| {
        let left = read_document(row, 0)?;
        let right = read_document(row, 1)?;
        Ok(overlaps(&left, &right))
    })
}

/// The left operand is a value and not a document, so a string there is not parsed.
pub fn member_of(call: Call) -> Result<Expr> {
    let call = call.map_arg(0, Expr::into_json);
    cast_documents(call, [1])?.returning(Type::BOOL, |row| {
        let wanted = equality_key(&read_document(row, 0)?);
        let array = read_document(row, 1)?;
        Ok(as_items(&array)
            .iter()
            .any(|item| equality_key(item) == wanted))
    })
}

/// Bytes that are the same for values that are equal, such as 1 and 1.0.
fn equality_key(value: &Json) -> Vec<u8> {
    let mut key = Vec::new();
    json::write_sort_key(value, &mut key);
    key
}

/// Whether `target` contains `candidate`.
///
/// - An object contains another if it has all of its keys, with values that contain the other's.
/// - An array contains a value if it contains each of that value's items, at any depth.
/// - Any other value contains only what equals it.
fn contains(target: &Json, candidate: &Json) -> bool {
    match (target, candidate) {
        (Json::Object(target), Json::Object(candidate)) => candidate
            .iter()
            .all(|(key, wanted)| target.get(key).is_some_and(|value| contains(value, wanted))),
        (Json::Array(items), _) => array_contains_all(items, as_items(candidate)),
        _ => equality_key(target) == equality_key(candidate),
    }
}

/// Equal items are looked up in a hash set, so that only nested arrays and objects are searched
/// one by one.
fn array_contains_all(items: &[Json], candidates: &[Json]) -> bool {
    let keys: HashSet<Vec<u8>> = items.iter().map(equality_key).collect();
    let nested = items
        .iter()
        .filter(|item| item.is_array() || item.is_object())
        .collect_vec();
    candidates.iter().all(|candidate| {
        keys.contains(&equality_key(candidate))
            || nested.iter().any(|item| contains(item, candidate))
    })
}

/// Two objects overlap if they share a key with equal values. Any other two values are taken as
/// arrays, which overlap if they share an item.
fn overlaps(left: &Json, right: &Json) -> bool {
    if let Json::Object(left) = left
        && let Json::Object(right) = right
    {
        return left.iter().any(|(key, value)| {
            right
                .get(key)
                .is_some_and(|other| equality_key(value) == equality_key(other))
        });
    }
    let left_keys: HashSet<Vec<u8>> = as_items(left).iter().map(equality_key).collect();
    as_items(right)
        .iter()
        .any(|item| left_keys.contains(&equality_key(item)))
}
