//! What a statement may use, shared by all of its tasks: time, memory and the user's patience.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

use crate::error::{Result, bail};

#[derive(Debug)]
pub struct Limits {
    pub started: Instant,
    pub batch_rows: usize,
    timeout: Duration,
    memory: usize,
    /// Set by the user, from another thread.
    cancelled: Arc<AtomicBool>,
    /// Set when the tasks that still run are no longer needed.
    ended: AtomicBool,
    used: AtomicUsize,
    peak: AtomicUsize,
}

impl Limits {
    pub fn new(
        started: Instant,
        timeout: Duration,
        memory: usize,
        batch_rows: usize,
        cancelled: Arc<AtomicBool>,
    ) -> Self {
        Self {
            started,
            batch_rows,
            timeout,
            memory,
            cancelled,
            ended: false.into(),
            used: 0.into(),
            peak: 0.into(),
        }
    }

    /// Every long loop calls this.
    pub fn check(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) || self.ended.load(Relaxed) {
            bail!(Interrupted, "Query execution was interrupted");
        } else if self.started.elapsed() > self.timeout {
            bail!(
                Timeout,
                "Timeout, query has reached the maximum query timeout: {}(us); see ob_query_timeout",
                self.timeout.as_micros()
            );
        }
        Ok(())
    }

    pub fn end(&self) {
        self.ended.store(true, Relaxed);
    }

    /// Microseconds since the statement began.
    pub fn clock(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    pub fn peak_memory(&self) -> usize {
        self.peak.load(Relaxed)
    }

    pub fn hold(self: &Arc<Self>) -> Held {
        Held {
            limits: self.clone(),
            bytes: 0,
        }
    }

    /// Whether `bytes` more of slices may stay in memory. They get a quarter of it, as they can
    /// spill and hash tables cannot.
    pub fn has_room_for_slices(&self, bytes: usize) -> bool {
        self.used.load(Relaxed) + bytes <= self.memory / 4
    }
}

/// Memory that counts against a statement until this is dropped.
#[derive(Debug)]
pub struct Held {
    limits: Arc<Limits>,
    bytes: usize,
}

impl Held {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        let change = bytes.wrapping_sub(std::mem::replace(&mut self.bytes, bytes));
        let used = self
            .limits
            .used
            .fetch_add(change, Relaxed)
            .wrapping_add(change);
        self.limits.peak.fetch_max(used, Relaxed);
        if used > self.limits.memory {
            bail!(
                OutOfMemory,
                "The statement needs more than shoal_memory_limit ({} bytes)",
                self.limits.memory
            );
        }
        Ok(())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.limits.used.fetch_sub(self.bytes, Relaxed);
    }
}
