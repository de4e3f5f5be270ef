//! Tests of reading text as `LOAD DATA` does, and of writing it as `INTO OUTFILE` does.

use std::path::Path;

use itertools::Itertools;

use super::{Records, read_delimited};
use crate::error::Result;
use crate::files::{Delimiters, Outfile};
use crate::types::{Type, Value};
use crate::vector::Vector;

type Rows = Vec<Vec<Value>>;

fn read(path: &Path, delimiters: &Delimiters, skip: u64, field_count: usize) -> Result<Rows> {
    let to_rows = |records: Records| -> Result<Rows> {
        let columns = &records.columns;
        let values_of = |row| columns.iter().map(|column| column.value(row)).collect();
        Ok((0..records.rows).map(values_of).collect())
    };
    let mut all_rows = Vec::new();
    let mut append = |rows: Rows, _| {
        all_rows.extend(rows);
        Ok(())
    };
    read_delimited(path, delimiters, skip, field_count, &to_rows, &mut append)?;
    Ok(all_rows)
}

/// Reads a file named `f` with this text. Returns its rows as `a|b / c|d`, or the error's message.
fn load(text: impl AsRef<[u8]>, delimiters: &Delimiters, skip: u64, field_count: usize) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let show = |value: &Value| match value {
        Value::Null => "∅".to_owned(),
        _ => value.display(Type::TEXT),
    };
    match read(file.path(), delimiters, skip, field_count) {
        Ok(rows) => rows
            .iter()
            .map(|row| row.iter().map(show).join("|"))
            .join(" / "),
        Err(error) => error.message().replace(file.path().to_str().unwrap(), "f"),
    }
}

fn write(path: &Path, delimiters: &Delimiters, types: &[Type], rows: &Rows) -> Result<()> {
    let columns = types.iter().map(|&ty| (String::new(), ty)).collect_vec();
    let mut vectors = Vec::new();
    for (column, ty) in types.iter().enumerate() {
        let values = rows.iter().map(|row| &row[column]);
        vectors.push(Vector::from_values(ty.family(), values));
    }
    let mut file = Outfile::create(path, delimiters, &columns)?;
    file.write(&vectors, rows.len())?;
    file.finish()
}

fn terminated(field_terminator: &str, line_terminator: &str) -> Delimiters {
    Delimiters {
        field_terminator: field_terminator.into(),
        line_terminator: line_terminator.into(),
        ..Delimiters::default()
    }
}

/// Commas and double quotes, with backslash escapes.
fn quoted() -> Delimiters {
    Delimiters {
        enclosure: Some(b'"'),
        ..terminated(",", "\n")
    }
}

#[test]
fn escapes_and_enclosures() {
    let escapes = "a\\tb\t\\N\t\\Nx\nNULL\t\\q\\\\\t\\\n\n";
    assert_eq!(
        load(escapes, &Delimiters::default(), 0, 3),
        "a\tb|∅|Nx / NULL|q\\|\n"
    );
    assert_eq!(load("a,b\\", &terminated(",", "\n"), 0, 2), "a|b\\");

    let quotes = "\"a\"\"b\",\"\\N\",NULL\n\"NULL\",\"a\"b\",a\"\"b";
    assert_eq!(load(quotes, &quoted(), 0, 3), "a\"b|N|∅ / NULL|a\"b|a\"\"b");
    assert_eq!(load("NULL,b\n", &quoted(), 0, 2), "∅|b");

    let doubled = Delimiters {
        escape: Some(b'"'),
        ..quoted()
    };
    assert_eq!(load("\"a\"\",\",\"N\",\\n\n", &doubled, 0, 3), "a\",|N|\\n");
}

#[test]
fn terminators_and_prefixes() {
    assert_eq!(
        load("a||b|||c<>d\\||e||f||g<>", &terminated("||", "<>"), 0, 3),
        "a|b||c / d||e|f|g"
    );
    assert_eq!(load("a,b,c,d,", &terminated(",", ""), 0, 2), "a|b / c|d");
    for line_terminator in ["\n", "|\n"] {
        let delimiters = terminated("|", line_terminator);
        assert_eq!(load("1|a|\n2||\n", &delimiters, 0, 2), "1|a / 2|");
    }

    let prefixed = Delimiters {
        line_prefix: b"xx".to_vec(),
        ..terminated(",", "\n")
    };
    assert_eq!(
        load("xxa,b\nfoo xxc,d\nno,p\nxxe,f\nend", &prefixed, 0, 2),
        "a|b / c|d / e|f"
    );

    // Skipping counts records, not lines, and may pass the end of the file.
    assert_eq!(load("\"h\n1\",h\n\na,b\n", &quoted(), 2, 2), "a|b");
    assert_eq!(load("a,b\n", &quoted(), u64::MAX, 2), "");
}

#[test]
fn files_as_editors_save_them() {
    let texts = [
        "\u{FEFF}1,a\n2,b\n",
        "1,a\r\n2,b\r\n",
        "1,a\r2,b\r",
        "\n1,a\n \n\n2,b",
        "1,\"a\"\r\n\r\n2,b,\r\n",
    ];
    for (text, line_terminator) in texts.into_iter().cartesian_product(["\n", "\r\n"]) {
        let delimiters = Delimiters {
            line_terminator: line_terminator.into(),
            ..quoted()
        };
        assert_eq!(load(text, &delimiters, 0, 2), "1|a / 2|b", "{text:?}");
    }
    assert_eq!(load("a\n\nb\r\n", &quoted(), 0, 1), "a /  / b\r");
}

#[test]
fn character_sets() {
    let charset = |name: &str| Delimiters {
        charset: Some(name.into()),
        ..terminated(",", "\n")
    };
    // The second byte of 淺 is a backslash.
    assert_eq!(load(b"\xD6\xD0,\x9C\x5C\n", &charset("GBK"), 0, 2), "中|淺");
    assert_eq!(load(b"\xE9,\x80\n", &charset("latin1"), 0, 2), "é|€");
    assert_eq!(load(b"\0a\0,\x4E\x2D\0\n", &charset("utf16"), 0, 2), "a|中");

    // A byte order mark wins over the statement.
    assert_eq!(
        load(b"\xFF\xFEa\0,\0\x2D\x4E", &terminated(",", "\n"), 0, 2),
        "a|中"
    );
    assert_eq!(load("\u{FEFF}a,中", &charset("gbk"), 0, 2), "a|中");

    assert_eq!(
        load(b"a,b\nc,\xFF\n", &charset("gbk"), 0, 2),
        "The text at f, line 2, column 2 is not GBK"
    );
    assert_eq!(
        load("a", &charset("foo"), 0, 2),
        "Unknown character set: 'foo'"
    );
}

#[test]
fn an_error_names_the_line_and_column() {
    // The bad row comes several blocks into the file.
    let error_for = |bad_row: &str| {
        let text = "1,a,b\n".repeat(3000) + bad_row + "1,\"a\",b\n";
        load(text, &quoted(), 1, 3)
    };
    assert_eq!(
        error_for("1,a\n"),
        "Too few fields at f, line 3001, column 3: found 2, expected 3"
    );
    assert!(
        error_for("1,a,b,c\n")
            .starts_with("Too many fields at f, line 3001, column 4: found 4, expected 3")
    );
    assert!(error_for("1;a;b\n").ends_with("its fields seem to be separated by ';'"));

    // A quote may be left open in the middle of the file, in its last row, or in a skipped row.
    assert_eq!(
        error_for("1,\"a,b\n"),
        "Unclosed quote at f, line 3001, column 2"
    );
    assert_eq!(
        load("1,a\n2,\"b\n", &quoted(), 0, 2),
        "Unclosed quote at f, line 2, column 2"
    );
    assert_eq!(
        load("\"h,h\n1,a\n", &quoted(), 1, 2),
        "Unclosed quote at f, line 1"
    );

    // Together the last two rows have as many terminators as one good row.
    assert!(
        load("1,a,b\n1\na,b\n", &quoted(), 0, 3)
            .starts_with("Too few fields at f, line 2, column 2")
    );
}

#[test]
fn written_as_oceanbase_writes() {
    let types = [Type::decimal(3, 2), Type::TEXT, Type::Date, Type::BIGINT];
    let rows = vec![vec![
        Value::int(-150),
        Value::text("a,\t\"\\\n\r\0"),
        Value::int(crate::types::temporal::pack_date(1970, 1, 1)),
        Value::Null,
    ]];
    let unescaped = Delimiters {
        optionally_enclosed: true,
        escape: None,
        ..quoted()
    };
    let cases = [
        (
            Delimiters::default(),
            "-1.50\ta,\\\t\"\\\\\\\n\r\\0\t1970-01-01\t\\N\n",
        ),
        (
            quoted(),
            "\"-1.50\",\"a,\t\\\"\\\\\n\r\\0\",\"1970-01-01\",\\N\n",
        ),
        (unescaped, "-1.50,\"a,\t\"\\\n\r\0\",\"1970-01-01\",NULL\n"),
    ];

    for (delimiters, expected) in cases {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out");
        write(&path, &delimiters, &types, &rows).unwrap();

        // A second write is refused, and leaves the first one's file alone.
        let error = write(&path, &delimiters, &types, &rows).unwrap_err();
        assert_eq!(error.code(), 1086);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);
    }
}

#[test]
fn a_failed_outfile_is_removed() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out");
    let latin = Delimiters {
        charset: Some("latin1".into()),
        ..Delimiters::default()
    };
    let rows = vec![vec![Value::text("中")]];
    let error = write(&path, &latin, &[Type::TEXT], &rows).unwrap_err();
    assert_eq!(error.code(), 1366);
    assert!(!path.exists());
}

/// Makes a string of `letters` that is now and then longer than a block. Where there are more than
/// five letters it may also be NULL, which is written with an escape.
fn random_value(random: &mut fastrand::Rng, letters: &[char]) -> Value {
    let length = match random.u8(..) {
        0 => 5000,
        _ => random.usize(..20),
    };
    let text: String = (0..length)
        .map(|_| letters[random.usize(..letters.len())])
        .collect();
    if length == 7 && letters.len() > 5 {
        Value::Null
    } else {
        Value::text(text)
    }
}

#[test]
fn what_is_written_reads_back() {
    let formats = [
        Delimiters::default(),
        quoted(),
        terminated("|", "\r\n"),
        terminated("||", "<>"),
        terminated(",", ""),
        Delimiters {
            escape: Some(b'"'),
            line_terminator: b"\r\n".to_vec(),
            ..quoted()
        },
        Delimiters {
            line_prefix: b"<<".to_vec(),
            charset: Some("gbk".into()),
            ..quoted()
        },
    ];
    // The first alphabet can take the fast path, and the second needs the general one.
    let alphabets = ["abN 中", "aN,|<>\"\\\t\n\r\0中"];

    let mut random = fastrand::Rng::with_seed(1);
    for (delimiters, alphabet) in formats.iter().cartesian_product(alphabets) {
        let letters = alphabet.chars().collect_vec();
        let mut value = || random_value(&mut random, &letters);
        let mut rows = vec![vec![Value::text("first"); 3]];
        for _ in 0..1000 {
            rows.push(vec![value(), value(), value()]);
        }

        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out");
        write(&path, delimiters, &[Type::TEXT; 3], &rows).unwrap();
        let read_back = read(&path, delimiters, 0, 3).unwrap();
        assert!(read_back == rows, "{delimiters:?} {alphabet:?}");
    }
}
