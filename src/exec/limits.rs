//! The time and memory that a statement may use, and the flags that stop it. All its tasks share these.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::error::{Result, bail};
use crate::expr::Interrupt;

/// Slices stay in memory only while the statement uses less than one part in this many of its limit.
/// The rest is left to hash tables and sorts, which cannot spill to disk as slices can.
const SLICE_MEMORY_ONE_IN: usize = 4;

/// The working memory of all of a database's sessions together. It has no limit unless a server sets one.
#[derive(Debug, Default)]
pub struct MemoryPool {
    used: AtomicUsize,
    limit: OnceLock<usize>,
    /// The server sets this while the whole process is over its limit. No rows may then be added.
    pub is_process_full: AtomicBool,
}

impl MemoryPool {
    /// Sets the limit while no statement runs, and returns whether there was none before.
    #[cfg(feature = "cli")]
    pub fn set_limit(&self, bytes: usize) -> bool {
        self.limit.set(bytes).is_ok()
    }

    /// Changes a share of the pool from `old` bytes to `new`. The change is made even if this fails.
    pub fn resize(&self, old: usize, new: usize) -> Result<()> {
        let Some(&limit) = self.limit.get().filter(|_| new != old) else {
            return Ok(());
        };
        let change = new.wrapping_sub(old);
        let used = self.used.fetch_add(change, Relaxed).wrapping_add(change);
        if new > old && used > limit {
            bail!(
                OutOfMemory,
                "The server's statements together need more than the {limit} bytes that --max-memory leaves them"
            );
        }
        Ok(())
    }

    pub fn release(&self, bytes: usize) {
        self.resize(bytes, 0).expect("a share can always shrink");
    }
}

#[derive(Debug)]
pub struct StatementLimits {
    pub started: Instant,
    /// The most rows that an operator puts in a batch.
    pub batch_rows: usize,
    pub interrupt: Interrupt,
    memory_limit: usize,
    pool: Arc<MemoryPool>,
    /// The root job sets this when it ends, since any task that still runs is then of no use.
    ended: AtomicBool,
    memory_used: AtomicUsize,
    peak_memory: AtomicUsize,
    /// The part of that which is rows on their way between jobs, in slices or in channels.
    in_flight: AtomicUsize,
    peak_in_flight: AtomicUsize,
}

impl StatementLimits {
    pub fn new(
        started: Instant,
        timeout: Duration,
        memory_limit: usize,
        batch_rows: usize,
        cancelled: Arc<AtomicBool>,
        pool: Arc<MemoryPool>,
    ) -> Self {
        Self {
            started,
            batch_rows,
            interrupt: Interrupt {
                started,
                timeout,
                cancelled,
            },
            memory_limit,
            pool,
            ended: AtomicBool::new(false),
            memory_used: AtomicUsize::new(0),
            peak_memory: AtomicUsize::new(0),
            in_flight: AtomicUsize::new(0),
            peak_in_flight: AtomicUsize::new(0),
        }
    }

    /// Fails if the statement must stop. Every loop that can run for long calls this.
    pub fn check(&self) -> Result<()> {
        if self.ended.load(Relaxed) {
            bail!(Interrupted, "Query execution was interrupted");
        }
        self.interrupt.check()
    }

    /// Stops the tasks that are still running, at their next [`Self::check`].
    pub fn end(&self) {
        self.ended.store(true, Relaxed);
    }

    /// Undoes [`Self::end`], for a query that starts again once all its tasks have stopped.
    pub fn resume(&self) {
        self.ended.store(false, Relaxed);
    }

    /// The microseconds since the statement began. All times in a trace are by this clock.
    pub fn elapsed_us(&self) -> u64 {
        self.started.elapsed().as_micros() as u64
    }

    pub fn peak_memory(&self) -> usize {
        self.peak_memory.load(Relaxed)
    }

    /// Begins a reservation of no bytes.
    pub fn reserve(self: &Arc<Self>) -> Reservation {
        Reservation {
            limits: self.clone(),
            bytes: 0,
            is_in_flight: false,
        }
    }

    /// The same for rows that are on their way between jobs.
    pub fn reserve_in_flight(self: &Arc<Self>) -> Reservation {
        let mut reservation = self.reserve();
        reservation.is_in_flight = true;
        reservation
    }

    pub fn peak_in_flight(&self) -> usize {
        self.peak_in_flight.load(Relaxed)
    }

    /// Whether `bytes` more of slices may stay in memory.
    pub fn has_room_for_slices(&self, bytes: usize) -> bool {
        self.memory_used.load(Relaxed) + bytes <= self.memory_limit / SLICE_MEMORY_ONE_IN
    }
}

/// Memory that counts against a statement's limit until this is dropped.
#[derive(Debug)]
pub struct Reservation {
    limits: Arc<StatementLimits>,
    bytes: usize,
    is_in_flight: bool,
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Sets the reservation's size, and fails if the statement is then over its limit.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        // With wrapping arithmetic, one atomic addition serves both to grow and to shrink.
        let change = bytes.wrapping_sub(self.bytes);
        let in_pool = self.limits.pool.resize(self.bytes, bytes);
        self.bytes = bytes;
        let used = self
            .limits
            .memory_used
            .fetch_add(change, Relaxed)
            .wrapping_add(change);
        self.limits.peak_memory.fetch_max(used, Relaxed);
        if self.is_in_flight {
            let before = self.limits.in_flight.fetch_add(change, Relaxed);
            self.limits
                .peak_in_flight
                .fetch_max(before.wrapping_add(change), Relaxed);
        }

        let limit = self.limits.memory_limit;
        if used > limit {
            bail!(
                OutOfMemory,
                "The statement needs more than shoal_memory_limit ({limit} bytes)"
            );
        }
        in_pool
    }

    pub fn grow(&mut self, more_bytes: usize) -> Result<()> {
        self.resize(self.bytes + more_bytes)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.limits.memory_used.fetch_sub(self.bytes, Relaxed);
        self.limits.pool.release(self.bytes);
        if self.is_in_flight {
            self.limits.in_flight.fetch_sub(self.bytes, Relaxed);
        }
    }
}
