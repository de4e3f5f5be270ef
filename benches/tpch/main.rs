//! Times shoal beside DuckDB on TPC-H, and checks that their answers agree. `make bench` runs it.
//!
//! Both are shells on a pipe, load the same text files into memory, and use every core. shoal keeps
//! its primary keys and partitions; DuckDB gets neither, which is its fastest way.

mod queries;
#[path = "../race/mod.rs"]
mod race;

use std::fmt::Display;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::Parser;
use itertools::Itertools;
use tpchgen::generators as rows;

use race::{Query, Shell, Times, print_row};

const SCHEMA: &str = include_str!("../../sql/tpch/schema.sql");
const AD_HOC: &str = include_str!("../../sql/tpch/adhoc.sql");

#[derive(Parser)]
struct Options {
    /// DuckDB's command-line shell.
    #[arg(long, default_value = "duckdb")]
    duckdb: PathBuf,
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

fn write_rows(path: &Path, rows: impl Iterator<Item = impl Display>) -> Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for row in rows {
        writeln!(file, "{}", row.to_string().trim_end_matches('|'))?;
    }
    Ok(file.flush()?)
}

/// A table's text file, which is made once and kept.
fn data(table: &str, scale: f64) -> Result<PathBuf> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("tpch-{scale}-{table}.tbl"));
    if !path.exists() {
        let partial = path.with_extension("partial");
        match table {
            "region" => write_rows(&partial, rows::RegionGenerator::new(scale, 1, 1).iter()),
            "nation" => write_rows(&partial, rows::NationGenerator::new(scale, 1, 1).iter()),
            "supplier" => write_rows(&partial, rows::SupplierGenerator::new(scale, 1, 1).iter()),
            "customer" => write_rows(&partial, rows::CustomerGenerator::new(scale, 1, 1).iter()),
            "part" => write_rows(&partial, rows::PartGenerator::new(scale, 1, 1).iter()),
            "partsupp" => write_rows(&partial, rows::PartSuppGenerator::new(scale, 1, 1).iter()),
            "orders" => write_rows(&partial, rows::OrderGenerator::new(scale, 1, 1).iter()),
            _ => write_rows(&partial, rows::LineItemGenerator::new(scale, 1, 1).iter()),
        }?;
        std::fs::rename(partial, &path)?;
    }
    Ok(path)
}

/// DuckDB divides in floating point, where MySQL keeps four more decimals.
fn same(ours: &str, theirs: &str) -> bool {
    let close = |a: f64, b: f64| (a - b).abs() <= 6e-5 + 1e-9 * b.abs();
    let equal = |(a, b): (&str, &str)| {
        a == b
            || a.parse()
                .ok()
                .zip(b.parse().ok())
                .is_some_and(|(a, b)| close(a, b))
    };
    ours.split('\t')
        .zip_longest(theirs.split('\t'))
        .all(|pair| pair.both().is_some_and(equal))
}

fn compare(prefix: &str, queries: &[String], shoal: &mut Shell, duckdb: &mut Shell) -> Result<()> {
    let agree = |ours: &[String], theirs: &[String]| {
        ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| same(a, b))
    };
    let named = |(number, sql): (usize, &String)| Query {
        name: format!("{prefix}{number}"),
        shoal: sql.clone(),
        duckdb: sql.clone(),
    };
    race::compare(
        &(1..).zip(queries).map(named).collect_vec(),
        shoal,
        duckdb,
        agree,
    )
}

fn main() -> Result<()> {
    let options = Options::parse();
    let cores = std::thread::available_parallelism()?;
    let mut shoal = Shell::shoal()?;
    let mut duckdb = Shell::duckdb(&options.duckdb)?;

    // Both load the same files. DuckDB's definition of a table stops before the primary key.
    let mut load = Times {
        shoal: 0.0,
        duckdb: 0.0,
    };
    for create in SCHEMA.split_terminator(";\n") {
        let (_, after) = create.split_once("CREATE TABLE ").context("not a table")?;
        let (table, _) = after.split_once(' ').context("no name")?;
        let (columns, _) = after.split_once(",\n  PRIMARY KEY").context("no key")?;
        let path = data(table, options.scale)?
            .display()
            .to_string()
            .replace('\'', "''");
        shoal.run(create)?;
        duckdb.run(&format!("CREATE TABLE {columns})"))?;
        load.shoal += shoal
            .run(&format!(
                "LOAD DATA INFILE '{path}' INTO TABLE {table} FIELDS TERMINATED BY '|'"
            ))?
            .seconds;
        load.duckdb += duckdb
            .run(&format!(
                "COPY {table} FROM '{path}' (DELIMITER '|', HEADER false)"
            ))?
            .seconds;
    }

    // The report is a Markdown table.
    println!(
        "Scale {}, {cores} cores, DuckDB {}\n",
        options.scale,
        duckdb.run("SELECT version()")?.rows.concat()
    );
    println!("| Work | shoal (ms) | DuckDB (ms) | Ratio |\n|---|--:|--:|--:|");
    print_row("load", load);
    compare("Q", &queries::queries(), &mut shoal, &mut duckdb)?;
    let ad_hoc = AD_HOC
        .lines()
        .filter_map(|line| line.strip_suffix(';'))
        .map(str::to_owned)
        .collect_vec();
    compare("ad hoc ", &ad_hoc, &mut shoal, &mut duckdb)
}
