//! Every kind of join: the left input is built into a table, and the right streams past it.
//! With no keys all rows share one, which makes it a nested loop.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::buffer::{BooleanBuffer, NullBuffer};
use parking_lot::Mutex;

use super::matcher::Matcher;
use super::{Executor, Filters, Flow, Held, Sink};
use crate::error::Result;
use crate::expr::{Expr, Op, evaluate, evaluate_all};
use crate::plan::{Join, JoinKey, JoinKind, Operator, OperatorId, Plan, Side};
use crate::vector::{Batch, Data, KeyFilter, Vector, mask_of, set_rows};

/// The tables that the tasks of one job build once and all probe.
#[derive(Default)]
pub struct SharedTables(Mutex<BTreeMap<OperatorId, Arc<Slot>>>);

/// Locked while its table is built, so that the other tasks wait for it.
type Slot = Mutex<Option<Arc<Built>>>;

struct Built {
    matcher: Matcher,
    unknowns: Option<Unknowns>,
    filters: Filters,
    _held: Held,
}

/// Finds the pairs for which a join's test is NULL.
struct Unknowns {
    /// True for a probing row that has a NULL in the test's equalities, or always if it has none.
    doubtful: Expr,
    /// For those rows: all built rows.
    all: Matcher,
    /// For any row: the built rows that have such a NULL.
    with_nulls: Matcher,
}

impl Executor<'_> {
    pub(super) fn join(&self, plan: &Plan, join: &Join, sink: Sink) -> Flow {
        let [left, right] = [&plan.inputs[0], &plan.inputs[1]];
        // Finished jobs have left true counts, which beat the estimates that chose the sides.
        let known = |input: &Plan| {
            matches!(input.operator, Operator::ExchangeIn(_))
                .then(|| self.inputs.rows(input.id))
                .flatten()
        };
        let free = !join.shared && join.test.is_none() && join.hinted.is_none();
        match known(left).zip(known(right)) {
            Some((built, probing)) if free && built > 2 * probing => {
                self.build_and_probe(plan, &join.clone().flipped(), [right, left], sink)
            }
            _ => self.build_and_probe(plan, join, [left, right], sink),
        }
    }

    fn build_and_probe(
        &self,
        plan: &Plan,
        join: &Join,
        [left, right]: [&Plan; 2],
        sink: Sink,
    ) -> Flow {
        let built = match join.shared {
            false => self.build(plan, join, left)?,
            true => {
                let slot = self.shared.0.lock().entry(plan.id).or_default().clone();
                let mut slot = slot.lock();
                let built = slot
                    .clone()
                    .map_or_else(|| self.build(plan, join, left), Ok)?;
                slot.insert(built).clone()
            }
        };
        let matcher = &built.matcher;
        if matcher.built.rows == 0 && !join.kind.keeps_unmatched(Side::Right) {
            return Ok(());
        }
        join.publishes
            .iter()
            .for_each(|(id, _)| drop(self.filters.borrow_mut().remove(id)));
        self.filters.borrow_mut().extend(built.filters.clone());
        if join.kind.gives_pairs() {
            self.pairs(plan, join.kind, matcher, [left, right], sink)
        } else if join.kind.tracks(Side::Right) {
            self.run(right, &mut |probe| {
                let matched = matcher.matched(&probe, self.limits)?;
                let known = built
                    .unknowns
                    .as_ref()
                    .map(|unknowns| self.known(unknowns, &probe, &matched))
                    .transpose()?;
                sink(judged(
                    join.kind,
                    probe,
                    Vector::new(Data::Bool(matched), known),
                    plan,
                )?)
            })
        } else {
            let mut marks = vec![false; matcher.built.rows + 1];
            self.run(right, &mut |probe| {
                matcher.mark(&probe, self.limits, &mut marks)
            })?;
            self.emit(
                judged(
                    join.kind,
                    matcher.built.clone(),
                    Vector::from_bools(matcher.marked(&marks)),
                    plan,
                )?,
                sink,
            )
        }
    }

    fn build(&self, plan: &Plan, join: &Join, left: &Plan) -> Flow<Arc<Built>> {
        let (mut rows, mut held) = self.collect(plan, left, |sink| self.run(left, sink))?;
        rows.vectors = rows.vectors.into_iter().map(Vector::into_entries).collect();
        let (mut keys, mut conditions, mut unknowns) =
            (join.keys.clone(), join.conditions.clone(), None);
        if let Some(test) = &join.test {
            let own = left.output.iter().copied().collect();
            let others = &test.columns() - &own;
            let equalities: Option<Vec<_>> = test
                .clone()
                .split(&Op::And)
                .iter()
                .map(|part| JoinKey::of(part, &own, &others))
                .collect();
            unknowns = Some(Unknowns::new(&rows, join, test, equalities.as_deref())?);
            match equalities {
                Some(equalities) => keys.extend(equalities),
                None => conditions.push(test.clone()),
            }
        }
        let matcher = Matcher::new(rows, keys, conditions)?;
        self.hold(plan, &mut held, matcher.memory())?;
        let filters = join.publishes.iter().filter_map(|&(id, key)| {
            Some((id, Arc::new(KeyFilter::new([&matcher.key_values[key]])?)))
        });
        Ok(Arc::new(Built {
            filters: filters.collect(),
            matcher,
            unknowns,
            _held: held,
        }))
    }

    fn pairs(
        &self,
        plan: &Plan,
        kind: JoinKind,
        matcher: &Matcher,
        [left, right]: [&Plan; 2],
        sink: Sink,
    ) -> Flow {
        let flags = |side: Side, rows: usize| {
            vec![false; if kind.keeps_unmatched(side) { rows } else { 0 }]
        };
        let note = |flags: &mut [bool], rows: &[u32]| {
            if !flags.is_empty() {
                rows.iter().for_each(|&row| flags[row as usize] = true);
            }
        };
        let padded = |rows: &Batch, flags: &[bool], other: &Plan| {
            let unmatched = rows.take(&set_rows(&mask_of(flags, |matched| !matched)));
            let nulls = self.nulls(other, unmatched.rows);
            unmatched.with(nulls.ids.iter().copied().zip(nulls.vectors))
        };
        let mut built_matched = flags(Side::Left, matcher.built.rows);
        self.run(right, &mut |probe| {
            let mut matched = flags(Side::Right, probe.rows);
            matcher.pairs(&probe, self.limits, &mut |pairs| {
                note(&mut built_matched, &pairs.built);
                note(&mut matched, &pairs.probing);
                sink(matcher.gather(&probe, &pairs, &plan.output)?)
            })?;
            if matched.is_empty() {
                Ok(())
            } else {
                sink(padded(&probe, &matched, left))
            }
        })?;
        if built_matched.is_empty() {
            Ok(())
        } else {
            self.emit(padded(&matcher.built, &built_matched, right), sink)
        }
    }

    /// The probing rows for which the test is true of some row, or false of all.
    fn known(
        &self,
        unknowns: &Unknowns,
        probe: &Batch,
        matched: &BooleanBuffer,
    ) -> Result<NullBuffer> {
        let mut unknown: Vec<bool> = unknowns
            .with_nulls
            .matched(probe, self.limits)?
            .iter()
            .collect();
        let doubtful = set_rows(&(&evaluate(&unknowns.doubtful, probe)?.truth() & &!matched));
        for at in unknowns
            .all
            .matched(&probe.take(&doubtful), self.limits)?
            .set_indices()
        {
            unknown[doubtful[at] as usize] = true;
        }
        Ok(NullBuffer::new(
            matched | &mask_of(&unknown, |unknown| !unknown),
        ))
    }
}

impl Unknowns {
    fn new(
        built: &Batch,
        join: &Join,
        test: &Expr,
        equalities: Option<&[JoinKey]>,
    ) -> Result<Self> {
        let has_null = |side: Side| {
            Expr::or(
                equalities
                    .into_iter()
                    .flatten()
                    .map(|key| key.sides[side.index()].clone().null_test())
                    .collect(),
            )
        };
        let matcher = |rows: Batch| {
            Matcher::new(
                rows,
                join.keys.clone(),
                [join.conditions.clone(), vec![test.clone().null_test()]].concat(),
            )
        };
        let with_nulls = set_rows(&evaluate_all([&has_null(Side::Left)], built)?[0].truth());
        let doubtful = if equalities.is_some() {
            has_null(Side::Right)
        } else {
            Expr::bool(true)
        };
        Ok(Self {
            doubtful,
            all: matcher(built.clone())?,
            with_nulls: matcher(built.take(&with_nulls))?,
        })
    }
}

/// What a semi, anti or mark join gives for rows of its kept side, given whether each has a match.
fn judged(kind: JoinKind, rows: Batch, matched: Vector, plan: &Plan) -> Result<Batch> {
    let kept = match kind {
        JoinKind::Mark(_, mark) => return Ok(rows.with([(mark, matched)])),
        JoinKind::Anti(_) => Vector::new(Data::Bool(!&matched.nonzero()), matched.nulls).truth(),
        _ => matched.truth(),
    };
    Ok(if kept.count_set_bits() == rows.rows {
        rows
    } else {
        rows.select(&plan.output)?.take(&set_rows(&kept))
    })
}
