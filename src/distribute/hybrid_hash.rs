//! Hybrid hash distribution, for a join whose probe side has a skewed key.
//!
//! Plain hashing would send all the rows of a popular value to one worker. Here those rows are dealt
//! out among all the workers instead, and each gets a copy of the build side's rows for that value.

use std::borrow::Cow;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::Distributor;
use super::candidate::Candidate;
use super::layout::{KeyPart, Layout};
use crate::plan::{Join, Operator, Route, Side};
use crate::vector::hash_into;

/// A value is popular if it has this share of its table's rows.
const POPULAR_SHARE: f64 = 0.3;

impl Distributor<'_> {
    /// Returns the hybrid form of a join that hashes both its sides, if it has a use for one.
    pub(super) fn hybrid_form<'p>(
        &self,
        join: &Join,
        hashed: &Candidate<'p>,
    ) -> Option<Candidate<'p>> {
        if !self.rules.is_parallel() || join.kind.tracks_matches(Side::Left) {
            return None;
        }
        let popular = self.popular_hashes(join)?;

        let mut hybrid = hashed.clone();
        for (side, exchange_in) in Side::BOTH.into_iter().zip(&mut hybrid.inputs) {
            let exchange_out = Rc::make_mut(&mut Rc::make_mut(exchange_in).inputs[0]);
            let Cow::Owned(Operator::ExchangeOut(exchange)) = &mut exchange_out.operator else {
                unreachable!("both sides are hashed");
            };
            exchange.route = Route::HybridHash {
                buckets: self.hash_buckets,
                popular: popular.clone(),
                side,
            };
        }

        // The key no longer says which worker has a row.
        if let Layout::Partitioned(partitioning) = &mut hybrid.layout {
            partitioning.key = vec![KeyPart::default()];
        }
        Some(hybrid)
    }

    /// Finds the popular values of the probe side's key in the sample of its table.
    fn popular_hashes(&self, join: &Join) -> Option<Arc<[u64]>> {
        let key = join.keys_of(Side::Right).exactly_one().ok()?;
        let source = self.columns[key.as_column()?].source.as_ref()?;
        let statistics = source.table.statistics();
        let sample = statistics.sample()?;
        if !statistics.is_sample_representative(source.position) {
            return None;
        }

        let mut hashes = vec![0; sample.rows];
        hash_into(
            &sample.column(source.position),
            key.ty.collation(),
            &mut hashes,
        );
        let counts = hashes.into_iter().counts().into_iter();
        let popular =
            counts.filter(|&(_, count)| count as f64 >= POPULAR_SHARE * sample.rows as f64);
        let popular: Arc<[u64]> = popular.map(|(hash, _)| hash).collect();
        (!popular.is_empty()).then_some(popular)
    }
}
