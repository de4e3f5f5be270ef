//! Carries runtime filters from the job that publishes them to the later jobs that use them.
//!
//! A filter is built once, from the keys of all the publishing tasks. On a real cluster it would have
//! to cross the network, so its bytes count as traffic, by this formula: each publishing server holds
//! a share of the filter in proportion to its keys, and each server that uses the filter fetches
//! every share once.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::catalog::ServerId;
use crate::exec::{PublishedKeys, RuntimeFilters};
use crate::plan::{FilterId, Job, Operator};
use crate::vector::KeyFilter;

#[derive(Default)]
pub struct FilterExchange {
    /// The keys that the open job's tasks have collected, by their servers.
    keys: BTreeMap<ServerId, Vec<PublishedKeys>>,
    published: RuntimeFilters,
    shares: BTreeMap<FilterId, Vec<FilterShare>>,
    /// The filters that each server has fetched.
    delivered: BTreeSet<(ServerId, FilterId)>,
}

/// The part of a filter that one server holds.
#[derive(Clone, Copy)]
pub struct FilterShare {
    pub holder: ServerId,
    pub bytes: usize,
}

impl FilterExchange {
    /// The filters of the jobs that have finished.
    pub fn published(&self) -> &RuntimeFilters {
        &self.published
    }

    /// Takes the keys of a task that has finished on `server`.
    pub fn collect(&mut self, server: ServerId, keys: Vec<PublishedKeys>) {
        self.keys.entry(server).or_default().extend(keys);
    }

    pub fn discard_keys(&mut self) {
        self.keys.clear();
    }

    /// Builds the filters of a job's exchange, once all of its tasks have given their keys.
    pub fn publish(&mut self, job: &Job) {
        let exchange = job.exchange().expect("the root job publishes nothing");
        for filter in &exchange.publishes {
            self.build(filter.id);
        }
    }

    /// Builds one filter, all of whose keys have been collected.
    pub fn build(&mut self, id: FilterId) {
        let all_keys = self.keys.values().flatten();
        let own_keys = all_keys.filter(|keys| keys.filter == id);
        if let Some(filter) = KeyFilter::new(own_keys.map(|keys| &keys.values)) {
            self.shares.insert(id, self.share_out(id, filter.bytes()));
            self.published.insert(id, Arc::new(filter));
        }
    }

    fn share_out(&self, id: FilterId, filter_bytes: usize) -> Vec<FilterShare> {
        let count_keys = |batches: &Vec<PublishedKeys>| -> usize {
            let own_keys = batches.iter().filter(|keys| keys.filter == id);
            own_keys.map(|keys| keys.values.len()).sum()
        };
        let all_keys: usize = self.keys.values().map(count_keys).sum();

        let mut shares = Vec::new();
        for (&holder, batches) in &self.keys {
            let keys = count_keys(batches);
            if keys > 0 {
                // A server that has few keys would send them as they are.
                let proportion = (filter_bytes * keys).div_ceil(all_keys);
                let bytes = proportion.min(keys * size_of::<i64>());
                shares.push(FilterShare { holder, bytes });
            }
        }
        shares
    }

    /// Returns the shares that `server` must fetch from other servers to run a task of `job`. There
    /// are none if an earlier task has fetched them.
    pub fn deliver(&mut self, job: &Job, server: ServerId) -> Vec<FilterShare> {
        let mut fetched = Vec::new();
        job.plan.visit(&mut |plan| {
            let Operator::Scan(scan) = &plan.operator else {
                return;
            };
            for filter in &scan.runtime_filters {
                if let Some(shares) = self.shares.get(&filter.id)
                    && self.delivered.insert((server, filter.id))
                {
                    fetched.extend(shares.iter().filter(|share| share.holder != server));
                }
            }
        });
        fetched
    }
}
