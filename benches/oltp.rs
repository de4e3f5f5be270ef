//! Times statements that touch one row, in shoal's shell under `ob4` and in SQLite's. `make bench-oltp`
//! runs it.
//!
//! Both shells read the same script from a pipe, and keep their table in memory. Only the definitions
//! differ, since SQLite has no partitions. Every statement comes as text, commits by itself, and has its
//! rows printed. The two outputs must be the same. shoal finds most plans in its cache, as OceanBase would,
//! while SQLite's shell plans each statement anew.

use std::fmt::Write as _;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use itertools::Itertools;

const COLUMNS: &str = "id INT PRIMARY KEY, email VARCHAR(40), balance INT, note VARCHAR(60)";
const ROWS_PER_INSERT: usize = 1000;
const STATEMENTS: usize = 20_000;
const RUNS: usize = 5;
const END: &str = "end of script";

#[derive(Parser)]
struct Options {
    /// SQLite's command-line shell.
    #[arg(long, default_value = "sqlite3")]
    sqlite: PathBuf,
    /// The shoal command, if not the one that was built with this benchmark.
    #[arg(long, default_value = env!("CARGO_BIN_EXE_shoal"))]
    shoal: PathBuf,
    /// The sizes of table to try.
    #[arg(long, value_delimiter = ',', default_value = "200000,2000000")]
    rows: Vec<usize>,
    /// `cargo bench` passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// A kind of statement, and the statement of that kind for the row with some id.
struct Workload {
    name: &'static str,
    statement: fn(usize) -> String,
}

const WORKLOADS: [Workload; 3] = [
    Workload {
        name: "SELECT by key",
        statement: |id| format!("SELECT email, balance, note FROM account WHERE id = {id}"),
    },
    Workload {
        name: "UPDATE by key",
        statement: |id| format!("UPDATE account SET balance = balance + 1 WHERE id = {id}"),
    },
    Workload {
        name: "SELECT by global index",
        statement: |id| {
            format!(
                "SELECT id, balance, note FROM account WHERE email = '{}'",
                email(id)
            )
        },
    },
];

/// The addresses are scattered, so that they are in no useful order.
fn email(id: usize) -> String {
    format!(
        "{:08x}@example.com",
        (id as u32).wrapping_mul(2_654_435_761)
    )
}

struct Shell {
    process: Child,
    output: BufReader<ChildStdout>,
}

struct Outcome {
    seconds: f64,
    output: String,
}

impl Shell {
    fn start(program: &Path, args: &[&str]) -> Result<Self> {
        let mut command = Command::new(program);
        let process = command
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

    /// Times a script. A last statement prints a marker, which shows where its output ends.
    fn run(&mut self, script: &str) -> Result<Outcome> {
        let mut input = self.process.stdin.as_ref().context("no pipe")?;
        let start = Instant::now();
        std::thread::scope(|scope| {
            scope.spawn(move || writeln!(input, "{script}SELECT '{END}';"));
            let mut output = String::new();
            while !output.trim_end().ends_with(END) {
                ensure!(
                    self.output.read_line(&mut output)? > 0,
                    "the shell has ended"
                );
            }
            let seconds = start.elapsed().as_secs_f64();
            Ok(Outcome { seconds, output })
        })
    }
}

impl Drop for Shell {
    fn drop(&mut self) {
        drop(self.process.stdin.take());
        let _ = self.process.wait();
    }
}

fn main() -> Result<()> {
    let options = Options::parse();
    println!("Microseconds for each statement, as the median of {RUNS} runs of {STATEMENTS}:");
    println!(
        "{:>9}  {:<24}{:>8}{:>8}{:>8}",
        "rows", "statement", "shoal", "SQLite", "ratio"
    );
    for &rows in &options.rows {
        compare(&options, rows)?;
    }
    Ok(())
}

fn compare(options: &Options, rows: usize) -> Result<()> {
    let mut shoal = Shell::start(&options.shoal, &["--model", "ob4", "-B", "-N"])?;
    shoal.run(&format!(
        "CREATE TABLE account ({COLUMNS}, KEY by_email (email) GLOBAL PARTITION BY KEY (email) PARTITIONS 8) \
         PARTITION BY HASH (id) PARTITIONS 8;\n"
    ))?;
    let mut sqlite = Shell::start(&options.sqlite, &["-separator", "\t", ":memory:"])?;
    sqlite.run(&format!(
        "CREATE TABLE account ({COLUMNS});\nCREATE INDEX by_email ON account (email);\n"
    ))?;
    let load = inserts(rows)?;
    shoal.run(&load)?;
    sqlite.run(&load)?;

    let mut random = fastrand::Rng::with_seed(1);
    for Workload { name, statement } in WORKLOADS {
        let mut shoal_seconds = Vec::new();
        let mut sqlite_seconds = Vec::new();
        for _ in 0..RUNS {
            let statements = (0..STATEMENTS).map(|_| statement(random.usize(..rows)) + ";\n");
            let script: String = statements.collect();
            let ours = shoal.run(&script)?;
            let theirs = sqlite.run(&script)?;
            ensure!(
                ours.output == theirs.output,
                "the answers to '{name}' differ"
            );
            shoal_seconds.push(ours.seconds);
            sqlite_seconds.push(theirs.seconds);
        }

        let [ours, theirs] = [shoal_seconds, sqlite_seconds].map(micros_per_statement);
        println!(
            "{rows:>9}  {name:<24}{ours:>8.1}{theirs:>8.1}{:>8.1}",
            ours / theirs
        );
    }
    Ok(())
}

fn inserts(rows: usize) -> Result<String> {
    let mut script = String::new();
    for ids in &(0..rows).chunks(ROWS_PER_INSERT) {
        let values = ids.map(|id| {
            format!(
                "({id}, '{}', {}, 'the account with number {id}')",
                email(id),
                id % 1000
            )
        });
        writeln!(
            script,
            "INSERT INTO account VALUES {};",
            values.format(", ")
        )?;
    }
    Ok(script)
}

fn micros_per_statement(mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2] * 1e6 / STATEMENTS as f64
}
