//! A weighted random sample of one kind's transactions.
//!
//! This is priority sampling (Duffield, Lund and Thorup). A transaction's priority is its weight divided
//! by a uniform random number, and those with the highest priorities are kept. Each then stands for
//! its own weight or for the highest priority that was dropped, whichever is more. So a sample that
//! has dropped nothing is exact, and any sample can be cut down to a smaller one.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::{ShapeId, Statement};

/// A statement, in less memory than a [`Statement`] takes.
pub struct Step {
    pub sql: Box<str>,
    pub line: usize,
    pub database: Option<Arc<str>>,
    pub settings: Arc<[String]>,
}

impl Step {
    /// Returns about how much memory it takes, apart from what it shares with the step before.
    pub fn bytes(&self, previous: Option<&Step>) -> usize {
        let mut bytes = size_of::<(ShapeId, Self)>() + self.sql.len();
        if previous.is_none_or(|previous| !Arc::ptr_eq(&previous.settings, &self.settings)) {
            for text in self.settings.iter() {
                bytes += size_of::<String>() + text.len();
            }
        }
        bytes + self.database.as_ref().map_or(0, |name| name.len())
    }

    pub fn statement(&self, file: &str) -> Statement {
        Statement {
            sql: self.sql.to_string(),
            origin: format!("{file}:{}", self.line),
            database: self.database.clone(),
            settings: Arc::clone(&self.settings),
        }
    }
}

/// A transaction.
pub struct Sample {
    pub file: Arc<str>,
    pub steps: Vec<(ShapeId, Step)>,
    pub weight: f64,
    /// About how much memory it takes.
    pub bytes: usize,
}

impl Sample {
    pub fn new(file: Arc<str>, steps: Vec<(ShapeId, Step)>, weight: f64) -> Self {
        let mut bytes = size_of::<Ranked>();
        let mut previous = None;
        for (_, step) in &steps {
            bytes += step.bytes(previous);
            previous = Some(step);
        }
        Self {
            file,
            steps,
            weight,
            bytes,
        }
    }
}

/// A sample, ordered by its priority.
pub struct Ranked {
    pub sample: Sample,
    pub priority: f64,
    /// How many transactions of its kind came before it.
    pub arrival: u64,
}

impl Ord for Ranked {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_priority = self.priority.total_cmp(&other.priority);
        by_priority.then(other.arrival.cmp(&self.arrival))
    }
}

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ranked {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Ranked {}

#[derive(Default)]
pub struct Reservoir {
    lowest_first: BinaryHeap<Reverse<Ranked>>,
    /// The highest priority that was dropped, or 0.
    threshold: f64,
    arrivals: u64,
    bytes: usize,
}

impl Reservoir {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn threshold(&self) -> f64 {
        self.threshold
    }

    /// Offers a transaction. `chance` is a uniform random number above 0 and up to 1.
    pub fn offer(&mut self, sample: Sample, chance: f64, capacity: usize) {
        let priority = sample.weight / chance;
        let arrival = self.arrivals;
        self.arrivals += 1;
        if priority < self.threshold {
            return;
        }

        self.bytes += sample.bytes;
        self.lowest_first.push(Reverse(Ranked {
            sample,
            priority,
            arrival,
        }));
        self.drop_beyond(capacity);
    }

    /// Lowers the capacity, and gives the memory back.
    pub fn shrink_to(&mut self, capacity: usize) {
        self.drop_beyond(capacity);
        self.lowest_first.shrink_to_fit();
    }

    fn drop_beyond(&mut self, capacity: usize) {
        while self.lowest_first.len() > capacity
            && let Some(Reverse(dropped)) = self.lowest_first.pop()
        {
            self.threshold = dropped.priority;
            self.bytes -= dropped.sample.bytes;
        }
    }

    /// Returns the samples, with the highest priority first.
    pub fn ranked(&self) -> Vec<&Ranked> {
        let mut ranked: Vec<&Ranked> = self.lowest_first.iter().map(|it| &it.0).collect();
        ranked.sort_unstable_by(|a, b| b.cmp(a));
        ranked
    }
}
