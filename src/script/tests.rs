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
fn lines_that_end_in_cr_alone_are_refused() {
    let refusal = ["1!The script's lines end in CR alone; save it with LF"];
    for script in [
        "a;\r",
        "a;\rb;",
        "a;\rb;\n",
        "-- it's\ra;",
        "a '\r';\rb '\n';",
    ] {
        assert_eq!(split(script), refusal, "{script:?}");
    }

    // A CR is data inside quotes. After the first line it is a space, or part of a comment.
    assert_eq!(split("a '\r';\r\r\n"), ["1:a '\r'"]);
    assert_eq!(split("a;\nb\rc; -- d\re;\nf;\r"), ["1:a", "2:b\rc", "3:f"]);
}
