//! JSON functions. A document may be given as a JSON value or as a string that spells one.

pub mod edit;
mod path;
pub mod query;

use super::{Call, Prepared};
use crate::error::{Result, bail, error};
use crate::expr::{CastMode, Expr, Row};
use crate::types::Type;
use crate::types::json::{self, Json};
use crate::vector::Builder;
use path::Path;

impl crate::expr::Output for Json {
    fn push(self, written: &[u8], builder: &mut Builder) -> Result<()> {
        text(&self).push(written, builder)
    }
}

fn text(value: &Json) -> Vec<u8> {
    let mut text = Vec::new();
    json::write(value, &mut text);
    text
}

/// Makes JSON values of the arguments at `places`, parsing those that are strings.
fn with_documents(mut call: Call, places: impl IntoIterator<Item = usize>) -> Result<Call> {
    for at in places {
        match call.args[at].ty {
            Type::Json => {}
            Type::Text(_) | Type::Null => {
                call = call.changing(at, |text| text.cast_as(Type::Json, CastMode::Explicit))
            }
            _ => bail!(
                NotJsonType,
                "Invalid data type in argument {} to function {}; a JSON string or JSON type is required",
                at + 1,
                call.name
            ),
        }
    }
    Ok(call)
}

/// Compiles those of the arguments at `places` that are given.
fn with_paths(
    mut call: Call,
    places: impl IntoIterator<Item = usize>,
    compile: fn(&[u8]) -> Result<Path>,
) -> Result<(Call, Vec<Prepared<Path>>)> {
    let (mut paths, given) = (Vec::new(), call.args.len());
    for at in places.into_iter().take_while(|&at| at < given) {
        call = call.changing(at, Expr::into_text);
        paths.push(Prepared::new(&call, at, compile)?);
    }
    Ok((call, paths))
}

/// A JSON argument, where SQL's NULL reads as JSON's.
fn read(row: Row, at: usize) -> Result<Json> {
    if row.is_null(at) {
        return Ok(Json::Null);
    }
    json::read(row.bytes(at))
        .ok_or_else(|| error!(JsonTooDeep, "The JSON document exceeds the maximum depth"))
}

/// An array's items; anything else counts as an array of one.
fn items(value: &Json) -> &[Json] {
    value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice)
}
