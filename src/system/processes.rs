//! The list of open sessions, which SHOW PROCESSLIST shows and KILL acts on.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

use parking_lot::Mutex;

use super::SystemState;
use super::table::{SystemTable, TableRows, number, text};

/// The most bytes of a running statement that the list shows.
const SHOWN_BYTES: usize = 1024;

pub struct Processes {
    open: Mutex<BTreeMap<u64, Arc<Process>>>,
    /// When the database was opened.
    started: Instant,
}

impl Default for Processes {
    fn default() -> Self {
        Self {
            open: Mutex::default(),
            started: Instant::now(),
        }
    }
}

/// What other sessions can see of one, and can do to it.
pub struct Process {
    /// It stops the running statement, and is cleared when the next begins.
    pub cancelled: Arc<AtomicBool>,
    is_killed: AtomicBool,
    /// The session of a server's client has one.
    pub client: OnceLock<Client>,
    activity: Mutex<Activity>,
}

pub struct Client {
    pub host: String,
    /// Closes the client's connection.
    pub disconnect: Box<dyn Fn() + Send + Sync>,
}

struct Activity {
    database: Option<String>,
    /// The start of the running statement. It is empty between statements.
    statement: String,
    /// When the latest statement began.
    since: Instant,
}

impl Processes {
    pub fn add(
        &self,
        id: u64,
        cancelled: Arc<AtomicBool>,
        database: Option<String>,
    ) -> Arc<Process> {
        let process = Arc::new(Process {
            cancelled,
            is_killed: AtomicBool::new(false),
            client: OnceLock::new(),
            activity: Mutex::new(Activity {
                database,
                statement: String::new(),
                since: Instant::now(),
            }),
        });
        self.open.lock().insert(id, process.clone());
        process
    }

    pub fn remove(&self, id: u64) {
        self.open.lock().remove(&id);
    }

    pub fn find(&self, id: u64) -> Option<Arc<Process>> {
        self.open.lock().get(&id).cloned()
    }
}

impl Process {
    pub fn begin_statement(&self, sql: &str, started: Instant) {
        let mut activity = self.activity.lock();
        activity.statement.clear();
        activity.statement += &sql[..sql.floor_char_boundary(SHOWN_BYTES)];
        activity.since = started;
    }

    pub fn end_statement(&self, database: &Option<String>) {
        let mut activity = self.activity.lock();
        activity.statement.clear();
        activity.database.clone_from(database);
    }

    /// Stops the running statement, fails any later one, and closes the client's connection.
    pub fn kill(&self) {
        self.is_killed.store(true, Ordering::SeqCst);
        self.cancelled.store(true, Ordering::SeqCst);
        if let Some(client) = self.client.get() {
            (client.disconnect)();
        }
    }

    pub fn has_client(&self) -> bool {
        self.client.get().is_some()
    }

    pub fn is_killed(&self) -> bool {
        self.is_killed.load(Ordering::SeqCst)
    }
}

pub(super) const PROCESSLIST: SystemTable = SystemTable {
    name: "processlist",
    columns: &[
        number("ID"),
        text("USER"),
        text("HOST"),
        text("DB"),
        text("COMMAND"),
        number("TIME"),
        text("STATE"),
        text("INFO"),
    ],
    fill: fill_processlist,
};

fn fill_processlist(state: &SystemState, rows: &mut TableRows) {
    for (id, process) in state.sessions.open.lock().iter() {
        let activity = process.activity.lock();
        let statement = Some(activity.statement.as_str()).filter(|statement| !statement.is_empty());
        let (command, state) = match statement {
            _ if process.is_killed() => ("Killed", ""),
            Some(_) => ("Query", "executing"),
            None => ("Sleep", ""),
        };
        let host = process
            .client
            .get()
            .map_or("localhost", |client| &client.host);
        let seconds = activity.since.elapsed().as_secs();
        rows.add(&[
            id,
            &"root",
            &host,
            &activity.database,
            &command,
            &seconds,
            &state,
            &statement,
        ]);
    }
}

/// SHOW STATUS reads it.
pub(super) const GLOBAL_STATUS: SystemTable = SystemTable {
    name: "global_status",
    columns: &[text("VARIABLE_NAME"), text("VARIABLE_VALUE")],
    fill: fill_status,
};

/// Every status variable is global, so a session's are the same.
pub(super) const SESSION_STATUS: SystemTable = SystemTable {
    name: "session_status",
    ..GLOBAL_STATUS
};

fn fill_status(state: &SystemState, rows: &mut TableRows) {
    let open = state.sessions.open.lock();
    let running = open
        .values()
        .filter(|process| !process.activity.lock().statement.is_empty());
    let uptime = state.sessions.started.elapsed().as_secs();
    rows.add(&[&"Threads_connected", &open.len().to_string()]);
    rows.add(&[&"Threads_running", &running.count().to_string()]);
    rows.add(&[&"Uptime", &uptime.to_string()]);
}
