//! The trace of a whole transaction, and the reasons for the way that it commits.

use itertools::Itertools;

use super::text::{bulleted, section};
use crate::explain::grid::Grid;
use crate::explain::wording::{bytes, counted, one_line, shortened, time};
use crate::scheduler::{
    CommitKind, Participant, ServerSet, TaskState, Trace, TransactionState, TransactionTrace,
};

const MAX_LISTED_SERVERS: usize = 8;
const MAX_STATEMENT_WIDTH: usize = 56;

/// Returns the output of SHOW TRACE after COMMIT or ROLLBACK.
pub fn transaction(transaction: &TransactionTrace) -> String {
    let summary = transaction.summary();
    let commit = match transaction.state {
        TransactionState::RolledBack => "no commit",
        _ => summary.commit_kind.name(),
    };
    let mut text = format!(
        "Transaction {} {}: {}, {commit}, {}, {} across servers\n",
        summary.id,
        summary.state.name(),
        counted(summary.statements, "statement"),
        counted(summary.round_trips, "round trip"),
        bytes(summary.bytes_remote)
    );
    text += &format!(
        "It read on {} and wrote on {}.\n",
        servers(transaction.read_servers),
        servers(transaction.written_servers)
    );
    text += &section("Statements", &statement_table(transaction));
    text + &commit_section(transaction)
}

fn servers(set: ServerSet) -> String {
    let list = set.iter().join(", ");
    match set.count() {
        0 => "no server".into(),
        1 => format!("server {list}"),
        2..=MAX_LISTED_SERVERS => format!("servers {list}"),
        count => format!("{count} servers"),
    }
}

fn statement_table(transaction: &TransactionTrace) -> String {
    let mut grid = Grid::new(&[
        "QUERY",
        "STATEMENT",
        "SERVER",
        "PLAN",
        "PARTITIONS",
        "WROTE ON",
        "TRIPS",
        "REMOTE",
        "TIME",
    ]);
    for trace in &transaction.traces {
        let footprint = &trace.footprint;
        let sql = one_line(&trace.sql.split_whitespace().join(" "));
        grid.push(vec![
            trace.id.to_string(),
            shortened(&sql, MAX_STATEMENT_WIDTH),
            footprint.server.to_string(),
            footprint.plan_type.name().into(),
            footprint.partition_count.to_string(),
            written_servers(trace),
            footprint.round_trips.to_string(),
            bytes(trace.bytes_remote()),
            time(trace.elapsed_us),
        ]);
    }

    let mut text = grid.render();
    let listed = transaction.traces.len();
    if transaction.statements > listed {
        text += &format!(
            "These are the first {listed}. The latest are in sys.queries, \
             with transaction_id = {}.\n",
            transaction.id
        );
    }
    text
}

fn written_servers(trace: &Trace) -> String {
    if trace.state != TaskState::Finished {
        return trace.state.name().into();
    }
    let written = trace.writes.iter().filter(|write| write.work.is_write());
    let leaders = written.map(|write| write.work.partition.leader);
    leaders.sorted().dedup().join(",")
}

/// Says how a transaction commits, or would, and what has brought each server into it.
pub(super) fn commit_section(transaction: &TransactionTrace) -> String {
    let kind = transaction.commit_kind();
    let verdict = match (kind, transaction.state) {
        (CommitKind::ReadOnly, _) => "it wrote nothing, so its commit involves no server".into(),
        (_, TransactionState::Active) => {
            format!("if it committed now, that would be {}", kind.name())
        }
        (_, TransactionState::RolledBack) => format!("its commit would have been {}", kind.name()),
        (_, TransactionState::Committed) => format!(
            "{}: the client waits for one sync of the log and {}",
            kind.name(),
            counted(transaction.commit_round_trips(), "round trip")
        ),
    };

    let mut sentences = vec![verdict];
    for (position, participant) in transaction.participants.iter().enumerate() {
        let server = participant.partition.leader;
        let role = match position {
            0 if kind == CommitKind::OnePhase => format!("server {server} is the only participant"),
            0 => format!("server {server} is the first participant"),
            1 => format!("server {server} is the second, which makes it two-phase"),
            _ => format!("server {server} takes part too"),
        };
        sentences.push(format!("{role}: {}", deed(participant, transaction)));
    }
    if let Some(participant) = &transaction.duplicate_table {
        sentences.push(format!(
            "every server takes part, which makes it two-phase: {}",
            deed(participant, transaction)
        ));
    }
    section("Commit (modelled)", &bulleted(&sentences))
}

/// Says what a statement did to a partition, as in "statement 2 wrote partition p1 of table t".
fn deed(participant: &Participant, transaction: &TransactionTrace) -> String {
    let partition = &participant.partition;
    let table = &partition.table.name;
    let mut object = match &partition.global_index {
        Some(index) => format!("global index {} of table {table}", index.name),
        None if partition.table.duplicate => format!("duplicate table {table}"),
        None => format!("table {table}"),
    };
    let scheme = &partition.schema().scheme;
    if scheme.first_level.is_some() {
        object = format!("partition {} of {object}", scheme.names[partition.number]);
    }

    let subject = match transaction.statements {
        1 => "the statement".into(),
        _ => format!("statement {}", participant.statement),
    };
    let verb = if participant.is_lock {
        "locked rows in"
    } else {
        "wrote"
    };
    format!("{subject} {verb} {object}")
}
