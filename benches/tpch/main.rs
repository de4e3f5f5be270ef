//! Times shoal beside DuckDB on TPC-H, and checks that their answers agree. `make bench` runs it.
//!
//! Both are shells on a pipe, load the same text files into memory, and use every core. shoal keeps
//! its primary keys and partitions; DuckDB gets neither, which is its fastest way.

mod queries;

use std::fmt::Display;
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Parser;
use itertools::Itertools;
use tpchgen::generators as rows;

const SCHEMA: &str = include_str!("../../sql/tpch/schema.sql");
const AD_HOC: &str = include_str!("../../sql/tpch/adhoc.sql");
const RUNS: usize = 5;
const END: &str = "end of result";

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

struct Shell {
    process: Child,
    output: BufReader<ChildStdout>,
}

struct Outcome {
    seconds: f64,
    rows: Vec<String>,
}

/// The seconds that each engine took for the same work.
#[derive(Clone, Copy)]
struct Times {
    shoal: f64,
    duckdb: f64,
}

impl Shell {
    fn start(program: &Path, args: &[&str]) -> Result<Self> {
        let process = Command::new(program)
            .args(args)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn();
        let mut process = process.with_context(|| format!("cannot start {}", program.display()))?;
        Ok(Self {
            output: BufReader::new(process.stdout.take().context("no pipe")?),
            process,
        })
    }

    /// Times a statement. A second one prints a marker, which shows where the rows end.
    fn run(&mut self, sql: &str) -> Result<Outcome> {
        let start = Instant::now();
        let mut rows = Vec::new();
        self.process
            .stdin
            .as_ref()
            .context("no pipe")?
            .write_all(format!("{sql};\nSELECT '{END}';\n").as_bytes())?;
        for line in (&mut self.output).lines() {
            let line = line?;
            if line == END {
                let seconds = start.elapsed().as_secs_f64();
                return Ok(Outcome { seconds, rows });
            }
            rows.push(line);
        }
        bail!("the shell ended at: {sql}")
    }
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

fn print_row(name: &str, times: Times) {
    println!(
        "| {name} | {:.1} | {:.1} | {:.2} |",
        times.shoal * 1e3,
        times.duckdb * 1e3,
        times.shoal / times.duckdb
    );
}

/// Prints the best time of each query on each engine, and then their geometric means.
fn compare(prefix: &str, queries: &[String], shoal: &mut Shell, duckdb: &mut Shell) -> Result<()> {
    let mut logs = Times {
        shoal: 0.0,
        duckdb: 0.0,
    };
    for (number, sql) in (1..).zip(queries) {
        let mut best = Times {
            shoal: f64::INFINITY,
            duckdb: f64::INFINITY,
        };
        for _ in 0..RUNS {
            let ours = shoal.run(sql)?;
            let theirs = duckdb.run(sql)?;
            let agree = ours.rows.len() == theirs.rows.len()
                && ours.rows.iter().zip(&theirs.rows).all(|(a, b)| same(a, b));
            ensure!(agree, "the answers differ: {sql}");
            best.shoal = best.shoal.min(ours.seconds);
            best.duckdb = best.duckdb.min(theirs.seconds);
        }
        logs.shoal += best.shoal.ln();
        logs.duckdb += best.duckdb.ln();
        print_row(&format!("{prefix}{number}"), best);
    }

    let count = queries.len() as f64;
    let means = Times {
        shoal: (logs.shoal / count).exp(),
        duckdb: (logs.duckdb / count).exp(),
    };
    print_row("geometric mean", means);
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();

    // Both engines are told to use every core.
    let cores = std::thread::available_parallelism()?;
    let mut shoal = Shell::start(Path::new(env!("CARGO_BIN_EXE_shoal")), &["-B", "-N", "-n"])?;
    let mut duckdb = Shell::start(
        &options.duckdb,
        &["-bail", "-batch", "-list", "-noheader", "-separator", "\t"],
    )?;
    shoal.run(&format!("SET ob_stmt_parallel_degree = {cores}"))?;
    duckdb.run(&format!("SET threads = {cores}"))?;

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
