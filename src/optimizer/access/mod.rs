//! Access path selection: the index, if any, by which each scan finds its rows.
//!
//! The choice follows OceanBase's, so that a plan here predicts the one there:
//!
//! 1. Hints say which indexes may be used.
//! 2. If equalities fix an index's whole key, a rule takes it. The best is one that is unique and
//!    *covering*, which means that it has every column that the scan needs. Next is one that is
//!    covering, and then one that is unique.
//! 3. If some range has few rows, the full scan is dropped.
//! 4. The cheapest of the remaining paths wins.
//!
//! | Module | Job |
//! |---|---|
//! | this file | those four steps |
//! | `ranges` | turning filters into ranges of an index's key |
//! | `candidate` | one way to read a scan's rows, and its cost |
//! | `order` | using an index's order for ORDER BY with LIMIT |
//! | `lookup` | joins that look their rows up |

mod candidate;
mod lookup;
mod order;
mod ranges;

use crate::error::Result;
use crate::plan::{
    Basis, HintKind, HintNumber, Hints, IndexHint, Operator, Plan, Query, RejectedIndex, Rejection,
    Scan,
};
use candidate::Candidate;
use order::WantedOrder;

pub use lookup::choose_lookups;

/// A range of at most this many rows removes the full scan from the choice.
const FEW_ROWS: f64 = 1000.0;

pub fn choose_paths(query: &mut Query) -> Result<()> {
    let mut scan_count = 0;
    query.plan.visit(&mut |plan| {
        scan_count += usize::from(matches!(plan.operator, Operator::Scan(_)));
    });
    let mut chooser = Chooser {
        hints: &mut query.hints,
        has_one_scan: scan_count == 1,
    };
    chooser.visit(&mut query.plan, None);
    Ok(())
}

struct Chooser<'a> {
    hints: &'a mut Hints,
    has_one_scan: bool,
}

impl Chooser<'_> {
    /// Chooses the path of each scan in `plan`, whose rows are wanted in `order` if one is given.
    /// Returns whether they now come in that order.
    fn visit(&mut self, plan: &mut Plan, order: Option<WantedOrder>) -> bool {
        match &mut plan.operator {
            Operator::Scan(scan) => {
                let passing_rows = plan.estimated_rows.expect("the plan has been estimated");
                self.choose(scan, passing_rows, order.as_ref());
                let Some(first_rows) = scan.path.first_rows else {
                    return false;
                };
                let most_rows = (first_rows.count * scan.partitions.len()) as f64;
                plan.estimated_rows = Some(passing_rows.min(most_rows));
                scan.partitions.len() == 1
            }
            Operator::Compute(projections) => {
                let order = order.map(|order| order.below(projections));
                let is_ordered = self.visit(&mut plan.inputs[0], order);
                plan.estimated_rows = plan.inputs[0].estimated_rows;
                is_ordered
            }

            // The first rows of several partitions must still be sorted together.
            Operator::Sort(sort) => {
                let order = WantedOrder::of(sort);
                if self.visit(&mut plan.inputs[0], order) {
                    let mut sorted = plan.inputs.remove(0);
                    sorted.output = plan.output.clone();
                    sorted.estimated_rows = plan.estimated_rows;
                    *plan = sorted;
                }
                false
            }
            _ => {
                for input in &mut plan.inputs {
                    self.visit(input, None);
                }
                false
            }
        }
    }

    fn choose(&mut self, scan: &mut Scan, passing_rows: f64, order: Option<&WantedOrder>) {
        let allowed = AllowedIndexes::of(scan, self.hints);
        allowed.mark_hints_obeyed(self.hints);
        if scan.partitions.is_empty() {
            return;
        }

        // The commonest scan of all needs no comparison of paths.
        let mut rejected = allowed.rejected.clone();
        let candidates = match Candidate::get_by_primary_key(scan) {
            Some(get) if allowed.indexes.contains(&None) => {
                let others = allowed.indexes.iter().flatten();
                rejected.extend(others.map(|&index| RejectedIndex {
                    index,
                    reason: Rejection::Outranked,
                }));
                vec![get]
            }
            _ => self.candidates(scan, &allowed, passing_rows, order, &mut rejected),
        };

        let (best, mut basis) = pick(&candidates);
        if let Some(hint) = allowed.forced_by {
            basis = Basis::Hint(hint);
        }
        let mut chosen = None;
        for (position, candidate) in candidates.into_iter().enumerate() {
            if position == best {
                chosen = Some(candidate);
            } else if let Some(index) = candidate.path.index {
                let reason = match basis {
                    Basis::WholeKey => Rejection::Outranked,
                    _ => Rejection::Dearer {
                        entries: candidate.rows_read,
                        index_back: candidate.path.index_back,
                    },
                };
                rejected.push(RejectedIndex { index, reason });
            }
        }

        chosen.expect("a candidate was picked").apply_to(scan);
        rejected.sort_by_key(|rejected| rejected.index);
        scan.path.basis = basis;
        scan.path.rejected = rejected;
    }

    /// Lists the paths that are worth comparing, of which there is at least one. Each index that has
    /// none is added to `rejected`.
    fn candidates(
        &self,
        scan: &Scan,
        allowed: &AllowedIndexes,
        passing_rows: f64,
        order: Option<&WantedOrder>,
        rejected: &mut Vec<RejectedIndex>,
    ) -> Vec<Candidate> {
        let mut candidates = Vec::new();
        if allowed.forced_by.is_none() {
            candidates.push(Candidate::full_scan(scan));
        }

        for &index in &allowed.indexes {
            let mut candidate = Candidate::through(scan, index);
            if let Some(order) = order {
                candidate.use_order_if_cheaper(scan, order, passing_rows);
            }

            // A whole index that covers the scan is less to read than the table. In a join it is
            // passed over, since it might cost the join its partitioning. So is a global one, if the
            // scan gives the table's partition key to a grouping that could use it.
            let mut partition_key = scan.table.schema.scheme.columns.iter();
            let loses_partitioning = scan.table.store(index).is_global_index()
                && partition_key.any(|&position| scan.id_of(position).is_some());
            let is_narrower_copy = index.is_some()
                && !loses_partitioning
                && self.has_one_scan
                && scan.filters.is_empty()
                && !candidate.path.index_back;
            if candidate.is_selective() || is_narrower_copy || allowed.forced_by.is_some() {
                candidates.push(candidate);
            } else if let Some(index) = index {
                let reason = ranges::why_none(scan, index);
                rejected.push(RejectedIndex { index, reason });
            }
        }
        candidates
    }
}

/// Returns the position of the best candidate, and what makes it so.
fn pick(candidates: &[Candidate]) -> (usize, Basis) {
    let cheapest = |is_eligible: &dyn Fn(&Candidate) -> bool| {
        let eligible = (0..candidates.len()).filter(|&at| is_eligible(&candidates[at]));
        eligible.min_by(|&a, &b| candidates[a].cost.total_cmp(&candidates[b].cost))
    };

    if let Some(best_rule) = candidates.iter().filter_map(Candidate::rule).min()
        && let Some(best) = cheapest(&|candidate| candidate.rule() == Some(best_rule))
    {
        return (best, Basis::WholeKey);
    }

    let has_few_rows =
        |candidate: &Candidate| candidate.has_ranges() && candidate.rows_in_ranges <= FEW_ROWS;
    if candidates.iter().any(has_few_rows)
        && let Some(best) = cheapest(&Candidate::is_selective)
    {
        return (best, Basis::FewRows);
    }
    let best = cheapest(&|_| true).expect("a scan has at least one path");
    (best, Basis::Cost)
}

/// The indexes that one scan may search.
struct AllowedIndexes {
    /// `None` stands for the table's own key.
    indexes: Vec<Option<usize>>,
    rejected: Vec<RejectedIndex>,
    /// A hint that leaves the scan no choice but one of `indexes`.
    forced_by: Option<HintNumber>,
    /// The hints that are about the scan.
    hints: Vec<HintNumber>,
}

impl AllowedIndexes {
    fn of(scan: &Scan, hints: &Hints) -> Self {
        let mut used: Vec<Option<usize>> = Vec::new();
        let mut ignored = Vec::new();
        let mut allowed = Self {
            indexes: Vec::new(),
            rejected: Vec::new(),
            forced_by: None,
            hints: Vec::new(),
        };
        for (number, kind) in hints.understood() {
            let HintKind::Index(identity, hint) = kind else {
                continue;
            };
            if *identity != scan.identity {
                continue;
            }
            allowed.hints.push(number);
            match hint {
                IndexHint::Use(indexes) => {
                    allowed.forced_by = Some(number);
                    used.extend(indexes);
                }
                IndexHint::Ignore(indexes) => {
                    ignored.extend(indexes.iter().map(|&index| (index, number)));
                }
            }
        }

        // An index that cannot be read at all is ruled out before any hint is looked at.
        let all_indexes = (0..scan.table.indexes.len()).map(Some);
        for index in [None].into_iter().chain(all_indexes) {
            let store = scan.table.store(index);
            let reason = if store.definition().is_some_and(|index| !index.visible) {
                Rejection::Invisible
            } else if store.is_global_index() && scan.pruning.named {
                Rejection::PartitionClause
            } else if let Some(&(_, hint)) = ignored.iter().find(|(named, _)| *named == index) {
                Rejection::Hint(hint)
            } else if let Some(hint) = allowed.forced_by
                && !used.contains(&index)
            {
                Rejection::Hint(hint)
            } else {
                allowed.indexes.push(index);
                continue;
            };
            if let Some(index) = index {
                allowed.rejected.push(RejectedIndex { index, reason });
            }
        }

        // If nothing that a hint asks for can be read, the scan falls back on the whole table.
        if allowed.indexes.is_empty()
            && let Some(forcing) = allowed.forced_by.take()
        {
            allowed.hints.retain(|&hint| hint != forcing);
        }
        allowed
    }

    fn mark_hints_obeyed(&self, hints: &mut Hints) {
        for &hint in &self.hints {
            hints.mark_obeyed(hint);
        }
    }
}
