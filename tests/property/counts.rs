//! The tally that a run prints, which shows what it has covered.

use std::collections::BTreeMap;

/// How often each thing happened.
#[derive(Default)]
pub struct Counts(pub BTreeMap<&'static str, u64>);

impl Counts {
    pub fn add(&mut self, what: &'static str, count: impl Into<u64>) {
        *self.0.entry(what).or_default() += count.into();
    }
}
