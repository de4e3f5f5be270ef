//! Starts `shoal serve` for a test, on a free port of the loopback address.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use mysql::{Conn, Opts, OptsBuilder};

use super::wire::PATIENCE;
use crate::{output, shoal};

/// A running server, which is killed when this is dropped.
pub struct Served {
    pub port: u16,
    pub child: Child,
    printed: BufReader<ChildStdout>,
}

impl Served {
    pub fn start(arguments: &[&str]) -> Self {
        Self::spawn(shoal().args(["serve", "--port", "0"]).args(arguments))
    }

    /// Runs a whole command line, and waits until the server says which port it listens on.
    pub fn spawn(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut printed = BufReader::new(child.stdout.take().unwrap());
        let mut greeting = String::new();
        printed.read_line(&mut greeting).unwrap();
        let (_, rest) = greeting.split_once("127.0.0.1:").expect(&greeting);
        let digits: String = rest.chars().take_while(char::is_ascii_digit).collect();
        Self {
            port: digits.parse().unwrap(),
            child,
            printed,
        }
    }

    pub fn url(&self, database: &str) -> String {
        format!("mysql://root@127.0.0.1:{}/{database}", self.port)
    }

    /// Returns the options with which the `mysql` crate connects to the database `test`.
    pub fn options(&self) -> OptsBuilder {
        OptsBuilder::from_opts(Opts::from_url(&self.url("test")).unwrap())
            .prefer_socket(false)
            .read_timeout(Some(PATIENCE))
    }

    #[track_caller]
    pub fn connect(&self) -> Conn {
        Conn::new(self.options()).unwrap()
    }

    /// Returns the rows that a script prints when it runs in the database `test`.
    #[track_caller]
    pub fn query(&self, script: &str) -> String {
        output(&["-BN", "--connect", &self.url("test")], script)
    }

    /// Stops the server as Ctrl-C does, and returns the summary that it prints.
    pub fn interrupt(mut self) -> String {
        let id = self.child.id().to_string();
        let sent = Command::new("kill").args(["-INT", &id]).status().unwrap();
        assert!(sent.success());
        let mut summary = String::new();
        self.printed.read_to_string(&mut summary).unwrap();
        assert!(self.child.wait().unwrap().success(), "{summary}");
        summary
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        // Both fail if the server has ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Returns the code of the error that the server has answered with.
#[track_caller]
pub fn code_of<T: std::fmt::Debug>(result: mysql::Result<T>) -> u16 {
    match result {
        Err(mysql::Error::MySqlError(error)) => error.code,
        other => panic!("The server sent no error: {other:?}"),
    }
}

/// Waits until a condition holds, and fails if it never does.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < PATIENCE, "The condition never held.");
        std::thread::sleep(Duration::from_millis(10));
    }
}
