//! Times shoal beside DuckDB on the suites in this folder, and checks that their answers agree. Then it
//! times the queries of `growth.sql` at two sizes. `make bench` runs it.
//!
//! A suite is a folder of three files:
//!
//! | File | Holds |
//! |---|---|
//! | `data.sql` | the statements by which DuckDB makes up the tables, which are then saved as Parquet |
//! | `schema.sql` | shoal's CREATE TABLE statements, one on each line |
//! | `queries.sql` | a query on each line, after its name and, if that differs, its form for DuckDB |

#[path = "../race/mod.rs"]
mod race;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use itertools::Itertools;

use race::{Query, RUNS, Shell, Times, print_row};

/// The two sizes of the table that `growth.sql` reads.
const GROWTH_ROWS: [usize; 2] = [200_000, 2_000_000];

#[derive(Parser)]
struct Options {
    /// DuckDB's command-line shell.
    #[arg(long, default_value = "duckdb")]
    duckdb: PathBuf,
    /// The parts to run.
    #[arg(default_values = ["everyday", "chinese", "growth"])]
    parts: Vec<String>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn read(file: &str) -> Result<String> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("benches/suites")
        .join(file);
    fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))
}

fn parse_queries(text: &str) -> Vec<Query> {
    let mut queries = Vec::new();
    let mut name = "";
    let mut for_duckdb = None;
    for line in text.lines().filter(|line| !line.is_empty()) {
        if let Some(sql) = line.strip_prefix("-- duckdb: ") {
            for_duckdb = Some(sql);
        } else if let Some(comment) = line.strip_prefix("-- ") {
            name = comment;
        } else {
            queries.push(Query {
                name: name.into(),
                shoal: line.into(),
                duckdb: for_duckdb.take().unwrap_or(line).into(),
            });
        }
    }
    queries
}

/// A row's text, and its numbers.
fn split_cells(row: &str) -> (Vec<String>, Vec<f64>) {
    let cells = row
        .split('\t')
        .map(|cell| cell.parse::<f64>().map_err(|_| cell.to_lowercase()));
    let (numbers, texts) = cells.partition_result();
    (texts, numbers)
}

/// Compares results as sets of rows. The engines round differently, and only shoal ignores case.
fn agree(ours: &[String], theirs: &[String]) -> bool {
    let in_order = |rows: &[String]| {
        let rows = rows.iter().map(|row| split_cells(row));
        rows.sorted_by(|a, b| a.partial_cmp(b).expect("no result is NaN"))
    };
    let close = |(a, b): (&f64, &f64)| (a - b).abs() <= 0.011 + 1e-4 * b.abs();
    ours.len() == theirs.len()
        && in_order(ours)
            .zip(in_order(theirs))
            .all(|(a, b)| a.0 == b.0 && a.1.len() == b.1.len() && a.1.iter().zip(&b.1).all(close))
}

fn race_suite(suite: &str, duckdb_program: &Path) -> Result<()> {
    // Make up the data in a process of its own, and save it.
    let schema = read(&format!("{suite}/schema.sql"))?;
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let mut generator = Shell::duckdb(duckdb_program)?;
    generator.run(&read(&format!("{suite}/data.sql"))?)?;
    let mut tables = Vec::new();
    for create in schema.lines() {
        let table = create.split(' ').nth(2).context("not a table")?;
        let path = folder.path().join(format!("{table}.parquet"));
        let file = format!("'{}'", path.display().to_string().replace('\'', "''"));
        generator.run(&format!("COPY {table} TO {file}"))?;
        tables.push((table, create, file));
    }
    drop(generator);

    // shoal keeps its keys and partitions. DuckDB gets neither, which is its fastest way.
    let mut shoal = Shell::shoal()?;
    let mut duckdb = Shell::duckdb(duckdb_program)?;
    let mut load = Times {
        shoal: 0.0,
        duckdb: 0.0,
    };
    for (table, create, file) in tables {
        shoal.run(create)?;
        load.shoal += shoal
            .run(&format!("INSERT INTO {table} SELECT * FROM {file}"))?
            .seconds;
        load.duckdb += duckdb
            .run(&format!("CREATE TABLE {table} AS SELECT * FROM {file}"))?
            .seconds;
    }

    println!("\n| {suite} | shoal (ms) | DuckDB (ms) | Ratio |\n|---|--:|--:|--:|");
    print_row("load", load);
    let queries = parse_queries(&read(&format!("{suite}/queries.sql"))?);
    race::compare(&queries, &mut shoal, &mut duckdb, agree)
}

/// Times queries that a naive engine runs in quadratic time, at two sizes of their table.
fn measure_growth() -> Result<()> {
    let queries = parse_queries(&read("growth.sql")?);
    let mut times = vec![Vec::new(); queries.len()];
    for rows in GROWTH_ROWS {
        let mut shoal = Shell::shoal()?;
        let digits = (0..10).map(|digit| format!("({digit})")).join(", ");
        shoal.run(&format!(
            "CREATE TABLE digits (d INT); INSERT INTO digits VALUES {digits};
             CREATE VIEW thousand AS SELECT a.d * 100 + b.d * 10 + c.d AS n FROM digits a, digits b, digits c;
             CREATE TABLE t (id INT PRIMARY KEY, g INT, v INT, x DOUBLE, p INT, q INT) PARTITION BY HASH(id) PARTITIONS 8;
             INSERT INTO t SELECT id, id % 10, IF(id % 10 < 5, 0, id), id / 7e0, IF(id % 3, id, NULL), IF(id % 3 = 1, NULL, -id)
             FROM (SELECT d * 1000000 + a.n * 1000 + b.n AS id FROM digits, thousand a, thousand b WHERE d < 2) ids
             WHERE id < {rows}"
        ))?;
        for (query, times) in queries.iter().zip(&mut times) {
            let mut best = f64::INFINITY;
            for _ in 0..RUNS {
                best = best.min(shoal.run(&query.shoal)?.seconds);
            }
            times.push(best * 1e3);
        }
    }

    let [few, many] = GROWTH_ROWS;
    println!("\n| growth | {few} rows (ms) | {many} rows (ms) | Ratio |\n|---|--:|--:|--:|");
    for (query, times) in queries.iter().zip(times) {
        println!(
            "| {} | {:.1} | {:.1} | {:.1} |",
            query.name,
            times[0],
            times[1],
            times[1] / times[0]
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    for part in &options.parts {
        match part.as_str() {
            "growth" => measure_growth()?,
            suite => race_suite(suite, &options.duckdb)?,
        }
    }
    Ok(())
}
