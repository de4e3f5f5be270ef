//! Holds the layering that `docs/architecture.md` describes, by reading the source.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use regex::Regex;

/// The library's modules, lowest layer first. A module may import only from earlier layers.
const LAYERS: &[&[&str]] = &[
    &["error", "scanner", "stack", "waiting"],
    &["types"],
    &["vector"],
    &["expr"],
    &["files", "function", "storage"],
    &["catalog"],
    &["parser", "plan", "script"],
    &["binder", "distribute", "exec", "optimizer", "workload"],
    &["cluster"],
    &["scheduler"],
    &["explain", "persist"],
    &["transaction", "variables"],
    &["system", "write"],
    &["definition"],
    &["session"],
    &["advisor", "server"],
];

/// What is in `src/` and is not a module of the library.
const NOT_LIBRARY_MODULES: [&str; 4] = ["allocator", "lib", "main", "shell"];

struct SourceFile {
    path: PathBuf,
    /// The file without its comments and its unit tests, which may use anything.
    code: String,
}

fn files_of(module: &str) -> Vec<SourceFile> {
    let mut files = Vec::new();
    for pattern in [format!("src/{module}.rs"), format!("src/{module}/**/*.rs")] {
        for path in glob::glob(&pattern).unwrap().map(Result::unwrap) {
            if path.ends_with("tests.rs") {
                continue;
            }
            let text = read_to_string(&path).unwrap();
            let product = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
            let lines = product
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"));
            let code = lines.collect::<Vec<_>>().join("\n");
            files.push(SourceFile { path, code });
        }
    }
    assert!(!files.is_empty(), "there is no module {module}");
    files
}

/// The first name in each path that starts at the crate's root.
fn modules_named_in(code: &str) -> BTreeSet<String> {
    let root_path = Regex::new(r"\bcrate::(\w+|\{)").unwrap();
    root_path
        .captures_iter(code)
        .map(|found| found[1].to_owned())
        .collect()
}

#[test]
fn every_module_has_a_layer_and_a_line_in_the_manual() {
    let name_of = |path: &Path| path.file_stem().unwrap().to_str().unwrap().to_owned();
    let mut in_source: BTreeSet<String> = glob::glob("src/*")
        .unwrap()
        .map(|path| name_of(&path.unwrap()))
        .collect();
    in_source.retain(|name| !NOT_LIBRARY_MODULES.contains(&name.as_str()));
    let in_layers: BTreeSet<String> = LAYERS.concat().into_iter().map(String::from).collect();
    assert_eq!(in_source, in_layers);

    let manual = read_to_string("docs/architecture.md").unwrap();
    for (number, layer) in LAYERS.iter().enumerate() {
        let row = format!("| {} | `{}` |", number + 1, layer.join("`, `"));
        assert!(
            manual.contains(&row),
            "docs/architecture.md lacks the row {row}"
        );
    }
}

#[test]
fn modules_import_only_from_lower_layers() {
    for (number, layer) in LAYERS.iter().enumerate() {
        let lower = LAYERS[..number].concat();
        for module in *layer {
            for file in files_of(module) {
                // This also refuses `crate::{a, b}` and the root's re-exports, which hide the module.
                for imported in modules_named_in(&file.code) {
                    let is_allowed = imported == *module || lower.contains(&imported.as_str());
                    assert!(is_allowed, "{} uses crate::{imported}", file.path.display());
                }
            }
        }
    }
}

#[track_caller]
fn assert_never_matches(module: &str, pattern: &str) {
    let forbidden = Regex::new(pattern).unwrap();
    for file in files_of(module) {
        if let Some(found) = forbidden.find(&file.code) {
            panic!("{} has `{}`", file.path.display(), found.as_str());
        }
    }
}

#[test]
fn planning_reads_statistics_and_never_a_tables_rows() {
    for module in ["plan", "optimizer", "distribute"] {
        assert_never_matches(
            module,
            r"table\s*\.(partitions\b|rows\(|fetch\(|find\()|\.segments\b",
        );
    }
}

#[test]
fn the_binder_reaches_files_only_through_its_context() {
    assert_never_matches("binder", r"std::(fs|io|net|env)\b|FileTable::open");
}
