//! Functions that make a JSON document, or a changed copy of one.

use super::path::{Leg, Path, find_mut};
use super::{read, with_documents, with_paths};
use crate::error::{Result, bail};
use crate::expr::Expr;
use crate::function::call::wrong_count;
use crate::function::{Call, Function, MANY, function};
use crate::types::Type;
use crate::types::json::Json;

pub const FUNCTIONS: &[Function] = &[
    function(
        &["json_array"],
        0..=MANY,
        "(value, ...): an array",
        |mut call| {
            call.args = call.args.into_iter().map(Expr::into_json).collect();
            call.seeing_nulls().returning(Type::Json, |row| {
                (0..row.count())
                    .map(|at| read(row, at))
                    .collect::<Result<Json>>()
            })
        },
    ),
    function(
        &["json_object"],
        0..=MANY,
        "(key, value, ...): an object",
        |call| {
            with_pairs(call, 0)?.returning(Type::Json, |row| {
                let member = |at| match row.is_null(at) {
                    true => bail!(
                        JsonNullKey,
                        "JSON documents may not contain NULL member names"
                    ),
                    false => Ok((row.text(at), read(row, at + 1)?)),
                };
                (0..row.count())
                    .step_by(2)
                    .map(member)
                    .collect::<Result<Json>>()
            })
        },
    ),
    function(
        &["json_set"],
        3..=MANY,
        "(doc, path, value, ...): with each value put at its path",
        |call| {
            edit(
                call,
                Path::parse_single,
                |document, legs, value| match find_mut(legs, document) {
                    Some(old) => *old = value,
                    None => add(document, legs, value),
                },
            )
        },
    ),
    function(
        &["json_insert"],
        3..=MANY,
        "(doc, path, value, ...): as `JSON_SET`, but only adds",
        |call| {
            edit(call, Path::parse_single, |document, legs, value| {
                if find_mut(legs, document).is_none() {
                    add(document, legs, value);
                }
            })
        },
    ),
    function(
        &["json_replace"],
        3..=MANY,
        "(doc, path, value, ...): as `JSON_SET`, but only replaces",
        |call| {
            edit(call, Path::parse_single, |document, legs, value| {
                if let Some(old) = find_mut(legs, document) {
                    *old = value;
                }
            })
        },
    ),
    function(
        &["json_array_append", "json_append"],
        3..=MANY,
        "(doc, path, value, ...): with each added to the array there",
        |call| {
            edit(call, Path::parse_single, |document, legs, value| {
                if let Some(array) = find_mut(legs, document) {
                    *array = into_items(array.take())
                        .into_iter()
                        .chain([value])
                        .collect();
                }
            })
        },
    ),
    function(
        &["json_array_insert"],
        3..=MANY,
        "(doc, path, value, ...): with each inserted at that cell",
        |call| {
            edit(call, cell_path, |document, legs, value| {
                if let Some((Json::Array(items), Leg::Cell(index))) = parent(document, legs) {
                    items.insert(index.nearest(items.len()), value);
                }
            })
        },
    ),
    function(
        &["json_remove"],
        2..=MANY,
        "(doc, path, ...): without what is there",
        |call| {
            let (call, paths) = with_paths(with_documents(call, [0])?, 1.., inner_path)?;
            call.returning(Type::Json, move |row| {
                let mut document = read(row, 0)?;
                for path in &paths {
                    match parent(&mut document, &path.get(row)?.0) {
                        Some((Json::Object(object), Leg::Member(key))) => _ = object.remove(key),
                        Some((Json::Array(items), Leg::Cell(index))) => {
                            _ = index.within(items.len()).map(|at| items.remove(at))
                        }
                        _ => {}
                    }
                }
                Ok(document)
            })
        },
    ),
    function(
        &["json_merge_patch"],
        2..=MANY,
        "(a, b, ...): later members replace earlier; null removes",
        merge_patch,
    ),
    function(
        &["json_merge_preserve", "json_merge"],
        2..=MANY,
        "(a, b, ...): merged, keeping every value",
        merge_preserve,
    ),
];

/// Casts the arguments from `first` on, which are pairs of a string and a value.
fn with_pairs(call: Call, first: usize) -> Result<Call> {
    if call.args.len() % 2 != first % 2 {
        return Err(wrong_count(call.name));
    }
    let pairs = (first..call.args.len()).step_by(2);
    Ok(pairs
        .fold(call, |call, at| {
            call.changing(at, Expr::into_text)
                .changing(at + 1, Expr::into_json)
        })
        .seeing_nulls())
}

fn edit(
    call: Call,
    compile: fn(&[u8]) -> Result<Path>,
    change: fn(&mut Json, &[Leg], Json),
) -> Result<Expr> {
    let (call, paths) = with_paths(
        with_documents(with_pairs(call, 1)?, [0])?,
        (1..).step_by(2),
        compile,
    )?;
    call.returning(Type::Json, move |row| {
        if row.is_null(0) || (1..row.count()).step_by(2).any(|at| row.is_null(at)) {
            return Ok(None);
        }
        let mut document = read(row, 0)?;
        for (pair, path) in paths.iter().enumerate() {
            change(&mut document, &path.get(row)?.0, read(row, 2 * pair + 2)?);
        }
        Ok(Some(document))
    })
}

fn cell_path(text: &[u8]) -> Result<Path> {
    match Path::parse_single(text)? {
        path if matches!(path.0.last(), Some(Leg::Cell(_))) => Ok(path),
        _ => bail!(
            JsonNotCell,
            "A path expression is not a path to a cell in an array"
        ),
    }
}

fn inner_path(text: &[u8]) -> Result<Path> {
    match Path::parse_single(text)? {
        path if path.0.is_empty() => {
            bail!(
                JsonRootPath,
                "The path expression '$' is not allowed in this context"
            )
        }
        path => Ok(path),
    }
}

/// What holds the place that the legs lead to, and the last of them.
fn parent<'a>(document: &'a mut Json, legs: &'a [Leg]) -> Option<(&'a mut Json, &'a Leg)> {
    let (last, leading) = legs.split_last()?;
    Some((find_mut(leading, document)?, last))
}

fn into_items(value: Json) -> Vec<Json> {
    match value {
        Json::Array(items) => items,
        other => vec![other],
    }
}

/// Puts a value at a place that is empty, if what should hold it exists.
fn add(document: &mut Json, legs: &[Leg], value: Json) {
    match parent(document, legs) {
        Some((Json::Object(object), Leg::Member(key))) => _ = object.insert(key.clone(), value),
        Some((holder, Leg::Cell(index))) => {
            let mut items = into_items(holder.take());
            items.insert(index.nearest(items.len()), value);
            *holder = items.into();
        }
        _ => {}
    }
}

fn merge_preserve(call: Call) -> Result<Expr> {
    let all = 0..call.args.len();
    with_documents(call, all)?.returning(Type::Json, move |row| {
        (1..row.count()).try_fold(read(row, 0)?, |merged, at| {
            Ok(combine(merged, read(row, at)?))
        })
    })
}

/// A NULL makes the result unknown only until a patch that is no object replaces it all.
fn merge_patch(call: Call) -> Result<Expr> {
    let all = 0..call.args.len();
    with_documents(call, all)?
        .seeing_nulls()
        .returning(Type::Json, move |row| {
            let known = |at: usize| (!row.is_null(at)).then(|| read(row, at)).transpose();
            (1..row.count()).try_fold(known(0)?, |merged, at| {
                Ok(match known(at)? {
                    Some(changes) if changes.is_object() => {
                        merged.map(|merged| patch(merged, changes))
                    }
                    replacement => replacement,
                })
            })
        })
}

/// RFC 7396.
fn patch(target: Json, changes: Json) -> Json {
    let Json::Object(changes) = changes else {
        return changes;
    };
    let mut object = if let Json::Object(object) = target {
        object
    } else {
        serde_json::Map::new()
    };
    for (key, change) in changes {
        let old = object.remove(&key).unwrap_or_default();
        if !change.is_null() {
            object.insert(key, patch(old, change));
        }
    }
    object.into()
}

fn combine(a: Json, b: Json) -> Json {
    match (a, b) {
        (Json::Object(mut object), Json::Object(more)) => {
            for (key, new) in more {
                let value = match object.remove(&key) {
                    Some(old) => combine(old, new),
                    None => new,
                };
                object.insert(key, value);
            }
            object.into()
        }
        (a, b) => into_items(a).into_iter().chain(into_items(b)).collect(),
    }
}
