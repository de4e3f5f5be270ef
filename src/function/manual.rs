//! Tests of the registry. One of them generates the tables in `docs/functions.md`.

use itertools::Itertools;

use super::{BY_NAME, FAMILIES, Function};

/// The part of the page before this line is written by hand, and the rest is generated.
const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --lib manual -->\n";

/// One function as a row of a Markdown table.
fn table_row(function: &Function) -> String {
    let (usage, meaning) = function
        .help
        .split_once(": ")
        .expect("help has a usage and a meaning");

    // A function's usage starts at its parameters, while an operator's already shows its name.
    let syntax = if usage.starts_with('(') {
        format!("{}{usage}", function.names[0].to_uppercase())
    } else {
        usage.to_owned()
    };
    let syntax = syntax.replace('|', "\\|");
    let aliases = function.names[1..]
        .iter()
        .map(|alias| format!(", `{}`", alias.to_uppercase()))
        .join("");
    format!("| `{syntax}`{aliases} | {meaning} |\n")
}

#[test]
fn the_manual_lists_every_function() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (introduction, _) = page.split_once(MARKER).unwrap();

    let mut expected = format!("{introduction}{MARKER}");
    for (title, functions) in FAMILIES {
        expected += &format!("\n## {title}\n\n| Function | Returns |\n|---|---|\n");
        expected.extend(functions.iter().map(table_row));
    }

    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, expected).unwrap();
    } else {
        assert!(
            page == expected,
            "docs/functions.md is stale; run this test with UPDATE_DOCS=1"
        );
    }
}

#[test]
fn no_name_is_taken_twice() {
    let functions = FAMILIES.iter().flat_map(|(_, functions)| *functions);
    let names = functions.flat_map(|function| function.names);
    assert_eq!(names.count(), BY_NAME.len());
}
