//! Grants locks to transactions, and makes them wait for each other.
//!
//! A statement gets all the locks that it asks for at once. A transaction that holds no lock yet also
//! waits its turn behind those that are waiting already, so that a statement which wants many rows is
//! not starved by a stream of small ones.
//!
//! Deadlocks are found in the *waits-for graph*. The transaction that closes a cycle is the victim. If
//! its statement has locks from an earlier attempt, it first gives up only those. So a statement that is
//! a transaction of its own is never a victim.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Version;
use super::lock_set::LockSet;
use crate::catalog::{LockKey, LockRequest, TableId};
use crate::error::{Code, Error, Result, bail, error};
use crate::expr::Interrupt;
use crate::scheduler::TransactionId;

/// How often a statement that waits checks for a timeout or a cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

const MAX_WATCHED_WAIT: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct LockManager {
    state: Mutex<State>,
    /// This is signalled whenever locks are released, or a statement stops waiting.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    held: HashMap<TransactionId, LockSet>,
    /// The statements that are waiting, in the order that they began to.
    waiting: Vec<Waiter>,
    /// The snapshot of each statement that may yet ask for locks.
    watched: Vec<Version>,
    /// The locks of the commits that are later than any of those snapshots, oldest first.
    committed: VecDeque<(Version, LockSet)>,
}

struct Waiter {
    transaction: TransactionId,
    wanted: LockSet,
    /// The transactions whose locks it waits for.
    blockers: Vec<TransactionId>,
}

/// The terms on which a statement asks for locks.
pub struct Claim<'a> {
    /// The statement's number in its transaction.
    pub statement: usize,
    /// The version that the statement has read, which `watch` must cover.
    pub snapshot: Version,
    pub watch: &'a Watch,
    pub timeout: Duration,
    pub interrupt: &'a Interrupt,
}

/// Says that a statement has its locks.
pub enum Grant {
    Current,
    /// Another transaction has committed one of the keys since the statement's snapshot.
    Stale,
}

impl LockManager {
    /// Keeps track of what is committed after `snapshot`, for as long as the result lives.
    pub fn watch(self: &Arc<Self>, snapshot: Version) -> Watch {
        self.state.lock().watched.push(snapshot);
        Watch {
            manager: self.clone(),
            snapshot,
        }
    }

    /// Returns the exclusive locks that transactions other than `except` have on a table.
    pub fn held_keys(&self, table: TableId, except: TransactionId) -> HashSet<LockKey> {
        let state = self.state.lock();
        let others = state.held.iter().filter(|(holder, _)| **holder != except);
        let keys = others.flat_map(|(_, locks)| locks.exclusive_keys(table));
        keys.copied().collect()
    }
}

/// See [`LockManager::watch`].
pub struct Watch {
    manager: Arc<LockManager>,
    snapshot: Version,
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.manager.state.lock().stop_watching(self.snapshot);
    }
}

/// A transaction's locks. Dropping this releases them, as a rollback does.
pub struct LockHolder {
    manager: Arc<LockManager>,
    transaction: TransactionId,
    committed_as: Option<Version>,
}

impl LockHolder {
    pub fn new(manager: Arc<LockManager>, transaction: TransactionId) -> Self {
        Self {
            manager,
            transaction,
            committed_as: None,
        }
    }

    /// Takes a statement's locks, in place of any that an earlier attempt at it took. The time that it
    /// waits is added to `waited`.
    pub fn acquire(
        &self,
        request: LockRequest,
        claim: Claim,
        waited: &mut Duration,
    ) -> Result<Grant> {
        let mut wanted = LockSet::new(request, claim.statement);
        let mut state = self.manager.state.lock();
        let mut has_lost_track = false;

        // A statement that will not wait takes no place in the queue, and so has no turn to wait for.
        let queue_length = if claim.timeout.is_zero() {
            0
        } else {
            state.waiting.len()
        };
        if !state
            .blockers(self.transaction, &mut wanted, queue_length)
            .is_empty()
        {
            // Nor can it close a cycle.
            let started = Instant::now();
            check_patience(started, claim.timeout, claim.interrupt)?;

            let outcome = self.wait(&mut state, wanted, &claim, &mut has_lost_track);
            if has_lost_track {
                state.watched.push(claim.watch.snapshot);
            }
            *waited += started.elapsed();
            wanted = outcome?;
        }

        let later_commits = state.committed.iter_mut().rev();
        let mut later_commits = later_commits.take_while(|(version, _)| *version > claim.snapshot);
        let is_stale =
            has_lost_track || later_commits.any(|(_, locks)| locks.conflicts_with(&mut wanted));

        if state.release_from(self.transaction, claim.statement) {
            self.manager.changed.notify_all();
        }
        state.held.entry(self.transaction).or_default().add(wanted);
        Ok(if is_stale {
            Grant::Stale
        } else {
            Grant::Current
        })
    }

    /// Waits until nothing keeps the transaction from taking `wanted`, which it then gives back.
    ///
    /// The locks of all commits are kept for as long as an older snapshot is watched. So a statement that
    /// waits for long suspends its watch, which `has_lost_track` reports, and will have to start again.
    fn wait(
        &self,
        state: &mut MutexGuard<State>,
        wanted: LockSet,
        claim: &Claim,
        has_lost_track: &mut bool,
    ) -> Result<LockSet> {
        let started = Instant::now();
        state.waiting.push(Waiter {
            transaction: self.transaction,
            wanted,
            blockers: Vec::new(),
        });

        loop {
            let mut waiting = state.waiting.iter();
            let place = waiting.position(|waiter| waiter.transaction == self.transaction);
            let place = place.expect("only its own thread takes a waiter out of the queue");
            let mut wanted = std::mem::take(&mut state.waiting[place].wanted);
            let blockers = state.blockers(self.transaction, &mut wanted, place);

            let outcome = if blockers.is_empty() {
                Ok(())
            } else if state.leads_back_to(self.transaction, &blockers) {
                if state.release_from(self.transaction, claim.statement) {
                    state.waiting[place].wanted = wanted;
                    self.manager.changed.notify_all();
                    continue;
                }
                Err(error!(
                    Deadlock,
                    "Deadlock found when trying to get lock; try restarting transaction"
                ))
            } else if let Err(error) = check_patience(started, claim.timeout, claim.interrupt) {
                Err(error)
            } else {
                state.waiting[place].wanted = wanted;
                state.waiting[place].blockers = blockers;
                if !*has_lost_track && started.elapsed() > MAX_WATCHED_WAIT {
                    *has_lost_track = true;
                    state.stop_watching(claim.watch.snapshot);
                }
                self.manager.changed.wait_for(state, POLL_INTERVAL);
                continue;
            };

            state.waiting.remove(place);
            state.forget_blocker(self.transaction);
            self.manager.changed.notify_all();
            return outcome.map(|()| wanted);
        }
    }

    /// Releases the locks of `statement` and of all later ones.
    pub fn release_from(&self, statement: usize) {
        let mut state = self.manager.state.lock();
        if state.release_from(self.transaction, statement) {
            self.manager.changed.notify_all();
        }
    }

    /// Releases the locks of a transaction whose writes are visible from `version` on.
    pub fn release_after_commit(mut self, version: Version) {
        self.committed_as = Some(version);
    }
}

impl Drop for LockHolder {
    fn drop(&mut self) {
        let mut state = self.manager.state.lock();
        let Some(locks) = state.held.remove(&self.transaction) else {
            return;
        };

        // Commits that shared a sync release their locks in any order.
        if let Some(version) = self.committed_as
            && state.watched.iter().any(|&snapshot| snapshot < version)
        {
            let position = state
                .committed
                .partition_point(|(earlier, _)| *earlier < version);
            state.committed.insert(position, (version, locks));
        }
        self.manager.changed.notify_all();
    }
}

impl State {
    /// Ends one watch, and forgets the commits that no other needs.
    fn stop_watching(&mut self, snapshot: Version) {
        let position = self.watched.iter().position(|&version| version == snapshot);
        self.watched
            .swap_remove(position.expect("the snapshot is watched"));

        let oldest = self.watched.iter().min().copied().unwrap_or(Version::MAX);
        let forgotten = self
            .committed
            .partition_point(|(version, _)| *version <= oldest);
        self.committed.drain(..forgotten);
    }

    /// Releases a transaction's locks from `statement` on, and returns whether there were any.
    fn release_from(&mut self, transaction: TransactionId, statement: usize) -> bool {
        let held = self.held.get_mut(&transaction);
        let Some(held) = held.filter(|held| held.has_any_from(statement)) else {
            return false;
        };
        held.release_from(statement);
        self.forget_blocker(transaction);
        true
    }

    /// Takes the edges to `transaction` out of the waits-for graph. A waiter that is woken finds out
    /// anew whom it waits for, and until then it must not seem to close a cycle.
    fn forget_blocker(&mut self, transaction: TransactionId) {
        for waiter in &mut self.waiting {
            waiter.blockers.retain(|&blocker| blocker != transaction);
        }
    }

    /// Lists the transactions that keep `transaction` from taking `wanted`. The first `ahead` waiters
    /// count too, if it has no locks yet. Nobody can be waiting for it then, so that makes no deadlock.
    fn blockers(
        &mut self,
        transaction: TransactionId,
        wanted: &mut LockSet,
        ahead: usize,
    ) -> Vec<TransactionId> {
        let mut blockers = Vec::new();
        for (&holder, held) in &mut self.held {
            if holder != transaction && held.conflicts_with(wanted) {
                blockers.push(holder);
            }
        }
        if self.held.get(&transaction).is_none_or(LockSet::is_empty) {
            for waiter in &mut self.waiting[..ahead] {
                if waiter.wanted.conflicts_with(wanted) {
                    blockers.push(waiter.transaction);
                }
            }
        }
        blockers
    }

    /// Whether any of `blockers` waits for `transaction`, directly or through others.
    fn leads_back_to(&self, transaction: TransactionId, blockers: &[TransactionId]) -> bool {
        let mut seen = HashSet::default();
        let mut pending = blockers.to_vec();
        while let Some(next) = pending.pop() {
            if next == transaction {
                return true;
            }
            if seen.insert(next)
                && let Some(waiter) = self
                    .waiting
                    .iter()
                    .find(|waiter| waiter.transaction == next)
            {
                pending.extend(&waiter.blockers);
            }
        }
        false
    }
}

/// Fails if a statement may not wait any longer. As in OceanBase, a query that runs out of time while
/// it waits for a lock reports the lock.
fn check_patience(started: Instant, timeout: Duration, interrupt: &Interrupt) -> Result<()> {
    let interruption: Option<Error> = interrupt.check().err();
    let has_timed_out = interruption
        .as_ref()
        .is_some_and(|error| error.kind() == Code::Timeout);
    if has_timed_out || started.elapsed() >= timeout {
        bail!(
            LockWaitTimeout,
            "Lock wait timeout exceeded; try restarting transaction"
        );
    }
    interruption.map_or(Ok(()), Err)
}
