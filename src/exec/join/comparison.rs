//! A join's condition that compares a value of one side with a value of the other.
//!
//! If that is a semi or anti join's only condition, no pairs need be tried. Some row of a key has
//! `v < x` just if its least `v` does, and some has `v <> x` unless its least and its greatest are both
//! `x`. So it is enough to know each key's extremes.

use arrow::buffer::BooleanBuffer;

use super::key_index::KeyIndex;
use crate::expr::{ColumnSet, Comparison, Expr, evaluate};
use crate::types::Family;
use crate::vector::{ABSENT, Batch, KeyTable, Vector, float_ordinal};

/// The condition `build OP probe`.
#[derive(Clone)]
pub struct SideComparison {
    pub operator: Comparison,
    pub build: Expr,
    pub probe: Expr,
}

impl SideComparison {
    /// Reads `condition` in that form, if it is `<`, `<=`, `>`, `>=` or `<>` between the two sides.
    pub fn of(condition: &Expr, build_columns: &ColumnSet) -> Option<Self> {
        let (operator, left, right) = condition.as_comparison()?;
        if matches!(operator, Comparison::Eq | Comparison::NullSafeEq) || condition.has_effects() {
            return None;
        }
        let in_order = |operator: Comparison, build: &Expr, probe: &Expr| {
            let fits = build.uses_only(build_columns) && !probe.uses_any(build_columns);
            fits.then(|| Self {
                operator,
                build: build.clone(),
                probe: probe.clone(),
            })
        };
        in_order(operator, left, right).or_else(|| in_order(operator.mirrored(), right, left))
    }
}

/// One operand's value in each row, as a *word*: an integer that compares as the value does.
pub struct Words(Vec<Option<i64>>);

impl Words {
    /// Returns `None` for strings, and for numbers of more than 64 bits. It also does if the operand
    /// fails: the row at fault may be in no pair, so the caller must try the pairs to find out.
    pub fn of(operand: &Expr, rows: &Batch) -> Option<Self> {
        let values = evaluate(operand, rows).ok()?;
        if values.family() == Family::Float {
            let word = |&value: &f64| float_ordinal(value) as i64 ^ i64::MIN;
            return Some(Self::with_nulls_of(
                &values,
                values.floats().iter().map(word),
            ));
        }
        Some(Self::with_nulls_of(&values, values.i64s()?.iter().copied()))
    }

    fn with_nulls_of(values: &Vector, words: impl Iterator<Item = i64>) -> Self {
        let unless_null = |(row, word): (usize, i64)| (!values.is_null(row)).then_some(word);
        Self(words.enumerate().map(unless_null).collect())
    }

    /// The word of a row, unless its value is NULL.
    #[inline]
    pub fn get(&self, row: usize) -> Option<i64> {
        self.0[row]
    }
}

/// The least and the greatest word of each key.
pub struct Extremes {
    by_key: Vec<WordRange>,
}

/// If there are no words, the least is above the greatest.
#[derive(Clone, Copy)]
struct WordRange {
    least: i64,
    greatest: i64,
}

impl Extremes {
    pub fn new(key_count: usize) -> Self {
        let empty = WordRange {
            least: i64::MAX,
            greatest: i64::MIN,
        };
        Self {
            by_key: vec![empty; key_count],
        }
    }

    fn add(&mut self, keys: &[u32], words: &Words) {
        for (row, &key) in keys.iter().enumerate() {
            if key != ABSENT
                && let Some(word) = words.get(row)
            {
                let range = &mut self.by_key[key as usize];
                range.least = range.least.min(word);
                range.greatest = range.greatest.max(word);
            }
        }
    }

    /// Says for each row whether some word of its key stands in the relation `operator` to its own.
    fn test(&self, operator: Comparison, keys: &[u32], words: &Words) -> BooleanBuffer {
        BooleanBuffer::collect_bool(keys.len(), |row| {
            let (Some(&WordRange { least, greatest }), Some(word)) =
                (self.by_key.get(keys[row] as usize), words.get(row))
            else {
                return false;
            };
            least <= greatest
                && (operator.holds(least.cmp(&word)) || operator.holds(greatest.cmp(&word)))
        })
    }
}

/// A comparison that is a join's only condition, with what it needs to know of the build rows.
pub struct SoleComparison {
    comparison: SideComparison,
    /// For `<>` on strings, whose order does not matter, a string's word is its id in this table.
    strings: Option<KeyTable>,
    build_words: Words,
    build_extremes: Extremes,
}

impl SoleComparison {
    pub fn new(index: &KeyIndex, condition: &Expr, build_rows: &Batch) -> Option<Self> {
        let comparison = SideComparison::of(condition, &build_rows.ids.iter().copied().collect())?;
        let ty = comparison.build.ty;
        let mut strings = None;
        let build_words = if comparison.operator == Comparison::Ne && ty.family() == Family::Bytes {
            let values = evaluate(&comparison.build, build_rows).ok()?;
            let (table, ids) = KeyTable::build(
                [ty.collation()],
                std::slice::from_ref(&values),
                values.len(),
            );
            strings = Some(table);
            Words::with_nulls_of(&values, ids.into_iter().map(i64::from))
        } else {
            Words::of(&comparison.build, build_rows)?
        };

        let mut build_extremes = Extremes::new(index.key_count());
        build_extremes.add(&index.key_of_row, &build_words);
        Some(Self {
            comparison,
            strings,
            build_words,
            build_extremes,
        })
    }

    fn probe_words(&self, probe: &Batch) -> Option<Words> {
        let Some(strings) = &self.strings else {
            return Words::of(&self.comparison.probe, probe);
        };
        let values = evaluate(&self.comparison.probe, probe).ok()?;
        let ids = strings.find(std::slice::from_ref(&values), probe.rows);
        Some(Words::with_nulls_of(
            &values,
            ids.into_iter().map(i64::from),
        ))
    }

    /// Says for each probe row, whose keys have these numbers, whether it has a match. It returns
    /// `None` if the batch has no [`Words`].
    pub fn probe_rows_with_matches(&self, keys: &[u32], probe: &Batch) -> Option<BooleanBuffer> {
        let words = self.probe_words(probe)?;
        Some(
            self.build_extremes
                .test(self.comparison.operator, keys, &words),
        )
    }

    /// Adds probe rows to `extremes`, and returns whether they had [`Words`] to add.
    pub fn add_probe_rows(&self, keys: &[u32], probe: &Batch, extremes: &mut Extremes) -> bool {
        let Some(words) = self.probe_words(probe) else {
            return false;
        };
        extremes.add(keys, &words);
        true
    }

    /// Says for each build row whether one of the probe rows that made `extremes` matches it.
    pub fn build_rows_with_matches(
        &self,
        key_of_row: &[u32],
        extremes: &Extremes,
    ) -> BooleanBuffer {
        extremes.test(
            self.comparison.operator.mirrored(),
            key_of_row,
            &self.build_words,
        )
    }
}
