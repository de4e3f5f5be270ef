//! Tests of reading files as tables: their layouts, the inferred types, and the errors.

use itertools::Itertools;

use super::FileTable;
use crate::error::Result;
use crate::files::{Delimiters, Outfile};
use crate::types::Type;
use crate::vector::Vector;

/// Describes a table as its columns and then each row, as in `id bigint / 1 / 2`.
fn describe(pattern: &str) -> Result<String> {
    let table = FileTable::open(pattern, &Default::default())?;
    let columns = table.columns();
    let heading = columns
        .iter()
        .map(|(name, ty)| format!("{} {ty}", name.to_lowercase()))
        .join(", ");

    let mut lines = vec![heading];
    let all_columns = (0..columns.len()).collect_vec();
    table.read(&all_columns, &mut |vectors, rows| {
        for row in 0..rows {
            let line = vectors
                .iter()
                .zip(columns)
                .map(|(vector, (_, ty))| vector.value(row).display(*ty))
                .join("|");
            lines.push(line);
        }
        Ok(true)
    })?;
    assert_eq!(table.estimated_rows() + 1, lines.len() as u64);
    Ok(lines.join(" / "))
}

/// Describes the table made of files with these texts, or returns the error's message.
fn files(texts: &[&[u8]]) -> String {
    let directory = tempfile::tempdir().unwrap();
    let prefix = format!("{}/", directory.path().display());
    for (number, text) in texts.iter().enumerate() {
        std::fs::write(format!("{prefix}{number}.csv"), text).unwrap();
    }
    describe(&format!("{prefix}*.csv")).unwrap_or_else(|error| error.message().replace(&prefix, ""))
}

fn file(text: &str) -> String {
    files(&[text.as_bytes()])
}

/// Describes the type and values of one column, in a file with this `separator`. Spaces separate the
/// `cells`, and an underscore in one stands for a space.
fn column(separator: char, cells: &str) -> String {
    let rows = cells
        .split(' ')
        .map(|cell| format!("1{separator}\"{}\"\n", cell.replace('_', " ")))
        .join("");
    file(&format!("k{separator}v\n{rows}"))
        .replace("k bigint, v ", "")
        .replace(" / 1|", " ")
}

#[test]
fn every_way_of_saving_gives_the_clean_result() {
    let clean = "id,zip,price,day\n1,00501,1234.50,2024-01-05\n2,10001,0.25,2024-12-25\n";
    let expected = "id bigint, zip varchar(255), price decimal(18,2), day date \
                    / 1|00501|1234.50|2024-01-05 / 2|10001|0.25|2024-12-25";

    // The same rows are saved with other separators, blank rows, decimal marks and dates.
    let dates = |a, b| clean.replace("2024-01-05", a).replace("2024-12-25", b);
    let bodies = [
        (',', clean.to_owned()),
        (',', clean.to_uppercase()),
        (',', clean.replace('\n', "\n\n")),
        (',', clean.replace("\n2", "\n,,,\n2")),
        (',', clean.replace('\n', ",\n")),
        (',', clean.replace("1234.50", "\"1,234.50\"")),
        (',', clean.trim_end().to_owned()),
        ('\t', clean.replace(',', "\t")),
        (';', clean.replace(',', ";").replace('.', ",")),
        (
            ';',
            dates("05.01.2024", "25.12.2024")
                .replace(',', ";")
                .replace("1234.", "1.234,")
                .replace("0.", "0,"),
        ),
        (',', clean.replace("00501,", "  \"00501\" ,")),
        (',', dates("\"Fri, 5 Jan 2024\"", "Wednesday 12/25/2024")),
        (',', dates("1/5/2024", "12/25/2024")),
        (',', dates("1/5/24", "12/25/24")),
        (',', dates("05/01/2024", "25/12/2024")),
        (',', dates("2024/1/5", "2024年12月25日")),
        (',', dates("05-JAN-24", "\"December 25, 2024\"")),
    ];

    // Each is tried under each of these titles, in which `#` stands for the separator.
    let titles = [
        "",
        "Sales\n",
        "Sales, 2024\nby day\n\n",
        "Sales###\n###\n",
        "Sales\nExported#2024-01-01##\n",
        "a#b#c#d\n\n",
    ];
    for ((separator, body), title) in bodies.iter().cartesian_product(titles) {
        let text = title.replace('#', &separator.to_string()) + body;
        assert_eq!(file(&text), expected, "{text}");
        assert_eq!(
            file(&format!("\u{FEFF}{}", text.replace('\n', "\r\n"))),
            expected,
            "{text}"
        );
    }

    let utf16 = format!("\u{FEFF}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect_vec();
    assert_eq!(files(&[&utf16]), expected);
}

#[test]
fn types_lose_nothing() {
    let cases = [
        (
            "-9223372036854775808 NULL",
            "bigint -9223372036854775808 NULL",
        ),
        (
            "18446744073709551615 1",
            "bigint unsigned 18446744073709551615 1",
        ),
        (
            "123456789012345678901234 -1",
            "decimal(24,0) 123456789012345678901234 -1",
        ),
        ("1 007", "varchar(255) 1 007"),
        ("+4930123", "varchar(255) +4930123"),
        ("1.234 -.5", "decimal(18,3) 1.234 -0.500"),
        ("1.234", "decimal(18,3) 1.234"),
        ("1e-20 2.5", "double 1e-20 2.5"),
        ("12e999", "varchar(255) 12e999"),
        ("192.168.100.200", "varchar(255) 192.168.100.200"),
        ("1.2.10", "varchar(255) 1.2.10"),
        ("TRUE false", "tinyint 1 0"),
        ("2024-02-30", "varchar(255) 2024-02-30"),
        (
            "1969-12-31 1/13/2024_12:05_AM",
            "datetime 1969-12-31 00:00:00 2024-01-13 00:05:00",
        ),
        (
            "2024-01-05T10:00:00.25+08",
            "datetime(2) 2024-01-05 02:00:00.25",
        ),
        ("9:05:00 1:30_pm", "time 09:05:00 13:30:00"),
        ("2:10", "varchar(255) 2:10"),
    ];
    for (cells, expected) in cases {
        assert_eq!(column(',', cells), expected);
    }

    // A value that comes after the sampled rows still counts.
    assert!(file(&format!("v\n{}x\n", "1\n".repeat(5000))).starts_with("v varchar(255) / 1 / 1"));

    // In a column of text, only a bare empty field and `\N` are NULL.
    assert_eq!(
        file("k,v\n1,\n2,\"\"\n3,\\N\n4,NULL\n5,x\n"),
        "k bigint, v varchar(255) / 1|NULL / 2| / 3|NULL / 4|NULL / 5|x"
    );
}

#[test]
fn doubt_is_an_error_unless_another_column_settles_it() {
    assert!(column(',', "01/02/2024 02/01/2024").contains("column 'v' is ambiguous: its dates"));
    assert!(column(',', "1,234").contains("column 'v' is ambiguous: its numbers"));
    assert!(column(';', "1.234").contains("column 'v' is ambiguous: its numbers"));
    assert_eq!(column(';', "1,234"), "decimal(18,3) 1.234");
    assert_eq!(
        file("a,b\n01/02/2024,13/02/2024\n"),
        "a date, b date / 2024-02-01|2024-02-13"
    );
    assert_eq!(
        file("a;b\n1.234;0,5\n"),
        "a bigint, b decimal(18,1) / 1234|0.5"
    );
}

#[test]
fn a_reading_that_may_be_wrong_has_a_warning() {
    let warnings = |text: &str| {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let table = FileTable::open(file.path().to_str().unwrap(), &Default::default()).unwrap();
        table
            .warnings()
            .iter()
            .map(|warning| warning.message())
            .join("\n")
    };
    assert!(warnings("v\n20241225\n20240229\n").contains("could be dates"));
    assert!(warnings("v\n13/02/2024\n02/13/2024\n").contains("another order"));
    assert!(warnings("v\nx\n\\N\n").contains("read as NULL"));
    assert!(warnings("k, v\n1, x\n").contains("TRIM"));
    assert!(warnings("k,2024\nx,1.5\n").contains("could be a year"));
    assert_eq!(warnings("a,b,c\n20241225,\"\\N\",\\N\n20241299,x,1\n"), "");
}

#[test]
fn an_outfile_has_its_name_only_once_it_is_complete() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.csv");
    let columns = [("n".to_owned(), Type::BIGINT)];
    let mut outfile = Outfile::create(&path, &Delimiters::default(), &columns).unwrap();
    outfile.write(&[Vector::from_i64s(vec![1])], 1).unwrap();
    assert!(!path.exists());

    // A file that takes the name meanwhile is kept, and nothing else is left.
    std::fs::write(&path, "theirs").unwrap();
    assert_eq!(outfile.finish().unwrap_err().code(), 1086);
    assert_eq!(std::fs::read(&path).unwrap(), b"theirs");
    assert_eq!(directory.path().read_dir().unwrap().count(), 1);
}

#[test]
fn headers() {
    let cases = [
        ("Sales, 2024\na,b\n1,2\n", "a bigint, b bigint / 1|2"),
        (
            "a,b\n\nx,N/A\ny,2\n",
            "a varchar(255), b varchar(255) / x|N/A / y|2",
        ),
        (
            "1|a|\n2|b|\n",
            "column1 bigint, column2 varchar(255) / 1|a / 2|b",
        ),
        (
            ",a,A\n1,2,3\n",
            "column1 bigint, a bigint, a_3 bigint / 1|2|3",
        ),
        ("id,2024\n1,2\n", "id bigint, 2024 bigint / 1|2"),
        (
            "k,2024-01-01\nx,2\n",
            "k varchar(255), 2024-01-01 bigint / x|2",
        ),
        (
            "k,2023,2022\nx,1,2\n",
            "k varchar(255), 2023 bigint, 2022 bigint / x|1|2",
        ),
        (
            "2022,2023\n2001,2\n",
            "column1 bigint, column2 bigint / 2022|2023 / 2001|2",
        ),
        (
            "k,v\n1, \"a, b\"\n2, \"c\" d\n",
            "k bigint, v varchar(255) / 1|a, b / 2| \"c\" d",
        ),
        ("a,b\n", "a varchar(255), b varchar(255)"),
        ("v\n1\n\n2\n", "v bigint / 1 / NULL / 2"),
        (
            "Staff\n\na,b\nx,y\n",
            "a varchar(255), b varchar(255) / x|y",
        ),
        (
            "a,b,\nx,y,z\n",
            "a varchar(255), b varchar(255), column3 varchar(255) / x|y|z",
        ),
    ];

    for (text, expected) in cases {
        assert_eq!(file(text), expected);
    }
}

#[test]
fn errors_name_their_cause() {
    let cases = [
        (
            &b"a,b\n1,2\n3\n"[..],
            "Too few fields at 0.csv, line 3, column 2",
        ),
        (
            b"a,b\nx,y,z\nu,v,w\n",
            "Too many fields at 0.csv, line 2, column 3",
        ),
        (b"price\n1,5\n2,5\n", "even a decimal comma"),
        (
            b"a,b\n1,\"x\n2,y\n",
            "Unclosed quote at 0.csv, line 2, column 2",
        ),
        (
            b"a,b\n1,\xD6\xD0\n",
            "The text at 0.csv, line 2, column 2 is not UTF-8",
        ),
        (b"\n\n", "it is empty"),
    ];

    for (text, expected) in cases {
        assert!(files(&[text]).contains(expected), "{}", files(&[text]));
    }
    assert!(files(&[]).starts_with("Can't find file"));
}

#[test]
fn several_files_meet_by_column_name() {
    assert!(files(&[b"a,b\n1.5,x\n", b"a;b\n2,5;y\n"]).contains("column 'a' is not written as"));
    assert_eq!(
        files(&[b"a,b\n1,x\n", b"B;A\ny;2.5\n"]),
        "a decimal(18,1), b varchar(255) / 1.0|x / 2.5|y"
    );
    assert!(files(&[b"a,b\n1,x\n", b"a,c\n1,x\n"]).contains("its columns are (a, c)"));
}

#[test]
fn parquet_reads_back_as_written() {
    let sample = "testdata/files/duckdb.parquet";
    let table = FileTable::open(sample, &Default::default()).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let copy = directory.path().join("copy.parquet");
    let mut file = Outfile::create(&copy, &Delimiters::default(), table.columns()).unwrap();
    let all = (0..table.columns().len()).collect_vec();
    let mut write = |vectors: Vec<Vector>, rows| {
        file.write(&vectors, rows)?;
        Ok(true)
    };
    table.read(&all, &mut write).unwrap();
    file.finish().unwrap();

    assert_eq!(describe(copy.to_str().unwrap()), describe(sample));
    assert!(describe(sample).unwrap().contains("|18446744073709551615|"));
}
