//! Prepared statements, and the values that are bound to them.

use mysql::Value;
use mysql::prelude::Queryable;
use mysql_common::constants::ColumnType::{self, *};
use mysql_common::constants::Command::*;

use super::served::{Served, code_of};
use super::wire::{Answer, Wire, execution};

/// Executes a statement whose one column is a short string, and returns that.
fn text_of(wire: &mut Wire, argument: &[u8]) -> Answer<String> {
    let outcome = wire.command(COM_STMT_EXECUTE, argument)?;
    Ok(String::from_utf8_lossy(&outcome.rows[0][3..]).into())
}

#[test]
fn a_value_comes_back_as_it_was_bound() {
    let server = Served::start(&[]);
    let mut client = server.connect();
    let statement = client.prep("SELECT ?").unwrap();
    for value in [
        Value::NULL,
        Value::Int(i64::MIN),
        Value::UInt(u64::MAX),
        Value::Double(-1e-300),
        Value::from("it's \\ ? \0 中"),
        Value::from(""),
        Value::Bytes(vec![0xff, 0xfe]),
        Value::Date(2024, 2, 29, 23, 59, 59, 999_999),
        Value::Date(0, 0, 0, 0, 0, 0, 0),
        Value::Time(true, 34, 22, 59, 59, 0),
        Value::Time(false, 0, 0, 0, 0, 1),
    ] {
        let echoed: Option<Value> = client.exec_first(&statement, (&value,)).unwrap();
        assert_eq!(echoed, Some(value));
    }
    for value in [
        Value::Double(f64::NAN),
        Value::Date(2023, 13, 1, 0, 0, 0, 0),
        Value::Time(false, 0, 0, 61, 0, 0),
    ] {
        assert_eq!(code_of(client.exec_drop(&statement, (value,))), 1210);
    }
}

#[test]
fn every_type_of_the_protocol_is_read() {
    let server = Served::start(&[]);
    let mut wire = Wire::open(&server);
    let id = wire.prepare("SELECT CONCAT(?, '')").unwrap();
    let cases: [(ColumnType, &[u8], Answer<&str>); 16] = [
        (MYSQL_TYPE_TINY, &[0xff], Ok("-1")),
        (MYSQL_TYPE_SHORT, &[0, 0x80], Ok("-32768")),
        (MYSQL_TYPE_YEAR, &[0xe8, 7], Ok("2024")),
        (MYSQL_TYPE_INT24, &[1, 0, 1, 0], Ok("65537")),
        (MYSQL_TYPE_LONG, &[0xfe, 0xff, 0xff, 0xff], Ok("-2")),
        (MYSQL_TYPE_FLOAT, &1.5f32.to_le_bytes(), Ok("1.5")),
        (MYSQL_TYPE_NEWDECIMAL, b"\x05-1.50", Ok("-1.50")),
        (
            MYSQL_TYPE_DECIMAL,
            b"\x15-18446744073709551615",
            Ok("-18446744073709551615"),
        ),
        (MYSQL_TYPE_NEWDECIMAL, b"\x031+1", Err(1210)),
        (MYSQL_TYPE_DATE, &[4, 0xe8, 7, 2, 29], Ok("2024-02-29")),
        (
            MYSQL_TYPE_TIMESTAMP,
            &[7, 0xe8, 7, 2, 29, 1, 2, 3],
            Ok("2024-02-29 01:02:03"),
        ),
        (MYSQL_TYPE_TIME, &[0], Ok("00:00:00")),
        (MYSQL_TYPE_VARCHAR, b"\x01a", Ok("a")),
        (MYSQL_TYPE_STRING, b"\x01b", Ok("b")),
        (MYSQL_TYPE_BLOB, b"\x01c", Ok("c")),
        (MYSQL_TYPE_JSON, b"\x02[]", Ok("[]")),
    ];
    for (code, bytes, expected) in cases {
        let found = text_of(&mut wire, &execution(id, &[code], bytes));
        assert_eq!(found, expected.map(String::from), "{code:?}");
    }

    // An execution that names no types has those of the one before.
    let again = [&id.to_le_bytes()[..], &[0, 1, 0, 0, 0, 0, 0], b"\x02{}"].concat();
    assert_eq!(text_of(&mut wire, &again).unwrap(), "{}");
}

#[test]
fn long_data_serves_one_execution() {
    let server = Served::start(&[]);
    let mut wire = Wire::open(&server);
    let id = wire.prepare("SELECT CONCAT(?, ?)").unwrap();
    let send = |wire: &mut Wire, parameter: u8, piece: &[u8]| {
        let argument = [&id.to_le_bytes()[..], &[parameter, 0], piece].concat();
        wire.start(COM_STMT_SEND_LONG_DATA, argument);
    };
    let types = [MYSQL_TYPE_STRING; 2];
    let both = execution(id, &types, b"\x01a\x01b");

    // A piece may end within a character.
    send(&mut wire, 0, b"caf\xc3");
    send(&mut wire, 0, b"\xa9");
    assert_eq!(
        text_of(&mut wire, &execution(id, &types, b"\x01!")).unwrap(),
        "café!"
    );
    assert_eq!(text_of(&mut wire, &both).unwrap(), "ab");

    send(&mut wire, 0, b"dropped");
    wire.command(COM_STMT_RESET, id.to_le_bytes()).unwrap();
    assert_eq!(text_of(&mut wire, &both).unwrap(), "ab");

    send(&mut wire, 2, b"There is no such parameter.");
    assert_eq!(text_of(&mut wire, &both), Err(1210));
    assert_eq!(text_of(&mut wire, &both).unwrap(), "ab");

    // A statement belongs to one connection, until it is closed.
    assert_eq!(text_of(&mut Wire::open(&server), &both), Err(1243));
    wire.start(COM_STMT_CLOSE, id.to_le_bytes());
    assert_eq!(text_of(&mut wire, &both), Err(1243));
}

#[test]
fn preparing_runs_nothing_and_a_statement_follows_its_table() {
    let server = Served::start(&[]);
    server.query("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2), (3)");
    let mut client = server.connect();
    assert_eq!(code_of(client.prep("SELECT * FROM missing")), 1146);
    assert_eq!(code_of(client.prep("SELECT FROM")), 1064);

    client.prep("SELECT GET_LOCK('a', 0), @v := 1").unwrap();
    client.prep("DELETE FROM t").unwrap();
    let untouched = "SELECT IS_FREE_LOCK('a'), @v IS NULL, COUNT(*) FROM t";
    assert_eq!(client.query_first(untouched).unwrap(), Some((1, 1, 3)));

    let page = client
        .prep("SELECT * FROM t WHERE id > ? ORDER BY id LIMIT ? OFFSET ?")
        .unwrap();
    assert_eq!(client.exec::<u8, _, _>(&page, (0, 2, 1)).unwrap(), [2, 3]);
    server.query("ALTER TABLE t ADD COLUMN n INT DEFAULT 9");
    assert_eq!(
        client.exec::<(u8, u8), _, _>(&page, (1, 1, 0)).unwrap(),
        [(2, 9)]
    );
}
