//! Reads an export of OceanBase's `GV$OB_SQL_AUDIT`, which has a row for each request.
//!
//! The rows are sorted by time, and then followed as a log's entries are. A transaction's id tells where
//! it starts and ends even if the export lacks BEGIN and COMMIT, and holds it together when a proxy has
//! sent its statements to several servers, in a session on each.

use std::hash::BuildHasher;
use std::io::{self, BufRead};

use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::action::{Action, Ending};
use super::collector::Collector;
use super::connection::{Connection, Entry, Source};
use super::export::{self, Header, Row};
use super::external_sort::{Record, Sorter};
use super::notes::Remark;
use super::prepared::fill_markers;
use super::recorder::{MAX_CONNECTIONS, Recorder, decode, statements_of};
use super::tokens::{split_list, text_of, tokens};
use crate::error::{Error, Result, error};

/// Rows beyond this much memory are sorted in temporary files.
const MAX_SORT_BYTES: usize = 24 << 20;

/// The REQUEST_TYPEs of the server's own SQL, of preparing a statement, and of moving its data in pieces.
const IDLE_REQUEST_TYPES: [&[u8]; 6] = [b"1", b"5", b"7", b"8", b"9", b"10"];

/// The RET_CODEs of success, and of reaching the end of the rows.
const SUCCESS_CODES: [&[u8]; 2] = [b"0", b"-4008"];

/// No number in the view has more digits.
const MAX_DIGITS: usize = 20;

/// The positions of the columns that the export has.
struct Columns {
    sql: Option<usize>,
    parameters: Option<usize>,
    session: Option<usize>,
    transaction: Option<usize>,
    time: Option<usize>,
    database: Option<usize>,
    is_inner: Option<usize>,
    is_rpc: Option<usize>,
    request_type: Option<usize>,
    return_code: Option<usize>,
}

/// A request from a client. The ids are hashes of the cells, and 0 stands for none.
struct Request {
    line: usize,
    session: u64,
    transaction: u64,
    has_failed: bool,
    database: Vec<u8>,
    sql: Vec<u8>,
}

pub fn read(input: &mut dyn BufRead, header: &Header, mut collector: Collector) -> Result<()> {
    header.require(&["QUERY_SQL"], &collector.name)?;
    let columns = Columns::find(header);

    let mut sorter = Sorter::new(MAX_SORT_BYTES);
    export::for_each_row(input, header, &mut collector, |row, _| {
        let Some(request) = columns.request(row) else {
            return Ok(());
        };
        let record = request.into_record(columns.sort_key(row));
        sorter.push(record).map_err(cannot_sort)
    })?;

    // Say what the missing columns hide.
    let name = collector.name.clone();
    let shows_order = columns.session.is_some() && columns.time.is_some();
    let shows_transactions = shows_order || columns.transaction.is_some();
    if !shows_transactions {
        collector.note(format!(
            "{name} has neither TX_ID nor both SID and REQUEST_TIME, so each statement counts as a \
             transaction."
        ));
    } else if columns.time.is_none() {
        collector.note(format!(
            "{name} lacks REQUEST_TIME, so a transaction's statements are taken in the file's order."
        ));
    }

    let mut audit = Audit {
        recorder: Recorder::new(collector, Source::Export),
        shows_order,
        owners: HashMap::default(),
        open: HashMap::default(),
    };
    let sorted = sorter.finish(|record| audit.follow(&Request::from_record(record)));
    sorted.map_err(cannot_sort)?;
    audit.finish();
    Ok(())
}

fn cannot_sort(cause: io::Error) -> Error {
    error!(
        FileWrite,
        "Cannot sort an audit's rows in a temporary file: {cause}"
    )
}

impl Columns {
    fn find(header: &Header) -> Self {
        Self {
            sql: header.find("QUERY_SQL"),
            parameters: header.find("PARAMS_VALUE"),
            session: header.find("SID"),
            transaction: header.find("TX_ID").or(header.find("TRANSACTION_HASH")),
            time: header.find("REQUEST_TIME"),
            database: header.find("DB_NAME"),
            is_inner: header.find("IS_INNER_SQL"),
            is_rpc: header.find("IS_EXECUTOR_RPC"),
            request_type: header.find("REQUEST_TYPE"),
            return_code: header.find("RET_CODE"),
        }
    }

    /// Returns the row's request, unless it is the server's own or runs no statement.
    fn request(&self, row: &Row) -> Option<Request> {
        let is_set = |column| {
            let cell = row.bytes(column).unwrap_or_default();
            cell == b"1" || cell.eq_ignore_ascii_case(b"true")
        };
        let request_type = row.bytes(self.request_type).unwrap_or_default();
        if is_set(self.is_inner)
            || is_set(self.is_rpc)
            || IDLE_REQUEST_TYPES.contains(&request_type)
        {
            return None;
        }

        let sql = row.bytes(self.sql)?;
        let filled = row
            .bytes(self.parameters)
            .and_then(|list| with_parameters(sql, list));
        let id = |column| match row.bytes(column) {
            None | Some(b"0") => 0,
            Some(cell) => FixedState::default().hash_one(cell),
        };
        let return_code = row.bytes(self.return_code);
        Some(Request {
            line: row.line,
            session: id(self.session),
            transaction: id(self.transaction),
            has_failed: return_code.is_some_and(|code| !SUCCESS_CODES.contains(&code)),
            database: row.bytes(self.database).unwrap_or_default().to_vec(),
            sql: filled.map_or_else(|| sql.to_vec(), String::into_bytes),
        })
    }

    /// Returns bytes by which the rows are in the order in which to follow them.
    fn sort_key(&self, row: &Row) -> Vec<u8> {
        // If the sessions cannot be followed through time, each transaction's rows are put together.
        let mut key = Vec::new();
        if self.session.is_none() || self.time.is_none() {
            push_sortable(&mut key, row.bytes(self.transaction));
        }
        push_sortable(&mut key, row.bytes(self.time));
        key
    }
}

/// Appends a cell so that numbers sort by their values, and times such as `2025-03-01 09:00` by theirs.
fn push_sortable(key: &mut Vec<u8>, cell: Option<&[u8]>) {
    let cell = cell.unwrap_or_default();
    if cell.iter().all(u8::is_ascii_digit) {
        key.resize(key.len() + MAX_DIGITS.saturating_sub(cell.len()), b'0');
    }
    key.extend_from_slice(cell);
    key.push(0);
}

/// Fills a prepared statement's markers from PARAMS_VALUE, which is a list of literals.
fn with_parameters(sql: &[u8], list: &[u8]) -> Option<String> {
    if !sql.contains(&b'?') {
        return None;
    }
    let list = decode(list);
    if tokens(&list).any(|token| token.unterminated) {
        return None;
    }
    let items = split_list(tokens(&list));
    let values: Vec<&str> = items.iter().map(|item| text_of(&list, item)).collect();
    fill_markers(&decode(sql), &values)
}

impl Request {
    /// The line comes first after the key, so that it breaks ties.
    fn into_record(self, key: Vec<u8>) -> Record<4> {
        let numbers = [
            self.line as u64,
            self.session,
            self.transaction,
            self.has_failed.into(),
        ];
        let numbers = numbers.map(u64::to_be_bytes).concat();
        [key, numbers, self.database, self.sql]
    }

    fn from_record([_, numbers, database, sql]: Record<4>) -> Self {
        let number = |position: usize| u64::from_be_bytes(numbers.as_chunks().0[position]);
        Self {
            line: number(0) as usize,
            session: number(1),
            transaction: number(2),
            has_failed: number(3) != 0,
            database,
            sql,
        }
    }
}

struct Audit<'a> {
    recorder: Recorder<'a>,
    /// Whether each session's requests can be followed in order. If not, all are taken as one session's.
    shows_order: bool,
    /// The session in which each open transaction began.
    owners: HashMap<u64, u64>,
    /// The latest transaction of each session in `owners`.
    open: HashMap<u64, u64>,
}

impl Audit<'_> {
    fn follow(&mut self, request: &Request) {
        let own_session = if self.shows_order { request.session } else { 0 };
        let owner = self.owners.get(&request.transaction);
        let session = owner.copied().unwrap_or(own_session);
        let mut open = self.open.get(&session).copied();

        let line = request.line;
        let run = |connection: &mut Connection, collector: &mut Collector| {
            connection.use_database(&String::from_utf8_lossy(&request.database));
            for sql in statements_of(&request.sql) {
                let action = connection.action_of(&sql);

                // A statement that is out of order says nothing of those after it.
                let needs_order = match action {
                    Action::End { ending, .. } => {
                        ending == Ending::Commit || open != Some(request.transaction)
                    }
                    _ => matches!(action, Action::Begin | Action::Set),
                };
                if needs_order && !self.shows_order {
                    continue;
                }
                if request.has_failed && action == Action::Rows {
                    collector.remark(Remark::Failed, line);
                    continue;
                }

                // A statement outside the open transaction shows that the transaction has ended.
                let is_work = matches!(action, Action::Rows | Action::Execute);
                if is_work && open != Some(request.transaction) {
                    if open.take().is_some() {
                        connection.commit_implicitly(collector);
                    }
                    if request.transaction != 0 {
                        connection.join_transaction(collector);
                        open = Some(request.transaction);
                    }
                }
                if matches!(action, Action::Begin | Action::End { .. }) {
                    open = None;
                }

                connection.run(Entry::unweighted(&sql, line), action, collector);
                if !self.shows_order && open.is_none() {
                    connection.commit_implicitly(collector);
                }
            }
        };
        self.recorder.with_connection(session, line, run);
        self.set_open(session, open);
    }

    /// An autocommitted write has an id and no COMMIT, so a transaction that seems open gets no note.
    fn finish(mut self) {
        let open = self.open;
        self.recorder
            .commit_where(|session| open.contains_key(&session));
        self.recorder.finish();
    }

    fn set_open(&mut self, session: u64, transaction: Option<u64>) {
        if let Some(previous) = self.open.remove(&session) {
            self.owners.remove(&previous);
        }
        let Some(transaction) = transaction else {
            return;
        };

        // No row says that a session has closed, so forget those that the recorder has.
        if self.open.len() >= 2 * MAX_CONNECTIONS {
            self.open
                .retain(|&session, _| self.recorder.is_open(session));
            self.owners
                .retain(|_, session| self.open.contains_key(session));
        }
        self.open.insert(session, transaction);
        self.owners.insert(transaction, session);
    }
}
