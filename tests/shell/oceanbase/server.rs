//! Starts a throwaway OceanBase for a test. It is seekdb, the single-node build, and it listens
//! only on a socket.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::{Scratch, output};

/// The engine lives as long as this Python program, which waits for its standard input to close. So
/// the engine ends with the tests, however they end.
const HOLDER: &str = "import pylibseekdb, sys; held = pylibseekdb.open(db_dir=sys.argv[1]); print('ready', flush=True); sys.stdin.read()";

pub struct Server {
    holder: Child,
    home: Scratch,
}

impl Server {
    pub fn start() -> Self {
        let python =
            std::env::var_os("SEEKDB_PYTHON").expect("`make test-oceanbase` runs these tests");
        let home = Scratch::new();
        let mut command = Command::new(python);
        command
            .args(["-c", HOLDER, &home.path("")])
            .env("TELEMETRY_ENABLED", "false");
        let mut holder = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(holder.stdout.as_mut().unwrap()).lines();
        let is_ready = lines.any(|line| line.unwrap() == "ready");
        let server = Self { holder, home };
        assert!(is_ready, "OceanBase did not start");
        server
    }

    pub fn url(&self, database: &str) -> String {
        self.url_as("root", database)
    }

    pub fn url_as(&self, user: &str, database: &str) -> String {
        format!(
            "mysql://{user}@localhost/{database}?socket={}",
            self.home.path("run/sql.sock")
        )
    }

    /// Returns the rows that a script prints when it runs on the server.
    #[track_caller]
    pub fn query(&self, database: &str, script: &str) -> String {
        output(&["-BN", "--connect", &self.url(database)], script)
    }

    /// Stops the engine as a crash would.
    pub fn kill(&self) {
        let file = self.home.path("run/seekdb.pid");
        if let Ok(pid) = std::fs::read_to_string(&file) {
            std::fs::remove_file(file).unwrap();
            Command::new("sh")
                .args(["-c", "kill -KILL \"$0\"", pid.trim()])
                .status()
                .unwrap();
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        self.holder.kill().ok();
        self.holder.wait().ok();
    }
}
