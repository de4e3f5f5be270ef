//! Range analysis: the values that conditions allow a partition key to take.
//!
//! The key's columns and expressions are the *dimensions* of a space. A condition allows a *region*
//! of that space, which is a union of *boxes*, and a box has an interval for each dimension. With
//! the dimensions `a` and `b`, `a IN (1, 2) AND b > 5` is the two boxes `[1, 1] x [6, ...)` and
//! `[2, 2] x [6, ...)`.
//!
//! A region may hold values that the condition rejects. It never lacks one that it accepts.

use std::ops::Bound::{Excluded, Included, Unbounded};

use itertools::Itertools;

use super::interval::{Interval, is_zone_shift, monotonic_column};
use crate::expr::{CastMode, Comparison, Expr, LikePattern, ScalarOp};
use crate::types::{Collation, Value};

/// Intersecting two regions tries each pair of boxes. With more pairs, the smaller region is kept.
const MAX_BOX_PAIRS: usize = 200_000;

/// Inverting a function takes a binary search for each interval, so longer lists are not inverted.
const MAX_INVERTED_INTERVALS: usize = 400;

/// How many characters are added to a LIKE prefix to bound the strings that start with it.
const PREFIX_PADDING: usize = 256;

/// An interval for each dimension.
pub type KeyBox = Vec<Interval>;

/// A union of boxes. With no box, it is empty.
pub type Region = Vec<KeyBox>;

/// The space of a partition key's values.
pub struct KeySpace {
    pub dimensions: Vec<Expr>,
    /// It is set once a condition on a function of a column has been turned into one on the column.
    pub inverted_a_function: bool,
    /// Only the conditions that OceanBase prunes by say anything about the key.
    pub like_oceanbase: bool,
}

/// What a simple condition says: that `subject` lies in one of these intervals.
struct Constraint<'a> {
    subject: &'a Expr,
    intervals: Vec<Interval>,
}

impl KeySpace {
    pub fn new(dimensions: Vec<Expr>) -> Self {
        Self {
            dimensions,
            inverted_a_function: false,
            like_oceanbase: false,
        }
    }

    pub fn dimension_of(&self, expr: &Expr) -> Option<usize> {
        self.dimensions
            .iter()
            .position(|dimension| dimension == expr)
    }

    /// The region that is the whole space.
    pub fn everything(&self) -> Region {
        vec![vec![Interval::ALL; self.dimensions.len()]]
    }

    pub fn intersect(&self, a: Region, b: Region) -> Region {
        if a.len().saturating_mul(b.len()) > MAX_BOX_PAIRS {
            return if a.len() < b.len() { a } else { b };
        }
        let pairs = a.iter().cartesian_product(&b);
        pairs
            .filter_map(|(a_box, b_box)| self.intersect_boxes(a_box, b_box))
            .collect()
    }

    fn intersect_boxes(&self, a: &KeyBox, b: &KeyBox) -> Option<KeyBox> {
        let sides = a.iter().zip(b).zip(&self.dimensions);
        sides
            .map(|((a, b), dimension)| a.intersect(b, dimension.ty.collation()))
            .collect()
    }

    /// The region in which `condition` may hold, or `None` if it says nothing about the key.
    pub fn region(&mut self, condition: &Expr) -> Option<Region> {
        if let Some(value) = condition.as_literal() {
            let is_never_true = value.is_null() || *value == Value::int(false);
            return is_never_true.then(Region::new);
        }

        match condition.as_call()? {
            // An AND is narrowed by each part that says something.
            (ScalarOp::And, parts) => {
                let regions: Vec<Region> =
                    parts.iter().filter_map(|part| self.region(part)).collect();
                regions.into_iter().reduce(|a, b| self.intersect(a, b))
            }
            // An OR says something only if every branch does.
            (ScalarOp::Or, branches) => {
                let mut union = Region::new();
                for branch in branches {
                    union.extend(self.region(branch)?);
                }
                Some(union)
            }
            _ if self.like_oceanbase => {
                self.constrained_region(oceanbase_constraint_of(condition)?)
            }
            _ => self.constrained_region(constraint_of(condition)?),
        }
    }

    fn constrained_region(
        &mut self,
        Constraint { subject, intervals }: Constraint,
    ) -> Option<Region> {
        if intervals.is_empty() {
            return Some(Region::new());
        }
        if let Some(dimension) = self.dimension_of(subject) {
            return Some(self.boxes(dimension, intervals));
        }

        // The subject may be a monotonic function of a dimension, as YEAR(d) is of d. Where such a
        // function is NULL cannot be found by binary search.
        if intervals.len() > MAX_INVERTED_INTERVALS
            || intervals.contains(&Interval::point(&Value::Null))
        {
            return None;
        }
        let column = monotonic_column(subject)?;
        let dimension = self.dimension_of(column)?;
        if self.like_oceanbase && calls_a_function(subject) {
            return None;
        }
        let preimages = intervals
            .iter()
            .map(|interval| interval.preimage(subject, column));
        let region = self.boxes(dimension, preimages.collect::<Option<_>>()?);

        self.inverted_a_function |= calls_a_function(subject);

        // A preimage may be empty, and intersecting drops such boxes.
        Some(self.intersect(region, self.everything()))
    }

    /// A box for each interval, which bounds one dimension and leaves the others free.
    fn boxes(&self, dimension: usize, intervals: Vec<Interval>) -> Region {
        let mut region = Region::new();
        for interval in intervals {
            let mut key_box = vec![Interval::ALL; self.dimensions.len()];
            key_box[dimension] = interval;
            region.push(key_box);
        }
        region
    }
}

/// Whether `expr` has a function in it. An implicit cast is none in the user's eyes, nor in OceanBase's.
fn calls_a_function(expr: &Expr) -> bool {
    expr.any(&mut |part| {
        !is_zone_shift(part)
            && !matches!(
                part.as_call(),
                None | Some((ScalarOp::Cast(CastMode::Implicit), _))
            )
    })
}

/// As much of a condition's constraint as OceanBase sees.
fn oceanbase_constraint_of(condition: &Expr) -> Option<Constraint<'_>> {
    let mut constraint = constraint_of(condition)?;
    let subject = constraint.subject;
    let comparison = condition.as_comparison();

    // A key's expression, such as YEAR(d), prunes only by an equality.
    if calls_a_function(subject) && !matches!(comparison, Some((Comparison::Eq, ..))) {
        return None;
    }

    // An integer that is compared with a fraction, and so as a DECIMAL, does not prune.
    if let Some((ScalarOp::Cast(_), [operand])) = subject.as_call()
        && operand.ty.is_integer()
        && subject.ty.is_exact_number()
        && subject.ty.scale() > 0
    {
        return None;
    }

    // `k > 9` is not seen to mean `k >= 10`, so it reaches a RANGE partition that ends before 10.
    if let Some((Comparison::Gt, _, constant)) = comparison
        && let [interval] = &mut constraint.intervals[..]
        && subject.as_column().is_some()
    {
        interval.low = Excluded(constant.as_literal()?.clone());
    }
    Some(constraint)
}

/// The constraint that a comparison with a constant, an IN, a LIKE or an IS NULL amounts to.
fn constraint_of(condition: &Expr) -> Option<Constraint<'_>> {
    let (op, [subject, rest @ ..]) = condition.as_call()? else {
        return None;
    };
    let collation = subject.ty.collation();
    let constant = rest.first().and_then(Expr::as_literal);

    let intervals = match op {
        ScalarOp::IsNull => vec![Interval::point(&Value::Null)],
        ScalarOp::Compare(comparison) => compared_with(*comparison, constant?, collation),
        ScalarOp::In(list) => list
            .values
            .iter()
            .filter(|value| !value.is_null())
            .map(Interval::point)
            .collect(),
        ScalarOp::Like(escape) => {
            let pattern = LikePattern::new(constant?.as_bytes()?, *escape, collation);
            vec![starting_with(pattern.prefix(), collation)?]
        }
        ScalarOp::Not => return negated_constraint_of(subject),
        _ => return None,
    };
    Some(Constraint { subject, intervals })
}

/// The constraint of IS NOT NULL or NOT IN, given the condition that is under the NOT.
fn negated_constraint_of(condition: &Expr) -> Option<Constraint<'_>> {
    let (op, [subject]) = condition.as_call()? else {
        return None;
    };
    let intervals = match op {
        ScalarOp::IsNull => vec![Interval::between(Unbounded, Unbounded)],
        // NOT IN is never true of a list that holds a NULL.
        ScalarOp::In(list) if list.values.contains(&Value::Null) => Vec::new(),
        ScalarOp::In(list) => all_except(list.values.clone(), subject.ty.collation()),
        _ => return None,
    };
    Some(Constraint { subject, intervals })
}

fn compared_with(comparison: Comparison, constant: &Value, collation: Collation) -> Vec<Interval> {
    if constant.is_null() && comparison != Comparison::NullSafeEq {
        return Vec::new();
    }
    let value = constant.clone();
    match comparison {
        Comparison::Eq | Comparison::NullSafeEq => vec![Interval::point(constant)],
        Comparison::Ne => all_except(vec![value], collation),
        Comparison::Lt => vec![Interval::between(Unbounded, Excluded(value))],
        Comparison::Le => vec![Interval::between(Unbounded, Included(value))],
        Comparison::Gt => vec![Interval::between(Excluded(value), Unbounded)],
        Comparison::Ge => vec![Interval::between(Included(value), Unbounded)],
    }
}

/// The gaps before, between and after `values`.
fn all_except(mut values: Vec<Value>, collation: Collation) -> Vec<Interval> {
    values.sort_by(|a, b| a.compare(b, collation));

    let mut gaps = Vec::new();
    let mut gap_start = Unbounded;
    for value in values {
        gaps.push(Interval::between(gap_start, Excluded(value.clone())));
        gap_start = Excluded(value);
    }
    gaps.push(Interval::between(gap_start, Unbounded));
    gaps
}

/// An interval that holds all the strings that start with `prefix`.
fn starting_with(mut prefix: &[u8], collation: Collation) -> Option<Interval> {
    // LIKE matches one character at a time, but a Unicode collation may weigh a character together
    // with the next: Thai `เก` sorts under `ก`, and `и` with a breve as `й`. The first weight of a
    // printable ASCII character never depends on what follows, so only those bound the strings.
    let is_unicode = collation.strength().is_some();
    if is_unicode {
        let printable = prefix.iter().take_while(|byte| matches!(byte, b' '..=b'~'));
        prefix = &prefix[..printable.count()];
    }
    if prefix.is_empty() {
        return None;
    }

    let mut low = prefix.to_vec();
    let mut high = prefix.to_vec();
    if collation == Collation::Binary {
        let last = high.last_mut()?;
        *last = last.checked_add(1)?;
    } else {
        // Under PAD SPACE, a string that goes on with a character below the space sorts below the
        // prefix itself, and the interval must reach down to it.
        if collation.pads() {
            let least_character = if is_unicode { "\u{FFFE}" } else { "\0" };
            low.extend(least_character.repeat(PREFIX_PADDING).bytes());
        }
        let greatest_character = match collation {
            Collation::Bin | Collation::Bin0900 => char::MAX,
            _ => '\u{FFFF}',
        };
        high.extend(
            greatest_character
                .to_string()
                .repeat(PREFIX_PADDING)
                .bytes(),
        );
    }
    Some(Interval::between(
        Included(Value::text(low)),
        Included(Value::text(high)),
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_takes_a_string_out_of_its_prefix_interval() {
        let followers = ('\0'..'\u{500}').chain("\u{E01}\u{E40}\u{FFFE}\u{FFFF}\u{10FFFF}".chars());
        for collation in [
            Collation::Uca1400AiCi,
            Collation::Uca0900AiCi,
            Collation::Uca0900AsCs,
        ] {
            for prefix in ["l", "<", "'", "1 ", "aи", "aเ"] {
                let interval = starting_with(prefix.as_bytes(), collation).unwrap();
                for follower in followers.clone() {
                    let text = format!("{prefix}{follower}");
                    let point = Interval::point(&Value::text(&text));
                    let shared = interval.intersect(&point, collation);
                    assert!(shared.is_some(), "{text:?} under {collation:?}");
                }
            }
        }
    }
}
