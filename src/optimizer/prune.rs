//! Static pruning: drops from each scan the partitions that its filters rule out.

use std::cell::Cell;
use std::ops::Bound::{Excluded, Included, Unbounded};

use itertools::Itertools;

use super::region::{Interval, Terms, rises_with};
use crate::catalog::{Bound, Rule};
use crate::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{Operator, Query, Scan};
use crate::types::Value;
use crate::vector::{ABSENT, Batch, ColumnId, Vector};

/// A box with at most this many points is routed point by point, which is the only way for a hash.
const MAX_POINTS: usize = 1024;

pub fn run(query: &mut Query) -> Result<()> {
    query.plan.rewrite(&mut |plan| {
        if let Operator::Scan(scan) = &mut plan.operator {
            prune(scan);
        }
    });
    Ok(())
}

fn prune(scan: &mut Scan) {
    let schema = scan.table.schema.clone();
    let scheme = &schema.scheme;
    // The terms are the key's columns and expressions, and the scheme knows columns by position.
    let columns = scheme
        .columns
        .iter()
        .map(|&position| Expr::column(ColumnId(position as u32), schema.columns[position].ty));
    let keys = scheme
        .first
        .iter()
        .chain(scheme.second.first().map(AsRef::as_ref))
        .flat_map(|rule| rule.keys.clone());
    let terms = Terms {
        exprs: columns.chain(keys).unique().collect(),
        saw_through_function: Cell::new(false),
    };
    let key_ids: ColumnSet = scheme
        .columns
        .iter()
        .filter_map(|&position| scan.id_of(position))
        .collect();
    let mut region = terms.everything();
    for filter in scan
        .filters
        .iter()
        .filter(|filter| filter.uses_any(&key_ids) || filter.as_literal().is_some())
    {
        let mut positional = filter.clone();
        positional.substitute(|id, ty| {
            Some(Expr::column(
                ColumnId(scan.position_of(id).map_or(u32::MAX, |at| at as u32)),
                ty,
            ))
        });
        match terms.region(&positional) {
            Some(own) => {
                region = terms.both(region, own);
                scan.pruning.by.push(filter.clone());
            }
            None => scan.pruning.unused.push(filter.clone()),
        }
    }
    let mut wanted = vec![false; scheme.len()];
    for sides in region.iter().take_while(|_| !scan.pruning.by.is_empty()) {
        let cell = Space {
            terms: &terms,
            sides,
            by_value: scheme.respects_equality(),
        };
        for part in scheme
            .first
            .as_ref()
            .map_or(vec![0], |rule| cell.parts(rule))
        {
            let physical = scheme.under(part);
            if wanted[physical.clone()].contains(&false) {
                let subs = scheme
                    .second
                    .get(part)
                    .map_or(vec![0], |rule| cell.parts(rule));
                subs.into_iter()
                    .for_each(|sub| wanted[physical.start + sub] = true);
            }
        }
        if region.len() > MAX_POINTS && !wanted.contains(&false) {
            break;
        }
    }
    if !scan.pruning.by.is_empty() {
        scan.partitions.retain(|&partition| wanted[partition]);
        scan.pruning.beyond_oceanbase = terms.saw_through_function.get() && wanted.contains(&false);
    }
}

/// One box of a region.
struct Space<'a> {
    terms: &'a Terms,
    sides: &'a [Interval],
    /// A column's value decides its partition.
    by_value: bool,
}

impl Space<'_> {
    fn side(&self, term: &Expr) -> &Interval {
        self.terms
            .exprs
            .iter()
            .position(|own| own == term)
            .map_or(&Interval::ALL, |at| &self.sides[at])
    }

    /// The parts in which a row of this box may lie.
    fn parts(&self, rule: &Rule) -> Vec<usize> {
        let key_side = |key: &Expr| {
            let image = rises_with(key)
                .filter(|column| *column != key)
                .map_or(Interval::ALL, |column| self.side(column).image(key));
            self.side(key).intersect(&image, key.ty.collation())
        };
        let Some(keys) = rule.keys.iter().map(key_side).collect::<Option<Vec<_>>>() else {
            return Vec::new();
        };
        let by_keys =
            || points(rule.keys.iter().zip(&keys)).map(|(values, rows)| rule.place(&values, rows));
        match self.by_columns(rule).or_else(by_keys) {
            Some(places) => places
                .into_iter()
                .filter(|&place| place != ABSENT)
                .map(|place| place as usize)
                .unique()
                .collect(),
            None => (0..rule.parts.len())
                .filter(|&part| overlaps(rule, part, &keys))
                .collect(),
        }
    }

    fn by_columns(&self, rule: &Rule) -> Option<Vec<u32>> {
        let read: ColumnSet = rule.keys.iter().flat_map(Expr::columns).collect();
        let columns = self
            .terms
            .exprs
            .iter()
            .filter(|term| term.as_column().is_some_and(|id| read.contains(&id)));
        let (values, rows) = points(columns.clone().map(|column| (column, self.side(column))))
            .filter(|_| self.by_value)?;
        rule.route(&Batch::new(
            columns.filter_map(Expr::as_column).zip(values),
            rows,
        ))
        .ok()
    }
}

/// Every combination of the terms' values, as a column for each, if there are few.
fn points<'a>(
    sides: impl Iterator<Item = (&'a Expr, &'a Interval)>,
) -> Option<(Vec<Vector>, usize)> {
    let each = sides.map(|(term, side)| {
        Some((
            term.ty.family(),
            side.values(term.ty.collation(), MAX_POINTS)?,
        ))
    });
    let (families, lists): (Vec<_>, Vec<_>) = each.collect::<Option<Vec<_>>>()?.into_iter().unzip();
    let rows = lists.iter().try_fold(1, |rows, list| {
        Some(rows * list.len()).filter(|&rows| rows <= MAX_POINTS)
    })?;
    let all = lists.iter().multi_cartesian_product().collect_vec();
    let column = |(at, family)| Vector::from_values(family, all.iter().map(|row| row[at]));
    Some((families.into_iter().enumerate().map(column).collect(), rows))
}

fn overlaps(rule: &Rule, part: usize, keys: &[Interval]) -> bool {
    let inside = |row: &Vec<Value>| {
        let mut each = row.iter().zip(keys).zip(&rule.keys);
        each.all(|((value, side), key)| {
            side.intersect(&Interval::point(value), key.ty.collation())
                .is_some()
        })
    };
    match &rule.parts[part].bound {
        Bound::Hashed | Bound::Default => true,
        Bound::Listed(rows) => rows.iter().any(inside),
        Bound::Below(bound) => {
            let (least, open) = corner(keys, |side| &side.low);
            let order = rule.compare_to_bound(&least, bound);
            let starts_below =
                order.is_lt() || (order.is_eq() && !open && least.len() < bound.len());
            let (greatest, open) = corner(keys, |side| &side.high);
            let reaches = |start: &[Option<Value>]| match rule.compare_to_bound(&greatest, start) {
                std::cmp::Ordering::Equal => {
                    !open && (greatest.len() == start.len() || start[greatest.len()].is_some())
                }
                order => order.is_gt(),
            };
            let previous = part.checked_sub(1).map(|before| &rule.parts[before].bound);
            starts_below && !matches!(previous, Some(Bound::Below(start)) if !reaches(start))
        }
    }
}

/// The leading values of a box's first or last row, and whether the last of those is itself outside.
fn corner(
    keys: &[Interval],
    end: impl Fn(&Interval) -> &std::ops::Bound<Value>,
) -> (Vec<Value>, bool) {
    let mut values = Vec::new();
    for side in keys {
        match end(side) {
            Included(value) => values.push(value.clone()),
            Excluded(value) => return ([values, vec![value.clone()]].concat(), true),
            Unbounded => break,
        }
    }
    (values, false)
}
