//! Estimates the share of rows that pass a scan's filters, for a table with declared statistics.
//!
//! Trying the filters on the sample is not enough there. The table may have no rows at all, and a
//! sample cannot show a share of one in a million. It may also mislead: `w = 1` is half of a sample that
//! has two values of `w`, though production has a thousand.

use std::collections::BTreeMap;

use super::estimate::{sampled_selectivity, selectivity};
use super::region::{KeyBox, KeySpace, Region};
use crate::catalog::Statistics;
use crate::expr::{Comparison, Expr, ScalarOp};
use crate::plan::Scan;

/// The filters that confine one column to some intervals.
struct Confinement {
    space: KeySpace,
    region: Region,
    filters: Vec<Expr>,
}

/// The share of the declared rows that pass all of `filters`.
pub fn declared_selectivity(scan: &Scan, filters: &[Expr]) -> f64 {
    let statistics = &scan.statistics;
    let mut confinements = BTreeMap::new();
    let mut others = Vec::new();
    for filter in filters {
        if confine(&mut confinements, scan, filter).is_none() {
            others.push(filter);
        }
    }

    // Judge each column and each other filter alone. Those that the sample can judge are kept apart.
    let mut unsampled_share = 1.0;
    let mut independent_share = 1.0;
    let mut sampled_filters = Vec::new();
    for (position, confinement) in confinements {
        let share_of = |key_box: &KeyBox| {
            let interval = &key_box[0];
            statistics.share_between(position, interval.low.as_ref(), interval.high.as_ref())
        };
        let share = f64::min(confinement.region.iter().map(share_of).sum(), 1.0);
        if statistics.is_sample_representative(position) {
            independent_share *= share;
            sampled_filters.extend(confinement.filters);
        } else {
            unsampled_share *= share;
        }
    }
    for filter in others {
        if let Some(share) = compound_selectivity(scan, filter) {
            unsampled_share *= share;
            continue;
        }
        let sampled = sampled_selectivity(scan, std::slice::from_ref(filter));
        independent_share *= sampled.unwrap_or_else(|| selectivity(filter));
        sampled_filters.push(filter.clone());
    }

    // Trying those together shows how they are correlated, if enough rows pass.
    if sampled_filters.len() > 1
        && let Some(sample) = statistics.sample()
        && let Some(joint_share) = sampled_selectivity(scan, &sampled_filters)
    {
        let least_telling_share = Statistics::MIN_TELLING_ROWS / sample.rows as f64;
        if joint_share >= least_telling_share {
            return unsampled_share * joint_share;
        }
        return unsampled_share * independent_share.min(least_telling_share);
    }
    unsampled_share * independent_share
}

/// Adds `filter` to the confinement of its column, if it has one column and confines that.
fn confine(
    confinements: &mut BTreeMap<usize, Confinement>,
    scan: &Scan,
    filter: &Expr,
) -> Option<()> {
    // A negation leaves open intervals, which say less than its shape does.
    let columns = filter.columns();
    let (operation, _) = filter.as_call()?;
    if columns.len() != 1 || matches!(operation, ScalarOp::Not | ScalarOp::Compare(Comparison::Ne))
    {
        return None;
    }
    let id = *columns.first()?;
    let position = scan.position_of(id)?;
    let ty = scan.table.schema.columns.get(position)?.ty;
    let mut space = KeySpace::new(vec![Expr::column(id, ty)]);
    let allowed = space.region(filter)?;

    let confinement = confinements.entry(position).or_insert_with(|| Confinement {
        region: space.everything(),
        space,
        filters: Vec::new(),
    });
    let region = std::mem::take(&mut confinement.region);
    confinement.region = confinement.space.intersect(region, allowed);
    confinement.filters.push(filter.clone());
    Some(())
}

/// Works out an AND, an OR or a negation from its operands, if the sample would misjudge it.
fn compound_selectivity(scan: &Scan, filter: &Expr) -> Option<f64> {
    let columns = filter.columns();
    let mut positions = columns.iter().filter_map(|&id| scan.position_of(id));
    if positions.all(|position| scan.statistics.is_sample_representative(position)) {
        return None;
    }

    let failing = |operand: &Expr| 1.0 - declared_selectivity(scan, std::slice::from_ref(operand));
    match filter.as_call()? {
        (ScalarOp::And, operands) => Some(declared_selectivity(scan, operands)),
        (ScalarOp::Or, operands) => Some(1.0 - operands.iter().map(failing).product::<f64>()),
        (ScalarOp::Not, [operand]) => Some(failing(operand)),
        (ScalarOp::Compare(Comparison::Ne), [left, right]) => {
            let equality = Expr::compare(Comparison::Eq, left.clone(), right.clone());
            Some(failing(&equality))
        }
        _ => None,
    }
}
