//! The record of a whole transaction, and how OceanBase would commit it.
//!
//! Each server leads one log stream, and a transaction's *participants* are the streams that it has
//! written or locked rows in. One participant commits in one phase, and several take two. A duplicate
//! table always takes two, because every copy must have the write before the commit ends.
//!
//! The commit is a model: shoal itself commits by swapping one catalog for another. The servers and
//! the bytes come from the statements' traces.

use std::sync::Arc;

use super::{ServerSet, TaskState, Trace};
use crate::catalog::{PartitionRef, ServerId, Servers};

/// The client of a two-phase commit waits for the prepare round and the pre-commit round.
pub const TWO_PHASE_ROUND_TRIPS: usize = 2;

/// The most statements whose traces one transaction keeps. Its totals count them all.
const MAX_KEPT_STATEMENTS: usize = 100;

pub type TransactionId = u64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TransactionState {
    #[default]
    Active,
    Committed,
    RolledBack,
}

impl TransactionState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Committed => "committed",
            Self::RolledBack => "rolled back",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommitKind {
    ReadOnly,
    OnePhase,
    TwoPhase,
}

impl CommitKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::OnePhase => "one-phase",
            Self::TwoPhase => "two-phase",
        }
    }
}

/// The first write that brought a server, or a duplicate table, into a transaction.
#[derive(Clone, Debug)]
pub struct Participant {
    pub partition: PartitionRef,
    /// The statement's number in its transaction, from 1.
    pub statement: usize,
    /// The statement only locked rows there.
    pub is_lock: bool,
}

#[derive(Clone, Debug, Default)]
pub struct TransactionTrace {
    pub id: TransactionId,
    pub session: u64,
    pub state: TransactionState,
    /// The statements that have read or written a table.
    pub statements: usize,
    /// The traces of the first of those.
    pub traces: Vec<Arc<Trace>>,
    /// The server that the first statement arrived at, and to which the COMMIT goes.
    pub home: Option<ServerId>,
    pub read_servers: ServerSet,
    pub written_servers: ServerSet,
    /// The participants in the order that they joined.
    pub participants: Vec<Participant>,
    pub duplicate_table: Option<Participant>,
    /// The round trips of the statements, without those of the commit.
    pub statement_round_trips: usize,
    pub bytes_remote: usize,
}

/// A row of `sys.transactions`.
#[derive(Clone, Copy, Debug)]
pub struct TransactionSummary {
    pub id: TransactionId,
    pub session: u64,
    pub state: TransactionState,
    pub statements: usize,
    pub read_servers: usize,
    pub written_servers: usize,
    pub commit_kind: CommitKind,
    pub round_trips: usize,
    pub bytes_remote: usize,
}

impl TransactionTrace {
    /// Adds a trace of the latest statement, which the caller has counted.
    pub fn add(&mut self, trace: &Arc<Trace>, servers: &Servers) {
        if self.traces.len() < MAX_KEPT_STATEMENTS {
            self.traces.push(trace.clone());
        }
        self.home.get_or_insert(trace.footprint.server);
        self.read_servers.extend(trace.footprint.read_servers);
        self.statement_round_trips += trace.footprint.round_trips;
        self.bytes_remote += trace.bytes_remote();

        // A statement that failed has left nothing to commit.
        if trace.state != TaskState::Finished {
            return;
        }
        for work in trace.writes.iter().map(|write| &write.work) {
            if !work.is_write() {
                continue;
            }
            let participant = || Participant {
                partition: work.partition.clone(),
                statement: self.statements,
                is_lock: work.timing.is_none(),
            };
            if work.partition.table.duplicate {
                self.duplicate_table.get_or_insert_with(participant);
                for &server in servers.running.iter() {
                    self.written_servers.insert(server);
                }
                continue;
            }
            let leader = work.partition.leader;
            if self
                .participants
                .iter()
                .all(|known| known.partition.leader != leader)
            {
                self.participants.push(participant());
                self.written_servers.insert(leader);
            }
        }
    }

    /// How the transaction commits, or would if it did so now.
    pub fn commit_kind(&self) -> CommitKind {
        match (self.participants.len(), &self.duplicate_table) {
            (0, None) => CommitKind::ReadOnly,
            (1, None) => CommitKind::OnePhase,
            _ => CommitKind::TwoPhase,
        }
    }

    /// The round trips that the client waits for at COMMIT, besides one sync of the log. There is one
    /// more if the server that gets the COMMIT is no participant, and has to pass it on.
    pub fn commit_round_trips(&self) -> usize {
        if self.state != TransactionState::Committed {
            return 0;
        }
        let is_passed_on = self
            .home
            .is_some_and(|home| !self.written_servers.contains(home));
        match self.commit_kind() {
            CommitKind::ReadOnly => 0,
            CommitKind::OnePhase => usize::from(is_passed_on),
            CommitKind::TwoPhase => TWO_PHASE_ROUND_TRIPS + usize::from(is_passed_on),
        }
    }

    pub fn summary(&self) -> TransactionSummary {
        TransactionSummary {
            id: self.id,
            session: self.session,
            state: self.state,
            statements: self.statements,
            read_servers: self.read_servers.count(),
            written_servers: self.written_servers.count(),
            commit_kind: self.commit_kind(),
            round_trips: self.statement_round_trips + self.commit_round_trips(),
            bytes_remote: self.bytes_remote,
        }
    }
}
