//! Static partition pruning: drops from each scan the partitions that its filters rule out.
//!
//! The filters are first turned into a [`Region`] of the partition key's values. A small box of the
//! region is then routed point by point through the table's own partition function, which is the
//! only way for HASH and KEY. A larger box is compared with each RANGE or LIST partition's bounds.
//!
//! Under the `ob4` model, pruning stops where OceanBase's does. docs/partitioning.md lists where.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Bound::{Excluded, Included, Unbounded};
use std::sync::Arc;

use itertools::{Itertools, iproduct};

use super::date_gaps;
use super::interval::{Interval, monotonic_column};
use super::region::{KeyBox, KeySpace, Region};
use crate::catalog::{PartitionBound, PartitionRule, PartitionScheme, TableSchema};
use crate::error::Result;
use crate::expr::{ColumnSet, Expr};
use crate::plan::{Operator, Query, Scan};
use crate::types::{Collation, Value};
use crate::vector::{ABSENT, Batch, ColumnId, Vector};

/// A box is routed point by point if it has at most this many.
const MAX_POINTS: usize = 1024;

/// OceanBase tries at most this many values of a range, and only of one integer column.
const OCEANBASE_MAX_POINTS: usize = 32;

/// Stands for a scan's column that is not one of the table's, such as the row id.
const NO_POSITION: ColumnId = ColumnId(u32::MAX);

/// Whether to look for *strays*: partly zero dates that make their partition key NULL, and so lie
/// apart from the days around them.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strays {
    Ignored,
    Included,
}

pub fn run(query: &mut Query) -> Result<()> {
    let like_oceanbase = query.rules.is_ob4();
    query.plan.rewrite(&mut |plan| {
        if let Operator::Scan(scan) = &mut plan.operator {
            scan.pruning.like_oceanbase = like_oceanbase;
            prune(scan);
        }
    });
    Ok(())
}

pub fn prune(scan: &mut Scan) {
    if !scan.pruning.like_oceanbase {
        return prune_by_filters(scan);
    }
    let first_partition = scan.partitions.first().copied();
    let mut fully_pruned = scan.clone();
    prune_by_filters(scan);

    // OceanBase reads the first partition if none is left.
    let mut may_read_too_many = scan.partitions.len() > 1;
    if scan.partitions.is_empty() {
        scan.partitions.extend(first_partition);
        may_read_too_many = true;
    }

    // EXPLAIN says if fewer partitions would do.
    if may_read_too_many {
        fully_pruned.pruning.like_oceanbase = false;
        prune_by_filters(&mut fully_pruned);
        let needed = fully_pruned.partitions.len();
        scan.pruning.needed_partitions = (needed < scan.partitions.len()).then_some(needed);
    }
}

fn prune_by_filters(scan: &mut Scan) {
    let schema = scan.table.schema.clone();
    let key_columns: ColumnSet = schema
        .scheme
        .columns
        .iter()
        .filter_map(|&position| scan.id_of(position))
        .collect();

    // Narrow the key's values by each filter that reads the key, or that is a constant.
    let mut space = key_space(&schema);
    space.like_oceanbase = scan.pruning.like_oceanbase;
    let mut region = space.everything();
    for filter in &scan.filters {
        if !filter.uses_any(&key_columns) && filter.as_literal().is_none() {
            continue;
        }
        match space.region(&by_position(filter, scan)) {
            Some(allowed) => {
                region = space.intersect(region, allowed);
                scan.pruning.used.push(filter.clone());
            }
            None => scan.pruning.unused.push(filter.clone()),
        }
    }
    if scan.pruning.used.is_empty() {
        return;
    }

    let mut is_reached = partitions_reached(&schema.scheme, &space, &region, Strays::Ignored);

    // Few tables have strays, so their partition is read only if its zone maps say that it may.
    let has_dates = |&position: &usize| date_gaps::allows_partly_zero(schema.columns[position].ty);
    if schema.scheme.columns.iter().any(has_dates) {
        let with_strays = partitions_reached(&schema.scheme, &space, &region, Strays::Included);
        for partition in 0..schema.scheme.len() {
            if with_strays[partition] && !is_reached[partition] {
                is_reached[partition] = may_hold(scan, partition, &region);
            }
        }
    }

    scan.partitions.retain(|&partition| is_reached[partition]);
    scan.pruning.beyond_oceanbase = space.inverted_a_function && is_reached.contains(&false);
}

/// Whether the zone maps of a partition allow it a row in `region`, whose first dimensions are the
/// columns of the partition key.
fn may_hold(scan: &Scan, partition: usize, region: &Region) -> bool {
    let overlaps = |zone_map: Option<(i64, i64)>, wanted: &Interval| {
        let Some((least, greatest)) = zone_map else {
            return true;
        };
        let held = Interval::between(Included(Value::int(least)), Included(Value::int(greatest)));

        // A zone map says nothing of NULLs.
        wanted.contains(&Value::Null, Collation::Binary)
            || wanted.intersect(&held, Collation::Binary).is_some()
    };
    let key_columns = &scan.table.schema.scheme.columns;
    let chunks = scan.statistics.zone_maps(partition, key_columns);
    iproduct!(&chunks, region).any(|(zone_maps, key_box)| {
        let mut columns = zone_maps.iter().zip(key_box);
        columns.all(|(&zone_map, wanted)| overlaps(zone_map, wanted))
    })
}

/// The space whose dimensions are the partition key's columns and its expressions, at both levels.
/// So under `RANGE (YEAR(d))`, a filter on either `d` or `YEAR(d)` can prune.
fn key_space(schema: &TableSchema) -> KeySpace {
    let scheme = &schema.scheme;
    let mut dimensions = Vec::new();
    for &position in &scheme.columns {
        dimensions.push(Expr::column(
            ColumnId(position as u32),
            schema.columns[position].ty,
        ));
    }
    if let Some(rule) = &scheme.first_level {
        dimensions.extend(rule.keys.iter().cloned());
    }
    if let Some(rule) = scheme.second_level.first() {
        dimensions.extend(rule.keys.iter().cloned());
    }
    KeySpace::new(dimensions.into_iter().unique().collect())
}

/// Restates a filter as a table's own expressions are stated, where a column's id is its position.
fn by_position(filter: &Expr, scan: &Scan) -> Expr {
    let mut restated = filter.clone();
    restated.substitute(|id, ty| {
        let position = scan
            .position_of(id)
            .map_or(NO_POSITION, |position| ColumnId(position as u32));
        Some(Expr::column(position, ty))
    });
    restated
}

/// Says for each physical partition whether a row in `region` may lie in it.
fn partitions_reached(
    scheme: &PartitionScheme,
    space: &KeySpace,
    region: &Region,
    strays: Strays,
) -> Vec<bool> {
    let routes_by_value = scheme.respects_equality();
    let routers = region.iter().map(|key_box| BoxRouter {
        space,
        key_box,
        routes_by_value,
        strays,
    });
    if space.like_oceanbase && !scheme.second_level.is_empty() {
        return reached_level_by_level(scheme, &Vec::from_iter(routers));
    }

    let mut is_reached = vec![false; scheme.len()];
    for router in routers {
        // A level that the table does not have counts as one part.
        let parts = scheme
            .first_level
            .as_ref()
            .map_or(vec![0], |rule| router.parts_reached(rule));
        for part in parts {
            let physical = scheme.partitions_under(part);
            if !is_reached[physical.clone()].contains(&false) {
                continue;
            }
            let subparts = scheme
                .second_level
                .get(part)
                .map_or(vec![0], |rule| router.parts_reached(rule));
            for subpart in subparts {
                is_reached[physical.start + subpart] = true;
            }
        }

        // A long IN list soon reaches every partition, and the rest of it can then be skipped.
        if region.len() > MAX_POINTS && !is_reached.contains(&false) {
            break;
        }
    }
    is_reached
}

/// Prunes two levels as OceanBase does: under each partition that any box reaches, it reads the
/// subpartitions that any box reaches.
fn reached_level_by_level(scheme: &PartitionScheme, routers: &[BoxRouter]) -> Vec<bool> {
    let parts_reached = |rule: &PartitionRule| -> Vec<usize> {
        let parts = routers.iter().flat_map(|router| router.parts_reached(rule));
        parts.unique().take(rule.parts.len()).collect()
    };

    // Partitions that follow a template share one rule, which is worked out once.
    let mut is_reached = vec![false; scheme.len()];
    let mut subparts_by_rule = HashMap::new();
    for part in scheme.first_level.iter().flat_map(parts_reached) {
        let rule = &scheme.second_level[part];
        let subparts = subparts_by_rule
            .entry(Arc::as_ptr(rule))
            .or_insert_with(|| parts_reached(rule));
        for &subpart in subparts.iter() {
            is_reached[scheme.partitions_under(part).start + subpart] = true;
        }
    }
    is_reached
}

/// Finds the parts of one level of partitioning that one box reaches.
struct BoxRouter<'a> {
    space: &'a KeySpace,
    key_box: &'a KeyBox,
    /// Column values that compare as equal are routed alike, so one of them can stand for all.
    routes_by_value: bool,
    strays: Strays,
}

impl BoxRouter<'_> {
    fn interval_of(&self, expr: &Expr) -> &Interval {
        match self.space.dimension_of(expr) {
            Some(dimension) => &self.key_box[dimension],
            None => &Interval::ALL,
        }
    }

    /// The parts of `rule` in which a row of this box may lie.
    fn parts_reached(&self, rule: &PartitionRule) -> Vec<usize> {
        let choices = rule.keys.iter().map(|key| self.key_intervals(rule, key));
        let parts = choices
            .multi_cartesian_product()
            .flat_map(|key_intervals| self.parts_within(rule, &key_intervals));
        parts.unique().collect()
    }

    /// The parts of `rule` in which a row of this box may lie if its keys are within `key_intervals`.
    fn parts_within(&self, rule: &PartitionRule, key_intervals: &[Interval]) -> Vec<usize> {
        // Route the box's points, as values of the columns or else of the key's expressions.
        let routed = self.route_column_values(rule).or_else(|| {
            let limit = if self.space.like_oceanbase {
                1
            } else {
                MAX_POINTS
            };
            let points = enumerate_points(rule.keys.iter().zip(key_intervals), limit)?;
            Some(rule.route_keys(&points.vectors, points.count))
        });
        if let Some(parts) = routed {
            let existing = parts.into_iter().filter(|&part| part != ABSENT);
            return existing.map(|part| part as usize).collect();
        }

        // There are too many points, so go by each part's bounds.
        (0..rule.parts.len())
            .filter(|&part| part_overlaps(rule, part, key_intervals))
            .collect()
    }

    /// The intervals in which one key expression's values lie in this box. Those of a monotonic key,
    /// such as `YEAR(d)`, are also narrowed by the interval of its column.
    fn key_intervals(&self, rule: &PartitionRule, key: &Expr) -> Vec<Interval> {
        let own = self.interval_of(key);
        let Some(column) = monotonic_column(key).filter(|&column| column != key) else {
            return vec![own.clone()];
        };

        let column_values = self.interval_of(column);
        let image = column_values.image(key, column);

        // OceanBase maps only a range of dates, and for HASH or LIST only if it gives one value.
        if self.space.like_oceanbase {
            let is_one_value = image.values(key.ty.collation(), 1).is_some();
            if !column.ty.is_temporal() || !(rule.method.is_range() || is_one_value) {
                return vec![own.clone()];
            }
        }

        let mut images = vec![image];
        if self.strays == Strays::Included && column_values.has_date_with_null_image(key, column) {
            images.push(Interval::point(&Value::Null));
        }
        let narrowed = |image: &Interval| own.intersect(image, key.ty.collation());
        images.iter().filter_map(narrowed).collect()
    }

    /// Routes every combination of the values of the columns that `rule` reads, if there are few.
    fn route_column_values(&self, rule: &PartitionRule) -> Option<Vec<u32>> {
        if !self.routes_by_value {
            return None;
        }
        let read: ColumnSet = rule.keys.iter().flat_map(Expr::columns).collect();
        let is_read =
            |dimension: &&Expr| dimension.as_column().is_some_and(|id| read.contains(&id));
        let columns: Vec<&Expr> = self.space.dimensions.iter().filter(is_read).collect();

        // OceanBase compares a range with the bounds if a RANGE rule is on the column itself.
        let has_bounds = rule.method.is_range() && rule.keys[0].as_column().is_some();
        let limit = match columns[..] {
            _ if !self.space.like_oceanbase => MAX_POINTS,
            [only] if only.ty.is_integer() && !has_bounds => OCEANBASE_MAX_POINTS,
            _ => 1,
        };
        let points = enumerate_points(
            columns
                .iter()
                .map(|&column| (column, self.interval_of(column))),
            limit,
        )?;
        let ids = columns.into_iter().filter_map(Expr::as_column);
        rule.route(&Batch::new(ids.zip(points.vectors), points.count))
            .ok()
    }
}

/// Points of a box, as a vector for each dimension.
struct Points {
    vectors: Vec<Vector>,
    count: usize,
}

/// Lists every combination of values from each expression's interval, if there are at most `limit`.
fn enumerate_points<'a>(
    sides: impl Iterator<Item = (&'a Expr, &'a Interval)>,
    limit: usize,
) -> Option<Points> {
    let mut families = Vec::new();
    let mut value_lists = Vec::new();
    let mut count = 1;
    for (expr, interval) in sides {
        let mut values = interval.values(expr.ty.collation(), limit)?;
        values.retain(|value| date_gaps::is_storable(value, expr.ty));
        count *= values.len();
        if count > limit {
            return None;
        }
        families.push(expr.ty.family());
        value_lists.push(values);
    }

    let points: Vec<Vec<&Value>> = value_lists.iter().multi_cartesian_product().collect();
    let mut vectors = Vec::new();
    for (dimension, family) in families.into_iter().enumerate() {
        vectors.push(Vector::from_values(
            family,
            points.iter().map(|point| point[dimension]),
        ));
    }
    Some(Points { vectors, count })
}

/// Whether one part of `rule` may hold a row whose keys are within `intervals`.
fn part_overlaps(rule: &PartitionRule, part: usize, intervals: &[Interval]) -> bool {
    match &rule.parts[part].bound {
        PartitionBound::Hashed | PartitionBound::Default => true,
        PartitionBound::Listed(rows) => rows.iter().any(|row| {
            let mut keys = row.iter().zip(intervals).zip(&rule.keys);
            keys.all(|((value, interval), key)| interval.contains(value, key.ty.collation()))
        }),
        // A RANGE partition runs from the bound of the one before up to its own.
        PartitionBound::LessThan(end) => {
            let previous_bound = part
                .checked_sub(1)
                .map(|previous| &rule.parts[previous].bound);
            let reaches_start = match previous_bound {
                Some(PartitionBound::LessThan(start)) => reaches(rule, intervals, start),
                _ => true,
            };
            reaches_start && starts_below(rule, intervals, end)
        }
    }
}

/// Whether the box's first row may be below a RANGE bound, in which `None` stands for MAXVALUE.
fn starts_below(rule: &PartitionRule, intervals: &[Interval], bound: &[Option<Value>]) -> bool {
    let first = Corner::new(intervals.iter().map(|interval| &interval.low));
    match rule.compare_to_bound(&first.values, bound) {
        Ordering::Less => true,
        // A later key has no lower limit, so it may be below the bound's.
        Ordering::Equal => !first.is_excluded && first.values.len() < bound.len(),
        Ordering::Greater => false,
    }
}

/// Whether the box's last row may be at or above a RANGE bound.
fn reaches(rule: &PartitionRule, intervals: &[Interval], bound: &[Option<Value>]) -> bool {
    let last = Corner::new(intervals.iter().map(|interval| &interval.high));
    match rule.compare_to_bound(&last.values, bound) {
        Ordering::Less => false,
        // A later key has no upper limit, so it may reach any bound but MAXVALUE.
        Ordering::Equal => {
            let next_is_maxvalue = matches!(bound.get(last.values.len()), Some(None));
            !last.is_excluded && !next_is_maxvalue
        }
        Ordering::Greater => true,
    }
}

/// The first or last row of a box in key order, as far as its leading keys are bounded.
struct Corner {
    values: Vec<Value>,
    /// The last of the values is itself outside the box.
    is_excluded: bool,
}

impl Corner {
    fn new<'a>(bounds: impl Iterator<Item = &'a std::ops::Bound<Value>>) -> Self {
        let mut values = Vec::new();
        for bound in bounds {
            match bound {
                Included(value) => values.push(value.clone()),
                Excluded(value) => {
                    values.push(value.clone());
                    return Self {
                        values,
                        is_excluded: true,
                    };
                }
                Unbounded => break,
            }
        }
        Self {
            values,
            is_excluded: false,
        }
    }
}
