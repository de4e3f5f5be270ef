//! Rows of every type in both formats, the descriptions of their columns, and what a write reports.

use mysql::consts::{CapabilityFlags, ColumnFlags};
use mysql::prelude::Queryable;
use mysql::{Column, Conn, Row, Value};

use super::served::{Served, code_of};

/// Each line has a type, a value as SQL, that value in a text row, and how MySQL 8 describes the column:
/// its type, length, decimals and flags.
const TYPES: &str = "
    BOOL | TRUE | 1 | TINY 1 0
    TINYINT | -128 | -128 | TINY 4 0
    TINYINT UNSIGNED | 255 | 255 | TINY 3 0 UNSIGNED
    SMALLINT | -32768 | -32768 | SHORT 6 0
    MEDIUMINT | -8388608 | -8388608 | INT24 9 0
    MEDIUMINT UNSIGNED | 16777215 | 16777215 | INT24 8 0 UNSIGNED
    INT | -2147483648 | -2147483648 | LONG 11 0
    INT UNSIGNED | 4294967295 | 4294967295 | LONG 10 0 UNSIGNED
    INT(5) ZEROFILL | 42 | 00042 | LONG 5 0 UNSIGNED ZEROFILL
    BIGINT | -9223372036854775808 | -9223372036854775808 | LONGLONG 20 0
    BIGINT UNSIGNED | 18446744073709551615 | 18446744073709551615 | LONGLONG 20 0 UNSIGNED
    DECIMAL(10,2) | -0.5 | -0.50 | NEWDECIMAL 12 2
    DECIMAL(10,0) UNSIGNED | 7 | 7 | NEWDECIMAL 10 0 UNSIGNED
    FLOAT | 1.5 | 1.5 | FLOAT 12 31
    DOUBLE | -0.1 | -0.1 | DOUBLE 22 31
    BIT(15) | 0x4142 | AB | BIT 15 0 UNSIGNED
    YEAR | 2155 | 2155 | YEAR 4 0 UNSIGNED ZEROFILL
    DATE | '1000-02-28' | 1000-02-28 | DATE 10 0 BINARY
    DATETIME | '1969-12-31 23:59:58' | 1969-12-31 23:59:58 | DATETIME 19 0 BINARY
    DATETIME(3) | '9999-12-31 01:02:03.45' | 9999-12-31 01:02:03.450 | DATETIME 23 3 BINARY
    TIMESTAMP(6) NULL | '2024-02-29 00:00:00.000001' | 2024-02-29 00:00:00.000001 | TIMESTAMP 26 6 BINARY
    TIME(2) | '-837:59:58.25' | -837:59:58.25 | TIME 13 2 BINARY
    TIME | '00:00:00' | 00:00:00 | TIME 10 0 BINARY
    CHAR(3) | 'é' | é | STRING 12 0
    VARCHAR(20) | '😀' | 😀 | VAR_STRING 80 0
    BINARY(3) | 'abc' | abc | STRING 3 0 BINARY
    VARBINARY(9) | 'ab' | ab | VAR_STRING 9 0 BINARY
    TINYTEXT | 'a' | a | BLOB 1020 0 BLOB
    TEXT | 'b' | b | BLOB 262140 0 BLOB
    LONGTEXT | 'c' | c | BLOB 4294967295 0 BLOB
    BLOB | 'd' | d | BLOB 65535 0 BLOB BINARY
    MEDIUMBLOB | 'e' | e | BLOB 16777215 0 BLOB BINARY
    JSON | '[1,true]' | [1, true] | JSON 4294967295 0 BLOB BINARY
    ENUM('a','bcd') | 2 | bcd | STRING 12 0 ENUM
    SET('x','yz') | 3 | x,yz | STRING 16 0 SET";

fn field_of_types(position: usize) -> Vec<&'static str> {
    let lines = TYPES.trim().lines();
    lines
        .map(|line| line.split('|').nth(position).unwrap().trim())
        .collect()
}

fn description(column: &Column) -> String {
    let mut text = format!(
        "{:?} {} {}",
        column.column_type(),
        column.column_length(),
        column.decimals()
    );
    for (name, _) in column.flags().iter_names() {
        text += &format!(" {name}");
    }
    text.replace("MYSQL_TYPE_", "").replace("_FLAG", "")
}

/// Returns the value that a binary row has for a text of `TYPES`, given the name of its type there.
fn binary_value(text: &str, type_name: &str) -> Value {
    match (type_name, text) {
        ("TINY" | "SHORT" | "INT24" | "LONG" | "LONGLONG" | "YEAR", _) => text
            .parse()
            .map_or_else(|_| Value::UInt(text.parse().unwrap()), Value::Int),
        ("FLOAT", _) => Value::Float(text.parse().unwrap()),
        ("DOUBLE", _) => Value::Double(text.parse().unwrap()),
        ("DATE", _) => Value::Date(1000, 2, 28, 0, 0, 0, 0),
        ("DATETIME", "1969-12-31 23:59:58") => Value::Date(1969, 12, 31, 23, 59, 58, 0),
        ("DATETIME", _) => Value::Date(9999, 12, 31, 1, 2, 3, 450_000),
        ("TIMESTAMP", _) => Value::Date(2024, 2, 29, 0, 0, 0, 1),
        ("TIME", "00:00:00") => Value::Time(false, 0, 0, 0, 0, 0),
        ("TIME", _) => Value::Time(true, 34, 21, 59, 58, 250_000),
        _ => text.into(),
    }
}

#[test]
fn every_type_has_its_value_and_its_description_in_both_formats() {
    let server = Served::start(&[]);
    let [types, literals, texts, descriptions] = [0, 1, 2, 3].map(field_of_types);
    let columns: Vec<_> = types
        .iter()
        .enumerate()
        .map(|(at, ty)| format!("c{at} {ty}"))
        .collect();
    server.query(&format!(
        "CREATE TABLE t (id INT PRIMARY KEY, {}); INSERT INTO t VALUES (1, {}); INSERT INTO t (id) VALUES (2)",
        columns.join(", "),
        literals.join(", ")
    ));

    let mut client = server.connect();
    let statement = client
        .prep("SELECT * FROM t WHERE id >= ? ORDER BY id")
        .unwrap();
    let text: Vec<Row> = client.query("SELECT * FROM t ORDER BY id").unwrap();
    let binary: Vec<Row> = client.exec(&statement, (0,)).unwrap();
    for (position, ty) in types.iter().enumerate() {
        let at = position + 1;
        for columns in [
            text[0].columns_ref(),
            binary[0].columns_ref(),
            &statement.columns(),
        ] {
            assert_eq!(description(&columns[at]), descriptions[position], "{ty}");
        }
        let (type_name, _) = descriptions[position].split_once(' ').unwrap();
        assert_eq!(text[0][at], texts[position].into(), "{ty}");
        assert_eq!(
            binary[0][at],
            binary_value(texts[position], type_name),
            "{ty}"
        );
        assert_eq!([&text[1][at], &binary[1][at]], [&Value::NULL; 2], "{ty}");
    }
}

#[test]
fn a_column_names_its_table_and_its_keys() {
    let server = Served::start(&[]);
    server.query("CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, u CHAR(1) UNIQUE, k BLOB, n INT, KEY (n))");
    let mut client = server.connect();
    let mut columns_of = |sql: &str| client.query_iter(sql).unwrap().columns().as_ref().to_vec();

    let columns = columns_of("SELECT id AS renamed, u, n, k, id + 1 FROM t AS a");
    let first = &columns[0];
    let names = [
        first.schema_str(),
        first.table_str(),
        first.org_table_str(),
        first.name_str(),
        first.org_name_str(),
    ];
    assert_eq!(names, ["test", "a", "t", "renamed", "id"]);
    assert_eq!(
        description(first),
        "LONG 11 0 NOT_NULL PRI_KEY AUTO_INCREMENT PART_KEY"
    );
    assert_eq!(description(&columns[1]), "STRING 4 0 UNIQUE_KEY PART_KEY");
    assert_eq!(description(&columns[2]), "LONG 11 0 MULTIPLE_KEY PART_KEY");
    assert_eq!(
        [columns[1].character_set(), columns[3].character_set()],
        [45, 63]
    );
    assert_eq!(columns[4].org_table_str(), "");

    let padded = columns_of("SELECT b.id FROM t a LEFT JOIN t b ON a.n = b.id");
    assert!(!padded[0].flags().contains(ColumnFlags::NOT_NULL_FLAG));
}

#[test]
fn a_write_reports_its_rows_its_id_and_its_warnings() {
    let server = Served::start(&[]);
    server.query("CREATE TABLE t (id INT PRIMARY KEY AUTO_INCREMENT, n INT)");
    let mut client = server.connect();
    let mut report = |sql: &str| {
        client.query_drop(sql).unwrap();
        (
            client.affected_rows(),
            client.last_insert_id(),
            client.warnings(),
        )
    };
    assert_eq!(report("INSERT INTO t (n) VALUES (1), (2)"), (2, 1, 0));
    assert_eq!(report("INSERT INTO t VALUES (70000, 3)"), (1, 70000, 0));
    assert_eq!(report("DROP TABLE IF EXISTS missing"), (0, 0, 1));
    assert_eq!(report("SELECT CAST('1x' AS SIGNED)"), (0, 0, 1));
    assert_eq!(report("/* a */ update t SET n = 2"), (2, 0, 0));
    assert_eq!(
        client.info_str(),
        "Rows matched: 3  Changed: 2  Warnings: 0"
    );

    let options = server
        .options()
        .additional_capabilities(CapabilityFlags::CLIENT_FOUND_ROWS);
    let mut client = Conn::new(options).unwrap();
    client.exec_drop("UPDATE t SET n = ?", (2,)).unwrap();
    assert_eq!(client.affected_rows(), 3);
    client
        .exec_drop("INSERT INTO t (n) VALUES (?)", (2,))
        .unwrap();
    assert_eq!(client.last_insert_id(), 70001);

    let duplicate = client
        .query_drop("INSERT INTO t VALUES (1, 1)")
        .unwrap_err();
    assert!(
        duplicate
            .to_string()
            .contains("1062 (23000): Duplicate entry '1'"),
        "{duplicate}"
    );
}

#[test]
fn packets_of_16_megabytes_and_more_travel_both_ways() {
    const FRAME_BYTES: usize = (1 << 24) - 1;

    let server = Served::start(&[]);
    let mut client = server.connect();

    // A packet that fills its frame exactly is followed by an empty frame. A row has four bytes of length.
    for length in [FRAME_BYTES - 4, FRAME_BYTES + 100] {
        let value: Option<Vec<u8>> = client
            .query_first(format!("SELECT REPEAT('x', {length})"))
            .unwrap();
        assert!(value == Some(vec![b'x'; length]), "{length}");
    }
    let padded = format!("SELECT 7 /*{}*/", " ".repeat(FRAME_BYTES - 14));
    assert_eq!(padded.len() + 1, FRAME_BYTES);
    assert_eq!(client.query_first(padded).unwrap(), Some(7));

    // The driver sends a parameter of this size as long data.
    let bytes = [0xff, 0, b'\'', 7].repeat(FRAME_BYTES / 4 + 100);
    let echoed: Option<Vec<u8>> = client.exec_first("SELECT ?", (&bytes,)).unwrap();
    assert!(echoed == Some(bytes));
}

#[test]
fn text_is_in_the_character_set_of_the_client() {
    let server = Served::start(&[]);
    let mut client = server.connect();
    client.query_drop("SET NAMES latin1").unwrap();
    let row: Option<(Vec<u8>, u8, Vec<u8>)> = client
        .exec_first(
            "SELECT UPPER(?), CHAR_LENGTH(?), CONVERT(x'e4b8ad' USING utf8mb4)",
            (b"\xe9", b"\xc3\xa9"),
        )
        .unwrap();
    assert_eq!(row, Some((vec![0xc9], 2, b"?".into())));
}

#[test]
fn an_error_may_follow_some_rows() {
    let server = Served::start(&[]);
    server.query(&crate::numbers(3));
    let mut client = server.connect();
    client.query_drop("SET shoal_batch_rows = 10").unwrap();
    let overflow = "SELECT 9223372036854775000 + n FROM numbers";
    assert_eq!(code_of(client.query::<i64, _>(overflow)), 1690);
    assert_eq!(client.query_first("SELECT 1").unwrap(), Some(1));
}
