//! Follows the interleaved connections of a log, within a fixed amount of memory.

use std::borrow::Cow;

use foldhash::HashMap;
use memchr::memchr;

use super::action::{Action, Ending};
use super::collector::Collector;
use super::connection::{Autocommit, Connection, Source};
use super::notes::Remark;
use super::tokens::VERSION_COMMENTS;
use crate::scanner::{LexemeKind, Scanner};
use crate::script::Script;

/// Beyond this many connections, those that have been idle longest are taken as closed.
pub const MAX_CONNECTIONS: usize = 50_000;

/// The open transactions and the settings of all the connections may take this much memory.
pub const MAX_OPEN_BYTES: usize = 32 << 20;

pub struct Recorder<'a> {
    pub collector: Collector<'a>,
    source: Source,
    connections: HashMap<u64, Tracked>,
    /// The sum of the connections' bytes.
    bytes: usize,
    /// How many times a connection has been used.
    clock: u64,
}

struct Tracked {
    connection: Connection,
    last_use: u64,
    last_line: usize,
}

impl<'a> Recorder<'a> {
    pub fn new(collector: Collector<'a>, source: Source) -> Self {
        Self {
            collector,
            source,
            connections: HashMap::default(),
            bytes: 0,
            clock: 0,
        }
    }

    /// Does something with a connection, which may have been opened before the file starts.
    pub fn with_connection(
        &mut self,
        id: u64,
        line: usize,
        act: impl FnOnce(&mut Connection, &mut Collector),
    ) {
        let tracked = self.connections.entry(id).or_insert_with(|| Tracked {
            connection: Connection::new(self.source, Autocommit::Unknown),
            last_use: 0,
            last_line: 0,
        });
        self.clock += 1;
        tracked.last_use = self.clock;
        tracked.last_line = line;

        self.bytes -= tracked.connection.bytes();
        act(&mut tracked.connection, &mut self.collector);
        self.bytes += tracked.connection.bytes();

        if self.bytes > MAX_OPEN_BYTES || self.connections.len() > MAX_CONNECTIONS {
            self.make_room();
        }
    }

    /// Starts a connection afresh. Its open transaction, if any, is rolled back.
    pub fn connect(&mut self, id: u64, line: usize, database: &str) {
        let source = self.source;
        self.with_connection(id, line, |connection, collector| {
            connection.settle(Ending::Rollback, collector);
            *connection = Connection::new(source, Autocommit::SeemsOn);
            connection.use_database(database);
        });
    }

    /// Starts a connection afresh, in the database that it is in.
    pub fn reset(&mut self, id: u64, line: usize) {
        let tracked = self.connections.get(&id);
        let database = tracked.and_then(|tracked| tracked.connection.database().cloned());
        self.connect(id, line, database.as_deref().unwrap_or(""));
    }

    /// Closes a connection. Its open transaction, if any, is rolled back.
    pub fn quit(&mut self, id: u64) {
        if let Some(mut connection) = self.remove(id) {
            connection.settle(Ending::Rollback, &mut self.collector);
        }
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.connections.contains_key(&id)
    }

    /// Commits the open transactions of the connections whose ids pass a test.
    pub fn commit_where(&mut self, test: impl Fn(u64) -> bool) {
        for id in self.idlest_first() {
            if test(id) {
                let line = self.connections[&id].last_line;
                self.with_connection(id, line, Connection::commit_implicitly);
            }
        }
    }

    fn remove(&mut self, id: u64) -> Option<Connection> {
        let connection = self.connections.remove(&id)?.connection;
        self.bytes -= connection.bytes();
        Some(connection)
    }

    /// Frees half of whichever limit has been reached.
    fn make_room(&mut self) {
        let idlest_first = self.idlest_first();
        let is_short_of_bytes = self.bytes > MAX_OPEN_BYTES;
        let wanted_bytes = if is_short_of_bytes {
            MAX_OPEN_BYTES / 2
        } else {
            MAX_OPEN_BYTES
        };
        let wanted_connections = if is_short_of_bytes {
            MAX_CONNECTIONS
        } else {
            MAX_CONNECTIONS / 2
        };

        // Counting statements early loses less than forgetting a connection does.
        for id in &idlest_first {
            if self.bytes > wanted_bytes
                && let Some(Tracked { connection, .. }) = self.connections.get_mut(id)
            {
                self.bytes -= connection.bytes();
                connection.release_steps(&mut self.collector);
                self.bytes += connection.bytes();
            }
        }

        for id in idlest_first {
            if self.bytes <= wanted_bytes && self.connections.len() <= wanted_connections {
                break;
            }
            let line = self.connections[&id].last_line;
            self.collector.remark(Remark::TooManyConnections, line);
            if let Some(mut connection) = self.remove(id) {
                connection.commit_implicitly(&mut self.collector);
            }
        }
    }

    fn idlest_first(&self) -> Vec<u64> {
        let mut ids: Vec<u64> = self.connections.keys().copied().collect();
        ids.sort_by_cached_key(|id| self.connections[id].last_use);
        ids
    }

    pub fn finish(mut self) {
        for id in self.idlest_first() {
            if let Some(connection) = self.remove(id) {
                connection.finish(&mut self.collector);
            }
        }
        self.collector.finish();
    }
}

/// Returns the statements of what a client sent as one request.
pub fn statements_of(request: &[u8]) -> impl Iterator<Item = Cow<'_, str>> {
    let mut rest = request.trim_ascii();
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let end = statement_end(rest);
        let sql = decode(rest[..end].trim_ascii());
        rest = rest.get(end + 1..).unwrap_or_default();

        // What follows a semicolon in a routine's body is not a statement that the client ran.
        if !rest.is_empty()
            && let Action::Define { makes_relation, .. } = Action::of(&sql, None)
            && !makes_relation
        {
            rest = &[];
        }
        Some(sql)
    })
}

/// Returns the offset of the first semicolon outside quotes and comments, or the length of the text.
fn statement_end(text: &[u8]) -> usize {
    // Most requests have a semicolon only at their end, if at all, and need no scan.
    match memchr(b';', text) {
        None => return text.len(),
        Some(first) if first + 1 == text.len() => return first,
        Some(_) => {}
    }
    let mut lexemes = Scanner::new(VERSION_COMMENTS).lexemes(text);
    let semicolon = lexemes.find(|it| it.kind == LexemeKind::Symbol && text[it.start] == b';');
    semicolon.map_or(text.len(), |lexeme| lexeme.start)
}

/// Makes a statement UTF-8. A string of other bytes becomes a hexadecimal literal, as in a script.
pub fn decode(statement: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = simdutf8::basic::from_utf8(statement) {
        return Cow::Borrowed(text);
    }
    match Script::new(statement).next() {
        Some(Ok(decoded)) => Cow::Owned(decoded.text),
        _ => String::from_utf8_lossy(statement),
    }
}
