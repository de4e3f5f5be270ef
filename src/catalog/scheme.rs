//! Which partition a row belongs in. Inserts, pruning and PKEY exchanges all ask here, so they
//! cannot disagree.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use itertools::Itertools;

use super::key_hash::{hash_key, packed};
use crate::error::Result;
use crate::expr::{Expr, Kind, evaluate_all};
use crate::types::{Origin, Type, Value, same_name};
use crate::vector::{ABSENT, Batch, ColumnId, KeyTable, Vector};

/// OceanBase's limit, which counts subpartitions.
pub const MAX_PARTITIONS: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Hash,
    Key,
    Range,
    RangeColumns,
    List,
    ListColumns,
}

impl Method {
    /// Whether it takes a list of columns, and not one integer expression.
    pub fn takes_columns(self) -> bool {
        matches!(self, Self::Key | Self::RangeColumns | Self::ListColumns)
    }

    pub fn hashes(self) -> bool {
        matches!(self, Self::Hash | Self::Key)
    }

    pub fn is_range(self) -> bool {
        matches!(self, Self::Range | Self::RangeColumns)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Hash => "hash",
            Self::Key => "key",
            Self::Range => "range",
            Self::RangeColumns => "range columns",
            Self::List => "list",
            Self::ListColumns => "list columns",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Part {
    pub name: String,
    pub bound: Bound,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Bound {
    /// Whatever hashes to its position.
    Hashed,
    /// `None` is MAXVALUE.
    Below(Vec<Option<Value>>),
    Listed(Vec<Vec<Value>>),
    Default,
}

/// One level's way of dividing rows.
#[derive(Debug)]
pub struct Rule {
    pub method: Method,
    /// Over the table's columns, whose ids are their positions.
    pub keys: Vec<Expr>,
    /// The keys as SQL.
    pub text: String,
    pub parts: Vec<Part>,
    /// All listed values, and the part of each.
    listed: OnceLock<(KeyTable, Vec<u32>)>,
}

impl Rule {
    pub fn new(method: Method, keys: Vec<Expr>, text: String, parts: Vec<Part>) -> Self {
        Self {
            method,
            keys,
            text,
            parts,
            listed: OnceLock::new(),
        }
    }

    /// Each row's part, or [`ABSENT`].
    pub fn route(&self, batch: &Batch) -> Result<Vec<u32>> {
        Ok(self.place(&evaluate_all(&self.keys, batch)?, batch.rows))
    }

    /// As `route`, given the values of the keys.
    pub fn place(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        match self.method {
            Method::Hash => {
                let (key, ty) = (&keys[0], self.keys[0].ty);
                match key
                    .i64s()
                    .filter(|_| key.nulls.is_none() && ty != Type::Year)
                {
                    Some(values) => self.modulo(values.iter().copied()),
                    None => self.modulo((0..rows).map(|row| match key.is_null(row) {
                        true => 0,
                        false => packed(key.exact(row).as_i128() as i64, ty),
                    })),
                }
            }
            Method::Key => {
                let mut hashes = vec![0; rows];
                keys.iter()
                    .zip(&self.keys)
                    .for_each(|(values, key)| hash_key(values, key.ty, &mut hashes));
                self.modulo(hashes.into_iter().map(|hash| hash as i64))
            }
            Method::Range | Method::RangeColumns => self.by_range(keys, rows),
            Method::List | Method::ListColumns => self.by_list(keys, rows),
        }
    }

    fn modulo(&self, values: impl Iterator<Item = i64>) -> Vec<u32> {
        let (sizes, count) = (
            values.map(|value| value.saturating_abs() as u64),
            self.parts.len() as u64,
        );
        match count.is_power_of_two() {
            true => sizes.map(|size| (size & (count - 1)) as u32).collect(),
            false => sizes.map(|size| (size % count) as u32).collect(),
        }
    }

    /// Orders values against a range's bound, as far as there are values.
    pub fn compare_to_bound(&self, values: &[Value], bound: &[Option<Value>]) -> Ordering {
        let orders = values
            .iter()
            .zip(bound)
            .zip(&self.keys)
            .map(|((value, limit), key)| {
                limit.as_ref().map_or(Ordering::Less, |limit| {
                    value.compare(limit, key.ty.collation())
                })
            });
        orders.fold(Ordering::Equal, Ordering::then)
    }

    /// The bounds below MAXVALUE, if each is one integer.
    fn integer_bounds(&self) -> Option<Vec<i64>> {
        let each = self.parts.iter().filter_map(|part| match &part.bound {
            Bound::Below(bound) if bound.len() == 1 => bound[0].as_ref().map(Value::as_i64),
            _ => Some(None),
        });
        each.collect()
    }

    fn by_range(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        if let [key @ Vector { nulls: None, .. }] = keys
            && rows > self.parts.len()
            && let Some((values, bounds)) = key.i64s().zip(self.integer_bounds())
        {
            let places = values
                .iter()
                .map(|value| bounds.partition_point(|bound| bound <= value));
            return places
                .map(|at| {
                    if at < self.parts.len() {
                        at as u32
                    } else {
                        ABSENT
                    }
                })
                .collect();
        }
        let mut values = Vec::new();
        let place = |row: usize| {
            values.splice(.., keys.iter().map(|key| key.value(row)));
            let passed = |part: &Part| matches!(&part.bound, Bound::Below(bound) if self.compare_to_bound(&values, bound).is_ge());
            Some(self.parts.partition_point(passed))
                .filter(|&at| at < self.parts.len())
                .map_or(ABSENT, |at| at as u32)
        };
        (0..rows).map(place).collect()
    }

    fn by_list(&self, keys: &[Vector], rows: usize) -> Vec<u32> {
        let (table, owners) = self.listed.get_or_init(|| {
            let lists = self
                .parts
                .iter()
                .zip(0..)
                .flat_map(|(part, at)| part.listed().iter().map(move |row| (row, at)));
            let (listed, owners): (Vec<_>, Vec<u32>) = lists.unzip();
            let column = |(at, key): (usize, &Expr)| {
                Vector::from_values(key.ty.family(), listed.iter().map(|row| &row[at]))
            };
            let columns: Vec<Vector> = self.keys.iter().enumerate().map(column).collect();
            (
                KeyTable::of(
                    self.keys.iter().map(|key| key.ty.collation()),
                    &columns,
                    owners.len(),
                )
                .0,
                owners,
            )
        });
        let default = self
            .parts
            .iter()
            .rposition(|part| part.bound == Bound::Default)
            .map_or(ABSENT, |at| at as u32);
        table
            .find(keys, rows)
            .into_iter()
            .map(|number| owners.get(number as usize).copied().unwrap_or(default))
            .collect()
    }

    /// Whether both have the same method and bounds, as a table group demands.
    pub fn divides_like(&self, other: &Self) -> bool {
        self.method == other.method
            && self
                .parts
                .iter()
                .map(|part| &part.bound)
                .eq(other.parts.iter().map(|part| &part.bound))
    }
}

impl Part {
    pub fn listed(&self) -> &[Vec<Value>] {
        if let Bound::Listed(rows) = &self.bound {
            rows
        } else {
            &[]
        }
    }
}

/// A table's physical partitions: the first level's parts, each perhaps divided again.
#[derive(Debug)]
pub struct Scheme {
    pub first: Option<Rule>,
    /// One for each part of the first level, or none.
    pub second: Vec<Arc<Rule>>,
    /// Whether the second level came from a template.
    pub templated: bool,
    /// The positions of the columns that either level reads.
    pub columns: Vec<usize>,
    /// Each physical partition's name.
    pub names: Vec<String>,
    /// The first physical partition of each part of the first level, and then their number.
    starts: Vec<usize>,
}

impl Scheme {
    pub fn new(first: Option<Rule>, second: Vec<Arc<Rule>>, templated: bool) -> Self {
        let keys = first
            .iter()
            .chain(second.first().map(Arc::as_ref))
            .flat_map(|rule| &rule.keys);
        let mut columns = Vec::new();
        for key in keys {
            key.clone()
                .rewrite(&mut |part| columns.extend(part.as_column().map(|id| id.0 as usize)));
        }
        let (mut names, mut starts) = (Vec::new(), vec![0]);
        for (at, part) in first.iter().flat_map(|rule| &rule.parts).enumerate() {
            let name = |sub: &Part| {
                if templated {
                    format!("{}s{}", part.name, sub.name)
                } else {
                    sub.name.clone()
                }
            };
            match second.get(at) {
                Some(rule) => names.extend(rule.parts.iter().map(name)),
                None => names.push(part.name.clone()),
            }
            starts.push(names.len());
        }
        if first.is_none() {
            (names, starts) = (vec!["p0".into()], vec![0, 1]);
        }
        Self {
            first,
            second,
            templated,
            columns: columns.into_iter().unique().collect(),
            names,
            starts,
        }
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    /// The physical partitions of one part of the first level.
    pub fn under(&self, part: usize) -> Range<usize> {
        self.starts[part]..self.starts[part + 1]
    }

    /// A physical partition's position in the first level, and in the second if there is one.
    pub fn path(&self, partition: usize) -> (usize, Option<usize>) {
        let part = self.starts.partition_point(|&start| start <= partition) - 1;
        (
            part,
            (!self.second.is_empty()).then(|| partition - self.starts[part]),
        )
    }

    /// `p1` or `p1sp0`: positions, as EXPLAIN and the trace give them.
    pub fn label(&self, partition: usize) -> String {
        match self.path(partition) {
            (part, Some(sub)) => format!("p{part}sp{sub}"),
            (part, None) => format!("p{part}"),
        }
    }

    /// The physical partitions that a partition's or a subpartition's name stands for.
    pub fn named(&self, name: &str) -> Option<Range<usize>> {
        let part = self.first.as_ref().and_then(|rule| {
            rule.parts
                .iter()
                .position(|part| same_name(&part.name, name))
        });
        let physical = || {
            self.names
                .iter()
                .position(|own| same_name(own, name))
                .map(|at| at..at + 1)
        };
        part.map(|part| self.under(part)).or_else(physical)
    }

    /// Each row's physical partition, or [`ABSENT`].
    pub fn route(&self, batch: &Batch) -> Result<Vec<u32>> {
        let Some(first) = &self.first else {
            return Ok(vec![0; batch.rows]);
        };
        let mut places = first.route(batch)?;
        let Some(template) = self.second.first() else {
            return Ok(places);
        };
        let keys = evaluate_all(&template.keys, batch)?;
        let rule_of = |&row: &u32| {
            if self.templated {
                0
            } else {
                places[row as usize] as usize
            }
        };
        let placed = (0..batch.rows as u32).filter(|&row| places[row as usize] != ABSENT);
        for (rule, rows) in placed.into_group_map_by(rule_of) {
            let keys: Vec<Vector> = keys.iter().map(|key| key.take(&rows)).collect();
            for (&row, sub) in rows.iter().zip(self.second[rule].place(&keys, rows.len())) {
                let place = &mut places[row as usize];
                *place = if sub == ABSENT {
                    ABSENT
                } else {
                    self.starts[*place as usize] as u32 + sub
                };
            }
        }
        Ok(places)
    }

    /// Whether rows with equal values in its columns always share a partition. A function of a
    /// string, such as LENGTH, may tell apart strings that are equal.
    pub fn respects_equality(&self) -> bool {
        let rules = self
            .first
            .iter()
            .chain(self.second.first().map(Arc::as_ref));
        let reads_text =
            |key: &Expr| key.any(&mut |part| part.as_column().is_some() && part.ty.is_string());
        !rules
            .flat_map(|rule| &rule.keys)
            .any(|key| key.as_column().is_none() && reads_text(key))
    }

    /// Whether equal values in the two schemes' columns, taken in order, go to the same partition.
    pub fn routes_like(&self, other: &Self) -> bool {
        let same = |a: &Rule, b: &Rule| a.divides_like(b) && self.shape(a) == other.shape(b);
        let firsts = self.first.as_ref().zip(other.first.as_ref());
        let distinct_seconds = if self.templated && other.templated {
            1
        } else {
            usize::MAX
        };
        std::ptr::eq(self, other)
            || (firsts.is_some_and(|(a, b)| same(a, b))
                && self.second.len() == other.second.len()
                && self
                    .second
                    .iter()
                    .zip(&other.second)
                    .take(distinct_seconds)
                    .all(|(a, b)| same(a, b)))
    }

    /// A rule's keys without what makes no difference to routing: positions, widths and lengths.
    fn shape(&self, rule: &Rule) -> Vec<Expr> {
        let mut keys = rule.keys.clone();
        let mut plain = |part: &mut Expr| {
            if let Kind::Column(id) = &mut part.kind {
                *id = ColumnId(
                    self.columns
                        .iter()
                        .take_while(|&&position| position != id.0 as usize)
                        .count() as u32,
                );
            }
            part.ty = match part.ty {
                Type::Int { .. } => Type::BIGINT,
                Type::Decimal { scale, .. } => Type::decimal(1, scale),
                Type::DateTime(_) => Type::DateTime(6),
                Type::Text(text) => Type::text(text.collation, Origin::Column),
                ty => ty,
            };
        };
        keys.iter_mut().for_each(|key| key.rewrite(&mut plain));
        keys
    }
}
