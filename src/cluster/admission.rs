//! Admission control for PX. A statement reserves, on each server, the most workers that it will have
//! there at once. It gets them all together and keeps them to its end, so it never waits for a worker
//! while it holds one, and statements cannot deadlock each other. They are admitted in the order that
//! they came, so that small ones do not starve a large one.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use super::{QueryId, RunningQuery};
use crate::error::Result;

/// How often a statement that queues checks for a timeout or a cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Admission {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// The workers that are reserved on each server.
    reserved: Vec<usize>,
    /// The statements that have yet to be admitted.
    queue: Vec<QueryId>,
}

/// A statement's workers, which are reserved until this is dropped.
pub struct Ticket<'a> {
    admission: &'a Admission,
    workers: Vec<usize>,
}

impl Admission {
    pub fn new(servers: usize) -> Self {
        Self {
            state: Mutex::new(State {
                reserved: vec![0; servers],
                queue: Vec::new(),
            }),
            changed: Condvar::new(),
        }
    }

    /// Waits until each server can take its number of `workers` without passing `target`. A server that
    /// is idle takes any number, or a large statement could never run.
    /// If the statement has to queue, `waited_us` is set to how long it did.
    pub fn admit(
        &self,
        query: &RunningQuery,
        workers: Vec<usize>,
        target: usize,
        waited_us: &mut u64,
    ) -> Result<Ticket<'_>> {
        let has_room = |(&taken, &wanted): (&usize, &usize)| {
            wanted == 0 || taken == 0 || taken + wanted <= target
        };
        let arrived_us = query.limits.elapsed_us();
        let mut state = self.state.lock();
        state.queue.push(query.id);

        let mut outcome = Ok(());
        while outcome.is_ok() {
            if state.queue[0] == query.id && state.reserved.iter().zip(&workers).all(has_room) {
                break;
            }
            self.changed.wait_for(&mut state, POLL_INTERVAL);
            *waited_us = query.limits.elapsed_us() - arrived_us;
            outcome = query.limits.check();
        }
        state.queue.retain(|&waiting| waiting != query.id);
        self.changed.notify_all();
        outcome?;

        for (taken, wanted) in state.reserved.iter_mut().zip(&workers) {
            *taken += wanted;
        }
        Ok(Ticket {
            admission: self,
            workers,
        })
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        let mut state = self.admission.state.lock();
        for (taken, own) in state.reserved.iter_mut().zip(&self.workers) {
            *taken -= own;
        }
        self.admission.changed.notify_all();
    }
}
