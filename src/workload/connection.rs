//! Follows one connection, and cuts its statements into transactions.
//!
//! A log seldom shows a connection from its start, so it may not show that autocommit is off. Such a
//! connection's statements are held until it is clear what they were. A COMMIT or a ROLLBACK makes them
//! one transaction. A BEGIN, or a long run with neither, makes each its own.

use std::sync::Arc;

use super::MAX_STATEMENT_BYTES;
use super::action::{Action, Ending};
use super::collector::{Collector, OpenStep};
use super::notes::Remark;
use super::prepared::Prepared;
use super::reservoir::Step;
use super::settings::{Keep, Settings};

/// A transaction that goes beyond either of these limits is counted as several.
pub const MAX_TRANSACTION_STATEMENTS: usize = 1000;
pub const MAX_TRANSACTION_BYTES: usize = 2 << 20;

/// The weight of a transaction that has no weight comment.
const DEFAULT_WEIGHT: f64 = 1.0;

/// No server allows a longer name for a database.
const MAX_NAME_BYTES: usize = 512;

/// The kind of file that shows a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Script,
    /// One of MySQL's logs. These show the statement that an EXECUTE runs as an entry of its own.
    Log,
    /// A saved result.
    Export,
}

/// A statement in a file.
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    pub sql: &'a str,
    pub line: usize,
    /// The weight that the file gives it.
    pub weight: Option<f64>,
}

impl<'a> Entry<'a> {
    pub fn unweighted(sql: &'a str, line: usize) -> Self {
        Self {
            sql,
            line,
            weight: None,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Autocommit {
    On,
    Off,
    /// The file has not said, but it looks so.
    SeemsOn,
    SeemsOff,
    Unknown,
}

pub struct Connection {
    source: Source,
    autocommit: Autocommit,
    database: Option<Arc<str>>,
    settings: Settings,
    prepared: Prepared,
    transaction: OpenTransaction,
    /// Whether a COMMIT or a ROLLBACK has ended statements that no BEGIN came before.
    has_lacked_begin: bool,
}

#[derive(Default)]
struct OpenTransaction {
    has_begun: bool,
    steps: Vec<OpenStep>,
    bytes: usize,
    weight: Option<f64>,
    /// Whether a part of it has been counted already.
    is_split: bool,
}

impl Connection {
    pub fn new(source: Source, autocommit: Autocommit) -> Self {
        Self {
            source,
            autocommit,
            database: None,
            settings: Settings::default(),
            prepared: Prepared::default(),
            transaction: OpenTransaction::default(),
            has_lacked_begin: false,
        }
    }

    /// Returns about how much memory its statements and settings take.
    pub fn bytes(&self) -> usize {
        // A setting is held as text to share, and again in pieces.
        self.transaction.bytes + 3 * self.settings.bytes() + self.prepared.bytes()
    }

    pub fn database(&self) -> Option<&Arc<str>> {
        self.database.as_ref()
    }

    /// Changes the current database. An empty name stands for none.
    pub fn use_database(&mut self, name: &str) {
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        if name.is_empty() {
            self.database = None;
        } else if self.database.as_deref() != Some(name) {
            self.database = Some(name.into());
        }
    }

    pub fn action_of(&self, sql: &str) -> Action {
        Action::of(sql, self.database.as_deref())
    }

    /// Returns the statement that an EXECUTE runs, if its text is known.
    pub fn expand(&self, execute: &str) -> Option<String> {
        self.prepared.expand(execute, &self.settings)
    }

    pub fn run(&mut self, entry: Entry, action: Action, collector: &mut Collector) {
        let Entry { sql, line, weight } = entry;

        // The first weight inside a transaction covers it, whichever statement it is on.
        if self.is_in_transaction() && action != Action::Begin {
            self.transaction.weight = self.transaction.weight.or(weight);
        }

        match action {
            Action::Rows => self.add_step(entry, collector),
            Action::Begin => {
                self.commit_implicitly(collector);
                self.transaction.has_begun = true;
                self.transaction.weight = weight;
                if matches!(self.autocommit, Autocommit::Unknown | Autocommit::SeemsOff) {
                    self.autocommit = Autocommit::SeemsOn;
                }
            }
            Action::End { ending, is_chained } => {
                self.learn_from_end(collector);
                self.end(ending, collector);
                self.transaction.has_begun = is_chained;
            }
            Action::Use(name) => self.use_database(&name),
            Action::Set => self.set(entry, collector),
            Action::Prepare | Action::Execute if self.source == Source::Log => {}
            Action::Prepare => self.prepared.prepare(sql, &self.settings),
            Action::Deallocate => self.prepared.deallocate(sql),
            Action::Execute => match self.expand(sql) {
                Some(sql) => match self.action_of(&sql) {
                    Action::Execute => collector.remark(Remark::UnknownPrepared, line),
                    action => self.run(Entry { sql: &sql, ..entry }, action, collector),
                },
                None => collector.remark(Remark::UnknownPrepared, line),
            },
            Action::Define {
                makes_relation,
                commits,
            } => {
                if commits {
                    self.commit_implicitly(collector);
                }
                if makes_relation && self.source == Source::Script {
                    let step = self.step(entry, collector);
                    collector.add_definition(&step);
                } else {
                    collector.remark(Remark::Definition, line);
                }
            }
            Action::ImplicitCommit => self.commit_implicitly(collector),
            Action::Call => collector.remark(Remark::Call, line),
            Action::Load => collector.remark(Remark::Load, line),
            Action::WriteFile => collector.remark(Remark::WriteFile, line),
            Action::Unknown => collector.remark(Remark::Unknown, line),
            Action::Chatter => {}
        }
    }

    /// Whether it is known, or likely, that a transaction is open.
    fn is_in_transaction(&self) -> bool {
        let is_off = matches!(self.autocommit, Autocommit::Off | Autocommit::SeemsOff);
        self.transaction.has_begun || (is_off && !self.transaction.steps.is_empty())
    }

    /// Has the next statements join the open transaction, or start one if none is known to be open.
    pub fn join_transaction(&mut self, collector: &mut Collector) {
        if !self.is_in_transaction() {
            self.commit_implicitly(collector);
        }
        self.transaction.has_begun = true;
    }

    fn step(&self, entry: Entry, collector: &mut Collector) -> Step {
        // The dots make sure that what is left of a long statement does not run as another.
        let sql = if entry.sql.len() > MAX_STATEMENT_BYTES {
            collector.remark(Remark::LongStatement, entry.line);
            let end = entry.sql.floor_char_boundary(MAX_STATEMENT_BYTES);
            format!("{} ...", &entry.sql[..end]).into()
        } else {
            entry.sql.into()
        };
        Step {
            sql,
            line: entry.line,
            database: self.database.clone(),
            settings: Arc::clone(self.settings.texts()),
        }
    }

    fn add_step(&mut self, entry: Entry, collector: &mut Collector) {
        let step = self.step(entry, collector);
        let Some(open) = collector.open(step) else {
            return;
        };
        if self.transaction.steps.len() >= MAX_TRANSACTION_STATEMENTS
            || self.transaction.bytes > MAX_TRANSACTION_BYTES
        {
            self.release_steps(collector);
        }

        let transaction = &mut self.transaction;
        let previous = transaction.steps.last().map(|previous| &previous.step);
        transaction.bytes += open.step.bytes(previous);
        transaction.steps.push(open);
        transaction.weight = transaction.weight.or(entry.weight);

        let is_on = matches!(self.autocommit, Autocommit::On | Autocommit::SeemsOn);
        if is_on && !transaction.has_begun {
            self.end(Ending::Commit, collector);
        }
    }

    /// Counts the statements that it holds now, to free their memory. A transaction stays open.
    pub fn release_steps(&mut self, collector: &mut Collector) {
        let Some(first) = self.transaction.steps.first() else {
            return;
        };
        if !self.is_in_transaction() {
            self.commit_implicitly(collector);
            self.autocommit = Autocommit::SeemsOn;
            return;
        }

        if !self.transaction.is_split {
            collector.remark(Remark::LongTransaction, first.step.line);
        }
        let rest = OpenTransaction {
            has_begun: true,
            weight: self.transaction.weight,
            is_split: true,
            ..OpenTransaction::default()
        };
        self.end(Ending::Commit, collector);
        self.transaction = rest;
    }

    fn set(&mut self, entry: Entry, collector: &mut Collector) {
        if entry.sql.len() > MAX_STATEMENT_BYTES {
            collector.remark(Remark::TooManySettings, entry.line);
            return;
        }
        let keep = match self.source {
            Source::Script => Keep::All,
            Source::Log | Source::Export => Keep::Few,
        };
        let outcome = self.settings.apply(entry.sql, keep);
        if outcome.has_overflowed {
            collector.remark(Remark::TooManySettings, entry.line);
        }

        // Turning autocommit on commits, unless it was on already.
        let Some(is_on) = outcome.autocommit else {
            return;
        };
        let was_off = matches!(self.autocommit, Autocommit::Off | Autocommit::SeemsOff);
        if (is_on && was_off) || !self.is_in_transaction() {
            self.commit_implicitly(collector);
        }
        self.autocommit = if is_on {
            Autocommit::On
        } else {
            Autocommit::Off
        };
    }

    /// Draws conclusions from a COMMIT or a ROLLBACK that no BEGIN came before.
    fn learn_from_end(&mut self, collector: &mut Collector) {
        if self.transaction.has_begun {
            return;
        }
        match (self.autocommit, self.transaction.steps.first()) {
            (Autocommit::SeemsOn, _) => self.autocommit = Autocommit::Unknown,
            // Once may be a transaction that began before the file did. Twice is a habit.
            (Autocommit::Unknown, Some(_)) if self.has_lacked_begin => {
                self.autocommit = Autocommit::SeemsOff;
            }
            (Autocommit::Unknown, Some(first)) => {
                collector.remark(Remark::NoBegin, first.step.line);
                self.has_lacked_begin = true;
            }
            _ => {}
        }
    }

    /// Ends the open statements as one transaction.
    fn end(&mut self, ending: Ending, collector: &mut Collector) {
        let transaction = std::mem::take(&mut self.transaction);
        let weight = transaction.weight.unwrap_or(DEFAULT_WEIGHT);
        collector.add_transaction(transaction.steps, weight, ending);
    }

    pub fn commit_implicitly(&mut self, collector: &mut Collector) {
        self.settle(Ending::Commit, collector);
    }

    /// Ends the open transaction. Statements that were only held in doubt count as autocommitted.
    pub fn settle(&mut self, ending: Ending, collector: &mut Collector) {
        if self.is_in_transaction() {
            self.end(ending, collector);
            return;
        }
        for step in std::mem::take(&mut self.transaction).steps {
            collector.add_transaction(vec![step], DEFAULT_WEIGHT, Ending::Commit);
        }
    }

    /// Ends a connection that the file shows no more of.
    pub fn finish(mut self, collector: &mut Collector) {
        if self.is_in_transaction()
            && let Some(first) = self.transaction.steps.first()
        {
            collector.remark(Remark::NoEnd, first.step.line);
        }
        self.commit_implicitly(collector);
    }
}
