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
pub struct Schedule {
    events: Vec<Event>,
}

#[derive(Debug)]
struct Event {
    /// The command runs this many steps after the event before it.
    steps: usize,
    command: String,
}

impl Schedule {
    pub fn new(rng: &mut Rng, running: &[usize]) -> Self {
        let mut events = Vec::new();
        for _ in 0..rng.usize(1..=2) {
            // At most two servers stop together, and one is always left running.
            let mut servers = rng.some(running);
            rng.shuffle(&mut servers);
            servers.truncate(2.min(running.len() - 1));
            for verb in ["STOP", "START"] {
                for server in &servers {
                    events.push(Event {
                        steps: rng.usize(..4),
                        command: format!("ALTER SYSTEM {verb} SERVER {server}"),
                    });
                }
            }
        }
        Self { events }
    }

    /// Runs `statement`, while a second session carries out the schedule.
    pub fn during<T>(&self, client: &mut Client, statement: impl FnOnce(&mut Client) -> T) -> T {
        let mut operator = client.database.session();
        let monitor = client.session.monitor();

        // A step is any change in the statement's progress. Once the statement has ended nothing
        // waits, so the remaining events run at once and every server is started again.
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
                for event in &self.events {
                    for _ in 0..event.steps {
                        await_step();
                    }
                    operator.query(&event.command).unwrap();
                }
            });
            let result = statement(client);
            ended.store(true, Ordering::Relaxed);
            result
        })
    }
}

/// Counts of the process's threads and open files. Each is `None` on a system that does not list them.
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

    /// Waits for the counts to return to these, since a joined thread is still listed for a moment.
    pub fn are_back(&self) -> bool {
        for _ in 0..10_000 {
            if Self::held() == *self {
                return true;
            }
            thread::sleep(Duration::from_millis(1));
        }
        false
    }
}
