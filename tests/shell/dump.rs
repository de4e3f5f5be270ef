//! Tests of `shoal dump`, which load its script back into shoal.

use crate::{Scratch, output, run, testdata};

/// These queries print all that `testdata/awkward.sql` makes, with no digit or byte hidden.
pub const AWKWARD_REPORT: &str = "
    USE `odd ``db`;
    SELECT id, `a b`, `a``b`, `a'b`, `a\"b`, `a;b`, `a\\b`, `order`, `-- x`, `/* f */` * 1e0, f2, `双`, `bit` + 0,
        HEX(bits), c, v, vb, t, lt, HEX(b), HEX(vbin), HEX(`blob`), e, e + 0, s, j, d, dt, ts, UNIX_TIMESTAMP(ts),
        tm, y, twice, kept
    FROM `select ``it's`` 表` ORDER BY id;
    SELECT * FROM parts PARTITION (`it's`) ORDER BY k;
    SELECT * FROM parts PARTITION (`the restsp1`);
    SELECT COUNT(*) FROM `empty`;
    SELECT * FROM `a view`;";

#[test]
fn every_type_survives() {
    let scratch = Scratch::new();
    let first = scratch.database("first", &testdata("awkward.sql"));
    let script = output(&["dump", "--db", &first], "");
    let second = scratch.database("second", &script);
    assert_eq!(
        output(&["-B", "--db", &second], AWKWARD_REPORT),
        output(&["-B", "--db", &first], AWKWARD_REPORT)
    );
    assert_eq!(output(&["dump", "--db", &second], ""), script);
}

#[test]
fn the_script_drops_nothing_and_restores_the_session() {
    let scratch = Scratch::new();
    let setup = "CREATE TABLE t (a INT); INSERT INTO t VALUES (1); CREATE DATABASE other; CREATE TABLE other.u (a INT)";
    let file = scratch.database("db", setup);
    let script = output(&["dump", "--db", &file, "-D", "test"], "");
    assert!(!script.contains("other"), "{script}");
    assert!(
        run(&["--db", &file], &script)
            .only_error(1)
            .starts_with("ERROR 1050")
    );
    let after = format!("SET time_zone = '-03:00'; {script} SELECT @@time_zone, a FROM t");
    assert_eq!(output(&["-BN"], after), "-03:00\t1\n");
    assert!(!output(&["dump", "--db", &file, "--no-data"], "").contains("INSERT"));
}

#[test]
fn what_is_left_out_is_named() {
    let scratch = Scratch::new();
    let file = scratch.database(
        "db",
        "CREATE TABLEGROUP g SHARDING = 'NONE'; CREATE TABLE t (a INT) TABLEGROUP = g;
         CREATE TABLE d (a INT) DUPLICATE_SCOPE = 'cluster';
         CREATE TABLE gone (a INT); CREATE VIEW broken AS SELECT a FROM gone; DROP TABLE gone",
    );
    let plain = run(&["dump", "--db", &file], "");
    assert!(
        !plain.out.contains("TABLEGROUP") && !plain.out.contains("DUPLICATE"),
        "{plain:?}"
    );
    assert!(
        plain.err.contains("--placement") && plain.err.contains("'broken' is left out"),
        "{plain:?}"
    );
    let placed = run(&["dump", "--db", &file, "--placement"], "").out;
    assert!(placed.contains("DUPLICATE_SCOPE = 'cluster'"), "{placed}");
    assert_eq!(
        output(&["-BN"], placed + "SHOW TABLEGROUPS"),
        "g\tt\ttest\tNONE\n"
    );
}

#[test]
fn a_missing_file_is_not_created() {
    let scratch = Scratch::new();
    assert!(
        run(&["dump", "--db", &scratch.path("typo")], "")
            .only_error(2)
            .contains("no such file")
    );
    assert!(!std::fs::exists(scratch.path("typo")).unwrap());
}
