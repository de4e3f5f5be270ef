//! Functions that look into a JSON document.

use itertools::Itertools;

use super::path::{self, Path, children};
use super::{items, read, with_documents, with_paths};
use crate::error::{Result, bail, error};
use crate::expr::{Expr, Output, Row};
use crate::function::{Call, Function, MANY, Prepared, function};
use crate::types::json::{self, Json};
use crate::types::{Collation, Origin, Type, Value};

/// Text that comes out of a document compares as it did there, by code point.
const JSON_TEXT: Type = Type::text(Collation::Bin, Origin::Column);

pub const FUNCTIONS: &[Function] = &[
    function(
        &["json_extract"],
        2..=MANY,
        "(doc, path, ...): what is there; also `doc->path`",
        |call| {
            let (call, paths) = with_paths(with_documents(call, [0])?, 1.., Path::parse)?;
            call.returning(Type::Json, move |row| extract(row, &paths))
        },
    ),
    function(
        &["json_value"],
        2..=2,
        "(doc, path): the one value there, as text; otherwise NULL",
        json_value,
    ),
    function(
        &["json_unquote"],
        1..=1,
        "(text): a JSON string's contents; `doc->>path` extracts and unquotes",
        |call| {
            with_string(call)?.returning(JSON_TEXT, |row| match row.bytes(0) {
                quoted @ [b'"', .., b'"'] => serde_json::from_slice::<String>(quoted)
                    .map(String::into_bytes)
                    .map_err(|reason| {
                        error!(
                            InvalidJsonArgument,
                            "Invalid JSON text in argument: {reason}"
                        )
                    }),
                plain => Ok(plain.to_vec()),
            })
        },
    ),
    function(&["json_quote"], 1..=1, "(text): as a JSON string", |call| {
        with_string(call)?.writing(JSON_TEXT, |row, out| json::write_string(&row.text(0), out))
    }),
    function(&["json_pretty"], 1..=1, "(doc): as indented text", |call| {
        with_documents(call, [0])?.writing(JSON_TEXT, |row, out| {
            read(row, 0).map(|document| pretty(&document, 0, out))
        })
    }),
    function(
        &["json_valid"],
        1..=1,
        "(text): whether it is a JSON document",
        |call| {
            let text = matches!(call.args[0].ty, Type::Text(_) | Type::Json);
            call.returning(Type::BOOL, move |row| {
                text && json::parse(row.bytes(0)).is_some()
            })
        },
    ),
    function(
        &["json_type"],
        1..=1,
        "(doc): `OBJECT`, `ARRAY`, `STRING`, `INTEGER` and so on",
        |call| at_path(call, JSON_TEXT, |value| type_name(value).to_owned()),
    ),
    function(
        &["json_depth"],
        1..=1,
        "(doc): its levels of nesting",
        |call| at_path(call, Type::BIGINT, depth),
    ),
    function(
        &["json_keys"],
        1..=2,
        "(doc[, path]): an object's keys",
        |call| {
            at_path(call, Type::Json, |value| {
                Some(
                    json::members(value.as_object()?)
                        .map(|(key, _)| key.as_str())
                        .collect::<Json>(),
                )
            })
        },
    ),
    function(
        &["json_length"],
        1..=2,
        "(doc[, path]): its items or members; 1 for a scalar",
        |call| {
            let (call, paths) = with_paths(with_documents(call, [0])?, [1], Path::parse)?;
            call.returning(Type::BIGINT, move |row| {
                let value = if paths.is_empty() {
                    Some(read(row, 0)?)
                } else {
                    extract(row, &paths)?
                };
                Ok(value.map(|value| {
                    value
                        .as_object()
                        .map_or(items(&value).len(), |object| object.len())
                        as i64
                }))
            })
        },
    ),
    function(
        &["json_contains"],
        2..=3,
        "(doc, part[, path]): whether it holds all of the part",
        |call| {
            let (call, paths) = with_paths(with_documents(call, [0, 1])?, [2], Path::parse_single)?;
            call.returning(Type::BOOL, move |row| {
                let (document, part) = (read(row, 0)?, read(row, 1)?);
                Ok(place(&document, row, &paths)?.map(|whole| contains(whole, &part)))
            })
        },
    ),
    function(
        &["json_contains_path"],
        3..=MANY,
        "(doc, 'one' or 'all', path, ...): whether those exist",
        |call| {
            let (call, paths) = with_paths(
                with_documents(call, [0])?.changing(1, Expr::into_text),
                2..,
                Path::parse,
            )?;
            call.returning(Type::BOOL, move |row| {
                let (document, all) = (read(row, 0)?, wants_all(row)?);
                for path in &paths {
                    if path.get(row)?.find(&document).is_empty() == all {
                        return Ok(!all);
                    }
                }
                Ok(all)
            })
        },
    ),
    function(
        &["json_overlaps"],
        2..=2,
        "(a, b): whether they share an item or a member",
        |call| {
            with_documents(call, [0, 1])?.returning(Type::BOOL, |row| {
                Ok(overlaps(&read(row, 0)?, &read(row, 1)?))
            })
        },
    ),
    function(
        &["member of"],
        2..=2,
        "value MEMBER OF (doc): whether it is an item of the array",
        |call| {
            with_documents(call.changing(0, Expr::into_json), [1])?.returning(Type::BOOL, |row| {
                let wanted = key(&read(row, 0)?);
                Ok(items(&read(row, 1)?).iter().any(|item| key(item) == wanted))
            })
        },
    ),
    function(
        &["json_search"],
        3..=MANY,
        "(doc, 'one' or 'all', pattern[, escape[, path, ...]]): the paths of strings LIKE the pattern",
        json_search,
    ),
];

fn with_string(call: Call) -> Result<Call> {
    match call.args[0].ty {
        ty if ty.is_string() || ty == Type::Null => Ok(call.changing(0, Expr::into_text)),
        _ => bail!(
            WrongArgumentType,
            "Incorrect type for argument 1 in function {}",
            call.name
        ),
    }
}

/// Where several values might have been found, they come as an array even if there is one.
fn extract(row: Row, paths: &[Prepared<Path>]) -> Result<Option<Json>> {
    let (document, mut found, mut several) = (read(row, 0)?, Vec::new(), paths.len() > 1);
    for path in paths {
        let path = path.get(row)?;
        several |= !path.is_single();
        found.extend(path.find(&document).into_iter().cloned());
    }
    Ok(if several && !found.is_empty() {
        Some(found.into())
    } else {
        found.pop()
    })
}

/// Unlike the other functions, this gives NULL for text that is no document.
fn json_value(call: Call) -> Result<Expr> {
    let parse = if call.args[0].ty == Type::Json {
        json::read
    } else {
        json::parse
    };
    let call = if call.args[0].ty.is_string() {
        call
    } else {
        with_documents(call, [0])?
    };
    let (call, paths) = with_paths(call, [1], Path::parse)?;
    call.returning(JSON_TEXT, move |row| {
        let document = parse(row.bytes(0)).unwrap_or_default();
        Ok(match paths[0].get(row)?.find(&document)[..] {
            [Json::Null] | [] | [_, _, ..] => None,
            [Json::String(text)] => Some(text.clone().into_bytes()),
            [value] => Some(super::text(value)),
        })
    })
}

/// What an optional path leads to.
fn place<'a>(document: &'a Json, row: Row, path: &[Prepared<Path>]) -> Result<Option<&'a Json>> {
    path.first().map_or(Ok(Some(document)), |path| {
        Ok(path.get(row)?.find(document).pop())
    })
}

fn at_path<T: Output + 'static>(call: Call, ty: Type, each: fn(&Json) -> T) -> Result<Expr> {
    let (call, paths) = with_paths(with_documents(call, [0])?, [1], Path::parse_single)?;
    call.returning(ty, move |row| {
        Ok(place(&read(row, 0)?, row, &paths)?.map(each))
    })
}

fn type_name(value: &Json) -> &'static str {
    match value {
        Json::Null => "NULL",
        Json::Bool(_) => "BOOLEAN",
        Json::Number(number) if number.is_i64() => "INTEGER",
        Json::Number(number) if number.is_u64() => "UNSIGNED INTEGER",
        Json::Number(_) => "DOUBLE",
        Json::String(_) => "STRING",
        Json::Array(_) => "ARRAY",
        Json::Object(_) => "OBJECT",
    }
}

fn depth(value: &Json) -> i64 {
    1 + children(value).into_iter().map(depth).max().unwrap_or(0)
}

fn pretty(value: &Json, level: usize, out: &mut Vec<u8>) {
    let (entries, [open, close]) = match value {
        Json::Array(items) if !items.is_empty() => {
            (items.iter().map(|item| (None, item)).collect_vec(), b"[]")
        }
        Json::Object(object) if !object.is_empty() => (
            json::members(object)
                .map(|(key, item)| (Some(key), item))
                .collect(),
            b"{}",
        ),
        _ => return json::write(value, out),
    };
    for (at, (key, item)) in entries.into_iter().enumerate() {
        out.extend([if at == 0 { *open } else { b',' }, b'\n']);
        out.extend(b"  ".repeat(level + 1));
        if let Some(key) = key {
            json::write_string(key, out);
            out.extend(b": ");
        }
        pretty(item, level + 1, out);
    }
    out.push(b'\n');
    out.extend(b"  ".repeat(level).iter().chain([close]));
}

/// Bytes that are the same for equal values, such as 1 and 1.0.
fn key(value: &Json) -> Vec<u8> {
    let mut key = Vec::new();
    json::write_sort_key(value, &mut key);
    key
}

fn contains(whole: &Json, part: &Json) -> bool {
    match (whole, part) {
        (Json::Object(whole), Json::Object(part)) => part
            .iter()
            .all(|(key, part)| whole.get(key).is_some_and(|whole| contains(whole, part))),
        (Json::Array(held), _) => {
            let keys: foldhash::HashSet<_> = held.iter().map(key).collect();
            let nested = held
                .iter()
                .filter(|item| item.is_array() || item.is_object())
                .collect_vec();
            items(part).iter().all(|part| {
                keys.contains(&key(part)) || nested.iter().any(|item| contains(item, part))
            })
        }
        _ => key(whole) == key(part),
    }
}

fn overlaps(a: &Json, b: &Json) -> bool {
    if let (Json::Object(a), Json::Object(b)) = (a, b) {
        return a
            .iter()
            .any(|(name, a)| b.get(name).is_some_and(|b| key(a) == key(b)));
    }
    let keys: foldhash::HashSet<_> = items(a).iter().map(key).collect();
    items(b).iter().any(|item| keys.contains(&key(item)))
}

fn wants_all(row: Row) -> Result<bool> {
    match row.text(1).to_ascii_lowercase().as_str() {
        "one" => Ok(false),
        "all" => Ok(true),
        _ => bail!(
            JsonOneOrAll,
            "The oneOrAll argument may take these values: 'one' or 'all'"
        ),
    }
}

fn json_search(call: Call) -> Result<Expr> {
    let call = with_documents(call, [0])?
        .changing(1, Expr::into_text)
        .changing(2, Expr::into_text);
    let call = call.changing(3, |escape| {
        Expr::coalesce(vec![escape.into_text(), Expr::text("\\")])
    });
    let (call, paths) = with_paths(call, 4.., Path::parse)?;
    call.returning(Type::Json, move |row| {
        let escape = (row.count() > 3)
            .then(|| row.text(3).chars().next())
            .flatten()
            .unwrap_or('\\');
        let (document, all) = (read(row, 0)?, wants_all(row)?);
        let pattern = Expr::literal(Value::text(row.bytes(2)), JSON_TEXT);
        let mut search = Search {
            pattern,
            escape,
            roots: foldhash::HashSet::default(),
            found: Vec::new(),
        };
        for path in &paths {
            search.roots.extend(
                path.get(row)?
                    .find(&document)
                    .into_iter()
                    .map(std::ptr::from_ref),
            );
        }
        search.visit(&document, "$", paths.is_empty());
        Ok(if all && search.found.len() > 1 {
            Some(search.found.into())
        } else {
            search.found.into_iter().next()
        })
    })
}

struct Search {
    pattern: Expr,
    escape: char,
    /// The values within which to look.
    roots: foldhash::HashSet<*const Json>,
    found: Vec<Json>,
}

impl Search {
    fn matches(&self, text: &str) -> bool {
        Expr::text(text)
            .like(self.pattern.clone(), self.escape)
            .constant()
            == Some(Value::int(1))
    }

    fn visit(&mut self, value: &Json, path: &str, inside: bool) {
        let inside = inside || self.roots.contains(&std::ptr::from_ref(value));
        match value {
            Json::String(text) if inside && self.matches(text) => self.found.push(path.into()),
            Json::Array(items) => {
                for (at, item) in items.iter().enumerate() {
                    self.visit(item, &format!("{path}[{at}]"), inside);
                }
            }
            Json::Object(object) => {
                for (key, item) in json::members(object) {
                    let key = if path::is_plain(key) {
                        key.clone()
                    } else {
                        Json::from(key.as_str()).to_string()
                    };
                    self.visit(item, &format!("{path}.{key}"), inside);
                }
            }
            _ => {}
        }
    }
}
