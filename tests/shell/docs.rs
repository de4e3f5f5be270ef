//! Keeps the examples in the README and `docs/` true.
//!
//! A page's `sql` blocks run in order on one database. In a `console` block, each `$` line is run,
//! and the lines under it must be in its output, in order; `...` stands for any that are left out.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use crate::{Run, SHOAL, Scratch, finish};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn the_examples_are_true() {
    let mut checked_blocks = 0;
    for pattern in ["README.md", "docs/*.md"] {
        for page in glob::glob(&format!("{ROOT}/{pattern}")).unwrap() {
            checked_blocks += check_page(&page.unwrap());
        }
    }
    assert!(checked_blocks >= 10);
}

/// Runs a page's examples, and returns the number of blocks that had some.
fn check_page(page: &Path) -> usize {
    // The examples run in an empty directory, but may use the repository's scripts and data.
    let scratch = Scratch::new();
    for folder in ["sql", "testdata"] {
        symlink(format!("{ROOT}/{folder}"), scratch.path(folder)).unwrap();
    }

    // Every second piece between the fences is a code block, which starts with its language.
    let text = std::fs::read_to_string(page).unwrap();
    let mut checked_blocks = 0;
    for block in text.split("```").skip(1).step_by(2) {
        if let Some(script) = block.strip_prefix("sql\n") {
            scratch.database("page.shoal", script);
            checked_blocks += 1;
        } else if let Some(examples) = block.strip_prefix("console") {
            for example in examples.split("\n$ ").skip(1) {
                check_command(example, &scratch);
            }
            checked_blocks += 1;
        }
    }
    checked_blocks
}

/// Runs an example's first line, and checks that it prints the other lines.
fn check_command(example: &str, scratch: &Scratch) {
    // The command has to fail if, and only if, the page shows an error.
    let (command, expected) = example.split_once('\n').unwrap_or((example, ""));
    let Run { status, out, err } = run_in_shell(command, scratch);
    assert_eq!(status != 0, expected.contains("ERROR"), "{command}\n{err}");

    let mut printed = out.lines().chain(err.lines());
    for line in expected.lines().filter(|line| !matches!(*line, "" | "...")) {
        assert!(
            printed.any(|actual| actual.trim_end() == line),
            "{command}\nlacks: {line}\n{out}{err}"
        );
    }
}

/// Runs a command under `sh`, with the binary under test first on the path.
fn run_in_shell(command: &str, scratch: &Scratch) -> Run {
    let binary_folder = Path::new(SHOAL).parent().unwrap().display();
    let path = format!("{binary_folder}:{}", std::env::var("PATH").unwrap());
    let mut shell = Command::new("sh");
    shell
        .args(["-c", command])
        .env("PATH", path)
        .current_dir(scratch.path(""));
    finish(&mut shell, "")
}
