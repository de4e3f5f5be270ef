//! Wakes each worker on a core that no task is using.
//!
//! When there are no more cores than workers, none is idle at the moment that the scheduler sends a
//! task, as the scheduler itself is on the one that has come free. Linux then often wakes the worker
//! beside a running task, and leaves the free core idle for milliseconds.

use std::sync::Arc;

use parking_lot::Mutex;

pub use system::{ThreadId, this_thread};

pub struct Cores {
    /// Empty unless cores are scarce.
    all: Vec<usize>,
    /// The last is the one that came free last, whose cache is warmest.
    free: Mutex<Vec<usize>>,
}

/// A core that counts as one task's until this is dropped.
pub struct Lease {
    cores: Arc<Cores>,
    core: usize,
}

impl Cores {
    pub fn new(workers: usize) -> Arc<Self> {
        let all = Some(system::allowed_cores())
            .filter(|all| (2..=workers).contains(&all.len()))
            .unwrap_or_default();
        Arc::new(Self {
            free: Mutex::new(all.clone()),
            all,
        })
    }

    /// Has these sleeping threads wake on a free core, if there is one.
    pub fn steer(self: &Arc<Self>, threads: &[ThreadId]) -> Option<Lease> {
        let core = self.free.lock().pop()?;
        threads
            .iter()
            .for_each(|&thread| system::confine(thread, &[core]));
        Some(Lease {
            cores: self.clone(),
            core,
        })
    }

    /// Lets the system move a thread again, once it is awake.
    pub fn release(&self, thread: ThreadId) {
        if !self.all.is_empty() {
            system::confine(thread, &self.all);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.cores.free.lock().push(self.core);
    }
}

#[cfg(target_os = "linux")]
mod system {
    use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
    pub use nix::unistd::{Pid as ThreadId, gettid as this_thread};

    pub fn allowed_cores() -> Vec<usize> {
        let allowed = sched_getaffinity(this_thread()).unwrap_or_default();
        (0..CpuSet::count())
            .filter(|&core| allowed.is_set(core) == Ok(true))
            .collect()
    }

    /// A refusal costs only speed.
    pub fn confine(thread: ThreadId, cores: &[usize]) {
        let mut set = CpuSet::new();
        let _ = cores
            .iter()
            .try_for_each(|&core| set.set(core))
            .and_then(|()| sched_setaffinity(thread, &set));
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub type ThreadId = ();

    pub fn this_thread() -> ThreadId {}

    pub fn allowed_cores() -> Vec<usize> {
        Vec::new()
    }

    pub fn confine(_: ThreadId, _: &[usize]) {}
}
