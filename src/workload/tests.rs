use std::fmt::Write;

use itertools::Itertools;

use super::*;

fn read(file: impl AsRef<[u8]>) -> Workload {
    let mut workload = Workload::new();
    workload.read("f", file.as_ref()).unwrap();
    workload
}

fn error_of(file: impl AsRef<[u8]>) -> String {
    let outcome = Workload::new().read("f", file.as_ref());
    outcome.unwrap_err().message().to_owned()
}

fn all_transactions(workload: &Workload) -> Vec<(f64, Transaction)> {
    let mut transactions = Vec::new();
    for kind in workload.sample(usize::MAX) {
        for sample in kind.samples {
            transactions.push((kind.weight * sample.share, sample));
        }
    }
    transactions
}

fn statements(workload: &Workload) -> Vec<Statement> {
    let transactions = all_transactions(workload).into_iter();
    let steps = transactions.flat_map(|(_, transaction)| transaction.statements);
    steps.map(|(_, statement)| statement).collect()
}

/// Describes each transaction, as in `2: [shop] DELETE FROM a; DELETE FROM b; ROLLBACK`.
fn outline(workload: &Workload) -> Vec<String> {
    let mut outline = Vec::new();
    for (weight, transaction) in all_transactions(workload) {
        let mut texts = Vec::new();
        for (_, statement) in &transaction.statements {
            texts.push(match &statement.database {
                Some(database) => format!("[{database}] {}", statement.sql),
                None => statement.sql.clone(),
            });
        }
        if transaction.is_rolled_back {
            texts.push("ROLLBACK".into());
        }
        outline.push(format!("{weight:.0}: {}", texts.join("; ")));
    }
    outline
}

#[track_caller]
fn assert_notes(workload: &Workload, parts: &[&str]) {
    let notes = &workload.notes;
    assert_eq!(notes.len(), parts.len(), "{notes:#?}");
    for (note, part) in notes.iter().zip(parts) {
        assert!(note.contains(part), "{note}");
    }
}

/// Writes a general log from entries such as `7 Query BEGIN`.
fn general_log(entries: &[&str]) -> String {
    let mut log = String::new();
    for entry in entries {
        let (id, rest) = entry.split_once(' ').unwrap();
        let rest = rest.replacen(' ', "\t", 1);
        writeln!(log, "2025-03-01T09:00:00.000001Z\t{id:>5} {rest}").unwrap();
    }
    log
}

const SCRIPT: &str = "\u{feff}-- weight: 5
BEGIN;
-- weight: 9
DELETE FROM a;
SAVEPOINT s; SELECT @@version; ROLLBACK TO s;
DELETE FROM b;
COMMIT;
START TRANSACTION;
DELETE FROM a;
/* WEIGHT = 3 */
DELETE FROM b;
# weight: 8
DELETE FROM b;
ROLLBACK;
-- weight: 0
DELETE FROM never;
USE `shop`
SET autocommit = 0;
DELETE FROM c
-- weight: 77
WHERE 1;
DELETE FROM d; COMMIT;
DELETE FROM e;
CREATE TABLE f (k INT);
SET @@autocommit = ON, @k = 4;
PREPARE p FROM 'DELETE FROM f WHERE k = ? AND s = ''?'' LIMIT?';
-- weight: 1
-- weight: 2
EXECUTE p USING @k, @n;
DEALLOCATE PREPARE p; EXECUTE p;
CALL x(); CALL y(); DROP TABLE f; SELEC 1;
";

#[test]
fn a_script_is_cut_into_weighted_transactions() {
    let workload = read(SCRIPT);
    assert_eq!(
        outline(&workload),
        [
            "5: DELETE FROM a; DELETE FROM b",
            "3: DELETE FROM a; DELETE FROM b; DELETE FROM b; ROLLBACK",
            "1: [shop] DELETE FROM c\n-- weight: 77\nWHERE 1; [shop] DELETE FROM d",
            "1: [shop] DELETE FROM e",
            "2: [shop] DELETE FROM f WHERE k = 4 AND s = '?' LIMIT @n",
        ]
    );

    let weights: Vec<f64> = workload.shapes.iter().map(|shape| shape.weight).collect();
    assert_eq!(weights, [8.0, 11.0, 1.0, 1.0, 1.0, 2.0]);
    assert_eq!(workload.shapes[1].text, "delete from b");
    assert_eq!(workload.shapes[1].origin, "f:6");
    assert_eq!(workload.definitions[0].sql, "CREATE TABLE f (k INT)");
    assert_notes(
        &workload,
        &[
            "In f, 2 CALL statements, the first at line 31, were left out",
            "In f, 1 DDL statement, at line 31, was left out",
            "the first word",
            "1 EXECUTE statement",
        ],
    );
}

#[test]
fn a_wrong_file_is_blamed_by_its_name_and_line() {
    assert_eq!(
        error_of("SELECT 1;\n-- weight: -1\nSELECT 1;"),
        "The weight '-1' is not a number from 0 to 1e15 (in f at line 3)"
    );
    assert!(error_of("\nSELECT 1 INTO OUTFILE 'x'").ends_with("write a file (in f at line 2)"));
    assert!(error_of(b"\x1f\x8b\x08").contains("f is compressed"));
    assert!(error_of("digest_text,schema_name\n").contains("needs the column COUNT_STAR"));
    assert!(error_of("count_star\n").contains("DIGEST_TEXT or QUERY_SAMPLE_TEXT"));
    assert!(error_of("\nsid\ttx_id\n").ends_with("column QUERY_SQL (in f at line 2)"));
    assert!(error_of("digest_text,count_star\r\n\r\n\nx,y\r\n").ends_with("(in f at line 4)"));
}

#[test]
fn only_statements_on_the_applications_rows_are_kept() {
    let kept = [
        "(SELECT 1) UNION (SELECT k FROM t)",
        "select /* app */ exists (select 1 from t)",
        "SELECT * FROM (SELECT k FROM t) d",
        "SELECT * FROM (a JOIN b)",
        "WITH c AS (SELECT 1) UPDATE t SET k = 1",
        "TABLE t",
        "SELECT a, b, ...",
        "SELECT sid,\n  query_sql,\n\n  count_star\nFROM t",
    ];
    for sql in kept {
        assert_eq!(outline(&read(sql)), [format!("1: {sql}")]);
    }

    let chatter = read(
        "SELECT @@a, 'FROM t'; SELECT 1 FROM DUAL; SELECT EXTRACT(YEAR FROM NOW()); SHOW TABLES;
         SELECT * FROM `information_schema`.tables; SELECT * FROM (SELECT 1) d; SELECT 1 FOR UPDATE;
         USE mysql; SELECT * FROM user",
    );
    assert!(chatter.shapes.is_empty() && chatter.notes.is_empty());
}

#[test]
fn only_the_settings_in_force_are_kept() {
    let workload = read(
        "SET @a = 1, time_zone = '+01:00'; SET @b = @a + 1; SET @a = 2; SET @A = 3; SET NAMES utf8mb4;
         SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ WRITE; SET tx_read_only = 0;
         DELETE FROM a; SET @A = 3; DELETE FROM b;
         SET @b = 0, @@session.time_zone = '+02:00'; DELETE FROM c;",
    );
    let [first, second, third] = &statements(&workload)[..] else {
        panic!("there are three statements");
    };
    assert_eq!(
        first.settings.join("; "),
        "SET @a = 1; SET time_zone = '+01:00'; SET @b = @a + 1; SET @A = 3; SET NAMES utf8mb4"
    );
    assert!(Arc::ptr_eq(&first.settings, &second.settings));
    assert_eq!(
        third.settings.join("; "),
        "SET @A = 3; SET NAMES utf8mb4; SET @b = 0; SET @@session.time_zone = '+02:00'"
    );

    let logged = read(general_log(&[
        "1 Query SET sql_mode = '', @x = 1, SESSION foreign_key_checks = 0, GLOBAL time_zone = 'UTC'",
        "1 Query DELETE FROM a",
    ]));
    assert_eq!(
        *statements(&logged)[0].settings,
        ["SET @x = 1", "SET SESSION foreign_key_checks = 0"]
    );
}

const GENERAL_LOG: &[u8] = b"the tail of a statement'
2025-03-01T09:00:00.000001Z\t    7 Connect\tapp@localhost on shop using Socket
2025-03-01T09:00:00.000002+01:00\t    8 Connect\tapp@localhost on  using TCP/IP
2025-03-01T09:00:00.000003Z\t    8 Init DB\tbank
250301  9:00:01\t    7 Query\tBEGIN
\t\t    8 Query\tSET autocommit=0
\t\t    7 Prepare\tDELETE FROM a WHERE k = ?
\t\t    7 Execute\tDELETE FROM a WHERE k = 1
\t\t    7 Close stmt\t
\t\t    8 Query\tDELETE FROM b
WHERE s = '\xff;'
/usr/sbin/mysqld, Version: 8.4.0 (Source distribution). started with:
Tcp port: 3306  Unix socket: /run/mysqld.sock
Time                 Id Command    Argument
\t\t    7 Query\tEXECUTE s USING @k
\t\t    7 Execute\tDELETE FROM c
\t\t    7 Query\tDELETE FROM d; COMMIT;
\t\t    8 Quit\t
\t\t    7 Change user\tapp@localhost on bank using Socket
\t\t    7 Query\tCREATE PROCEDURE p() BEGIN DELETE FROM x; DELETE FROM y; END
\t\t    7 Query\tSELECT * FROM a INTO OUTFILE 'x'
2025-03-01T09:00:02.000000Z123456 Query\tDELETE FROM e
";

#[test]
fn a_general_log_is_followed_by_connection() {
    let with_crlf = GENERAL_LOG
        .split(|&byte| byte == b'\n')
        .collect_vec()
        .join(&b"\r\n"[..]);
    for log in [GENERAL_LOG, &with_crlf] {
        let workload = read(log);
        assert_eq!(
            outline(&workload),
            [
                "1: [shop] DELETE FROM a WHERE k = 1; [shop] DELETE FROM c; [shop] DELETE FROM d",
                "1: [bank] DELETE FROM b\nWHERE s =  x'ff3b'; ROLLBACK",
                "1: DELETE FROM e",
            ]
        );
        assert_eq!(statements(&workload)[3].origin, "f:10");
        assert_notes(&workload, &["1 DDL statement", "INTO OUTFILE"]);
    }
}

#[test]
fn a_connection_that_is_older_than_the_log_shows_its_autocommit_by_what_it_does() {
    let workload = read(general_log(&[
        "1 Query DELETE FROM a",
        "2 Query DELETE FROM x",
        "2 Query DELETE FROM y",
        "1 Query DELETE FROM b",
        "1 Query COMMIT",
        "2 Query BEGIN",
        "1 Query DELETE FROM c",
        "1 Query ROLLBACK",
        "1 Query DELETE FROM d",
        "1 Query DELETE FROM e",
    ]));
    assert_eq!(
        outline(&workload),
        [
            "1: DELETE FROM a; DELETE FROM b",
            "1: DELETE FROM x",
            "1: DELETE FROM y",
            "1: DELETE FROM c; ROLLBACK",
            "1: DELETE FROM d; DELETE FROM e",
        ]
    );
    assert_notes(&workload, &["1 connection, at line 1,", "still open"]);
}

const SLOW_LOG: &str = "# Time: 2025-03-01T09:00:00.000001Z
# User@Host: app[app] @ localhost []  Id:     7
# Query_time: 0.000100  Lock_time: 0.000000 Rows_sent: 0  Rows_examined: 0
use shop;
SET timestamp=1740819600;
BEGIN;
# User@Host: app[app] @ localhost []  Id:     8
# Query_time: 0.1  Lock_time: 0.0 Rows_sent: 0  Rows_examined: 0 Thread_id: 8 Errno: 0 Killed: 0
SET insert_id=4,timestamp=1740819600;
# why
DELETE FROM a;
# User@Host: app[app] @ localhost []  Id:     8
# Query_time: 0.1  Lock_time: 0.0 Rows_sent: 0  Rows_examined: 0 Thread_id: 8 Errno: 1146 Killed: 0
SET timestamp=1740819600;
DELETE FROM missing;
# Time: 250301  9:00:01
# User@Host: app[app] @ localhost []
# Thread_id: 7  Schema: bank  QC_hit: No
# Query_time: 0.000100  Lock_time: 0.000000  Rows_sent: 0  Rows_examined: 0
SET timestamp=1740819601;
DELETE FROM b;
# User@Host: app[app] @ localhost []  Id:     7
# Schema:   Last_errno: 0  Killed: 0
SET timestamp=1740819601;
DELETE FROM c;
# User@Host: app[app] @ localhost []  Id:     7
# Query_time: 0.000100  Lock_time: 0.000000  Rows_sent: 0  Rows_examined: 0
SET timestamp=1740819601;
# administrator command: Quit;
";

#[test]
fn a_slow_logs_use_covers_every_connection() {
    let workload = read(SLOW_LOG);
    assert_eq!(
        outline(&workload),
        [
            "1: [bank] DELETE FROM b; DELETE FROM c; ROLLBACK",
            "1: [shop] # why\nDELETE FROM a",
        ]
    );
    assert_notes(&workload, &["at line 15, was left out, because the server"]);
}

#[test]
fn a_slow_log_of_only_slow_statements_has_no_transactions() {
    let entry = |sql| format!("# User@Host: a[a] @ h []  Id: 1\n# Query_time: 2.5\n{sql};\n");
    let workload = read(
        ["DELETE FROM a", "DELETE FROM b", "COMMIT"]
            .map(entry)
            .concat(),
    );
    assert_eq!(outline(&workload), ["1: DELETE FROM a", "1: DELETE FROM b"]);
    assert_notes(&workload, &["no statement that took under 2.5 seconds"]);
}

const DIGEST_EXPORTS: [&str; 5] = [
    "SCHEMA_NAME\tDIGEST_TEXT\tCOUNT_STAR\tQUERY_SAMPLE_TEXT
shop\tSELECT `a` | ? FROM `t`\t1200\tSELECT a | 1,\\n'\"' FROM t
NULL\tDELETE FROM `t` WHERE `k` IN (...)\t7\tDELETE FROM t WHERE k IN (1, 2...
shop\tCOMMIT\t9\tCOMMIT
",
    "\u{feff}Top statements,,,\r\n,,,\r
\"count_star\",\"query_sample_text\",\"digest_text\",\"schema_name\"\r
\"1,200\",\"SELECT a | 1,\n'\"\"' FROM t\",x,\"shop\"\r
7,,DELETE FROM `t` WHERE `k` IN (...),\r\n",
    "Select and delete statements
Digest_Text;Count_Star;Schema_Name;Query_Sample_Text
x;1,2E+03;shop;\"SELECT a | 1,\n'\"\"' FROM t\"
Digest_Text;Count_Star;Schema_Name;Query_Sample_Text
PREPARE DELETE FROM `t` WHERE `k` IN (...);1;;
EXECUTE DELETE FROM `t` WHERE `k` IN (...);7;NULL;DELETE FROM t WHERE k IN ('",
    "mysql> SELECT schema_name, count_star,
    -> digest_text, query_sample_text, 1 FROM events_statements_summary_by_digest;
+-------------+------------+------------------------------------+--------------------------+
| schema_name | count_star | digest_text                        | query_sample_text        |
+-------------+------------+------------------------------------+--------------------------+
| shop        |       1200 | SELECT `a` | ? FROM `t`            | SELECT a | 1,
'\"' FROM t |
| NULL | 7 | DELETE FROM `t` WHERE `k` IN (...) | é | ... |
+-------------+------------+------------------------------------+--------------------------+
2 rows in set (0.00 sec)
",
    "*************************** 1. row ***************************
      SCHEMA_NAME: shop
QUERY_SAMPLE_TEXT: SELECT a | 1,
'\"' FROM t
       COUNT_STAR: 1200
      DIGEST_TEXT: x
*************************** 2. row ***************************
      SCHEMA_NAME: NULL
QUERY_SAMPLE_TEXT:
       COUNT_STAR: 7
      DIGEST_TEXT: DELETE FROM `t` WHERE `k` IN (...)
2 rows in set (0.00 sec)

mysql> quit
",
];

#[test]
fn digests_are_read_however_they_were_saved() {
    let utf16 = format!("\u{feff}{}", DIGEST_EXPORTS[0]);
    let utf16 = utf16
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect_vec();
    let exports = DIGEST_EXPORTS.map(str::as_bytes);
    for export in exports.into_iter().chain([&utf16[..]]) {
        let workload = read(export);
        assert_eq!(
            outline(&workload),
            [
                "1200: [shop] SELECT a | 1,\n'\"' FROM t",
                "7: DELETE FROM `t` WHERE `k` IN (...)",
            ],
            "{}",
            String::from_utf8_lossy(export)
        );
        assert_notes(&workload, &["do not show transactions"]);
    }

    let workload = read("digest_text\tcount_star\nNULL\t40\nCALL `p` ( )\t3\ncut off\n");
    assert_notes(
        &workload,
        &["digests", "3 CALL", "1 row, at line 4", "40 statements"],
    );
}

#[test]
fn a_digests_text_parses_once_it_has_values() {
    // These are spelled as MySQL 9.6 spells them.
    let digests = [
        "SELECT DISTINCTROW COUNT ( * ) , SUM ( `k` ) FROM `t` WHERE `k` IN (...) AND `d` > NOW ( ) - \
         INTERVAL ? SQL_TSI_DAY AND `k` != ? GROUP BY `s` LIMIT ?, ...",
        "INSERT INTO `t` ( `k` , `s` ) VALUES (...) /* , ... */ ON DUPLICATE KEY UPDATE `s` = VALUES ( `s` )",
        "SELECT /*+ NO_INDEX ( `t` ) */ ?, ... , CAST ( `k` AS CHARACTER (?) ) , CAST ( `k` AS DECIMAL \
         (...) ) , @? , @@`time_zone` , NOW , CURDATE , SUBSTRING ( `s` , ?, ... ) , (_charset) ? , \
         DATE ? , SCHEMA ( ) , `s` RLIKE ? , `a` . `k` FROM `t` `a` WHERE ( `k` , `s` ) IN ( (...) \
         /* , ... */ ) FOR UPDATE",
        "SELECT TIMESTAMPDIFF ( SQL_TSI_MINUTE , `d` , NOW ( ) ) , GROUP_CONCAT ( `s` SEPARATOR ? ) , \
         ROW_NUMBER ( ) OVER ( ORDER BY `k` ) FROM `t`",
    ];
    let database = crate::Database::builder().servers(1).build().unwrap();
    let mut session = database.session();
    session
        .query("CREATE TABLE t (k INT, s TEXT, d DATETIME)")
        .unwrap();
    for digest in digests {
        let sql = digest_text::to_sql(digest);
        let sql = sql.replace("(...)", "(1, 2)").replace('?', "1");
        if let Err(error) = session.query(&sql) {
            panic!("{sql}: {error}");
        }
    }

    assert_eq!(
        digest_text::to_sql("INSERT INTO `t` ( `a` , `b` , `c` , `d` ) VALUES ( ?, ... , NOW )"),
        "INSERT INTO `t` ( `a` , `b` , `c` , `d` ) VALUES ( ?, ?, ? , NOW ( ) )"
    );
}

const AUDIT: &str = "\
sid,tx_id,request_time,db_name,is_inner_sql,is_executor_rpc,ret_code,request_type,query_sql,params_value
1,50,103,shop,0,0,0,2,ROLLBACK,
2,50,101,shop,0,0,0,6,\"DELETE FROM b WHERE k IN (?, ?)\",\"5,'a,b'\"
2,50,100,shop,0,0,0,5,\"DELETE FROM b WHERE k IN (?, ?)\",
1,50,99,shop,0,0,0,2,DELETE FROM a,
1,0,98,shop,0,0,0,2,SELECT * FROM a,
1,0,97,shop,0,0,0,2,BEGIN,
9,50,100,shop,0,1,0,3,DELETE FROM a,
9,0,100,shop,1,0,0,2,DELETE FROM inner,
3,60,110,shop,0,0,-6005,2,DELETE FROM c,
3,60,111,shop,0,0,0,2,DELETE FROM c,
3,60,112,shop,0,0,0,2,DELETE FROM d,
3,0,113,shop,0,0,0,2,SELECT * FROM d,
3,61,114,shop,0,0,0,2,DELETE FROM e,
";

#[test]
fn an_audits_rows_are_put_in_order_and_grouped_by_transaction() {
    let workload = read(AUDIT);
    let texts = outline(&workload)
        .into_iter()
        .map(|it| it.replace("[shop] ", ""));
    assert_eq!(
        texts.collect_vec(),
        [
            "1: SELECT * FROM a; DELETE FROM a; DELETE FROM b WHERE k IN (5, 'a,b'); ROLLBACK",
            "1: DELETE FROM c; DELETE FROM d",
            "1: SELECT * FROM d",
            "1: DELETE FROM e",
        ]
    );
    assert_notes(&workload, &["1 statement, at line 10,"]);
}

#[test]
fn an_audit_with_few_columns_gives_what_it_can() {
    let by_id = read(
        "query_sql\ttransaction_hash\nBEGIN\t0\nTABLE x\t0\nDELETE FROM a\t7\nDELETE FROM c\t8\n\
         TABLE y\t0\nCOMMIT\t7\nDELETE FROM b\t7\nROLLBACK\t8\n",
    );
    assert_eq!(
        outline(&by_id),
        [
            "1: TABLE x",
            "1: TABLE y",
            "1: DELETE FROM a; DELETE FROM b",
            "1: DELETE FROM c; ROLLBACK"
        ]
    );
    assert_notes(&by_id, &["lacks REQUEST_TIME"]);

    let bare = read("QUERY_SQL\nBEGIN\nDELETE FROM a\nDELETE FROM b\nCOMMIT\n");
    assert_eq!(outline(&bare), ["1: DELETE FROM a", "1: DELETE FROM b"]);
    assert_notes(&bare, &["neither TX_ID"]);
}

fn statement_count(kinds: &[TransactionKind]) -> usize {
    let samples = kinds.iter().flat_map(|kind| &kind.samples);
    samples.map(|sample| sample.statements.len()).sum()
}

#[test]
fn samples_go_as_the_square_root_of_a_kinds_weight() {
    let mut script = String::new();
    for key in 0..1600 {
        writeln!(script, "DELETE FROM a WHERE k = {key};").unwrap();
    }
    script += &"DELETE FROM b;".repeat(100);
    script += "\n-- weight: 900\nDELETE FROM a WHERE k = -1;";

    let kinds = read(&script).sample(60);
    let counts = kinds.iter().map(|kind| kind.samples.len()).collect_vec();
    assert_eq!(counts, [50, 10]);
    assert_eq!(kinds[0].weight, 2500.0);

    // The heavy transaction is certain to be drawn, and the others come from all over the file.
    let shares = kinds[0]
        .samples
        .iter()
        .map(|sample| sample.share)
        .collect_vec();
    assert!((shares.iter().sum::<f64>() - 1.0).abs() < 1e-9);
    assert!((shares[49] - 0.36).abs() < 0.1, "{shares:?}");
    let origins = |kinds: &[TransactionKind]| {
        let samples = kinds[0].samples.iter();
        samples
            .map(|it| it.statements[0].1.origin.clone())
            .collect_vec()
    };
    let middle: usize = origins(&kinds)[25]["f:".len()..].parse().unwrap();
    assert!((500..1100).contains(&middle));
    assert_eq!(origins(&kinds), origins(&read(&script).sample(60)));
}

/// Writes transactions that each use four of 30 tables, so that nearly each is a kind of its own.
fn many_kinds(count: usize, padding: usize) -> String {
    let mut random = fastrand::Rng::with_seed(3);
    let padding = "x".repeat(padding);
    let mut log = general_log(&["1 Query TABLE rare"]);
    for _ in 0..count {
        log += "\t\t1 Query\tBEGIN\n";
        for _ in 0..4 {
            let table = random.u8(..30);
            writeln!(
                log,
                "\t\t1 Query\tDELETE FROM t{table} WHERE s = '{padding}'"
            )
            .unwrap();
        }
        log += "\t\t1 Query\tCOMMIT\n\t\t1 Query\tTABLE common\n";
    }
    log
}

#[track_caller]
fn assert_stands_for_all(workload: &Workload, kinds: &[TransactionKind], transactions: f64) {
    let total: f64 = kinds.iter().map(|kind| kind.weight).sum();
    assert!((total - transactions).abs() < 1e-6, "{total}");
    let samples = kinds.iter().flat_map(|kind| &kind.samples);
    let shapes = samples
        .flat_map(|sample| &sample.statements)
        .map(|(shape, _)| shape);
    assert_eq!(shapes.unique().count(), workload.shapes.len());
}

#[test]
fn light_kinds_stand_for_each_other_and_every_shape_stays() {
    let workload = read(many_kinds(2000, 0));
    let kinds = workload.sample(400);
    assert!((390..=400).contains(&statement_count(&kinds)));
    assert_stands_for_all(&workload, &kinds, 4001.0);

    let common = kinds.iter().find(|kind| kind.weight == 2000.0).unwrap();
    assert!(common.samples.len() > 100);
    assert!(statement_count(&workload.sample(0)) <= 4);
}

#[test]
fn thinning_is_unbiased() {
    let weights = [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 100.0];
    let candidates = weights.map(|weight| thinning::Candidate {
        shapes: &[],
        weight,
        cost: 1,
    });
    let budget = thinning::Budget {
        total: 3,
        for_cover: 0,
    };
    let mut random = fastrand::Rng::with_seed(1);
    let mut means = [0.0; 7];
    for _ in 0..10_000 {
        let thinned = thinning::thin(&candidates, budget, &mut random);
        assert_eq!(thinned.iter().flatten().count(), 3);
        for (mean, weight) in means.iter_mut().zip(thinned) {
            *mean += weight.unwrap_or(0.0) / 10_000.0;
        }
    }
    for (mean, weight) in means.into_iter().zip(weights) {
        assert!((mean - weight).abs() < 0.2, "{means:?}");
    }
}

#[test]
fn kinds_beyond_the_memory_are_thinned_as_they_are_read() {
    let workload = read(many_kinds(400, 40_000));
    assert_notes(&workload, &["more kinds of transaction than fit"]);
    let kept: usize = statements(&workload).iter().map(|it| it.sql.len()).sum();
    assert!(kept <= kinds::MAX_SAMPLE_BYTES);
    assert_stands_for_all(&workload, &workload.sample(usize::MAX), 801.0);
}

#[test]
fn each_limit_gives_a_note() {
    let long = read(format!(
        "-- weight: 2\nBEGIN; {} COMMIT",
        "TABLE a;".repeat(2500)
    ));
    assert_eq!(long.shapes[0].weight, 5000.0);
    assert_eq!(all_transactions(&long).len(), 3);
    assert_notes(&long, &["1 transaction, at line 2, was counted as several"]);

    let huge = format!("1 Query DELETE FROM a WHERE s = '{}'", "é".repeat(3 << 20));
    let cut = read(general_log(&[&huge, "1 Query TABLE b"]));
    let texts = statements(&cut);
    assert!(texts[0].sql.len() <= MAX_STATEMENT_BYTES + 4 && texts[0].sql.ends_with(" ..."));
    assert_eq!(texts[1].origin, "f:2");
    assert_notes(&cut, &["cut off"]);

    let counting = read("SET @n = @n + 1;".repeat(101) + "TABLE a");
    assert_eq!(statements(&counting)[0].settings.len(), 100);
    assert_notes(&counting, &["1 SET statement"]);

    let entries = (0..=recorder::MAX_CONNECTIONS).map(|id| format!("\t\t{id} Query\tTABLE a\n"));
    let crowded = read(entries.collect::<String>());
    assert_eq!(crowded.shapes[0].weight, 50_001.0);
    assert_notes(&crowded, &["25001 idle connections"]);
}

#[test]
fn no_input_panics() {
    let mut seeds = vec![
        SCRIPT.as_bytes(),
        GENERAL_LOG,
        SLOW_LOG.as_bytes(),
        AUDIT.as_bytes(),
    ];
    seeds.extend(DIGEST_EXPORTS.map(str::as_bytes));
    let marks = b"\n\t ,;|'\"`()?@=.:\\#-+0\xff\xc3";

    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..4000 {
        // Replace a few short pieces, each with a mark, with nothing, or with a piece of any seed.
        let mut file = seeds[random.usize(..seeds.len())].to_vec();
        for _ in 0..random.usize(1..8) {
            let source = seeds[random.usize(..seeds.len())];
            let piece = match random.u8(..3) {
                0 => &marks[random.usize(..marks.len())..][..1],
                1 => &[],
                _ => &source[random.usize(..source.len() - 40)..][..random.usize(..40)],
            };
            let start = random.usize(..=file.len());
            let end = file.len().min(start + random.usize(..8));
            file.splice(start..end, piece.iter().copied());
        }

        let mut workload = Workload::new();
        if workload.read("f", &file[..]).is_ok() {
            for kind in workload.sample(random.usize(..12)) {
                let shares: f64 = kind.samples.iter().map(|sample| sample.share).sum();
                assert!(kind.weight > 0.0 && (shares - 1.0).abs() < 1e-9);
            }
        }
    }
}
