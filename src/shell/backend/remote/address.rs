//! Parses a server's URL, finds the password, and logs in.

use std::fmt;
use std::io::{self, IsTerminal};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mysql::{Conn, DriverError, Error, OptsBuilder, SslOpts};

use super::error::describe;
use super::parameters::{UrlParameters, percent_decode};
use crate::shell::backend::SqlError;
use crate::shell::terminal::one_line;

/// The environment variables that may hold the password. The first that is set wins.
const PASSWORD_VARIABLES: [&str; 2] = ["SHOAL_PASSWORD", "MYSQL_PWD"];
const DEFAULT_USER: &str = "root";
const DEFAULT_PORT: u16 = 3306;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How soon TCP probes a silent server, so that a machine that has gone is not waited on for ever.
const KEEPALIVE_MS: u32 = 30_000;
/// The protocol's limit on a packet. By default the driver would use the server's
/// `max_allowed_packet`, which OceanBase's own rows can exceed.
const MAX_PACKET_BYTES: usize = 1 << 30;
/// MySQL's error code for a refused login.
const ACCESS_DENIED: u16 = 1045;

/// Everything that is needed to open connections to one server.
#[derive(Clone)]
pub struct Address {
    user: String,
    host: String,
    port: u16,
    /// The path of a Unix socket, which is used instead of the host and port.
    socket: Option<String>,
    pub database: Option<String>,
    /// This is `None` if the connection is not encrypted.
    tls: Option<SslOpts>,
    /// The user is asked for this at most once. Clones share it, so that the connections that
    /// complete names and cancel statements can log in too.
    password: Arc<OnceLock<String>>,
}

impl Address {
    /// Parses `mysql://user@host:port/database?name=value`.
    ///
    /// The user may be OceanBase's `user@tenant#cluster`, which no general parser of URLs allows.
    /// No error quotes the URL, in case it holds a password.
    pub fn parse(url: &str) -> Result<Self> {
        // Cut the URL into its parts. The user ends at the last `@`, since it may contain one.
        let rest = url
            .strip_prefix("mysql://")
            .context("A server's URL has the form mysql://user@host:port/database")?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (user, rest) = rest.rsplit_once('@').unwrap_or((DEFAULT_USER, rest));
        ensure!(
            !user.contains(':'),
            "The URL must not contain a password, since other users can see it in the process list; \
             set SHOAL_PASSWORD, or type the password when asked"
        );
        let (endpoint, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = split_host_and_port(endpoint)?;

        // A socket can stand in for the host.
        let parameters = UrlParameters::parse(query)?;
        ensure!(
            !host.is_empty() || parameters.socket.is_some(),
            "The URL names no host"
        );

        let user = percent_decode(user)?;
        let database = percent_decode(database)?;
        Ok(Self {
            user,
            host: host.into(),
            port,
            database: (!database.is_empty()).then_some(database),
            tls: parameters.tls_options(host)?,
            socket: parameters.socket,
            password: Arc::new(password_from_environment()),
        })
    }

    /// Logs in. If the server refuses and no password is known, this asks for one and tries again.
    pub(super) fn connect(&self) -> Result<Conn, SqlError> {
        let mut refusal = match self.log_in() {
            Err(error) if error.code == ACCESS_DENIED && self.password.get().is_none() => error,
            outcome => return outcome,
        };
        let Some(password) = self.ask_for_password() else {
            refusal.message += "; set SHOAL_PASSWORD";
            return Err(refusal);
        };
        self.password.get_or_init(|| password);
        self.log_in()
    }

    /// Returns `None` if there is no terminal to ask on, or if reading from it fails.
    fn ask_for_password(&self) -> Option<String> {
        if !io::stderr().is_terminal() {
            return None;
        }
        let question = format!("Password for {}: ", one_line(&self.user));
        rpassword::prompt_password(question).ok()
    }

    /// Makes one attempt to connect and log in.
    fn log_in(&self) -> Result<Conn, SqlError> {
        // The driver's own timeout does not cover a port that accepts and then says nothing, so the
        // driver runs on a thread that can be abandoned.
        let options = self.driver_options();
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(Conn::new(options)).ok());
        let outcome = match receiver.recv_timeout(CONNECT_TIMEOUT) {
            Ok(outcome) => outcome,
            Err(_) => Err(DriverError::Timeout.into()),
        };

        outcome.map_err(|error| match error {
            Error::MySqlError(error) => error.into(),
            error => SqlError::cannot_connect(&self.endpoint(), &describe(&error)),
        })
    }

    fn driver_options(&self) -> OptsBuilder {
        OptsBuilder::new()
            .user(Some(&self.user))
            .pass(self.password.get())
            .ip_or_hostname(Some(&self.host))
            .tcp_port(self.port)
            .socket(self.socket.as_ref())
            .db_name(self.database.as_ref())
            .ssl_opts(self.tls.clone())
            // Otherwise a server on a loopback port could redirect the driver to any socket it
            // names.
            .prefer_socket(false)
            .tcp_keepalive_time_ms(Some(KEEPALIVE_MS))
            .max_allowed_packet(Some(MAX_PACKET_BYTES))
    }

    /// Returns the socket's path, or else `host:port`.
    fn endpoint(&self) -> String {
        match &self.socket {
            Some(path) => path.clone(),
            None => format!("{}:{}", self.host, self.port),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let encryption = if self.tls.is_some() { ", with TLS" } else { "" };
        write!(f, "{} as {}{encryption}", self.endpoint(), self.user)
    }
}

fn split_host_and_port(endpoint: &str) -> Result<(&str, u16)> {
    // The colons of an IPv6 address, as in `[::1]`, do not introduce a port.
    if endpoint.ends_with(']') {
        return Ok((endpoint, DEFAULT_PORT));
    }
    let Some((host, port)) = endpoint.rsplit_once(':') else {
        return Ok((endpoint, DEFAULT_PORT));
    };
    let Ok(port) = port.parse() else {
        bail!("The port in the URL must be a number from 0 to 65535");
    };
    Ok((host, port))
}

/// Returns a cell that holds the password if the environment gives one, and is empty otherwise.
fn password_from_environment() -> OnceLock<String> {
    for name in PASSWORD_VARIABLES {
        if let Ok(password) = std::env::var(name) {
            return OnceLock::from(password);
        }
    }
    OnceLock::new()
}
