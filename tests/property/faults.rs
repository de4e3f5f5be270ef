//! Servers that stop in the middle of a statement, and what a statement must not leave behind.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use fastrand::Rng;

use crate::client::Client;
use crate::random::Choose;

/// Each server stops after some steps of the statement's progress, and starts again after some more.
/// Steps, unlike times, fall inside the statement on any build and machine.
#[derive(Debug)]
pub struct Schedule(Vec<(usize, String)>);

impl Schedule {
    pub fn new(rng: &mut Rng, running: &[usize]) -> Self {
        let mut events = Vec::new();
        for _ in 0..rng.usize(1..=2) {
            let mut servers = rng.some(running);
            rng.shuffle(&mut servers);
            servers.truncate(2.min(running.len() - 1));
            for verb in ["STOP", "START"] {
                let event = |server| {
                    (
                        rng.usize(..4),
                        format!("ALTER SYSTEM {verb} SERVER {server}"),
                    )
                };
                events.extend(servers.iter().map(event));
            }
        }
        Self(events)
    }

    pub fn during<T>(&self, client: &mut Client, statement: impl FnOnce(&mut Client) -> T) -> T {
        let (mut operator, monitor) = (client.database.session(), client.session.monitor());
        let ended = AtomicBool::new(false);
        let place = || {
            monitor
                .progress()
                .map(|progress| (progress.label, progress.done))
        };
        let await_step = || {
            let before = place();
            while place() == before && !ended.load(Ordering::Relaxed) {
                thread::sleep(Duration::from_micros(10));
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                await_step();
                for (steps, command) in &self.0 {
                    (0..*steps).for_each(|_| await_step());
                    operator.query(command).unwrap();
                }
            });
            let result = statement(client);
            ended.store(true, Ordering::Relaxed);
            result
        })
    }
}

/// The process's threads and open files; `None` on a system that does not list them.
#[derive(Debug, PartialEq)]
pub struct Resources {
    threads: Option<usize>,
    files: Option<usize>,
}

impl Resources {
    pub fn held() -> Self {
        let count = |folder| std::fs::read_dir(folder).ok().map(Iterator::count);
        Self {
            threads: count("/proc/self/task"),
            files: count("/proc/self/fd"),
        }
    }

    /// A thread is still listed for a moment after it has been joined.
    pub fn are_back(&self) -> bool {
        (0..10_000).any(|attempt| {
            thread::sleep(Duration::from_millis(attempt.min(1)));
            Self::held() == *self
        })
    }
}
