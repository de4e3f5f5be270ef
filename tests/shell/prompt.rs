//! Tests of the prompt, which use it as a person at a terminal does.

use std::fs;

use tempfile::{TempDir, tempdir};

use crate::numbers;
use crate::terminal::{PROMPT, Terminal};

const CTRL_A: &str = "\x01";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
const CTRL_R: &str = "\x12";
const UP: &str = "\x1b[A";
const LEFT: &str = "\x1b[D";

fn open() -> (Terminal, TempDir) {
    let home = tempdir().unwrap();
    (Terminal::open(home.path(), &[]), home)
}

#[track_caller]
fn assert_shows(screen: &str, parts: &[&str]) {
    for part in parts {
        assert!(screen.contains(part), "no {part:?} in:\n{screen}");
    }
}

#[test]
fn statements_report_rows_times_warnings_and_errors() {
    let (mut terminal, _home) = open();
    assert_shows(
        &terminal.enter("CREATE TABLE t (a INT);"),
        &["Query OK, 0 rows affected (", " sec)"],
    );
    assert_shows(&terminal.enter("SELECT * FROM t;"), &["Empty set ("]);
    assert_shows(
        &terminal.enter("INSERT INTO t VALUES (7);"),
        &["1 row affected"],
    );
    assert_shows(
        &terminal.enter("SELECT * FROM t\\G"),
        &["a: 7", "1 row in set"],
    );
    assert_shows(
        &terminal.enter("DROP TABLE IF EXISTS u;"),
        &["1 warning", "Warning (Code 1051): "],
    );
    assert_shows(
        &terminal.enter("SELECT * FROM missing;"),
        &["ERROR 1146 (42S02): ", " ^^^^^^^"],
    );
    assert_shows(&terminal.enter("status"), &["Current database: test"]);
    terminal.press("use sys\r");
    terminal.wait_for("shoal [sys]>");
    terminal.leave("quit\r");
}

#[test]
fn a_statement_of_several_lines_is_edited_and_recalled_whole() {
    let (mut terminal, _home) = open();
    assert_shows(
        &terminal.enter("SELECT ';' AS s, 40\r+ 2 AS n\r;"),
        &["| ; | 42 |"],
    );
    // Recall it, go up a line, and put a term in front.
    assert_shows(
        &terminal.enter(&format!("{UP}{UP}{CTRL_A}+ 100 ")),
        &["| ; | 142 |"],
    );
}

#[test]
fn tab_completes_by_context() {
    let (mut terminal, home) = open();
    fs::write(home.path().join("script.sql"), "").unwrap();
    terminal.enter(
        "CREATE TABLE orders (total INT, `order` INT, `ship date` DATE); CREATE TABLE other (tone INT);",
    );

    // Each case is the keys to press, and the line that they leave.
    let before_from = format!("SELECT  FROM other{}", LEFT.repeat(" FROM other".len()));
    for (keys, line) in [
        ("sel\t", "select"),
        ("SELECT * FROM ord\t", "SELECT * FROM orders"),
        ("SELECT * FROM other, ord\t", "SELECT * FROM other, orders"),
        ("SELECT * FROM orders WHER\t", "SELECT * FROM orders WHERE"),
        (
            "SELECT * FROM orders WHERE to\t",
            "SELECT * FROM orders WHERE total",
        ),
        (
            "SELECT * FROM orders WHERE sh\t",
            "SELECT * FROM orders WHERE `ship date`",
        ),
        (
            "SELECT * FROM other, orders o WHERE o.o\t",
            "SELECT * FROM other, orders o WHERE o.`order`",
        ),
        (&format!("{before_from}to\t"), "SELECT tone FROM other"),
        ("SELECT * FROM sys.tas\t", "SELECT * FROM sys.tasks"),
        ("SELECT coale\t", "SELECT coalesce"),
        ("SELECT @@ob_stmt_p\t", "SELECT @@ob_stmt_parallel_degree"),
        ("SET ob_stmt_p\t", "SET ob_stmt_parallel_degree"),
        ("SELECT /*+ pq\t", "SELECT /*+ pq_distribute"),
        ("SELECT 'ord\t", "SELECT 'ord"),
        ("use te\t", "use test"),
        ("help pq\t", "help pq_distribute"),
        ("source scr\t", "source script.sql"),
    ] {
        assert_eq!(terminal.submit(&format!("{keys}{CTRL_C}")).trim(), line);
    }

    // When several words match, Tab lists them.
    terminal.press("SELECT * FROM o\t");
    terminal.wait_for("orders  other");
}

#[test]
fn completion_leaves_the_session_alone() {
    let (mut terminal, _home) = open();
    terminal.enter("CREATE TABLE orders (a INT); INSERT INTO orders VALUES (1), (2), (3);");
    assert_shows(
        &terminal.enter("SELECT ROW_COUNT() AS n FROM ord\t LIMIT 1;"),
        &["| 3 |"],
    );
}

#[test]
fn ctrl_c_drops_the_line_or_cancels_the_statement_and_keeps_the_session() {
    let (mut terminal, _home) = open();
    terminal.enter(&numbers(4));
    terminal.submit(&format!("DROP TABLE\rnumbers{CTRL_C}"));
    let endless = "SELECT COUNT(*) FROM numbers a, numbers b, numbers c WHERE a.n + b.n < c.n;";
    terminal.press(&format!("{endless} DROP TABLE numbers;\r"));
    // The progress bar proves that the statement is running.
    terminal.wait_for(" s  ");
    let screen = terminal.submit(CTRL_C);
    assert_shows(&screen, &["ERROR 1317 (70100)", "were not run"]);
    assert!(!screen.contains(" s  "), "{screen}");
    assert_shows(
        &terminal.enter("SELECT COUNT(*) AS n FROM numbers;"),
        &["| 10000 |"],
    );
    terminal.leave(CTRL_D);
}

#[test]
fn pasted_and_typed_ahead_statements_all_run() {
    let (mut terminal, _home) = open();
    let pasted = terminal.enter("\x1b[200~SELECT 1 + 10 AS n;\nSELECT\t2 + 10\nAS n;\x1b[201~");
    assert_shows(&pasted, &["| 11 |", "| 12 |"]);
    terminal.press("delimiter //\rSELECT 3 + 10 AS n//\rSELECT 4 + 10 AS n//\r");
    terminal.wait_for("| 14 |");
    assert_shows(&terminal.text(), &["| 13 |"]);
}

#[test]
fn history_is_saved_and_searched() {
    let (mut terminal, home) = open();
    terminal.enter("SELECT 6 * 7\rAS answer;");
    terminal.enter("SELECT 1;");
    terminal.leave(CTRL_D);
    let mut terminal = Terminal::open(home.path(), &[]);
    assert_shows(&terminal.enter(&format!("{CTRL_R}ANSW")), &["42 |"]);
}

#[test]
fn long_and_wide_results_fit() {
    let (mut terminal, _home) = open();
    terminal.enter(&numbers(2));
    terminal.enter("maxrows 4");
    let long = terminal.enter("SELECT n FROM numbers ORDER BY n;");
    assert_shows(
        &long,
        &[
            "|   1 |\n| ... |\n|  98 |\n|  99 |",
            "4 of 100 rows shown",
            "100 rows in set",
        ],
    );

    let wide = terminal.enter(&format!("SELECT {}1 AS z;", "1234567890 AS n, ".repeat(9)));
    assert_shows(&wide, &["6 of 10 columns shown"]);

    let wrapped = terminal.enter(&format!("SELECT 1 AS n, '{}' AS t;", "字".repeat(100)));
    let rows = wrapped.lines().filter(|line| line.starts_with('|'));
    assert_eq!(
        rows.map(|line| line.matches('字').count())
            .collect::<Vec<_>>(),
        [0, 36, 36, 28]
    );

    terminal.enter("maxrows 0");
    assert_shows(&terminal.enter("SELECT n FROM numbers;"), &["| 50 |"]);
}

#[test]
fn data_cannot_drive_the_terminal() {
    let (mut terminal, _home) = open();
    for format in ["table", "tsv", "csv", "json", "vertical", "markdown"] {
        terminal.enter(&format!("format {format}"));
        assert_shows(
            &terminal.enter("SELECT CAST(x'1b5b324a' AS CHAR) AS clear;"),
            &["u001b"],
        );
    }
    assert_eq!(terminal.text().matches(PROMPT).count(), 13);
}

#[test]
fn no_color_is_obeyed() {
    for (environment, has_colour) in [(&[][..], true), (&[("NO_COLOR", "1")], false)] {
        let home = tempdir().unwrap();
        let mut terminal = Terminal::open(home.path(), environment);
        terminal.enter("SELECT NULL, 'a'; SELECT missing;");
        assert_eq!(terminal.has_colour(), has_colour);
    }
}
