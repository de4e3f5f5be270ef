//! Tests of scripts: where they come from, how they fail, and what goes to which output.

use std::fs;
use std::io::{BufRead, BufReader, Write};

use crate::{SHOAL, numbers, output, run, spawn};

#[test]
fn scripts_run_in_order_on_one_session() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("a.sql");
    fs::write(&script, "\u{feff}SET @a = 1;\r\nSELECT @a").unwrap();
    let arguments = [
        "-BN",
        "-e",
        "-- last\nSELECT @a + 2",
        script.to_str().unwrap(),
        "-",
    ];
    assert_eq!(output(&arguments, "SELECT @a + 1;"), "1\n2\n3\n");
}

#[test]
fn an_error_stops_the_script_and_points_at_its_place() {
    let ended = run(
        &["-BN"],
        "SELECT 1;\n-- note\nSELECT '中文'\n  AS 名 FROM missing;\nSELECT 2;",
    );
    assert_eq!((ended.status, ended.out.as_str()), (1, "1\n"));
    let (headline, excerpt) = ended.err.split_once('\n').unwrap();
    assert!(
        headline.starts_with("ERROR 1146 (42S02) at line 3: "),
        "{headline}"
    );
    assert_eq!(
        excerpt,
        "   4 |   AS 名 FROM missing\n     |              ^^^^^^^\n"
    );
}

#[test]
fn the_excerpt_of_a_long_line_is_short() {
    let ones = "1, ".repeat(500);
    let err = run(&[], format!("SELECT {ones}missing, {ones}1")).err;
    let [_, source, carets] = err.lines().collect::<Vec<_>>()[..] else {
        panic!("{err}")
    };
    assert!(source.len() < 100, "{source}");
    assert_eq!(source.find("missing"), carets.find('^'));
}

#[test]
fn force_goes_on_but_still_fails() {
    let ended = run(
        &["-BNf"],
        b"SELEC 1;\nSELECT `\xff`;\nformat xml\nSELECT 2;",
    );
    assert_eq!((ended.status, ended.out.as_str()), (1, "2\n"));
    let errors = ended
        .err
        .lines()
        .filter_map(|line| line.strip_prefix("ERROR ")?.split(':').next());
    assert_eq!(
        errors.collect::<Vec<_>>(),
        ["1064 (42000) at line 1", "at line 2", "at line 3"]
    );
}

#[test]
fn a_usage_error_exits_2_and_runs_nothing() {
    for wrong in [
        &["--nonsense"][..],
        &["--servers", "0"],
        &["--format", "xml"],
        &["-", "missing.sql"],
        &["."],
    ] {
        let ended = run(wrong, "SELECT 1;");
        assert_eq!((ended.status, ended.out.as_str()), (2, ""), "{wrong:?}");
        assert!(!ended.err.is_empty(), "{wrong:?}");
    }
}

#[test]
fn the_database_can_be_chosen() {
    assert_eq!(
        output(
            &["-BN", "-D", "sys"],
            "SELECT DATABASE();\nuse test\nSELECT DATABASE();"
        ),
        "sys\ntest\n"
    );
    let ended = run(&["-D", "no`such"], "SELECT 1;");
    assert_eq!((ended.status, ended.out.as_str()), (1, ""));
    assert!(ended.err.starts_with("ERROR 1049 (42000): "), "{ended:?}");
}

#[test]
fn statements_on_a_pipe_run_as_they_arrive() {
    let mut child = spawn(&["-BN"]);
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for number in ["1", "2"] {
        writeln!(child.stdin.as_ref().unwrap(), "SELECT {number};").unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), number);
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let mut child = spawn(&[
        "-B",
        "-e",
        &numbers(3),
        "-e",
        "SELECT a.n FROM numbers a, numbers b",
    ]);
    assert_eq!(
        BufReader::new(child.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap(),
        "n"
    );
    let ended = child.wait_with_output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}

#[test]
fn a_closed_pipe_that_skips_statements_is_an_error() {
    let cases: [(&[&str], &str); 3] = [
        (&["-B"], "SELECT 1; CREATE TABLE t (a INT)"),
        (&["-", "-e", "CREATE TABLE t (a INT)"], "SELECT 1"),
        (&["-vvv"], "CREATE TABLE t (a INT)"),
    ];
    for (arguments, script) in cases {
        let mut child = spawn(arguments);
        drop(child.stdout.take());
        write!(child.stdin.take().unwrap(), "{script}").unwrap();
        let ended = crate::Run::from(child.wait_with_output().unwrap());
        assert!(ended.only_error(1).contains("were not run"), "{ended:?}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_is_an_error() {
    let full = fs::File::create("/dev/full").unwrap();
    let ended = std::process::Command::new(SHOAL)
        .args(["-e", "SELECT 1"])
        .stdout(full)
        .output()
        .unwrap();
    assert_eq!(ended.status.code(), Some(1));
    assert!(
        ended
            .stderr
            .starts_with(b"ERROR: Cannot write the result: ")
    );
}

#[test]
fn source_names_the_file_of_an_error_and_cannot_loop() {
    let folder = tempfile::tempdir().unwrap();
    let script = folder.path().join("inner script.sql");
    let source = format!("source {}\n", script.display());
    fs::write(&script, "SELECT 1;\nSELECT missing;").unwrap();
    let ended = run(&["-BN"], format!("{source}SELECT 2;"));
    assert_eq!((ended.status, ended.out.as_str()), (1, "1\n"));
    assert!(
        ended.err.contains(&format!("--> {}:2\n", script.display())),
        "{ended:?}"
    );

    fs::write(&script, source.repeat(2)).unwrap();
    assert!(
        run(&["--force"], source)
            .err
            .contains("nested more than 32 deep")
    );
}

#[test]
fn a_dump_with_raw_blobs_loads() {
    let dump = b"/*M!999999\\- enable the sandbox mode */\nCREATE TABLE t (b BLOB);\nDELIMITER ;;\n\
        INSERT INTO t VALUES (_binary '\xff\\0;;\\'');;\nDELIMITER ;\nSELECT HEX(b) FROM t;\nquit\nSELECT 1;";
    assert_eq!(output(&["-BN"], dump), "FF003B3B27\n");
}

#[test]
fn verbose_echoes_and_counts() {
    let echo = "--------------\nSELECT 1\n--------------\n\n1\n";
    assert_eq!(output(&["-BNv"], "SELECT 1;"), echo);
    assert_eq!(
        output(&["-BNvv"], "SELECT 1;"),
        format!("{echo}1 row in set\n\n")
    );
}

#[test]
fn the_trace_stays_out_of_what_programs_parse() {
    let script = "CREATE TABLE t (a INT) PARTITION BY HASH(a) PARTITIONS 2;
        INSERT INTO t VALUES (0); SELECT MIN(a) FROM t;";
    assert!(output(&["--trace"], script).contains("tp0"));
    let ended = run(&["--trace", "-BN"], script);
    assert_eq!(ended.out, "0\n");
    assert!(ended.err.contains("tp0"), "{ended:?}");
}

#[test]
fn changed_values_are_counted_at_the_end() {
    let script = "SET sql_mode = ''; CREATE TABLE t (s VARCHAR(3));
        INSERT INTO t VALUES ('1'), ('n/a'), ('4000'), ('5000');
        SELECT SUM(s) FROM t;";
    let ended = run(&["-BN"], script);
    assert_eq!((ended.status, ended.out.as_str()), (0, "901\n"));
    assert_eq!(
        ended.err,
        "Warning: 3 values had to be changed or cut; use --show-warnings to see which\n  \
         The first was at line 2: Data too long for column 's' at row 3\n"
    );
}

#[test]
fn what_oceanbase_would_refuse_is_summed_up_apart() {
    let ended = run(&[], "CREATE TABLE t (a INT) PAGE_CHECKSUM = 1 READ ONLY");
    assert_eq!(
        ended.err,
        "Warning: some features have no effect in shoal:\n  \
         READ ONLY marks are accepted and not kept (1 time)\n\
         Warning: some statements ran here, but would fail on OceanBase:\n  \
         OceanBase refuses the option PAGE_CHECKSUM (1 time)\n"
    );
}

#[test]
fn ignored_features_are_summed_up_once() {
    let child = |name| format!("CREATE TABLE {name} (a INT REFERENCES p (a));");
    let script = format!(
        "CREATE TABLE p (a INT PRIMARY KEY); {} {}",
        child("x"),
        child("y")
    );
    let ended = run(&["-B"], &script);
    assert_eq!(
        (ended.status, ended.err.lines().count()),
        (0, 2),
        "{ended:?}"
    );
    assert!(ended.err.ends_with("(2 times)\n"), "{ended:?}");
    assert_eq!(
        run(&["--show-warnings"], script)
            .err
            .matches("Warning (Code 1235): ")
            .count(),
        2
    );
}

#[test]
fn help_covers_topics_and_functions() {
    assert!(output(&[], "help").contains("partition"));
    assert!(output(&[], "help partition").contains("MOVE PARTITION"));
    assert!(output(&[], "help concat").starts_with("CONCAT("));
    assert!(output(&[], "help strings").contains("concat"));
    assert!(run(&[], "help conca").err.contains("try concat"));
}

#[test]
fn the_examples_in_help_run() {
    let examples = include_str!("../../src/shell/help.txt")
        .lines()
        .filter_map(|line| line.strip_prefix("    "));
    let folder = tempfile::tempdir().unwrap();
    let stock = folder.path().join("stock.csv");
    fs::write(&stock, "item,quantity\n\"7\",3\n").unwrap();
    let script = examples
        .collect::<Vec<_>>()
        .join("\n")
        .replace("stock.csv", stock.to_str().unwrap());
    assert!(output(&["--show-warnings"], script).contains("lineitem"));
}

#[test]
fn shell_completions_are_printed() {
    assert!(output(&["--completions", "bash"], "").contains("--servers"));
}

#[test]
fn a_script_whose_lines_end_in_cr_alone_runs_or_is_refused() {
    assert_eq!(output(&["-BN"], "\nDELIMITER $\rSELECT 1$"), "1\n");
    let script = "-- one\rSELECT 1 -- two\r+ 2;";
    assert!(run(&[], script).only_error(1).contains("CR alone"));
}

/// A dump in GBK. The same bytes are text in one column, and a blob in the other.
pub const GBK_DUMP: &[u8] = b"/*!40101 SET NAMES gbk */;
    SET @saved = @@character_set_client; SET character_set_client = utf8mb4;
    CREATE TABLE person (name VARCHAR(9) DEFAULT '\xe6\x97\xa0', photo BLOB);
    SET character_set_client = @saved;
    INSERT INTO person VALUES ('\xd5\xc5\x81\x5c', '\xd5\xc5\x81\x5c'), (DEFAULT, _binary '\xff');";
pub const GBK_QUERY: &str = "SELECT name, HEX(photo), '三' FROM person ORDER BY photo";
pub const GBK_ROWS: &str = "张乗\tD5C5815C\t三\n无\tFF\t三\n";

#[test]
fn a_dump_is_read_in_the_character_set_that_it_declares() {
    assert_eq!(output(&["-BN", "-", "-e", GBK_QUERY], GBK_DUMP), GBK_ROWS);
}

#[test]
fn a_declared_character_set_applies_to_a_sourced_file() {
    let scratch = crate::Scratch::new();
    let path = scratch.path("latin1.sql");
    std::fs::write(&path, b"SELECT '\xe9'").unwrap();
    let script = format!("SET NAMES latin1; source {path}");
    assert_eq!(output(&["-BN", "-e", &script], ""), "é\n");
}

#[test]
fn load_data_decodes_text_and_not_blobs() {
    let scratch = crate::Scratch::new();
    let path = scratch.path("gbk.tsv");
    std::fs::write(&path, b"\x81\x5c\t\xd5\xc5\n\\N\t\\N\n").unwrap();
    let script = format!(
        "CREATE TABLE t (s TEXT, b BLOB); LOAD DATA INFILE '{path}' INTO TABLE t CHARACTER SET gbk;
         SELECT s, HEX(b) FROM t ORDER BY s"
    );
    assert_eq!(output(&["-BN"], script), "NULL\tNULL\n乗\tD5C5\n");
}

#[test]
fn a_file_that_could_be_misread_is_read_right_or_refused() {
    let scratch = crate::Scratch::new();
    let with = |text: &str, sql: &str| {
        std::fs::write(scratch.path("f.csv"), text).unwrap();
        run(
            &["-BN"],
            sql.replace("PATH", &format!("'{}'", scratch.path("f.csv"))),
        )
    };
    let grouped = "day;amt;phone\nMon;1 234,50;601 234 567\nTue;2\u{A0}000,00;602 234 567\n";
    assert_eq!(
        with(grouped, "SELECT SUM(amt), MIN(phone) FROM PATH").out,
        "3234.50\t601 234 567\n"
    );
    for titled in ["Customers,Acme\nid,amt\n1,2\n2,3\n", "Report\namt\n1\n2\n"] {
        assert!(
            with(titled, "SELECT * FROM PATH")
                .only_error(1)
                .contains("row 2 looks like a header")
        );
    }
    let load = "CREATE TABLE t (d DATE); LOAD DATA INFILE PATH INTO TABLE t";
    assert!(
        with("25.12.24\n", load)
            .only_error(1)
            .contains("year of four digits")
    );
}

#[test]
fn an_outfile_keeps_all_of_a_floats_digits() {
    let scratch = crate::Scratch::new();
    let floats = "CREATE TABLE t (f FLOAT); INSERT INTO t VALUES (16777216), (1.2345678), (0.1)";
    output(
        &[],
        format!(
            "{floats}; SELECT f FROM t INTO OUTFILE '{}'",
            scratch.path("f.txt")
        ),
    );
    assert_eq!(
        std::fs::read_to_string(scratch.path("f.txt")).unwrap(),
        "16777216\n1.2345678\n0.1\n"
    );
}

#[cfg(unix)]
#[test]
fn ctrl_c_leaves_no_part_of_an_outfile() {
    let folder = tempfile::tempdir().unwrap();
    let script = format!(
        "{} SET ob_query_timeout = 600000000; \
         SELECT SUM(a.n ^ b.n ^ c.n) FROM numbers a, numbers b, numbers c INTO OUTFILE '{}'",
        numbers(4),
        folder.path().join("out.txt").display()
    );
    let file_count = || fs::read_dir(folder.path()).unwrap().count();
    let mut child = spawn(&["-e", &script]);
    while file_count() == 0 {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(std::time::Duration::from_millis(10));
    }

    let mut kill = std::process::Command::new("sh");
    kill.args(["-c", "kill -INT \"$0\"", &child.id().to_string()]);
    assert!(kill.status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert_eq!(file_count(), 0);
}

#[test]
fn an_outfile_in_gbk_keeps_the_bytes_of_binary_values() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("out.txt");
    let script = format!(
        "SELECT '张', x'FF09', x'815C', '三' INTO OUTFILE '{}' CHARACTER SET gbk",
        path.display()
    );
    output(&[], script);
    assert_eq!(
        fs::read(path).unwrap(),
        b"\xD5\xC5\t\xFF\\\t\t\x81\\\t\xC8\xFD\n"
    );
}
