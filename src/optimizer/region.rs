//! The values that conditions allow some terms to take, as a union of boxes: each box has an
//! interval for each term. A region may hold too much, and never holds too little.

use std::cell::Cell;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use crate::expr::{Arithmetic, CastMode, Comparison, Expr, Op, Pattern};
use crate::types::temporal::{self, DAY};
use crate::types::{Collation, Type, Value};

/// An AND of two regions with more pairs of boxes than this keeps only the smaller region.
const MAX_BOXES: usize = 200_000;

/// NULL is the least value, as it is in a RANGE partition.
#[derive(Clone, Debug, PartialEq)]
pub struct Interval {
    pub low: Bound<Value>,
    pub high: Bound<Value>,
}

pub type Region = Vec<Vec<Interval>>;

fn value_of(bound: &Bound<Value>) -> Option<&Value> {
    if let Included(value) | Excluded(value) = bound {
        Some(value)
    } else {
        None
    }
}

impl Interval {
    pub const ALL: Self = Self {
        low: Unbounded,
        high: Unbounded,
    };

    pub fn point(value: &Value) -> Self {
        Self {
            low: Included(value.clone()),
            high: Included(value.clone()),
        }
    }

    /// Exact bounds are made inclusive, so that `> 9` and `< 10` are seen not to overlap.
    fn between(low: Bound<Value>, high: Bound<Value>) -> Self {
        let closed = |bound: Bound<Value>, step: i128| match bound {
            Excluded(value)
                if let Some(next) = value.as_i128().and_then(|v| v.checked_add(step)) =>
            {
                Included(Value::int(next))
            }
            Unbounded if step > 0 => Excluded(Value::Null),
            other => other,
        };
        Self {
            low: closed(low, 1),
            high: closed(high, -1),
        }
    }

    /// `None` if they have no value in common.
    pub fn intersect(&self, other: &Self, collation: Collation) -> Option<Self> {
        let tighter = |a: &Bound<Value>, b: &Bound<Value>, wanted: std::cmp::Ordering| match (
            value_of(a),
            value_of(b),
        ) {
            (Some(x), Some(y)) if x.compare(y, collation).is_eq() => {
                if matches!(a, Excluded(_)) { a } else { b }.clone()
            }
            (Some(x), Some(y)) if x.compare(y, collation) == wanted => a.clone(),
            (_, Some(_)) => b.clone(),
            _ => a.clone(),
        };
        let low = tighter(&self.low, &other.low, std::cmp::Ordering::Greater);
        let high = tighter(&self.high, &other.high, std::cmp::Ordering::Less);
        let open = matches!(low, Excluded(_)) || matches!(high, Excluded(_));
        let order = value_of(&low)
            .zip(value_of(&high))
            .map(|(low, high)| low.compare(high, collation));
        order
            .is_none_or(|order| order.is_lt() || (order.is_eq() && !open))
            .then_some(Self { low, high })
    }

    /// All of its values, if there are at most `limit`.
    pub fn values(&self, collation: Collation, limit: usize) -> Option<Vec<Value>> {
        let (Included(low), Included(high)) = (&self.low, &self.high) else {
            return None;
        };
        if low.compare(high, collation).is_eq() {
            return Some(vec![low.clone()]);
        }
        let (low, high) = (low.as_i128()?, high.as_i128()?);
        (low.abs_diff(high) < limit as u128).then(|| (low..=high).map(Value::int).collect())
    }

    /// An interval that holds `function` of each of its values. The function must be monotonic.
    pub fn image(&self, function: &Expr) -> Self {
        let end = |bound: &Bound<Value>| {
            value_of(bound)
                .and_then(|value| at(function, value))
                .map_or(Unbounded, Included)
        };
        Self {
            low: end(&self.low),
            high: end(&self.high),
        }
    }
}

/// The value of a function of one column; `None` if it is NULL or an error.
fn at(function: &Expr, value: &Value) -> Option<Value> {
    let mut applied = function.clone();
    applied.substitute(|_, ty| Some(Expr::literal(value.clone(), ty)));
    applied.constant().filter(|result| !result.is_null())
}

/// The column that `expr` never falls with.
pub fn rises_with(expr: &Expr) -> Option<&Expr> {
    let Some((op, args)) = expr.as_call() else {
        return expr.as_column().map(|_| expr);
    };
    let mut varying = args.iter().filter(|arg| arg.as_literal().is_none());
    let (Some(operand), None) = (varying.next(), varying.next()) else {
        return None;
    };
    let (from, to) = (operand.ty, expr.ty);
    let constant = args
        .get(1)
        .and_then(Expr::as_literal)
        .and_then(Value::as_i128);
    let monotonic = match op {
        Op::Kernel(kernel) => kernel.monotonic,
        Op::Cast(mode) => {
            (from.has_date() && to.has_date())
                || (from.is_exact_number() && to.is_number() && *mode == CastMode::Implicit)
        }
        Op::Arithmetic(Arithmetic::Add) => true,
        Op::Arithmetic(Arithmetic::Subtract) => constant.is_some(),
        Op::Arithmetic(Arithmetic::Multiply | Arithmetic::Divide | Arithmetic::IntegerDivide) => {
            constant > Some(0)
        }
        _ => false,
    };
    rises_with(operand).filter(|_| monotonic)
}

/// Finds by bisection the values of `column` for which a monotonic `function` lies in `wanted`.
fn preimage(function: &Expr, column: &Expr, wanted: &Interval) -> Option<Interval> {
    let (mut least, greatest) = column.ty.range()?;
    if column.ty.has_date() {
        // Most functions are NULL for the zero date, and some for the year 0.
        least =
            i128::from(temporal::date(1, 1, 1)? * if column.ty == Type::Date { 1 } else { DAY });
    }
    let first_in = |edge: Interval| {
        let (mut low, mut high) = (least, greatest + 1);
        while low < high {
            let middle = low.midpoint(high).min(high - 1);
            match Interval::point(&at(function, &Value::int(middle))?)
                .intersect(&edge, function.ty.collation())
            {
                Some(_) => high = middle,
                None => low = middle + 1,
            }
        }
        Some(low)
    };
    let low = first_in(Interval {
        low: wanted.low.clone(),
        high: Unbounded,
    })?;
    let past = match wanted.high.clone() {
        Included(value) => Some(first_in(Interval {
            low: Excluded(value),
            high: Unbounded,
        })?),
        Excluded(value) => Some(first_in(Interval {
            low: Included(value),
            high: Unbounded,
        })?),
        Unbounded => None,
    };
    let low = if low > least {
        Included(Value::int(low))
    } else {
        Unbounded
    };
    Some(Interval::between(
        low,
        past.map_or(Unbounded, |past| Excluded(Value::int(past))),
    ))
}

pub struct Terms {
    pub exprs: Vec<Expr>,
    /// Set once a function has been inverted.
    pub saw_through_function: Cell<bool>,
}

impl Terms {
    pub fn everything(&self) -> Region {
        vec![vec![Interval::ALL; self.exprs.len()]]
    }

    pub fn both(&self, a: Region, b: Region) -> Region {
        if a.len().saturating_mul(b.len()) > MAX_BOXES {
            return if a.len() < b.len() { a } else { b };
        }
        let pairs = a
            .iter()
            .flat_map(|a| b.iter().map(move |b| a.iter().zip(b).zip(&self.exprs)));
        pairs
            .filter_map(|sides| {
                sides
                    .map(|((a, b), term)| a.intersect(b, term.ty.collation()))
                    .collect()
            })
            .collect()
    }

    /// Where `condition` may hold; `None` if it says nothing of the terms.
    pub fn region(&self, condition: &Expr) -> Option<Region> {
        if let Some(value) = condition.as_literal() {
            return (value.is_null() || *value == Value::int(0)).then(Vec::new);
        }
        match condition.as_call()? {
            (Op::And, args) => args
                .iter()
                .filter_map(|arg| self.region(arg))
                .reduce(|a, b| self.both(a, b)),
            (Op::Or, args) => Some(
                args.iter()
                    .map(|arg| self.region(arg))
                    .collect::<Option<Vec<_>>>()?
                    .concat(),
            ),
            _ => {
                let (subject, intervals) = allowed(condition)?;
                if intervals.is_empty() {
                    Some(Vec::new())
                } else {
                    self.constrain(subject, &intervals)
                }
            }
        }
    }

    fn constrain(&self, subject: &Expr, intervals: &[Interval]) -> Option<Region> {
        let position = |expr: &Expr| self.exprs.iter().position(|term| term == expr);
        let boxes = |term: usize, intervals: Vec<Interval>| -> Region {
            let each = intervals.into_iter().map(|interval| {
                let mut sides = vec![Interval::ALL; self.exprs.len()];
                sides[term] = interval;
                sides
            });
            each.collect()
        };
        if let Some(term) = position(subject) {
            return Some(boxes(term, intervals.to_vec()));
        }
        let column = rises_with(subject).filter(|_| {
            intervals.len() <= 400 && !intervals.contains(&Interval::point(&Value::Null))
        })?;
        let term = position(column)?;
        let inverted = intervals
            .iter()
            .map(|wanted| preimage(subject, column, wanted))
            .collect::<Option<_>>()?;
        let explicit = subject.any(&mut |part| {
            !matches!(
                part.as_call(),
                None | Some((Op::Cast(CastMode::Implicit), _))
            )
        });
        self.saw_through_function
            .set(self.saw_through_function.get() || explicit);
        Some(self.both(boxes(term, inverted), self.everything()))
    }
}

/// What a simple test is about, and the values that pass it.
fn allowed(test: &Expr) -> Option<(&Expr, Vec<Interval>)> {
    let (op, [subject, rest @ ..]) = test.as_call()? else {
        return None;
    };
    let collation = subject.ty.collation();
    let all_but = |mut values: Vec<Value>, collation: Collation| {
        values.sort_by(|a, b| a.compare(b, collation));
        let edges: Vec<_> = [Unbounded]
            .into_iter()
            .chain(values.into_iter().map(Excluded))
            .chain([Unbounded])
            .collect();
        edges
            .windows(2)
            .map(|pair| Interval::between(pair[0].clone(), pair[1].clone()))
            .collect()
    };
    let intervals = match (op, rest.first().map(Expr::as_literal)) {
        (Op::IsNull, _) | (Op::Compare(Comparison::NullSafeEq), Some(Some(Value::Null))) => {
            vec![Interval::point(&Value::Null)]
        }
        (Op::Compare(_), Some(Some(Value::Null))) => Vec::new(),
        (Op::Compare(comparison), Some(Some(value))) => match (comparison, value.clone()) {
            (Comparison::Eq | Comparison::NullSafeEq, _) => vec![Interval::point(value)],
            (Comparison::Ne, value) => all_but(vec![value], collation),
            (Comparison::Lt, value) => vec![Interval::between(Unbounded, Excluded(value))],
            (Comparison::Le, value) => vec![Interval::between(Unbounded, Included(value))],
            (Comparison::Gt, value) => vec![Interval::between(Excluded(value), Unbounded)],
            (Comparison::Ge, value) => vec![Interval::between(Included(value), Unbounded)],
        },
        (Op::In(list), _) => list
            .values
            .iter()
            .filter(|value| !value.is_null())
            .map(Interval::point)
            .collect(),
        (Op::Like(escape), Some(Some(Value::Bytes(pattern)))) => {
            vec![starting_with(
                Pattern::new(pattern, *escape, collation).prefix(),
                collation,
            )?]
        }
        (Op::Not, _) => {
            return match subject.as_call()? {
                (Op::IsNull, [inner]) => {
                    Some((inner, vec![Interval::between(Unbounded, Unbounded)]))
                }
                (Op::In(list), [inner]) if list.values.contains(&Value::Null) => {
                    Some((inner, Vec::new()))
                }
                (Op::In(list), [inner]) => {
                    Some((inner, all_but(list.values.clone(), inner.ty.collation())))
                }
                _ => None,
            };
        }
        _ => return None,
    };
    Some((subject, intervals))
}

/// The strings that start with `prefix`. A shorter string compares as if padded with spaces, so
/// the interval must reach below the prefix itself, to what continues with a control character.
fn starting_with(prefix: &[u8], collation: Collation) -> Option<Interval> {
    if prefix.is_empty() {
        return None;
    }
    let (mut low, mut high) = (prefix.to_vec(), prefix.to_vec());
    match collation {
        Collation::Binary => {
            *high.last_mut()? = high.last()?.checked_add(1)?;
        }
        _ => {
            let top = if collation == Collation::Bin {
                char::MAX
            } else {
                '\u{FFFF}'
            };
            low.extend([0; 256]);
            high.extend(top.to_string().repeat(256).bytes());
        }
    }
    Some(Interval::between(
        Included(Value::text(low)),
        Included(Value::text(high)),
    ))
}
