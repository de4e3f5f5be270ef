use std::path::Path;

use itertools::Itertools;

use super::read_delimited;
use crate::error::Result;
use crate::files::{Delimiters, Outfile};
use crate::types::{Type, Value};
use crate::vector::Vector;

type Rows = Vec<Vec<Value>>;

fn read(path: &Path, delimiters: &Delimiters, skip: u64, fields: usize) -> Result<Rows> {
    let mut all = Vec::new();
    let values = |records: super::Records| {
        let row = |row| {
            records
                .columns
                .iter()
                .map(|column| column.value(row))
                .collect()
        };
        Ok((0..records.rows).map(row).collect::<Rows>())
    };
    read_delimited(
        path,
        delimiters,
        skip,
        fields,
        &values,
        &mut |rows, _, _| {
            all.extend(rows);
            Ok(())
        },
    )?;
    Ok(all)
}

/// The rows as `a|b / c|d`, or the error's message.
fn load(text: impl AsRef<[u8]>, delimiters: &Delimiters, skip: u64, fields: usize) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let show = |value: &Value| {
        if value.is_null() {
            "∅".to_owned()
        } else {
            value.display(Type::TEXT)
        }
    };
    match read(file.path(), delimiters, skip, fields) {
        Ok(rows) => rows
            .iter()
            .map(|row| row.iter().map(show).join("|"))
            .join(" / "),
        Err(error) => error.message().replace(file.path().to_str().unwrap(), "f"),
    }
}

fn terminated(field: &str, line: &str) -> Delimiters {
    Delimiters {
        field: field.into(),
        line: line.into(),
        ..Delimiters::default()
    }
}

fn quoted() -> Delimiters {
    Delimiters {
        enclosure: Some(b'"'),
        ..terminated(",", "\n")
    }
}

#[test]
fn escapes_and_enclosures() {
    assert_eq!(
        load(
            "a\\tb\t\\N\t\\Nx\nNULL\t\\q\\\\\t\\\n\n",
            &Delimiters::default(),
            0,
            3
        ),
        "a\tb|∅|Nx / NULL|q\\|\n"
    );
    assert_eq!(
        load(
            "\"a\"\"b\",\"\\N\",NULL\n\"NULL\",\"a\"b\",a\"\"b",
            &quoted(),
            0,
            3
        ),
        "a\"b|N|∅ / NULL|a\"b|a\"\"b"
    );
    assert_eq!(load("NULL,b\n", &quoted(), 0, 2), "∅|b");
    let doubled = Delimiters {
        escape: Some(b'"'),
        ..quoted()
    };
    assert_eq!(load("\"a\"\",\",\"N\",\\n\n", &doubled, 0, 3), "a\",|N|\\n");
    assert_eq!(load("a,b\\", &terminated(",", "\n"), 0, 2), "a|b\\");
}

#[test]
fn terminators_and_prefixes() {
    assert_eq!(
        load("a||b|||c<>d\\||e||f||g<>", &terminated("||", "<>"), 0, 3),
        "a|b||c / d||e|f|g"
    );
    assert_eq!(load("a,b,c,d,", &terminated(",", ""), 0, 2), "a|b / c|d");
    assert_eq!(
        load("1|a|\n2||\n", &terminated("|", "\n"), 0, 2),
        "1|a / 2|"
    );
    assert_eq!(
        load("1|a|\n2||\n", &terminated("|", "|\n"), 0, 2),
        "1|a / 2|"
    );
    let prefixed = Delimiters {
        line_start: b"xx".to_vec(),
        ..terminated(",", "\n")
    };
    assert_eq!(
        load("xxa,b\nfoo xxc,d\nno,p\nxxe,f\nend", &prefixed, 0, 2),
        "a|b / c|d / e|f"
    );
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
    for (text, line) in texts.into_iter().cartesian_product(["\n", "\r\n"]) {
        assert_eq!(
            load(
                text,
                &Delimiters {
                    line: line.into(),
                    ..quoted()
                },
                0,
                2
            ),
            "1|a / 2|b",
            "{text:?}"
        );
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
fn a_bad_row_is_placed() {
    let fault = |row: &str| {
        load(
            "1,a,b\n".repeat(3000) + row + "1,\"a\",b\n",
            &quoted(),
            1,
            3,
        )
    };
    assert_eq!(
        fault("1,a\n"),
        "Too few fields at f, line 3001, column 3: found 2, expected 3"
    );
    assert!(
        fault("1,a,b,c\n")
            .starts_with("Too many fields at f, line 3001, column 4: found 4, expected 3")
    );
    assert!(fault("1;a;b\n").ends_with("its fields seem to be separated by ';'"));
    assert_eq!(
        fault("1,\"a,b\n"),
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
    // Together these two rows have the terminators of one.
    assert!(
        load("1,a,b\n1\na,b\n", &quoted(), 0, 3)
            .starts_with("Too few fields at f, line 2, column 2")
    );
}

fn write(path: &Path, delimiters: &Delimiters, types: &[Type], rows: &Rows) -> Result<()> {
    let columns = types.iter().map(|&ty| (String::new(), ty)).collect_vec();
    let vector = |(at, ty): (usize, &Type)| {
        Vector::from_values(ty.family(), rows.iter().map(|row| &row[at]))
    };
    let mut file = Outfile::create(path, delimiters, &columns)?;
    file.write(
        &types.iter().enumerate().map(vector).collect_vec(),
        rows.len(),
    )?;
    file.finish()
}

#[test]
fn written_as_oceanbase_writes() {
    let rows = vec![vec![
        Value::int(-150),
        Value::text("a,\t\"\\\n\r\0"),
        Value::int(0),
        Value::Null,
    ]];
    let types = [Type::decimal(3, 2), Type::TEXT, Type::Date, Type::BIGINT];
    let optional = Delimiters {
        optionally_enclosed: true,
        ..quoted()
    };
    for (delimiters, expected) in [
        (
            Delimiters::default(),
            "-1.50\ta,\\\t\"\\\\\\\n\r\\0\t1970-01-01\t\\N\n",
        ),
        (
            quoted(),
            "\"-1.50\",\"a,\t\\\"\\\\\n\r\\0\",\"1970-01-01\",\\N\n",
        ),
        (
            Delimiters {
                escape: None,
                ..optional
            },
            "-1.50,\"a,\t\"\\\n\r\0\",\"1970-01-01\",NULL\n",
        ),
    ] {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out");
        write(&path, &delimiters, &types, &rows).unwrap();
        assert_eq!(
            write(&path, &delimiters, &types, &rows).unwrap_err().code(),
            1086
        );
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
    assert_eq!(
        write(&path, &latin, &[Type::TEXT], &vec![vec![Value::text("中")]])
            .unwrap_err()
            .code(),
        1366
    );
    assert!(!path.exists());
}

#[test]
fn what_is_written_reads_back() {
    let mut random = fastrand::Rng::with_seed(1);
    let formats = [
        Delimiters::default(),
        quoted(),
        terminated("|", "\r\n"),
        terminated("||", "<>"),
        terminated(",", ""),
        Delimiters {
            escape: Some(b'"'),
            line: b"\r\n".to_vec(),
            ..quoted()
        },
        Delimiters {
            line_start: b"<<".to_vec(),
            charset: Some("gbk".into()),
            ..quoted()
        },
    ];
    // Plain text takes the quick path, and the rest the general one.
    for (delimiters, alphabet) in formats
        .iter()
        .cartesian_product(["abN 中", "aN,|<>\"\\\t\n\r\0中"])
    {
        let mut value = || {
            let length = if random.u8(..) == 0 {
                5000
            } else {
                random.usize(..20)
            };
            let letters = alphabet.chars().collect_vec();
            let text: String = (0..length)
                .map(|_| letters[random.usize(..letters.len())])
                .collect();
            if length == 7 && letters.len() > 5 {
                Value::Null
            } else {
                Value::text(text)
            }
        };
        let mut rows = vec![vec![Value::text("first"); 3]];
        rows.extend((0..1000).map(|_| vec![value(), value(), value()]));
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("out");
        write(&path, delimiters, &[Type::TEXT; 3], &rows).unwrap();
        assert!(
            read(&path, delimiters, 0, 3).unwrap() == rows,
            "{delimiters:?} {alphabet:?}"
        );
    }
}
