//! Tests that check the output formats byte for byte.

use serde_json::{Value, json};

use crate::{numbers, output, run};

const SAMPLE: &str =
    r#"SELECT 1.50 AS n, '中文' AS t UNION ALL SELECT NULL, 'a\t"b",\n|c\\' ORDER BY n DESC;"#;

fn formatted(format: &str, sql: &str) -> String {
    output(&["--format", format], sql)
}

#[test]
fn table_is_the_default() {
    let expected = r#"+------+---------+
| n    | t       |
+------+---------+
| 1.50 | 中文    |
| NULL | a\t"b", |
|      | |c\     |
+------+---------+
"#;
    assert_eq!(output(&[], SAMPLE), expected);
    assert_eq!(output(&["-B", "-t"], SAMPLE), expected);
    assert_eq!(output(&["-N"], "SELECT 1 AS a;"), "+---+\n| 1 |\n+---+\n");
}

#[test]
fn a_long_table_has_one_frame_and_every_row() {
    let table = output(&[], numbers(5) + "SELECT n FROM numbers ORDER BY n;");
    assert_eq!(
        table.lines().filter(|line| line.starts_with('+')).count(),
        3
    );
    assert!(
        table
            .lines()
            .filter_map(|line| line.trim_matches(['|', ' ']).parse::<u32>().ok())
            .eq(0..100_000)
    );
}

#[test]
fn a_table_holds_a_very_wide_value() {
    assert_eq!(
        output(&["-N"], format!("SELECT '{}';", "x".repeat(100_000)))
            .matches('x')
            .count(),
        100_000
    );
}

#[test]
fn explain_has_no_frame() {
    let sql = "CREATE TABLE t (a INT); EXPLAIN SELECT * FROM t;";
    assert_eq!(output(&[], sql), output(&["-BNr"], sql));
}

#[test]
fn tsv() {
    assert_eq!(
        output(&["-B"], SAMPLE),
        "n\tt\n1.50\t中文\nNULL\ta\\t\"b\",\\n|c\\\\\n"
    );
    assert_eq!(
        output(&["-BNr"], SAMPLE),
        "1.50\t中文\nNULL\ta\t\"b\",\n|c\\\n"
    );
    assert_eq!(
        output(&["-BN"], "SELECT '=1+1', '\\0\x1b';"),
        "=1+1\t\\0\x1b\n"
    );
}

#[test]
fn csv() {
    assert_eq!(
        formatted("csv", SAMPLE),
        "n,t\n1.50,中文\n,\"a\t\"\"b\"\",\n|c\\\"\n"
    );
    let formulas = "SELECT '=1+1' AS `@a`, -1 AS b, '' AS c;";
    assert_eq!(formatted("csv", formulas), "'@a,b,c\n'=1+1,-1,\"\"\n");
    assert_eq!(
        output(&["--format", "csv", "--raw"], formulas),
        "@a,b,c\n=1+1,-1,\"\"\n"
    );
}

#[test]
fn csv_loses_nothing() {
    let sql = r"SELECT x'3dff5c41' AS b, '\\N' AS t, CAST(1234.5678 AS FLOAT) AS f;";
    assert_eq!(
        formatted("csv", sql),
        "b,t,f\n\\x3D\\xFF\\x5CA,\"\\N\",1234.5677\n"
    );
}

#[test]
fn json() {
    let parsed = |sql| serde_json::from_str::<Value>(&formatted("json", sql)).unwrap();
    let expected = r#"[
  {"n": 1.50, "t": "中文"},
  {"n": null, "t": "a\t\"b\",\n|c\\"}
]
"#;
    assert_eq!(formatted("json", SAMPLE), expected);
    assert_eq!(
        parsed("SELECT x'ff00' AS a, CAST('[1]' AS JSON) AS a, '7' AS b;"),
        json!([{"a": "0xFF00", "a_2": [1], "b": "7"}])
    );
}

#[test]
fn vertical() {
    let expected =
        "*************************** 1. row ***************************\n   a: 1\n名字: NULL\n";
    assert_eq!(output(&["-E"], "SELECT 1 AS a, NULL AS 名字;"), expected);
    assert_eq!(output(&["-B"], "SELECT 1 AS a, NULL AS 名字\\G"), expected);
}

#[test]
fn markdown() {
    let expected =
        "| n | t |\n| ---: | --- |\n| 1.50 | 中文 |\n| NULL | a\t\"b\",<br>\\|c\\\\ |\n\n";
    assert_eq!(formatted("markdown", SAMPLE), expected);
    assert!(
        formatted("markdown", "SELECT '<b>[x](y) a_b' AS t;")
            .contains("| &lt;b&gt;\\[x\\](y) a_b |")
    );
}

#[test]
fn empty_and_failed_results() {
    for (format, expected) in [
        ("table", ""),
        ("tsv", ""),
        ("vertical", ""),
        ("csv", "a\n"),
        ("json", "[]\n"),
    ] {
        assert_eq!(
            formatted(format, "CREATE TABLE t (a INT); SELECT a FROM t;"),
            expected
        );
        let overflow = numbers(1) + "SELECT n + 9223372036854775807 FROM numbers;";
        let ended = run(&["--format", format], overflow);
        assert_eq!((ended.status, ended.out.as_str()), (1, ""));
    }
}

#[test]
fn formats_for_people_spell_out_control_characters() {
    for format in ["table", "vertical", "markdown"] {
        let text = formatted(format, "SELECT '\x1b[2J\u{9b}' AS `\x07`, x'ff1b' AS b;");
        assert!(text.contains("u001b") && text.contains("0xFF1B"), "{text}");
        assert!(!text.contains(['\x1b', '\u{9b}', '\x07']), "{text}");
    }
}
