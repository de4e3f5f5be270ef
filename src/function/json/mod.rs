//! JSON functions.
//!
//! A value of the JSON type is stored as its text in normal form, so a kernel parses each row's
//! document into a tree, works on the tree, and writes any JSON result back as text. Only
//! JSON_EXTRACT, for a simple path, reads the text as it is. A document
//! argument may be a JSON value, or a string that holds JSON text.
//!
//! | File | Holds |
//! |---|---|
//! | `query` | the list of functions that read a document, and most of them |
//! | `scalar` | JSON_VALUE |
//! | `compare` | those that compare two documents, such as JSON_CONTAINS |
//! | `search` | those that ask for 'one' or 'all': JSON_CONTAINS_PATH and JSON_SEARCH |
//! | `edit` | the list of functions that make or change a document, and most of them |
//! | `merge` | those that merge documents |
//! | `path` | paths such as `$.items[0].sku` |
//! | `value` | small operations on a parsed document |

mod compare;
pub mod edit;
mod merge;
mod path;
pub mod query;
pub mod scalar;
mod search;
mod value;

use super::{Call, Prepared};
use crate::error::{Result, bail, error};
use crate::expr::{CastMode, Expr, KernelOutput, KernelRow};
use crate::types::json::{self, Json};
use crate::types::{Collation, CollationOrigin, Type};
use crate::vector::VectorBuilder;
use path::{Path, PathParser};

/// The type of text that comes out of a document. It compares by code point, as it did inside.
const JSON_TEXT: Type = Type::text(Collation::Bin, CollationOrigin::Column);

/// A kernel may return a document, which is then stored as its text.
impl KernelOutput for Json {
    fn push(self, written: &[u8], builder: &mut VectorBuilder) -> Result<()> {
        value::to_text(&self).push(written, builder)
    }
}

/// Casts the arguments at `positions` to JSON, parsing those that are strings.
fn cast_documents(mut call: Call, positions: impl IntoIterator<Item = usize>) -> Result<Call> {
    for position in positions {
        match call.args[position].ty {
            Type::Json => {}
            Type::Text(_) | Type::Null => {
                call = call.map_arg(position, |text| {
                    text.cast_as(Type::Json, CastMode::Explicit)
                });
            }
            _ => bail!(
                NotJsonType,
                "Invalid data type in argument {} to function {}; a JSON string or JSON type is required",
                position + 1,
                call.name
            ),
        }
    }
    Ok(call)
}

/// Prepares the arguments at `positions` as paths. The positions must ascend, and those past the
/// last argument are ignored, so `1..` means all but the first argument.
fn prepare_paths(
    mut call: Call,
    positions: impl IntoIterator<Item = usize>,
    parse: PathParser,
) -> Result<(Call, Vec<Prepared<Path>>)> {
    let mut paths: Vec<Prepared<Path>> = Vec::new();
    for position in positions {
        if position >= call.args.len() {
            break;
        }
        call = call.map_arg(position, Expr::into_text);
        paths.push(Prepared::new(&call, position, parse)?);
    }
    Ok((call, paths))
}

/// Parses an argument that has been cast to JSON. SQL's NULL reads as JSON's `null`.
fn read_document(row: KernelRow, position: usize) -> Result<Json> {
    if row.is_null(position) {
        return Ok(Json::Null);
    }
    // The stored text is valid JSON, so only the parser's limit on nesting can make this fail.
    json::parse_stored(row.bytes(position))
        .ok_or_else(|| error!(JsonTooDeep, "The JSON document exceeds the maximum depth"))
}

/// The value that a function's optional path leads to, or the whole document if the call has no
/// path. `paths` holds at most one path, which has no wildcard.
fn follow_optional_path<'a>(
    document: &'a Json,
    row: KernelRow,
    paths: &[Prepared<Path>],
) -> Result<Option<&'a Json>> {
    match paths.first() {
        Some(path) => Ok(path.get(row)?.find(document).pop()),
        None => Ok(Some(document)),
    }
}
