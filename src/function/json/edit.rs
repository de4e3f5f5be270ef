//! Functions that make a JSON document, or a changed copy of one.
//!
//! A *value* argument is converted to JSON but not parsed, so the string `'[1]'` becomes a JSON
//! string and not an array. A NULL value becomes JSON's `null`.

use super::merge::{json_merge_patch, json_merge_preserve};
use super::path::{Leg, Path, PathParser, find_mut};
use super::value::into_items;
use super::{cast_documents, prepare_paths, read_document};
use crate::error::{Result, bail};
use crate::expr::Expr;
use crate::function::call::wrong_argument_count;
use crate::function::{Call, Function, MANY};
use crate::types::Type;
use crate::types::json::Json;

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["json_array"],
        arity: 0..=MANY,
        help: "(value, ...): an array of the values; a NULL value becomes `null`",
        bind: json_array,
    },
    Function {
        names: &["json_object"],
        arity: 0..=MANY,
        help: "(key, value, ...): an object with these members; a NULL value becomes `null`",
        bind: json_object,
    },
    Function {
        names: &["json_set"],
        arity: 3..=MANY,
        help: "(doc, path, value, ...): the document with each value put at its path, replacing any value there",
        bind: |call| editing(call, Path::parse_single, set),
    },
    Function {
        names: &["json_insert"],
        arity: 3..=MANY,
        help: "(doc, path, value, ...): the same as `JSON_SET`, but it never replaces a value",
        bind: |call| editing(call, Path::parse_single, insert),
    },
    Function {
        names: &["json_replace"],
        arity: 3..=MANY,
        help: "(doc, path, value, ...): the same as `JSON_SET`, but it only replaces values that exist",
        bind: |call| editing(call, Path::parse_single, replace),
    },
    Function {
        names: &["json_array_append", "json_append"],
        arity: 3..=MANY,
        help: "(doc, path, value, ...): the document with each value appended to the array at its path",
        bind: |call| editing(call, Path::parse_single, array_append),
    },
    Function {
        names: &["json_array_insert"],
        arity: 3..=MANY,
        help: "(doc, path, value, ...): the document with each value inserted at the array position that its path names",
        bind: |call| editing(call, parse_cell_path, array_insert),
    },
    Function {
        names: &["json_remove"],
        arity: 2..=MANY,
        help: "(doc, path, ...): the document without the values at the paths",
        bind: json_remove,
    },
    Function {
        names: &["json_merge_patch"],
        arity: 2..=MANY,
        help: "(a, b, ...): the documents merged; a later member replaces an earlier one, or removes it if it is `null`",
        bind: json_merge_patch,
    },
    Function {
        names: &["json_merge_preserve", "json_merge"],
        arity: 2..=MANY,
        help: "(a, b, ...): the documents merged, keeping every value; values with the same key are merged in turn",
        bind: json_merge_preserve,
    },
];

fn json_array(call: Call) -> Result<Expr> {
    let call = call.map_args(Expr::into_json).accept_nulls();
    call.returning(Type::Json, |row| {
        let items = (0..row.count()).map(|position| read_document(row, position));
        items.collect::<Result<Json>>()
    })
}

/// If a key is given twice, its last value is kept.
fn json_object(call: Call) -> Result<Expr> {
    let call = cast_pairs(call, 0)?.accept_nulls();
    call.returning(Type::Json, |row| {
        let mut object = serde_json::Map::new();
        for key_position in (0..row.count()).step_by(2) {
            if row.is_null(key_position) {
                bail!(
                    JsonNullKey,
                    "JSON documents may not contain NULL member names"
                );
            }
            let value = read_document(row, key_position + 1)?;
            object.insert(row.text(key_position).into_owned(), value);
        }
        Ok(Json::Object(object))
    })
}

/// Casts the arguments from position `first` on, which must be pairs of a string and a value.
fn cast_pairs(mut call: Call, first: usize) -> Result<Call> {
    if call.args.len() % 2 != first % 2 {
        return Err(wrong_argument_count(call.name));
    }
    for position in (first..call.args.len()).step_by(2) {
        call = call
            .map_arg(position, Expr::into_text)
            .map_arg(position + 1, Expr::into_json);
    }
    Ok(call)
}

/// Binds a function of `(doc, path, value, ...)`, which applies `edit` for each path and value in
/// turn. A NULL document or path gives NULL.
fn editing(call: Call, parse_path: PathParser, edit: fn(&mut Json, &[Leg], Json)) -> Result<Expr> {
    let call = cast_pairs(call, 1)?.accept_nulls();
    let call = cast_documents(call, [0])?;
    let (call, paths) = prepare_paths(call, (1..).step_by(2), parse_path)?;

    call.returning(Type::Json, move |row| {
        let mut path_positions = (1..row.count()).step_by(2);
        if row.is_null(0) || path_positions.any(|position| row.is_null(position)) {
            return Ok(None);
        }
        let mut document = read_document(row, 0)?;
        for (pair, path) in paths.iter().enumerate() {
            let path = path.get(row)?;
            let value = read_document(row, 2 * pair + 2)?;
            edit(&mut document, &path.legs, value);
        }
        Ok(Some(document))
    })
}

fn set(document: &mut Json, legs: &[Leg], value: Json) {
    match find_mut(document, legs) {
        Some(existing) => *existing = value,
        None => add_missing(document, legs, value),
    }
}

fn insert(document: &mut Json, legs: &[Leg], value: Json) {
    if find_mut(document, legs).is_none() {
        add_missing(document, legs, value);
    }
}

fn replace(document: &mut Json, legs: &[Leg], value: Json) {
    if let Some(existing) = find_mut(document, legs) {
        *existing = value;
    }
}

/// A target that is not an array is first wrapped in one.
fn array_append(document: &mut Json, legs: &[Leg], value: Json) {
    if let Some(target) = find_mut(document, legs) {
        let mut items = into_items(target.take());
        items.push(value);
        *target = Json::Array(items);
    }
}

/// Nothing is inserted unless the path leads into an array.
fn array_insert(document: &mut Json, legs: &[Leg], value: Json) {
    if let Some((Json::Array(items), Leg::Cell(position))) = find_parent(document, legs) {
        items.insert(position.clamped_offset(items.len()), value);
    }
}

/// Adds a value at a path where there is none, provided that its parent exists. To take a new cell,
/// a parent that is not an array is first wrapped in one.
fn add_missing(document: &mut Json, legs: &[Leg], value: Json) {
    match find_parent(document, legs) {
        Some((Json::Object(object), Leg::Member(key))) => {
            object.insert(key.clone(), value);
        }
        Some((parent, Leg::Cell(position))) => {
            let mut items = into_items(parent.take());
            items.insert(position.clamped_offset(items.len()), value);
            *parent = Json::Array(items);
        }
        _ => {}
    }
}

fn json_remove(call: Call) -> Result<Expr> {
    let call = cast_documents(call, [0])?;
    let (call, paths) = prepare_paths(call, 1.., parse_non_root_path)?;
    call.returning(Type::Json, move |row| {
        let mut document = read_document(row, 0)?;
        for path in &paths {
            remove(&mut document, &path.get(row)?.legs);
        }
        Ok(document)
    })
}

fn remove(document: &mut Json, legs: &[Leg]) {
    match find_parent(document, legs) {
        Some((Json::Object(object), Leg::Member(key))) => {
            object.remove(key);
        }
        Some((Json::Array(items), Leg::Cell(position))) => {
            if let Some(offset) = position.existing_offset(items.len()) {
                items.remove(offset);
            }
        }
        _ => {}
    }
}

/// Follows all the legs but the last, and returns the value that they lead to with that last leg.
fn find_parent<'a>(document: &'a mut Json, legs: &'a [Leg]) -> Option<(&'a mut Json, &'a Leg)> {
    let (last, leading) = legs.split_last()?;
    Some((find_mut(document, leading)?, last))
}

/// Parses a path for JSON_ARRAY_INSERT, which must end in a cell.
fn parse_cell_path(text: &[u8]) -> Result<Path> {
    let path = Path::parse_single(text)?;
    if !matches!(path.legs.last(), Some(Leg::Cell(_))) {
        bail!(
            JsonPathNotArrayCell,
            "A path expression is not a path to a cell in an array"
        );
    }
    Ok(path)
}

/// Parses a path for JSON_REMOVE, which cannot remove the whole document.
fn parse_non_root_path(text: &[u8]) -> Result<Path> {
    let path = Path::parse_single(text)?;
    if path.legs.is_empty() {
        bail!(
            JsonRootPath,
            "The path expression '$' is not allowed in this context"
        );
    }
    Ok(path)
}
