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
fn partly_zero_dates_survive_the_file_and_the_dump() {
    let scratch = Scratch::new();
    let setup = "SET sql_mode = ''; CREATE TABLE t (d DATE, dt DATETIME(1)) PARTITION BY KEY(d) PARTITIONS 2;
        INSERT INTO t VALUES ('1987-00-00', '9999-12-00 23:59:59.5'), ('1990-05-31', '1990-05-31'),
            ('1990-06-00', '0000-00-01'), ('0000-00-00', NULL), ('1990-06-01', '0000-00-00')";
    let first = scratch.database("first", setup);
    let second = scratch.database("second", &output(&["dump", "--db", &first], ""));
    for file in [&first, &second] {
        assert_eq!(
            output(
                &["-BN", "--db", file],
                "SELECT * FROM t WHERE d BETWEEN '1987-00-00' AND '1990-06-00' ORDER BY d"
            ),
            "1987-00-00\t9999-12-00 23:59:59.5\n1990-05-31\t1990-05-31 00:00:00.0\n1990-06-00\t0000-00-01 00:00:00.0\n"
        );
    }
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

/// Tables that OceanBase would refuse as they stand.
pub const UNPORTABLE: &str = "
    CREATE DATABASE wide; USE wide;
    CREATE TABLE row_size (a VARCHAR(262144), b VARCHAR(262144), c VARCHAR(262144));
    INSERT INTO row_size VALUES ('a', 'b', REPEAT('c', 200000));
    CREATE TABLE key_size (a VARCHAR(5000) PRIMARY KEY, b VARCHAR(5000), KEY by_b (b));
    CREATE TABLE prefixed (a TEXT, j JSON DEFAULT ('[]'), PRIMARY KEY (a(10)));
    CREATE TABLE checked (a INT, CONSTRAINT c CHECK (a > 0));
    CREATE TABLE checked_too LIKE checked;";

#[test]
fn definitions_are_adapted_to_oceanbase() {
    let scratch = Scratch::new();
    let file = scratch.database("db", UNPORTABLE);
    let dumped = run(&["dump", "--db", &file], "");
    for change in [
        "'a' becomes varchar(131072); 'b' becomes varchar(131072); 'c' becomes longtext",
        "the index 'by_b' is too long, and is left out; 'a' becomes varchar(4096)",
        "the primary key becomes a unique key; the default of 'j' is left out",
        "the CHECK 'c' becomes 'c_2'",
    ] {
        assert!(dumped.err.contains(change), "{}", dumped.err);
    }
    let report = dumped.out + "SELECT a, b, LENGTH(c) FROM row_size";
    assert_eq!(run(&["-BN"], report).out, "a\tb\t200000\n");
    assert!(output(&["dump", "--db", &file, "--verbatim"], "").contains("varchar(5000)"));
}

#[test]
fn what_would_not_load_is_an_error() {
    let scratch = Scratch::new();
    let cases = [
        ("t (`a ` INT)", "the column name"),
        ("t (a DATE CHECK (a < NOW()))", "refuses NOW"),
        (
            "t (a INT AUTO_INCREMENT KEY, CHECK (a < 9))",
            "AUTO_INCREMENT",
        ),
        (
            "t (a VARCHAR(5000) KEY) SELECT REPEAT('a', 5000) a",
            "longer than",
        ),
        (
            "t (a ENUM('x')); INSERT IGNORE INTO t VALUES ('y')",
            "would not load",
        ),
        (
            "t (a LONGBLOB) SELECT REPEAT(REPEAT('a', 1000), 40000) a",
            "as SQL",
        ),
    ];
    for (number, (table, reason)) in cases.into_iter().enumerate() {
        let file = scratch.database(&number.to_string(), &format!("CREATE TABLE {table}"));
        let dumped = run(&["dump", "--db", &file], "");
        assert!(dumped.only_error(1).contains(reason), "{}", dumped.err);
        assert!(!dumped.err.contains("--time-zone"), "{}", dumped.err);
    }
}

#[test]
fn rows_that_depend_on_a_time_zone_need_that_zone() {
    let scratch = Scratch::new();
    for (name, clause) in [
        ("check", "CHECK (HOUR(a) < 5)"),
        ("generated", "h INT AS (HOUR(a))"),
    ] {
        let setup = format!(
            "SET time_zone = '-03:00'; CREATE TABLE t (a TIMESTAMP NULL, {clause});
             INSERT INTO t (a) VALUES ('2020-01-01 01:00:00')"
        );
        let file = scratch.database(name, &setup);
        assert!(
            run(&["dump", "--db", &file], "")
                .only_error(1)
                .contains("--time-zone")
        );

        let script = output(&["dump", "--db", &file, "--time-zone", "-03:00"], "");
        let report = "SELECT * FROM t";
        assert_eq!(
            output(&["-B"], script + report),
            output(&["-B", "--db", &file], report)
        );
    }
}

#[test]
fn what_only_some_servers_accept_is_named() {
    let scratch = Scratch::new();
    let setup = "CREATE TABLE t (s CHAR(1) COLLATE utf8mb4_0900_ai_ci, p POINT SRID 4326)";
    let file = scratch.database("db", setup);
    let dumped = run(&["dump", "--db", &file], "");
    assert_eq!(dumped.status, 0);
    for need in ["collation utf8mb4_0900_ai_ci", "reference system 4326"] {
        let warning = format!("{need} will refuse `test`.`t`");
        assert!(dumped.err.contains(&warning), "{}", dumped.err);
    }
    output(&["dump", "--db", &file, "--verbatim"], "");
}

#[test]
fn a_generated_column_may_read_text_that_is_no_number() {
    let scratch = Scratch::new();
    let setup = "SET sql_mode = ''; CREATE TABLE t (s VARCHAR(9), n INT AS (s + 1));
                 INSERT INTO t (s) VALUES ('n/a'), ('4')";
    let dumped = run(&["dump", "--db", &scratch.database("db", setup)], "");
    assert!(dumped.err.contains("outside strict mode"), "{}", dumped.err);
    let report = dumped.out + "SELECT * FROM t ORDER BY n";
    assert_eq!(run(&["-BN"], report).out, "n/a\t1\n4\t5\n");
}

#[test]
fn foreign_keys_and_index_options_survive_the_file_and_the_dump() {
    // Each child sorts before its parent, and one parent is in another database.
    let scratch = Scratch::new();
    let setup = "CREATE DATABASE z; CREATE TABLE z.p (id INT PRIMARY KEY, k INT, v INT,
            KEY g (k) STORING (v) INVISIBLE PARTITION BY HASH (k) PARTITIONS 2);
        CREATE TABLE b (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES z.p (id) ON DELETE CASCADE);
        CREATE TABLE a (id INT, FOREIGN KEY (id) REFERENCES b (id) ON DELETE SET NULL);
        INSERT INTO z.p VALUES (1, 1, 1); INSERT INTO b VALUES (1); INSERT INTO a VALUES (1);
        RENAME TABLE z.p TO z.parent";
    let first = scratch.database("first", setup);
    let script = output(&["dump", "--db", &first], "");
    let index = "KEY `g` (`k`) STORING (`v`) GLOBAL INVISIBLE partition by hash(k)";
    assert!(script.contains(index), "{script}");

    let second = scratch.database("second", &script);
    assert_eq!(output(&["dump", "--db", &second], ""), script);
    for file in [&first, &second] {
        let cascade = "DELETE FROM z.parent; SELECT * FROM a";
        assert_eq!(output(&["-BN", "--db", file], cascade), "NULL\n");
    }
}

#[test]
fn declared_statistics_survive_the_file_and_the_dump() {
    let scratch = Scratch::new();
    let setup = "CREATE TABLE `it's` (a INT, `b c` TEXT); INSERT INTO `it's` VALUES (1, 'x');
        CALL DBMS_STATS.SET_TABLE_STATS('test', 'it''s', numrows => 9999999999, avgrlen => 80);
        CALL DBMS_STATS.SET_COLUMN_STATS('test', 'it''s', 'b c', distcnt => 7, nullcnt => 0, avgclen => 60)";
    let listing = "SELECT * FROM sys.declared_statistics";
    let first = scratch.database("first", setup);
    let second = scratch.database(
        "second",
        &output(&["dump", "--no-data", "--db", &first], ""),
    );
    for file in [&first, &second] {
        assert_eq!(
            output(&["-BN", "--db", file], listing),
            "test\tit's\tNULL\t9999999999\tNULL\tNULL\t80\ntest\tit's\tb c\tNULL\t7\t0\t60\n"
        );
    }

    output(&["--db", &first], "ANALYZE TABLE `it's`");
    assert_eq!(output(&["-BN", "--db", &first], listing), "");
}
