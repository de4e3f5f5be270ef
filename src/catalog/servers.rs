//! The cluster's servers as planning knows them: how many there are, which are running, and which
//! takes over a partition from a stopped one.

use std::sync::Arc;

use crate::error::{Result, bail};

/// A server's number, from 0.
pub type ServerId = usize;

/// Which cluster a session's statements behave as if they were on. No answer depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Model {
    /// The layered execution model, in which every statement starts on the first server.
    #[default]
    Layered,
    /// OceanBase 4 behind its proxy, which sends a statement to the leader of its rows.
    Ob4,
}

impl Model {
    /// Returns the model's name, as the variable `shoal_model` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Layered => "layered",
            Self::Ob4 => "ob4",
        }
    }
}

/// The state of the cluster's servers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Servers {
    /// The number of servers, running or stopped.
    pub count: usize,
    /// The servers that are not stopped, in rising order. There is always at least one.
    pub running: Arc<[ServerId]>,
    /// The server that a statement was routed to, in the copy that it is planned with.
    chosen_root: Option<ServerId>,
}

impl Servers {
    /// Describes `count` servers that are all running.
    pub fn new(count: usize) -> Self {
        Self::with_running(count, (0..count).collect())
    }

    pub fn with_running(count: usize, running: Arc<[ServerId]>) -> Self {
        Self {
            count,
            running,
            chosen_root: None,
        }
    }

    /// Returns a copy for a statement whose root job runs on `server`.
    pub fn rooted_at(&self, server: ServerId) -> Self {
        Self {
            chosen_root: Some(server),
            ..self.clone()
        }
    }

    /// Returns the server on which the root job runs.
    pub fn root(&self) -> ServerId {
        self.chosen_root.unwrap_or(self.running[0])
    }

    pub fn is_running(&self, server: ServerId) -> bool {
        self.running.binary_search(&server).is_ok()
    }

    /// Returns the server that leads a partition whose home server is `home`, modulo `count`.
    ///
    /// A stopped server's partitions are spread over the running servers by their numbers alone.
    /// So partitions of two tables that have the same number and home stay together, and all of
    /// them return when the server starts again.
    pub fn leader(&self, home: ServerId, partition: usize) -> ServerId {
        let home = home % self.count;
        if self.is_running(home) {
            return home;
        }
        let substitute = (home + partition / self.count) % self.running.len();
        self.running[substitute]
    }

    /// Fails unless the cluster has a server with this number.
    pub fn check_exists(&self, server: ServerId) -> Result<()> {
        if server >= self.count {
            let last = self.count - 1;
            bail!(
                WrongArguments,
                "There is no server {server}: they are numbered from 0 to {last}"
            );
        }
        Ok(())
    }

    /// Starts or stops a server. Stopping the last one that runs is an error.
    pub fn set_running(&mut self, server: ServerId, running: bool) -> Result<()> {
        self.check_exists(server)?;
        let mut servers = self.running.to_vec();
        servers.retain(|&other| other != server);
        if running {
            servers.push(server);
            servers.sort_unstable();
        }
        if servers.is_empty() {
            bail!(
                WrongArguments,
                "Server {server} is the last one running, and cannot be stopped"
            );
        }
        self.running = servers.into();
        Ok(())
    }
}
