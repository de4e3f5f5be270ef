//! What a statement goes through if it writes or locks rows: it has its snapshot watched, does its
//! work, and then takes its locks. The `transaction` module describes that protocol.

use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;

use super::RunningStatement;
use super::statement::Outcome;
use crate::catalog::{LockRequest, Ownership, RowAction, Table, WriteScope};
use crate::error::{Code, Error, Result, error};
use crate::exec::StagedLocks;
use crate::plan::LockWait;
use crate::storage::RowId;
use crate::transaction::{Claim, Grant, LockHolder, Watch, Workspace};
use crate::write::WriteSummary;

/// SKIP LOCKED pauses this much longer before each new attempt.
const RETRY_PAUSE: Duration = Duration::from_micros(100);
const MAX_RETRY_PAUSE: Duration = Duration::from_millis(10);

/// What lasts through all the attempts at one statement.
pub struct Effort {
    /// The statement's number in its session.
    pub number: usize,
    pub started: Instant,
    pub restarts: usize,
    pub lock_wait: Duration,
    /// The value of `restarts` when it last asked for locks.
    claimed_at: usize,
    /// Whether it has ended a transaction, and the round trips of the commits that it has made.
    pub has_ended_transaction: bool,
    pub commit_round_trips: usize,
    /// Whether its transaction would have committed in one phase without it, and now takes two.
    pub made_two_phase: bool,
    watch: Option<Watch>,
}

impl Effort {
    /// Begins the statement after the one with the number `previous`.
    pub fn begin(previous: usize) -> Self {
        Self {
            number: previous + 1,
            started: Instant::now(),
            restarts: 0,
            lock_wait: Duration::ZERO,
            claimed_at: 0,
            has_ended_transaction: false,
            commit_round_trips: 0,
            made_two_phase: false,
            watch: None,
        }
    }

    /// Whether any locks that the statement has are from an earlier attempt than this one.
    pub fn has_only_leftover_locks(&self) -> bool {
        self.claimed_at < self.restarts
    }

    pub fn end(&mut self) {
        self.watch = None;
    }
}

impl RunningStatement<'_> {
    /// Runs `body` as a write of the current transaction.
    pub fn write(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<WriteSummary>,
    ) -> Result<Outcome> {
        self.session.check_writable()?;
        self.secure_snapshot();
        self.open_write_scope(Ownership::Shared);

        // Even an error may be due to a row that another transaction is changing, and so must wait.
        let result = body(self);
        if !result.as_ref().is_err_and(is_about_the_statement_itself) {
            self.take_locks()?;
        }
        let summary = result?;

        // The statement's catalog was made from the workspace, and so has all of that too.
        if !self.written.is_empty() {
            let earlier = self.session.transaction.workspace.take();
            let mut written = earlier.map_or(Vec::new(), |workspace| workspace.written);
            for schema in self.written.drain(..) {
                if !written.iter().any(|known| Arc::ptr_eq(known, &schema)) {
                    written.push(schema);
                }
            }
            self.session.transaction.workspace = Some(Workspace {
                catalog: std::mem::replace(&mut self.catalog, self.snapshot.catalog.clone()),
                base: self.snapshot.version,
                written,
            });
        }
        Ok(self.outcome_of(summary))
    }

    /// Commits the current transaction, runs `body`, and commits that too. This is how MySQL runs DDL.
    pub fn define(
        &mut self,
        body: impl FnOnce(&mut Self) -> Result<WriteSummary>,
    ) -> Result<Outcome> {
        if self.session.effort.restarts == 0 {
            self.session.commit()?;
        }
        self.is_definition = true;
        self.session.check_writable()?;
        self.watch_snapshot();
        self.take_new_snapshot();
        self.open_write_scope(Ownership::Private);

        let summary = body(self)?;
        if Arc::ptr_eq(&self.catalog, &self.snapshot.catalog) {
            return Ok(self.outcome_of(summary));
        }

        // Wait for the transactions that have written to any table that is replaced.
        let displaced = Arc::make_mut(&mut self.catalog).take_displaced_tables();
        let displaced_rows = displaced.iter().map(|table| table.rows()).sum();
        let request = self.definition_locks(&displaced);
        self.claim(request, LockWait::Session)?;
        let versions = &self.session.database.shared.versions;
        let version = versions.commit_definition(&self.snapshot, self.catalog.clone())?;
        let version = version.ok_or_else(stale)?;
        self.session
            .database
            .shared
            .history
            .lock()
            .note_discarded(displaced_rows, 0);
        if let Some(locks) = self.session.transaction.locks.take() {
            locks.release_after_commit(version);
        }
        self.leave_dropped_database();
        Ok(self.outcome_of(summary))
    }

    /// Leaves the session with no current database, if its definition has dropped that.
    fn leave_dropped_database(&mut self) {
        if let Some(name) = self.session.database()
            && self.snapshot.catalog.databases.contains_key(name)
            && !self.catalog.databases.contains_key(name)
        {
            self.session.current_database = None;
        }
    }

    /// Lists the tables that a definition has replaced or removed. The parents of the tables that it has
    /// made are among them, since a write to one would not have known of its new child.
    fn definition_locks(&mut self, displaced: &[Arc<Table>]) -> LockRequest {
        let mut request = LockRequest::default();
        for table in displaced {
            request.on(table.id).is_whole = true;
        }
        for parent in std::mem::take(&mut self.new_parents) {
            if let Ok(table) = self.snapshot.catalog.table(&parent.database, &parent.name) {
                request.on(table.id).is_whole = true;
            }
        }
        request
    }

    fn outcome_of(&mut self, summary: WriteSummary) -> Outcome {
        if let Some(id) = summary.first_generated_id {
            self.session.last_insert_id = id;
        }
        self.given_rows = summary.given_rows;
        self.unchanged_rows = summary.unchanged_rows;

        // An id that was generated for a row which then met a conflict is no row's.
        let has_new_rows =
            summary.affected_rows > 0 && summary.last_row_id >= summary.first_generated_id;
        let generated = summary.first_generated_id.filter(|_| has_new_rows);
        if generated.is_some() {
            // It takes the place of any argument of LAST_INSERT_ID.
            self.session.given_insert_id.lock().take();
        }
        self.insert_id = generated.or(summary.last_row_id).unwrap_or(0);
        Outcome::Affected(summary.affected_rows)
    }

    /// Gets ready to run a query that locks rows.
    pub fn prepare_to_lock(&mut self) -> Result<()> {
        self.session.check_writable()?;
        if !self.watch_snapshot() {
            return Err(stale());
        }
        if self.write_scope.is_none() {
            self.open_write_scope(Ownership::Shared);
        }
        Ok(())
    }

    /// Takes the locks that FOR UPDATE has staged.
    pub fn lock_staged(&mut self, staged: Vec<StagedLocks>) -> Result<()> {
        // They are taken all at once, so of several clauses the least patient one that waits decides.
        let waits = staged.iter().map(|locks| locks.wait);
        let wait = waits.min_by_key(|wait| match wait {
            LockWait::AtMost(timeout) => (0, *timeout),
            LockWait::Session => (1, Duration::ZERO),
            LockWait::SkipLocked => (2, Duration::ZERO),
        });
        let Some(wait) = wait else {
            return Ok(());
        };
        let scope = self
            .write_scope
            .as_ref()
            .expect("the statement is ready to lock");
        let mut log = scope.log();
        for StagedLocks { table, ids, .. } in staged {
            let ids = ids.into_iter().sorted().dedup().collect_vec();
            scope.observe_stored(&table, RowAction::Lock, &ids);
            let store = table.store(None);
            log.locks
                .on(table.id)
                .exclusive
                .extend(store.row_locks(&ids));
            for run in ids.chunk_by(|a: &RowId, b: &RowId| a.partition() == b.partition()) {
                log.work_on(store.partition(run[0].partition(), &scope.servers))
                    .locked += run.len();
            }
        }

        // The statement may go on to need more locks, and then asks for these again with those.
        let request = log.locks.clone();
        drop(log);
        self.claim(request, wait)
    }

    /// Has the lock manager keep track of all commits after the statement's snapshot. It returns false if
    /// that may be too late for this snapshot. A later one is then covered.
    fn watch_snapshot(&mut self) -> bool {
        // Only the latest rows can be written or locked.
        self.session.transaction.pinned = None;
        if self.session.effort.watch.is_some() {
            return true;
        }
        let shared = &self.session.database.shared;
        self.session.effort.watch = Some(shared.locks.watch(self.snapshot.version));
        shared.versions.latest().version == self.snapshot.version
    }

    /// Gives the statement a snapshot that the lock manager watches.
    pub fn secure_snapshot(&mut self) {
        if !self.watch_snapshot() {
            self.take_new_snapshot();
        }
    }

    fn take_new_snapshot(&mut self) {
        self.snapshot = self.session.database.shared.versions.latest();
        self.catalog = self.session.transaction.view_of(&self.snapshot);
    }

    fn open_write_scope(&mut self, ownership: Ownership) {
        let dispatcher = self.session.database.shared.cluster.write_dispatcher();
        self.write_scope = Some(WriteScope::new(
            self.catalog.servers.clone(),
            ownership,
            dispatcher,
            self.session.observer.clone(),
        ));
    }

    /// Takes the locks that the statement's writes have asked for.
    fn take_locks(&mut self) -> Result<()> {
        let scope = self.write_scope.as_ref().expect("the statement writes");
        let request = std::mem::take(&mut scope.log().locks);
        self.claim(request, LockWait::Session)
    }

    /// Waits for locks, and fails with [`Code::StaleSnapshot`] if the statement has to start again.
    fn claim(&mut self, request: LockRequest, wait: LockWait) -> Result<()> {
        if request.tables.is_empty() {
            return Ok(());
        }
        let id = self.session.transaction_id();
        let session = &mut *self.session;
        session.effort.claimed_at = session.effort.restarts;

        // The limit is on all the statement's waits together.
        let limit = match wait {
            LockWait::Session => session.variables.lock_timeout(),
            LockWait::AtMost(timeout) => timeout,
            LockWait::SkipLocked => Duration::ZERO,
        };
        let claim = Claim {
            statement: session.effort.number,
            snapshot: self.snapshot.version,
            watch: session
                .effort
                .watch
                .as_ref()
                .expect("a write's snapshot is watched"),
            timeout: limit.saturating_sub(session.effort.lock_wait),
            interrupt: &self.limits.interrupt,
        };
        let manager = &session.database.shared.locks;
        let locks = &mut session.transaction.locks;
        let locks = locks.get_or_insert_with(|| LockHolder::new(manager.clone(), id));

        // Under SKIP LOCKED, a row was locked after the statement had looked, or a definition has the
        // whole table. It looks again, and pauses first if that has not helped before.
        let grant = match locks.acquire(request, claim, &mut session.effort.lock_wait) {
            Err(error) if wait == LockWait::SkipLocked && error.kind() == Code::LockWaitTimeout => {
                self.limits.check()?;
                std::thread::sleep(
                    MAX_RETRY_PAUSE.min(RETRY_PAUSE * session.effort.restarts as u32),
                );
                return Err(stale());
            }
            result => result?,
        };
        match grant {
            Grant::Current => Ok(()),
            Grant::Stale => Err(stale()),
        }
    }
}

fn stale() -> Error {
    error!(
        StaleSnapshot,
        "Another transaction has changed the statement's rows"
    )
}

/// Whether an error would be the same whatever other transactions do.
fn is_about_the_statement_itself(error: &Error) -> bool {
    matches!(
        error.kind(),
        Code::Interrupted
            | Code::Timeout
            | Code::OutOfMemory
            | Code::Internal
            | Code::TaskFailed
            | Code::StaleSnapshot
            | Code::Deadlock
            | Code::LockWaitTimeout
    )
}
