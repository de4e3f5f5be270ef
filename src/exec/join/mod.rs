//! The hash join, for every kind of join. The left input, the build side, is read whole into a hash
//! table. The right input, the probe side, then streams past it a batch at a time.
//!
//! A join with no keys puts all build rows under one empty key, which makes it a nested-loop join.
//! A nested-loop join that looks rows up is batched: its inner scan gets all the outer keys at once, and
//! the rows that it finds are matched with the outer ones through the same hash table.
//!
//! | Module | Job |
//! |---|---|
//! | this file | the operator, and the rows that each kind of join gives |
//! | `hash_table` | finding the build rows that each probe row matches |
//! | `key_index`, `ranges` | the candidates by equal keys, and by inequalities |
//! | `comparison` | a condition that compares the two sides; semi joins that have only that |
//! | `null_aware` | the null-aware anti join and mark join |

pub mod comparison;
mod hash_table;
pub mod key_index;
mod null_aware;
mod ranges;

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{
    Consumer, Executor, Flow, Halt, Materialized, PublishedKeys, Reservation, RuntimeFilters,
};
use crate::error::Result;
use crate::plan::{Join, JoinKind, Operator, OperatorId, Plan, Side};
use crate::vector::{Batch, Data, KeyFilter, Vector, mask_of, rows_in_mask};
use hash_table::JoinHashTable;
use null_aware::NullAware;

/// The inputs are swapped at run time if the build side turns out this many times the larger.
const SWAP_RATIO: usize = 2;

/// An input of a join in a recursion is kept from round to round only if it has this many rows.
const MIN_LASTING_ROWS: f64 = 1000.0;

/// A join's build side, ready to be probed.
pub struct BuildSide {
    table: JoinHashTable,
    null_aware: Option<NullAware>,
    /// The runtime filters that were made from the table's keys.
    filters: RuntimeFilters,
    _reservation: Reservation,
}

impl BuildSide {
    pub fn rows(&self) -> &Batch {
        &self.table.rows
    }
}

/// The build sides that one job's tasks share, by their joins' ids.
#[derive(Default)]
pub struct SharedBuilds(Mutex<BTreeMap<OperatorId, Arc<SharedBuild>>>);

/// The first task to come holds this lock while it builds, so the others wait for its result.
type SharedBuild = Mutex<Option<Result<Arc<BuildSide>>>>;

impl SharedBuilds {
    fn get_or_build(
        &self,
        join: OperatorId,
        build: impl FnOnce() -> Flow<Arc<BuildSide>>,
    ) -> Flow<Arc<BuildSide>> {
        let shared = self.0.lock().entry(join).or_default().clone();
        let mut built = shared.lock();
        if let Some(result) = &*built {
            return Ok(result.clone()?);
        }

        // An error is kept too, since rows that came through a channel cannot be read again.
        let result = match build() {
            Ok(build_side) => Ok(build_side),
            Err(Halt::Failed(error)) => Err(error),
            Err(halt) => return Err(halt),
        };
        *built = Some(result.clone());
        Ok(result?)
    }
}

/// A join as one task runs it, which may be with the plan's sides swapped.
struct RunningJoin<'a> {
    /// The operator as it was planned, whose inputs are never swapped. It gives the id and the output.
    plan: &'a Plan,
    /// The join as it runs, in which the left side is always built, and the right side probes.
    join: &'a Join,
    build_input: &'a Plan,
    probe_input: &'a Plan,
}

impl Executor<'_> {
    pub(super) fn join(&self, plan: &Plan, join: &Join, consumer: Consumer) -> Flow {
        let left = plan.input(Side::Left);
        let right = plan.input(Side::Right);

        if let Some(lasting) = self.lasting_side(plan, join) {
            return self.join_in_recursion(plan, join, lasting, consumer);
        }

        // Inputs that finished jobs wrote have exact sizes, which beat the planner's estimates.
        let may_swap = !join.shared_build && join.null_aware.is_none() && join.hinted.is_none();
        if may_swap
            && let Some(left_rows) = self.exact_rows(left)
            && let Some(right_rows) = self.exact_rows(right)
            && left_rows > SWAP_RATIO * right_rows
        {
            let flipped = join.clone().flipped();
            let swapped = RunningJoin {
                plan,
                join: &flipped,
                build_input: right,
                probe_input: left,
            };
            return self.build_and_probe(&swapped, consumer);
        }
        self.build_and_probe(
            &RunningJoin {
                plan,
                join,
                build_input: left,
                probe_input: right,
            },
            consumer,
        )
    }

    fn exact_rows(&self, input: &Plan) -> Option<usize> {
        match input.operator {
            _ if input.operator.reads_slices() => self.inputs.slice_rows(input.id),
            _ => None,
        }
    }

    /// The side of a join in a recursion that is large and the same in every round, if there is one.
    fn lasting_side(&self, plan: &Plan, join: &Join) -> Option<Side> {
        let may_rebuild = !join.is_lookup
            && !join.shared_build
            && join.null_aware.is_none()
            && join.hinted.is_none()
            && join.publishes.iter().all(|filter| !filter.crosses_jobs);
        if !may_rebuild || self.work_tables.borrow().is_empty() {
            return None;
        }

        // A scan that another join filters gives other rows in each round. One that calls other
        // servers would do so in each round on a real cluster, and its calls must be counted.
        let is_same_in_each_round = |input: &Plan| {
            let filters = self.runtime_filters.borrow();
            let mut is_same = !input.reads_outer_work_table() && !input.is_volatile();
            input.visit(&mut |plan| {
                if let Operator::Scan(scan) = &plan.operator {
                    let is_filtered = scan
                        .runtime_filters
                        .iter()
                        .any(|filter| filters.contains_key(&filter.id));
                    is_same &= !is_filtered && !scan.path.is_distributed;
                }
            });
            is_same
        };
        Side::BOTH.into_iter().find(|&side| {
            let input = plan.input(side);
            plan.input(side.other()).reads_outer_work_table()
                && input.rows() >= MIN_LASTING_ROWS
                && is_same_in_each_round(input)
        })
    }

    /// Builds the `lasting` side in the first round, and probes that same table in every round.
    fn join_in_recursion(
        &self,
        plan: &Plan,
        join: &Join,
        lasting: Side,
        consumer: Consumer,
    ) -> Flow {
        let mut join = match lasting {
            Side::Left => join.clone(),
            Side::Right => join.clone().flipped(),
        };
        join.publishes.clear();
        let running = RunningJoin {
            plan,
            join: &join,
            build_input: plan.input(lasting),
            probe_input: plan.input(lasting.other()),
        };

        let built = self.lasting_builds.borrow().get(&plan.id).cloned();
        let build_side = match built {
            Some(build_side) => build_side,
            None => self.build(&running)?,
        };
        self.lasting_builds
            .borrow_mut()
            .insert(plan.id, build_side.clone());
        self.probe(&running, &build_side, consumer)
    }

    fn build_and_probe(&self, running: &RunningJoin, consumer: Consumer) -> Flow {
        let build_side = self.build_or_share(running)?;
        self.probe(running, &build_side, consumer)
    }

    /// Builds the hash table, or takes the one that another task of this job has built.
    fn build_or_share(&self, running: &RunningJoin) -> Flow<Arc<BuildSide>> {
        if !running.join.shared_build {
            return self.build(running);
        }

        // A task that waits for the builder has come to the build side as much as the builder has.
        self.inputs.reach(running.build_input.first_leaf().id);
        self.shared_builds
            .get_or_build(running.plan.id, || self.build(running))
    }

    /// Runs only the build side of a join, for an operator that does the rest in its own way.
    pub(super) fn build_left_side(&self, plan: &Plan, join: &Join) -> Flow<Arc<BuildSide>> {
        self.build_or_share(&RunningJoin {
            plan,
            join,
            build_input: plan.input(Side::Left),
            probe_input: plan.input(Side::Right),
        })
    }

    /// Lets the scans on a join's probe side use the runtime filters of its build side.
    pub(super) fn hand_filters_to_scans(&self, join: &Join, build_side: &BuildSide) {
        // A join inside a recursion runs again in each round, and a filter from an earlier round must
        // not outlive its table.
        let mut filters = self.runtime_filters.borrow_mut();
        for published in &join.publishes {
            filters.remove(&published.id);
        }
        filters.extend(build_side.filters.clone());
    }

    fn probe(&self, running: &RunningJoin, build_side: &BuildSide, consumer: Consumer) -> Flow {
        let join = running.join;

        // An empty table matches nothing, so the probe side need not run unless its rows are kept.
        if build_side.table.rows.rows == 0 && !join.kind.keeps_unmatched(Side::Right) {
            return Ok(());
        }

        self.hand_filters_to_scans(join, build_side);

        // An inner scan that looks rows up reads only those that have the table's keys.
        if join.is_lookup {
            let keys = build_side.table.key_values.clone();
            let scan = running.probe_input.first_leaf();
            self.lookup_keys.borrow_mut().insert(scan.id, keys);
        }

        // Probe in the way that suits what the join gives.
        match join.kind {
            JoinKind::Inner | JoinKind::Outer(_) | JoinKind::Full => {
                self.probe_for_pairs(running, &build_side.table, consumer)
            }
            JoinKind::Semi(kept) | JoinKind::Anti(kept) | JoinKind::Mark(kept, _) => match kept {
                Side::Right => self.probe_keeping_probe_rows(running, build_side, consumer),
                Side::Left => self.probe_keeping_build_rows(running, &build_side.table, consumer),
            },
        }
    }

    fn build(&self, running: &RunningJoin) -> Flow<Arc<BuildSide>> {
        let join = running.join;
        let Materialized {
            mut rows,
            mut reservation,
        } = self.materialize(running.plan, running.build_input)?;

        // Strings that are dictionary entries are cheap to copy to each row that matches them.
        rows.vectors = rows
            .vectors
            .into_iter()
            .map(Vector::into_dictionary)
            .collect();

        // A pair matches only if a null-aware comparison is true, so that is a key or a condition too.
        let mut keys = join.keys.clone();
        let mut conditions = join.conditions.clone();
        let mut null_aware = None;
        if let Some(comparison) = &join.null_aware {
            let equalities = null_aware::equalities_in(comparison, running.build_input);
            null_aware = Some(NullAware::new(
                &rows,
                join,
                comparison,
                equalities.as_deref(),
                self.limits.reserve(),
            )?);
            match equalities {
                Some(equalities) => keys.extend(equalities),
                None => conditions.push(comparison.clone()),
            }
        }
        let table = JoinHashTable::new(rows, keys, conditions)?;
        self.reserve(running.plan, &mut reservation, table.memory_bytes())?;

        // Not every set of keys can be made a filter. A scan simply does without one that is missing.
        let mut filters = RuntimeFilters::new();
        for published in &join.publishes {
            let collation = join.keys[published.key].side(Side::Left).ty.collation();
            let keys = KeyFilter::keys_for(&table.key_values[published.key], collation);
            if published.crosses_jobs {
                self.inputs.publish(PublishedKeys {
                    filter: published.id,
                    values: keys.clone(),
                });
            }
            if let Some(filter) = KeyFilter::new([&keys]) {
                filters.insert(published.id, Arc::new(filter));
            }
        }
        Ok(Arc::new(BuildSide {
            table,
            null_aware,
            filters,
            _reservation: reservation,
        }))
    }

    /// An inner or outer join gives each matching pair, and then the unmatched rows that it keeps.
    fn probe_for_pairs(
        &self,
        running: &RunningJoin,
        table: &JoinHashTable,
        consumer: Consumer,
    ) -> Flow {
        let kind = running.join.kind;
        let mut build_matches = MatchFlags::new(kind.keeps_unmatched(Side::Left), table.rows.rows);

        self.run(running.probe_input, &mut |probe| {
            let mut probe_matches = MatchFlags::new(kind.keeps_unmatched(Side::Right), probe.rows);
            table.for_each_match(&probe, self.limits, &mut |pairs| {
                build_matches.set(&pairs.build_rows);
                probe_matches.set(&pairs.probe_rows);
                consumer(table.gather(&probe, &pairs, &running.plan.output)?)
            })?;

            // A probe row has met the whole table by now, so it is known whether it has a match.
            if let Some(unmatched) = probe_matches.unmatched_rows(&probe) {
                consumer(self.pad_with_nulls(unmatched, running.build_input))?;
            }
            Ok(())
        })?;

        // That is known of a build row only when the probe side has ended.
        if let Some(unmatched) = build_matches.unmatched_rows(&table.rows) {
            self.emit(
                self.pad_with_nulls(unmatched, running.probe_input),
                consumer,
            )?;
        }
        Ok(())
    }

    fn pad_with_nulls(&self, rows: Batch, other_side: &Plan) -> Batch {
        let nulls = self.null_rows(other_side, rows.rows);
        rows.with_columns(nulls.ids.iter().copied().zip(nulls.vectors))
    }

    /// A semi, anti or mark join that keeps its probe side decides each batch as it comes.
    fn probe_keeping_probe_rows(
        &self,
        running: &RunningJoin,
        build_side: &BuildSide,
        consumer: Consumer,
    ) -> Flow {
        self.run(running.probe_input, &mut |probe| {
            let matched = build_side.table.has_match(&probe, self.limits)?;
            let unknown = match &build_side.null_aware {
                Some(null_aware) => Some(null_aware.unknown_rows(&probe, &matched, self.limits)?),
                None => None,
            };
            let has_match = Vector::new(Data::Bool(matched), unknown);
            consumer(kept_rows(running, probe, has_match)?)
        })
    }

    /// One that keeps its build side marks the rows that match, and gives its rows at the end.
    fn probe_keeping_build_rows(
        &self,
        running: &RunningJoin,
        table: &JoinHashTable,
        consumer: Consumer,
    ) -> Flow {
        let mut marks = table.new_marks();
        self.run(running.probe_input, &mut |probe| {
            table.mark_matches(&probe, self.limits, &mut marks)
        })?;

        let has_match = Vector::from_bools(table.marked_rows(&marks));
        self.emit(kept_rows(running, table.rows.clone(), has_match)?, consumer)
    }
}

/// Whether each row of one side has had a match. It is tracked only for a side that needs it.
struct MatchFlags(Option<Vec<bool>>);

impl MatchFlags {
    fn new(is_needed: bool, rows: usize) -> Self {
        Self(is_needed.then(|| vec![false; rows]))
    }

    fn set(&mut self, rows: &[u32]) {
        if let Some(flags) = &mut self.0 {
            for &row in rows {
                flags[row as usize] = true;
            }
        }
    }

    fn unmatched_rows(&self, rows: &Batch) -> Option<Batch> {
        let flags = self.0.as_ref()?;
        Some(rows.take(&rows_in_mask(&mask_of(flags, |matched| !matched))))
    }
}

/// What a semi, anti or mark join gives for `rows` of its kept side. For each row, `has_match` is
/// true, false, or NULL where a null-aware comparison left it unknown.
fn kept_rows(running: &RunningJoin, rows: Batch, has_match: Vector) -> Result<Batch> {
    let is_kept = match running.join.kind {
        JoinKind::Mark(_, mark) => return Ok(rows.with_columns([(mark, has_match)])),
        JoinKind::Semi(_) => has_match.true_mask(),
        JoinKind::Anti(_) => {
            Vector::new(Data::Bool(!&has_match.nonzero()), has_match.nulls).true_mask()
        }
        JoinKind::Inner | JoinKind::Outer(_) | JoinKind::Full => {
            unreachable!("these joins give pairs")
        }
    };
    if is_kept.count_set_bits() == rows.rows {
        return Ok(rows);
    }
    Ok(rows
        .select(&running.plan.output)?
        .take(&rows_in_mask(&is_kept)))
}
