//! GROUP_CONCAT. It has no small running state, since its ORDER BY may put any row first. So it keeps
//! every row, and at the end sorts them all by group and joins each group's text.

use super::states::{GroupStates, GroupedRows};
use crate::error::Result;
use crate::exec::sort::sort_columns;
use crate::plan::AggregateCall;
use crate::types::{Collation, Family};
use crate::vector::{Batch, SortColumn, Vector, VectorBuilder, sort_order};

pub struct GroupConcat<'a> {
    call: &'a AggregateCall,
    separator: &'a [u8],
    /// A longer result is cut to this length, which is `group_concat_max_len`.
    max_bytes: usize,
    /// The rows so far. The columns are the group's number, the arguments, and then the sort keys.
    batches: Vec<Batch>,
    group_count: usize,
    bytes: usize,
}

impl<'a> GroupConcat<'a> {
    pub fn new(call: &'a AggregateCall, separator: &'a [u8], max_bytes: usize) -> Self {
        Self {
            call,
            separator,
            max_bytes,
            batches: Vec::new(),
            group_count: 0,
            bytes: 0,
        }
    }

    /// Cuts `text` to the most that is allowed, but never through a character.
    fn truncated<'t>(&self, text: &'t [u8]) -> &'t [u8] {
        let is_continuation_byte = |byte: &u8| byte & 0xC0 == 0x80;
        let mut end = text.len().min(self.max_bytes);
        if self.call.ty.collation() != Collation::Binary {
            while end > 0 && text.get(end).is_some_and(is_continuation_byte) {
                end -= 1;
            }
        }
        &text[..end]
    }
}

impl GroupStates for GroupConcat<'_> {
    fn update(&mut self, rows: GroupedRows) {
        self.group_count = rows.group_count;
        let row_count = rows.len();
        let mut columns = vec![rows.groups_as_vector()];
        columns.extend(rows.arguments);
        columns.extend(rows.sort_keys);

        let batch = Batch::positional(columns, row_count);
        self.bytes += batch.memory_bytes();
        self.batches.push(batch);
    }

    fn extra_memory(&self) -> usize {
        self.bytes
    }

    fn finish(self: Box<Self>) -> Result<Vector> {
        let rows = Batch::concat(&self.batches).expect("states are finished only after an update");
        let groups = &rows.vectors[0];
        let (arguments, sort_keys) = rows.vectors[1..].split_at(self.call.args.len());

        // Sort the rows by their group, and within it by the call's ORDER BY.
        let mut sort_by = vec![SortColumn {
            values: groups.clone(),
            collation: Collation::Binary,
            descending: false,
        }];
        sort_by.extend(sort_columns(&self.call.order, sort_keys.to_vec()));
        let mut sorted_rows = sort_order(&sort_by, rows.rows)
            .into_iter()
            .map(|row| row as usize)
            .peekable();

        // Join each group's rows, and skip those that come after the text is too long.
        let group_of_row = groups.clamped_i64s();
        let mut results = VectorBuilder::new(Family::Bytes, self.group_count);
        let mut text = Vec::new();
        for group in 0..self.group_count as i64 {
            text.clear();
            let mut separator: &[u8] = &[];
            while let Some(row) = sorted_rows.next_if(|&row| group_of_row[row] == group) {
                if text.len() > self.max_bytes {
                    continue;
                }
                text.extend(separator);
                for argument in arguments {
                    text.extend(argument.bytes(row));
                }
                separator = self.separator;
            }
            results.push_bytes(self.truncated(&text));
        }
        Ok(results.finish())
    }
}
