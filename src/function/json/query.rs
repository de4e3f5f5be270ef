//! Functions that read a JSON document: they extract its values, describe it, or print it.

use super::compare::{json_contains, json_overlaps, member_of};
use super::path::{Path, TextSearch};
use super::scalar::plain_json_value;
use super::search::{json_contains_path, json_search};
use super::value::children;
use super::{JSON_TEXT, cast_documents, follow_optional_path, prepare_paths, read_document};
use crate::error::{Result, bail};
use crate::expr::{Expr, KernelOutput, KernelRow};
use crate::function::{Call, Function, MANY, Prepared};
use crate::types::Type;
use crate::types::json::{self, Json};

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["json_extract"],
        arity: 2..=MANY,
        help: "(doc, path, ...): the value at the path, or an array for several paths or a wildcard; also written `doc->path`",
        bind: json_extract,
    },
    Function {
        names: &["json_value"],
        arity: 2..=2,
        help: "(doc, path [RETURNING type] [fallback ON EMPTY] [fallback ON ERROR]): the one value at the path, as text or as the type; a fallback is NULL, ERROR or DEFAULT value",
        bind: plain_json_value,
    },
    Function {
        names: &["json_unquote"],
        arity: 1..=1,
        help: "(text): a JSON string without its quotes and escapes; `doc->>path` extracts and unquotes",
        bind: json_unquote,
    },
    Function {
        names: &["json_quote"],
        arity: 1..=1,
        help: "(text): the text as a JSON string, with quotes and escapes",
        bind: json_quote,
    },
    Function {
        names: &["json_pretty"],
        arity: 1..=1,
        help: "(doc): the document as indented text",
        bind: json_pretty,
    },
    Function {
        names: &["json_valid"],
        arity: 1..=1,
        help: "(text): whether the text is a JSON document",
        bind: json_valid,
    },
    Function {
        names: &["json_type"],
        arity: 1..=1,
        help: "(doc): the document's type, such as `OBJECT`, `ARRAY`, `STRING` or `INTEGER`",
        bind: |call| describing(call, JSON_TEXT, |value| type_name(value).to_owned()),
    },
    Function {
        names: &["json_depth"],
        arity: 1..=1,
        help: "(doc): the number of levels of nesting; 1 for a scalar",
        bind: |call| describing(call, Type::BIGINT, depth),
    },
    Function {
        names: &["json_keys"],
        arity: 1..=2,
        help: "(doc[, path]): an object's keys, as an array",
        bind: |call| describing(call, Type::Json, keys),
    },
    Function {
        names: &["json_length"],
        arity: 1..=2,
        help: "(doc[, path]): the number of items in an array, or of members in an object; 1 for a scalar",
        bind: json_length,
    },
    Function {
        names: &["json_contains"],
        arity: 2..=3,
        help: "(doc, part[, path]): whether the document, or its value at the path, contains all of the part",
        bind: json_contains,
    },
    Function {
        names: &["json_contains_path"],
        arity: 3..=MANY,
        help: "(doc, 'one' or 'all', path, ...): whether at least one of the paths, or all of them, exist in the document",
        bind: json_contains_path,
    },
    Function {
        names: &["json_overlaps"],
        arity: 2..=2,
        help: "(a, b): whether two documents share an array item or an object member",
        bind: json_overlaps,
    },
    Function {
        names: &["member of"],
        arity: 2..=2,
        help: "value MEMBER OF (doc): whether the value is an item of the array",
        bind: member_of,
    },
    Function {
        names: &["json_search"],
        arity: 3..=MANY,
        help: "(doc, 'one' or 'all', pattern[, escape[, path, ...]]): the path of the first string, or of all strings, that are LIKE the pattern",
        bind: json_search,
    },
];

fn json_extract(call: Call) -> Result<Expr> {
    let call = cast_documents(call, [0])?;
    let (call, paths) = prepare_paths(call, 1.., Path::parse)?;
    call.writing(Type::Json, move |row, out| {
        if let [only] = &paths[..] {
            match only.get(row)?.find_in_text(row.bytes(0)) {
                TextSearch::Found(text) => {
                    out.extend_from_slice(text);
                    return Ok(Some(()));
                }
                TextSearch::Missing => return Ok(None),
                TextSearch::NeedsTree => {}
            }
        }
        Ok(extract(row, &paths)?.map(|found| json::write(&found, out)))
    })
}

/// The values at `paths` in the first argument. If the paths could lead to several values, the
/// result is an array even when they lead to one: `JSON_EXTRACT('[7]', '$[*]')` is `[7]`.
fn extract(row: KernelRow, paths: &[Prepared<Path>]) -> Result<Option<Json>> {
    let document = read_document(row, 0)?;
    let mut found = Vec::new();
    let mut may_be_several = paths.len() > 1;
    for path in paths {
        let path = path.get(row)?;
        may_be_several |= !path.is_single();
        found.extend(path.find(&document).into_iter().cloned());
    }
    if may_be_several && !found.is_empty() {
        return Ok(Some(Json::Array(found)));
    }
    Ok(found.pop())
}

/// Casts the argument of JSON_QUOTE or JSON_UNQUOTE, which must be a string or NULL.
fn require_string(call: Call) -> Result<Call> {
    let ty = call.args[0].ty;
    if !ty.is_string() && ty != Type::Null {
        bail!(
            WrongArgumentType,
            "Incorrect type for argument 1 in function {}",
            call.name
        );
    }
    Ok(call.map_arg(0, Expr::into_text))
}

/// Text that is not between double quotes is returned as it is.
fn json_unquote(call: Call) -> Result<Expr> {
    require_string(call)?.writing(JSON_TEXT, |row, out| {
        let text = row.bytes(0);
        match text {
            [b'"', inner @ .., b'"']
                if !inner.iter().copied().any(json::needs_escape)
                    && str::from_utf8(inner).is_ok() =>
            {
                out.extend_from_slice(inner);
            }
            [b'"', .., b'"'] => match serde_json::from_slice::<String>(text) {
                Ok(unquoted) => out.extend_from_slice(unquoted.as_bytes()),
                Err(reason) => bail!(
                    InvalidJsonArgument,
                    "Invalid JSON text in argument: {reason}"
                ),
            },
            _ => out.extend_from_slice(text),
        }
        Ok(())
    })
}

fn json_quote(call: Call) -> Result<Expr> {
    require_string(call)?.writing(JSON_TEXT, |row, out| json::write_string(&row.text(0), out))
}

fn json_pretty(call: Call) -> Result<Expr> {
    cast_documents(call, [0])?.writing(JSON_TEXT, |row, out| {
        write_pretty(&read_document(row, 0)?, 0, out);
        Ok(())
    })
}

/// Writes a value that is nested `level` deep, with each item or member on a line of its own.
fn write_pretty(value: &Json, level: usize, out: &mut Vec<u8>) {
    match value {
        Json::Array(items) if !items.is_empty() => {
            out.push(b'[');
            for (position, item) in items.iter().enumerate() {
                start_entry(position, level + 1, out);
                write_pretty(item, level + 1, out);
            }
            start_line(level, out);
            out.push(b']');
        }
        Json::Object(object) if !object.is_empty() => {
            out.push(b'{');
            for (position, (key, member)) in json::sorted_members(object).enumerate() {
                start_entry(position, level + 1, out);
                json::write_string(key, out);
                out.extend(b": ");
                write_pretty(member, level + 1, out);
            }
            start_line(level, out);
            out.push(b'}');
        }
        _ => json::write(value, out),
    }
}

/// Starts the line of an item or a member, after a comma unless it is the first.
fn start_entry(position: usize, level: usize, out: &mut Vec<u8>) {
    if position > 0 {
        out.push(b',');
    }
    start_line(level, out);
}

fn start_line(level: usize, out: &mut Vec<u8>) {
    const INDENT_WIDTH: usize = 2;
    out.push(b'\n');
    out.resize(out.len() + level * INDENT_WIDTH, b' ');
}

/// The argument is not cast. Only text and JSON can be valid, so no other type is ever read.
fn json_valid(call: Call) -> Result<Expr> {
    let is_text = matches!(call.args[0].ty, Type::Text(_) | Type::Json);
    call.returning(Type::BOOL, move |row| {
        is_text && json::parse(row.bytes(0)).is_some()
    })
}

/// Binds a function of `(doc[, path])` that describes one value. If there is no value at the path,
/// the result is NULL.
fn describing<T: KernelOutput + 'static>(
    call: Call,
    ty: Type,
    describe: fn(&Json) -> T,
) -> Result<Expr> {
    let call = cast_documents(call, [0])?;
    let (call, paths) = prepare_paths(call, [1], Path::parse_single)?;
    call.returning(ty, move |row| {
        let document = read_document(row, 0)?;
        let value = follow_optional_path(&document, row, &paths)?;
        Ok(value.map(describe))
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

/// An object's keys as an array. Any other value has none.
fn keys(value: &Json) -> Option<Json> {
    let members = json::sorted_members(value.as_object()?);
    Some(members.map(|(key, _)| key.as_str()).collect())
}

/// The path may have a wildcard. The result is then the number of values that it leads to.
fn json_length(call: Call) -> Result<Expr> {
    let call = cast_documents(call, [0])?;
    let (call, paths) = prepare_paths(call, [1], Path::parse)?;
    call.returning(Type::BIGINT, move |row| {
        let value = if paths.is_empty() {
            Some(read_document(row, 0)?)
        } else {
            extract(row, &paths)?
        };
        Ok(value.as_ref().map(length))
    })
}

fn length(value: &Json) -> i64 {
    match value {
        Json::Array(items) => items.len() as i64,
        Json::Object(object) => object.len() as i64,
        _ => 1,
    }
}
