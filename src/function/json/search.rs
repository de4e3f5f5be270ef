//! JSON_CONTAINS_PATH and JSON_SEARCH, which look for 'one' or 'all' of something in a document.

use foldhash::HashSet;

use super::path::{Path, is_identifier};
use super::{JSON_TEXT, cast_documents, prepare_paths, read_document};
use crate::error::{Result, bail};
use crate::expr::{Expr, KernelRow};
use crate::function::{Call, Prepared};
use crate::types::json::{self, Json};
use crate::types::{Type, Value};

/// The escape character of JSON_SEARCH's pattern, if the argument is left out, NULL or empty.
const DEFAULT_ESCAPE: char = '\\';

/// The second argument of both functions.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quantifier {
    One,
    All,
}

impl Quantifier {
    fn read(row: KernelRow) -> Result<Self> {
        match row.text(1).to_ascii_lowercase().as_str() {
            "one" => Ok(Self::One),
            "all" => Ok(Self::All),
            _ => bail!(
                JsonOneOrAll,
                "The oneOrAll argument may take these values: 'one' or 'all'"
            ),
        }
    }
}

pub fn json_contains_path(call: Call) -> Result<Expr> {
    let call = cast_documents(call, [0])?.map_arg(1, Expr::into_text);
    let (call, paths) = prepare_paths(call, 2.., Path::parse)?;
    call.returning(Type::BOOL, move |row| {
        let document = read_document(row, 0)?;
        let quantifier = Quantifier::read(row)?;
        for path in &paths {
            let exists = !path.get(row)?.find(&document).is_empty();
            match quantifier {
                Quantifier::One if exists => return Ok(true),
                Quantifier::All if !exists => return Ok(false),
                _ => {}
            }
        }
        Ok(quantifier == Quantifier::All)
    })
}

/// The arguments are `(doc, quantifier, pattern[, escape[, path, ...]])`.
pub fn json_search(call: Call) -> Result<Expr> {
    let default_escape = Expr::text(&DEFAULT_ESCAPE.to_string());
    let call = cast_documents(call, [0])?
        .map_arg(1, Expr::into_text)
        .map_arg(2, Expr::into_text)
        .map_arg(3, |escape| {
            Expr::coalesce(vec![escape.into_text(), default_escape])
        });
    let (call, paths) = prepare_paths(call, 4.., Path::parse)?;
    call.returning(Type::Json, move |row| search_row(row, &paths))
}

/// The kernel of JSON_SEARCH.
fn search_row(row: KernelRow, paths: &[Prepared<Path>]) -> Result<Option<Json>> {
    let document = read_document(row, 0)?;
    let quantifier = Quantifier::read(row)?;
    let escape = if row.count() > 3 {
        row.text(3).chars().next()
    } else {
        None
    };

    // Paths limit the search to the values that they lead to. Without any, all of it is searched.
    let mut roots = HashSet::default();
    for path in paths {
        let values = path.get(row)?.find(&document);
        roots.extend(values.into_iter().map(std::ptr::from_ref));
    }
    let mut search = Search {
        pattern: Expr::literal(Value::text(row.bytes(2)), JSON_TEXT),
        escape: escape.unwrap_or(DEFAULT_ESCAPE),
        roots,
        found: Vec::new(),
    };
    search.visit(&document, "$", paths.is_empty());

    // A single path is returned as a string, even for 'all'.
    if quantifier == Quantifier::All && search.found.len() > 1 {
        return Ok(Some(Json::Array(search.found)));
    }
    Ok(search.found.into_iter().next())
}

/// A depth-first walk of one document, for the strings that are LIKE a pattern. It always starts at
/// the top, so that it knows the full path of whatever it finds.
struct Search {
    pattern: Expr,
    escape: char,
    /// The addresses of the values within which to look.
    roots: HashSet<*const Json>,
    /// The paths of the matching strings, each as a JSON string.
    found: Vec<Json>,
}

impl Search {
    /// Tests a string by evaluating `text LIKE pattern` as a constant expression.
    fn matches(&self, text: &str) -> bool {
        let like = Expr::text(text).like(self.pattern.clone(), self.escape);
        like.constant_value() == Some(Value::int(1))
    }

    /// Searches `value`, which lies at `path`. `in_scope` says whether a value that contains it is
    /// one of those to look within.
    fn visit(&mut self, value: &Json, path: &str, in_scope: bool) {
        let in_scope = in_scope || self.roots.contains(&std::ptr::from_ref(value));
        match value {
            Json::String(text) if in_scope && self.matches(text) => self.found.push(path.into()),
            Json::Array(items) => {
                for (position, item) in items.iter().enumerate() {
                    self.visit(item, &format!("{path}[{position}]"), in_scope);
                }
            }
            Json::Object(object) => {
                for (key, member) in json::sorted_members(object) {
                    self.visit(member, &member_path(path, key), in_scope);
                }
            }
            _ => {}
        }
    }
}

/// The path of a member of the object at `path`. The key is quoted if it needs to be.
fn member_path(path: &str, key: &str) -> String {
    if is_identifier(key) {
        format!("{path}.{key}")
    } else {
        format!("{path}.{}", Json::from(key))
    }
}
