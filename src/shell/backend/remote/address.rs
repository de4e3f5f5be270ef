//! A server's URL, its password, and the way to connect to it.

use std::fmt;
use std::io::{self, IsTerminal};
use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use mysql::{ClientIdentity, Conn, DriverError, Error, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;

use super::reason;
use crate::shell::backend::SqlError;
use crate::shell::terminal::one_line;

const PASSWORD_VARIABLES: [&str; 2] = ["SHOAL_PASSWORD", "MYSQL_PWD"];
const DEFAULT_PORT: u16 = 3306;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// How soon a silent peer is probed, so that a machine that has gone is not waited on for ever.
const KEEPALIVE_MS: u32 = 30_000;
/// The protocol's limit. The driver would take the server's, which OceanBase's own rows can exceed.
const LARGEST_PACKET: usize = 1 << 30;
const ACCESS_DENIED: u16 = 1045;

#[derive(Clone)]
pub struct Address {
    user: String,
    host: String,
    port: u16,
    socket: Option<String>,
    pub database: Option<String>,
    tls: Option<SslOpts>,
    /// Asked for once, and shared with the connections that complete names and cancel statements.
    password: Arc<OnceLock<String>>,
}

impl Address {
    /// Reads `mysql://user@host:port/database?name=value`. The user may be OceanBase's `user@tenant#cluster`,
    /// which no general parser of URLs allows. No error quotes the URL, in case it holds a password.
    pub fn parse(url: &str) -> Result<Self> {
        let rest = url
            .strip_prefix("mysql://")
            .context("A server's URL is mysql://user@host:port/database")?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (user, rest) = rest.rsplit_once('@').unwrap_or(("root", rest));
        ensure!(
            !user.contains(':'),
            "A password in a URL shows in the list of processes; set SHOAL_PASSWORD, or type it when asked"
        );
        let (place, database) = rest.split_once('/').unwrap_or((rest, ""));
        let (host, port) = match place.rsplit_once(':').filter(|_| !place.ends_with(']')) {
            Some((host, port)) => (
                host,
                port.parse()
                    .ok()
                    .context("The URL's port is not a number to 65535")?,
            ),
            None => (place, DEFAULT_PORT),
        };
        let parameters = Parameters::parse(query)?;
        ensure!(
            !host.is_empty() || parameters.socket.is_some(),
            "The URL names no host"
        );
        let password = PASSWORD_VARIABLES
            .into_iter()
            .find_map(|name| std::env::var(name).ok());
        Ok(Self {
            user: decode(user)?,
            host: host.into(),
            port,
            database: Some(decode(database)?).filter(|name| !name.is_empty()),
            tls: parameters.tls(host)?,
            socket: parameters.socket,
            password: Arc::new(password.map_or_else(OnceLock::new, OnceLock::from)),
        })
    }

    /// Connects, and asks for a password on the terminal if the server wants one.
    pub(super) fn connect(&self) -> Result<Conn, SqlError> {
        match self.attempt() {
            Err(error) if error.code == ACCESS_DENIED && self.password.get().is_none() => {
                let question = format!("Password for {}: ", one_line(&self.user));
                let answer = io::stderr()
                    .is_terminal()
                    .then(|| rpassword::prompt_password(question));
                let Some(Ok(password)) = answer else {
                    return Err(SqlError {
                        message: error.message + "; set SHOAL_PASSWORD",
                        ..error
                    });
                };
                self.password.get_or_init(|| password);
                self.attempt()
            }
            outcome => outcome,
        }
    }

    fn attempt(&self) -> Result<Conn, SqlError> {
        let options = OptsBuilder::new()
            .user(Some(&self.user))
            .pass(self.password.get())
            .ip_or_hostname(Some(&self.host))
            .tcp_port(self.port)
            .socket(self.socket.as_ref())
            .db_name(self.database.as_ref())
            .ssl_opts(self.tls.clone())
            // Otherwise a server on a loopback port could send us on to any socket that it names.
            .prefer_socket(false)
            .tcp_keepalive_time_ms(Some(KEEPALIVE_MS))
            .max_allowed_packet(Some(LARGEST_PACKET));
        // The driver's own time limit does not cover a port that accepts and then says nothing.
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || sender.send(Conn::new(options)).ok());
        let outcome = receiver.recv_timeout(CONNECT_TIMEOUT);
        outcome
            .unwrap_or_else(|_| Err(DriverError::Timeout.into()))
            .map_err(|error| match error {
                Error::MySqlError(error) => error.into(),
                error => SqlError::cannot_connect(&self.place(), &reason(&error)),
            })
    }

    fn place(&self) -> String {
        self.socket
            .clone()
            .unwrap_or_else(|| format!("{}:{}", self.host, self.port))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} as {}{}",
            self.place(),
            self.user,
            if self.tls.is_some() { ", with TLS" } else { "" }
        )
    }
}

/// What follows a URL's `?`, under the names of the `mysql` client's options.
#[derive(Default)]
struct Parameters {
    socket: Option<String>,
    mode: Option<String>,
    authority: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl Parameters {
    fn parse(query: &str) -> Result<Self> {
        let mut found = Self::default();
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=') {
                Some(("socket", path)) => found.socket = Some(decode(path)?),
                Some(("ssl-mode", mode)) => found.mode = Some(mode.to_lowercase()),
                Some(("ssl-ca", path)) => found.authority = Some(existing_file(path)?),
                Some(("ssl-cert", path)) => found.certificate = Some(existing_file(path)?),
                Some(("ssl-key", path)) => found.key = Some(existing_file(path)?),
                _ => bail!("A URL's parameters are socket, ssl-mode, ssl-ca, ssl-cert and ssl-key"),
            }
        }
        Ok(found)
    }

    /// Whatever leaves this machine is encrypted, to a server whose name is checked, unless the URL says not.
    fn tls(&self, host: &str) -> Result<Option<SslOpts>> {
        let identity = match (self.certificate.clone(), self.key.clone()) {
            (Some(certificate), Some(key)) => Some(ClientIdentity::new(certificate, key)),
            (None, None) => None,
            _ => bail!("ssl-cert and ssl-key go together"),
        };
        let has_files = identity.is_some() || self.authority.is_some();
        let is_near = self.socket.is_some()
            || host == "localhost"
            || host
                .trim_matches(['[', ']'])
                .parse()
                .is_ok_and(|ip: IpAddr| ip.is_loopback());
        let default = if is_near && !has_files {
            "disabled"
        } else {
            "verify_identity"
        };
        let options = SslOpts::default()
            .with_root_cert_path(self.authority.clone())
            .with_client_identity(identity);
        Ok(Some(match self.mode.as_deref().unwrap_or(default) {
            "disabled" => return Ok(None),
            _ if self.socket.is_some() => bail!("TLS is for TCP, and this URL names a socket"),
            // As in the `mysql` client, an authority that is named is used.
            "required" if self.authority.is_none() => {
                options.with_danger_accept_invalid_certs(true)
            }
            "required" | "verify_ca" => options.with_danger_skip_domain_validation(true),
            "verify_identity" => options,
            _ => bail!("ssl-mode is one of disabled, required, verify_ca and verify_identity"),
        }))
    }
}

fn decode(text: &str) -> Result<String> {
    Ok(percent_decode_str(text)
        .decode_utf8()
        .context("The URL is not UTF-8 text")?
        .into_owned())
}

fn existing_file(text: &str) -> Result<PathBuf> {
    let path = PathBuf::from(decode(text)?);
    ensure!(
        path.is_file(),
        "Cannot open '{}': there is no such file",
        path.display()
    );
    Ok(path)
}
