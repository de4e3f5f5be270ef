//! A join's hash table, which finds the build rows that each probe row matches.
//!
//! A [`KeyTable`] gives each distinct key a number. If every build row has its own key, as when the
//! join is on a primary key, that number is the row. Otherwise [`RowLists`] has each key's rows.

use std::sync::OnceLock;

use arrow::buffer::BooleanBuffer;

use crate::error::Result;
use crate::exec::{Flow, StatementLimits};
use crate::expr::{Expr, evaluate_all, filter};
use crate::plan::{JoinKey, Side};
use crate::vector::{ABSENT, BATCH_ROWS, Batch, ColumnId, KeyTable, Vector, mask_of, rows_in_mask};

pub struct JoinHashTable {
    /// The build rows.
    pub rows: Batch,
    /// The build rows' values of each key.
    pub key_values: Vec<Vector>,
    keys: Vec<JoinKey>,
    /// What a pair with equal keys must also satisfy, and the columns that this reads.
    conditions: Vec<Expr>,
    condition_columns: Vec<ColumnId>,
    key_table: KeyTable,
    /// The number of each build row's key.
    key_of_row: Vec<u32>,
    /// These are made when first needed, which for many joins is never.
    row_lists: OnceLock<RowLists>,
}

/// Pairs of a build row and a probe row. Each pair is at one position in both lists.
#[derive(Default)]
pub struct Pairs {
    pub build_rows: Vec<u32>,
    pub probe_rows: Vec<u32>,
}

/// The build rows that some probe row has matched. If the join has no conditions, there is a flag for
/// each key, which serves all of that key's rows at once. Otherwise there is one for each row.
pub struct Marks(Vec<bool>);

/// The build rows, sorted by the numbers of their keys.
struct RowLists {
    /// The rows of key `k` are `rows[starts[k]..starts[k + 1]]`.
    starts: Vec<u32>,
    rows: Vec<u32>,
}

impl RowLists {
    /// Sorts the rows by counting sort.
    fn new(key_of_row: &[u32], key_count: usize) -> Self {
        // Count each key's rows and add the counts up. They are kept two places to the right, so
        // that `starts[k + 1]` comes to be where the rows of key `k` start.
        let mut starts = vec![0; key_count + 2];
        for &key in key_of_row {
            starts[key as usize + 2] += 1;
        }
        for position in 1..starts.len() {
            starts[position] += starts[position - 1];
        }

        // Placing the rows moves `starts[k + 1]` on to their end, which is where key `k + 1` starts.
        let mut rows = vec![0; key_of_row.len()];
        for (row, &key) in key_of_row.iter().enumerate() {
            let next_free = &mut starts[key as usize + 1];
            rows[*next_free as usize] = row as u32;
            *next_free += 1;
        }
        Self { starts, rows }
    }

    #[inline]
    fn rows_of(&self, key: u32) -> &[u32] {
        let key = key as usize;
        &self.rows[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

impl JoinHashTable {
    pub fn new(rows: Batch, keys: Vec<JoinKey>, conditions: Vec<Expr>) -> Result<Self> {
        let build_keys = keys.iter().map(|key| key.side(Side::Left));
        let key_values = evaluate_all(build_keys.clone(), &rows)?;
        let collations = build_keys.map(|key| key.ty.collation());
        let (key_table, key_of_row) = KeyTable::build(collations, &key_values, rows.rows);
        let condition_columns = Expr::and(conditions.clone())
            .columns()
            .into_iter()
            .collect();
        Ok(Self {
            rows,
            key_values,
            keys,
            conditions,
            condition_columns,
            key_table,
            key_of_row,
            row_lists: OnceLock::new(),
        })
    }

    /// About how many bytes it holds, counting each row's key number and its place in a list.
    pub fn memory_bytes(&self) -> usize {
        self.rows.memory_bytes()
            + self.key_table.memory_bytes()
            + 2 * size_of::<u32>() * self.key_of_row.len()
    }

    fn has_unique_keys(&self) -> bool {
        self.key_table.len() == self.rows.rows
    }

    fn row_lists(&self) -> &RowLists {
        self.row_lists
            .get_or_init(|| RowLists::new(&self.key_of_row, self.key_table.len()))
    }

    /// The number of each probe row's key, or [`ABSENT`] if no build row has that key.
    fn find_keys(&self, probe: &Batch) -> Result<Vec<u32>> {
        let values = evaluate_all(self.keys.iter().map(|key| key.side(Side::Right)), probe)?;
        let mut found = self.key_table.find(&values, probe.rows);

        // The key table takes NULL for a value like any other, but `=` matches it with nothing.
        for (values, key) in values.iter().zip(&self.keys) {
            if let Some(nulls) = &values.nulls
                && !key.null_safe
            {
                for row in (!nulls.inner()).set_indices() {
                    found[row] = ABSENT;
                }
            }
        }
        Ok(found)
    }

    /// Keeps those of `pairs` that satisfy the join's conditions.
    fn satisfying_conditions(&self, probe: &Batch, pairs: Pairs) -> Result<Pairs> {
        if self.conditions.is_empty() || pairs.build_rows.is_empty() {
            return Ok(pairs);
        }
        let paired = self.gather(probe, &pairs, &self.condition_columns)?;
        let Some(passing) = filter(&self.conditions, &paired, None)? else {
            return Ok(pairs);
        };
        let keep = |rows: &[u32]| passing.iter().map(|&pair| rows[pair as usize]).collect();
        Ok(Pairs {
            build_rows: keep(&pairs.build_rows),
            probe_rows: keep(&pairs.probe_rows),
        })
    }

    /// A row for each pair, with the columns `ids` from whichever side has them.
    pub fn gather(&self, probe: &Batch, pairs: &Pairs, ids: &[ColumnId]) -> Result<Batch> {
        // If each probe row has exactly one match, the probe side's columns need no copying.
        let is_one_to_one = self.has_unique_keys() && pairs.probe_rows.len() == probe.rows;

        let mut columns = Vec::with_capacity(ids.len());
        for &id in ids {
            let values = match self.rows.find(id) {
                Some(build_values) => build_values.take(&pairs.build_rows),
                None if is_one_to_one => probe.column(id)?.clone(),
                None => probe.column(id)?.take(&pairs.probe_rows),
            };
            columns.push((id, values));
        }
        Ok(Batch::new(columns, pairs.build_rows.len()))
    }

    /// Calls `consume` with all the pairs that match, about a batch of them at a time.
    pub fn for_each_match(
        &self,
        probe: &Batch,
        limits: &StatementLimits,
        consume: &mut dyn FnMut(Pairs) -> Flow,
    ) -> Flow {
        let keys = self.find_keys(probe)?;
        let probe_rows = rows_in_mask(&mask_of(&keys, |key| key != ABSENT));

        // With unique keys, a key's number is its build row.
        if self.has_unique_keys() {
            let build_rows = if probe_rows.len() == keys.len() {
                keys
            } else {
                probe_rows.iter().map(|&row| keys[row as usize]).collect()
            };
            return consume(self.satisfying_conditions(
                probe,
                Pairs {
                    build_rows,
                    probe_rows,
                },
            )?);
        }

        // One probe row may have millions of matches, so the pairs are handed on as they pile up.
        let row_lists = self.row_lists();
        let mut pairs = Pairs::default();
        for probe_row in probe_rows {
            for build_rows in row_lists
                .rows_of(keys[probe_row as usize])
                .chunks(BATCH_ROWS)
            {
                pairs.build_rows.extend(build_rows.iter().copied());
                pairs.probe_rows.resize(pairs.build_rows.len(), probe_row);
                if pairs.build_rows.len() >= limits.batch_rows {
                    limits.check()?;
                    consume(self.satisfying_conditions(probe, std::mem::take(&mut pairs))?)?;
                }
            }
        }
        consume(self.satisfying_conditions(probe, pairs)?)
    }

    /// Says for each probe row whether it has a match.
    pub fn has_match(&self, probe: &Batch, limits: &StatementLimits) -> Result<BooleanBuffer> {
        let keys = self.find_keys(probe)?;
        let has_key = mask_of(&keys, |key| key != ABSENT);
        if self.conditions.is_empty() {
            return Ok(has_key);
        }

        // One match is enough, so the conditions are tried in rounds. Each round pairs every
        // undecided row with the next few build rows of its key, as many as fill one batch.
        let row_lists = self.row_lists();
        let candidates_of = |probe_row: u32| row_lists.rows_of(keys[probe_row as usize]);
        let mut matched = vec![false; probe.rows];
        let mut undecided = rows_in_mask(&has_key);
        let mut tried = 0;
        while !undecided.is_empty() {
            limits.check()?;
            let per_row = (BATCH_ROWS / undecided.len()).max(1);
            let mut pairs = Pairs::default();
            for &probe_row in &undecided {
                pairs
                    .build_rows
                    .extend(candidates_of(probe_row)[tried..].iter().take(per_row));
                pairs.probe_rows.resize(pairs.build_rows.len(), probe_row);
            }
            tried += per_row;

            for probe_row in self.satisfying_conditions(probe, pairs)?.probe_rows {
                matched[probe_row as usize] = true;
            }
            undecided.retain(|&row| !matched[row as usize] && candidates_of(row).len() > tried);
        }
        Ok(mask_of(&matched, |matched| matched))
    }

    /// Marks with no row marked. They have a spare flag at the end, for the keys that are absent.
    pub fn new_marks(&self) -> Marks {
        Marks(vec![false; self.rows.rows + 1])
    }

    /// Marks the build rows that a row of `probe` matches.
    pub fn mark_matches(&self, probe: &Batch, limits: &StatementLimits, marks: &mut Marks) -> Flow {
        let flags = &mut marks.0[..];
        if self.conditions.is_empty() {
            // ABSENT is the greatest number, so taking the minimum avoids a branch on it.
            let spare = flags.len() - 1;
            for key in self.find_keys(probe)? {
                flags[spare.min(key as usize)] = true;
            }
            return Ok(());
        }

        self.for_each_match(probe, limits, &mut |pairs| {
            for row in pairs.build_rows {
                flags[row as usize] = true;
            }
            Ok(())
        })
    }

    /// Says for each build row whether it has been marked.
    pub fn marked_rows(&self, marks: &Marks) -> BooleanBuffer {
        let flags = &marks.0[..];
        if self.conditions.is_empty() {
            mask_of(&self.key_of_row, |key| flags[key as usize])
        } else {
            mask_of(&flags[..self.rows.rows], |marked| marked)
        }
    }
}
