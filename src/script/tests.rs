//! Tests of how scripts are cut into statements.

use super::*;

/// Gives each statement as `line:text`, with `|` after it if it is vertical, and each error as
/// `line!message`.
fn split(script: impl AsRef<[u8]>) -> Vec<String> {
    let mut script = Script::new(script.as_ref());
    let mut found = Vec::new();
    while let Some(next) = script.next() {
        found.push(match next {
            Ok(statement) => {
                let mark = if statement.vertical { "|" } else { "" };
                format!("{}:{}{mark}", statement.line, statement.text)
            }
            Err(error) => format!("{}!{error}", script.line()),
        });
    }
    found
}

#[test]
fn terminators() {
    assert_eq!(
        split("a; b\\G c\\g;;\n\n d\ne \n;f\\c g"),
        ["1:a", "1:b|", "1:c", "3:d\ne", "5:g"]
    );
    assert_eq!(
        split("DELIMITER $$\na;b$$c$$\ndelimiter ;\nd;"),
        ["2:a;b", "2:c", "4:d"]
    );
    assert_eq!(
        split("delimiter\na;"),
        ["1!DELIMITER takes 1 to 16 bytes with no backslash", "2:a"]
    );
}

#[test]
fn quotes_hide_terminators() {
    let statement = "a ';\\';' \"\n;\"\";\" `;\\` '\\\\' '-- '";
    assert_eq!(
        split(format!("{statement};b")),
        [format!("1:{statement}"), "2:b".into()]
    );
    assert_eq!(split("a 'b;\\"), ["1:a 'b;\\"]);
}

#[test]
fn comments() {
    assert_eq!(
        split("-- a;\n# '\n/* ;\n */ b /* ; */ c -- ;\n; /* d */;\n--"),
        ["4:b /* ; */ c"]
    );
    assert_eq!(
        split("a--1;b /*+ c; */;/*!40101 d ';' */;"),
        ["1:a--1", "1:b /*+ c; */", "1:/*!40101 d ';' */"]
    );
    assert_eq!(
        split("/*M!999999\\- enable the sandbox mode */ \n/*!999999\\- x */\na;"),
        ["3:a"]
    );
    assert_eq!(split("a;\n/* b;\nc;"), ["1:a", "2:/* b;\nc;"]);
}

#[test]
fn commands_need_no_terminator() {
    assert_eq!(
        split("use a # b\n\\u `;`; use\nc;source it's#1.sql\nstatus; d\nstatus;\n\\q"),
        [
            "1:USE a",
            "2:USE `;`",
            "2:use\nc",
            "3:source it's#1.sql",
            "4:status",
            "4:d\nstatus",
            "6:\\q"
        ]
    );
    let statement = Script::new(&b"SOURCE  'a b.sql' ;"[..])
        .next()
        .unwrap()
        .unwrap();
    assert_eq!(statement.command(), Some(ScriptCommand::Source("a b.sql")));
}

#[test]
fn encodings() {
    assert_eq!(
        split("\u{feff}use a\r\nb\r\n'\r\n';\r\n"),
        ["1:USE a", "2:b\n'\n'"]
    );
    assert_eq!(
        split(b"a _binary'\xff\\0''\\n' /*\xe9*/ 'b';"),
        ["1:a _binary x'ff00270a' /*\u{fffd}*/ 'b'"]
    );
    assert_eq!(
        split(b"\n`\xe9`;a"),
        ["2!The statement is not UTF-8 text", "2:a"]
    );
    assert_eq!(
        split(b"\xff\xfea\0;\0\n\0b\0"),
        ["1!The script is UTF-16; save it as UTF-8"]
    );
}

#[test]
fn an_endless_statement_is_refused() {
    let mut script = Script::new(io::BufReader::new(io::repeat(b'a')));
    assert!(
        script
            .next()
            .unwrap()
            .unwrap_err()
            .to_string()
            .contains("64 MiB")
    );
    assert!(script.next().is_none());
}

#[test]
fn reads_no_further_than_the_line() {
    let mut input = &b"a;\nb;\n"[..];
    Script::new(&mut input).next();
    assert_eq!(input, b"b;\n");
}

#[test]
fn a_cr_alone_hides_no_statement() {
    assert_eq!(
        split("use a\rsource it's\rDELIMITER $$\rb;\rc '\r'$$\rDELIMITER ;\rd"),
        ["1:USE a", "1:source it's", "1:b;\rc '\r'", "1:d"]
    );
    assert_eq!(split("\nDELIMITER $$\ra$$"), ["2:a"]);
    assert_eq!(split("a; -- b\rc\nd; -- e\r"), ["1:a", "2:d"]);

    let refusal = ["1!The script's lines end in CR alone; save it with LF"];
    for script in ["-- it's\ra;", "# a\rb;\n", "-- a\rDELIMITER $$\rb$$"] {
        assert_eq!(split(script), refusal, "{script:?}");
    }
}

#[test]
fn a_declared_character_set_is_decoded() {
    // The second bytes of these GBK characters are a backslash and a backtick.
    assert_eq!(
        split(b"SET NAMES gbk COLLATE gbk_bin; a '\x81\x5c', `\x81\x60`, \x81\x60 /*\xff*/;b"),
        [
            "1:SET NAMES utf8mb4 COLLATE utf8mb4_bin",
            "1:a '乗', `乣`, 乣",
            "1:b"
        ]
    );
    assert_eq!(split(b"set names sjis; '\x95\x5c';")[1], "1:'表'");
    assert_eq!(split(b"set charset big5; '\xb3\x5c';")[1], "1:'許'");
    assert_eq!(split(b"set names gb18030; '\x949\xfc6';")[1], "1:'😀'");

    // A dump saves the character set and restores it. Results stay in UTF-8.
    assert_eq!(
        split(
            b"/*!40101 SET NAMES latin1 */; SET @a = @@character_set_client;
              SET character_set_client = utf8, character_set_results = 'gbk'; '\xc3\xa9';
              SET @@session.character_set_client = @A; '\xe9\x80', _gbk'\xd5\xc5';"
        )[2..],
        [
            "2:SET character_set_client = utf8, character_set_results = utf8mb4",
            "2:'é'",
            "3:SET @@session.character_set_client = utf8mb4",
            "3:'é€', _utf8mb4'张'"
        ]
    );
}

#[test]
fn bytes_outside_the_declared_character_set_are_refused() {
    assert_eq!(
        split(b"SET NAMES gbk; a '\xd5'; b")[1..],
        [
            "1!The statement is not GBK text, which the script has declared",
            "1:b"
        ]
    );
    let found = split(b"SET NAMES cp850; a; '\x82'");
    assert_eq!(found[1], "1:a");
    assert!(found[2].contains("can read only ASCII"));
}

#[test]
fn blobs_are_not_decoded() {
    assert_eq!(
        split(b"SET NAMES gbk; a _binary '\x81\x5c\\\x81\\'\xd5\xc5'")[1],
        "1:a _binary  x'815c8127d5c5'"
    );

    let text =
        b"SET NAMES latin1; INSERT INTO d.t (`a`, b) VALUES ('\xe9','\xe9'),(f(1,'\xe9'),'\xff')";
    let mut script = Script::new(&text[..]);
    script.next();
    let statement = script.next_with(|query| {
        assert_eq!(query, "SELECT `a`,b FROM d.t LIMIT 0");
        Ok(vec![false, true])
    });
    assert_eq!(
        statement.unwrap().unwrap().text,
        "INSERT INTO d.t (`a`, b) VALUES ('é', x'e9'),(f(1,'é'), x'ff')"
    );
}
