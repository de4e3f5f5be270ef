//! Wakes each worker on a core that no task is using.
//!
//! With no more cores than workers, no core is idle at the moment that the scheduler sends a task,
//! because the scheduler itself is running on the one that has just come free. Linux then often wakes
//! the worker beside a running task, and leaves the free core idle for milliseconds. So a sleeping
//! worker is pinned to a free core just before it is woken, and unpins itself once it is awake.

use std::sync::Arc;

use parking_lot::Mutex;

pub use system::{ThreadId, this_thread};

pub struct Cores {
    /// The cores that the process may use. It is empty if pinning would not help.
    all: Vec<usize>,
    /// The cores with no task. The last came free most recently, so its cache is the warmest.
    free: Mutex<Vec<usize>>,
}

/// A core that counts as one task's until this is dropped.
pub struct CoreLease {
    cores: Arc<Cores>,
    core: usize,
}

impl Cores {
    pub fn new(workers: usize) -> Arc<Self> {
        // One core leaves no choice, and with cores to spare the system chooses well by itself.
        let mut all = system::allowed_cores();
        let is_switched_off =
            std::env::var_os("SHOAL_PIN_WORKERS").is_some_and(|value| value == "0");
        if is_switched_off || !(2..=workers).contains(&all.len()) {
            all.clear();
        }
        Arc::new(Self {
            free: Mutex::new(all.clone()),
            all,
        })
    }

    /// Pins sleeping threads to a free core, if there is one, so that whichever wakes does so there.
    pub fn pin_to_free_core(self: &Arc<Self>, threads: &[ThreadId]) -> Option<CoreLease> {
        let core = self.free.lock().pop()?;
        for &thread in threads {
            system::set_affinity(thread, &[core]);
        }
        Some(CoreLease {
            cores: self.clone(),
            core,
        })
    }

    /// Lets the system move a thread between cores again.
    pub fn unpin(&self, thread: ThreadId) {
        if !self.all.is_empty() {
            system::set_affinity(thread, &self.all);
        }
    }
}

impl Drop for CoreLease {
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

    pub fn set_affinity(thread: ThreadId, cores: &[usize]) {
        let mut set = CpuSet::new();
        for &core in cores {
            set.set(core)
                .expect("the core came from a set of this size");
        }
        // The system may refuse, which costs only speed.
        let _ = sched_setaffinity(thread, &set);
    }
}

/// Other systems place their threads unaided.
#[cfg(not(target_os = "linux"))]
mod system {
    pub type ThreadId = ();

    pub fn this_thread() -> ThreadId {}

    pub fn allowed_cores() -> Vec<usize> {
        Vec::new()
    }

    pub fn set_affinity(_: ThreadId, _: &[usize]) {}
}
