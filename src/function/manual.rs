//! Keeps `docs/functions.md` in step with the registry.

use itertools::Itertools;

use super::{BY_NAME, FAMILIES, Function};

/// What comes before this line in the page is written by hand.
const MARKER: &str = "<!-- The rest is generated: UPDATE_DOCS=1 cargo test --lib manual -->\n";

fn row(function: &Function) -> String {
    let (usage, meaning) = function
        .help
        .split_once(": ")
        .expect("help has a usage and a meaning");
    let mut names = function.names.iter().map(|name| name.to_uppercase());
    let name = names
        .next()
        .filter(|_| usage.starts_with('('))
        .unwrap_or_default();
    let aliases = names.map(|name| format!(", `{name}`")).join("");
    format!(
        "| `{name}{}`{aliases} | {meaning} |\n",
        usage.replace('|', "\\|")
    )
}

#[test]
fn the_manual_lists_every_function() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/functions.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (introduction, _) = page.split_once(MARKER).unwrap();
    let tables = FAMILIES.iter().map(|(title, functions)| {
        format!(
            "\n## {title}\n\n| Function | Gives |\n|---|---|\n{}",
            functions.iter().map(row).join("")
        )
    });
    let expected = format!("{introduction}{MARKER}{}", tables.format(""));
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
    let names = FAMILIES
        .iter()
        .flat_map(|(_, functions)| *functions)
        .flat_map(|function| function.names);
    assert_eq!(names.count(), BY_NAME.len());
}
