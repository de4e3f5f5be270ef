//! Tests of `--narrate`, which runs a script as a lesson.

use std::fs;

use crate::{Scratch, output, run};

const LESSON: &str = "\
-- A lesson has paragraphs,
--   which keep their lines.


-- This is the second.
--
-- This is the third.
-- quiet
-- Nobody sees this, or the set-up.
CREATE TABLE t (a INT);
INSERT INTO t VALUES (1), (2);
SELECT 'hidden';
status
-- end quiet

-- Here is a sum.
SELECT SUM(a) AS total
FROM t;
DELETE FROM t; SELECT a FROM t;

-- That is all.
";

fn narrated(script: impl AsRef<[u8]>) -> String {
    output(&["--narrate"], script)
}

#[test]
fn a_lesson_has_prose_statements_and_tables() {
    let expected = "\
A lesson has paragraphs,
  which keep their lines.

This is the second.

This is the third.

Here is a sum.

shoal> SELECT SUM(a) AS total
       FROM t;
+-------+
| total |
+-------+
|     3 |
+-------+

shoal> DELETE FROM t;

shoal> SELECT a FROM t;
Empty set

That is all.
";
    assert_eq!(narrated(LESSON), expected);
    let saved_on_windows = format!("\u{feff}{}", LESSON.replace('\n', "\r\n"));
    assert_eq!(narrated(saved_on_windows), expected);
}

#[test]
fn a_lesson_is_an_ordinary_script_without_the_flag() {
    let printed = output(&["-BN"], LESSON);
    assert!(printed.starts_with("hidden\n"), "{printed}");
    assert!(printed.ends_with("\n3\n"), "{printed}");
}

#[test]
fn only_dashed_lines_between_statements_are_prose() {
    let script = "\
# a note
  -- an indented note
/* a block
-- in a block
*/
SET @a = '
-- quiet
'
-- before the terminator
; -- after the terminator
SET @b = 1; /* another block
-- in another block
*/
-- Prose.
";
    let expected =
        "shoal> SET @a = '\n       -- quiet\n       ';\n\nshoal> SET @b = 1;\n\nProse.\n";
    assert_eq!(narrated(script), expected);
}

#[test]
fn commands_and_vertical_statements_are_echoed_as_they_are_typed() {
    let printed = narrated("maxrows 0\n-- Prose.\nSELECT 1 AS a\\G");
    let start = "shoal> maxrows 0\n\nProse.\n\nshoal> SELECT 1 AS a\\G\n***";
    assert!(printed.starts_with(start), "{printed}");
}

#[test]
fn a_quiet_section_shows_warnings_and_errors_but_no_trace() {
    let script = "\
-- quiet
DROP TABLE IF EXISTS t;
CREATE TABLE t (a INT);
SELECT COUNT(*) FROM t;
SELECT missing;
-- end quiet
-- The error stopped the script before this.
";
    let ended = run(&["--narrate", "--trace"], script);
    assert_eq!(ended.out, "");
    assert!(ended.err.starts_with("Warning (Code 1051): "), "{ended:?}");
    assert!(ended.only_error(1).contains(" at line 5: "), "{ended:?}");
}

#[test]
fn a_sourced_script_is_narrated_unless_it_is_sourced_quietly() {
    // The inner script leaves a quiet section open, which must not outlast it.
    let scratch = Scratch::new();
    let inner = scratch.path("inner.sql");
    fs::write(&inner, "-- end quiet\n-- Inner.\n-- quiet\nSELECT 1;").unwrap();
    let outer =
        format!("-- quiet\nsource {inner}\nSELECT 2;\n-- end quiet\nsource {inner}\n-- Outer.");
    let expected = format!("shoal> source {inner}\n\nInner.\n\nOuter.\n");
    assert_eq!(narrated(outer), expected);
}

#[test]
fn a_lesson_cannot_control_the_terminal() {
    let printed = narrated(b"-- \x1b[2J \xff\nSET @a = '\x07';");
    assert_eq!(
        printed,
        "\\u001b[2J \u{fffd}\n\nshoal> SET @a = '\\u0007';\n"
    );
}

#[test]
fn flags_that_choose_another_output_are_refused() {
    for flag in ["-B", "-E", "-v", "--format=csv"] {
        let ended = run(&["--narrate", flag], "SELECT 1;");
        assert_eq!((ended.status, ended.out.as_str()), (2, ""), "{flag}");
    }
}

#[cfg(unix)]
#[test]
fn a_terminal_is_not_a_script() {
    let scratch = Scratch::new();
    let mut terminal = crate::terminal::Terminal::spawn(scratch.0.path(), &[], &["--narrate"]);
    terminal.wait_for("--narrate needs a script");
}
