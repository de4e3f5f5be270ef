//! Admission control for PX. A statement reserves, on each server, the most workers that it will have
//! there at once. It gets them all together and keeps them to its end, so it never waits for a worker
//! while it holds one, and statements cannot deadlock each other.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

use crate::error::Result;
use crate::exec::StatementLimits;

/// How often a statement that queues checks for a timeout or a cancellation.
const POLL_INTERVAL: Duration = Duration::from_millis(10);

pub struct Admission {
    /// The workers that are reserved on each server.
    reserved: Mutex<Vec<usize>>,
    released: Condvar,
}

/// A statement's workers, which are reserved until this is dropped.
pub struct Ticket<'a> {
    admission: &'a Admission,
    workers: Vec<usize>,
    pub has_queued: bool,
}

impl Admission {
    pub fn new(servers: usize) -> Self {
        Self {
            reserved: Mutex::new(vec![0; servers]),
            released: Condvar::new(),
        }
    }

    /// Waits until each server can take its number of `workers` without passing `target`. A server that
    /// is idle takes any number, or a large statement could never run.
    pub fn admit(
        &self,
        workers: Vec<usize>,
        target: usize,
        limits: &StatementLimits,
    ) -> Result<Ticket<'_>> {
        let has_room = |(&taken, &wanted): (&usize, &usize)| {
            wanted == 0 || taken == 0 || taken + wanted <= target
        };
        let mut reserved = self.reserved.lock();
        let mut has_queued = false;
        while !reserved.iter().zip(&workers).all(has_room) {
            has_queued = true;
            limits.check()?;
            self.released.wait_for(&mut reserved, POLL_INTERVAL);
        }
        for (taken, wanted) in reserved.iter_mut().zip(&workers) {
            *taken += wanted;
        }
        Ok(Ticket {
            admission: self,
            workers,
            has_queued,
        })
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        for (taken, own) in self.admission.reserved.lock().iter_mut().zip(&self.workers) {
            *taken -= own;
        }
        self.admission.released.notify_all();
    }
}
