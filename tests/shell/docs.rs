//! Keeps the examples in the README and `docs/` true.
//!
//! A page's `sql` blocks run in order on one database. In a `console` block, each `$` line is run,
//! and the lines under it must be in its output, in order; `...` stands for any that are left out.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::{SHOAL, Scratch, finish};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn check_command(example: &str, scratch: &Scratch) {
    let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
    let path = format!(
        "{}:{}",
        Path::new(SHOAL).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let ran = finish(
        Command::new("sh")
            .args(["-c", command])
            .env("PATH", path)
            .current_dir(scratch.path("")),
        "",
    );
    assert_eq!(
        ran.status != 0,
        expected.contains("ERROR"),
        "{command}\n{}",
        ran.err
    );
    let mut printed = ran.out.lines().chain(ran.err.lines());
    for line in expected.lines().filter(|line| !matches!(*line, "" | "...")) {
        assert!(
            printed.any(|own| own.trim_end() == line),
            "{command}\nlacks: {line}\n{}{}",
            ran.out,
            ran.err
        );
    }
}

#[test]
fn the_examples_are_true() {
    let pages =
        ["README.md", "docs/*.md"].map(|pattern| glob::glob(&format!("{ROOT}/{pattern}")).unwrap());
    let mut checked = 0;
    for page in pages.into_iter().flatten() {
        let (text, scratch) = (
            std::fs::read_to_string(page.unwrap()).unwrap(),
            Scratch::new(),
        );
        for folder in ["sql", "testdata"] {
            symlink(format!("{ROOT}/{folder}"), scratch.path(folder)).unwrap();
        }
        for block in text.split("```").skip(1).step_by(2) {
            if let Some(script) = block.strip_prefix("sql\n") {
                scratch.database("page.shoal", script);
            } else if let Some(examples) = block.strip_prefix("console") {
                examples
                    .split("\n$ ")
                    .skip(1)
                    .for_each(|example| check_command(example, &scratch));
            } else {
                continue;
            }
            checked += 1;
        }
    }
    assert!(checked >= 10);
}
