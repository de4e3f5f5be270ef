//! Mutates real input and feeds it to each parser that is ours. Any answer or any error will do,
//! except a panic or an internal error. `SHOAL_FUZZ_SECONDS` gives each parser that long.

use std::fs::read_to_string;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use fastrand::Rng;
use shoal::Script;

use crate::support::{Client, Text, setting};

const QUICK_ROUNDS: usize = 300;
const INTERNAL: u16 = 4016;
const AWKWARD: &[&str] = &[
    "'",
    "\"",
    "`",
    "\\",
    "(",
    ")",
    ",",
    ";",
    "\n",
    "\r\n",
    "\0",
    "/*",
    "*/",
    "/*!",
    "/*+",
    "-- ",
    "#",
    "é",
    "中",
    "😀",
    "\u{feff}",
    "0",
    "-1",
    "255",
    "65536",
    "4294967296",
    "9223372036854775807",
    "-9223372036854775808",
    "99999999999999999999999999999999999999999",
    "1e308",
    ".",
    "NULL",
    "MAXVALUE",
    "DEFAULT",
    "%",
];

/// Picks a range of `text` that holds a few whole words.
fn words(text: &[u8], random: &mut Rng) -> std::ops::Range<usize> {
    let edges: Vec<usize> = (0..=text.len())
        .filter(|&at| {
            at == 0
                || at == text.len()
                || !(text[at - 1].is_ascii_alphanumeric() && text[at].is_ascii_alphanumeric())
        })
        .collect();
    let first = random.usize(..edges.len());
    edges[first]..edges[(first + random.usize(..5)).min(edges.len() - 1)]
}

/// Picks a seed, and deletes, repeats or replaces up to three runs of its words.
fn mutated(seeds: &[String], random: &mut Rng) -> Vec<u8> {
    let mut text = seeds[random.usize(..seeds.len())].clone().into_bytes();
    for _ in 0..random.usize(1..4) {
        let place = words(&text, random);
        let donor = seeds[random.usize(..seeds.len())].as_bytes();
        let new = match random.u8(..10) {
            0 => Vec::new(),
            1 => vec![random.u8(..)],
            2 => text[place.clone()].repeat(random.usize(2..40)),
            3..=5 => AWKWARD[random.usize(..AWKWARD.len())].into(),
            _ => donor[words(donor, random)].to_vec(),
        };
        text.splice(place, new);
    }
    text
}

fn fuzz(name: &str, seeds: &[String], mut feed: impl FnMut(&[u8], &mut Rng)) {
    let mut random = Rng::with_seed(setting("SHOAL_SEED"));
    let started = Instant::now();
    let mut rounds = 0;
    while rounds < QUICK_ROUNDS
        || started.elapsed() < Duration::from_secs(setting("SHOAL_FUZZ_SECONDS"))
    {
        let input = mutated(seeds, &mut random);
        let survived = catch_unwind(AssertUnwindSafe(|| feed(&input, &mut random))).is_ok();
        assert!(
            survived,
            "{name} failed on: {:?}",
            String::from_utf8_lossy(&input)
        );
        rounds += 1;
    }
    println!("{name}: {rounds} inputs");
}

/// Runs a statement that may fail with any error but an internal one, and says if it succeeded.
fn offer(client: &mut Client, sql: &str) -> bool {
    let result = client.0.run(sql, &mut Text::default());
    if let Err(error) = &result {
        assert_ne!(error.code(), INTERNAL, "{error}\nin: {sql}");
    }
    result.is_ok()
}

fn owned(seeds: &[&str]) -> Vec<String> {
    seeds.iter().map(|&seed| seed.into()).collect()
}

#[test]
fn script_splitter() {
    let mut seeds =
        owned(&["DELIMITER $$\nSELECT ';'$$\nDELIMITER ;\nSELECT 1\\G\nsource x.sql\nSELECT 2\\c"]);
    for path in ["testdata/shop/workload.sql", "testdata/shop/mysql.dump.sql"] {
        seeds.extend(
            read_to_string(path)
                .unwrap()
                .split("\n\n")
                .filter(|part| part.len() < 600)
                .map(Into::into),
        );
    }
    fuzz("script splitter", &seeds, |input, _| {
        let lines = 1 + input.iter().filter(|&&byte| byte == b'\n').count();
        for statement in Script::new(input).flatten() {
            assert!((1..=lines).contains(&statement.line));
            statement.command();
        }
    });
}

#[test]
fn definitions() {
    // The seeds are what follows CREATE or ALTER in the cases, with every table renamed to `t`.
    let files = glob::glob("testdata/cases/*.slt")
        .unwrap()
        .map(|path| read_to_string(path.unwrap()).unwrap());
    let records: String = files.collect();
    let table = regex::Regex::new(r"(?i)TABLE \w+").unwrap();
    let statements = records.split("\n\n").filter_map(|record| {
        let (_, rest) = record
            .split_once("\nCREATE ")
            .or(record.split_once("\nALTER "))?;
        Some(rest)
    });
    let seeds: Vec<String> = statements
        .map(|rest| table.replace(rest, "TABLE t").into())
        .collect();

    // Each input is tried after both verbs, and a table that it creates is then used.
    let mut client = Client::new(2, 1);
    fuzz("definitions", &seeds, |input, random| {
        let rest = String::from_utf8_lossy(input);
        if !offer(&mut client, &format!("ALTER {rest}")) && random.bool() {
            client.run("DROP DATABASE test; CREATE DATABASE test; USE test");
        }
        if offer(&mut client, &format!("CREATE {rest}")) {
            for sql in [
                "SHOW CREATE TABLE t",
                "INSERT IGNORE INTO t VALUES ()",
                "ALTER TABLE t COMMENT 'read back'",
            ] {
                offer(&mut client, sql);
            }
        }
    });
}

#[test]
fn hints() {
    let seeds = owned(&[
        "leading(a b c) use_hash(b) pq_distribute(b hash hash) parallel(4)",
        "leading((c, a), b) use_nl(a b) pq_distribute(c none broadcast) parallel(a 2)",
        "ordered no_parallel pq_distribute(@sel$1 a partition, none) index(a k) use_hash((a b))",
    ]);
    let mut client = Client::new(2, 1);
    client.numbers("t", 10, "9 - k", "PARTITION BY HASH(k) PARTITIONS 2");
    fuzz("hints", &seeds, |input, _| {
        let hints = String::from_utf8_lossy(input).replace('/', "");
        let query = format!(
            "SELECT /*+ {hints} */ COUNT(*) FROM t a JOIN t b ON a.k = b.v LEFT JOIN t c ON c.k = b.k"
        );
        assert_eq!(client.number(&query), 10);
    });
}

#[test]
fn delimited_text() {
    let mut seeds = owned(&[
        "1,\"a \"\"b\"\"\n c\",2024-01-31,1.50\n2,\\N,\\N,-3\n",
        "k\ts\td\tm\r\n1\ta\\tb\t31/01/2024\t1,5\r\n",
    ]);
    seeds.extend(
        glob::glob("testdata/files/*.csv")
            .unwrap()
            .flat_map(|path| read_to_string(path.unwrap())),
    );

    // Each input is written to one file, which is both queried and loaded.
    let folder = tempfile::tempdir().unwrap();
    let mut client = Client::new(1, 1);
    let path = folder
        .path()
        .join("input.csv")
        .display()
        .to_string()
        .replace('\\', "/");
    client.run("CREATE TABLE t (k INT, s VARCHAR(20), d DATE, m DECIMAL(6, 2))");
    let clauses = [
        "",
        "FIELDS TERMINATED BY ',' ENCLOSED BY '\"'",
        "FIELDS TERMINATED BY ',\"' ESCAPED BY '' LINES TERMINATED BY '\\r\\n' IGNORE 1 LINES",
        "CHARACTER SET gbk FIELDS TERMINATED BY ',' OPTIONALLY ENCLOSED BY '\"' LINES STARTING BY '1'",
    ];
    fuzz("delimited text", &seeds, |input, random| {
        std::fs::write(&path, input).unwrap();
        offer(&mut client, &format!("SELECT * FROM '{path}'"));
        let clause = clauses[random.usize(..clauses.len())];
        let load = format!("LOAD DATA INFILE '{path}' IGNORE INTO TABLE t {clause}");
        if offer(&mut client, &load) {
            client.run("TRUNCATE t");
        }
    });
}

#[test]
fn dates() {
    let seeds = owned(&[
        "2024-02-29 23:59:59.999999",
        "9999-12-31T00:00:00+08:00",
        "0000-00-00",
        "240229235959.5",
        "-838:59:59",
        "3 04:05:06.7",
        "Thursday 29th February 2024 11:59 PM",
        "%W %D %M %Y %h:%i %p",
        "%x %v %w %j %f %T %r",
    ]);
    let uses = [
        "CAST(? AS DATE)",
        "CAST(? AS DATETIME(6))",
        "CAST(? AS TIME(3))",
        "UNIX_TIMESTAMP(?)",
        "STR_TO_DATE(?, @f)",
        "DATE_FORMAT(?, @f)",
        "'2024-01-31' + INTERVAL ? DAY_MICROSECOND",
        "? - INTERVAL 1 MONTH",
        "CONVERT_TZ(?, @f, '+00:00')",
    ];
    let mut client = Client::new(1, 1);
    fuzz("dates", &seeds, |input, random| {
        let literal = |text: &[u8]| {
            format!(
                "'{}'",
                String::from_utf8_lossy(text).replace(['\\', '\''], "")
            )
        };
        let pattern = literal(&mutated(&seeds, random));
        client.0.query(&format!("SET @f = {pattern}")).unwrap();
        let call = uses[random.usize(..uses.len())].replace('?', &literal(input));
        offer(&mut client, &format!("SELECT {call}"));
    });
}
