//! Ends the connections that are late or whose clients have gone, and watches the process's memory.
//!
//! Before a connection waits, it stores the time by which the wait must end. That costs no system call,
//! and it bounds a whole packet, where a socket's own timeout would start anew with each byte.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use socket2::Socket;
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use crate::exec::MemoryPool;
use crate::session::Session;
use crate::system::Process;

/// This stands in place of a deadline while a statement runs.
const RUNNING: u64 = u64::MAX;

/// Memory is measured once in this many milliseconds.
const MEMORY_INTERVAL_MS: u64 = 250;

pub struct Watchdog {
    pub max_memory: usize,
    started: Instant,
    shared: Arc<Watched>,
    /// The means to measure memory, if the platform has one, and when that is next due.
    system: Mutex<(Option<System>, u64)>,
}

#[derive(Default)]
struct Watched {
    /// The milliseconds since the start, as of the last tick.
    now_ms: AtomicU64,
    connections: Mutex<BTreeMap<u64, Arc<Entry>>>,
}

struct Entry {
    socket: Arc<Socket>,
    process: Arc<Process>,
    deadline_ms: AtomicU64,
}

/// One connection's place under the watchdog, which it keeps until this is dropped.
pub struct Watch {
    id: u64,
    entry: Arc<Entry>,
    shared: Arc<Watched>,
}

impl Watchdog {
    pub fn new(max_memory: usize) -> Self {
        Self {
            max_memory,
            started: Instant::now(),
            shared: Arc::default(),
            system: Mutex::new((System::new().ok(), 0)),
        }
    }

    pub fn connection_count(&self) -> usize {
        self.shared.connections.lock().len()
    }

    pub fn watch(&self, session: &Session, socket: Arc<Socket>) -> Watch {
        self.read_clock();
        let entry = Arc::new(Entry {
            socket,
            process: session.process().clone(),
            deadline_ms: AtomicU64::new(RUNNING),
        });
        self.shared
            .connections
            .lock()
            .insert(session.id(), entry.clone());
        Watch {
            id: session.id(),
            entry,
            shared: self.shared.clone(),
        }
    }

    fn read_clock(&self) -> u64 {
        let now_ms = self.started.elapsed().as_millis() as u64;
        self.shared.now_ms.fetch_max(now_ms, Relaxed);
        now_ms
    }

    pub fn tick(&self, memory: &MemoryPool) {
        let now_ms = self.read_clock();
        for entry in self.shared.connections.lock().values() {
            // A connection that waits for its client learns by itself that the client has gone.
            let is_over = match entry.deadline_ms.load(Relaxed) {
                RUNNING => has_closed(&entry.socket),
                deadline_ms => now_ms > deadline_ms,
            };
            if is_over {
                entry.process.kill();
            }
        }

        let (system, due_ms) = &mut *self.system.lock();
        if now_ms >= *due_ms {
            *due_ms = now_ms + MEMORY_INTERVAL_MS;
            let is_full = system
                .as_mut()
                .and_then(resident_bytes)
                .is_some_and(|bytes| bytes > self.max_memory as u64);
            memory.is_process_full.store(is_full, Relaxed);
        }
    }

    /// Kills every connection, and returns how many there still are.
    pub fn kill_all(&self) -> usize {
        let connections = self.shared.connections.lock();
        for entry in connections.values() {
            entry.process.kill();
        }
        connections.len()
    }
}

impl Watch {
    /// Has the connection ended if it is still waiting for its client after `time`.
    pub fn allow(&self, time: Duration) {
        let deadline_ms = self.shared.now_ms.load(Relaxed) + time.as_millis() as u64;
        self.entry.deadline_ms.store(deadline_ms, Relaxed);
    }

    /// Says that the connection no longer waits for its client.
    pub fn start_running(&self) {
        self.entry.deadline_ms.store(RUNNING, Relaxed);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.shared.connections.lock().remove(&self.id);
    }
}

/// Whether the other end has closed a socket. This neither waits nor takes any bytes.
#[cfg(unix)]
fn has_closed(socket: &Socket) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};

    // Only Linux tells of a close that unread bytes come before.
    #[cfg(target_os = "linux")]
    let wanted = PollFlags::RDHUP;
    #[cfg(not(target_os = "linux"))]
    let wanted = PollFlags::HUP;

    let mut watched = [PollFd::new(socket, wanted)];
    poll(&mut watched, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

#[cfg(not(unix))]
fn has_closed(_: &Socket) -> bool {
    false
}

fn resident_bytes(system: &mut System) -> Option<u64> {
    let pid = sysinfo::get_current_pid().ok()?;
    let only_memory = ProcessRefreshKind::nothing().with_memory().without_tasks();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_memory);
    Some(system.process(pid)?.memory())
}
