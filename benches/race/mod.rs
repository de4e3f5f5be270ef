//! Times shoal's shell beside DuckDB's, each on a pipe. The benchmarks that compare them share this.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::available_parallelism;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

pub const RUNS: usize = 5;
const END: &str = "end of result";

pub struct Shell {
    process: Child,
    output: BufReader<ChildStdout>,
}

pub struct Outcome {
    pub seconds: f64,
    pub rows: Vec<String>,
}

/// The seconds that each engine took for the same work.
#[derive(Clone, Copy)]
pub struct Times {
    pub shoal: f64,
    pub duckdb: f64,
}

/// A query in each engine's dialect.
pub struct Query {
    pub name: String,
    pub shoal: String,
    pub duckdb: String,
}

/// Both engines are told to use every core.
impl Shell {
    pub fn shoal() -> Result<Self> {
        let mut shell = Self::start(Path::new(env!("CARGO_BIN_EXE_shoal")), &["-B", "-N", "-n"])?;
        shell.run(&format!(
            "SET ob_stmt_parallel_degree = {}",
            available_parallelism()?
        ))?;
        Ok(shell)
    }

    pub fn duckdb(program: &Path) -> Result<Self> {
        let args = [
            "-bail",
            "-batch",
            "-list",
            "-noheader",
            "-separator",
            "\t",
            "-nullvalue",
            "NULL",
        ];
        let mut shell = Self::start(program, &args)?;
        shell.run(&format!("SET threads = {}", available_parallelism()?))?;
        Ok(shell)
    }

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
    pub fn run(&mut self, sql: &str) -> Result<Outcome> {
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

pub fn print_row(name: &str, times: Times) {
    println!(
        "| {name} | {:.1} | {:.1} | {:.2} |",
        times.shoal * 1e3,
        times.duckdb * 1e3,
        times.shoal / times.duckdb
    );
}

/// Prints the best time of each query on each engine, and then their geometric means. It fails unless
/// the two engines' rows `agree`.
pub fn compare(
    queries: &[Query],
    shoal: &mut Shell,
    duckdb: &mut Shell,
    agree: impl Fn(&[String], &[String]) -> bool,
) -> Result<()> {
    let mut logs = Times {
        shoal: 0.0,
        duckdb: 0.0,
    };
    for query in queries {
        let mut best = Times {
            shoal: f64::INFINITY,
            duckdb: f64::INFINITY,
        };
        for _ in 0..RUNS {
            let ours = shoal.run(&query.shoal)?;
            let theirs = duckdb.run(&query.duckdb)?;
            ensure!(
                agree(&ours.rows, &theirs.rows),
                "the answers differ: {}",
                query.shoal
            );
            best.shoal = best.shoal.min(ours.seconds);
            best.duckdb = best.duckdb.min(theirs.seconds);
        }
        logs.shoal += best.shoal.ln();
        logs.duckdb += best.duckdb.ln();
        print_row(&query.name, best);
    }

    let count = queries.len() as f64;
    let means = Times {
        shoal: (logs.shoal / count).exp(),
        duckdb: (logs.duckdb / count).exp(),
    };
    print_row("geometric mean", means);
    Ok(())
}
