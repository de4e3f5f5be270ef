//! Divides a budget of statements among the kinds of transaction, and draws their samples.

use std::collections::BinaryHeap;

use itertools::Itertools;

use super::action::Ending;
use super::kinds::Kinds;
use super::reservoir::Ranked;
use super::thinning::{self, Budget, Candidate};
use super::{SEED, Transaction, TransactionKind};

/// A kind, and how many of its samples are drawn.
struct Stratum<'a> {
    weight: f64,
    ending: Ending,
    /// The samples, in the order in which to draw them.
    ranked: Vec<&'a Ranked>,
    /// The highest priority that the reservoir dropped.
    threshold: f64,
    drawn: usize,
}

pub fn draw(kinds: &Kinds, budget: usize) -> Vec<TransactionKind> {
    let mut strata = choose_kinds(kinds, budget);
    allocate(&mut strata, budget);
    strata.iter().map(Stratum::to_kind).collect()
}

/// Returns the kinds to keep, with one sample drawn from each.
fn choose_kinds(kinds: &Kinds, budget: usize) -> Vec<Stratum<'_>> {
    let mut strata = Vec::new();
    let mut candidates = Vec::new();
    let mut further_statements = 0;
    for (signature, kind) in kinds.iter() {
        let ranked = kind.reservoir.ranked();
        further_statements += ranked[1..].iter().map(|it| length(it)).sum::<usize>();
        candidates.push(Candidate {
            shapes: &signature.shapes,
            weight: kind.weight,
            cost: length(ranked[0]),
        });
        strata.push(Stratum {
            weight: kind.weight,
            ending: signature.ending,
            ranked,
            threshold: kind.reservoir.threshold(),
            drawn: 1,
        });
    }

    // Up to half of the budget is held back for further samples, lest the heavy kinds get only one.
    // A shape comes with its whole transaction, so covering the shapes may take more than their number.
    let shape_count = candidates.iter().flat_map(|it| it.shapes).unique().count();
    let budget = Budget {
        total: budget - further_statements.min(budget / 2),
        for_cover: if shape_count <= budget {
            budget.saturating_mul(2)
        } else {
            budget / 2
        },
    };
    let weights = thinning::thin(&candidates, budget, &mut fastrand::Rng::with_seed(SEED));

    let mut kept = Vec::new();
    for (stratum, weight) in strata.into_iter().zip(weights) {
        if let Some(weight) = weight {
            kept.push(Stratum { weight, ..stratum });
        }
    }
    kept
}

/// Spends the rest of the budget, so that a kind's samples go as the square root of its weight.
///
/// Each further sample goes to the kind with the highest claim, as seats do in D'Hondt's method.
fn allocate(strata: &mut [Stratum], budget: usize) {
    let spent = strata.iter().map(|stratum| length(stratum.ranked[0])).sum();
    let mut room = budget.saturating_sub(spent);

    let claims = strata.iter().map(Stratum::claim);
    let mut claims: BinaryHeap<(u64, usize)> = claims.zip(0..).collect();
    while let Some((_, position)) = claims.pop() {
        let stratum = &mut strata[position];
        if let Some(next) = stratum.ranked.get(stratum.drawn)
            && length(next) <= room
        {
            room -= length(next);
            stratum.drawn += 1;
            claims.push((stratum.claim(), position));
        }
    }
}

fn length(ranked: &Ranked) -> usize {
    ranked.sample.steps.len()
}

impl Stratum<'_> {
    /// Returns its claim to one more sample. The bits of positive numbers are ordered as the numbers are.
    fn claim(&self) -> u64 {
        (self.weight.sqrt() / (self.drawn + 1) as f64).to_bits()
    }

    fn to_kind(&self) -> TransactionKind {
        // A sample stands for at least the highest priority that is not drawn.
        let first_undrawn = self.ranked.get(self.drawn);
        let threshold = first_undrawn.map_or(self.threshold, |ranked| ranked.priority);
        let estimate = |ranked: &Ranked| ranked.sample.weight.max(threshold);

        let mut drawn = self.ranked[..self.drawn].to_vec();
        drawn.sort_by_key(|ranked| ranked.arrival);
        let total: f64 = drawn.iter().map(|ranked| estimate(ranked)).sum();

        let mut samples = Vec::new();
        for ranked in drawn {
            let file = &ranked.sample.file;
            let steps = ranked.sample.steps.iter();
            samples.push(Transaction {
                share: estimate(ranked) / total,
                statements: steps
                    .map(|(id, step)| (*id, step.statement(file)))
                    .collect(),
                is_rolled_back: self.ending == Ending::Rollback,
            });
        }
        TransactionKind {
            weight: self.weight,
            samples,
        }
    }
}
