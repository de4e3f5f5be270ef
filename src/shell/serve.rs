//! `shoal serve`, which loads the data, serves it until it is stopped, and then sums up what clients ran.

use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result, anyhow, ensure};
use clap::{Args, ValueHint};
use shoal::server::{DEFAULT_MAX_CONNECTIONS, Server, Settings};
use shoal::{Column, Database, Rows, Sink};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::backend::SqlError;
use super::diagnostic::UsageError;
use super::options::{ClusterOptions, ModelName};
use super::{setup, terminal};

/// This is OceanBase's own port.
const DEFAULT_PORT: u16 = 2881;

/// The exit status after a second Ctrl-C, which does not wait for the connections to end.
const INTERRUPTED_STATUS: i32 = 130;

/// The summary lists this many shapes under each heading, and cuts each to this many characters.
const LISTED_SHAPES: usize = 10;
const SHAPE_CHARACTERS: usize = 160;

/// An ORM names every column, which would leave no room for the tables and the conditions. So this
/// leaves out a select list that is long.
const SHAPE_TEXT: &str = "IF(digest_text LIKE 'select %' AND LOCATE(' from ', digest_text) > 50,
    CONCAT('select ...', SUBSTRING(digest_text, LOCATE(' from ', digest_text))), digest_text)";

/// Each list of the summary: its heading, the column of `sys.digests` that it ranks by, and how much of
/// that is no cause for concern in one run.
const SUMMARY_LISTS: [(&str, &str, usize); 3] = [
    (
        "Statements that made their transactions commit in two phases",
        "two_phase_commits",
        0,
    ),
    ("Statements that span the most servers", "server_count", 1),
    (
        "Statements that probe the most partitions",
        "partition_count",
        1,
    ),
];

/// Serve the MySQL protocol to user `root`, so that applications and tools can connect
#[derive(Args)]
#[command(
    after_help = "The password is taken from SHOAL_PASSWORD. Ctrl-C stops the server, and prints a summary."
)]
pub struct Serve {
    /// SQL scripts to run first, such as a dump
    #[arg(value_name = "SCRIPT", value_hint = ValueHint::FilePath)]
    scripts: Vec<PathBuf>,

    /// Store the data in this file, which is created if it does not exist
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    db: Option<PathBuf>,

    /// Listen on this TCP port; 0 picks a free one [default: 2881]
    #[arg(long, value_name = "N")]
    port: Option<u16>,

    /// Listen on this address; any but a loopback one needs SHOAL_PASSWORD [default: 127.0.0.1]
    #[arg(
        long,
        value_name = "ADDRESS",
        visible_alias = "host",
        alias = "bind-address"
    )]
    bind: Option<IpAddr>,

    /// Listen on this Unix socket, and on no port unless --port or --bind is given too
    #[arg(long, value_name = "PATH", value_hint = ValueHint::FilePath)]
    socket: Option<PathBuf>,

    /// Add the statements that clients run to this log, which `shoal advise` reads
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    record: Option<PathBuf>,

    /// Let clients read and write files in this folder, and in no other
    #[arg(long, value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    files: Option<PathBuf>,

    /// Offer TLS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key", value_hint = ValueHint::FilePath)]
    tls_cert: Option<PathBuf>,

    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert", value_hint = ValueHint::FilePath)]
    tls_key: Option<PathBuf>,

    /// The most clients at once
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_CONNECTIONS)]
    max_connections: usize,

    /// The most memory for the server, in megabytes [default: three quarters of the machine's]
    #[arg(long, value_name = "MB")]
    max_memory: Option<usize>,

    #[command(flatten)]
    cluster: ClusterOptions,

    /// The cluster to behave like
    #[arg(
        long,
        value_name = "NAME",
        ignore_case = true,
        default_value = "ob4",
        help_heading = "Cluster"
    )]
    model: ModelName,
}

impl Serve {
    pub fn run(&self) -> Result<()> {
        // Check the settings first, so that a mistake is reported before the data loads.
        let settings = self.settings().map_err(UsageError::wrap)?;
        let database = self
            .cluster
            .start_with_model(self.model.into(), self.db.as_deref())?;
        let mut server = Server::new(database.clone(), settings)
            .map_err(|cause| UsageError::wrap(cause.into()))?;
        let mut session = database.session();
        setup::run_scripts(&mut session, &self.scripts)?;
        let limit = format!("SET GLOBAL max_connections = {}", self.max_connections);
        session.query(&limit).map_err(SqlError::from)?;
        drop(session);

        // The first signal asks the server to stop, and a second ends it at once.
        let should_stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register_conditional_shutdown(
                signal,
                INTERRUPTED_STATUS,
                should_stop.clone(),
            )?;
            signal_hook::flag::register(signal, should_stop.clone())?;
        }

        // Each connection takes a file, and many systems start a process with room for only 1,024 or 256.
        #[cfg(unix)]
        rlimit::increase_nofile_limit(u64::MAX)?;

        // With huge pages, each connection's thread would take 1.3 MB and not 0.2. Any failure costs only that.
        #[cfg(target_os = "linux")]
        let _ = nix::sys::prctl::set_thp_disable(true);

        let places = self.listen(&mut server).map_err(UsageError::wrap)?;
        let greeting = format!(
            "shoal is listening on {}, for the user root. Ctrl-C stops it.\n",
            places.join(" and on ")
        );
        terminal::print_exact(&greeting)?;
        io::stdout().flush()?;

        server.run(&should_stop);
        terminal::print_exact(&self.summary(&database)?)?;
        Ok(())
    }

    fn settings(&self) -> Result<Settings> {
        let password = match std::env::var("SHOAL_PASSWORD") {
            Err(std::env::VarError::NotUnicode(_)) => {
                return Err(anyhow!("SHOAL_PASSWORD is not UTF-8 text"));
            }
            found => found.ok().filter(|password| !password.is_empty()),
        };
        if let Some(address) = self.bind {
            ensure!(
                address.is_loopback() || password.is_some(),
                "Other machines could connect to {address}, so set a password in SHOAL_PASSWORD"
            );
        }
        Ok(Settings {
            password,
            certificate: self.tls_cert.clone().zip(self.tls_key.clone()),
            files: self.files.clone(),
            record: self.record.clone(),
            max_connections: self.max_connections,
            max_memory: self
                .max_memory
                .map(|megabytes| megabytes.saturating_mul(1 << 20)),
        })
    }

    /// Starts to listen, and returns the places where.
    fn listen(&self, server: &mut Server) -> Result<Vec<String>> {
        let mut places = Vec::new();
        if self.socket.is_none() || self.port.is_some() || self.bind.is_some() {
            let address = SocketAddr::new(
                self.bind.unwrap_or(Ipv4Addr::LOCALHOST.into()),
                self.port.unwrap_or(DEFAULT_PORT),
            );
            let bound = server.listen_on_port(address);
            places.push(
                bound
                    .with_context(|| format!("Cannot listen on {address}"))?
                    .to_string(),
            );
        }
        if let Some(path) = &self.socket {
            server
                .listen_on_socket(path)
                .with_context(|| format!("Cannot listen on '{}'", path.display()))?;
            places.push(path.display().to_string());
        }
        Ok(places)
    }

    /// Lists the shapes of statement that a better design, or a better query, would help most.
    fn summary(&self, database: &Database) -> Result<String> {
        let mut session = database.session();
        let mut text =
            String::from("\nshoal has stopped, and has rolled back any open transactions.\n");
        let mut has_findings = false;
        for (heading, column, harmless) in SUMMARY_LISTS {
            let runs = "(executions - errors)";
            let counted_runs = "executions, IF(executions = 1, ' run', ' runs')";
            let figure = match harmless {
                0 => format!("CONCAT({column}, ' of ', {counted_runs})"),
                _ => format!(
                    "CONCAT(ROUND({column} / executions, 1), IF(executions = 1, ' in ', ' in each of '), {counted_runs})"
                ),
            };
            let query = format!(
                "SELECT CONCAT('  ', {figure}, ': ', LEFT({SHAPE_TEXT}, {SHAPE_CHARACTERS})) FROM sys.digests
                 WHERE {runs} > 0 AND {column} > {harmless} * executions
                 ORDER BY {column} - {harmless} * executions DESC, digest_text LIMIT {LISTED_SHAPES}"
            );
            let mut lines = Lines::default();
            session.run(&query, &mut lines).map_err(SqlError::from)?;
            if !lines.0.is_empty() {
                has_findings = true;
                text += &format!("\n{heading}:\n{}", lines.0);
            }
        }

        if !has_findings {
            text += "No statement spanned servers or probed several partitions.\n";
        }
        if let Some(path) = &self.record {
            text += &format!(
                "\nFor a better design, give {} to shoal advise.\n",
                path.display()
            );
        }
        Ok(text)
    }
}

/// A sink that keeps a result of one column as lines of text.
#[derive(Default)]
struct Lines(String);

impl Sink for Lines {
    fn start(&mut self, _: &[Column]) -> io::Result<()> {
        Ok(())
    }

    fn rows(&mut self, rows: &Rows) -> io::Result<()> {
        for row in 0..rows.len() {
            let mut line = Vec::new();
            rows.write(row, 0, &mut line);
            self.0 += &terminal::one_line(&String::from_utf8_lossy(&line));
            self.0.push('\n');
        }
        Ok(())
    }
}
