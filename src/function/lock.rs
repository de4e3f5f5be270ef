//! Named locks, with which sessions take turns. Tools that migrate a schema take one first.
//!
//! A lock guards nothing by itself, and has no part in transactions. A session may take the same
//! lock several times, and holds it until it has released it as often, or until it ends.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{Call, Function, Param};
use crate::error::{Result, bail};
use crate::expr::{Expr, Interrupt, KernelOutput, KernelRow};
use crate::types::Type;

/// How often a session that waits for a lock checks for a timeout or a cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub const FUNCTIONS: &[Function] = &[
    Function {
        names: &["get_lock"],
        arity: 2..=2,
        help: "(name, seconds): takes the named lock and gives 1, or gives 0 if it is not free in time; a negative time has no end",
        bind: get_lock,
    },
    Function {
        names: &["release_lock"],
        arity: 1..=1,
        help: "(name): releases the lock once and gives 1; 0 if another session holds it, and NULL if none does",
        bind: |call| lock_call(call, |user, row| Ok(user.release(&lock_name(row)?))),
    },
    Function {
        names: &["release_all_locks"],
        arity: 0..=0,
        help: "(): releases the session's locks, and gives how many times they were held",
        bind: |call| lock_call(call, |user, _| Ok(user.release_all())),
    },
    Function {
        names: &["is_free_lock"],
        arity: 1..=1,
        help: "(name): whether no session holds the lock",
        bind: |call| lock_call(call, |user, row| Ok(user.is_free(&lock_name(row)?))),
    },
];

/// The named locks of one database.
#[derive(Debug, Default)]
pub struct NamedLocks {
    /// The locks that are held, by their names in lower case.
    held: Mutex<HashMap<String, Hold>>,
    released: Condvar,
}

#[derive(Debug)]
struct Hold {
    session: u64,
    times: i64,
}

/// One session's access to the locks.
#[derive(Clone, Debug, Default)]
pub struct LockUser {
    pub locks: Arc<NamedLocks>,
    /// A number that no other session has.
    pub session: u64,
}

impl LockUser {
    /// Takes a lock, waiting up to `seconds` for it, and says whether it did.
    fn acquire(&self, name: String, seconds: f64, interrupt: &Interrupt) -> Result<bool> {
        let started = Instant::now();
        let session = self.session;
        let mut held = self.locks.held.lock();
        while held.get(&name).is_some_and(|hold| hold.session != session) {
            interrupt.check()?;
            if seconds >= 0.0 && started.elapsed().as_secs_f64() >= seconds {
                return Ok(false);
            }
            self.locks.released.wait_for(&mut held, POLL_INTERVAL);
        }
        held.entry(name).or_insert(Hold { session, times: 0 }).times += 1;
        Ok(true)
    }

    /// Releases a lock once, and says whether this session held it. Returns `None` if it was free.
    fn release(&self, name: &str) -> Option<bool> {
        let mut held = self.locks.held.lock();
        let hold = held.get_mut(name)?;
        if hold.session != self.session {
            return Some(false);
        }
        hold.times -= 1;
        if hold.times == 0 {
            held.remove(name);
            self.locks.released.notify_all();
        }
        Some(true)
    }

    /// Releases all of the session's locks, and returns how many times they were held.
    pub fn release_all(&self) -> i64 {
        let mut held = self.locks.held.lock();
        let own = held.extract_if(|_, hold| hold.session == self.session);
        let times = own.map(|(_, hold)| hold.times).sum();
        self.locks.released.notify_all();
        times
    }

    fn is_free(&self, name: &str) -> bool {
        !self.locks.held.lock().contains_key(name)
    }
}

/// A time of NULL is no time at all.
fn get_lock(call: Call) -> Result<Expr> {
    let interrupt = call.environment.interrupt.clone();
    lock_call(call, move |user, row| {
        let seconds = if row.is_null(1) { 0.0 } else { row.float(1) };
        user.acquire(lock_name(row)?, seconds, &interrupt)
    })
}

/// Binds a call that acts on the locks each time that it is evaluated.
fn lock_call<T: KernelOutput + 'static>(
    call: Call,
    act: impl Fn(&LockUser, KernelRow) -> Result<T> + Send + Sync + 'static,
) -> Result<Expr> {
    let user = call.environment.lock_user.clone();
    call.cast_args(&[Param::Text, Param::Float])
        .accept_nulls()
        .volatile()
        .returning(Type::BIGINT, move |row| act(&user, row))
}

/// Reads the first argument as a lock's name, in which case does not matter.
fn lock_name(row: KernelRow) -> Result<String> {
    if row.is_null(0) || row.bytes(0).is_empty() {
        bail!(WrongArguments, "A lock's name cannot be NULL or empty");
    }
    Ok(row.text(0).to_lowercase())
}
